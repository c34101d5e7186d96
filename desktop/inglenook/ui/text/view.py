"""One text, as tall as it needs. It is a single document, so a selection runs across paragraphs and code."""

import bisect
import heapq
import math
from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QMimeData, QPoint, QPointF, QRectF, QSize, Qt, QUrl, Signal
from PySide6.QtGui import (
    QDesktopServices,
    QFontMetrics,
    QImage,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QShowEvent,
    QTextCursor,
    QTextOption,
    QWheelEvent,
)
from PySide6.QtWidgets import QScrollArea, QSizePolicy, QTextBrowser, QTextEdit

from inglenook.base.text import utf16_length
from inglenook.chats.search import find_folded
from inglenook.markup.blocks import Block, CodeLine, Paragraph, Rule, TableRows, as_typed, is_web_address
from inglenook.ui.text.citations import Citations, source_number
from inglenook.ui.text.code_boxes import CodeActions, CodeBoxes
from inglenook.ui.text.copying import clipboard_data, selected_blocks, selected_text
from inglenook.ui.text.diagrams import DiagramsOfText, Picture
from inglenook.ui.text.document import CODE_HEAD, CODE_PAD, SYNTAX_COLOURS, Writer, Written
from inglenook.ui.text.parsing import Parsing
from inglenook.ui.text.pictures import Pictures
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import after_a_pause, named

# Qt lays a document out again in one go when its width changes. A heavier one is written again in slices instead.
_HEAVY_WEIGHT = 4000


class TextView(QTextBrowser):
    """A short text is drawn at once. A long one is parsed on another thread, and written a slice at a time."""

    save_wanted = Signal(str, str)  # code, and its language
    picture_wanted = Signal(str, str)  # the same, of a diagram to save
    run_wanted = Signal(str)  # Python
    preview_wanted = Signal(str)  # HTML
    source_wanted = Signal(int)  # the number in a citation

    def __init__(self, name: str, pictures: Pictures, scale: float = 1, token: str = "text") -> None:
        super().__init__(openLinks=False)
        self.setTabChangesFocus(True)
        named(self, name).setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.document().setUndoRedoEnabled(False)
        self.document().setDocumentMargin(0)
        self._parsing = Parsing(self, pictures.jobs)
        self._writer = Writer(self.document(), pictures.formulas, scale, token, self.devicePixelRatioF())
        self.setTabStopDistance(self._writer.indent * 1.2)
        self.blocks: Sequence[Block] = ()  # with every diagram as its source
        self._diagrams = DiagramsOfText(pictures.diagrams, self.devicePixelRatioF())
        actions = CodeActions(
            self.save_wanted.emit,
            self.picture_wanted.emit,
            self.run_wanted.emit,
            self.preview_wanted.emit,
            self._toggle_picture,
            self._diagrams.has_picture,
        )
        self._code = CodeBoxes(self.viewport(), self._writer, actions)
        self._page: QScrollArea | None = None
        self._marked = ("", 0)
        self._held_height = 0  # while a text is written again, so that the page does not jump
        self._natural_width = 0
        self._redraw = after_a_pause(self, 60, self._put_formulas_in)
        self._writing = after_a_pause(self, 1, self._write_on)
        self._parsing.parsed.connect(self._show)
        pictures.formulas.arrived.connect(self._formula_arrived)
        pictures.diagrams.arrived.connect(self._diagram_arrived)
        self.anchorClicked.connect(self._open_link)
        self.document().documentLayout().documentSizeChanged.connect(self._fit)

    def loadResource(self, *_: Any) -> QImage:
        return QImage()  # None would let Qt read a local file

    def _open_link(self, url: QUrl) -> None:
        if is_web_address(url.toString()):
            QDesktopServices.openUrl(url)
        elif number := source_number(url):
            self.source_wanted.emit(number)

    def show_citations(self, citations: Citations | None) -> None:
        if citations != self._writer.citations:
            self._writer.citations = citations
            if self._writer.written:
                self._write(0)

    def show_markdown(self, text: str) -> None:
        self._parsing.parse(text)

    def show_blocks(self, blocks: Sequence[Block]) -> None:
        self._parsing.forget()
        self._show(blocks)

    def show_typed(self, text: str) -> None:
        self._parsing.forget()
        self._show(as_typed(text.replace("\r\n", "\n")), typed=True)
        metrics = QFontMetrics(self._writer.font)
        longest = heapq.nlargest(50, text.split("\n"), key=len)
        self._natural_width = max(metrics.horizontalAdvance(line[:400].expandtabs(8)) for line in longest) + 4
        self.updateGeometry()

    @property
    def is_drawn(self) -> bool:
        """False while more of the text is on its way."""
        return not (self._parsing.is_busy or self._writer.is_behind)

    def _formula_arrived(self) -> None:
        if not self._redraw.isActive() and self._writer.has_formulas_to_put_in:
            self._redraw.start()

    def _put_formulas_in(self) -> None:
        self._writer.put_formulas_in()
        self._code.place_buttons()
        self._formula_arrived()

    def _diagram_arrived(self, source: str) -> None:
        if self._diagrams.awaits(source):
            self._show(self.blocks)

    def _toggle_picture(self, source: str) -> None:
        self._diagrams.toggle(source)
        self._show(self.blocks)

    def _show(self, blocks: Sequence[Block], *, typed: bool = False) -> None:
        self.blocks = blocks
        blocks = self._diagrams.put_in(blocks)
        kept = self._writer.take(blocks) if typed == self._writer.as_typed else 0
        self._writer.blocks = blocks
        self._writer.as_typed = typed
        root = self.document().rootFrame().frameFormat()
        if root.topMargin() != (top := CODE_HEAD + 2 if blocks and isinstance(blocks[0], CodeLine) else 0):
            root.setTopMargin(top)
            self.document().rootFrame().setFrameFormat(root)
        if not kept == len(blocks) == len(self._writer.written):
            self._write(kept)

    def _write_on(self) -> None:
        self._write(len(self._writer.written))
        if self._marked[0] and self.is_drawn:
            self.mark(*self._marked)

    def _write(self, kept: int) -> None:
        selection = self.textCursor()
        ends = (selection.anchor(), selection.position()) if selection.hasSelection() else None
        if kept < len(self._writer.written):
            self._held_height = self.height()
        self._writer.write_slice(kept)
        self._code.follow(kept)
        selection = self.textCursor()
        if ends != ((selection.anchor(), selection.position()) if selection.hasSelection() else None):
            self.select(*(ends or (0, 0)))
        if self._writer.is_behind:
            self._writing.start()
        else:
            self._held_height = 0
        self._fit()

    def select(self, anchor: int, position: int) -> None:
        cursor = self.textCursor()
        last = self.document().characterCount() - 1
        cursor.setPosition(min(anchor, last))
        cursor.setPosition(min(position, last), QTextCursor.MoveMode.KeepAnchor)
        self.setTextCursor(cursor)

    def mark(self, wanted: str, current: int = 0) -> int:
        """Highlight where `wanted` occurs, and return how far down the current one is. With -1, none is current."""
        self._marked = wanted, current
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

    def _fit(self) -> None:
        written = self._writer.written
        ends_in_code = bool(written) and isinstance(written[-1].block, CodeLine)
        height = math.ceil(self.document().size().height()) + (CODE_PAD + 2 if ends_in_code else 0)
        height = max(height, self._held_height)
        if height != self.maximumHeight():
            self.setFixedHeight(height)

    def sizeHint(self) -> QSize:
        return QSize(self._natural_width, self.maximumHeight())

    def minimumSizeHint(self) -> QSize:
        return QSize(0, 0)

    def resizeEvent(self, event: QResizeEvent) -> None:
        is_new_width = event.size().width() != event.oldSize().width()
        if is_new_width and self._writer.weight > _HEAVY_WEIGHT:
            self._write(0)
        super().resizeEvent(event)
        pictures = (at for at, one in enumerate(self._writer.written) if isinstance(one.block, Picture))
        if is_new_width and (first := next(pictures, None)) is not None:
            self._write(first)
        if is_new_width:
            self._fit()
            self._code.place_buttons()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        holder = self.parentWidget()
        while holder and not isinstance(holder, QScrollArea):
            holder = holder.parentWidget()
        if isinstance(holder, QScrollArea) and not self._page:
            self._page = holder
            holder.verticalScrollBar().valueChanged.connect(self._follow_page)

    def _follow_page(self) -> None:
        assert self._page
        self._code.scroll_to(self.mapFromGlobal(self._page.viewport().mapToGlobal(QPoint())).y())

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # the transcript scrolls, not one message

    def _within(self, top: float, bottom: float) -> range:
        written = self._writer.written
        layout = self.document().documentLayout()
        start, end = (layout.hitTest(QPointF(0, y), Qt.HitTestAccuracy.FuzzyHit) for y in (top, bottom))
        first, last = (bisect.bisect_right(written, at, key=lambda one: one.start) for at in (start, end))
        return range(max(0, first - 2), min(len(written), last + 1))

    def paintEvent(self, event: QPaintEvent) -> None:
        """Markers, bars and backgrounds are painted here: Qt's own lists lay every item out again at each new one."""
        shown = self._within(event.rect().top(), event.rect().bottom())
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._code.paint(painter, shown)
            painter.setFont(self._writer.font)
            painter.setPen(theme.colour("muted"))
            for one in self._writer.written[shown.start : shown.stop]:
                if one.block.place.quotes or isinstance(one.block, Rule) or bool(getattr(one.block, "marker", "")):
                    self._paint_marks(painter, one)
        super().paintEvent(event)

    def _paint_marks(self, painter: QPainter, one: Written) -> None:
        box = self._writer.box(one)
        block = one.block
        width = self.viewport().width()

        def place(left: float, top: float, wide: float, high: float) -> QRectF:
            return QRectF(width - left - wide if one.right_to_left else left, top, wide, high)

        for depth in range(0 if isinstance(block, TableRows) else block.place.quotes):
            colour = theme.colour(SYNTAX_COLOURS.get(block.place.alert, "edge"))
            painter.fillRect(place(depth * 16 + 2, box.top() - 4, 3, box.height() + 10), colour)
        if isinstance(block, Rule):
            painter.fillRect(QRectF(0, round(box.center().y()), width, 1), theme.colour("edge"))
        elif isinstance(block, Paragraph) and block.marker:
            line = self.document().findBlock(one.start).layout().lineAt(0)
            is_mirrored = one.right_to_left and block.marker.endswith(".")
            marker = f".{block.marker[:-1]}" if is_mirrored else block.marker
            wide = painter.fontMetrics().horizontalAdvance(block.marker)
            left = place(max(0, self._writer.margin(block) - wide - 8), 0, wide, 0).left()
            painter.drawText(QPointF(left, box.top() + (line.ascent() if line.isValid() else 0)), marker)

    def selected(self) -> tuple[str, list[Block]]:
        """Return the selection as plain text, and as blocks."""
        cursor = self.textCursor()
        return selected_text(cursor, self._writer.written), list(selected_blocks(cursor, self._writer.written))

    def createMimeDataFromSelection(self) -> QMimeData:
        return clipboard_data(*self.selected())
