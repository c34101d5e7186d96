"""A model's projector, through libmtmd. It loads when the first image needs it."""

import ctypes
import functools
import logging
import os
import threading
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inglenook.base.errors import Cancelled, UserError
from inglenook.base.i18n import tr
from inglenook.conversation.parts import ImagePart
from inglenook.documents import images
from inglenook.engine.kv.context import Context
from inglenook.engine.llama import bridge, gpu_faults, load_log, native
from inglenook.engine.llama.batch import check_status
from inglenook.engine.llama.native import Backends, llama
from inglenook.hardware.devices import CPU
from inglenook.planner.params import DeviceUse, ProjectorParams

log = logging.getLogger(__name__)
_FLOAT_BYTES = ctypes.sizeof(ctypes.c_float)
# The encoder has no flag to abort it. It can pause after any operation, which costs a wait for every thread.
_OPERATIONS_BETWEEN_PAUSES = 16


@dataclass(frozen=True)
class Chunk:
    """A part of an image in the prompt: a tile, or the tokens that the model expects around one."""

    tokens: tuple[int, ...] = ()
    cells: int = 0
    positions: int = 0


@functools.cache
def _mtmd() -> Any:
    import inglenook_engine.mtmd_cpp as mtmd  # a chat without images needs none of it

    mtmd.mtmd_helper_log_set(native.log_callback, None)
    return mtmd


class Projector:
    """Any thread may lay an image out. Only the inference thread encodes and decodes."""

    def __init__(self, model: Any, params: ProjectorParams, backends: Backends, threads: int) -> None:
        self._model = model
        self._params = params
        self._backends = backends
        self._threads = threads
        self._name = Path(params.file).name
        self._width: int = llama.llama_model_n_embd_inp(model)
        self._loading = threading.Lock()
        # A projector that is loaded again for another limit must not be freed while it is in use.
        self._in_use = threading.Lock() if params.pixels_per_token else nullcontext()
        self._laying_out = threading.Lock()  # nor one that moves
        self._handle: Any = None
        self._max_tokens = 0  # the limit that it is loaded with
        self._is_unwanted: Callable[[], bool] = lambda: False
        self._operations = 0
        self._was_stopped = False
        self._callback = llama.ggml_backend_sched_eval_callback(self._between_operations)
        self._prepared = ExitStack()
        self._prepared_chunks: tuple[ImagePart, list[Any]] | None = None
        self.measured: dict[str, DeviceUse] = {}  # empty until it has loaded

    def close(self) -> None:
        self._prepared.close()
        self._unload()

    def move(self, params: ProjectorParams, backends: Backends) -> None:
        """Free it. The next image loads it again, as `params` say."""
        with self._laying_out:
            self._prepared_chunks = None
            self.close()
            self._params, self._backends = params, backends
            self.measured = {}

    def _unload(self) -> None:
        if self._handle:
            _mtmd().mtmd_free(self._handle)
            self._handle = None
            gpu_faults.take()  # freeing waits for the device, which may have failed

    def _between_operations(self, _tensor: object, is_question: bool, _data: object) -> bool:
        """libmtmd asks whether to pause after an operation, and in each pause whether to go on."""
        if is_question:
            self._operations += 1
            return self._operations % _OPERATIONS_BETWEEN_PAUSES == 0
        self._was_stopped = self._was_stopped or self._is_unwanted()
        return not self._was_stopped

    def _load_on(self, device: str) -> str:
        """Return the engine's complaint, if it fails."""
        options = _mtmd().mtmd_context_params_default()
        options.use_gpu = device != CPU
        options.device = native.gpu_handles(self._backends).get(device) if device != CPU else None
        options.n_threads = self._threads
        options.print_timings = False
        options.image_max_tokens = self._max_tokens
        options.cb_eval = self._callback
        with native.captured_log() as captured:
            self._handle = _mtmd().mtmd_init_from_file(os.fsencode(self._params.file), self._model, options)
        if gpu_faults.take():
            self._unload()
        if not self._handle:
            return " ".join(captured.errors).rpartition("error: ")[2][:200] or tr("it gave no reason")
        self.measured = load_log.projector_buffers(captured.text, device)
        return ""

    def _loaded(self, max_tokens: int) -> Any:
        with self._loading:
            if max_tokens != self._max_tokens:
                self._unload()
                self._max_tokens = max_tokens
            # Since the plan was made, another program may have taken the GPU's memory.
            for device in dict.fromkeys((self._params.device, CPU)):
                if self._handle or not (complaint := self._load_on(device)):
                    return self._handle
                log.warning("%s did not load on %s", self._name, device)
        raise UserError(
            tr(
                "The projector {name}, which the model sees with, did not load ({complaint}). "
                "Free some memory, or download the model again.",
                name=self._name,
                complaint=complaint,
            )
        )

    def _chunks(self, stack: ExitStack, image: ImagePart, *, with_pixels: bool) -> list[Any]:
        """Without pixels, the chunks have their sizes and positions, and cost nearly nothing."""
        mtmd = _mtmd()
        images.check_size(image.width, image.height, image.name)
        pixels = None
        if with_pixels:
            width, height, rows = images.pixels(image)
            if (width, height) != (image.width, image.height):
                raise UserError(tr("{image} is not of the size that its chat says. Attach it again.", image=image.name))
            pixels = ctypes.cast(ctypes.c_char_p(rows), ctypes.POINTER(ctypes.c_uint8))
        handle = self._loaded(self._params.max_tokens_for(image.width * image.height))
        chunks = mtmd.mtmd_input_chunks_init()
        stack.callback(mtmd.mtmd_input_chunks_free, chunks)
        marker = mtmd.mtmd_default_marker()
        text = mtmd.mtmd_input_text(marker, len(marker), False, True)
        bitmap = mtmd.mtmd_bitmap_init(image.width, image.height, pixels)
        failed = mtmd.mtmd_tokenize(handle, chunks, ctypes.byref(text), (native.POINTER * 1)(bitmap), 1)
        mtmd.mtmd_bitmap_free(bitmap)
        if failed:
            raise UserError(
                tr(
                    "The model cannot take {image} in this shape. Crop or scale it, and attach it again.",
                    image=image.name,
                )
            )
        return [mtmd.mtmd_input_chunks_get(chunks, at) for at in range(mtmd.mtmd_input_chunks_size(chunks))]

    def lay_out(self, image: ImagePart) -> tuple[Chunk, ...]:
        mtmd = _mtmd()

        def described(chunk: Any) -> Chunk:
            if mtmd.mtmd_input_chunk_get_type(chunk) != mtmd.MTMD_INPUT_CHUNK_TYPE_TEXT:
                return Chunk((), mtmd.mtmd_input_chunk_get_n_tokens(chunk), mtmd.mtmd_input_chunk_get_n_pos(chunk))
            count = ctypes.c_size_t()
            tokens = mtmd.mtmd_input_chunk_get_tokens_text(chunk, ctypes.byref(count))
            return Chunk(tuple(tokens[: count.value]))

        with self._laying_out, self._in_use, ExitStack() as stack:
            return tuple(map(described, self._chunks(stack, image, with_pixels=False)))

    def embedding_bytes(self, cells: int) -> int:
        return cells * self._width * _FLOAT_BYTES

    def encode(self, image: ImagePart, number: int, is_unwanted: Callable[[], bool]) -> bytes:
        """Return the embeddings of the image's chunk with this number. Its tiles are cut once for all of them."""
        with self._in_use:
            return self._encode(image, number, is_unwanted)

    def _encode(self, image: ImagePart, number: int, is_unwanted: Callable[[], bool]) -> bytes:
        mtmd = _mtmd()
        if not (self._handle and self._prepared_chunks) or self._prepared_chunks[0] != image:
            self._prepared_chunks = None
            self._prepared.close()
            self._prepared_chunks = image, self._chunks(self._prepared, image, with_pixels=True)
        chunk = self._prepared_chunks[1][number]
        self._is_unwanted = is_unwanted
        self._was_stopped = False
        self._operations = 0
        failed = mtmd.mtmd_encode_chunk(self._handle, chunk)
        gpu_faults.check()
        if self._was_stopped:
            raise Cancelled
        if failed:
            raise UserError(
                tr("Memory ran out while {image} was read. Lower the model's image detail.", image=image.name)
            )
        size = self.embedding_bytes(mtmd.mtmd_input_chunk_get_n_tokens(chunk))
        return ctypes.string_at(mtmd.mtmd_get_output_embd(self._handle), size)

    def decode(
        self, image: ImagePart, number: int, embeddings: bytes, context: Context, sequence: int, position: int
    ) -> None:
        """Have the model read a tile's embeddings into a sequence of its KV cache."""
        mtmd = _mtmd()
        with self._in_use, ExitStack() as stack:
            chunk = self._chunks(stack, image, with_pixels=False)[number]
            cells = mtmd.mtmd_input_chunk_get_n_tokens(chunk)
            assert len(embeddings) == self.embedding_bytes(cells)
            if cells > context.batch_tokens and mtmd.mtmd_decode_use_non_causal(self._handle, chunk):
                raise UserError(
                    tr(
                        "This model reads an image in one batch of {batch} tokens, and {image} takes {tokens}. "
                        "Lower the model's image detail.",
                        batch=str(context.batch_tokens),
                        image=image.name,
                        tokens=str(cells),
                    )
                )
            status = bridge.compute_tile(self._handle, context.handle, chunk, embeddings, position, sequence)
        check_status(status)
