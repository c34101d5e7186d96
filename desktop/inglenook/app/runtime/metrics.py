"""Readings for the gauges and the charts."""

import time
from collections import deque
from dataclasses import dataclass

from inglenook.app.estimate.computer import Computer
from inglenook.app.estimate.ledger import MemoryLedger
from inglenook.app.runtime.activity import ActivityLog
from inglenook.engine.llama import native
from inglenook.hardware.devices import Device
from inglenook.hardware.load import LoadMeter
from inglenook.hardware.machine import Memory, read_ram, resident_bytes
from inglenook.hardware.memory_pressure import PressureMeter

HISTORY_S = 180


@dataclass(frozen=True)
class GpuReading:
    name: str
    label: str
    memory: Memory
    load: float | None  # only NVIDIA's driver tells


@dataclass(frozen=True)
class Readings:
    at: float
    ram: Memory
    own_ram_bytes: int
    gpus: tuple[GpuReading, ...]
    cpu_load: float | None
    is_swapping: bool
    tokens_per_s: float


def _gpu_memory(computer: Computer, gpu: Device, held: int) -> Memory:
    # The probe has survived this driver. CUDA alone is left asleep until a load, since waking it takes VRAM.
    is_readable = not gpu.is_remote and (held or gpu.backend != "CUDA")
    if handle := is_readable and native.gpu_handles(native.Backends()).get(gpu.name):  # it may be hidden
        live = native.describe_device(handle).memory
        return Memory(live.total_bytes, min(live.free_bytes, max(0, live.total_bytes - held)))
    # A worker cannot be asked while it computes, and a CPU worker calls all of its memory free.
    cap = computer.cap_bytes(gpu) if gpu.is_remote else None
    total = min(gpu.memory.total_bytes, cap or gpu.memory.total_bytes)
    return Memory(total, max(0, min(total, gpu.memory.free_bytes) - held))


class Metrics:
    def __init__(self, computer: Computer, ledger: MemoryLedger, activity_log: ActivityLog) -> None:
        self._computer = computer
        self._ledger = ledger
        self._activity_log = activity_log
        self._load = LoadMeter()
        self._pressure = PressureMeter()
        self.history: deque[Readings] = deque(maxlen=HISTORY_S)

    def read(self) -> Readings:
        """The history is sized for one call a second."""
        cards = {card.bus_id: card for card in self._computer.nvidia.cards()}
        gpus = tuple(
            GpuReading(gpu.name, gpu.label, card.memory, card.load)
            if (card := cards.get(gpu.bus_id))
            else GpuReading(gpu.name, gpu.label, _gpu_memory(self._computer, gpu, self._ledger.held[gpu.name]), None)
            for gpu in self._computer.gpus
        )
        speed = self._activity_log.tokens_per_s
        load = self._load.read(), self._pressure.is_short()
        self.history.append(Readings(time.monotonic(), read_ram(), resident_bytes(), gpus, *load, speed))
        return self.history[-1]
