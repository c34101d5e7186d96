"""The signals that ask a process to end, and the one that a mapped file raises when its pages have gone."""

import ctypes
import signal
import sys
from collections.abc import Callable

ENDING_SIGNALS = [signal.SIGINT, signal.SIGTERM]
if sys.platform == "win32":  # there SIGTERM is never delivered; Ctrl+Break and closing the console send this
    ENDING_SIGNALS.append(signal.SIGBREAK)

_installed: list[object] = []  # the system holds only a bare pointer to each handler


def on_bus_error(last_words: Callable[[], None]) -> None:
    """Call `last_words` on each thread that gets SIGBUS. If it returns, the process crashes as it would have.

    A handler of Python's own would wait for the main thread, which may be the one that faulted. This one runs at once.
    That is safe for a read of mapped weights, which interrupts the engine's arithmetic and never the interpreter.
    Windows has no such signal, and lets nobody shorten a mapped file.
    """
    if sys.platform != "win32":
        libc = ctypes.CDLL(None)

        def handler(number: int) -> None:
            try:
                last_words()
            finally:
                libc.signal(number, ctypes.c_void_p(signal.SIG_DFL))
                signal.raise_signal(number)

        native_handler = ctypes.CFUNCTYPE(None, ctypes.c_int)(handler)
        _installed.append(native_handler)
        libc.signal(signal.SIGBUS, native_handler)
