"""A selection as plain text."""

from collections.abc import Sequence

from PySide6.QtGui import QTextBlock, QTextCursor

from inglenook.base.spreadsheets import pasted_cell
from inglenook.markup.blocks import CodeLine, Paragraph
from inglenook.ui.text.document import TEX, Written


def _selected_in(block: QTextBlock, selection: QTextCursor) -> str:
    cursor = QTextCursor(block)
    text = ""
    for run in block.textFormats():
        low = max(selection.selectionStart(), block.position() + run.start)
        high = min(selection.selectionEnd(), block.position() + run.start + run.length)
        if low < high:
            cursor.setPosition(low)
            cursor.setPosition(high, QTextCursor.MoveMode.KeepAnchor)
            text += (run.format.property(TEX) or "") * (high - low) or cursor.selectedText()
    return text.replace("\u2028", "\n")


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
        text += _selected_in(block, selection)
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
