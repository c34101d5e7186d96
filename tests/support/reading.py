"""Every text that a widget shows, paints or gives to a screen reader."""

import html
import re
from unittest import mock

from PySide6.QtCore import QModelIndex, Qt
from PySide6.QtGui import QFontMetrics, QPainter
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QComboBox,
    QFileDialog,
    QLabel,
    QLineEdit,
    QMenu,
    QPlainTextEdit,
    QScrollArea,
    QTextEdit,
    QTreeView,
    QWidget,
)

_ROLES = Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole, Qt.ItemDataRole.AccessibleTextRole


def _cells(view, parent):
    model = view.model()
    is_tree = isinstance(view, QTreeView)
    for row in range(model.rowCount(parent)):
        for column in range(model.columnCount(parent) if is_tree else 1):
            yield from (model.index(row, column, parent).data(role) for role in _ROLES)
        if is_tree:
            yield from _cells(view, model.index(row, 0, parent))


def _entries(menu):
    for action in menu.actions():
        yield action.text()
    for submenu in menu.findChildren(QMenu, options=Qt.FindChildOption.FindDirectChildrenOnly):
        yield from _entries(submenu)


def _about(widget):
    yield from (widget.windowTitle(), widget.toolTip(), widget.accessibleName(), widget.accessibleDescription())
    if isinstance(widget, QLineEdit | QPlainTextEdit | QTextEdit | QComboBox):
        yield widget.placeholderText()
    if isinstance(widget, QTreeView):
        model = widget.model()
        yield from (model.headerData(column, Qt.Orientation.Horizontal) for column in range(model.columnCount()))


def _content(widget):
    if isinstance(widget, QLabel | QAbstractButton | QAbstractSpinBox):
        yield widget.text()
    elif isinstance(widget, QPlainTextEdit | QTextEdit) and widget.isReadOnly():
        yield widget.toPlainText()
    elif isinstance(widget, QComboBox):
        yield from map(widget.itemText, range(widget.count()))
    elif isinstance(widget, QAbstractItemView) and not widget.inherits("QHeaderView"):
        yield from _cells(widget, QModelIndex())
    elif isinstance(widget, QMenu):
        yield from _entries(widget)


def _painted(root):
    """What our own code draws, in whole, including what is scrolled out of view."""
    drawn = []
    with (
        mock.patch.object(QPainter, "drawText", lambda *arguments: drawn.append(arguments[-1])),
        mock.patch.object(QFontMetrics, "elidedText", lambda _, text, *__: text),
    ):
        for widget in (root, *(area.widget() for area in root.findChildren(QScrollArea) if area.isVisible())):
            widget.grab()
    return drawn


def texts_of(root, verbatim=()):
    """`verbatim` has the accessible names of widgets whose content is data, such as a file's metadata."""
    if isinstance(root, QFileDialog):  # the rest of it is the system's
        return {root.windowTitle(), *(re.sub(r" \(\*.*\)$", "", kind) for kind in root.nameFilters()[:-1])}
    widgets = [root, *(one for one in root.findChildren(QWidget) if one.isVisible() and one.window() is root.window())]
    texts = _painted(root)
    for widget in widgets:
        texts += _about(widget)
        if widget.accessibleName() not in verbatim:
            texts += _content(widget)
    return {html.unescape(re.sub("</?qt>|<br>", " ", text)).strip() for text in texts if text}
