"""How fast each device is: a prior at once, a timing when there is one, and what real replies have taught."""

import functools
import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.json_files import Cache, fingerprint
from inglenook.base.tasks import Stage, Task
from inglenook.engine.llama import native
from inglenook.engine.llama.gpu_faults import OutOfMemory
from inglenook.engine.llama.native import Backends
from inglenook.engine.probe.calibration import cpu_features
from inglenook.engine.probe.probe import time_cpu_in_child, time_gpu_in_child
from inglenook.hardware.devices import Device
from inglenook.hardware.load import is_quiet
from inglenook.hardware.stopwatch import core_read_bytes_per_s
from inglenook.planner.cpu_speed import CpuTiming, prior_timing, throughput_of_cpu
from inglenook.planner.plans import DeviceBudget
from inglenook.planner.throughput import (
    GpuTiming,
    Throughput,
    known_bandwidth_gbs,
    prior_gpu_throughput,
    throughput_from_bandwidth,
    throughput_of_gpu,
)

log = logging.getLogger(__name__)
_METHOD = 4  # raise this when a change makes stored timings wrong
_FAILED = GpuTiming(0, 0)  # stored, so that a driver is not made to crash at every start
_MOST_LEARNT = 3


@functools.cache
def _make_prior() -> CpuTiming:
    return prior_timing(cpu_features(), core_read_bytes_per_s())


class Speeds:
    """Only `measure` waits for a timing, and nothing fails for the lack of one."""

    def __init__(self, cache_folder: Path, threads: int, is_replying: Callable[[], bool]) -> None:
        self._cache = Cache(cache_folder)
        self._threads = threads
        self._is_replying = is_replying
        self._measuring = threading.Lock()  # two timings at once would share the memory's bandwidth
        self._unsaved: dict[str, CpuTiming] = {}  # for a home that cannot be written

    @property
    def is_measuring(self) -> bool:
        return self._measuring.locked()

    def _key(self, kind: str, label: str, *more: object) -> str:
        return fingerprint(kind, _METHOD, native.build_id(), label, *more)

    def _cpu_key(self, cpu: Device) -> str:
        return self._key("CPU", cpu.label, self._threads)

    def _stored_cpu(self, cpu: Device) -> CpuTiming | None:
        return self._cache.get(self._cpu_key(cpu), CpuTiming) or self._unsaved.get(cpu.label)

    def _prior(self, cpu: Device) -> CpuTiming:
        """Its reading of memory is stored, since it would otherwise delay every `ask` until there is a timing."""
        return self._cache.get_or_make(self._key("prior", cpu.label), CpuTiming, _make_prior)

    def _stored_gpu(self, gpu: Device) -> GpuTiming | None:
        return self._cache.get(self._key("GPU", gpu.label, gpu.backend), GpuTiming)

    def ram_bytes_per_s(self, cpu: Device) -> float:
        return (self._stored_cpu(cpu) or self._prior(cpu)).read_bytes_per_s

    def of_cpu(self, cpu: Device) -> Throughput:
        timing = self._stored_cpu(cpu)
        throughput = throughput_of_cpu(timing or self._prior(cpu), self._threads)
        return self._as_learnt(cpu.label, replace(throughput, timing_id=fingerprint(timing)))

    def of_gpu(self, gpu: Device, cpu: Device) -> Throughput:
        timing = self._stored_gpu(gpu)
        if gpu.is_remote:  # a worker is usually a CPU of unknown make
            throughput = throughput_of_cpu(self._stored_cpu(cpu) or self._prior(cpu), self._threads)
        elif bandwidth_gbs := known_bandwidth_gbs(gpu.label):
            throughput = throughput_from_bandwidth(bandwidth_gbs, gpu.label)
        elif timing and timing != _FAILED:
            throughput = throughput_of_gpu(timing, gpu.label)
        else:
            throughput = prior_gpu_throughput(gpu.label, self.ram_bytes_per_s(cpu) if gpu.shares_ram else None)
        return self._as_learnt(gpu.label, replace(throughput, timing_id=fingerprint(timing)))

    def untimed(self, gpus: Sequence[Device], *, again: bool = False) -> list[Device]:
        unknown = [gpu for gpu in gpus if not (gpu.is_remote or known_bandwidth_gbs(gpu.label))]
        return [gpu for gpu in unknown if again or not self._stored_gpu(gpu)]

    def measure(
        self, cpu: Device, gpus: Sequence[Device], backends: Backends, task: Task, patience_s: float, *, again: bool
    ) -> bool:
        """Time what has not been timed, within `patience_s`. Return whether anything may have changed."""
        deadline = time.monotonic() + patience_s
        waited = False
        while self._is_replying() or not self._measuring.acquire(blocking=False):
            if time.monotonic() > deadline:
                return False
            task.report(Stage.WAITING_TO_MEASURE)
            task.sleep(0.1)
            waited = True
        try:
            stored = self._stored_cpu(cpu)
            untimed = self.untimed(gpus, again=again)
            # Beside other programs, a timing can still suffer from shared caches, so a quiet moment is taken up.
            times_cpu = again or not stored or (stored.rough and is_quiet())
            if times_cpu:
                self._measure_cpu(cpu, task, deadline)
            for gpu in untimed:
                self._measure_gpu(gpu, backends, task, deadline)
        finally:
            self._measuring.release()
        return times_cpu or bool(untimed) or waited

    def _measure_cpu(self, cpu: Device, task: Task, deadline: float) -> None:
        task.report(Stage.MEASURING)
        try:
            timing = time_cpu_in_child(self._threads, deadline - time.monotonic(), task)
        except (UserError, OSError) as error:
            log.warning("The processor could not be timed: %s", error)
        else:
            self._unsaved[cpu.label] = self._cache.put(self._cpu_key(cpu), timing)

    def _measure_gpu(self, gpu: Device, backends: Backends, task: Task, deadline: float) -> None:
        task.report(tr("Measuring {gpu}", gpu=gpu.label))
        try:
            timing = time_gpu_in_child(gpu.name, backends.needed_for([gpu.name]), deadline - time.monotonic(), task)
        except (UserError, OSError) as error:
            log.warning("%s could not be timed: %s", gpu.label, error)
            if isinstance(error, OutOfMemory) or time.monotonic() >= deadline:
                return  # it may only need more room or more patience
            timing = _FAILED
        self._cache.put(self._key("GPU", gpu.label, gpu.backend), timing)

    def _learnt_key(self, label: str, throughput: Throughput) -> str:
        return self._key("learnt", label, self._threads, throughput.timing_id)

    def _factor(self, label: str, throughput: Throughput) -> float:
        return self._cache.get(self._learnt_key(label, throughput), float) or 1.0

    def _as_learnt(self, label: str, throughput: Throughput) -> Throughput:
        return throughput.slowed(self._factor(label, throughput))

    def learn(self, budget: DeviceBudget, measured_over_predicted: float) -> None:
        """Move a device's throughput part of the way towards a real reply's. One odd reply moves it little."""
        wanted = budget.throughput.learnt * measured_over_predicted
        old = self._factor(budget.label, budget.throughput)
        new = old * min(max(wanted / old, 0.5), 2) ** 0.4
        self._cache.put(
            self._learnt_key(budget.label, budget.throughput), min(max(new, 1 / _MOST_LEARNT), _MOST_LEARNT)
        )
