"""How long a device takes over each kind of work."""

import functools
import math
import re
from dataclasses import KW_ONLY, dataclass, field, replace

from inglenook.config.settings import KV_TYPES, KvType
from inglenook.gguf_format.quants import TENSOR_TYPES
from inglenook_resources import table

NARROW_HEAD = 64
WIDE_HEAD = 256


@dataclass(frozen=True)
class Kernel:
    """The cost of one of the engine's operations, for each byte that a token goes over."""

    decode_s_per_byte: float
    prefill_s_per_byte: float

    def scaled(self, decode: float, prefill: float) -> "Kernel":
        return Kernel(self.decode_s_per_byte * decode, self.prefill_s_per_byte * prefill)

    def at_most(self, other: "Kernel") -> "Kernel":
        return Kernel(
            min(self.decode_s_per_byte, other.decode_s_per_byte), min(self.prefill_s_per_byte, other.prefill_s_per_byte)
        )


@dataclass(frozen=True)
class Attention:
    """Attention's arithmetic, for each query head and each byte that the cache would take as f16."""

    narrow: Kernel = Kernel(0, 0)  # with heads of NARROW_HEAD numbers
    wide: Kernel = Kernel(0, 0)
    read_s_per_byte: float = 0  # a CPU's one pass over the cache in decode, however many heads share it

    def at(self, head_size: int) -> Kernel:
        """Each cell has a fixed cost, which a wider head spreads over more bytes."""
        narrowness = (1 / max(head_size, NARROW_HEAD) - 1 / WIDE_HEAD) / (1 / NARROW_HEAD - 1 / WIDE_HEAD)
        narrowness = max(0, narrowness)
        narrow = self.narrow.scaled(narrowness, narrowness)
        wide = self.wide.scaled(1 - narrowness, 1 - narrowness)
        return Kernel(
            narrow.decode_s_per_byte + wide.decode_s_per_byte, narrow.prefill_s_per_byte + wide.prefill_s_per_byte
        )

    def decode_s_per_byte(self, head_size: int, heads_per_kv_head: float) -> float:
        """Arithmetic overlaps with reading. This sum of squares fits timings of 1 to 16 heads to about 15%."""
        return math.hypot(self.read_s_per_byte, heads_per_kv_head * self.at(head_size).decode_s_per_byte)

    def prefill_s_per_byte(self, head_size: int, heads_per_kv_head: float) -> float:
        return heads_per_kv_head * self.at(head_size).prefill_s_per_byte

    def scaled(self, decode: float, prefill: float) -> "Attention":
        narrow, wide = self.narrow.scaled(decode, prefill), self.wide.scaled(decode, prefill)
        return Attention(narrow, wide, self.read_s_per_byte * decode)

    def at_most(self, other: "Attention") -> "Attention":
        read_s_per_byte = min(self.read_s_per_byte, other.read_s_per_byte)
        return Attention(self.narrow.at_most(other.narrow), self.wide.at_most(other.wide), read_s_per_byte)


@dataclass(frozen=True)
class Throughput:
    layer_s: float  # the fixed cost of a token, for each layer
    kernel: Kernel  # matrix multiplication, for any tensor type that `kernels` lacks
    _: KW_ONLY
    kv_s_per_byte: float = 0  # reading the cache, which bounds a GPU
    attention: dict[KvType, Attention] = field(default_factory=dict)
    kernels: dict[str, Kernel] = field(default_factory=dict)
    sampling_s: float = 0  # picking the token, for each entry of the vocabulary
    upload_s_per_byte: float = 0  # of weights from RAM, for a GPU that computes a prompt's batches on them
    learnt: float = 1  # the factor by which real replies have corrected the decode times
    timing_id: str = ""  # what replies taught about one timing does not hold for the next
    rough: bool = False  # a prior, or a timing that other programs may have disturbed

    def kernel_for(self, tensor_type: str) -> Kernel:
        return self.kernels.get(tensor_type, self.kernel)

    def attention_for(self, kv_type: KvType) -> Attention:
        return self.attention.get(kv_type, Attention())

    def slowed(self, factor: float) -> "Throughput":
        """Stretch the time of decoding."""
        return replace(
            self,
            layer_s=self.layer_s * factor,
            kernel=self.kernel.scaled(factor, 1),
            kv_s_per_byte=self.kv_s_per_byte * factor,
            attention={kv_type: cost.scaled(factor, 1) for kv_type, cost in self.attention.items()},
            kernels={kind: kernel.scaled(factor, 1) for kind, kernel in self.kernels.items()},
            sampling_s=self.sampling_s * factor,
            learnt=self.learnt * factor,
        )

    def at_least(self, other: "Throughput") -> "Throughput":
        """Return a throughput that is nowhere slower than this one or `other`."""
        kinds = self.kernels.keys() | other.kernels.keys()
        return replace(
            self,
            layer_s=min(self.layer_s, other.layer_s),
            kernel=self.kernel.at_most(other.kernel),
            kv_s_per_byte=min(self.kv_s_per_byte, other.kv_s_per_byte),
            attention={kv: self.attention_for(kv).at_most(other.attention_for(kv)) for kv in KV_TYPES},
            kernels={kind: self.kernel_for(kind).at_most(other.kernel_for(kind)) for kind in kinds},
        )


# Fitted by benchmarks/published_speeds.py: seconds a layer, then how many times longer than the bandwidth
# allows the weights and the cache take.
GPU_FIT = (0.000117, 1.112, 1.345)
APPLE_FIT = (0.000162, 1.232, 2.143)
# Multiplications a second in a prompt, for each byte a second of bandwidth. This is about the middle of the
# same rows, and rough: prefill is bound by arithmetic.
_GPU_PREFILL = 36
_APPLE_PREFILL = 10
_UPLOAD_BYTES_PER_S = 12e9  # PCIe 3.0 x16, or 4.0 x8


@dataclass(frozen=True)
class GpuTiming:
    read_bytes_per_s: float
    multiplications_per_s: float


def throughput_from_bandwidth(bandwidth_gbs: float, label: str = "", multiplications_per_s: float = 0) -> Throughput:
    is_apple = label.startswith("Apple")
    layer_s, weights, cache = APPLE_FIT if is_apple else GPU_FIT
    byte_s = 1 / (bandwidth_gbs * 1e9)
    if multiplications_per_s:
        multiplication_s = 1 / multiplications_per_s
    else:
        multiplication_s = byte_s / (_APPLE_PREFILL if is_apple else _GPU_PREFILL)
    kernels = {
        name: Kernel(weights * byte_s, multiplication_s * kind.block_values / kind.block_bytes)
        for name, kind in TENSOR_TYPES.items()
    }
    attending = Kernel(0, multiplication_s / TENSOR_TYPES["f16"].block_bytes)
    attention = dict.fromkeys(KV_TYPES, Attention(attending, attending))
    return Throughput(
        layer_s,
        kernels["q4_K"],
        kv_s_per_byte=cache * byte_s,
        attention=attention,
        kernels=kernels,
        upload_s_per_byte=1 / _UPLOAD_BYTES_PER_S,
    )


def throughput_of_gpu(timing: GpuTiming, label: str) -> Throughput:
    """A timed kernel already falls short of the memory's bandwidth, as the published runs do."""
    shortfall = (APPLE_FIT if label.startswith("Apple") else GPU_FIT)[1]
    return throughput_from_bandwidth(timing.read_bytes_per_s * shortfall / 1e9, label, timing.multiplications_per_s)


def prior_gpu_throughput(label: str, shared_ram_bytes_per_s: float | None) -> Throughput:
    """Stand in for a timing of a GPU that the table lacks. An integrated one may well be slower than the CPU."""
    if label.startswith("Apple"):
        bandwidth_gbs = 120.0
    elif shared_ram_bytes_per_s:
        bandwidth_gbs = shared_ram_bytes_per_s / 2e9
    else:
        bandwidth_gbs = 200.0
    return replace(throughput_from_bandwidth(bandwidth_gbs, label), rough=True)


@functools.cache
def known_bandwidth_gbs(label: str) -> float | None:
    if re.search(r"(?i)laptop|mobile|max-q", label):  # the desktop card's name, on far slower memory
        return None
    rows = [row for row in table("gpu-bandwidth.csv") if re.search(rf"(?i)\b{row['name']}\b", label)]
    return float(max(rows, key=lambda row: len(row["name"]))["bandwidth_gbs"]) if rows else None
