"""The composer's button for the chat's tools."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QToolButton

from inglenook.tools.registry import servers_in
from inglenook.ui.jobs import Jobs
from inglenook.ui.navigation import Navigator
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.state.notifier import Notifier
from inglenook.ui.tools.state import ToolsState, announce_questions
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import named, no_mnemonic

_NAME = "Choose tools"
_MAX_CHARACTERS = 22


class ToolPicker(QToolButton):
    """It names the servers that the open chat uses, and opens the list to choose them from."""

    def __init__(
        self, tools: ToolsState, session: ChatSession, jobs: Jobs, notifier: Notifier, navigator: Navigator
    ) -> None:
        super().__init__()
        self._tools = tools
        self._navigator = navigator
        self._shown: list[str] | None = None
        self.clicked.connect(self._open)
        for signal in (session.opened, session.typed, session.changed):
            signal.connect(self._refresh)
        show_chat = lambda: navigator.page_wanted.emit("Chat")  # noqa: E731
        announce_questions(tools.service, session, self.isVisible, show_chat, jobs, notifier)
        self._refresh()

    def _refresh(self) -> None:
        servers = servers_in(self._tools.choice)
        if servers == self._shown:
            return
        self._shown = servers
        names = ", ".join(servers)
        counted = f"{len(servers)} servers" if len(servers) > 1 else f"{names[:_MAX_CHARACTERS]}…"
        self.setText(no_mnemonic(names if len(names) <= _MAX_CHARACTERS else counted))
        style = Qt.ToolButtonStyle
        self.setToolButtonStyle(style.ToolButtonTextBesideIcon if servers else style.ToolButtonIconOnly)
        theme.set_icon(self, "wrench", "link" if servers else "muted", 18)
        named(self, _NAME, f"This chat may use the tools of {names}." if servers else _NAME)

    def _open(self) -> None:
        from inglenook.ui.tools.choice_sheet import ChoiceSheet

        ChoiceSheet(self, self._tools, self._navigator)
