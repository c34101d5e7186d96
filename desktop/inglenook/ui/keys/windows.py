"""A global key on Windows. It comes as a message to a thread of its own, so that Qt's need no filter in Python."""

import ctypes
import queue
import sys
import threading
from collections.abc import Callable, Collection
from ctypes import wintypes

assert sys.platform == "win32"

_MODIFIERS = {"Alt": 1, "Ctrl": 2, "Shift": 4}
_NO_REPEAT = 0x4000
_VK_SPACE = 0x20
_WM_QUIT = 0x12
_WM_HOTKEY = 0x312


def grab(modifiers: Collection[str], pressed: Callable[[], object]) -> Callable[[], None] | None:
    user32 = ctypes.WinDLL("user32")
    outcome = queue.Queue[bool]()

    def listen() -> None:
        message = wintypes.MSG()
        mask = sum(_MODIFIERS[one] for one in modifiers) | _NO_REPEAT
        outcome.put(is_ours := bool(user32.RegisterHotKey(None, 1, mask, _VK_SPACE)))
        while is_ours and user32.GetMessageW(ctypes.byref(message), None, 0, 0) > 0:
            if message.message == _WM_HOTKEY:
                pressed()
        user32.UnregisterHotKey(None, 1)

    def release() -> None:
        if user32.PostThreadMessageW(thread.native_id, _WM_QUIT, 0, 0):
            thread.join()

    thread = threading.Thread(target=listen, name="global key", daemon=True)
    thread.start()
    return release if outcome.get() else None
