"""Blocks written into a text document. Only what has changed since the last call is written again."""

import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QRectF, Qt, QUrl
from PySide6.QtGui import (
    QFont,
    QFontMetricsF,
    QImage,
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
    QTextFormat,
    QTextImageFormat,
    QTextLength,
)

from inglenook.base.i18n import shown
from inglenook.markup.blocks import Block, CodeLine, Formula, Paragraph, Span, Spans, TableRows, is_right_to_left, plain
from inglenook.ui.text.citations import Citations
from inglenook.ui.text.diagrams import Picture
from inglenook.ui.text.formulas import Formulas, Wanted
from inglenook.ui.text.tables import insert_table
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import as_rich

SOURCE = QTextFormat.Property.UserProperty + 1  # of a picture: the Markdown that it is drawn from
CODE_HEAD = 36
CODE_PAD = 12
_HEADINGS = {1: 1.45, 2: 1.25, 3: 1.1}
SYNTAX_COLOURS = {
    "keyword": "violet",
    "string": "teal",
    "comment": "muted",
    "number": "amber",
    "name": "blue",
    "added": "good",
    "removed": "bad",
    "note": "blue",
    "tip": "teal",
    "important": "violet",
    "warning": "amber",
    "caution": "amber",
}
# Qt starts a new block at each of these, and the last two mark its frames.
_ONE_BLOCK = str.maketrans("\n\r\u2029\ufdd0\ufdd1", "\u2028\u2028\u2028\ufffd\ufffd")
_MAX_HANG_COLUMNS = 24
_SLICE_WEIGHT = 400
_FORMULA_SLICE_S = 0.02
_MAX_FORMULAS = 1000  # of one text; the rest stay TeX


@dataclass
class Written:
    block: Block
    undo_from: int  # where the document ended before it
    start: int
    form: QTextBlockFormat
    weight_before: float
    right_to_left: bool = False


@dataclass
class _Awaited:
    """A formula that is drawn as TeX until it has been typeset."""

    wanted: Wanted
    block: int
    start: int
    end: int


def _weight(block: Block) -> float:
    """Say how long a block takes to write and lay out, counted in short lines."""
    if isinstance(block, TableRows):
        return 4 + sum(2 * _weight(Paragraph(cell)) for cells in block.rows for cell in cells)
    spans = block.spans if isinstance(block, Paragraph | CodeLine) else ()
    return 1 + sum(
        0.3 + len(span.text) / (150 if span.text.isascii() else 20) + span.text.count("\n") for span in spans
    )


class Writer:
    def __init__(self, document: QTextDocument, formulas: Formulas, scale: float, token: str, ratio: float) -> None:
        self._document = document
        self._formulas = formulas
        self._scale = scale
        self._token = token
        self._ratio = ratio
        self.font = theme.font(scale)
        self._metrics = QFontMetricsF(self.font)
        self._column_width = QFontMetricsF(theme.font(scale * 0.9, mono=True)).horizontalAdvance(" ")
        self.indent = round(self._metrics.height() * 1.45)
        self.written: list[Written] = []
        self.blocks: Sequence[Block] = []  # all that is to be written
        self.weight = 0.0  # of what is written
        self._awaited: list[_Awaited] = []
        self._formulas_asked: set[Wanted] = set()
        self._forms: dict[object, QTextCharFormat] = {}
        self.as_typed = False
        self.citations: Citations | None = None
        document.setDefaultFont(self.font)

    def margin(self, block: Block) -> int:
        return block.place.lists * self.indent + block.place.quotes * 16

    def box(self, written: Written) -> QRectF:
        return self._document.documentLayout().blockBoundingRect(self._document.findBlock(written.start))

    @property
    def is_behind(self) -> bool:
        return len(self.written) < len(self.blocks)

    def take(self, blocks: Sequence[Block]) -> int:
        """Make these the blocks to write, and return how many of those written can stay."""
        self.blocks = blocks
        pairs = enumerate(zip(self.written, blocks, strict=False))
        changed = (at for at, (old, new) in pairs if old.block is not new and old.block != new)
        return next(changed, min(len(self.written), len(blocks)))

    def write_slice(self, kept: int) -> None:
        """Remove what follows the first `kept` blocks, and write on for a moment."""
        written = self.written
        cursor = QTextCursor(self._document)
        cursor.beginEditBlock()
        if kept < len(written):
            cursor.setPosition(written[kept].undo_from)
            cursor.movePosition(QTextCursor.MoveOperation.End, QTextCursor.MoveMode.KeepAnchor)
            cursor.removeSelectedText()
            self.weight = written[kept].weight_before
            del written[kept:]
            self._awaited = [one for one in self._awaited if one.block < kept]
            if written:
                cursor.setBlockFormat(written[-1].form)  # an empty line takes on the form of what was removed
        cursor.movePosition(QTextCursor.MoveOperation.End)
        limit = self.weight + _SLICE_WEIGHT
        while self.is_behind and self.weight < limit:
            self._append(cursor, block := self.blocks[len(written)])
            self.weight += _weight(block)
        cursor.endEditBlock()

    @property
    def has_formulas_to_put_in(self) -> bool:
        return any(one.wanted not in self._formulas.awaited for one in self._awaited)

    def put_formulas_in(self) -> None:
        """For a moment, replace TeX with the pictures that have arrived, and move on whatever follows each."""
        deadline = time.monotonic() + _FORMULA_SLICE_S
        cursor = QTextCursor(self._document)
        for one in [one for one in self._awaited if one.wanted not in self._formulas.awaited]:
            at = self._awaited.index(one)
            del self._awaited[at]
            if picture := self._picture(one.wanted):
                cursor.setPosition(one.start)
                cursor.setPosition(one.end, QTextCursor.MoveMode.KeepAnchor)
                cursor.insertImage(picture)
                shortening = one.end - one.start - 1
                for later in self._awaited[at:]:
                    later.start -= shortening
                    later.end -= shortening
                for written in itertools.islice(self.written, one.block + 1, None):
                    written.undo_from -= shortening
                    written.start -= shortening
            if time.monotonic() > deadline:
                break

    def _gap_before(self, block: Block) -> float:
        before = self.written[-1].block if self.written else None
        opens_code = isinstance(block, CodeLine) and block.language is not None
        goes_on = isinstance(block, Paragraph) and block.joint is not None
        if self.as_typed or not before or goes_on or (isinstance(block, CodeLine) and not opens_code):
            return 0
        gap = self._metrics.height() * (0.2 if block.place.lists and before.place.lists else 0.5)
        gap *= 1.9 if isinstance(block, Paragraph) and block.heading else 1
        if isinstance(before, CodeLine):
            gap += CODE_PAD + 2
        elif isinstance(before, TableRows):
            gap += 6
        return gap + (CODE_HEAD + 4 if opens_code else 0)

    def _hang(self, line: CodeLine) -> float:
        """What wraps of a line of code goes on a little further in than the line began."""
        if isinstance(line, Picture):
            return 0
        start = plain(line.spans[:2])[:_MAX_HANG_COLUMNS].expandtabs(4)
        return (min(len(start) - len(start.lstrip(" ")), _MAX_HANG_COLUMNS) + 2) * self._column_width

    def _append(self, cursor: QTextCursor, block: Block) -> None:
        undo_from = cursor.position()
        form = QTextBlockFormat()
        is_fresh = not self.written  # the document starts with an empty line
        if isinstance(block, TableRows):
            if is_fresh:
                cursor.setBlockFormat(form)
            gap = self._gap_before(block) if block.has_header else 0
            insert_table(cursor, block, self.margin(block), gap, lambda cell, spans: self._spans(cell, spans, False, 0))
            self.written.append(Written(block, undo_from, undo_from + 1, form, self.weight))
            return
        is_code = isinstance(block, CodeLine)
        backwards = isinstance(block, Paragraph) and is_right_to_left(block.spans)
        form.setLayoutDirection(Qt.LayoutDirection.RightToLeft if backwards else Qt.LayoutDirection.LeftToRight)
        (form.setRightMargin if backwards else form.setLeftMargin)(self.margin(block) + CODE_PAD * is_code)
        if isinstance(block, CodeLine):
            hang = self._hang(block)
            form.setRightMargin(CODE_PAD)
            form.setLeftMargin(form.leftMargin() + hang)
            form.setTextIndent(-hang)
        form.setTopMargin(self._gap_before(block))
        form.setLineHeight(
            self._metrics.height() * (0.15 if is_code else 0.27),
            QTextBlockFormat.LineHeightTypes.LineDistanceHeight.value,
        )
        if isinstance(block, Formula | Picture):
            form.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        usual = self._form(Span(""), is_code, 0)
        if is_fresh:
            cursor.setBlockFormat(form)
            cursor.setBlockCharFormat(usual)
        else:
            cursor.insertBlock(form, usual)
        start = cursor.position()
        if isinstance(block, Formula):
            self._formula(cursor, block.tex, display=True)
        elif isinstance(block, Picture):
            cursor.insertImage(self._diagram(block))
        elif isinstance(block, Paragraph | CodeLine):
            self._spans(cursor, block.spans, is_code, getattr(block, "heading", 0))
        self.written.append(Written(block, undo_from, start, form, self.weight, backwards))

    def _form(self, span: Span, in_code: bool, heading: int) -> QTextCharFormat:
        key = span.bold, span.italic, span.struck, span.code, span.link, span.syntax, in_code, heading
        if key not in self._forms:
            mono = in_code or span.code
            scale = self._scale * _HEADINGS.get(heading, 1) * (0.9 if mono else 1)
            font: QFont = theme.font(scale, bold=span.bold or bool(heading), mono=mono)
            font.setItalic(span.italic)
            font.setStrikeOut(span.struck)
            font.setUnderline(bool(span.link))
            self._forms[key] = form = QTextCharFormat()
            form.setFont(font)
            form.setForeground(
                theme.colour("link" if span.link or span.code else SYNTAX_COLOURS.get(span.syntax, self._token))
            )
            if span.link:
                form.setAnchor(True)
                form.setAnchorHref(span.link)
                form.setToolTip(as_rich(span.link))
        return self._forms[key]

    def _spans(self, cursor: QTextCursor, spans: Spans, in_code: bool, heading: int) -> None:
        for span in spans:
            text = shown(span.text).translate(_ONE_BLOCK)
            if span.formula:
                self._formula(cursor, span.text, display=False)
            elif self.citations and not (in_code or span.code or span.link):
                self.citations.write(cursor, text, self._form(span, in_code, heading))
            else:
                cursor.insertText(text, self._form(span, in_code, heading))

    def _formula(self, cursor: QTextCursor, tex: str, *, display: bool) -> None:
        shade = getattr(theme.colours(), self._token)
        metrics = self._metrics
        size = metrics.height() * (1.02 if display else 0.93)
        wanted = Wanted(tex, display, size, shade, metrics.xHeight(), metrics.ascent(), metrics.descent(), self._ratio)
        is_allowed = wanted in self._formulas_asked or len(self._formulas_asked) < _MAX_FORMULAS
        if is_allowed:
            self._formulas_asked.add(wanted)
            if picture := self._picture(wanted):
                cursor.insertImage(picture)
                return
        start = cursor.position()
        self._spans(cursor, (Span(wanted.source, code=True),), False, 0)
        if is_allowed and wanted in self._formulas.awaited:
            self._awaited.append(_Awaited(wanted, len(self.written), start, cursor.position()))

    def _diagram(self, block: Picture) -> QTextImageFormat:
        """Qt would scale it down without smoothing, so it is written again whenever the width changes."""
        width = min(block.width, max(100, self._document.textWidth() - self.margin(block) - 2 * CODE_PAD - 1))
        image = block.image.scaledToWidth(round(width * self._ratio), Qt.TransformationMode.SmoothTransformation)
        source = f"```{block.language}\n{block.diagram}\n```"
        return self._image_form(image, f"diagram:{block.image.cacheKey()}", source)

    def _picture(self, wanted: Wanted) -> QTextImageFormat | None:
        if not (found := self._formulas.image(wanted)):
            return None
        form = self._image_form(found.image, f"formula:{found.image.cacheKey()}", wanted.source)
        form.setVerticalAlignment(found.alignment)
        return form

    def _image_form(self, image: QImage, name: str, source: str) -> QTextImageFormat:
        form = QTextImageFormat()
        self._document.addResource(QTextDocument.ResourceType.ImageResource, QUrl(name), image)
        form.setName(name)
        form.setFont(self.font)
        form.setWidth(image.width() / self._ratio)
        form.setHeight(image.height() / self._ratio)
        form.setMaximumWidth(QTextLength(QTextLength.Type.PercentageLength, 100))
        form.setVerticalAlignment(QTextCharFormat.VerticalAlignment.AlignMiddle)
        form.setProperty(SOURCE, source)
        return form
