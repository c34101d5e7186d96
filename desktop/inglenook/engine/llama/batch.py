"""One call into the model: tokens from any sequences, computed together."""

import ctypes
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from inglenook.base.errors import Cancelled
from inglenook.engine.llama import bridge, gpu_faults
from inglenook.engine.llama.native import llama

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_NO_ROOM = 1
_ABORTED = 2


class CacheFull(Exception):
    """Nothing was computed."""


class Batch:
    def __init__(self, context: Any) -> None:
        self.context = context
        self._batch = llama.llama_batch_ext_init(context)
        self._position = (ctypes.c_int32 * 4)()  # some models read four numbers for a position
        self.size = 0
        # The engine asks whether to abort after every operation, a thousand times a token. A Python callback
        # would wait for the interpreter's lock each time; C's strlen reads the same flag for nothing.
        self._abort = ctypes.create_string_buffer(2)
        libc = ctypes.CDLL("msvcrt" if sys.platform == "win32" else None)
        self._read_flag = ctypes.cast(libc.strlen, llama.ggml_abort_callback)
        llama.llama_set_abort_callback(context, self._read_flag, self._abort)

    def close(self) -> None:
        llama.llama_batch_ext_free(self._batch)

    def clear(self) -> None:
        llama.llama_batch_ext_clear(self._batch)
        self._abort.value = b""
        self.size = 0

    def abort(self) -> None:
        """Make a running computation give up. Any thread may call this. A GPU finishes its part first."""
        self._abort.value = b"\1"

    def add(self, sequence: int, position: int, tokens: Sequence[int], outputs: int) -> int:
        """Add tokens, asking for logits at the last `outputs` of them. Return the index of the first such."""
        return self._add(llama.llama_batch_ext_add_token, sequence, position, tokens, outputs)

    def add_embeddings(self, sequence: int, rows: "NDArray[np.float32]") -> None:
        """Add a whole text as its input embeddings, asking for the output of each."""
        entries = [llama.llama_embd(row.ctypes.data_as(ctypes.POINTER(ctypes.c_float)), 1, len(row)) for row in rows]
        self._add(llama.llama_batch_ext_add_embd, sequence, 0, entries, len(entries))

    def _add(self, add: Any, sequence: int, position: int, entries: Sequence[object], outputs: int) -> int:
        for offset, entry in enumerate(entries):
            index = add(self._batch, sequence, entry)
            if index < 0:
                raise RuntimeError(f"the batch refused a token (code {index})")
            self._position[0] = position + offset
            llama.llama_batch_ext_set_pos(self._batch, index, self._position)
        self.size += len(entries)
        for index in range(self.size - outputs, self.size):
            llama.llama_batch_ext_set_output_logits(self._batch, index, True)
        return self.size - outputs

    def set_state(self, index: int, state: bytes) -> None:
        """Give a token the hidden state that a multi-token-prediction layer reads with it."""
        floats = ctypes.cast(ctypes.c_char_p(state), ctypes.POINTER(ctypes.c_float))
        row = llama.llama_embd(floats, 1, len(state) // ctypes.sizeof(ctypes.c_float))
        if not llama.llama_batch_ext_set_embd_state(self._batch, index, row):
            raise RuntimeError("the batch refused a hidden state")

    def logits(self, index: int, count: int) -> "NDArray[np.float32]":
        """The array is the engine's own memory, so a change to it reaches the sampler."""
        import numpy as np  # slow to import, and a plain chat needs none of it

        return np.ctypeslib.as_array(llama.llama_get_logits_ith(self.context, index), (count,))

    def compute(self) -> None:
        check_status(bridge.compute(self.context, self._batch))


def check_status(status: int) -> None:
    """Raise what the status of a computation stands for."""
    gpu_faults.check()
    if status == _NO_ROOM:
        raise CacheFull
    if status == _ABORTED:
        raise Cancelled
    if status:
        raise gpu_faults.ComputeFailed
