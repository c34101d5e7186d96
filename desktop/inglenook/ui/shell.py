"""The program on the desktop: its two windows, the tray, the global key, and how it ends."""

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QGuiApplication

from inglenook.app.updates import Update
from inglenook.base.i18n import tr
from inglenook.base.launching import QUICK_OPTION, TRAY_OPTION
from inglenook.ui.chat_parts import ChatParts
from inglenook.ui.navigation import Navigator, Page
from inglenook.ui.state.notifier import Notifier
from inglenook.ui.state.process import Process
from inglenook.ui.window import Window

if TYPE_CHECKING:
    from inglenook.ui.desktop.quick_window import QuickWindow
    from inglenook.ui.desktop.tray import Tray


class Shell(QObject):
    ended = Signal()  # every draft is saved, or the user has given it up

    def __init__(self, process: Process) -> None:
        super().__init__(process)
        self._process = process
        self.window = Window(process)
        self.quick: QuickWindow | None = None
        self.tray: Tray | None = None
        self.update: Update | None = None  # to install once the program has ended
        self.window.ended.connect(self._end)
        process.global_key.pressed.connect(self.ask, Qt.ConnectionType.QueuedConnection)
        process.updates.obstacle = self._obstacle_to_restart
        process.updates.ready.connect(self._end_for_update)

    def start(self) -> None:
        self._process.start()
        self._process.settings.changed.connect(self._follow_settings)
        self._follow_settings()

    def answer(self, request: str) -> None:
        """`request` is what a launch asked for: an option, a model's file, or nothing but the window."""
        if request == QUICK_OPTION:
            self.ask()
        elif request != TRAY_OPTION:
            self.window.come_forward()
            if request:
                self._process.library.open_file(Path(request))
        elif self.window.isHidden() and not self._process.settings.current.stays_in_tray:
            self.window.showMinimized()  # or nothing would show that the program runs

    def follow_activation(self, state: Qt.ApplicationState) -> None:
        """On a Mac, a click in the Dock only activates the program, which may have no window to show."""
        has_window = any(one.isVisible() for one in QGuiApplication.topLevelWindows())
        if state == Qt.ApplicationState.ApplicationActive and not has_window:
            self.window.come_forward()

    def _follow_settings(self) -> None:
        process = self._process
        settings = process.settings.current
        process.global_key.set(settings.quick_key)
        if settings.stays_in_tray and not self.tray:
            from inglenook.ui.desktop.tray import Tray

            self.tray = Tray(
                process.runtime,
                process.metrics,
                process.app.activity,
                open_window=self.window.come_forward,
                ask=self.ask,
                quit_program=self.window.quit,
            )
        if self.tray:
            self.tray.setVisible(settings.stays_in_tray)

    def ask(self) -> None:
        self.quick = self.quick or self._quick_window()
        self.quick.summon()
        self._process.load_last_model()

    def _quick_window(self) -> "QuickWindow":
        from inglenook.ui.desktop.quick_window import QuickWindow

        process = self._process
        notifier = Notifier(self)
        navigator = Navigator(self)
        session = process.new_session(notifier)
        parts = ChatParts(process, session, navigator, notifier)
        quick = QuickWindow(session, process.library, process.settings, parts.transcript, parts.composer)
        parts.open_sheets_over(quick)
        notifier.noticed.connect(quick.notices.add)
        index = self.window.state.chat_index
        session.list_changed.connect(lambda: index.note_seen(session.chat.id) if quick.isVisible() else None)
        session.list_changed.connect(self.window.state.session.list_changed)
        quick.chat_wanted.connect(self._go_on)
        quick.put_away.connect(self._end_if_alone)
        navigator.chat_wanted.connect(session.set_model)
        navigator.page_wanted.connect(lambda page: quick.summon() if page is Page.CHAT else self._show_page(page))
        for name in ("repo_wanted", "use_wanted", "search_wanted"):
            getattr(navigator, name).connect(getattr(process.navigator, name))
            getattr(navigator, name).connect(lambda _: self.window.come_forward())
        return quick

    def _show_page(self, page: Page) -> None:
        self.window.go(page)
        self.window.come_forward()

    def _go_on(self, chat_id: int) -> None:
        self.window.state.session.open(chat_id)
        self._show_page(Page.CHAT)

    def _end_if_alone(self) -> None:
        """The quick window's command may have started the program."""
        if self.window.isHidden() and not self._process.settings.current.stays_in_tray:
            self.window.quit()

    def _obstacle_to_restart(self) -> str:
        app = self._process.app
        sessions = self._process.sessions
        if app.chats.replies() or any(one.is_live for one in app.activity.entries) or any(s.is_busy for s in sessions):
            return tr("The update is ready, but a reply is being written. Update when it has ended.")
        if any(one.has_unsaved or (one.is_temporary and not one.is_blank) for one in sessions):
            return tr("The update is ready, but a restart would lose a chat that is not saved. Leave it, then update.")
        return ""

    def _end_for_update(self) -> None:
        self.update = self._process.updates.update
        self.window.quit()

    def _end(self) -> None:
        if self.quick:
            self.quick.hide()
        if self.tray:
            self.tray.hide()
        self.ended.emit()
