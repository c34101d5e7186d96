"""The request list: what was asked of the API and how it ended. It stays in memory, and holds no prompt or reply."""

import time
from dataclasses import dataclass, field
from typing import Literal

from inglenook.base.i18n import joined, tr
from inglenook.inference.events import Stats

_ENDED_KEPT = 200
_MAX_IGNORED = 40
_MAX_NAME_CHARACTERS = 80
Ending = Literal["done", "stopped", "failed"]


@dataclass(eq=False)
class RequestRecord:
    method: str
    path: str
    model: str = ""
    ending: Ending | None = None
    reason: str = ""  # why it stopped or failed
    ignored: tuple[str, ...] = ()  # the fields that had no effect
    stats: Stats = Stats()
    began: float = field(default_factory=time.time)

    @property
    def is_live(self) -> bool:
        return self.ending is None

    @property
    def state(self) -> str:
        if self.stats.completion_tokens:
            return self.ending or "answering"
        return self.ending or ("reading" if self.stats.prompt_tokens else "waiting")

    @property
    def note(self) -> str:
        """What the user should know beyond its state."""
        ignored = tr("Ignored: {fields}.", fields=", ".join(self.ignored)) if self.ignored else ""
        return joined(" ", (self.reason, ignored))

    def ignore(self, name: str) -> None:
        name = name[:_MAX_NAME_CHARACTERS]
        if name not in self.ignored and len(self.ignored) < _MAX_IGNORED:
            self.ignored += (name,)

    def end(self, ending: Ending, reason: str = "") -> None:
        """The first ending counts: a hang-up, say, and not the cancellation that follows it."""
        if self.is_live:
            self.reason = reason
            self.ending = ending


class RequestLog:
    """The server's thread adds to it, and any thread may read it."""

    def __init__(self) -> None:
        self.entries: list[RequestRecord] = []  # the oldest first; it is replaced, and never changed

    def add(self, record: RequestRecord) -> None:
        """Clients poll for the models, so a question that succeeded gives way to its repeat."""

        def is_repeated(old: RequestRecord) -> bool:
            return old.method != "POST" and (old.method, old.path, old.state) == (record.method, record.path, "done")

        entries = [old for old in self.entries if not is_repeated(old)]
        self.entries = [*(old for old in entries[:-_ENDED_KEPT] if old.is_live), *entries[-_ENDED_KEPT:], record]
