"""A smaller model that drafts tokens for a larger one."""

import time
from typing import Any

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.engine.decode.drafter import Drafter, Step
from inglenook.engine.decode.rejection import DraftSampling, DraftToken, next_draft_token
from inglenook.engine.kv.context import Context
from inglenook.engine.kv.slots import CacheKind, Slot
from inglenook.engine.llama.vocabulary import Vocabulary

# It catches up with a long prompt this much at a step, so that the answer never pauses for long.
_CATCH_UP = 128
# Sizes of one family are padded to slightly different lengths.
_MAX_PADDING = 512


class DraftModel(Drafter):
    def __init__(self, model: Any, context: Context, name: str, target: Vocabulary, target_context: Context) -> None:
        super().__init__()
        own = Vocabulary(model)
        kind = CacheKind.of(model)
        self._size = min(own.size, target.size)
        differs = any(own.text(token) != target.text(token) for token in range(0, self._size - _MAX_PADDING, 7))
        if differs or abs(own.size - target.size) > _MAX_PADDING:
            raise UserError(tr("{name} has another vocabulary. Choose a smaller model of the same family.", name=name))
        if kind.recurrent:
            raise UserError(
                tr("{name} is recurrent, so it cannot take back a rejected token. Choose another.", name=name)
            )
        self._batch = context.batch
        self._slot = Slot(context, 0, kind, checkpoint_bytes=0)
        self._cells = context.cells
        self._context = context
        self._target = target_context

    def _read(self, tokens: list[int], outputs: int) -> int:
        self._batch.clear()
        known = [token if token < self._size else 0 for token in tokens]
        index = self._batch.add(0, len(self._slot.tokens), known, outputs)
        self._batch.compute()
        self._slot.extend(tokens)
        return index

    def follow(self, tokens: list[int], step: Step) -> None:
        """It reads the tokens for itself when a draft is wanted."""

    def draft(self, tokens: list[int], count: int, sampling: DraftSampling | None) -> list[DraftToken]:
        tokens = [token for token in tokens if token >= 0]  # it has no projector, so it drafts without the images
        if len(tokens) + count >= self._cells:
            return []
        self._context.set_threads(self._target.threads)
        self._slot.rewind(self._slot.reusable(tokens[:-1]))
        unread = tokens[len(self._slot.tokens) :]
        if len(unread) > _CATCH_UP:
            self._read(unread[:_CATCH_UP], 0)
            return []
        drafted: list[DraftToken] = []
        for _ in range(count):
            began = time.perf_counter()
            drafted.append(next_draft_token(self._batch.logits(self._read(unread, 1), self._size), sampling))
            if len(unread) == 1:
                self.token_time.note(time.perf_counter() - began)
            unread = [drafted[-1].token]
        return drafted
