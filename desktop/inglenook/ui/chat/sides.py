"""The list of chats beside the open chat. The user sets its width, and it hides on request or for lack of room."""

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSplitter, QWidget

from inglenook.base.i18n import tr
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import after_a_pause, named

_LIST_WIDTHS = (190, 480)
_LEAST_CHAT_WIDTH = 460


class Sides(QSplitter):
    def __init__(self, chat_list: QWidget, chat: QWidget, settings: SettingsState) -> None:
        super().__init__(childrenCollapsible=False, handleWidth=1)
        self._list = chat_list
        self._settings = settings
        self._is_forced = False  # the user has asked for the list, although there is little room
        self.addWidget(chat_list)
        self.addWidget(chat)
        self.setStretchFactor(1, 1)
        named(self.handle(1), tr("Width of the list of chats"))
        self._remembering = after_a_pause(self, 400, self._remember)
        self.splitterMoved.connect(lambda *_: self._remembering.start())
        settings.look_changed.connect(self._arrange)

    def _remember(self) -> None:
        self._settings.set(chat_list_width=round(self._list.width() / theme.text_scale()))

    def show_list(self, shown: bool) -> None:
        self._is_forced = shown
        self._settings.set(chat_list_hidden=not shown)
        self._arrange()

    def _arrange(self) -> None:
        settings = self._settings.current
        least, most = map(theme.scaled, _LIST_WIDTHS)
        spare = self.width() - theme.scaled(_LEAST_CHAT_WIDTH)
        width = max(least, min(theme.scaled(settings.chat_list_width), most, spare))
        self._list.setMinimumWidth(least)
        self._list.setMaximumWidth(max(least, min(most, spare)))
        self._list.setVisible(not settings.chat_list_hidden and (spare >= least or self._is_forced))
        self.setSizes([width, self.width() - width - self.handleWidth()])

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():
            self._is_forced = False
            self._arrange()
