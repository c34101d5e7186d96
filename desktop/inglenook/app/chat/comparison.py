"""One question to two models. The scheduler runs them together if both fit in memory, and otherwise in turn."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from inglenook.app.chat.reply import Reply, ReplyOptions
from inglenook.app.chat.responder import Responder
from inglenook.app.chat.service import ChatService
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.chats.database import CannotSave
from inglenook.chats.tree import COMPARISON
from inglenook.inference.events import Delta, Event

# What a compared reply's stats hold beyond the usual.
MEMORY = "memory_bytes"  # the model's buffers on all devices; absent for a remote model
OVERLAPPED = "overlapped"  # the other answer was written at the same time, on this computer


@dataclass(eq=False)
class _Run:
    """What is seen of one answer while it is written."""

    model: str
    others: "list[_Run]" = field(default_factory=list)
    memory_bytes: int = 0
    first_at: float = 0
    last_at: float = 0

    def overlaps(self, other: "_Run") -> bool:
        are_local = bool(self.memory_bytes and other.memory_bytes)
        return are_local and self.first_at < other.last_at and other.first_at < self.last_at


class Comparer:
    def __init__(self, chats: ChatService, responder: Responder, scheduler: Scheduler) -> None:
        self._chats = chats
        self._responder = responder
        self._scheduler = scheduler
        self._lock = threading.Lock()  # guards `_runs`, which a quick reply could ask for before it is listed
        self._runs: dict[int, _Run] = {}  # by reply
        responder.reply_ended.subscribe(self._record)

    def compare(self, chat_id: int, question_id: int | None, options: ReplyOptions, rival: str) -> Sequence[Reply]:
        """Both answers become versions below the question. The one of `options.model` is selected."""
        runs = [_Run(model) for model in (options.model, rival)]
        for run in runs:
            run.others = [other for other in runs if other is not run]
        each = [replace(options, model=run.model, listener=partial(self._watch, run)) for run in runs]
        with self._lock:
            replies = self._responder.answer_with_each(chat_id, question_id, each, {COMPARISON: time.time()})
            self._runs |= {reply.id: run for reply, run in zip(replies, runs, strict=True)}
        return replies

    def _watch(self, run: _Run, event: Event) -> None:
        """A model that has answered may be unloaded for the other at once, so its memory is read meanwhile."""
        run.last_at = time.monotonic()
        run.first_at = run.first_at or run.last_at
        if not isinstance(event, Delta) and (instance := self._scheduler.instance_named(run.model)):
            run.memory_bytes = instance.held_bytes.total()

    def _record(self, reply: Reply) -> None:
        with self._lock:
            run = self._runs.pop(reply.id, None)
        if run and run.memory_bytes:
            stats = {MEMORY: run.memory_bytes, OVERLAPPED: any(map(run.overlaps, run.others))}
            with suppress(CannotSave):  # the reply itself reports a full disk
                self._chats.store_of(reply.chat_id).add_stats(reply.id, dict(stats))
