"""Updates, as the window offers them: the one question, the daily look, and installing on a click."""

import logging
from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer, Signal

from inglenook import __version__
from inglenook.app.updates import Update, Updates
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.base.units import size_text
from inglenook.ui.jobs import Jobs
from inglenook.ui.state.notifier import Notifier
from inglenook.ui.state.settings import SettingsState

_LOOK_EVERY_MS = 3600 * 1000
_OFFERED_S = 60


class UpdatesState(QObject):
    changed = Signal()
    ready = Signal()  # the installer is here, and nothing stands in the way of closing the program

    def __init__(self, updates: Updates, settings: SettingsState, jobs: Jobs, notifier: Notifier) -> None:
        super().__init__(jobs)
        self._updates = updates
        self._settings = settings
        self._jobs = jobs
        self._notifier = notifier
        self.update: Update | None = None
        self.is_downloading = False
        self.obstacle: Callable[[], str] = str  # it says why the program should not close now, if at all
        self._clock = QTimer(self, interval=_LOOK_EVERY_MS)
        self._clock.timeout.connect(self._look)

    @property
    def are_offered(self) -> bool:
        return self._updates.are_offered

    def start(self) -> None:
        if self.are_offered:
            self._clock.start()
            self._look()

    def ask_once(self) -> None:
        current = self._settings.current
        if self.are_offered and not (current.asked_about_updates or current.checks_updates or current.offline):
            self._settings.set(asked_about_updates=True)
            question = tr("Look for updates once a day? Newer models need them. Nothing about you is sent.")
            self._notifier.tell(question, tr("Look daily"), self._agree, _OFFERED_S)

    def _agree(self) -> None:
        self._settings.set(checks_updates=True)
        self._look()

    def _look(self) -> None:
        def take(update: Update | None) -> None:
            if update and update != self.update and self._settings.current.checks_updates:
                self._offer(update)

        def failed(error: Exception) -> None:
            logging.getLogger(__name__).info("The check for updates failed: %s", error)

        self._jobs.run(self, self._updates.check_if_due, take, failed=failed, replaces="check")

    def check_now(self) -> None:
        def take(update: Update | None) -> None:
            if update:
                self._offer(update)
            else:
                self._notifier.tell(tr("Inglenook {version} is the newest.", version=__version__))

        self._jobs.run(self, self._updates.check, take, replaces="check")

    def _offer(self, update: Update) -> None:
        self.update = update
        self.changed.emit()
        text = tr(
            "Inglenook {version} is out ({size}). Updating restarts the program, and keeps your chats and models.",
            version=update.version,
            size=size_text(update.installer.size_bytes),
        )
        self._notifier.tell(text, tr("Update"), self.install, _OFFERED_S)

    def install(self) -> None:
        update = self.update
        is_here = False

        def download(task: Task) -> str:
            nonlocal is_here
            assert update
            self._updates.download(update, task)
            is_here = True
            return tr("The update is downloaded and verified.")

        def ended() -> None:
            self.is_downloading = False
            self.changed.emit()
            if not is_here:
                return
            if obstacle := self.obstacle():
                self._notifier.tell(obstacle, tr("Update"), self.install, _OFFERED_S)
            else:
                self.ready.emit()

        if update and not self.is_downloading:
            self.is_downloading = True
            self.changed.emit()
            self._notifier.run_with_progress(self._jobs, download, ended)
