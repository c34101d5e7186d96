"""Text for the clipboard: plain for editors, and formatted for word processors and mail."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from PySide6.QtCore import QMimeData
from PySide6.QtGui import QFont, QTextBlock, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QApplication

from inglenook.base.spreadsheets import pasted_cell
from inglenook.markup.blocks import Block, CodeLine, Paragraph, Span, Spans, TableRows, is_web_address, plain
from inglenook.markup.whole import parsed, whole_blocks
from inglenook.ui.text.document import SOURCE, Written

_MAX_FORMATTED_CHARACTERS = 100_000  # more would hold the window up, and is copied as Markdown alone


def clipboard_data(text: str, blocks: Iterable[Block]) -> QMimeData:
    from inglenook.markup.rich_text import rich_text

    data = QMimeData()
    data.setText(text)
    data.setHtml(rich_text(whole_blocks(blocks)))
    return data


def copy_markdown(text: str) -> None:
    if len(text) > _MAX_FORMATTED_CHARACTERS:
        QApplication.clipboard().setText(text)
    else:
        QApplication.clipboard().setMimeData(clipboard_data(text, parsed(text)))


def _span(text: str, form: QTextCharFormat) -> Span:
    return Span(
        text.replace("\u2028", "\n"),
        bold=form.fontWeight() > QFont.Weight.Normal,
        italic=form.fontItalic(),
        struck=form.fontStrikeOut(),
        code=form.fontStyleHint() == QFont.StyleHint.Monospace,
        link=form.anchorHref() if is_web_address(form.anchorHref()) else "",
    )


def _selected_in(block: QTextBlock, selection: QTextCursor) -> Spans:
    cursor = QTextCursor(block)
    spans = []
    for run in block.textFormats():
        low = max(selection.selectionStart(), block.position() + run.start)
        high = min(selection.selectionEnd(), block.position() + run.start + run.length)
        if low < high:
            cursor.setPosition(low)
            cursor.setPosition(high, QTextCursor.MoveMode.KeepAnchor)
            spans.append(_span((run.format.property(SOURCE) or "") * (high - low) or cursor.selectedText(), run.format))
    return tuple(spans)


def _selected_rows(selection: QTextCursor, one: Written, part: TableRows) -> TableRows | None:
    grid = QTextCursor(selection.document().findBlock(one.start)).currentTable()
    kept = [
        row
        for row in range(grid.rows())
        if grid.cellAt(row, 0).firstPosition() < selection.selectionEnd()
        and grid.cellAt(row, grid.columns() - 1).lastPosition() > selection.selectionStart()
    ]
    rows = tuple(part.rows[row] for row in kept)
    return replace(part, rows=rows, has_header=part.has_header and 0 in kept) if rows else None


def selected_blocks(selection: QTextCursor, written: Sequence[Written]) -> Iterator[Block]:
    """Words from within one paragraph or cell come without its list or table. Of a table, whole rows are taken."""
    document = selection.document()
    start = selection.selectionStart()
    end = selection.selectionEnd()
    if (first := document.findBlock(start)).contains(end):
        yield Paragraph(_selected_in(first, selection))
        return
    for one in written:
        block = document.findBlock(one.start)
        if one.start >= end:
            break
        if isinstance(one.block, TableRows):
            yield from filter(None, [_selected_rows(selection, one, one.block)])
        elif one.start + block.length() <= start:
            continue
        elif isinstance(one.block, Paragraph | CodeLine):
            yield replace(one.block, spans=_selected_in(block, selection))
        else:
            yield one.block


def selected_text(selection: QTextCursor, written: Sequence[Written]) -> str:
    """List markers are copied as they are shown, formulas as their TeX, and a table's cells between tabs.

    Text from within one cell is copied as it stands, since a formula that is picked out like that is wanted as one.
    """
    lines = list[str]()
    start = selection.selectionStart()
    end = selection.selectionEnd()
    sources = {one.start: one.block for one in written if isinstance(one.block, Paragraph | CodeLine)}
    block = selection.document().findBlock(start)
    is_one_block = block.contains(end)
    while block.isValid() and block.position() <= end:
        source = sources.get(block.position())
        marker = source.marker if isinstance(source, Paragraph) and block.position() >= start else ""
        text = f"{marker} " if marker and end > block.position() + block.length() - 2 else ""
        text += plain(_selected_in(block, selection))
        grid = QTextCursor(block).currentTable()
        if grid and not is_one_block:
            text = pasted_cell(text)
        if grid and lines and grid.cellAt(block.position()).column():
            lines[-1] += f"\t{text}"
        elif source and source.joint is not None and lines:
            lines[-1] += source.joint + text
        elif text or grid or source:
            lines.append(text)
        block = block.next()
    return "\n".join(lines)
