"""What a model is told from outside the chat: the date, and the user's memories.

The system prompt has them as they were at the first question that it holds. Whatever is newer goes with the first
question after it, and stays there. So neither midnight nor a new memory spoils a chat's cache.
"""

import math
from collections.abc import Sequence
from datetime import date

from inglenook.chats.tree import Memory, StoredMessage
from inglenook.conversation.dates import day_of, day_text
from inglenook.inference.chat_model import ChatModel

_REMEMBERED = "The user asked you to remember this, in their own words:"


def memories_within(memories: Sequence[Memory], tokens: int, model: ChatModel) -> Sequence[Memory]:
    """Return the newest that fit."""
    kept = []
    for memory in reversed(memories):
        if (size := model.count(f"- {memory.text}\n")) <= tokens:
            kept.append(memory)
            tokens -= size
    return kept[::-1]


class Surroundings:
    """Questions are named by their places in the history."""

    def __init__(self, history: Sequence[StoredMessage], asked_at: float, memories: Sequence[Memory]) -> None:
        """`asked_at` is the time of the last question. If it is 0, no date is told."""
        self._memories = memories
        self._tells_date = bool(asked_at)
        self._last = len(history) - 1
        self._times: dict[int, float] = {}
        self._before: dict[int, int] = {}
        for at, message in enumerate(history):
            if at == 0 or message.role == "user":
                if self._times:
                    self._before[at] = next(reversed(self._times))
                # A question that is answered again on another day was asked again then.
                answer = history[at + 1] if at < self._last and history[at + 1].role != "user" else message
                self._times[at] = asked_at if at == self._last else answer.created
        self._asked_at = asked_at

    def day(self, at: int) -> date | None:
        return day_of(self._times.get(at, self._asked_at)) if self._tells_date else None

    def _known(self, at: int) -> list[Memory]:
        until = self._times[at] if at < self._last else math.inf
        return [memory for memory in self._memories if memory.created <= until]

    @staticmethod
    def _listed(memories: Sequence[Memory]) -> list[str]:
        return ["\n".join((_REMEMBERED, *(f"- {memory.text}" for memory in memories)))] if memories else []

    def for_system(self, first: int) -> list[str]:
        """Return paragraphs for the system prompt of a request that starts at this question."""
        day = self.day(first)
        return [*self._listed(self._known(first)), *([f"Today is {day_text(day)}."] if day else [])]

    def news(self, at: int) -> list[str]:
        """Return paragraphs on what has changed since the question before."""
        if (before := self._before.get(at)) is None:
            return []
        day = self.day(at)
        new_day = [f"(It is another day now: today is {day_text(day)}.)"] if day and day != self.day(before) else []
        return [*self._listed(self._known(at)[len(self._known(before)) :]), *new_day]
