"""A list of two-line rows that stays quick with thousands: chats, search results, models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, QRect, QSize, Qt, Signal
from PySide6.QtGui import QFontMetrics, QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from inglenook.base.i18n import joined, shown
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import as_rich, named

Index = QModelIndex | QPersistentModelIndex


@dataclass(frozen=True)
class Row:
    key: Any
    title: str
    detail: str = ""
    aside: str = ""
    tone: str = "muted"  # the colour of `aside`
    icon: str = ""


class _Model(QAbstractListModel):
    rows: Sequence[Row] = ()

    def rowCount(self, parent: Index = QModelIndex()) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def data(self, index: Index, role: int = 0) -> str | None:
        one = self.rows[index.row()]
        if role == Qt.ItemDataRole.ToolTipRole:
            return as_rich(one.title)
        if role == Qt.ItemDataRole.AccessibleTextRole:
            return shown(joined(", ", (one.title, one.detail, one.aside)))
        return shown(one.title) if role == Qt.ItemDataRole.DisplayRole else None


class _Painter(QStyledItemDelegate):
    def __init__(self, view: "RowList", roomy: bool) -> None:
        super().__init__(view)
        self._view = view
        self._roomy = roomy

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(0, 2 * self._view.fontMetrics().height() + (28 if self._roomy else 18))

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        one = self._view.rows[index.row()]
        box = option.rect.adjusted(1, 1, -1, -1)
        state = option.state
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        selected = state & QStyle.StateFlag.State_Selected
        focused = state & QStyle.StateFlag.State_HasFocus
        if selected or focused or state & QStyle.StateFlag.State_MouseOver:
            painter.setPen(theme.colour("link", 0.6 if focused else 0))
            painter.setBrush(theme.colour("hover", 1 if selected else 0.55))
            painter.drawRoundedRect(box, 9, 9)
        box.adjust(10, 0, -10, 0)
        line = self._view.fontMetrics().height() + 1
        middle = box.center().y() + 1

        def write(text: str, top: int, token: str, scale: float, taken: int, right: bool = False) -> int:
            painter.setFont(font := theme.font(scale, bold=self._roomy and scale == 1))
            painter.setPen(theme.colour(token))
            metrics = QFontMetrics(font)
            place = QRect(box.left(), top, box.width() - taken, line)
            fitted = metrics.elidedText(" ".join(shown(text)[:300].split()), Qt.TextElideMode.ElideRight, place.width())
            side = Qt.AlignmentFlag.AlignRight if right else Qt.AlignmentFlag.AlignLeft
            painter.drawText(place, side | Qt.AlignmentFlag.AlignVCenter, fitted)
            return metrics.horizontalAdvance(fitted) + 12 if fitted else 0

        if one.icon:
            theme.icon(one.icon, size=14).paint(painter, QRect(box.right() - 13, middle - line + 2, 14, 14))
        write(one.title, middle - line, "text", 1, 20 if one.icon else 0)
        write(one.detail, middle, "muted", 0.88, write(one.aside, middle, one.tone, 0.88, 0, right=True))
        painter.restore()


class RowList(QListView):
    chosen = Signal(object)  # by a click or by Enter
    moved_to = Signal(object)  # by the arrow keys too

    def __init__(self, name: str, *, roomy: bool = False) -> None:
        super().__init__(uniformItemSizes=True)
        self.setMouseTracking(True)
        self._model = _Model(self)
        self._when_empty = ""
        self._filling = False
        named(self, name).setModel(self._model)
        self.setItemDelegate(_Painter(self, roomy))
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.clicked.connect(lambda index: self.chosen.emit(self.rows[index.row()].key))
        self.selectionModel().selectionChanged.connect(self._moved)

    @property
    def rows(self) -> Sequence[Row]:
        return self._model.rows

    @property
    def key(self) -> Any:
        return self.rows[self.currentIndex().row()].key if self.currentIndex().isValid() else None

    def _moved(self) -> None:
        if not self._filling and self.key is not None:
            self.moved_to.emit(self.key)

    def show_rows(self, rows: Sequence[Row], when_empty: str = "") -> None:
        key = self.key
        scrolled = self.verticalScrollBar().value()
        self._when_empty = when_empty
        if rows != self.rows:
            self._model.beginResetModel()
            self._model.rows = rows
            self._model.endResetModel()
            self.select(key)
            self.doItemsLayout()
            self.verticalScrollBar().setValue(scrolled)
        self.viewport().update()

    def select(self, key: object) -> None:
        self._filling = True
        at = next((number for number, one in enumerate(self.rows) if one.key == key), -1)
        self.setCurrentIndex(self._model.index(at))
        self._filling = False

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.key is not None:
            self.chosen.emit(self.key)
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.rows:
            with QPainter(self.viewport()) as painter:
                painter.setPen(theme.colour("muted"))
                flags = Qt.AlignmentFlag.AlignHCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.viewport().rect().adjusted(16, 32, -16, 0), flags, shown(self._when_empty))
