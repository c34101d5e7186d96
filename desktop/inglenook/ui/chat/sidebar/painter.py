"""How a line of the chat list is drawn, and the field that renames it in place."""

from collections.abc import Callable

from PySide6.QtCore import QAbstractItemModel, QRect, QSize, Qt, Signal
from PySide6.QtGui import QFontMetrics, QPainter
from PySide6.QtWidgets import QLineEdit, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from inglenook.base.i18n import shown, tr
from inglenook.base.text import well_formed
from inglenook.ui.chat.sidebar.lines import ARCHIVE, Line
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import line_edit
from inglenook.ui.widgets.rows import Index

_PAD = 9
_ICON = 16
_MAX_TITLE_CHARACTERS = 200


def plus_box(line_box: QRect) -> QRect:
    """Where a project's line takes a click for a new chat."""
    return QRect(line_box.right() - line_box.height(), line_box.top(), line_box.height(), line_box.height())


def _draw_icon(painter: QPainter, name: str, box: QRect) -> None:
    size = theme.icon_size(_ICON)
    place = QRect(0, 0, size, size)
    place.moveCenter(box.center())
    theme.icon(name, size=size).paint(painter, place)


def _write(painter: QPainter, box: QRect, text: str, token: str, scale: float, side: Qt.AlignmentFlag) -> int:
    """Return the width that the text took."""
    painter.setFont(font := theme.font(scale))
    painter.setPen(theme.colour(token))
    metrics = QFontMetrics(font)
    fitted = metrics.elidedText(" ".join(shown(text)[:300].split()), Qt.TextElideMode.ElideRight, box.width())
    painter.drawText(box, side | Qt.AlignmentFlag.AlignVCenter, fitted)
    return metrics.horizontalAdvance(fitted)


class LinePainter(QStyledItemDelegate):
    renamed = Signal(object, str)

    def __init__(self, view: QWidget, line_at: Callable[[Index], Line]) -> None:
        super().__init__(view)
        self._line_at = line_at

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        lines = 2 if self._line_at(index).detail else 1
        return QSize(0, lines * QFontMetrics(theme.font()).height() + 14)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        line = self._line_at(index)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if line.kind == "heading":
            box = option.rect.adjusted(_PAD, 8, -_PAD, 0)
            _write(painter, box, line.title, "muted", theme.SMALL, Qt.AlignmentFlag.AlignLeft)
        else:
            self._paint_entry(painter, option, line)
        painter.restore()

    def _paint_entry(self, painter: QPainter, option: QStyleOptionViewItem, line: Line) -> None:
        flags = QStyle.StateFlag
        selected = option.state & flags.State_Selected
        focused = option.state & flags.State_HasFocus
        hovered = option.state & flags.State_MouseOver
        if selected or focused or hovered:
            painter.setPen(theme.colour("link", 0.6 if focused else 0))
            painter.setBrush(theme.colour("hover", 1 if selected else 0.55))
            painter.drawRoundedRect(option.rect.adjusted(1, 1, -1, -1), 8, 8)
        box = option.rect.adjusted(_PAD, 0, -_PAD, 0)
        icon_width = theme.icon_size(_ICON)
        if line.kind == "folder":
            icon = "archive" if line.folder == ARCHIVE else "folder-open" if line.is_open else "folder"
            _draw_icon(painter, icon, QRect(box.left(), box.top(), icon_width, box.height()))
        if line.folder:
            box.setLeft(box.left() + icon_width + 7)
        if hovered and line.kind == "folder" and line.folder != ARCHIVE:
            _draw_icon(painter, "plus", plus_box(option.rect))
            box.setRight(plus_box(option.rect).left())
        elif line.aside:
            token = "link" if line.wants_attention else "muted"
            taken = _write(painter, box, line.aside, token, theme.SMALL, Qt.AlignmentFlag.AlignRight)
            box.setRight(box.right() - taken - 8)
        if line.detail:
            below = box.adjusted(0, box.height() // 2, 0, -6)
            _write(painter, below, line.detail, "muted", theme.SMALL, Qt.AlignmentFlag.AlignLeft)
            box.adjust(0, 6, 0, -box.height() // 2)
        _write(painter, box, line.title, "text", 1, Qt.AlignmentFlag.AlignLeft)

    def createEditor(self, parent: QWidget, option: QStyleOptionViewItem, index: Index) -> QWidget:
        field = line_edit(tr("New name"))
        field.setMaxLength(max(_MAX_TITLE_CHARACTERS, 2 * len(self._line_at(index).title)))
        field.setParent(parent)
        return field

    def updateEditorGeometry(self, editor: QWidget, option: QStyleOptionViewItem, index: Index) -> None:
        editor.setGeometry(option.rect.adjusted(1, 1, -1, -1))

    def setEditorData(self, editor: QWidget, index: Index) -> None:
        assert isinstance(editor, QLineEdit)
        editor.setText(shown(self._line_at(index).title))

    def setModelData(self, editor: QWidget, model: QAbstractItemModel, index: Index) -> None:
        assert isinstance(editor, QLineEdit)
        line = self._line_at(index)
        if (title := well_formed(editor.text()).strip()) and title != shown(line.title):
            self.renamed.emit(line, title)
