"""Seeing to it that a reply comes to an answer: ending its thinking, and leading it out of a loop.

In each case the request is stopped, and the model goes on from what it has written, with other options.
"""

from dataclasses import replace
from typing import Literal

from inglenook.app.chat.live_message import LiveMessage
from inglenook.app.chat.repetition import Repetition
from inglenook.app.runtime.chat_models import LocalChatModel, OpenModel
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.base.units import duration_text
from inglenook.config.settings import Settings
from inglenook.conversation.options import Sampling
from inglenook.conversation.parts import ReasoningPart, TextPart
from inglenook.inference.events import Event, Measured, PartStart, ReasoningDelta, Stats, TextDelta
from inglenook.inference.request import Request

LOOP = "loop"  # a reply's `finish_reason`, beside those that a model gives
Kind = type[TextPart | ReasoningPart]
_Cause = Literal["asked", "time", "room", "loop"]
_HIGH_EFFORTS = "high", "xhigh", "max"
_KEPT_FOR_ANSWER = 1000  # tokens of the context, or a third of what the prompt has left
# DRY does not look across the end of a line, so a loop of short lines needs the repeat penalty too.
_ANOTHER_WAY = Sampling(dry_multiplier=0.8, repeat_penalty=1.15, repeat_last_n=256)
# Cut off in the middle of a sentence, a model goes on thinking in its answer. It alone reads this.
_TIME_TO_ANSWER = "...\n\nMy time to think is up, so I will now give the user my final answer directly."
_LOOPED = tr("The model kept repeating itself, so the reply was ended. Regenerate it, or ask in other words.")
_LEFT_LOOP = tr("The model began to repeat itself. The repeats were taken out, and it went on from there.")
_THOUGHT_IN_CIRCLES = tr("The model's thinking went in circles, so it was made to answer.")
_NO_ROOM_TO_THINK = tr("The model's thinking was filling its context, so it was made to answer.")


def _made_to_answer(request: Request) -> Request:
    last = request.messages[-1]
    if request.resume and not last.text:
        last = replace(last, parts=(*last.parts, ReasoningPart(_TIME_TO_ANSWER)))
    return replace(request, messages=(*request.messages[:-1], last), thinking_budget=0)


class Finisher:
    """One for each reply. It hears events on the engine's thread, and `answer_now` on any."""

    def __init__(self, question: str, settings: Settings) -> None:
        self._question = question
        self._settings = settings
        self._attempt = Task()
        self._watched: dict[Kind, Repetition] = {}
        self._looped: list[Kind] = []
        self._cause: _Cause | None = None  # of the attempt's end
        self._loop: tuple[Kind, int] | None = None  # where it is, and how many characters come before its repeats
        self._can_resume = self._can_end_thinking = self._is_thinking = self._ends_thinking = False
        self._limit_s = self._context = 0
        self._spent = Stats()  # by the earlier attempts at this round
        self._takes_another_way = False
        self.notices: list[str] = []

    @property
    def can_answer_now(self) -> bool:
        return self._is_thinking and self._can_end_thinking and not self._cause

    def answer_now(self) -> None:
        if self.can_answer_now:
            self._interrupt("asked")

    def _interrupt(self, cause: _Cause) -> None:
        self._cause = self._cause or cause
        self._attempt.cancel()

    def steered(self, request: Request, model: OpenModel, attempt: Task) -> Request:
        """Return the request for a new attempt, which cancelling `attempt` must stop."""
        local = model if isinstance(model, LocalChatModel) else None
        takes_budget = bool(local and local.instance.info.capabilities.takes_budget)
        self._attempt = attempt
        self._cause = self._loop = None
        self._is_thinking = False
        self._watched = {}
        # A server may not go on from a reply, and a schema cannot be taken up in the middle.
        self._can_resume = bool(local) and request.schema is None
        self._can_end_thinking = self._can_resume and takes_budget and not self._ends_thinking
        is_users_choice = request.thinking_budget is not None or request.effort in _HIGH_EFFORTS
        self._limit_s = 0 if is_users_choice else self._settings.thinking_s
        self._context = model.longest_context if local and takes_budget else 0
        if self._limit_s and takes_budget and not self._can_resume:
            request = replace(request, thinking_budget=round(self._limit_s / model.seconds_for(0, 1)))
        if self._ends_thinking:
            request = _made_to_answer(request)
        if self._takes_another_way:
            request = replace(request, sampling=_ANOTHER_WAY.over(request.sampling))
        if request.max_tokens:
            request = replace(request, max_tokens=max(1, request.max_tokens - self._spent.completion_tokens))
        return request

    def hear(self, event: Event) -> None:
        match event:
            case PartStart(part):
                self._is_thinking = isinstance(part, ReasoningPart)
            case ReasoningDelta(text):
                self._watch(ReasoningPart, text)
            case TextDelta(text):
                self._watch(TextPart, text)
            case Measured(stats) if self.can_answer_now:
                room = self._context - stats.prompt_tokens
                if self._limit_s and stats.reasoning_s + self._spent.reasoning_s >= self._limit_s:
                    self._interrupt("time")
                elif room - stats.completion_tokens < min(_KEPT_FOR_ANSWER, room // 3):
                    self._interrupt("room")

    def _watch(self, kind: Kind, text: str) -> None:
        if not self._settings.ends_loops:
            return
        if kind not in self._watched:
            self._watched[kind] = Repetition(self._question, has_looped=kind in self._looped)
        kept = self._watched[kind].add(text)
        if kept is not None and not self._cause:
            self._loop = kind, kept
            self._interrupt("loop")

    def ending(self, reason: str, stats: Stats, message: LiveMessage) -> str | None:
        """After an attempt that the user did not stop, return why the round ends. None if it is to go on."""
        self._is_thinking = False
        spent, self._spent = self._spent, Stats()
        if reason != "cancelled" or not self._cause:
            return reason
        if self._loop:
            kind, kept = self._loop
            message.shorten(kind, self._watched[kind].length - kept)
            if kind in self._looped or not self._can_resume:
                self.notices = [_LOOPED]
                return LOOP
            self._looped.append(kind)
            is_thinking = kind is ReasoningPart and self._can_end_thinking
            self._takes_another_way |= not is_thinking
            self._ends_thinking |= is_thinking
            self.notices.append(_THOUGHT_IN_CIRCLES if is_thinking else _LEFT_LOOP)
        else:
            self._ends_thinking = True
            self.notices += self._why_thinking_ended()
        self._spent = Stats(
            completion_tokens=spent.completion_tokens + stats.completion_tokens,
            reasoning_s=spent.reasoning_s + stats.reasoning_s,
        )
        return None

    def _why_thinking_ended(self) -> list[str]:
        if self._cause == "time":
            limit = duration_text(self._limit_s)
            return [tr("The model was made to answer after {time} of thinking. That limit is in Settings.", time=limit)]
        return [_NO_ROOM_TO_THINK] if self._cause == "room" else []
