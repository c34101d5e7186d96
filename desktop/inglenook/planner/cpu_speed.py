"""A CPU's throughput, from what one core can do and what the memory delivers to all of them."""

import functools
from collections.abc import Collection
from dataclasses import dataclass, replace

from inglenook.config.settings import KV_TYPES, KvType
from inglenook.gguf_format.quants import TENSOR_TYPES
from inglenook.planner.throughput import Attention, Kernel, Throughput
from inglenook_resources import table

# Measured by benchmarks/predicted_speed.py on an AMD EPYC.
_LAYER_S = 120e-6  # on the core of cpu-kernels.csv: a layer's small operations, and the threads' waits for each other
_SAMPLING_S = 5e-9
_PREFILL_OVERHEAD = 1.2  # the same, in a prompt
# The core of cpu-kernels.csv reads memory this fast.
_USUAL_READ_BYTES_PER_S = 19.5e9
# Desktop CPUs in published runs reach about this share of their memory's stated bandwidth.
_REACHED_SHARE = 0.7


@dataclass(frozen=True)
class CpuTiming:
    kernels: dict[str, Kernel]  # on one core, by tensor type
    attention: dict[KvType, Attention]  # on one core
    read_bytes_per_s: float  # with every thread
    rough: bool = False


@functools.cache
def _usual_core() -> CpuTiming:
    kernels = {
        row["operation"]: Kernel(1e-9 / float(row["decode_gbs"]), 1e-9 / float(row["prefill_gbs"] or "inf"))
        for row in table("cpu-kernels.csv")
    }
    attention = {
        kv: Attention(
            kernels.pop(f"narrow {kv}"), kernels.pop(f"wide {kv}"), kernels.pop(f"read {kv}").decode_s_per_byte
        )
        for kv in KV_TYPES
    }
    return CpuTiming(kernels, attention, 0, rough=True)


def _usual_core_at(speed: float, read_bytes_per_s: float) -> CpuTiming:
    usual = _usual_core()
    return replace(
        usual,
        kernels={kind: kernel.scaled(1 / speed, 1 / speed) for kind, kernel in usual.kernels.items()},
        attention={kv_type: cost.scaled(1 / speed, 1 / speed) for kv_type, cost in usual.attention.items()},
        read_bytes_per_s=read_bytes_per_s,
    )


def prior_timing(features: Collection[str], core_read_bytes_per_s: float) -> CpuTiming:
    """Guess from the processor's instructions and a short reading of memory, until there is a timing."""
    read_bytes_per_s = core_read_bytes_per_s or _USUAL_READ_BYTES_PER_S
    # A core that reads memory faster is usually a newer one, and faster at arithmetic too.
    speed = min(max((read_bytes_per_s / _USUAL_READ_BYTES_PER_S) ** 0.5, 0.6), 1.4)
    if "AVX512" in features:
        speed *= 1.2
    elif not {"AVX2", "NEON"} & set(features):
        speed *= 0.4
    # On most desktops and laptops, one core can draw about half of the memory's bandwidth.
    return _usual_core_at(speed, 2 * read_bytes_per_s)


def described_timing(bandwidth_gbs: float) -> CpuTiming:
    """Describe an ordinary processor on memory with this stated bandwidth."""
    return _usual_core_at(1, _REACHED_SHARE * bandwidth_gbs * 1e9)


def usual_cores(bandwidth_gbs: float) -> int:
    """Count the cores that usually come with such memory: enough to keep it busy."""
    return max(4, round(bandwidth_gbs / 11))


def _layer_s(timing: CpuTiming) -> float:
    """The small operations are f32 arithmetic. They gain less than a matrix from wide vectors, hence the limits."""
    usual = _usual_core().kernels["f32"]
    slowness = timing.kernels.get("f32", usual).prefill_s_per_byte / usual.prefill_s_per_byte
    return _LAYER_S * min(max(slowness, 0.6), 1.5)


def throughput_of_cpu(timing: CpuTiming, threads: int) -> Throughput:
    """Arithmetic divides among the cores. Decoding also cannot outrun the memory."""
    kernels = {
        kind: Kernel(
            max(kernel.decode_s_per_byte / threads, 1 / timing.read_bytes_per_s),
            kernel.prefill_s_per_byte * _PREFILL_OVERHEAD / threads,
        )
        for kind, kernel in timing.kernels.items()
    }
    attention = {}
    for kv_type, cost in timing.attention.items():
        stored = (
            TENSOR_TYPES[kv_type].block_bytes / TENSOR_TYPES[kv_type].block_values / TENSOR_TYPES["f16"].block_bytes
        )
        read_s_per_byte = max(cost.read_s_per_byte / threads, stored / timing.read_bytes_per_s)
        attention[kv_type] = replace(
            cost.scaled(1 / threads, _PREFILL_OVERHEAD / threads), read_s_per_byte=read_s_per_byte
        )
    return Throughput(
        _layer_s(timing),
        kernels["q8_0"],
        attention=attention,
        kernels=kernels,
        sampling_s=_SAMPLING_S,
        rough=timing.rough,
    )
