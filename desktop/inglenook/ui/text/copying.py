"""A selection as plain text."""

from collections.abc import Sequence

from PySide6.QtGui import QTextCursor

from inglenook.markup.blocks import CodeLine, Paragraph
from inglenook.ui.text.document import TEX, Written


def selected_text(selection: QTextCursor, written: Sequence[Written]) -> str:
    """List markers are copied as they are shown, formulas as their TeX, and a table's cells between tabs."""
    cursor = QTextCursor(selection)
    lines = list[str]()
    start = cursor.selectionStart()
    end = cursor.selectionEnd()
    sources = {one.start: one.block for one in written if isinstance(one.block, Paragraph | CodeLine)}
    block = cursor.document().findBlock(start)
    while block.isValid() and block.position() <= end:
        source = sources.get(block.position())
        marker = source.marker if isinstance(source, Paragraph) and block.position() >= start else ""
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
        elif source and source.joint is not None and lines:
            lines[-1] += source.joint + text
        elif text or grid or source:
            lines.append(text)
        block = block.next()
    return "\n".join(lines).replace("\u2028", "\n")
