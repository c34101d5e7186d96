"""One request on its way through the step loop."""

import logging
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from inglenook.base.tasks import Stage, Task
from inglenook.engine.decode.drafter import Step
from inglenook.engine.decode.rejection import DraftToken
from inglenook.engine.decode.sampling import Sampler
from inglenook.engine.decode.speculation import Speculator
from inglenook.engine.llama.batch import Batch
from inglenook.engine.prompt.output_parser import OutputParser
from inglenook.engine.prompt.prompter import Prompt
from inglenook.inference.events import Event, Failed, Finished, FinishReason, Listener, Measured, ReasoningDelta, Stats
from inglenook.inference.part_stream import CallStart, PartWriter, Piece
from inglenook.inference.request import Request
from inglenook.planner.params import MAX_DRAFT_TOKENS

log = logging.getLogger(__name__)
_MEASURE_EVERY_S = 0.25
_STEPS_TO_JUDGE = 16
# The lowest rank is served first.
_RANKS = {"person": 0, "program": 1}
_PREFILL_RANK = 2


@dataclass(frozen=True)
class Job:
    """A request, with whoever listens to it and the task that can stop it."""

    request: Request
    listener: Listener
    task: Task
    placed_at: float = field(default_factory=time.perf_counter)

    def tell(self, event: Event) -> None:
        try:
            self.listener(event)
        except Exception:
            log.exception("A listener failed, so its request is stopped")
            self.task.cancel()


class Sequence:
    def __init__(
        self,
        job: Job,
        prompt: Prompt,
        parser: OutputParser,
        sampler: Sampler,
        context: int,
    ) -> None:
        self.job = job
        self.prompt = prompt
        self.tokens = list(prompt.tokens)  # then the reply's; the newest is not in the cache yet
        self.ended = False
        self.is_prefill = job.request.purpose == "prefill"
        self.rank = _PREFILL_RANK if self.is_prefill else _RANKS[job.request.priority]
        self._parts = PartWriter()
        self.context = context  # the most tokens that it may reach
        self._parser = parser
        self._sampler = sampler
        self._speculator: Speculator | None = None
        self._draft_odds: list[dict[int, float] | None] = []
        self._cached_tokens = self._sampled = self._drafted = self._accepted = self._plain_steps = 0
        self._reasoning_tokens = 0
        self._tokenized_at = time.perf_counter()
        self._restore_s = self._started_at = self._first_at = self._last_at = self._reasoned_at = 0.0
        self._measured_at = self._plain_s = 0.0

    @property
    def generated(self) -> int:
        return len(self.tokens) - len(self.prompt.tokens)

    @property
    def tokens_left(self) -> int:
        room = self.context - len(self.tokens)
        limit = len(self.prompt.scored) or self.job.request.max_tokens
        return room if limit is None else min(room, limit - self.generated)

    def speculate_with(self, speculator: Speculator | None) -> None:
        self._speculator = speculator

    def sample_on_back_end(self, context: Any, slot: int) -> None:
        """Until `pause` or its end, if the request asks for it and its sampler allows."""
        if self.job.request.samples_on_back_end and not (self.is_prefill or self.prompt.scored):
            self._sampler.offload(context, slot)

    def pause(self) -> None:
        """It is about to lose its slot, or its context."""
        self._sampler.recall()

    def start(self, cached_tokens: int, restore_s: float) -> None:
        if not self._started_at:  # it starts again if it had to give up its place in the cache
            self._cached_tokens = cached_tokens
            self._restore_s = restore_s
            self._started_at = time.perf_counter()
            self.job.tell(Measured(self.stats()))

    def report_reading(self, length: int) -> None:
        stage = Stage.READING_IMAGE if length in self.prompt.tiles else Stage.READING_PROMPT
        cached = min(self._cached_tokens, length)
        self.job.task.report(stage, length - cached, len(self.tokens) - cached)

    def prefilled(self, length: int) -> None:
        self.report_reading(length)
        if length == len(self.tokens):
            self.finish("stop")

    def propose(self, *, alone: bool) -> list[int]:
        """Return draft tokens for the next step. Beside other requests there are none, since those would pay."""
        limit = min(MAX_DRAFT_TOKENS, self.tokens_left - 1)
        self._draft_odds = []
        if self.prompt.scored:
            return list(self.prompt.scored[self.generated : self.generated + limit])
        if not (self._speculator and alone):
            return []
        draft = self._speculator.propose(self.tokens, limit, self._sampler.draft_sampling)
        self._draft_odds = self._speculator.odds
        return draft

    def follow(self, step: Step) -> None:
        if self._speculator and not self.prompt.scored:
            self._speculator.follow(self.tokens, step)

    def advance(self, batch: Batch, index: int, draft: list[int], began: float | None) -> int:
        """Sample until a draft token is rejected, and count those accepted. `began` times a step of ours alone."""
        sampled: list[int] = []
        self._drafted += len(draft)
        for offset, drafted in enumerate([*draft, None]):
            given = self.prompt.scored[self.generated] if self.prompt.scored else None
            odds = self._draft_odds[offset] if offset < len(self._draft_odds) else None
            proposed = None if drafted is None else DraftToken(drafted, odds)
            try:
                token, logprobs = self._sampler.choose(
                    batch, index + offset, given, proposed, is_reasoning=self._parser.is_reasoning
                )
                if logprobs:
                    self.job.tell(logprobs)
                sampled.append(token)
                self._accepted += token == drafted
                self._accept(token)
            except Exception as error:  # it must not end the other requests of this step
                self.fail(error)
                return offset
            if self.ended or token != drafted:
                break
        if began and self._sampled > len(sampled):
            seconds = time.perf_counter() - began
            if not draft:
                self._plain_steps += 1
                self._plain_s += seconds
            if self._speculator:
                self._speculator.note(len(draft), sampled, seconds)
        return offset

    def _accept(self, token: int) -> None:
        self._last_at = now = time.perf_counter()
        self._first_at = self._first_at or now
        self._sampled += 1
        if self._parser.ends_reply(token):
            self.finish("stop")
            return
        if self.job.request.max_tokens == 0:  # only the prompt was to be read
            self.finish("length")
            return
        self.tokens.append(token)
        self._reasoning_tokens += self._parser.is_reasoning
        pieces = self._parser.feed(token)
        if any(isinstance(piece, CallStart) for piece in pieces):
            self._sampler.draft_sampling = None  # rejection would apply the call's grammar to the whole vocabulary
        self._emit(pieces)
        if self._parser.stopped:
            self.finish("stop")
        elif self.tokens_left <= 0:
            self.finish("length")
        elif now - self._measured_at >= _MEASURE_EVERY_S:
            self._measured_at = now
            self.job.tell(Measured(self.stats()))

    def _emit(self, pieces: Iterable[Piece]) -> None:
        for event in self._parts.write(pieces):
            if isinstance(event, ReasoningDelta):
                self._reasoned_at = self._last_at
            self.job.tell(event)

    def stats(self) -> Stats:
        prefill_s = self._first_at - self._started_at if self._first_at else 0
        decode_s = self._last_at - self._first_at
        return Stats(
            prompt_tokens=len(self.prompt.tokens),
            cached_tokens=self._cached_tokens,
            completion_tokens=self.generated,
            omitted_messages=self.prompt.omitted_messages,
            ttft_s=self._first_at - self.job.placed_at if self._first_at else 0,
            prefill_tps=(len(self.prompt.tokens) - self._cached_tokens) / prefill_s if prefill_s else 0,
            decode_tps=(self._sampled - 1) / decode_s if decode_s else 0,
            plain_tps=self._plain_steps / self._plain_s if self._plain_steps >= _STEPS_TO_JUDGE else 0,
            drafted_tokens=self._drafted,
            accepted_tokens=self._accepted,
            tokenize_s=self._tokenized_at - self.job.placed_at,
            restore_s=self._restore_s,
            prefill_s=prefill_s,
            decode_s=decode_s,
            reasoning_s=max(0, self._reasoned_at - self._first_at),
            reasoning_tokens=self._reasoning_tokens,
            context_full=len(self.tokens) >= self.context,
        )

    def _end(self, ending: Finished | Failed) -> None:
        """Send the request's one ending, even if flushing the parser fails."""
        if self.ended:
            return
        self.ended = True
        try:
            self._sampler.close()
            self._emit(self._parser.flush())
        except Exception as error:
            ending = ending if isinstance(ending, Failed) else Failed(error)
        for event in (*self._parts.close(), ending):
            self.job.tell(event)

    def finish(self, reason: FinishReason) -> None:
        found = self._parser.found_stop
        self._end(Finished(reason, self.stats(), found if found in self.job.request.stop else ""))

    def fail(self, error: Exception) -> None:
        self._end(Failed(error))
