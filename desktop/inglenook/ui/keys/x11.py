"""A global key on X11, grabbed on a connection of its own."""

import ctypes
from collections.abc import Callable, Collection
from ctypes import POINTER, c_uint8, c_uint16, c_uint32, c_void_p

from PySide6.QtCore import QSocketNotifier

_MODIFIERS = {"Shift": 1, "Ctrl": 4, "Alt": 8}
_LOCKS = (0, 2, 16, 18)  # Caps Lock and Num Lock count as modifiers
_SPACE = 0x20
_KEY_PRESS = 2
_ASYNCHRONOUS = 1


class _ScreenIterator(ctypes.Structure):
    _fields_ = (("root", POINTER(c_uint32)), ("remaining", ctypes.c_int), ("index", ctypes.c_int))


def _libraries() -> tuple[ctypes.CDLL, ctypes.CDLL]:
    xcb = ctypes.CDLL("libxcb.so.1")
    keysyms = ctypes.CDLL("libxcb-keysyms.so.1")
    for function, result, *arguments in (
        (xcb.xcb_connect, c_void_p, c_void_p, c_void_p),
        (xcb.xcb_connection_has_error, ctypes.c_int, c_void_p),
        (xcb.xcb_disconnect, None, c_void_p),
        (xcb.xcb_get_setup, c_void_p, c_void_p),
        (xcb.xcb_setup_roots_iterator, _ScreenIterator, c_void_p),
        (xcb.xcb_get_file_descriptor, ctypes.c_int, c_void_p),
        (xcb.xcb_grab_key_checked, c_uint32, c_void_p, c_uint8, c_uint32, c_uint16, c_uint8, c_uint8, c_uint8),
        (xcb.xcb_request_check, c_void_p, c_void_p, c_uint32),
        (xcb.xcb_poll_for_event, POINTER(c_uint8), c_void_p),
        (xcb.free, None, c_void_p),
        (keysyms.xcb_key_symbols_alloc, c_void_p, c_void_p),
        (keysyms.xcb_key_symbols_get_keycode, POINTER(c_uint8), c_void_p, c_uint32),
        (keysyms.xcb_key_symbols_free, None, c_void_p),
    ):
        function.restype = result
        function.argtypes = arguments  # type: ignore[assignment]
    return xcb, keysyms


def _grab_on(xcb: ctypes.CDLL, keysyms: ctypes.CDLL, connection: int, mask: int) -> bool:
    if xcb.xcb_connection_has_error(connection):
        return False
    symbols = keysyms.xcb_key_symbols_alloc(connection)
    codes = keysyms.xcb_key_symbols_get_keycode(symbols, _SPACE)
    code = codes[0] if codes else 0
    xcb.free(codes)
    keysyms.xcb_key_symbols_free(symbols)
    root = xcb.xcb_setup_roots_iterator(xcb.xcb_get_setup(connection)).root[0]
    for locks in _LOCKS if code else ():
        request = xcb.xcb_grab_key_checked(connection, 0, root, mask | locks, code, _ASYNCHRONOUS, _ASYNCHRONOUS)
        if error := xcb.xcb_request_check(connection, request):
            xcb.free(error)
            return False
    return bool(code)


def grab(modifiers: Collection[str], pressed: Callable[[], object]) -> Callable[[], None] | None:
    xcb, keysyms = _libraries()
    connection = xcb.xcb_connect(None, None)
    if not _grab_on(xcb, keysyms, connection, sum(_MODIFIERS[one] for one in modifiers)):
        xcb.xcb_disconnect(connection)
        return None

    def read() -> None:
        while event := xcb.xcb_poll_for_event(connection):
            is_press = event[0] == _KEY_PRESS
            xcb.free(event)
            if is_press:
                pressed()

    def release() -> None:
        notifier.setEnabled(False)
        xcb.xcb_disconnect(connection)

    notifier = QSocketNotifier(xcb.xcb_get_file_descriptor(connection), QSocketNotifier.Type.Read)
    notifier.activated.connect(read)
    return release
