"""The queue of downloads, for the window's thread."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from inglenook.app.library.downloads import DownloadItem, Downloads
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.ui.jobs import Jobs
from inglenook.ui.state.notifier import Notifier


class DownloadsState(QObject):
    changed = Signal()
    finished = Signal(object)  # a LocalModel

    def __init__(self, downloads: Downloads, jobs: Jobs, notifier: Notifier) -> None:
        super().__init__(jobs)
        self._downloads = downloads
        self._jobs = jobs
        self._notifier = notifier
        self._announced: object = None
        self.finished.connect(self.poll)
        downloads.finished.subscribe(lambda model: jobs.post(lambda: self.finished.emit(model)))

    @property
    def items(self) -> dict[str, DownloadItem]:
        return self._downloads.items

    def start(self) -> None:
        self._jobs.run(self, lambda _: self._downloads.start(), lambda _: self.poll())

    def poll(self) -> None:
        """Progress is polled, since a download reports far more often than the window can draw."""
        if self._announced is not self.items:
            self._announced = self.items
            self.changed.emit()

    def _change(self, change: Callable[[str], None], name: str) -> None:
        self._jobs.run(self, lambda _: change(name), lambda _: self.poll())

    def add(self, name: str) -> None:
        self._change(self._downloads.add, name)

    def pause(self, name: str) -> None:
        self._change(self._downloads.pause, name)

    def cancel(self, name: str) -> None:
        self._change(self._downloads.cancel, name)

    def move_folder(self, folder: Path) -> None:
        def move(task: Task) -> str:
            self._downloads.move_folder(folder, task)
            return tr("Models are now kept in {folder}.", folder=folder)

        self._notifier.run_with_progress(self._jobs, move)
