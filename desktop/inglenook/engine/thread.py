"""The one thread that owns the model. Others hand it commands through a queue."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from inglenook.engine.sequence import Order
from inglenook.engine.session import Loaded, LoadOrder, Session
from inglenook.errors import UserError
from inglenook.inference.events import Failed, Listener
from inglenook.inference.requests import Request
from inglenook.tasks import Task

R = TypeVar("R")


class Engine:
    def __init__(self) -> None:
        self._commands: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._session: Session | None = None
        self._thread = threading.Thread(target=self._run, name="engine", daemon=True)
        self._thread.start()

    @property
    def busy(self) -> bool:
        session = self._session
        return bool(session and session.loop.busy)

    def load(self, order: LoadOrder, task: Task) -> Loaded:
        """Replace the model, stopping its replies. This waits; `task` reports and cancels."""

        def load() -> Loaded:
            self._unload()
            self._session = Session(order, task)
            return self._session.loaded

        return self._wait_for(load)

    def unload(self) -> None:
        self._wait_for(self._unload)

    def generate(self, request: Request, listener: Listener, task: Task) -> None:
        order = Order(request, listener, task)

        def submit() -> None:
            try:
                if not self._session:
                    raise UserError("No model is loaded. Choose one first.")
                self._session.submit(order)
            except Exception as error:
                order.tell(Failed(error))

        self._commands.put(submit)

    def close(self) -> None:
        self._commands.put(None)
        self._thread.join()

    def _wait_for(self, work: Callable[[], R]) -> R:
        result: Future[R] = Future()

        def command() -> None:
            try:
                result.set_result(work())
            except Exception as error:
                result.set_exception(error)

        self._commands.put(command)
        return result.result()

    def _unload(self) -> None:
        session, self._session = self._session, None
        if session:
            session.close()

    def _run(self) -> None:
        while True:
            if self._session and self._session.loop.busy and self._commands.empty():
                self._session.loop.step()
            elif command := self._commands.get():
                command()
            else:
                self._unload()
                return
