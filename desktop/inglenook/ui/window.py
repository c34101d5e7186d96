"""The frame: a rail of pages, the status bar, and notices over them. A page is built when it is first wanted."""

from functools import partial

from PySide6.QtCore import QEvent, QSize, Qt, QTimer, Signal
from PySide6.QtGui import (
    QCloseEvent,
    QDragEnterEvent,
    QDropEvent,
    QFontMetrics,
    QGuiApplication,
    QMoveEvent,
    QResizeEvent,
    QShowEvent,
)
from PySide6.QtWidgets import QStackedWidget, QWidget

from inglenook.base.i18n import tr
from inglenook.ui.chat.attachments import has_files_or_image
from inglenook.ui.navigation import ModelsTab, Page
from inglenook.ui.notices import Notices
from inglenook.ui.pages import Pages
from inglenook.ui.state.process import Process
from inglenook.ui.state.window_state import WindowState
from inglenook.ui.widgets import shortcuts, theme
from inglenook.ui.widgets.controls import column, grow, icon_button, row
from inglenook.ui.widgets.dialogs import confirm
from inglenook.ui.widgets.rail import Rail

PAGES = {
    Page.CHAT: "chat-circle-text",
    Page.MODELS: "cube",
    Page.DOCUMENTS: "books",
    Page.TOOLS: "wrench",
    Page.MONITOR: "activity",
    Page.SERVER: "hard-drives",
    Page.SETTINGS: "gear-six",
}
_SMALLEST = QSize(900, 600)
_USUAL = QSize(1215, 810)
_FRAME = QSize(16, 40)  # room for the title bar and borders, which are unknown until the window is shown


def sizes_within(screen: QSize) -> tuple[QSize, QSize]:
    """Return the window's least and first size. A 1080p screen at 200% is 960 × 540, less its task bar."""
    room = screen - _FRAME
    return _SMALLEST.boundedTo(room), _USUAL.boundedTo(room)


class Window(QWidget):
    ended = Signal()  # the user has quit, or has closed it with no tray to stay in

    def __init__(self, process: Process) -> None:
        self._settings = settings = process.settings
        theme.apply(settings.current.theme, settings.current.text_scale)
        super().__init__()
        self.state = WindowState(process, process.notifier)
        self._builder = Pages(process, self.state)
        self._session = self.state.session
        self._process = process
        self.chat = self._builder.chat()
        self.status_bar = self._builder.status_bar()
        self.pages: dict[Page, QWidget] = {Page.CHAT: self.chat}
        self._stack = QStackedWidget()
        self._stack.addWidget(self.chat)
        extras = (
            icon_button("bell", tr("Recent notices"), lambda: self.notices.show_history(), 18),
            icon_button("keyboard", tr("Keyboard shortcuts"), partial(shortcuts.show_sheet, self), 18),
        )
        self.rail = Rail(PAGES, self.go, extras)
        self.setLayout(column(grow(row(self.rail, grow(self._stack), gap=0)), self.status_bar, gap=0))
        self.notices = Notices(self._stack)
        self.notices.focus_freed.connect(self._focus_page)
        self.setWindowTitle("Inglenook")
        self.resize(self._fit_screen())
        self.restoreGeometry(settings.current.window.geometry)
        self.setAcceptDrops(True)
        navigator = process.navigator
        process.notifier.noticed.connect(self.notices.add)
        navigator.load_options_wanted.connect(partial(self._builder.open_load_options, self))
        self._builder.parts.open_sheets_over(self)
        self.chat.context_counted.connect(self.status_bar.show_context)
        self._session.list_changed.connect(self.status_bar.refresh)
        navigator.page_wanted.connect(self.go)
        navigator.repo_wanted.connect(lambda name: self.go(Page.MODELS).show_repo(name))  # type: ignore[attr-defined]
        navigator.use_wanted.connect(lambda use: self.go(Page.MODELS).suggest_for(use))  # type: ignore[attr-defined]
        navigator.search_wanted.connect(lambda words: self.go(Page.MODELS).search(words))  # type: ignore[attr-defined]
        navigator.connection_wanted.connect(lambda address: self.go(Page.SERVER).connect_to(address))  # type: ignore[attr-defined]
        navigator.chat_wanted.connect(lambda _: self.go(Page.CHAT))
        navigator.new_chat_wanted.connect(lambda _: self.chat.session.new())
        navigator.new_chat_wanted.connect(navigator.chat_wanted)
        for signal in (self._session.changed, process.library.changed):
            signal.connect(lambda: process.runtime.follow_chat(self._session.model))
        settings.changed.connect(self._follow_look)
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._follow_look)
        shortcuts.bind(
            self,
            [
                *((name, f"Ctrl+{number}", partial(self.go, name)) for number, name in enumerate(PAGES, 1)),
                (tr("Undo a deletion"), "Ctrl+Z", self.notices.undo),
                (tr("Go to a notice"), "F6", self.notices.take_focus),
                (tr("Larger text"), "Ctrl++|Ctrl+=", partial(self._zoom, 0.1)),
                (tr("Smaller text"), "Ctrl+-", partial(self._zoom, -0.1)),
                (tr("Usual text size"), "Ctrl+0", lambda: settings.set(text_scale=1.0)),
                (tr("These shortcuts"), "Ctrl+/|F1", partial(shortcuts.show_sheet, self)),
                (tr("Quit"), "Ctrl+Q", self.quit),
            ],
        )
        self.go(Page.CHAT)

    def _focus_page(self) -> None:
        if page := self._stack.currentWidget():
            page.setFocus()

    def _fit_screen(self) -> QSize:
        least, first = sizes_within(self.screen().availableSize())
        self.setMinimumSize(least)
        return first

    def resizeEvent(self, _: QResizeEvent) -> None:
        self.rail.arrange()

    def moveEvent(self, _: QMoveEvent) -> None:
        self._fit_screen()  # it may be on another screen now

    def go(self, place: Page | ModelsTab) -> QWidget:
        name = place if isinstance(place, Page) else Page.MODELS
        if name not in self.pages:
            self.pages[name] = self._builder.build(name)
            self._stack.addWidget(self.pages[name])
        self._stack.setCurrentWidget(page := self.pages[name])
        self.rail.select(name)
        if isinstance(place, ModelsTab):
            page.show_tab(place)  # type: ignore[attr-defined]
        page.setFocus()
        return page

    def _zoom(self, step: float) -> None:
        self._settings.set(text_scale=round(min(2.5, max(0.7, self._settings.current.text_scale + step)), 2))

    def _follow_look(self) -> None:
        settings = self._settings.current
        if theme.apply(settings.theme, settings.text_scale):
            self.status_bar.setFixedHeight(QFontMetrics(theme.font()).height() + 14)
            self.rail.arrange()
            self._settings.look_changed.emit()

    def come_forward(self) -> None:
        self.setWindowState(self.windowState() & ~Qt.WindowState.WindowMinimized)
        self.show()
        self.raise_()
        self.activateWindow()

    def showEvent(self, _: QShowEvent) -> None:
        if not self.isMinimized():
            QTimer.singleShot(0, self, self._process.load_last_model)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            self.state.refresh()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(has_files_or_image(event.mimeData()))

    def dropEvent(self, event: QDropEvent) -> None:
        self.go(Page.CHAT)
        self.chat.attach(event.mimeData())

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._settings.current.stays_in_tray:
            self._keep_as_left()
        else:
            event.setAccepted(self.quit())

    def _keep_as_left(self) -> None:
        for session in self._process.sessions:
            session.save()
        self.chat.composer.voice.fall_silent()
        self.state.keep_as_left(bytes(self.saveGeometry().data()))

    def quit(self) -> bool:
        """False if the user is asked first."""
        if any(session.has_unsaved for session in self._process.sessions):
            self.come_forward()
            question = tr("Some text is not saved yet. To keep it, free some disk space or copy it. Quit and lose it?")
            confirm(self, question, tr("Quit"), self._end)
            return False
        self._end()
        return True

    def _end(self) -> None:
        self._keep_as_left()
        self.hide()
        self.ended.emit()
