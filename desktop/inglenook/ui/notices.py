"""Notices, which float over the page and fade. Nothing moves to make room for them."""

import time
from collections import deque

from PySide6.QtCore import QEvent, QObject, QPropertyAnimation, Qt, QTimer, Signal
from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QFrame, QGraphicsOpacityEffect, QWidget
from shiboken6 import isValid

from inglenook.base.i18n import joined, shown, tr
from inglenook.base.units import clock_text
from inglenook.ui.state.notice_actions import NoticeAction
from inglenook.ui.state.notifier import Notice
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import button, column, grow, icon_button, label, no_mnemonic, row, styled
from inglenook.ui.widgets.dialogs import show_long_text

_MAX_SHOWN = 3
_REMEMBERED = 50
_WIDTH = 440
_MARGIN = 14
_TOP = 62  # below each page's own bar of controls
_FADE_MS = 200
_LOOK_AGAIN_MS = 1500


def _is_undo(notice: Notice) -> bool:
    return notice.action is NoticeAction.UNDO


def _reading_time_s(notice: Notice) -> float:
    return (15 if notice.action else 5) + len(shown(notice.text)) / 15


class _Note(QFrame):
    def __init__(self, notice: Notice, board: "Notices") -> None:
        super().__init__()
        self._board = board
        self.text = label(wrap=True)
        self.action = button("", self.act)
        self.close_button = icon_button("x", tr("Dismiss"), self._dismiss)
        styled(self, "toast").setLayout(row(grow(self.text), self.action, self.close_button, pad=(14, 9, 8, 9)))
        self.timer = QTimer(self, singleShot=True)
        self.timer.timeout.connect(self._expire)
        self.show_notice(notice)

    def show_notice(self, notice: Notice) -> None:
        self.notice = notice
        self.text.setText(notice.text)
        self.action.setText(no_mnemonic(notice.action))
        self.action.setVisible(bool(notice.action))
        self.action.setAccessibleDescription(shown(notice.text))
        if notice.is_progress:
            self.timer.stop()
        else:
            self.timer.start(round(1000 * (notice.seconds or _reading_time_s(notice))))

    def _expire(self) -> None:
        """A notice waits for its reader, unless it offers an Undo, which ends in any case."""
        has_focus = self.isAncestorOf(QApplication.focusWidget() or self.window())
        is_wanted = self.underMouse() or has_focus or self.isHidden() or not self.isActiveWindow()
        if is_wanted and not _is_undo(self.notice):
            self.timer.start(_LOOK_AGAIN_MS)
            return
        effect = QGraphicsOpacityEffect(self)
        self.setGraphicsEffect(effect)
        fade = QPropertyAnimation(effect, b"opacity", self)
        fade.setDuration(_FADE_MS)
        fade.setStartValue(1.0)
        fade.setEndValue(0.0)
        fade.finished.connect(lambda: self._board.remove(self))
        fade.start()

    def act(self) -> None:
        self._board.remove(self)
        if self.notice.act:
            self.notice.act()

    def _dismiss(self) -> None:
        self._board.remove(self)
        if self.notice.dismissed:
            self.notice.dismissed()


class Notices(QWidget):
    focus_freed = Signal()  # the notice that had the keyboard has gone

    def __init__(self, over: QWidget) -> None:
        """It keeps to the top of `over`, in that widget's window."""
        super().__init__(over.window())
        self._over = over
        self.notes: list[_Note] = []
        self._history = deque[str](maxlen=_REMEMBERED)
        self._has_typed = False  # since the last offer of Undo
        self._layout = column(gap=6)
        self.setLayout(self._layout)
        self.hide()
        over.installEventFilter(self)
        theme.program().focusChanged.connect(self._follow_focus)

    def add(self, notice: Notice) -> None:
        if not (notice.is_progress or _is_undo(notice)):  # an Undo may name what is then erased
            self._history.appendleft(joined("  ", (clock_text(time.time()), notice.text)))
        if not notice.is_progress:
            QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self.window(), shown(notice.text)))
        if _is_undo(notice):
            self._has_typed = False
        for note in self.notes:
            if (notice.task and note.notice.task is notice.task) or (not notice.act and note.notice == notice):
                note.show_notice(notice)
                break
        else:
            self.notes.append(_Note(notice, self))
            self._layout.addWidget(self.notes[-1])
        self._arrange()

    def remove(self, note: _Note) -> None:
        if note in self.notes:
            if note.isAncestorOf(QApplication.focusWidget() or self):
                self.focus_freed.emit()
            self.notes.remove(note)
            note.hide()
            note.deleteLater()
            self._arrange()

    def _arrange(self) -> None:
        newest = self.notes[-_MAX_SHOWN:]
        for note in self.notes:
            note.setVisible(note in newest)
        self.setVisible(bool(newest))
        area = self._over
        width = min(theme.scaled(_WIDTH), area.width() - 2 * _MARGIN)
        height = sum(note.heightForWidth(width) for note in newest) + self._layout.spacing() * (len(newest) - 1)
        middle = area.mapTo(self.window(), area.rect().center()).x()
        self.setGeometry(middle - width // 2, theme.scaled(_TOP), width, max(0, height))
        self.raise_()

    def _undoable(self) -> _Note | None:
        return next((note for note in reversed(self.notes) if _is_undo(note.notice)), None)

    def undo(self) -> None:
        if note := self._undoable():
            note.act()

    def take_focus(self) -> None:
        """Go to the newest notice. With none on show, list the recent ones."""
        if not self.notes:
            self.show_history()
            return
        note = self.notes[-1]
        (note.action if note.notice.action else note.close_button).setFocus(Qt.FocusReason.ShortcutFocusReason)

    def show_history(self) -> None:
        show_long_text(
            self, tr("Recent notices"), joined("\n\n", self._history) or tr("There have been none."), mono=False
        )

    def _follow_focus(self, old: QWidget | None, new: QWidget | None) -> None:
        if old and isValid(old) and old is not self._over:
            old.removeEventFilter(self)
        if new:
            new.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """A box of text keeps Ctrl+Z to itself. Here it gives way when a deletion is newer than anything typed."""
        if watched is self._over and event.type() == QEvent.Type.Resize:
            self._arrange()
        elif isinstance(event, QKeyEvent) and event.matches(QKeySequence.StandardKey.Undo):
            if event.type() == QEvent.Type.ShortcutOverride and self._undoable() and not self._has_typed:
                event.ignore()
                return True
        elif isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress and event.text():
            self._has_typed = True
        return False
