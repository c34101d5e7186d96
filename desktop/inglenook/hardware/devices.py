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

    @property
    def is_remote(self) -> bool:
        return self.backend.startswith("RPC")
