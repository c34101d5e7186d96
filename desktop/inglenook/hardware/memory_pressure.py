"""Whether the computer is short of RAM, by each system's own signal.

Only Linux counts what comes back from swap. macOS counts every page that is read from a file as such, and Windows none.
"""

import ctypes
import sys
import time
from typing import Any

import psutil

from inglenook.base.units import MIB
from inglenook.hardware.machine import READING_ERRORS

_SWAPPING_BYTES_PER_S = 4 * MIB
_MACOS_CRITICAL = 4  # 1 is normal; 2 is a warning, which compressing idle programs is enough to raise
_WINDOWS_FULL_PERCENT = 97


class MemoryStatus(ctypes.Structure):
    """MEMORYSTATUSEX"""

    _fields_ = (("length", ctypes.c_uint32), ("load_percent", ctypes.c_uint32), ("sizes", ctypes.c_uint64 * 7))


def is_short_on_macos(libc: Any) -> bool:
    level = ctypes.c_int()
    size = ctypes.c_size_t(ctypes.sizeof(level))
    name = b"kern.memorystatus_vm_pressure_level"
    failed = libc.sysctlbyname(name, ctypes.pointer(level), ctypes.pointer(size), None, ctypes.c_size_t(0))
    return not failed and level.value >= _MACOS_CRITICAL


def is_short_on_windows(kernel32: Any) -> bool:
    """Its load leaves out cached files, so Windows is paging programs out by the time that it is this high."""
    status = MemoryStatus(ctypes.sizeof(MemoryStatus))
    return bool(kernel32.GlobalMemoryStatusEx(ctypes.pointer(status))) and status.load_percent >= _WINDOWS_FULL_PERCENT


class PressureMeter:
    def __init__(self) -> None:
        self._last: tuple[float, int] | None = None

    def _is_swapping_in(self) -> bool:
        try:
            now = time.monotonic(), psutil.swap_memory().sin
        except READING_ERRORS:
            return False
        before, self._last = self._last or now, now
        return now[1] - before[1] > _SWAPPING_BYTES_PER_S * (now[0] - before[0])

    def is_short(self) -> bool:
        """On Linux, it answers for the time since the last call."""
        if sys.platform == "darwin":
            return is_short_on_macos(ctypes.CDLL(None))
        elif sys.platform == "win32":  # noqa: RET505  # mypy follows only a chain of platforms
            return is_short_on_windows(ctypes.windll.kernel32)
        else:
            return self._is_swapping_in()
