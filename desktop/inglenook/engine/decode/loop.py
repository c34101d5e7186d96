"""The step loop: each step builds one batch from every active request, computes it and samples."""

import time
from contextlib import ExitStack
from dataclasses import dataclass

from inglenook.base.errors import Cancelled, UserError
from inglenook.base.i18n import tr
from inglenook.engine.decode.drafter import Drafter, Step
from inglenook.engine.decode.governor import Governor
from inglenook.engine.decode.sequence import Sequence
from inglenook.engine.decode.speculation import Speculator, StepCosts
from inglenook.engine.kv.context import Context
from inglenook.engine.kv.slot_pool import SlotPool
from inglenook.engine.kv.slots import Slot
from inglenook.engine.llama import gpu_faults
from inglenook.engine.llama.batch import CacheFull
from inglenook.engine.llama.gpu_faults import ComputeFailed
from inglenook.engine.vision.reader import ImageReader
from inglenook.planner.params import MAX_DRAFT_TOKENS

# While others are answering, or a real request may come, a prompt is read in slices this small.
_SHARED_SLICE = 64
# A request starts only if this many tokens of its answer fit beside those that are running.
_HEADROOM = 128


@dataclass(frozen=True)
class _Slice:
    """One sequence's share of a batch."""

    sequence: Sequence
    slot: Slot
    tokens: list[int]
    draft: list[int]
    logits_at: int | None  # None within a prompt

    @property
    def is_worth_aborting(self) -> bool:
        """Short slices are not aborted, because an abort invalidates recurrent state."""
        keeps_state = self.slot.kind.recurrent and self.sequence.is_prefill
        return len(self.tokens) > (_SHARED_SLICE if keeps_state else 1)


@dataclass(frozen=True)
class Computing:
    """What the loop computes with. It changes when the weights move."""

    context: Context
    governor: Governor
    costs: StepCosts
    drafter: Drafter | None


class StepLoop:
    def __init__(
        self, computing: Computing, pool: SlotPool, images: ImageReader | None, *, waits_after_failure: bool
    ) -> None:
        self.computing = computing
        self.failure: ComputeFailed | None = None  # no step is taken until `go_on`
        self._waits_after_failure = waits_after_failure
        self._images = images
        self._has_just_read_tile = False
        self._pool = pool
        self._waiting: list[Sequence] = []
        self._active: dict[Sequence, Slot] = {}

    @property
    def _context(self) -> Context:
        return self.computing.context

    @property
    def busy(self) -> bool:
        return bool(self._waiting or self._active)

    @property
    def is_ready(self) -> bool:
        return self.busy and not (self.failure or self.needed_context)

    @property
    def longest_sequence(self) -> int:
        return max((len(sequence.tokens) for sequence in (*self._active, *self._waiting)), default=0)

    def _outgrown(self) -> list[Sequence]:
        return [one for one in (*self._active, *self._waiting) if len(one.tokens) >= self._context.params.context]

    @property
    def needed_context(self) -> int:
        """What a reply that has filled the context needs; 0 if none has. No step is taken until it gets it, or ends."""
        return max((len(sequence.tokens) + 1 for sequence in self._outgrown()), default=0)

    def cut_off(self, *, only_cancelled: bool) -> None:
        self._retire()
        for sequence in [] if only_cancelled or self.failure else self._outgrown():
            sequence.context = len(sequence.tokens)
            sequence.finish("length")
        self._retire()

    def add(self, sequence: Sequence) -> None:
        self._give_speculator(sequence)
        self._waiting.append(sequence)
        if self.failure:
            self.hold(self.failure)

    def _give_speculator(self, sequence: Sequence) -> None:
        # Recurrent layers can take back only as many draft tokens as they keep earlier states.
        draft_tokens = self._context.rollback_tokens if self._pool.kind.recurrent else MAX_DRAFT_TOKENS
        speculates = sequence.job.request.speculate and draft_tokens
        computing = self.computing
        sequence.speculate_with(Speculator(computing.costs, computing.drafter, draft_tokens) if speculates else None)

    def stop_all(self, error: Exception | None = None) -> None:
        for sequence in (*self._active, *self._waiting):
            if error:
                sequence.fail(error)
            else:
                sequence.finish("cancelled")
        self._retire()

    def pause(self) -> None:
        """Make every request give up its slot, whose cache it will find again."""
        for sequence in reversed(tuple(self._active)):
            self._preempt(sequence)

    def hold(self, failure: ComputeFailed) -> None:
        """Keep the requests whose callers will have the model loaded again, and end the rest."""
        self.pause()
        self.failure = failure
        for sequence in self._waiting:
            if sequence.is_prefill:
                sequence.finish("cancelled")
            elif not sequence.job.request.may_reload:
                sequence.fail(failure)
        self._retire()

    def go_on(self, computing: Computing) -> None:
        self.computing = computing
        self.failure = None
        for sequence in self._waiting:
            self._give_speculator(sequence)

    def step(self) -> None:
        try:
            self._retire()
            self._admit()
            if self._active and self._set_threads():
                self._work()
            gpu_faults.check()  # a drafter only gives up when it fails
        except BaseException as error:  # a Rust library's panic is no Exception
            self._handle(gpu_faults.take() or (error if isinstance(error, Exception) else RuntimeError(str(error))))
        self._retire()

    def _handle(self, error: Exception) -> None:
        if isinstance(error, ComputeFailed) and self._waits_after_failure:
            for slot in self._active.values():  # what it held before this step can still be carried over
                slot.rewind(len(slot.tokens), damaged=True)
            self.hold(error)
            return
        for slot in self._active.values():
            slot.clear()
        for sequence in list(self._active) or self._waiting[:1]:
            sequence.fail(error)

    def _work(self) -> None:
        """A tile takes a step of its own. It takes turns with the text of its rank, and waits for that of a better."""
        at_tiles = [one for one, slot in self._active.items() if len(slot.tokens) in one.prompt.tiles]
        text_ranks = [one.rank for one in self._active if one not in at_tiles]
        first = min(at_tiles, key=lambda one: one.rank, default=None)
        if first and all(first.rank + self._has_just_read_tile <= rank for rank in text_ranks):
            self._has_just_read_tile = True
            self._read_tile(first, self._active[first])
        else:
            self._has_just_read_tile = False
            self._compute(self._gather([one for one in self._active if one not in at_tiles]))

    def _read_tile(self, sequence: Sequence, slot: Slot) -> None:
        assert self._images
        start = len(slot.tokens)
        tile = sequence.prompt.tiles[start]
        self._pool.keep_prefix(slot)
        if start in sequence.prompt.forks:
            slot.checkpoint()
        sequence.report_reading(start)
        try:
            self._images.read(tile, sequence.job.request, sequence.job.task, self._context, slot)
        except ComputeFailed:
            raise
        except (CacheFull, Cancelled, UserError) as error:
            slot.rewind(start, damaged=True)
            if isinstance(error, CacheFull):
                self._make_room()
            elif isinstance(error, UserError):  # it must not end the other requests
                sequence.fail(error)
            return
        slot.extend(sequence.tokens[start : start + tile.cells])
        sequence.prefilled(len(slot.tokens))

    def _set_threads(self) -> bool:
        """False if reading ahead has been given up, since other programs want every core."""
        unread = min(len(sequence.tokens) - len(slot.tokens) for sequence, slot in self._active.items())
        threads = self.computing.governor.threads(
            in_background=all(sequence.is_prefill for sequence in self._active),
            tokens=min(unread, self._context.batch_tokens),
        )
        if not all(threads):
            for sequence in self._active:
                sequence.finish("cancelled")
        elif threads != self._context.threads:
            self._context.set_threads(threads)
            self.computing.costs.forget_plain_step()
        return all(threads)

    def _retire(self) -> None:
        for sequence in (*self._active, *self._waiting):
            if sequence.job.task.cancelled:
                sequence.finish("cancelled")
        self._active = {sequence: slot for sequence, slot in self._active.items() if not sequence.ended}
        self._waiting = [sequence for sequence in self._waiting if not sequence.ended]

    def _has_room(self, sequence: Sequence) -> bool:
        needed = sum(len(one.tokens) + min(_HEADROOM, one.tokens_left) for one in (*self._active, sequence))
        is_free = len(self._active) < len(self._pool.slots) and needed <= self._pool.cells
        return not self._active or (is_free and not sequence.is_prefill)

    def _preempt(self, sequence: Sequence) -> Slot:
        """Make a request wait. It reads again whatever it has lost of the cache by then."""
        sequence.pause()
        self._waiting.insert(0, sequence)
        return self._active.pop(sequence)

    def _last_in_line(self) -> Sequence:
        return max(reversed(self._active), key=lambda sequence: sequence.rank)

    def _admit(self) -> None:
        while self._waiting:
            sequence = min(self._waiting, key=lambda one: one.rank)
            if not self._has_room(sequence):
                if self._last_in_line().rank <= sequence.rank:
                    return
                self._preempt(self._last_in_line())
            elif sequence.is_prefill and self._pool.holds(sequence.tokens):
                self._waiting.remove(sequence)
                sequence.finish("stop")
            else:
                began = time.perf_counter()
                # The last token is always computed, for its logits.
                tokens = sequence.tokens[:-1]
                slot = self._pool.take(sequence.job.request, tokens, self._active.values(), sequence.prompt.prefix)
                self._waiting.remove(sequence)
                self._active[sequence] = slot
                sequence.sample_on_back_end(self._context.handle, slot.number)
                sequence.start(len(slot.tokens), time.perf_counter() - began)

    def _gather(self, sequences: list[Sequence]) -> list[_Slice]:
        """Those that are answering come first, since each needs one token; then prompts, by rank."""
        self._context.batch.clear()
        slices: list[_Slice] = []
        room = self._context.batch_tokens
        # Where each batch uploads experts, a small slice takes nearly as long as a whole one.
        prefill_slice = room if self._context.params.streams_experts else _SHARED_SLICE

        def need(sequence: Sequence) -> tuple[bool, int, int]:
            unread = len(sequence.tokens) - len(self._active[sequence].tokens)
            return unread > 1, sequence.rank, unread

        for sequence in sorted(sequences, key=need):
            slot = self._active[sequence]
            start = len(slot.tokens)
            self._pool.keep_prefix(slot)
            if start in sequence.prompt.forks:
                slot.checkpoint()
            marks = (*sequence.prompt.forks, *sequence.prompt.tiles, *self._pool.prefixes(slot))
            stops = (stop for stop in marks if stop > start)
            end = min(len(sequence.tokens), start + (prefill_slice if sequence.is_prefill else room), *stops)
            if end == start:
                break
            tokens = sequence.tokens[start:end]
            samples = end == len(sequence.tokens) and not sequence.is_prefill
            answering = samples and len(tokens) == 1 and sequence.generated
            draft = sequence.propose(alone=len(self._active) == 1) if answering else []
            del draft[self._context.params.context - end :]
            index = self._context.batch.add(slot.number, slot.position, tokens + draft, outputs=samples + len(draft))
            slices.append(_Slice(sequence, slot, tokens, draft, index if samples else None))
            room = min(room, _SHARED_SLICE) if answering else room - len(tokens)
            room = min(room, self._context.batch_tokens - self._context.batch.size)
        return slices

    def _compute(self, slices: list[_Slice]) -> None:
        def abort_if_unwanted() -> None:
            if all(piece.sequence.job.task.cancelled for piece in slices):
                self._context.batch.abort()

        began = time.perf_counter()
        try:
            with ExitStack() as stack:
                for piece in slices:
                    if piece.is_worth_aborting:
                        stack.enter_context(piece.sequence.job.task.interrupting(abort_if_unwanted))
                self._context.batch.compute()
        except CacheFull:
            self._make_room()
            return
        except Cancelled:
            for piece in slices:
                piece.slot.rewind(len(piece.slot.tokens), damaged=True)
            return
        for piece in slices:
            start = len(piece.slot.tokens)
            piece.slot.extend(piece.tokens + piece.draft)
            accepted = 0
            if piece.logits_at is None:
                piece.sequence.prefilled(len(piece.slot.tokens))
            else:
                timed_from = began if len(slices) == len(piece.tokens) == 1 else None
                accepted = piece.sequence.advance(self._context.batch, piece.logits_at, piece.draft, timed_from)
            if rejected := len(piece.draft) - accepted:
                piece.slot.take_back(rejected)
            # A cache that cannot take a token back has gone back further.
            if len(slices) == 1 and len(piece.slot.tokens) == start + len(piece.tokens) + accepted:
                piece.sequence.follow(Step(piece.slot, start, 0 if piece.logits_at is None else 1 + accepted))

    def _make_room(self) -> None:
        if self._pool.evict(self._active.values()):
            return
        if len(self._active) == 1:
            raise UserError(tr("The model's cache has no room left. Load the model with a larger context."))
        self._preempt(self._last_in_line()).clear()
