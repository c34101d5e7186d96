"""What the main window has to itself: the chat that is open in it, and its list of chats."""

import time
from contextlib import suppress

from PySide6.QtCore import QObject

from inglenook.base.tasks import Task
from inglenook.config.settings import LeftWindow
from inglenook.ui.state.chat_index import ChatIndex
from inglenook.ui.state.notifier import Notifier
from inglenook.ui.state.process import Process


class WindowState(QObject):
    """It lasts as long as the process does, since a window that is closed is only hidden."""

    def __init__(self, process: Process, notifier: Notifier) -> None:
        super().__init__(process)
        self._library = process.library
        self._jobs = process.jobs
        self._settings = process.app.settings
        self.session = process.new_session(notifier)
        left = process.settings.current.window
        self.chat_index = ChatIndex(process.app.chats, self.session, left, process.jobs, notifier)
        self.chat_index.refresh()

    def keep_as_left(self, geometry: bytes) -> None:
        """It follows the saves in their lane, since a new chat has no id before it is stored."""

        def keep(_: Task) -> None:
            chat_id = 0 if self.session.is_temporary else self.session.chat.id
            with suppress(OSError):  # it is not worth a notice, on a disk that is full
                self._settings.set(window=LeftWindow(geometry, chat_id, time.time()))

        self._jobs.run(self, keep, lane="store")

    def refresh(self) -> None:
        """Take in what a command, or another program, has done meanwhile."""
        if self._library.models is not None:
            self._library.rescan()
            self.session.refresh()
            self.session.list_changed.emit()
