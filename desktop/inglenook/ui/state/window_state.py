"""What one window has to itself: the chat that is open in it, and its list of chats."""

from PySide6.QtCore import QObject

from inglenook.ui.state.chat_index import ChatIndex
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.state.notifier import Notifier
from inglenook.ui.state.process import Process


class WindowState(QObject):
    """It lasts as long as the process does, since a window that is closed is only hidden."""

    def __init__(self, process: Process, notifier: Notifier) -> None:
        super().__init__(process)
        app = process.app
        jobs = process.jobs
        self._library = process.library
        self.session = ChatSession(
            app.chats, app.responder, app.comparer, app.resolver, process.settings, jobs, notifier
        )
        self.chat_index = ChatIndex(app.chats, self.session, jobs, notifier)
        app.idle_work.changed.subscribe(lambda chat_id: jobs.post(lambda: self.session.take_change_of(chat_id)))
        process.metrics.ticked.connect(self.session.save_again)
        self.chat_index.refresh()

    def refresh(self) -> None:
        """Take in what a command, or another program, has done meanwhile."""
        if self._library.models is not None:
            self._library.rescan()
            self.session.refresh()
            self.session.list_changed.emit()
