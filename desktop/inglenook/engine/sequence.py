"""One request on its way through the step loop."""

import codecs
import logging
import time
from dataclasses import dataclass, field

from inglenook.engine.prompt import Prompt, Prompter
from inglenook.engine.sampling import Sampler
from inglenook.engine.vocabulary import Vocabulary
from inglenook.inference.events import (
    Event,
    Failed,
    Finished,
    FinishReason,
    Listener,
    Measured,
    Reasoning,
    Stats,
    Text,
)
from inglenook.inference.requests import Request
from inglenook.inference.text_stream import StopStrings
from inglenook.tasks import Task

log = logging.getLogger(__name__)
_MEASURE_EVERY_S = 0.25


@dataclass(frozen=True)
class Order:
    """A request as it was handed in."""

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
        order: Order,
        prompt: Prompt,
        prompter: Prompter,
        vocabulary: Vocabulary,
        sampler: Sampler,
        context: int,
    ) -> None:
        self.order, self.prompt, self.sampler = order, prompt, sampler
        self.tokens = list(prompt.tokens)  # then the reply's; the newest is not in the cache yet
        self.ended = False
        self._vocabulary, self._silent, self._context = vocabulary, prompter.silent, context
        # What is left of a character when a reply ends is never flushed, so no replacement mark appears.
        self._utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._splitter = prompter.splitter(order.request, prompt)
        self._stops = StopStrings((*order.request.stop, *prompter.stops))
        self._cached_tokens = 0
        self._tokenized_at = time.perf_counter()
        self._restore_s = self._started_at = self._first_at = self._last_at = self._reasoned_at = 0.0
        self._measured_at = 0.0
        self._sampled = 0

    @property
    def generated(self) -> int:
        return len(self.tokens) - len(self.prompt.tokens)

    @property
    def tokens_left(self) -> int:
        room, limit = self._context - len(self.tokens), self.order.request.max_tokens
        return room if limit is None else min(room, limit - self.generated)

    def start(self, cached_tokens: int, restore_s: float) -> None:
        if not self._started_at:  # it starts again if it had to give up its place in the cache
            self._cached_tokens, self._restore_s, self._started_at = (
                cached_tokens,
                restore_s,
                time.perf_counter(),
            )
            self.order.tell(Measured(self.stats()))

    def prefilled(self, length: int) -> None:
        cached = min(self._cached_tokens, length)
        self.order.task.report("Reading the prompt", length - cached, len(self.tokens) - cached)

    def accept(self, token: int) -> None:
        self._last_at = now = time.perf_counter()
        self._first_at = self._first_at or now
        self._sampled += 1
        if self._vocabulary.ends_reply(token):
            self.finish("stop")
            return
        self.tokens.append(token)
        if token not in self._silent:
            self._emit(self._splitter.feed(self._utf8.decode(self._vocabulary.piece(token))))
        if self._stops.stopped:
            self.finish("stop")
        elif self.tokens_left <= 0:
            self.finish("length")
        elif now - self._measured_at >= _MEASURE_EVERY_S:
            self._measured_at = now
            self.order.tell(Measured(self.stats()))

    def _emit(self, parts: list[Text | Reasoning]) -> None:
        for part in parts:
            if isinstance(part, Reasoning):
                self._reasoned_at = self._last_at
                self.order.tell(part)
            elif text := self._stops.feed(part.text):
                self.order.tell(Text(text))

    def stats(self) -> Stats:
        prefill_s = self._first_at - self._started_at if self._first_at else 0
        decode_s = self._last_at - self._first_at
        return Stats(
            prompt_tokens=len(self.prompt.tokens),
            cached_tokens=self._cached_tokens,
            completion_tokens=self.generated,
            omitted_messages=self.prompt.omitted_messages,
            ttft_s=self._first_at - self.order.placed_at if self._first_at else 0,
            prefill_tps=(len(self.prompt.tokens) - self._cached_tokens) / prefill_s if prefill_s else 0,
            decode_tps=(self._sampled - 1) / decode_s if decode_s else 0,
            tokenize_s=self._tokenized_at - self.order.placed_at,
            restore_s=self._restore_s,
            prefill_s=prefill_s,
            decode_s=decode_s,
            reasoning_s=max(0, self._reasoned_at - self._first_at),
            context_full=len(self.tokens) >= self._context,
        )

    def _end(self) -> None:
        self.ended = True
        self.sampler.close()
        self._emit(self._splitter.flush())
        if held := self._stops.flush():
            self.order.tell(Text(held))

    def finish(self, reason: FinishReason) -> None:
        if not self.ended:
            self._end()
            self.order.tell(Finished(reason, self.stats()))

    def fail(self, error: Exception) -> None:
        if not self.ended:
            self._end()
            self.order.tell(Failed(error))
