"""A box to type a message in."""

import math
from collections.abc import Callable

from PySide6.QtCore import QMimeData, Qt, Signal
from PySide6.QtGui import QInputMethodEvent, QKeyEvent, QResizeEvent, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit

from inglenook.base.text import well_formed
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import named, styled

_MAX_LINES = 10
_MAX_SHARE_OF_WINDOW = 0.3


class TypingBox(QPlainTextEdit):
    """It grows with its text. Enter submits it, unless Shift is held or an input method is at work."""

    submitted = Signal()
    paged = Signal(int)

    def __init__(self, name: str, attach: Callable[[QMimeData], bool] | None) -> None:
        """`attach` is offered whatever is pasted or dropped, and returns whether it has taken it."""
        super().__init__(tabChangesFocus=True)
        self._attach = attach
        styled(named(self, name), "bare").setFont(theme.font(theme.CHAT_TEXT))
        self._is_composing = False
        self.document().setDocumentMargin(2)
        self.document().documentLayout().documentSizeChanged.connect(self._fit)

    @property
    def typed(self) -> str:
        """`toPlainText` would turn no-break spaces into plain ones."""
        return well_formed(self.document().toRawText().replace("\u2029", "\n"))

    def put(self, text: str) -> None:
        self.setPlainText(text)
        self.moveCursor(QTextCursor.MoveOperation.End)

    def _fit(self) -> None:
        lines = max(1, round(self.document().size().height()))
        line = self.blockBoundingRect(self.document().begin()).height() if self.blockCount() > 1 else 0
        line = max(self.fontMetrics().lineSpacing(), line / max(1, self.document().begin().lineCount()))
        most = max(2, min(_MAX_LINES, int(self.window().height() * _MAX_SHARE_OF_WINDOW / line)))
        policies = Qt.ScrollBarPolicy
        self.setVerticalScrollBarPolicy(policies.ScrollBarAsNeeded if lines > most else policies.ScrollBarAlwaysOff)
        self.setFixedHeight(math.ceil(min(lines, most) * line) + 8)

    def canInsertFromMimeData(self, source: QMimeData) -> bool:
        return source.hasText() or (bool(self._attach) and (source.hasUrls() or source.hasImage()))

    def insertFromMimeData(self, source: QMimeData) -> None:
        if not (self._attach and self._attach(source)) and source.hasText():
            super().insertFromMimeData(source)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def inputMethodEvent(self, event: QInputMethodEvent) -> None:
        self._is_composing = bool(event.preeditString())
        super().inputMethodEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_PageUp, Qt.Key.Key_PageDown) and not self.verticalScrollBar().isVisible():
            self.paged.emit(-1 if event.key() == Qt.Key.Key_PageUp else 1)
        elif event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        elif event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.textCursor().insertBlock()
            self.ensureCursorVisible()
        elif not self._is_composing:
            self.submitted.emit()
