"""The collections and their indexing, for the window's thread."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from inglenook.app.documents.collections import Collections
from inglenook.app.documents.indexer import Indexer, IndexState
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.config.settings import Collection
from inglenook.ui.jobs import Jobs
from inglenook.ui.state.notice_actions import NoticeAction
from inglenook.ui.state.notifier import Notifier

_UNDO_S = 10
_REDRAW_MS = 200


class DocumentsState(QObject):
    changed = Signal()

    def __init__(self, collections: Collections, indexer: Indexer, jobs: Jobs, notifier: Notifier) -> None:
        super().__init__(jobs)
        self._collections = collections
        self._indexer = indexer
        self._jobs = jobs
        self._notifier = notifier
        self._is_announcing = False
        indexer.changed.subscribe(self._announce_soon)

    def _announce_soon(self, _: None) -> None:
        """Indexing reports every file, far more often than is worth drawing."""
        if not self._is_announcing:
            self._is_announcing = True
            self._jobs.post(lambda: QTimer.singleShot(_REDRAW_MS, self, self._announce))

    def _announce(self) -> None:
        self._is_announcing = False
        self.changed.emit()

    @property
    def collections(self) -> dict[str, Collection]:
        return self._collections.all

    def state_of(self, name: str) -> IndexState:
        return self._indexer.states.get(name, IndexState())

    def _run(self, work: Callable[[], object]) -> None:
        self._jobs.run(self, lambda _: work())

    def add(self, folder: Path, then: Callable[[str], object] | None = None, owner: QObject | None = None) -> None:
        """Make a collection of a folder, named after it. `then` gets that name, unless its `owner` has gone."""
        self._jobs.run(owner or self, lambda _: self._collections.add_own(folder), then)

    def add_folder(self, name: str, folder: Path) -> None:
        self._run(partial(self._collections.add_folder, name, folder))

    def remove_folder(self, name: str, folder: str) -> None:
        self._run(partial(self._collections.remove_folder, name, folder))

    def set_embedding_model(self, name: str, model_name: str) -> None:
        self._run(partial(self._collections.set_embedding_model, name, model_name))

    def set_paused(self, name: str, is_paused: bool) -> None:
        self._indexer.set_paused(name, is_paused)

    def rebuild(self, name: str) -> None:
        def rebuild(task: Task) -> None:
            self._indexer.set_paused(name, True)
            try:
                self._collections.discard_index(name, task)
            finally:
                self._indexer.set_paused(name, False)

        self._jobs.run(self, rebuild)

    def remove(self, name: str) -> None:
        undo = partial(self._run, partial(self._collections.restore, name, self.collections[name]))
        text = tr("Removed the collection “{name}”. Its files are untouched.", name=name)
        self._jobs.run(
            self,
            partial(self._collections.remove, name),
            lambda _: self._notifier.tell(text, NoticeAction.UNDO, undo, _UNDO_S),
        )
