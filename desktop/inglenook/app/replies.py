"""A reply as it is made: asked of the model, gathered, and saved as it streams."""

import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, replace

from inglenook.chats.database import CannotSave
from inglenook.chats.store import ChatStore
from inglenook.chats.tree import Status, StoredMessage, text_for_model
from inglenook.errors import Cancelled
from inglenook.inference.events import Backend, Event, Failed, Finished, Listener, Measured, Reasoning, Stats, Text
from inglenook.inference.requests import Message, Request
from inglenook.options import ChatOptions
from inglenook.tasks import Progress, Task

SAVE_EVERY_S = 0.4
_STATUS: dict[str, Status] = {"stop": "done", "length": "length", "cancelled": "stopped"}

# Makes a model ready, and gives its name and the way to ask it.
Answerer = Callable[[Task], AbstractContextManager[tuple[str, Backend]]]


def is_sent(message: StoredMessage) -> bool:
    return message.role == "user" or bool(message.content)


def request_for(history: Sequence[StoredMessage], options: ChatOptions) -> Request:
    """Earlier reasoning is left out, as the models' makers advise, and so is a reply that has no text."""
    system = [Message("system", options.system)] if options.system.strip() else []
    turns = [Message(one.role, text_for_model(one.content, one.attachments)) for one in history if is_sent(one)]
    messages = (*system, *turns)
    return Request(messages, options.sampling, options.max_tokens, options.stop, options.thinking, trim=True)


class Reply:
    """Its attributes may be read from any thread. A window polls them, so that no token has to wake it."""

    def __init__(
        self, store: ChatStore, chat_id: int, message: StoredMessage, on_progress: Callable[[Progress], None] | None
    ) -> None:
        self.chat_id, self._store, self._message, self._on_progress = chat_id, store, message, on_progress
        self._content, self._reasoning = [message.content], [message.reasoning]
        self._answered = threading.Event()
        self._saved = message
        self.task = Task(self._note_progress)
        self.progress: Progress | None = None
        self.stats = Stats()
        self.finish_reason = "cancelled"
        self.error: Exception | None = None
        self.save_error: CannotSave | None = None
        self.ended = threading.Event()

    @property
    def id(self) -> int:
        return self._message.id

    @property
    def message(self) -> StoredMessage:
        stats = asdict(self.stats) if self.stats.prompt_tokens else self._message.stats
        return replace(self._message, content="".join(self._content), reasoning="".join(self._reasoning), stats=stats)

    def _note_progress(self, progress: Progress) -> None:
        self.progress = progress
        if self._on_progress:
            self._on_progress(progress)

    def _take(self, event: Event) -> None:
        match event:
            case Text(text):
                self._content.append(text)
            case Reasoning(text):
                self._reasoning.append(text)
            case Measured(stats):
                self.stats = stats
            case Finished(reason, stats):
                self.finish_reason, self.stats = reason, stats
            case Failed(error):
                self.error = error

    def save(self) -> None:
        """If the disk is full, the text stays here and the next call tries again."""
        if (message := self.message) != self._saved:
            try:
                self._store.save(message)
                self._saved, self.save_error = message, None
            except CannotSave as error:
                self.save_error = error

    def run(self, request: Request, answerer: Answerer, listener: Listener | None) -> None:
        def on_event(event: Event) -> None:
            self._take(event)
            if isinstance(event, Finished | Failed):
                self._answered.set()
            elif listener:
                listener(event)

        try:
            with answerer(self.task) as (model, backend):
                self._message = replace(self._message, model=model)
                backend.generate(request, on_event, self.task)
                while not self._answered.wait(SAVE_EVERY_S):
                    self.save()
        except Cancelled:
            pass
        except Exception as error:
            self.error = error
        self._message = replace(self._message, status="failed" if self.error else _STATUS[self.finish_reason])
        self.save()
