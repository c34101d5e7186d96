"""Keyboard shortcuts. Each is declared where it acts, and the sheet lists whatever is declared."""

import sys
from collections.abc import Callable, Sequence

from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QGridLayout, QWidget

from inglenook.base.i18n import shown, tr
from inglenook.ui.widgets.controls import STRETCH, button, grow, label, row, scrolling
from inglenook.ui.widgets.dialogs import Sheet

_IN_THE_COMPOSER = [(tr("Send"), "Return"), (tr("New line"), "Shift+Return"), (tr("Scroll the chat"), "PgUp")]
# On a Mac, Qt's Ctrl is Command and its Meta is Control. The system keeps these for switching and minimizing.
_ON_A_MAC = {
    "Ctrl+Tab": "Meta+Tab",
    "Ctrl+Shift+Tab": "Meta+Shift+Tab",
    "Ctrl+Shift+Backtab": "Meta+Shift+Backtab",
    "Ctrl+M": "Ctrl+Shift+M",
}


def sequences(keys: str, platform: str = sys.platform) -> list[QKeySequence]:
    replaced = _ON_A_MAC if platform == "darwin" else {}
    return [QKeySequence(replaced.get(one, one)) for one in keys.split("|")]


def key_text(keys: str) -> str:
    return QKeySequence(keys).toString(QKeySequence.SequenceFormat.NativeText)


def bind(widget: QWidget, table: Sequence[tuple[str, str, Callable[[], object]]]) -> None:
    """Each row is what it does, its keys with | between them, and the action."""
    for title, keys, action in table:
        shortcut = QShortcut(widget)
        shortcut.setKeys(sequences(keys))
        shortcut.setObjectName(shown(title))
        shortcut.activated.connect(action)


def show_sheet(window: QWidget) -> None:
    listed: list[tuple[str, QKeySequence]] = [(title, QKeySequence(keys)) for title, keys in _IN_THE_COMPOSER]
    listed += [(one.objectName(), one.key()) for one in reversed(window.findChildren(QShortcut))][::-1]
    grid = QGridLayout()
    half = (len(listed) + 1) // 2
    grid.setHorizontalSpacing(20)
    for number, (title, keys) in enumerate(listed):
        side, line = divmod(number, half)
        grid.addWidget(label(title), line, side * 2)
        grid.addWidget(label(keys.toString(QKeySequence.SequenceFormat.NativeText), "pill"), line, side * 2 + 1)
    sheet = Sheet(window, tr("Keyboard shortcuts"))
    sheet.present([grow(scrolling(grid, pad=0))], row(STRETCH, button(tr("Close"), sheet.accept, "primary")), 720, 560)
