"""The KV cache: what each of its sequences holds, and how to go back to an earlier point."""

import ctypes
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inglenook.engine.kv.context import Context
from inglenook.engine.llama import gpu_faults
from inglenook.engine.llama.cells import positions_of, whole_length
from inglenook.engine.llama.native import llama
from inglenook.engine.llama.prefix import shared_length
from inglenook.planner.params import MAX_CHECKPOINTS

_PARTIAL = llama.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY


@dataclass(frozen=True)
class Checkpoint:
    """The part of the state that moves on and cannot be cut back: sliding windows and recurrent layers."""

    length: int
    state: bytearray


@dataclass(frozen=True)
class CacheKind:
    window: int  # of sliding-window layers; 0 without them
    recurrent: bool

    @classmethod
    def of(cls, model: Any) -> "CacheKind":
        recurrent = llama.llama_model_is_recurrent(model) or llama.llama_model_is_hybrid(model)
        return cls(llama.llama_model_n_swa(model), recurrent)

    @property
    def is_plain(self) -> bool:
        """A plain cache can be cut back to any token."""
        return not (self.window or self.recurrent)


def _as_array(data: bytearray) -> ctypes.Array[ctypes.c_uint8]:
    return (ctypes.c_uint8 * len(data)).from_buffer(data)


def _as_written(tokens: list[int]) -> list[int]:
    """A state file has no room for the cells of images. The note beside it has them."""
    return [max(0, token) for token in tokens]


class Slot:
    """One sequence of the KV cache, and the tokens that it holds."""

    def __init__(self, context: Context, number: int, kind: CacheKind, checkpoint_bytes: int) -> None:
        self.number = number
        self.kind = kind
        self.tokens: list[int] = []
        self.position = 0  # of the next token; after an image it may be less than the number of tokens
        self.used_at = 0.0
        self.chat = ""  # whose tokens these are, if they may be kept on disk
        self.is_aside = False  # they are those of work beside a reply, and are the first to go
        self.unsaved = False
        self.context = context
        self.checkpoints: list[Checkpoint] = []
        self._checkpoint_bytes = checkpoint_bytes  # none if the plan had to give them up

    def clear(self) -> None:
        llama.llama_memory_seq_rm(self.context.memory, self.number, -1, -1)
        self.tokens = []
        self.position = 0
        self.checkpoints = []

    def extend(self, tokens: Sequence[int]) -> None:
        """Note that the engine has computed these."""
        self.tokens += tokens
        self.position += positions_of(tokens)
        self.used_at = time.monotonic()
        self.unsaved = True

    def _position_at(self, length: int) -> int:
        return self.position - positions_of(self.tokens[length:])

    def _cut(self, length: int) -> bool:
        position = self._position_at(length)
        if not llama.llama_memory_seq_rm(self.context.memory, self.number, position, -1):
            return False
        del self.tokens[length:]
        self.position = position
        return True

    def _can_cut(self, length: int) -> bool:
        if self.kind.recurrent:
            return length == len(self.tokens)
        oldest: int = llama.llama_memory_seq_pos_min(self.context.memory, self.number)
        return 0 <= oldest <= (max(0, self._position_at(length) - self.kind.window + 1) if self.kind.window else 0)

    def reusable(self, tokens: Sequence[int]) -> int:
        """Count the tokens that `rewind` would keep for this prompt."""
        length = whole_length(self.tokens, shared_length(self.tokens, tokens))
        if self._can_cut(length):
            return length
        return max((point.length for point in self.checkpoints if point.length <= length), default=0)

    def rewind(self, length: int, *, damaged: bool = False) -> None:
        """Go back to `length` tokens, or as near before it as this cache allows.

        `damaged` says that a computation broke off, which leaves recurrent state half updated.
        """
        self.checkpoints = [point for point in self.checkpoints if point.length <= length]
        if (damaged and self.kind.recurrent) or not self._can_cut(length):
            length = self._restore(self.checkpoints[-1]) if self.checkpoints else 0
        if not (length and self._cut(length)):
            self.clear()

    def take_back(self, count: int) -> None:
        """Drop the rejected draft tokens of the last step. Recurrent layers can, if the context keeps their past."""
        length = len(self.tokens) - count
        if not (self.kind.recurrent and self._cut(length)):
            self.rewind(length)

    def copy_state(self) -> bytearray:
        """It is empty if the device has failed."""
        state = bytearray(self.state_bytes)
        llama.llama_state_seq_get_data(self.context.handle, _as_array(state), len(state), self.number)
        return bytearray() if gpu_faults.take() else state

    def put_state(self, state: bytearray) -> None:
        """Fill a new context with what `copy_state` took from the old one. The slot is left empty if that fails."""
        size = len(state)
        read = size and llama.llama_state_seq_set_data(self.context.handle, _as_array(state), size, self.number)
        if gpu_faults.take() or not size or read != size:
            self.clear()

    def load(self, state: bytearray, tokens: list[int], checkpoints: list[Checkpoint]) -> None:
        """Take up what `copy_state` took from any slot. This one is left empty if the state does not fit."""
        self.clear()
        self.extend(tokens)
        self.checkpoints = list(checkpoints)
        self.put_state(state)

    def _restore(self, point: Checkpoint) -> int:
        size = len(point.state)
        read = llama.llama_state_seq_set_data_ext(
            self.context.handle, _as_array(point.state), size, self.number, _PARTIAL
        )
        return 0 if gpu_faults.take() or read != size else point.length

    def checkpoint(self) -> None:
        if self.kind.is_plain or not self._checkpoint_bytes:
            return
        if any(point.length == len(self.tokens) for point in self.checkpoints):
            return
        size = llama.llama_state_seq_get_size_ext(self.context.handle, self.number, _PARTIAL)
        room = max(1, min(MAX_CHECKPOINTS, int(self._checkpoint_bytes // max(size, 1))))
        first = int(room > 2)  # the first is the end of the system prompt, which other chats may share
        del self.checkpoints[first : first + max(0, len(self.checkpoints) + 1 - room)]
        state = bytearray(size)
        copied = llama.llama_state_seq_get_data_ext(self.context.handle, _as_array(state), size, self.number, _PARTIAL)
        if not gpu_faults.take() and copied == size:
            self.checkpoints.append(Checkpoint(len(self.tokens), state))

    def share(self, other: "Slot", length: int) -> None:
        """Start from another sequence's first tokens. The cells are shared, not copied."""
        self.clear()
        llama.llama_memory_seq_cp(self.context.memory, other.number, self.number, 0, other._position_at(length))
        self.extend(other.tokens[:length])

    @property
    def state_bytes(self) -> int:
        size: int = llama.llama_state_seq_get_size(self.context.handle, self.number)
        return size

    def write(self, path: Path) -> bool:
        tokens = (llama.llama_token * len(self.tokens))(*_as_written(self.tokens))
        written = llama.llama_state_seq_save_file(
            self.context.handle, os.fsencode(path), self.number, tokens, len(tokens)
        )
        # A full disk may show only when the file closes.
        return not gpu_faults.take() and bool(written) and path.stat().st_size == written

    def read(self, path: Path, tokens: list[int], checkpoints: list[Checkpoint]) -> None:
        """The slot is left empty if the state does not fit."""
        self.clear()
        found = (llama.llama_token * len(tokens))()
        count = ctypes.c_size_t()
        arguments = self.context.handle, os.fsencode(path), self.number, found, len(found), ctypes.byref(count)
        is_read = llama.llama_state_seq_load_file(*arguments)
        if not gpu_faults.take() and is_read and found[: count.value] == _as_written(tokens):
            self.extend(tokens)
            self.checkpoints = checkpoints
            self.unsaved = False
        else:
            self.clear()
