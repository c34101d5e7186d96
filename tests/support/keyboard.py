"""Reaching things without a pointer."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QAccessible
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication


def spoken_name(widget):
    """What a screen reader calls a widget. For a combo box, Qt on Linux says its value instead."""
    return widget.accessibleName() or QAccessible.queryAccessibleInterface(widget).text(QAccessible.Text.Name)


def tab_to(user, name, keys="Tab"):
    passed = []
    for _ in range(200):
        if (focused := QApplication.focusWidget()) and spoken_name(focused).startswith(name):
            return focused
        passed.append(focused and spoken_name(focused))
        user.press(keys)
    raise AssertionError(f"{keys} never reaches “{name}”, only {list(dict.fromkeys(passed))}")


def activate(user, name, keys="Tab"):
    tab_to(user, name, keys)
    user.press("Space")


def choose(user, *titles):
    """Go through the open menu and its submenus with the arrow keys."""
    for title in titles:
        user.until(QApplication.activePopupWidget)
        menu = QApplication.activePopupWidget()
        assert title in [action.text() for action in menu.actions()]
        while not menu.activeAction() or menu.activeAction().text() != title:
            QTest.keyClick(menu, Qt.Key.Key_Down)
        QTest.keyClick(menu, Qt.Key.Key_Return)
    user.settle()


def until_back_in_window(user):
    """Without a window manager, nothing gives the window the keyboard again when a dialog closes."""
    user.until(lambda: not user.dialog)
    user.window.activateWindow()
    user.until(lambda: QApplication.activeWindow() is user.window)
    user.settle()
