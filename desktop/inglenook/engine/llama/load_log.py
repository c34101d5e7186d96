"""Memory as the engine reports it while it loads."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from inglenook.base.units import MIB
from inglenook.hardware.devices import CPU
from inglenook.planner.params import DeviceUse

_BUFFER = re.compile(r"(\S+) +(model|LoRA|KV|RS|state|compute|output) buffer size = +([\d.]+) MiB")
_EXPERT_CACHE = re.compile(r"(\S+) MoE cache size = +([\d.]+) MiB")
_LAZY = re.compile(r"\(size = (\d+) MiB\) lazy read enabled")
_CACHE = re.compile(r"(llama_\w+)[:,] (?:layer +(\d+): dev = |size = +([\d.]+) MiB \( *(\d+) cells)")


@dataclass(frozen=True)
class CacheSize:
    layers: tuple[int, ...]
    cells: int
    size_bytes: int


def _device_of(buffer: str, gpus: Iterable[str]) -> str:
    # CUDA0 and MTL0_Mapped are on a GPU. CUDA_Host and CPU_REPACK are in RAM.
    return next((gpu for gpu in gpus if buffer == gpu or (buffer.startswith(f"{gpu}_") and "Host" not in buffer)), CPU)


def buffers(log: str, gpus: Iterable[str]) -> dict[str, DeviceUse]:
    """Sum each device's buffers. A dry load gives only the compute buffers."""
    sizes: dict[tuple[str, str], float] = defaultdict(float)
    # Trying the pattern at every character of the whole log would take a twentieth of a second.
    for buffer, kind, mib in _BUFFER.findall("\n".join(line for line in log.split("\n") if "buffer size" in line)):
        # A compute buffer is reported again each time it is reserved; the others are parts of a sum.
        sizes[buffer, kind] = float(mib) + (0 if kind == "compute" else sizes[buffer, kind])
    uses: dict[str, DeviceUse] = defaultdict(DeviceUse)
    for (buffer, kind), mib in sizes.items():
        size = round(mib * MIB)
        if kind in ("model", "LoRA"):
            use = DeviceUse(weights_bytes=size)
        else:
            use = DeviceUse(compute_bytes=size) if kind in ("compute", "output") else DeviceUse(kv_bytes=size)
        uses[_device_of(buffer, gpus)] += use
    for buffer, mib in _EXPERT_CACHE.findall(log) if "MoE cache size" in log else ():
        uses[_device_of(buffer, gpus)] += DeviceUse(weights_bytes=round(float(mib) * MIB))
    for mib in _LAZY.findall(log):  # the engine counts the map of a table that stays on disk
        uses[CPU] += DeviceUse(weights_bytes=-int(mib) * MIB)
    return dict(uses)


def projector_buffers(log: str, device: str) -> dict[str, DeviceUse]:
    """Sum what a projector has taken, with its weights on `device`."""
    sizes = Counter({name: use.total_bytes for name, use in buffers(log, [device] if device != CPU else []).items()})
    if weights := re.search(r"model size: +([\d.]+) MiB", log):
        sizes[device] += round(float(weights[1]) * MIB)
    return {name: DeviceUse(projector_bytes=size) for name, size in sizes.items()}


def caches(log: str) -> list[CacheSize]:
    found = []
    layers = []
    for _, layer, mib, cells in _CACHE.findall(log):
        if layer:
            layers.append(int(layer))
        elif layers:
            found.append(CacheSize(tuple(layers), int(cells), round(float(mib) * MIB)))
            layers = []
    return found


def refused_flash_attention(log: str) -> bool:
    return "Flash Attention not supported" in log


def unused_tensors(log: str) -> frozenset[str]:
    return frozenset(re.findall(r"model has unused tensor (\S+)", log))
