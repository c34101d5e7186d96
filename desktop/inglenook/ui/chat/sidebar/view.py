"""The lines of the chat list, as a view that stays quick with thousands."""

import itertools
from collections.abc import Collection, Sequence

from PySide6.QtCore import QAbstractListModel, QItemSelection, QItemSelectionModel, QMimeData, QModelIndex, Qt, Signal
from PySide6.QtGui import QDragMoveEvent, QDropEvent, QFocusEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractItemDelegate, QListView, QWidget

from inglenook.base.i18n import joined, shown, tr
from inglenook.ui.chat.sidebar.lines import ARCHIVE, Line
from inglenook.ui.chat.sidebar.painter import LinePainter, plus_box
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import as_rich, named
from inglenook.ui.widgets.rows import Index

_Flag = Qt.ItemFlag
_SELECTING = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier
_DRAGGED_CHATS = "application/x-inglenook-chats"


class _Model(QAbstractListModel):
    lines: Sequence[Line] = ()

    def rowCount(self, parent: Index = QModelIndex()) -> int:
        return 0 if parent.isValid() else len(self.lines)

    def flags(self, index: Index) -> Qt.ItemFlag:
        if not index.isValid() or (line := self.lines[index.row()]).kind == "heading":
            return _Flag.NoItemFlags
        usual = _Flag.ItemIsEnabled | _Flag.ItemIsSelectable
        if line.kind == "chat":
            usual |= _Flag.ItemIsDragEnabled
        if line.project_uid:
            usual |= _Flag.ItemIsDropEnabled
        return usual if line.key == ("folder", ARCHIVE) else usual | _Flag.ItemIsEditable

    def mimeTypes(self) -> list[str]:
        return [_DRAGGED_CHATS]

    def mimeData(self, indexes: Sequence[QModelIndex]) -> QMimeData:
        """It names no chats: those that are dragged are the selected ones."""
        dragged = QMimeData()
        dragged.setData(_DRAGGED_CHATS, b"selected")
        return dragged

    def supportedDropActions(self) -> Qt.DropAction:
        return Qt.DropAction.MoveAction

    def data(self, index: Index, role: int = 0) -> str | None:
        line = self.lines[index.row()]
        if role == Qt.ItemDataRole.ToolTipRole and line.kind == "chat":
            return as_rich(line.title)
        if role == Qt.ItemDataRole.AccessibleTextRole:
            state = (tr("open folder") if line.is_open else tr("closed folder")) if line.kind == "folder" else ""
            return shown(joined(", ", (line.title, state, line.detail, line.aside)))
        return shown(line.title) if role == Qt.ItemDataRole.DisplayRole else None


class ChatLines(QListView):
    chosen = Signal(object)  # a line, by a click or by Enter
    plus_clicked = Signal(object)
    dropped = Signal(str)  # the selected chats, on the project with this uid
    delete_wanted = Signal()
    selection_changed = Signal()
    left = Signal()  # the keyboard has gone elsewhere

    def __init__(self) -> None:
        super().__init__(uniformItemSizes=True)
        self._model = _Model(self)
        self._when_empty = ""
        self._postponed: Sequence[Line] | None = None
        named(self, tr("Chats")).setModel(self._model)
        painter = LinePainter(self, lambda index: self.lines[index.row()])
        self.renamed = painter.renamed
        self.setItemDelegate(painter)
        self.setMouseTracking(True)
        self.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.setDragDropMode(QListView.DragDropMode.DragDrop)
        self.setDragDropOverwriteMode(True)  # a drop is on a line, and never between two
        self.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.selectionModel().selectionChanged.connect(self.selection_changed)

    @property
    def lines(self) -> Sequence[Line]:
        return self._model.lines

    @property
    def rows(self) -> list[Line]:
        """The chats among the lines."""
        return [line for line in self.lines if line.kind == "chat"]

    @property
    def current(self) -> Line | None:
        return self.lines[self.currentIndex().row()] if self.currentIndex().isValid() else None

    @property
    def selected(self) -> list[Line]:
        return [self.lines[at] for at in sorted(index.row() for index in self.selectedIndexes())]

    @property
    def is_renaming(self) -> bool:
        return self.state() == QListView.State.EditingState

    def show_lines(self, lines: Sequence[Line], when_empty: str) -> None:
        self._when_empty = when_empty
        if self.is_renaming:  # new lines would close the field under the user's hands
            self._postponed = lines
        elif lines != self.lines:
            current = self.current
            selected = {line.key for line in self.selected}
            scrolled = self.verticalScrollBar().value()
            self._model.beginResetModel()
            self._model.lines = lines
            self._model.endResetModel()
            self.select(current.key if current else None, selected)
            self.doItemsLayout()
            self.verticalScrollBar().setValue(scrolled)
        self.viewport().update()

    def select(self, key: object, others: Collection[object] = ()) -> None:
        flags = QItemSelectionModel.SelectionFlag
        selection = QItemSelection()
        keys = [None if line.kind == "heading" else line.key for line in self.lines]
        wanted = [one is not None and (one == key or one in others) for one in keys]
        # In runs, since Qt compares each range of a selection with every other.
        for is_wanted, places in itertools.groupby(range(len(keys)), wanted.__getitem__):
            if is_wanted:
                run = list(places)
                selection.select(self._model.index(run[0]), self._model.index(run[-1]))
        current = self._model.index(keys.index(key)) if key and key in keys else QModelIndex()
        self.selectionModel().setCurrentIndex(current, flags.NoUpdate)
        self.selectionModel().select(selection, flags.ClearAndSelect)
        self.selection_changed.emit()

    def rename_current(self) -> None:
        if _Flag.ItemIsEditable in self._model.flags(self.currentIndex()):
            self.scrollTo(self.currentIndex())
            self.edit(self.currentIndex())

    def closeEditor(self, editor: QWidget, hint: QAbstractItemDelegate.EndEditHint) -> None:
        super().closeEditor(editor, QAbstractItemDelegate.EndEditHint.NoHint)
        if (lines := self._postponed) is not None:
            self._postponed = None
            self.show_lines(lines, self._when_empty)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        is_for_a_moment = event.reason() in (Qt.FocusReason.PopupFocusReason, Qt.FocusReason.ActiveWindowFocusReason)
        if not (is_for_a_moment or self.is_renaming):
            self.left.emit()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        place = event.position().toPoint()
        index = self.indexAt(place)
        line = self.current
        is_plain_click = event.button() == Qt.MouseButton.LeftButton and not event.modifiers() & _SELECTING
        if not (line and is_plain_click and index == self.currentIndex() and self.selected == [line]):
            return
        is_plus = line.kind == "folder" and line.folder != ARCHIVE and plus_box(self.visualRect(index)).contains(place)
        (self.plus_clicked if is_plus else self.chosen).emit(line)

    def _project_under(self, event: QDropEvent) -> str:
        index = self.indexAt(event.position().toPoint())
        return self.lines[index.row()].project_uid if index.isValid() else ""

    def dragMoveEvent(self, event: QDragMoveEvent) -> None:
        super().dragMoveEvent(event)
        event.setAccepted(bool(self._project_under(event)))

    def dropEvent(self, event: QDropEvent) -> None:
        self.stopAutoScroll()
        self.setState(QListView.State.NoState)
        self.viewport().update()
        if uid := self._project_under(event):
            event.accept()
            self.dropped.emit(uid)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = event.key()
        line = self.current
        is_command = bool(event.modifiers() & Qt.KeyboardModifier.ControlModifier)
        folds = line and line.kind == "folder" and key == (Qt.Key.Key_Left if line.is_open else Qt.Key.Key_Right)
        if self.is_renaming:  # the field passes Enter on
            super().keyPressEvent(event)
        elif line and (folds or key in (Qt.Key.Key_Return, Qt.Key.Key_Enter)):
            self.chosen.emit(line)
        elif key == Qt.Key.Key_Delete or (key == Qt.Key.Key_Backspace and is_command):
            self.delete_wanted.emit()
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.lines:
            with QPainter(self.viewport()) as painter:
                painter.setPen(theme.colour("muted"))
                flags = Qt.AlignmentFlag.AlignHCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.viewport().rect().adjusted(16, 32, -16, 0), flags, shown(self._when_empty))
