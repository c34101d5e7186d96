"""The number of threads, set between steps from the cores that other work leaves free.

Threads wait for each other at every operation, so one that loses its core stalls all of them. Beside a busy program,
one thread fewer is about twice as fast.
"""

import math
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from inglenook.hardware.contention import ContentionMeter, CoreUse
from inglenook.planner.params import LoadParams

# The system counts CPU time in ticks of 10 to 16 ms, so a shorter reading would be mostly rounding.
READING_S = 0.2
# A thread is worth running on a core that is this much free. A busy program gets half of a core that we compete for.
_FREE_ENOUGH = 0.58
# Reading ahead takes only cores that nobody else wants.
_UNWANTED = 0.75
# A step of this many parameters times tokens for each thread takes about two seconds.
_LONG_STEP = 2e11
# One thread takes every reading, so that no short step waits for the system.
_readers = ThreadPoolExecutor(1, "governor")


@dataclass(frozen=True)
class Throttling:
    """Fewer threads than planned."""

    threads: int
    planned: int
    at: float  # on the monotonic clock


def threads_for(use: CoreUse, planned: int, *, in_background: bool) -> int:
    """Return how many threads to run. Only background work may get none."""
    if in_background:
        return min(planned, math.floor(use.free + 1 - _UNWANTED))
    return min(planned, max(1, math.floor(use.free + 1 - _FREE_ENOUGH)))


class Governor:
    """The inference thread asks it before each step. Any thread may read `throttling`."""

    def __init__(self, params: LoadParams, meter: ContentionMeter | None, parameter_count: int = 0) -> None:
        """Without a `meter`, the threads stay as they were planned."""
        self._work_per_token = 0 if params.gpus else parameter_count
        self._decode_threads = params.threads
        self._prompt_threads = params.prompt_threads or params.threads
        self._meter = meter
        self._reading: Future[None] | None = None
        self._computing_thread = 0
        self._use: CoreUse | None = None
        self.throttling: Throttling | None = None  # the last time that an answer ran on fewer threads

    def _read(self, meter: ContentionMeter) -> None:
        self._use = meter.read(self._computing_thread)

    def watch(self) -> None:
        """Have a reading taken if one is due. Between replies, this keeps the next one from going by an old load."""
        self._computing_thread = threading.get_native_id()
        if self._meter and self._meter.elapsed_s >= READING_S and (not self._reading or self._reading.done()):
            self._reading = _readers.submit(self._read, self._meter)

    def read_afresh(self) -> None:
        """Forget the time since the last reading, and wait for a new one."""
        if self._meter:
            self._reading = reading = _readers.submit(self._read_over_a_moment, self._meter)
            reading.result()

    def skip(self) -> None:
        """Forget the time since the last reading, in which work of our own had the cores."""
        if self._meter:
            self._reading = _readers.submit(self._meter.restart)

    def _read_over_a_moment(self, meter: ContentionMeter) -> None:
        meter.restart()
        time.sleep(READING_S)
        self._read(meter)

    def _confirm_load(self, tokens: int) -> None:
        """Before a long step gives threads up, see that the load is still there.

        The last reading may hold the work that prepared the request, such as reading its files, which has ended.
        """
        planned = self._prompt_threads
        is_long = tokens * self._work_per_token >= _LONG_STEP * planned
        if is_long and self._use and threads_for(self._use, planned, in_background=False) < planned:
            self.read_afresh()

    def threads(self, *, in_background: bool, tokens: int = 1) -> tuple[int, int]:
        """Return the threads for a step of one token, and for one of several. The next step has at least `tokens`."""
        self.watch()
        if not in_background:
            self._confirm_load(tokens)
        if not self._use:
            return self._decode_threads, self._prompt_threads
        decode = threads_for(self._use, self._decode_threads, in_background=in_background)
        if decode < self._decode_threads and not in_background:
            self.throttling = Throttling(decode, self._decode_threads, time.monotonic())
        return decode, threads_for(self._use, self._prompt_threads, in_background=in_background)
