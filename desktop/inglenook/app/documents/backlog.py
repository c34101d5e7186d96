"""Which collections have unread changes, and who reads them: an update in the background, or a question that waits."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from inglenook.base.errors import Cancelled
from inglenook.base.tasks import Task

_RETRY_S = 0.2


class Backlog:
    """An update waits while any chat is answered, and holds its index meanwhile. So a question interrupts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()  # guards the rest
        self._changes: dict[str, object] = {}  # a token for each collection's latest change that is not yet read
        self._updates: dict[Task, str] = {}  # those under way, each with its collection
        self._questions = Counter[str]()  # how many are having each collection read

    def has(self, name: str) -> bool:
        return name in self._changes

    def note_change(self, name: str) -> None:
        with self._lock:
            self._changes[name] = object()

    @contextmanager
    def reading(self, name: str) -> Iterator[Callable[[], None]]:
        """If the block ends well, the changes from before it are read. It calls what it gets when it finds a change."""
        token = self._changes.get(name) or object()

        def found_change() -> None:
            with self._lock:
                self._changes.setdefault(name, token)

        yield found_change
        with self._lock:
            if self._changes.get(name) is token:
                del self._changes[name]

    def run_update(self, name: str, update: Callable[[Task], None], task: Task) -> None:
        """Call `update` again after each question that has interrupted it."""
        while True:
            attempt = task.subtask()
            with self._lock:
                self._updates[attempt] = name
                if self._questions[name]:
                    attempt.cancel()
            try:
                with task.interrupting(attempt.cancel):
                    return update(attempt)
            except Cancelled:
                if not attempt.cancelled:
                    raise
            finally:
                with self._lock:
                    del self._updates[attempt]
            task.sleep(_RETRY_S)

    @contextmanager
    def question(self, name: str) -> Iterator[None]:
        """Keep this process's updates of a collection away until the block ends."""
        with self._lock:
            self._questions[name] += 1
            updates = [attempt for attempt, updated in self._updates.items() if updated == name]
        try:
            for attempt in updates:
                attempt.cancel()
            yield
        finally:
            with self._lock:
                self._questions[name] -= 1
