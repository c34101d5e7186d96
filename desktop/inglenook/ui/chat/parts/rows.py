"""The rows of a query or of a table of files: to look at, to copy, and to save as CSV."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableView, QWidget

from inglenook.base.i18n import shown, tr
from inglenook.base.spreadsheets import Rows, tabbed_text
from inglenook.conversation.reading_lines import value_text
from inglenook.conversation.readings import Value
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import as_rich, copy, copy_button, icon_button, named

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
Place = tuple[int, int]  # a row and a column
_ROWS_IN_VIEW = 8
_WIDEST_COLUMN = 260


class _Model(QAbstractTableModel):
    def __init__(self, parent: QWidget, titles: Sequence[str], rows: Sequence[Sequence[Value]]) -> None:
        super().__init__(parent)
        self.titles = titles
        self.rows = rows
        self.tips: Mapping[Place, str] = {}
        self.doubtful: set[Place] = set()
        self.number_columns = {
            at for at in range(len(titles)) if any(isinstance(row[at], int | float) for row in rows[:20])
        }

    def rowCount(self, parent: Index = QModelIndex()) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = QModelIndex()) -> int:
        return 0 if parent.isValid() else len(self.titles)

    def _alignment(self, column: int) -> Qt.AlignmentFlag:
        side = Qt.AlignmentFlag.AlignRight if column in self.number_columns else Qt.AlignmentFlag.AlignLeft
        return side | Qt.AlignmentFlag.AlignVCenter

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal:
            return None
        if role == Role.TextAlignmentRole:
            return self._alignment(section)
        return shown(self.titles[section]) if role == Role.DisplayRole else None

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        place = index.row(), index.column()
        text = value_text(self.rows[index.row()][index.column()])
        match role:
            case Role.DisplayRole:
                return text[:300]
            case Role.TextAlignmentRole:
                return self._alignment(index.column())
            case Role.ToolTipRole if place in self.tips or len(text) > 30:
                return as_rich(self.tips.get(place, text[:1000]))
            case Role.AccessibleDescriptionRole:
                return shown(self.tips.get(place, ""))
            case Role.DecorationRole if place in self.doubtful:
                return theme.icon("warning", "amber", 14)
        return None


class RowsView(QTableView):
    """It is as high as its rows, up to a few. Copy takes the selected cells."""

    def __init__(self, name: str, titles: Sequence[str], rows: Sequence[Sequence[Value]]) -> None:
        super().__init__()
        self._model = _Model(self, titles, rows)
        named(self, name).setModel(self._model)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setSelectionMode(QAbstractItemView.SelectionMode.ContiguousSelection)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + theme.scaled(10))
        header = self.horizontalHeader()
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setResizeContentsPrecision(40)
        header.setMaximumSectionSize(theme.scaled(_WIDEST_COLUMN))
        header.setHighlightSections(False)
        self.horizontalScrollBar().rangeChanged.connect(self._fit)
        self._fit()

    def _fit(self) -> None:
        count = len(self._model.rows)
        rows = (
            count if count <= _ROWS_IN_VIEW + 2 else _ROWS_IN_VIEW + 0.5
        ) * self.verticalHeader().defaultSectionSize()
        bar = self.horizontalScrollBar()
        around = self.horizontalHeader().sizeHint().height() + (bar.sizeHint().height() if bar.maximum() else 0)
        self.setFixedHeight(round(rows) + around + 2 * self.frameWidth())

    def annotate(self, tips: Mapping[Place, str], doubtful: set[Place]) -> None:
        self._model.tips = tips
        self._model.doubtful = doubtful

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not event.matches(QKeySequence.StandardKey.Copy):
            super().keyPressEvent(event)
            return
        for area in self.selectionModel().selection().toList()[:1]:
            rows = self._model.rows[area.top() : area.bottom() + 1]
            copy(tabbed_text(row[area.left() : area.right() + 1] for row in rows))

    def buttons(self, save: Callable[[QWidget, Rows], object]) -> list[QWidget]:
        table = [list(map(shown, self._model.titles)), *self._model.rows]
        return [
            copy_button(tr("Copy the rows"), lambda: tabbed_text(table)),
            icon_button("download-simple", tr("Save as CSV"), lambda: save(self, table)),
        ]
