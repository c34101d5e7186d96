"""A global key on macOS. Carbon's hot keys are the one way that needs no permission to watch the keyboard."""

import ctypes
from collections.abc import Callable, Collection
from ctypes import POINTER, byref, c_int32, c_uint32, c_ulong, c_void_p

_MODIFIERS = {"Shift": 0x200, "Alt": 0x800, "Ctrl": 0x1000}
_SPACE = 49
_KEYBOARD_EVENTS = int.from_bytes(b"keyb")
_HOT_KEY_PRESSED = 5
_Handler = ctypes.CFUNCTYPE(c_int32, c_void_p, c_void_p, c_void_p)


class _Pair(ctypes.Structure):
    """Carbon's EventTypeSpec, and its EventHotKeyID."""

    _fields_ = (("first", c_uint32), ("second", c_uint32))


def grab(modifiers: Collection[str], pressed: Callable[[], object]) -> Callable[[], None] | None:
    carbon = ctypes.CDLL("/System/Library/Frameworks/Carbon.framework/Carbon")
    carbon.GetApplicationEventTarget.restype = c_void_p
    carbon.RegisterEventHotKey.argtypes = c_uint32, c_uint32, _Pair, c_void_p, c_uint32, POINTER(c_void_p)
    carbon.InstallEventHandler.argtypes = c_void_p, _Handler, c_ulong, POINTER(_Pair), c_void_p, POINTER(c_void_p)
    target = carbon.GetApplicationEventTarget()
    key = c_void_p()
    installed = c_void_p()
    mask = sum(_MODIFIERS[one] for one in modifiers)
    if carbon.RegisterEventHotKey(_SPACE, mask, _Pair(int.from_bytes(b"Ingl"), 1), target, 0, byref(key)):
        return None

    def handle(*_: object) -> int:
        pressed()
        return 0

    def release() -> None:
        carbon.UnregisterEventHotKey(key)
        carbon.RemoveEventHandler(installed)
        handlers.clear()

    handlers = [_Handler(handle)]  # it must live for as long as Carbon may call it
    kind = _Pair(_KEYBOARD_EVENTS, _HOT_KEY_PRESSED)
    carbon.InstallEventHandler(target, handlers[0], 1, byref(kind), None, byref(installed))
    return release
