"""Timings that other programs cannot stretch."""

import ctypes
import functools
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from inglenook.base.units import MIB

# A thread's CPU time stands still while another program has its core. Windows counts it in ticks of 16 ms, so
# there the wall clock serves: most samples are far shorter than a time slice, and the slow ones are dropped.
_own_clock = time.perf_counter if sys.platform == "win32" else time.thread_time
_WINDOW_S = 0.002

Work = Callable[[], object]


def own_seconds(work: Work) -> float:
    """Time one short piece of work that runs on this thread alone."""
    began = _own_clock()
    work()
    return _own_clock() - began


def typical_seconds(samples: Sequence[float]) -> float:
    """Take the lower quartile. Other programs only ever add time, and the very best sample is luck."""
    return sorted(samples)[len(samples) // 4]


def best_window_rate(spans: Sequence[tuple[float, float]], window_s: float = _WINDOW_S) -> float:
    """Return the most pieces of work a second that were done in any one window. A span is a piece's start and end."""
    done: dict[int, float] = {}
    for start, end in spans:
        for window in range(int(start / window_s), int(end / window_s) + 1):
            overlap = min(end, (window + 1) * window_s) - max(start, window * window_s)
            done[window] = done.get(window, 0) + overlap / (end - start)
    return max(done.values()) / window_s


def joint_rates(workers: Sequence[Work], seconds: float) -> tuple[float, float]:
    """Repeat each piece of work on a thread of its own. Return the pieces a second on average, and at their best.

    The threads never wait for each other, so on a busy computer it is enough that they all have a core once.
    """
    spans: list[tuple[float, float]] = []
    deadline = time.perf_counter() + seconds

    def repeat(number: int) -> None:
        _keep_to_own_cores(number, len(workers))
        while True:
            began = time.perf_counter()
            workers[number]()
            spans.append((began, time.perf_counter()))
            if began > deadline:
                return

    threads = [threading.Thread(target=repeat, args=(number,), name="timing") for number in range(len(workers))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return len(workers) * len(spans) / sum(end - start for start, end in spans), best_window_rate(spans)


def _keep_to_own_cores(number: int, threads: int) -> None:
    """When every core is busy, Linux may leave two of our threads to take turns on one."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[number::threads])


def core_read_bytes_per_s(size_bytes: int = 96 * MIB) -> float:
    """Read a block that no cache holds, on one core. It takes about a twentieth of a second."""
    libc = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    libc.calloc.restype = ctypes.c_void_p
    compare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)(("memcmp", libc))
    # Allocated and filled through ctypes, which lets other threads, such as the window's, run meanwhile.
    block = libc.calloc(ctypes.c_size_t(size_bytes), ctypes.c_size_t(1))
    if not block:
        return 0
    try:
        ctypes.memset(block, 1, size_bytes)
        pieces = range(block, block + size_bytes, 4 * MIB)
        samples = [own_seconds(functools.partial(compare, at, at + 2 * MIB, 2 * MIB)) for at in pieces]
        return 4 * MIB / max(typical_seconds(samples[: len(samples) // 2]), 1e-6)  # the last are still in the cache
    finally:
        libc.free(ctypes.c_void_p(block))
