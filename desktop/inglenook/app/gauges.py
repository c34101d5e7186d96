"""Readings for the gauges."""

from dataclasses import dataclass

from inglenook.app.computer import Computer
from inglenook.engine import native
from inglenook.hardware.devices import Device
from inglenook.hardware.machine import Memory, read_ram, resident_bytes


@dataclass(frozen=True)
class GpuReading:
    name: str
    label: str
    memory: Memory


@dataclass(frozen=True)
class Readings:
    ram: Memory
    own_ram_bytes: int
    gpus: tuple[GpuReading, ...]


def _gpu_memory(computer: Computer, gpu: Device) -> Memory:
    held = computer.held.get(gpu.name, 0)
    if held and not gpu.is_remote:  # its driver is already at work in this process, so asking is safe
        live = native.describe_device(native.gpu_handles(native.Backends())[gpu.name]).memory
        return Memory(live.total_bytes, min(live.free_bytes, max(0, live.total_bytes - held)))
    # A worker cannot be asked while it computes, and a CPU worker calls all of its memory free.
    cap = computer.cap_bytes(gpu) if gpu.is_remote else None
    total = min(gpu.memory.total_bytes, cap or gpu.memory.total_bytes)
    return Memory(total, max(0, min(total, gpu.memory.free_bytes) - held))


def read_gauges(computer: Computer) -> Readings:
    cards = {card.bus_id: card for card in computer.nvidia.cards()}
    gpus = tuple(
        GpuReading(gpu.name, gpu.label, cards[gpu.bus_id].memory if gpu.bus_id in cards else _gpu_memory(computer, gpu))
        for gpu in computer.gpus
    )
    return Readings(read_ram(), resident_bytes(), gpus)
