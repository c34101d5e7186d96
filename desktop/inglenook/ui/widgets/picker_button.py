"""A button that is only an icon until something is chosen with it, and then names the choice."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QToolButton

from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import named, no_mnemonic

_MAX_CHARACTERS = 20


class PickerButton(QToolButton):
    def __init__(self, name: str, icon: str) -> None:
        super().__init__()
        self._name = name
        self._icon = icon

    def show_choice(self, chosen: Sequence[str], counted: str, effect: str) -> None:
        """`counted` stands for a long choice, as in "3 servers". `effect` says what the choice does."""
        names = ", ".join(chosen)
        short = counted if len(chosen) > 1 else f"{names[:_MAX_CHARACTERS]}…"
        # A tool button leaves no gap after its icon.
        self.setText(" " + no_mnemonic(names if len(names) <= _MAX_CHARACTERS else short))
        style = Qt.ToolButtonStyle
        self.setToolButtonStyle(style.ToolButtonTextBesideIcon if chosen else style.ToolButtonIconOnly)
        theme.set_icon(self, self._icon, "link" if chosen else "muted", 18)
        named(self, self._name, effect if chosen else self._name)
