"""The key that opens the quick window from any program: Space, with some modifiers."""

import importlib
from collections.abc import Callable

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QGuiApplication

from inglenook.base.i18n import tr
from inglenook.base.launching import QUICK_OPTION

# By Qt's platform. Each module's `grab` returns what lets the key go again, or None if another program has it.
_MODULES = {"xcb": "x11", "windows": "windows", "cocoa": "macos"}


class GlobalKey(QObject):
    pressed = Signal()  # perhaps from another thread
    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._keys = ""
        self._release: Callable[[], None] | None = None
        self.problem = ""

    def set(self, keys: str) -> None:
        """`keys` is such as Ctrl+Alt+Space, or empty for none."""
        if keys == self._keys:
            return
        if self._release:
            self._release()
        self._keys = keys
        self._release = None
        self.problem = self._grab() if keys else ""
        self.changed.emit()

    def _grab(self) -> str:
        if not (module := _MODULES.get(QGuiApplication.platformName())):
            return tr(
                "This desktop gives programs no keys. In its own settings, make a shortcut that runs: {command}",
                command=f"inglenook {QUICK_OPTION}",
            )
        system = importlib.import_module(f"inglenook.ui.keys.{module}")
        self._release = system.grab(self._keys.split("+")[:-1], self.pressed.emit)
        return "" if self._release else tr("Another program has these keys. Choose others.")
