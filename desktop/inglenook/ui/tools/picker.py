"""The button that chooses the tools of a chat or a project."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QToolButton

from inglenook.tools.registry import servers_in
from inglenook.ui.navigation import Navigator
from inglenook.ui.tools.state import ToolsState
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import named, no_mnemonic

Names = tuple[str, ...]
_NAME = "Choose tools"
_MAX_CHARACTERS = 22


class ToolPicker(QToolButton):
    """It names the servers that a chat or a project uses, and opens the list to choose them from."""

    def __init__(
        self, tools: ToolsState, navigator: Navigator, chosen: Callable[[], Names], choose: Callable[[Names], None]
    ) -> None:
        super().__init__()
        self._tools = tools
        self._navigator = navigator
        self._chosen = chosen
        self._choose = choose
        self.clicked.connect(self._open)
        self._refresh()

    def _set(self, choice: Names) -> None:
        self._choose(choice)
        self._refresh()

    def _refresh(self) -> None:
        servers = servers_in(self._chosen())
        names = ", ".join(servers)
        counted = f"{len(servers)} servers" if len(servers) > 1 else f"{names[:_MAX_CHARACTERS]}…"
        self.setText(no_mnemonic(names if len(names) <= _MAX_CHARACTERS else counted))
        style = Qt.ToolButtonStyle
        self.setToolButtonStyle(style.ToolButtonTextBesideIcon if servers else style.ToolButtonIconOnly)
        theme.set_icon(self, "wrench", "link" if servers else "muted", 18)
        named(self, _NAME, f"The model may use the tools of {names}." if servers else _NAME)

    def _open(self) -> None:
        from inglenook.ui.tools.choice_sheet import ChoiceSheet, Selection

        ChoiceSheet(self, self._tools, Selection(self._chosen, self._set), self._navigator)
