"""How much of the processor other work takes: other programs, and this process's own other threads."""

import ctypes
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

from inglenook.hardware.cores import cpus_for
from inglenook.hardware.machine import READING_ERRORS

_QUERY_LIMITED_INFORMATION = 0x800


@dataclass(frozen=True)
class CoreUse:
    cores: int  # logical ones that this process may use
    taken: float  # how many of them other work kept busy

    @property
    def free(self) -> float:
        return self.cores - self.taken


def _busy_s(cpus: list[int]) -> float:
    """Time that the hypervisor stole is left out, since fewer threads would not win it back."""
    names = ("user", "system", "nice", "irq", "softirq")
    try:
        times = psutil.cpu_times(percpu=True)
    except READING_ERRORS:
        return 0
    return float(sum(getattr(times[cpu], name, 0) for cpu in cpus if cpu < len(times) for name in names))


def _thread_s(native_id: int) -> float:
    """The CPU time of one thread of this process. `psutil.Process.threads` lists the whole system's on Windows."""
    if sys.platform == "win32":
        kernel32 = ctypes.WinDLL("kernel32")
        kernel32.OpenThread.restype = ctypes.c_void_p
        handle = ctypes.c_void_p(kernel32.OpenThread(_QUERY_LIMITED_INFORMATION, False, native_id))
        _, _, in_kernel, in_user = times = [ctypes.c_uint64() for _ in range(4)]
        kernel32.GetThreadTimes(handle, *map(ctypes.byref, times))
        kernel32.CloseHandle(handle)
        return (in_kernel.value + in_user.value) / 1e7
    elif sys.platform == "linux":  # noqa: RET505  # mypy follows only a chain of platforms
        with suppress(OSError):  # it has ended
            return time.clock_gettime(~native_id << 3 | 6)  # the kernel's MAKE_THREAD_CPUCLOCK
    return 0


class ContentionMeter:
    """The engine's workers are not other work. On macOS, neither are this process's own threads."""

    def __init__(self, threads: int) -> None:
        """It watches the cores that so many threads are meant for."""
        self._cpus = cpus_for(threads)
        self.restart()

    def restart(self) -> None:
        self._began = time.perf_counter()
        self._other_programs_s = _busy_s(self._cpus) - time.process_time()
        self._threads_s = {one.native_id: _thread_s(one.native_id) for one in threading.enumerate() if one.native_id}

    @property
    def elapsed_s(self) -> float:
        return time.perf_counter() - self._began

    def read(self, computing_thread: int = 0) -> CoreUse:
        """Return the average since the last reading. The thread with this native id is not other work either."""
        elapsed_s = self.elapsed_s
        programs_before_s = self._other_programs_s
        before_s = self._threads_s
        self.restart()
        others = self._threads_s.keys() - {computing_thread}
        threads_s = sum(max(0, self._threads_s[thread] - before_s.get(thread, 0)) for thread in others)
        taken = (self._other_programs_s - programs_before_s + threads_s) / elapsed_s
        return CoreUse(len(self._cpus), min(max(taken, 0), len(self._cpus)))
