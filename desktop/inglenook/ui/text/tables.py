"""A few rows of a table, written into a text document."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtGui import (
    QTextBlockFormat,
    QTextCursor,
    QTextFrameFormat,
    QTextLength,
    QTextTableCellFormat,
    QTextTableFormat,
)

from inglenook.markup.blocks import ColumnWidth, Spans, TableRows
from inglenook.ui.widgets import theme

_ALIGNS = {"right": Qt.AlignmentFlag.AlignRight, "center": Qt.AlignmentFlag.AlignHCenter}
# In characters. The rows are not written again when the window is resized, so a narrow window's line is assumed.
_LINE = 60
_LONGEST_WORD_KEPT = 16
_LONGEST_CELL_KEPT = 48
_LEAST_SPARE = 0.1


def _percent(share: float) -> QTextLength:
    return QTextLength(QTextLength.Type.PercentageLength, share)


def _whole(width: ColumnWidth) -> int:
    return min(width.longest_cell, _LONGEST_CELL_KEPT) + 6


def _shares(widths: Sequence[ColumnWidth]) -> list[float]:
    """As in a browser, each column gets its longest word, and what is left of the line goes by the longest cells."""
    least = [min(one.longest_word, _LONGEST_WORD_KEPT) + 3 for one in widths]
    most = list(map(_whole, widths))
    spare = min(1, max(_LEAST_SPARE, (_LINE - sum(least)) / (sum(most) - sum(least))))
    return [low + spare * (high - low) for low, high in zip(least, most, strict=True)]


def insert_table(
    cursor: QTextCursor, part: TableRows, margin: int, gap: float, write: Callable[[QTextCursor, Spans], None]
) -> None:
    """`write` fills one cell. Qt's tables always run from the left, so a right-to-left one is mirrored here."""
    columns = list(range(len(part.widths)))[:: -1 if part.right_to_left else 1]
    shares = _shares([part.widths[column] for column in columns])
    form = QTextTableFormat()
    form.setWidth(_percent(min(100, sum(map(_whole, part.widths)) * 1.25)))
    form.setColumnWidthConstraints([_percent(100 * one / sum(shares)) for one in shares])
    form.setBorder(0)
    form.setBorderCollapse(True)
    form.setCellSpacing(0)
    form.setCellPadding(6)
    form.setLeftMargin(margin)
    form.setTopMargin(gap)
    if part.right_to_left:
        form.setAlignment(Qt.AlignmentFlag.AlignRight)
    cell_form = QTextTableCellFormat()
    cell_form.setBottomBorder(1)
    cell_form.setBottomBorderStyle(QTextFrameFormat.BorderStyle.BorderStyle_Solid)
    cell_form.setBottomBorderBrush(theme.colour("edge"))
    grid = cursor.insertTable(len(part.rows), len(columns), form)
    for line, cells in enumerate(part.rows):
        for place, column in enumerate(columns):
            cell = grid.cellAt(line, place)
            cell.setFormat(cell_form)
            inside = cell.firstCursorPosition()
            if (align := _ALIGNS.get(part.aligns[column])) or part.right_to_left:
                aligned = QTextBlockFormat()
                aligned.setAlignment(align or Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignAbsolute)
                inside.setBlockFormat(aligned)
            is_title = part.has_header and not line
            write(inside, tuple(replace(span, bold=True) for span in cells[column]) if is_title else cells[column])
    cursor.movePosition(QTextCursor.MoveOperation.End)
