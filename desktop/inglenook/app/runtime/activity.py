"""The activity log: recent requests and their figures, without any of their text."""

import threading
import time
from dataclasses import dataclass, field
from typing import Literal

from inglenook.engine.decode.governor import Throttling
from inglenook.inference.events import Stats

_ENDED_KEPT = 40


@dataclass(eq=False)
class Activity:
    source: Literal["chat", "api"]
    model: str
    state: Literal["waiting", "reading", "answering", "done", "stopped", "failed"] = "waiting"
    stats: Stats = Stats()
    throttling: Throttling | None = None  # other work had some of the cores
    began: float = field(default_factory=time.time)

    @property
    def is_live(self) -> bool:
        return self.state in ("waiting", "reading", "answering")


class ActivityLog:
    def __init__(self) -> None:
        self._writing = threading.Lock()  # guards the writers of `entries`, which is replaced and never changed
        self.entries: list[Activity] = []  # the oldest first

    def add(self, activity: Activity) -> None:
        with self._writing:
            older = self.entries[:-_ENDED_KEPT]
            newer = self.entries[-_ENDED_KEPT:]
            self.entries = [*(one for one in older if one.is_live), *newer, activity]

    @property
    def tokens_per_s(self) -> float:
        return sum(activity.stats.decode_tps for activity in self.entries if activity.state == "answering")

    @property
    def latest(self) -> Activity | None:
        """The newest request that has produced a token."""
        return next((activity for activity in reversed(self.entries) if activity.stats.completion_tokens), None)

    def nearest_to(self, model: str) -> Activity | None:
        """Return the request that matters most to a chat with `model`: one that is being answered, then its own."""
        with_tokens = (activity for activity in reversed(self.entries) if activity.stats.completion_tokens)
        return max(with_tokens, key=lambda one: (one.is_live, one.model == model), default=None)
