"""The step loop: each step builds one batch from every active request, computes it and samples."""

import time
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from inglenook.engine.batch import Batch, CacheFull
from inglenook.engine.sequence import Sequence
from inglenook.engine.slots import Slot
from inglenook.errors import Cancelled, UserError

# While others are answering, a new prompt is read in slices this small, so that they hardly pause.
_SHARED_SLICE = 64
# A request starts only if this many tokens of its answer fit beside those that are running.
_HEADROOM = 128
# A shorter match is the template's own opening, and no reason to overwrite a chat's cache.
_WORTH_KEEPING = 0.5


@dataclass(frozen=True)
class _Part:
    sequence: Sequence
    slot: Slot
    tokens: list[int]
    logits_at: int | None  # None within a prompt


class StepLoop:
    def __init__(self, context: Any, batch: Batch, slots: list[Slot], cells: int, batch_tokens: int) -> None:
        self._context, self._batch, self._slots = context, batch, slots
        self._cells, self._batch_tokens = cells, batch_tokens
        self._waiting: list[Sequence] = []
        self._active: dict[Sequence, Slot] = {}

    @property
    def busy(self) -> bool:
        return bool(self._waiting or self._active)

    def add(self, sequence: Sequence) -> None:
        self._waiting.append(sequence)

    def stop_all(self) -> None:
        for sequence in (*self._active, *self._waiting):
            sequence.finish("cancelled")
        self._retire()

    def step(self) -> None:
        try:
            self._retire()
            self._admit()
            if self._active:
                self._compute(self._gather())
        except Exception as error:
            for sequence, slot in self._active.items():
                slot.clear()
                sequence.fail(error)
        self._retire()

    def _retire(self) -> None:
        for sequence in (*self._active, *self._waiting):
            if sequence.order.task.cancelled:
                sequence.finish("cancelled")
        self._active = {sequence: slot for sequence, slot in self._active.items() if not sequence.ended}
        self._waiting = [sequence for sequence in self._waiting if not sequence.ended]

    def _idle_slots(self) -> list[Slot]:
        return [slot for slot in self._slots if slot not in self._active.values()]

    def _admit(self) -> None:
        while self._waiting and (idle := self._idle_slots()):
            sequence = self._waiting[0]
            needed = sum(len(one.tokens) + min(_HEADROOM, one.tokens_left) for one in (*self._active, sequence))
            if self._active and needed > self._cells:
                return
            began = time.perf_counter()
            # The last token is always computed, for its logits.
            known = sequence.tokens[:-1]
            self._active[self._waiting.pop(0)] = slot = self._choose_slot(idle, known)
            self._fill(slot, known)
            sequence.start(len(slot.tokens), time.perf_counter() - began)

    def _choose_slot(self, idle: list[Slot], tokens: list[int]) -> Slot:
        best = max(idle, key=lambda slot: slot.reusable(tokens))
        if best.reusable(tokens) > _WORTH_KEEPING * len(best.tokens):
            return best
        return min(idle, key=lambda slot: (bool(slot.tokens), slot.used_at))

    def _fill(self, slot: Slot, tokens: list[int]) -> None:
        """Leave in the slot the longest start of `tokens` that need not be computed again."""
        source = max(self._slots, key=lambda other: other.reusable(tokens)) if slot.kind.is_plain else slot
        if source.reusable(tokens) > slot.reusable(tokens):
            slot.share(source, source.reusable(tokens))
        else:
            slot.rewind(slot.reusable(tokens))

    def _gather(self) -> list[_Part]:
        self._batch.clear()
        parts: list[_Part] = []
        room = self._batch_tokens
        by_need = sorted(self._active.items(), key=lambda pair: len(pair[0].tokens) - len(pair[1].tokens))
        for sequence, slot in by_need:
            start = len(slot.tokens)
            if start in sequence.prompt.forks:
                slot.checkpoint()
            forks = (fork for fork in sequence.prompt.forks if fork > start)
            end = min(len(sequence.tokens), start + room, *forks)
            if end == start:
                break
            tokens, complete = sequence.tokens[start:end], end == len(sequence.tokens)
            index = self._batch.add(slot.number, start, tokens, outputs=int(complete))
            parts.append(_Part(sequence, slot, tokens, index if complete else None))
            room = min(room, _SHARED_SLICE) if sequence.generated and complete else room - len(tokens)
            room = min(room, self._batch_tokens - self._batch.size)
        return parts

    def _compute(self, parts: list[_Part]) -> None:
        def abort_if_unwanted() -> None:
            if all(part.sequence.order.task.cancelled for part in parts):
                self._batch.abort()

        try:
            with ExitStack() as stack:
                for part in parts:
                    # One token is soon done, and finishing it keeps a recurrent model's state.
                    if len(part.tokens) > 1:
                        stack.enter_context(part.sequence.order.task.interrupting(abort_if_unwanted))
                self._batch.compute()
        except CacheFull:
            self._make_room()
            return
        except Cancelled:
            for part in parts:
                part.slot.rewind(len(part.slot.tokens), damaged=True)
            return
        for part in parts:
            part.slot.extend(part.tokens)
            if part.logits_at is None:
                part.sequence.prefilled(len(part.slot.tokens))
            else:
                part.sequence.accept(part.sequence.sampler.sample(self._context, part.logits_at))

    def _make_room(self) -> None:
        if idle := [slot for slot in self._idle_slots() if slot.tokens]:
            min(idle, key=lambda slot: slot.used_at).clear()
        elif len(self._active) > 1:
            # The newest request waits, and reads its tokens again when there is room.
            sequence, slot = self._active.popitem()
            slot.clear()
            self._waiting.insert(0, sequence)
        else:
            raise UserError("The model's cache has no room left. Load the model with a larger context.")
