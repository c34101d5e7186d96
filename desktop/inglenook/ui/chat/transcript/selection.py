"""One selection across all messages. Each text is a widget of its own, and Qt would stop a selection at its edge."""

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, Qt, QTimer
from PySide6.QtGui import QContextMenuEvent, QKeyEvent, QKeySequence, QMouseEvent
from PySide6.QtWidgets import QApplication, QScrollArea, QWidget

from inglenook.base.i18n import tr
from inglenook.ui.text.copying import clipboard_data
from inglenook.ui.text.view import TextView
from inglenook.ui.widgets.controls import show_menu

_SCROLL_EVERY_MS = 30
_MAX_SCROLL_PIXELS = 60


def _end_of(text: TextView) -> int:
    return text.document().characterCount() - 1


class Selection(QObject):
    def __init__(self, area: QScrollArea) -> None:
        super().__init__(area)
        self._area = area
        self._anchor: tuple[TextView, int] | None = None  # where the selection began
        self._pointer = QPoint()  # on the screen
        self._scrolling = QTimer(self, interval=_SCROLL_EVERY_MS)
        self._scrolling.timeout.connect(self._scroll)

    def watch(self, text: TextView) -> None:
        text.installEventFilter(self)
        text.viewport().installEventFilter(self)

    def _texts(self) -> list[TextView]:
        """In the order of reading. Of two answers side by side, the left one comes first."""

        def place(text: TextView) -> list[tuple[int, int]]:
            path = []
            widget: QWidget | None = text
            while widget and widget is not self._area:
                path.append((widget.y(), widget.x()))
                widget = widget.parentWidget()
            return path[::-1]

        return sorted((one for one in self._area.findChildren(TextView) if one.isVisible()), key=place)

    def _selected(self) -> list[TextView]:
        return [text for text in self._texts() if text.textCursor().hasSelection()]

    def copy(self) -> None:
        selected = [text.selected() for text in self._selected()]
        blocks = (block for _, some in selected for block in some)
        QApplication.clipboard().setMimeData(clipboard_data("\n\n".join(text for text, _ in selected), blocks))

    def clear(self, but: TextView | None = None) -> None:
        for text in self._selected():
            if text is not but:
                text.select(0, 0)

    def _under_pointer(self, texts: list[TextView]) -> tuple[TextView, int]:
        def distance(text: TextView) -> int:
            box = QRect(text.mapToGlobal(QPoint()), text.size())
            across = max(box.left() - self._pointer.x(), self._pointer.x() - box.right(), 0)
            down = max(box.top() - self._pointer.y(), self._pointer.y() - box.bottom(), 0)
            return down * self._area.width() + across

        text = min(texts, key=distance)
        inside = text.viewport().mapFromGlobal(self._pointer)
        if not 0 <= inside.y() < text.height():
            return text, 0 if inside.y() < 0 else _end_of(text)
        return text, text.cursorForPosition(inside).position()

    def _extend(self) -> bool:
        """Select from the anchor to the pointer. False if both lie in one text, where Qt selects by words too."""
        texts = self._texts()
        if not self._anchor or self._anchor[0] not in texts:
            return False
        start, anchor = self._anchor
        end, position = self._under_pointer(texts)
        if end is start and start.rect().contains(start.mapFromGlobal(self._pointer)):
            self.clear(but=start)
            return False
        first, last = sorted((texts.index(start), texts.index(end)))
        is_forward = texts[first] is start
        for at, text in enumerate(texts):
            near, far = (0, _end_of(text)) if is_forward else (_end_of(text), 0)
            if first <= at <= last:
                text.select(anchor if text is start else near, position if text is end else far)
            elif text.textCursor().hasSelection():
                text.select(0, 0)
        return True

    def _scroll(self) -> None:
        """The chat scrolls while the pointer is held above or below it."""
        view = self._area.viewport()
        down = view.mapFromGlobal(self._pointer).y()
        if not QApplication.mouseButtons() & Qt.MouseButton.LeftButton:
            self._scrolling.stop()
        elif beyond := min(down, 0) + max(down - view.height(), 0):
            bar = self._area.verticalScrollBar()
            bar.setValue(bar.value() + max(-_MAX_SCROLL_PIXELS, min(beyond, _MAX_SCROLL_PIXELS)))
            self._extend()

    def _take_mouse(self, text: TextView, event: QMouseEvent) -> bool:
        self._pointer = event.globalPosition().toPoint()
        is_held = bool(event.buttons() & Qt.MouseButton.LeftButton)
        if event.type() == QEvent.Type.MouseMove and is_held and self._scrolling.isActive():
            return self._extend()
        if event.type() == QEvent.Type.MouseButtonPress and event.button() == Qt.MouseButton.LeftButton:
            self._scrolling.start()
            if event.modifiers() & Qt.KeyboardModifier.ShiftModifier and self._anchor:
                return self._extend()
            self.clear()
            self._anchor = text, text.cursorForPosition(event.position().toPoint()).position()
        elif not is_held:
            self._scrolling.stop()
        return False

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QMouseEvent) and isinstance(text := watched.parent(), TextView):
            return self._take_mouse(text, event)
        is_copy = isinstance(event, QKeyEvent) and event.matches(QKeySequence.StandardKey.Copy)
        if is_copy and event.type() == QEvent.Type.KeyPress and self._selected():
            self.copy()
            return True
        if isinstance(event, QContextMenuEvent) and len(self._selected()) > 1:
            show_menu(self._area, self._area.mapFromGlobal(event.globalPos()), [(tr("Copy"), self.copy)])
            return True
        return False
