"""Budgets for memory that the CPU and a GPU share, and machines that are only described."""

from dataclasses import dataclass, replace

from inglenook.base.i18n import tr
from inglenook.base.units import GIB, MIB, size_text
from inglenook.hardware.devices import CPU
from inglenook.hardware.machine import Memory
from inglenook.planner.cpu_speed import described_timing, throughput_of_cpu, usual_cores
from inglenook.planner.plans import DeviceBudget, Machine
from inglenook.planner.throughput import Throughput, known_bandwidth_gbs, throughput_from_bandwidth
from inglenook_resources import table

USUAL_BANDWIDTH_GBS = 400  # of a described GPU, when none is given
_DESKTOP_VRAM_BYTES = 512 * MIB
# The chip that a Mac with at most this many GiB usually has.
_USUAL_MACS = ((8, "Apple M2"), (32, "Apple M4"), (64, "Apple M4 Pro"), (128, "Apple M4 Max"))


@dataclass(frozen=True)
class OtherMachine:
    """A whole computer, with its system and a browser running."""

    ram_bytes: int
    gpu: str = ""  # a name in gpu-bandwidth.csv; an Apple chip makes it a Mac
    vram_bytes: int = 0
    ram_bandwidth_gbs: float | None = None  # None keeps this computer's processor and memory speed

    @property
    def is_mac(self) -> bool:
        return self.gpu.startswith("Apple")


def known_gpus() -> dict[str, tuple[int, ...]]:
    """Give each GPU on offer with the sizes of memory that it is sold with, in bytes."""
    rows = (row for row in table("gpu-bandwidth.csv") if row["memory_gib"])
    return {row["name"]: tuple(int(gib) * GIB for gib in row["memory_gib"].split()) for row in rows}


def with_working_set(ram: Memory, gpus: tuple[DeviceBudget, ...]) -> Memory:
    """To make room for Metal's working set, macOS compresses other programs, to about half. It cannot do more."""
    working_set = max((gpu.memory.free_bytes for gpu in gpus if gpu.is_metal), default=0)
    free_bytes = max(ram.free_bytes, min(working_set, ram.free_bytes + ram.compressible_bytes // 2))
    return Memory(ram.total_bytes, min(ram.total_bytes, free_bytes))


def set_aside_bytes(gpu: Memory, ram: Memory, adapter_bytes: int) -> int:
    """Size what the firmware keeps for an integrated GPU. Whatever it has beyond the whole RAM must be such."""
    return max(adapter_bytes, gpu.total_bytes - ram.total_bytes, 0)


def described_cpu(bandwidth_gbs: float) -> Throughput:
    return throughput_of_cpu(described_timing(bandwidth_gbs), usual_cores(bandwidth_gbs))


def described_card(number: int, memory: Memory, bandwidth_gbs: float | None, label: str = "") -> DeviceBudget:
    throughput = throughput_from_bandwidth(bandwidth_gbs or USUAL_BANDWIDTH_GBS)
    return DeviceBudget(
        f"GPU{number}", label or tr("the {size} GPU", size=size_text(memory.total_bytes)), memory, throughput
    )


def described_mac(unified_bytes: int, chip: str = "", bandwidth_gbs: float | None = None) -> Machine:
    chip = chip or next((chip for gib, chip in _USUAL_MACS if unified_bytes <= gib * GIB), "Apple M3 Ultra")
    bandwidth_gbs = bandwidth_gbs or known_bandwidth_gbs(chip) or USUAL_BANDWIDTH_GBS
    working_set = unified_bytes * 2 // 3 if unified_bytes <= 32 * GIB else unified_bytes * 3 // 4
    throughput = throughput_from_bandwidth(bandwidth_gbs, chip)
    gpu = DeviceBudget("MTL", chip, Memory(working_set, working_set), throughput, shares_ram=True)
    # On the larger chips, the CPU's cores can draw only a part of the bandwidth.
    cpu = described_cpu(min(bandwidth_gbs, 150))
    ram = DeviceBudget(CPU, chip, Memory(unified_bytes, working_set), cpu)
    return Machine(ram, (gpu,))


def described_machine(other: OtherMachine, here: Machine) -> Machine:
    if other.is_mac:
        return described_mac(other.ram_bytes, other.gpu)
    taken_bytes = min(3 * GIB + other.ram_bytes // 8, 8 * GIB)
    memory = Memory(other.ram_bytes, max(0, other.ram_bytes - taken_bytes))
    cpu = described_cpu(other.ram_bandwidth_gbs) if other.ram_bandwidth_gbs else here.ram.throughput
    vram = Memory(other.vram_bytes, max(0, other.vram_bytes - _DESKTOP_VRAM_BYTES))
    gpus = (described_card(0, vram, known_bandwidth_gbs(other.gpu), other.gpu),) if other.gpu else ()
    return replace(here, ram=DeviceBudget(CPU, here.ram.label, memory, cpu), gpus=gpus)
