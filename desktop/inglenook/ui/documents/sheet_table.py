"""Some rows of a sheet as a table, with the cited ones highlighted."""

import re
from dataclasses import dataclass

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QAbstractButton, QAbstractItemView, QTableWidget, QTableWidgetItem

from inglenook.base.i18n import tr
from inglenook.documents.cited_page import PageText
from inglenook.documents.sheet_text import MERGED_ACROSS, parse_row
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import as_rich, named

_RULE = re.compile(r"(?m)^(\| .* \|)\n\|(?: --- \|)+$\n?")  # with the first row, which stands above it
_WIDEST_COLUMN = 320


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    is_cited: bool
    is_remark: bool = False  # text that is in no cell, such as a comment


def _cells(line: str) -> list[str]:
    cells = parse_row(line)
    return ["" if MERGED_ACROSS in cell.marks else " ".join((*cell.marks, cell.text)).strip() for cell in cells]


def _rows(page: PageText) -> list[_Row]:
    text = page.before + page.passage + page.after
    start, end = len(page.before), len(page.before) + len(page.passage)
    rule = _RULE.search(text)
    rows = []
    for line in re.compile(".+").finditer(text, rule.end() if rule else 0):
        is_cited = line.start() < end and start < line.end()
        if line[0].startswith("| ") and line[0].endswith(" |"):
            rows.append(_Row(_cells(line[0]), is_cited))
        elif " | " not in line[0] and not line[0].endswith(" |"):
            rows.append(_Row([line[0]], is_cited, is_remark=True))
        elif is_cited:  # a passage may begin or end within a row
            rows.append(_Row([line[0].strip("| ")], is_cited, is_remark=True))
    return rows


def has_rows(page: PageText) -> bool:
    return any(not row.is_remark for row in _rows(page))


class SheetTable(QTableWidget):
    def __init__(self, highlight: QColor) -> None:
        super().__init__()
        self._highlight = highlight
        named(self, tr("The rows")).setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        for corner in self.findChildren(QAbstractButton):
            named(corner, tr("Select all rows"))
        self.setTabKeyNavigation(False)
        self.setWordWrap(False)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.verticalHeader().hide()
        self.horizontalHeader().setMaximumSectionSize(theme.scaled(_WIDEST_COLUMN))
        self.horizontalHeader().setResizeContentsPrecision(60)

    def show_page(self, page: PageText, kept_text: str) -> None:
        """If the page's own first row is too far up to be in `page`, the columns' titles come from `kept_text`."""
        rule = _RULE.search(page.before + page.passage + page.after) or _RULE.search(kept_text)
        titles = _cells(rule[1]) if rule else []
        rows = _rows(page)
        width = max(len(titles), *(len(row.cells) for row in rows), 1)
        self.clear()
        self.clearSpans()
        self.setRowCount(len(rows))
        self.setColumnCount(width)
        self.setHorizontalHeaderLabels([*titles, *[""] * (width - len(titles))])
        self.horizontalHeader().setVisible(bool(titles))
        for at, row in enumerate(rows):
            if row.is_remark and width > 1:
                self.setSpan(at, 0, 1, width)
            for column, text in enumerate(row.cells):
                self.setItem(at, column, item := QTableWidgetItem(" ".join(text.split())))
                if len(text) > 40:
                    item.setToolTip(as_rich(text[:2000]))
                if row.is_cited:
                    item.setBackground(self._highlight)
        self.resizeColumnsToContents()
        first = next((at for at, row in enumerate(rows) if row.is_cited), 0)
        self.scrollTo(self.model().index(max(0, first - 2), 0), QAbstractItemView.ScrollHint.PositionAtTop)
