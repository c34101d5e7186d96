"""The memories, for the window's thread."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Signal

from inglenook.app.chat.service import UNDO_S, ChatService
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.chats.tree import Memory
from inglenook.ui.jobs import Jobs
from inglenook.ui.state.notifier import Notifier


class MemoriesState(QObject):
    changed = Signal()

    def __init__(self, chats: ChatService, jobs: Jobs, notifier: Notifier) -> None:
        super().__init__(jobs)
        self._chats = chats
        self._jobs = jobs
        self._notifier = notifier
        self.memories: list[Memory] | None = None  # None until they have been read
        self.project_names: dict[str, str] = {}  # by uid

    def _do(
        self,
        work: Callable[[], object],
        done: Callable[[], object] = lambda: None,
        failed: Callable[[Exception], object] | None = None,
    ) -> None:
        def job(_: Task) -> tuple[list[Memory], dict[str, str]]:
            work()
            return self._chats.memories.listed(), {one.uid: one.name for one in self._chats.projects.listed()}

        def take(found: tuple[list[Memory], dict[str, str]]) -> None:
            self.memories, self.project_names = found
            self.changed.emit()
            done()

        self._jobs.run(self, job, take, failed=failed, lane="store")

    def refresh(self) -> None:
        self._do(lambda: None)

    def save(
        self, memory: Memory, text: str, done: Callable[[], object], failed: Callable[[Exception], object]
    ) -> None:
        """A memory that has no id yet is added."""
        if memory.id:
            self._do(lambda: self._chats.reword(memory, text), done, failed)
        else:
            self._do(lambda: self._chats.memories.add(text, memory.project), done, failed)

    def delete(self, memory: Memory) -> None:
        def restore() -> None:
            self._do(lambda: self._chats.memories.restore(memory))

        self._do(
            lambda: self._chats.forget(memory),
            lambda: self._notifier.offer_undo(tr("The memory was deleted."), restore, UNDO_S),
        )
