"""A processor that the engine can compute on."""

from dataclasses import dataclass

from inglenook.hardware.machine import Memory

CPU = "CPU"


@dataclass(frozen=True)
class Device:
    name: str  # the engine's: CPU, CUDA0, Vulkan0, RPC0[host:port]
    label: str  # the maker's
    backend: str
    memory: Memory
    shares_ram: bool = False
    bus_id: str = ""
    vulkan_index: int | None = None  # among the physical devices that Vulkan lists

    @property
    def is_remote(self) -> bool:
        return self.backend.startswith("RPC")

    @property
    def is_full(self) -> bool:
        """CUDA and ROCm need some of a card's memory for each process. Without it, the engine reports a size of 0."""
        return self.backend in ("CUDA", "ROCm") and not self.memory.total_bytes
