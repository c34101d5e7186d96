"""Work away from the window's thread, with its result brought back."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, TypeVar, get_args

from PySide6.QtCore import QObject, Qt, Signal
from shiboken6 import isValid

from inglenook.base.errors import Cancelled
from inglenook.base.tasks import Progress, Task

T = TypeVar("T")
# The jobs of a lane run in order. Saves have one to themselves, so that no slow job ever delays them.
Lane = Literal["store", "tokens", "formulas", "diagrams", "attachments", "thumbnails"]
_PROGRESS_EVERY_S = 0.1
_LAST_WAIT_S = 3


class Jobs(QObject):
    _posted = Signal(object)

    def __init__(self, parent: QObject, on_failure: Callable[[Exception], None]) -> None:
        super().__init__(parent)
        self._on_failure = on_failure
        self._lanes = {lane: ThreadPoolExecutor(1, lane) for lane in get_args(Lane)}
        self._running: dict[Task, Lane | None] = {}
        self._latest: dict[object, Task] = {}
        self._closed = False
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def _call(self, action: Callable[[], object]) -> None:
        if not self._closed:
            action()

    def post(self, action: Callable[[], object]) -> None:
        """Run `action` on the window's thread. Any thread may call this."""
        if not self._closed:
            self._posted.emit(action)

    def run(
        self,
        owner: QObject,
        work: Callable[[Task], T],
        done: Callable[[T], object] | None = None,
        *,
        failed: Callable[[Exception], object] | None = None,
        progress: Callable[[Progress], object] | None = None,
        lane: Lane | None = None,
        replaces: str = "",
    ) -> Task:
        """Nothing is heard from a job once it is cancelled, or its owner has gone.

        It cancels the owner's earlier job of the name `replaces`, so a stale answer never covers a newer one.
        """
        shown_at = 0.0
        stage = ""

        def tell(listener: Callable[[Any], object] | None, news: object) -> None:
            if listener:
                self.post(lambda: isValid(owner) and not task.cancelled and listener(news))

        def report(now: Progress) -> None:
            nonlocal shown_at, stage
            if now.stage != stage or time.monotonic() - shown_at > _PROGRESS_EVERY_S:
                shown_at = time.monotonic()
                stage = now.stage
                tell(progress, now)

        def job() -> None:
            try:
                task.check()
                tell(done, work(task))
            except Cancelled as error:
                tell(failed, error)  # `tell` drops this if the job's own task was cancelled
            except Exception as error:
                tell(failed or self._on_failure, error)
            finally:
                del self._running[task]

        task = Task(report)
        if self._closed:
            return task
        if replaces:
            self.cancel(owner, replaces)
            self._latest[id(owner), replaces] = task
        self._running[task] = lane
        if lane:
            self._lanes[lane].submit(job)
        else:
            threading.Thread(target=job, name="job", daemon=True).start()
        return task

    def cancel(self, owner: QObject, name: str) -> None:
        if task := self._latest.pop((id(owner), name), None):
            task.cancel()

    def close(self) -> None:
        """Finish every save, and stop the rest."""
        self._closed = True
        for task, lane in list(self._running.items()):
            if lane != "store":
                task.cancel()
        for pool in self._lanes.values():
            pool.shutdown()
        deadline = time.monotonic() + _LAST_WAIT_S
        while self._running and time.monotonic() < deadline:
            time.sleep(0.02)
