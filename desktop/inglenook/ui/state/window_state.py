"""What the main window has to itself: the chat that is open in it, and its list of chats."""

from PySide6.QtCore import QObject

from inglenook.ui.state.chat_index import ChatIndex
from inglenook.ui.state.notifier import Notifier
from inglenook.ui.state.process import Process


class WindowState(QObject):
    """It lasts as long as the process does, since a window that is closed is only hidden."""

    def __init__(self, process: Process, notifier: Notifier) -> None:
        super().__init__(process)
        self._library = process.library
        self.session = process.new_session(notifier)
        left = process.settings.current.window
        self.chat_index = ChatIndex(process.app.chats, self.session, left, process.jobs, notifier)
        self.chat_index.refresh()

    def refresh(self) -> None:
        """Take in what a command, or another program, has done meanwhile."""
        if self._library.models is not None:
            self._library.rescan()
            self.session.refresh()
            self.session.list_changed.emit()
