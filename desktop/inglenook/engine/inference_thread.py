"""A thread that computes. It steps its models in turn, and runs other threads' commands between steps."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from inglenook.base.errors import Cancelled
from inglenook.base.tasks import Task

if TYPE_CHECKING:
    from inglenook.engine.loaded_model import LoadedModel

log = logging.getLogger(__name__)
R = TypeVar("R")
SAVE_WHEN_IDLE_S = 15.0
WATCH_EVERY_S = 1.0


class InferenceThread:
    """Models that use the CPU share one, since two that computed at once would stall each other's threads."""

    def __init__(self) -> None:
        self.models: list[LoadedModel] = []  # only commands change it
        self._commands: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._posting = threading.Lock()  # guards `_closed`, so that no command is queued behind the end
        self._closed = False
        self._background = Task()  # of the prefill or the tuning that gives way to any other work
        self._worked_at = time.monotonic()
        self._thread = threading.Thread(target=self._run, name="inference", daemon=True)
        self._thread.start()

    @property
    def busy(self) -> bool:
        return any(model.loop.busy for model in tuple(self.models))

    def cancel_background(self, successor: Task | None = None) -> None:
        """Stop the background work. `successor` is the task of new work that is to give way in its turn."""
        old = self._background
        self._background = successor or Task()
        old.cancel()

    def post(self, command: Callable[[], None]) -> bool:
        """Queue a command. False if the thread has been closed."""
        with self._posting:
            if not self._closed:
                self._commands.put(command)
            return not self._closed

    def call(self, work: Callable[[], R], background: Task | None = None) -> R:
        """Run `work` between two steps, and wait for its result. Later work cancels the task `background`."""
        result: Future[R] = Future()

        def command() -> None:
            try:
                result.set_result(work())
            except BaseException as error:
                result.set_exception(error)

        self.cancel_background(background)
        if not self.post(command):
            raise Cancelled
        return result.result()

    @contextmanager
    def yielding(self) -> Iterator[None]:
        """Take no further step during the block, so that short work elsewhere has the cores to itself."""
        over = threading.Event()

        def wait() -> None:
            over.wait()
            for model in self.models:
                model.governor.skip()

        self.post(wait)
        try:
            yield
        finally:
            over.set()

    def close(self) -> None:
        self.cancel_background()
        with self._posting:
            self._closed = True
            self._commands.put(None)
        self._thread.join()

    def _ready(self) -> list["LoadedModel"]:
        return [model for model in self.models if model.loop.is_ready]

    def _step(self) -> None:
        for model in self._ready():
            model.notice_loss()
            if model.loop.is_ready:
                model.loop.step()

    def _rest(self, idle_s: float) -> None:
        for model in self.models:
            model.governor.watch()
            if idle_s >= SAVE_WHEN_IDLE_S:
                model.save_caches()

    def _next_command(self) -> Callable[[], None] | None:
        if self._commands.empty() and self._ready():
            self._worked_at = time.monotonic()
            return self._step
        try:
            return self._commands.get(timeout=WATCH_EVERY_S if self.models else None)
        except queue.Empty:
            return partial(self._rest, time.monotonic() - self._worked_at)

    def _run(self) -> None:
        while command := self._next_command():
            try:
                command()
            except BaseException:  # a Rust library's panic is no Exception
                log.exception("A command of the inference thread failed")
