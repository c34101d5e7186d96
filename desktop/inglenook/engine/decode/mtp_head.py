"""Drafting with a model's own multi-token-prediction (MTP) layer.

Given a token and the model's hidden state at the position before it, the layer predicts the token after it. It
attends to a cache of its own, which here holds a fixed window and is filled only when a draft is wanted. So it costs
the same memory at any context, and no time while its drafts do not pay.
"""

import ctypes
import time
from collections import deque
from typing import Any

from inglenook.engine.decode.drafter import Drafter, Step
from inglenook.engine.decode.rejection import DraftSampling, DraftToken, next_draft_token
from inglenook.engine.kv.context import Context
from inglenook.engine.llama.native import llama
from inglenook.planner.params import MTP_WINDOW


class MtpHead(Drafter):
    def __init__(self, model: Any, context: Context, target: Context) -> None:
        super().__init__()
        self._context = context
        self._target = target
        self._vocabulary_size: int = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))
        self._width: int = llama.llama_model_n_embd_out(model)
        self._row_bytes = self._width * ctypes.sizeof(ctypes.c_float)
        self._states: deque[bytes] = deque(maxlen=MTP_WINDOW)  # the model's last ones, which this layer has not read
        self._slot = -1
        self._end = 0  # the position after the last of `_states`
        self._read_to = 0  # the position after the last one that this layer has read for good

    def follow(self, tokens: list[int], step: Step) -> None:
        """Only keep the hidden states, which takes no time worth counting."""
        slot = step.slot.number
        start = step.start
        count = len(step.slot.tokens) - start
        if (slot, start) != (self._slot, self._end):
            self._states.clear()
            self._read_to = -1
        rows = ctypes.cast(llama.llama_get_embeddings_nextn(self._target.handle), ctypes.c_void_p).value
        assert rows
        self._states.extend(ctypes.string_at(rows + row * self._row_bytes, self._row_bytes) for row in range(count))
        self._slot = slot
        self._end = start + count

    def _read(self, position: int, tokens: list[int], states: list[bytes]) -> int:
        """Compute tokens, each with the hidden state before it. Return the index of the last one's outputs."""
        batch = self._context.batch
        batch.clear()
        index = batch.add(0, position, tokens, outputs=1)
        for row, state in enumerate(states):
            batch.set_state(row, state)
        batch.compute()
        return index

    def _catch_up(self, tokens: list[int]) -> int:
        states = list(self._states)
        first = len(tokens) - len(states)
        memory = self._context.memory
        size = self._context.batch_tokens
        # What follows `first` was drafted. After a gap, nothing in the cache belongs to this sequence.
        llama.llama_memory_seq_rm(memory, 0, first if first == self._read_to else -1, -1)
        llama.llama_memory_seq_rm(memory, 0, 0, max(0, len(tokens) - MTP_WINDOW))
        for at in range(0, len(states), size):
            index = self._read(first + at, tokens[first + at : first + at + size], states[at : at + size])
        self._states.clear()
        self._read_to = len(tokens)
        return index

    def draft(self, tokens: list[int], count: int, sampling: DraftSampling | None) -> list[DraftToken]:
        if not self._states or self._end != len(tokens) - 1:
            return []
        self._context.set_threads(self._target.threads)
        is_timed = len(self._states) <= count + 1
        began = time.perf_counter()
        index = self._catch_up(tokens)
        drafted = [next_draft_token(self._context.batch.logits(index, self._vocabulary_size), sampling)]
        while len(drafted) < count:
            state = ctypes.string_at(llama.llama_get_embeddings_nextn_ith(self._context.handle, index), self._row_bytes)
            index = self._read(len(tokens) + len(drafted) - 1, [drafted[-1].token], [state])
            drafted.append(next_draft_token(self._context.batch.logits(index, self._vocabulary_size), sampling))
        if is_timed:
            self.token_time.note((time.perf_counter() - began) / count)
        return drafted
