"""What goes into a plan, and what comes out."""

from dataclasses import dataclass
from functools import cached_property

from inglenook.base.units import GIB, MIB
from inglenook.config.settings import KvType, Preference
from inglenook.hardware.devices import CPU
from inglenook.hardware.machine import Memory
from inglenook.planner.model.weights import Weights
from inglenook.planner.params import DeviceUse, DrafterParams, LoadParams, ProjectorParams
from inglenook.planner.throughput import Throughput

# Over a whole chat, about this many tokens are read for each that is written.
PROMPT_TOKENS_PER_TOKEN = 2
# A GPU is passed over only if it takes this many times as long as the CPU.
_CLEARLY_SLOWER = 1.15


@dataclass(frozen=True)
class DeviceBudget:
    """A device's memory, as far as a model may have it."""

    name: str
    label: str
    memory: Memory  # what a model about to be unloaded holds counts as free
    throughput: Throughput
    cap_bytes: int | None = None
    shares_ram: bool = False
    reserved_bytes: int = 0  # for a draft model or an embedding model beside this one
    own_bytes: int = 0  # of a GPU that shares the RAM: what the firmware has set aside for it, outside the RAM

    @property
    def is_gpu(self) -> bool:
        return self.name != CPU

    @property
    def is_remote(self) -> bool:
        return self.name.startswith("RPC")

    @property
    def is_metal(self) -> bool:
        return self.name.startswith("MTL") and self.shares_ram

    @property
    def limit_bytes(self) -> int:
        free = self.memory.free_bytes
        return free if self.cap_bytes is None else min(free, self.cap_bytes)

    @property
    def margin_bytes(self) -> int:
        """Left for the desktop, our own error, and the scratch pool that a card's driver takes as it computes."""
        if not self.is_gpu:
            return min(GIB, self.limit_bytes * 8 // 100)
        if self.shares_ram:
            return min(512 * MIB, self.limit_bytes * 8 // 100)
        size = self.memory.total_bytes if self.cap_bytes is None else min(self.memory.total_bytes, self.cap_bytes)
        return min(GIB, size // 8)

    @cached_property
    def budget_bytes(self) -> int:
        return max(0, self.limit_bytes - self.margin_bytes - self.reserved_bytes)


@dataclass(frozen=True)
class Machine:
    ram: DeviceBudget
    gpus: tuple[DeviceBudget, ...] = ()  # the fastest first
    threads: int = 1
    prompt_threads: int = 0
    repacked_types: frozenset[str] = frozenset()  # the engine rearranges these in RAM, so a tied output is a copy

    @cached_property
    def fast_gpus(self) -> int:
        """Count the GPUs that are worth filling. The rest take only what the RAM cannot hold."""

        def turn_s(device: DeviceBudget) -> float:
            kernel = device.throughput.kernel_for("q4_K")
            return kernel.decode_s_per_byte + PROMPT_TOKENS_PER_TOKEN * kernel.prefill_s_per_byte

        # A worker's speed is not known, and the user asked for it.
        worthy = [gpu.is_remote or turn_s(gpu) <= _CLEARLY_SLOWER * turn_s(self.ram) for gpu in self.gpus]
        return max((number + 1 for number, is_worthy in enumerate(worthy) if is_worthy), default=0)


@dataclass(frozen=True)
class LoadConstraints:
    """Whatever is not None is kept, and the rest is solved around it."""

    context: int | None = None
    kv_type: KvType | None = None
    gpu_layers: int | None = None
    cpu_expert_layers: int | None = None
    preference: Preference = "balanced"


@dataclass(frozen=True)
class Candidate:
    """One file that could be loaded."""

    file: str
    quant: str
    size_bytes: int
    weights: Weights
    loss: float
    approximate: bool = False  # sized from another file's header


@dataclass(frozen=True)
class DevicePlan:
    budget: DeviceBudget
    use: DeviceUse
    # In RAM: the tokenizer, checkpoints, and what is put on a GPU that shares the RAM.
    other_bytes: int = 0
    layers: range = range(0)

    @property
    def spare_bytes(self) -> int:
        return self.budget.budget_bytes - self.use.total_bytes - self.other_bytes

    @property
    def missing_bytes(self) -> int:
        return max(0, -self.spare_bytes)

    @property
    def shared_bytes(self) -> int:
        """What a GPU takes out of the RAM."""
        return max(0, self.use.total_bytes - self.budget.own_bytes) if self.budget.shares_ram else 0


@dataclass(frozen=True)
class Speed:
    decode_tps: float  # early in a chat, unless another depth was asked for
    low_tps: float
    high_tps: float
    typical_tps: float  # a few exchanges into a chat
    deep_tps: float  # with the context half full
    prefill_tps: float
    rough: bool = False  # a device has not been timed yet, or only beside other programs


@dataclass(frozen=True)
class Plan:
    candidate: Candidate
    params: LoadParams
    devices: tuple[DevicePlan, ...]  # RAM, then every GPU
    speed: Speed
    score: float
    approximate: bool
    projector: ProjectorParams | None = None  # None if the model has none, or there is no room for it
    drafter: DrafterParams | None = None  # likewise

    @property
    def missing_bytes(self) -> int:
        return sum(device.missing_bytes for device in self.devices)

    @property
    def fits(self) -> bool:
        return not self.missing_bytes
