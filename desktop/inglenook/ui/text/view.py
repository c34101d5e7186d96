"""One text, as tall as it needs. It is a single document, so a selection runs across paragraphs and code."""

import bisect
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QMimeData, QPointF, QRectF, QSize, Qt, QUrl, Signal
from PySide6.QtGui import (
    QDesktopServices,
    QFontMetrics,
    QImage,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTextCursor,
    QTextOption,
    QWheelEvent,
)
from PySide6.QtWidgets import QSizePolicy, QTextBrowser, QTextEdit, QWidget

from inglenook.base.text import utf16_length
from inglenook.chats.search import find_folded
from inglenook.markup.blocks import Block, CodeLine, Paragraph, Rule, TableRows, as_typed, plain
from inglenook.markup.stream import Markdown
from inglenook.markup.syntax import is_web_address
from inglenook.ui.text.document import CODE_HEAD, CODE_PAD, TEX, Writer, Written
from inglenook.ui.text.formulas import Formulas
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import after_a_pause, copy_button, frame, icon_button, named, row


@dataclass
class _Code:
    first: int
    last: int
    buttons: QWidget


class TextView(QTextBrowser):
    save_wanted = Signal(str, str)  # code, and its language

    def __init__(self, name: str, formulas: Formulas, scale: float = 1, token: str = "text") -> None:
        super().__init__(openLinks=False)
        self.setTabChangesFocus(True)
        named(self, name).setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.document().setUndoRedoEnabled(False)
        self.document().setDocumentMargin(0)
        self._formulas = formulas
        self._markdown = Markdown()
        self._writer = Writer(self.document(), formulas, scale, token, self.devicePixelRatioF())
        self.setTabStopDistance(self._writer.indent * 1.2)
        self._blocks: Sequence[Block] = []
        self._code: list[_Code] = []
        self._natural_width = 0
        self._redraw = after_a_pause(self, 60, self._put_formulas_in)
        formulas.arrived.connect(self._formula_arrived)
        self.anchorClicked.connect(self._open_link)
        self.document().documentLayout().documentSizeChanged.connect(self._fit)

    def loadResource(self, *_: Any) -> QImage:
        return QImage()  # None would let Qt read a local file

    def _open_link(self, url: QUrl) -> None:
        if is_web_address(url.toString()):
            QDesktopServices.openUrl(url)

    def show_markdown(self, text: str) -> None:
        self._show(self._markdown.blocks(text), typed=False)

    def show_blocks(self, blocks: Sequence[Block]) -> None:
        self._show(blocks, typed=False)

    def show_typed(self, text: str) -> None:
        self._show(as_typed(text.replace("\r\n", "\n")), typed=True)
        metrics = QFontMetrics(self._writer.font)
        self._natural_width = max(metrics.horizontalAdvance(line[:400].expandtabs(8)) for line in text.split("\n")) + 4
        self.updateGeometry()

    def _formula_arrived(self) -> None:
        if self._writer.awaited and not self._redraw.isActive():
            self._redraw.start()

    def _put_formulas_in(self) -> None:
        if ready := [at for wanted, at in self._writer.awaited.items() if wanted not in self._formulas.awaited]:
            self._show(self._blocks, typed=False, redo_from=min(ready))

    def _show(self, blocks: Sequence[Block], *, typed: bool, redo_from: int | None = None) -> None:
        redo_from = 0 if typed != self._writer.as_typed else redo_from
        self._blocks = blocks
        self._writer.as_typed = typed
        selection = self.textCursor()
        ends = (selection.anchor(), selection.position()) if selection.hasSelection() else None
        root = self.document().rootFrame().frameFormat()
        if root.topMargin() != (top := CODE_HEAD + 2 if blocks and isinstance(blocks[0], CodeLine) else 0):
            root.setTopMargin(top)
            self.document().rootFrame().setFrameFormat(root)
        self._follow_code(self._writer.write(blocks, redo_from))
        selection = self.textCursor()
        if ends != ((selection.anchor(), selection.position()) if selection.hasSelection() else None):
            self.select(*(ends or (0, 0)))
        self._fit()

    def select(self, anchor: int, position: int) -> None:
        cursor = self.textCursor()
        last = self.document().characterCount() - 1
        cursor.setPosition(min(anchor, last))
        cursor.setPosition(min(position, last), QTextCursor.MoveMode.KeepAnchor)
        self.setTextCursor(cursor)

    def mark(self, wanted: str, current: int = 0) -> int:
        """Highlight where `wanted` occurs, and return how far down the current one is."""
        marks: list[QTextEdit.ExtraSelection] = []
        block = self.document().begin()
        while wanted and block.isValid() and len(marks) <= current + 200:
            rest = block.text()
            offset = block.position()
            while len(marks) <= current + 200 and (span := find_folded(rest, wanted)) and span[1]:
                cursor = QTextCursor(block)
                cursor.setPosition(offset + utf16_length(rest[: span[0]]))
                cursor.setPosition(offset := offset + utf16_length(rest[: span[1]]), QTextCursor.MoveMode.KeepAnchor)
                marks.append(mark := QTextEdit.ExtraSelection())
                mark.cursor = cursor
                rest = rest[span[1] :]
                mark.format.setBackground(theme.colour("amber", 0.65 if len(marks) == current + 1 else 0.25))
            block = block.next()
        self.setExtraSelections(marks)
        return self.cursorRect(marks[min(current, len(marks) - 1)].cursor).top() if marks else 0

    def code_at(self, first: int) -> tuple[str, str]:
        code = next(one for one in self._code if one.first == first)
        lines = [block for block in self._blocks[first : code.last + 1] if isinstance(block, CodeLine)]
        return "\n".join(plain(line.spans) for line in lines), lines[0].language or ""

    def _buttons_for(self, first: int) -> QWidget:
        save = icon_button("floppy-disk", "Save code", lambda: self.save_wanted.emit(*self.code_at(first)))
        buttons = frame(row(save, copy_button("Copy code", lambda: self.code_at(first)[0]), gap=0))
        buttons.setParent(self.viewport())
        buttons.setCursor(Qt.CursorShape.ArrowCursor)
        buttons.show()
        return buttons

    def _follow_code(self, kept: int) -> None:
        spare = {code.first: code.buttons for code in self._code if code.first >= kept}
        self._code = [code for code in self._code if code.first < kept]
        if self._code:
            self._code[-1].last = min(self._code[-1].last, kept - 1)
        for at, block in enumerate(self._blocks[kept:], kept):
            if isinstance(block, CodeLine) and block.language is not None:
                self._code.append(_Code(at, at, spare.pop(at) if at in spare else self._buttons_for(at)))
            elif isinstance(block, CodeLine):
                self._code[-1].last = at
        for buttons in spare.values():
            buttons.hide()
            buttons.deleteLater()
        self._place_buttons(self._code[-len(self._blocks) + kept - 1 :])

    def _box(self, written: Written) -> QRectF:
        return self.document().documentLayout().blockBoundingRect(self.document().findBlock(written.start))

    def _code_box(self, code: _Code) -> QRectF:
        first, last = (self._writer.written[at] for at in (code.first, code.last))
        corner = QPointF(self._writer.margin(first.block) + 0.5, round(self._box(first).top()) - CODE_HEAD + 0.5)
        return QRectF(corner, QPointF(self.viewport().width() - 0.5, round(self._box(last).bottom()) + CODE_PAD - 0.5))

    def _place_buttons(self, codes: Sequence[_Code]) -> None:
        for code in codes:
            top = round(self._box(self._writer.written[code.first]).top()) - CODE_HEAD + 5
            code.buttons.move(self.viewport().width() - code.buttons.sizeHint().width() - 6, top)

    def _fit(self) -> None:
        ends_in_code = bool(self._blocks) and isinstance(self._blocks[-1], CodeLine)
        height = math.ceil(self.document().size().height()) + (CODE_PAD + 2 if ends_in_code else 0)
        if height != self.maximumHeight():
            self.setFixedHeight(height)

    def sizeHint(self) -> QSize:
        return QSize(self._natural_width, self.maximumHeight())

    def minimumSizeHint(self) -> QSize:
        return QSize(0, 0)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():
            self._fit()
            self._place_buttons(self._code)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # the transcript scrolls, not one message

    def _within(self, top: float, bottom: float) -> Iterator[Written]:
        written = self._writer.written
        layout = self.document().documentLayout()
        start, end = (layout.hitTest(QPointF(0, y), Qt.HitTestAccuracy.FuzzyHit) for y in (top, bottom))
        first, last = (bisect.bisect_right(written, at, key=lambda one: one.start) for at in (start, end))
        return iter(written[max(0, first - 2) : last + 1])

    def paintEvent(self, event: QPaintEvent) -> None:
        """Markers, bars and backgrounds are painted here: Qt's own lists lay every item out again at each new one."""
        shown = list(self._within(event.rect().top(), event.rect().bottom()))
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            written = self._writer.written
            for code in self._code if shown else ():
                if written[code.first].start <= shown[-1].start and written[code.last].start >= shown[0].start:
                    self._paint_code(painter, code)
            painter.setFont(self._writer.font)
            painter.setPen(theme.colour("muted"))
            for one in shown:
                if one.block.place.quotes or isinstance(one.block, Rule) or bool(getattr(one.block, "marker", "")):
                    self._paint_marks(painter, one)
        super().paintEvent(event)

    def _paint_code(self, painter: QPainter, code: _Code) -> None:
        box = self._code_box(code)
        painter.setPen(theme.colour("line"))
        painter.setBrush(theme.colour("code"))
        painter.drawRoundedRect(box, 10, 10)
        painter.setPen(theme.colour("muted"))
        painter.setFont(theme.font(0.88))
        language = getattr(self._blocks[code.first], "language", "")
        painter.drawText(
            QRectF(box.left() + CODE_PAD, box.top(), 300, CODE_HEAD), Qt.AlignmentFlag.AlignVCenter, language
        )

    def _paint_marks(self, painter: QPainter, one: Written) -> None:
        box = self._box(one)
        block = one.block
        width = self.viewport().width()

        def place(left: float, top: float, wide: float, high: float) -> QRectF:
            return QRectF(width - left - wide if one.right_to_left else left, top, wide, high)

        for depth in range(0 if isinstance(block, TableRows) else block.place.quotes):
            painter.fillRect(place(depth * 16 + 2, box.top() - 4, 3, box.height() + 10), theme.colour("edge"))
        if isinstance(block, Rule):
            painter.fillRect(QRectF(0, round(box.center().y()), width, 1), theme.colour("edge"))
        elif isinstance(block, Paragraph) and block.marker:
            line = self.document().findBlock(one.start).layout().lineAt(0)
            wide = painter.fontMetrics().horizontalAdvance(block.marker)
            left = place(max(0, self._writer.margin(block) - wide - 8), 0, wide, 0).left()
            painter.drawText(QPointF(left, box.top() + (line.ascent() if line.isValid() else 0)), block.marker)

    def createMimeDataFromSelection(self) -> QMimeData:
        """Copy plain text, with list markers as they are shown and formulas as their TeX."""
        cursor = self.textCursor()
        document = self.document()
        lines = list[str]()
        start = cursor.selectionStart()
        end = cursor.selectionEnd()
        markers = {one.start: one.block.marker for one in self._writer.written if isinstance(one.block, Paragraph)}
        block = document.findBlock(start)
        while block.isValid() and block.position() <= end:
            marker = markers.get(block.position(), "") if block.position() >= start else ""
            text = f"{marker} " if marker and end > block.position() + block.length() - 2 else ""
            for run in block.textFormats():
                low = max(start, block.position() + run.start)
                high = min(end, block.position() + run.start + run.length)
                if low < high:
                    cursor.setPosition(low)
                    cursor.setPosition(high, QTextCursor.MoveMode.KeepAnchor)
                    text += (run.format.property(TEX) or "") * (high - low) or cursor.selectedText()
            cursor.setPosition(block.position())
            grid = cursor.currentTable()
            if grid and lines and grid.cellAt(block.position()).column():
                lines[-1] += f"\t{text}"
            elif text or grid or block.position() in markers or block.blockFormat().rightMargin():
                lines.append(text)
            block = block.next()
        data = QMimeData()
        data.setText("\n".join(lines).replace("\u2028", "\n"))
        return data
