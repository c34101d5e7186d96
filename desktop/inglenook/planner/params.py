"""How a model is to be loaded, and the memory that this takes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import PurePath

from inglenook.base.units import MIB
from inglenook.config.settings import KvType
from inglenook.gguf_format.drafters import DrafterKind
from inglenook.gguf_format.header import MAX_LAYERS
from inglenook.hardware.devices import CPU

BATCH_TOKENS = 512
LARGE_BATCH_TOKENS = 2048  # for experts in RAM beside a GPU
# Sliding-window and recurrent models keep copies of their state in RAM, to go back to.
MAX_CHECKPOINTS = 8
CHECKPOINT_BYTES = 512 * MIB
MAX_DRAFT_TOKENS = 15
_LEAST_IMAGE_LIMIT = 64
MTP_WINDOW = 1024  # the tokens that a multi-token-prediction layer attends to
DRAFTER_WINDOW = 4096  # the same for a drafter that comes as a file
DRAFTER_BATCH = 32  # it computes this many tokens at once, since EAGLE-3 gives logits for every one
_STEPWISE_DRAFT_TOKENS = 3
_CPU_BLOCK_DRAFT_TOKENS = 7


@dataclass(frozen=True)
class Tuning:
    """What was measured to be fastest for one model on this machine."""

    threads: int = 0  # 0 is one for each core
    prompt_threads: int = 0
    batch: int = BATCH_TOKENS
    flash_attention: bool | None = None


@dataclass(frozen=True)
class GpuOptions:
    """What a timing showed to make one model faster on this machine's GPU."""

    caches_experts: bool = False
    samples_on_back_end: bool = False


@dataclass(frozen=True)
class LoadParams:
    context: int
    kv_type: KvType = "f16"
    # Each GPU's name and count of layers, from the first offloaded layer to the output, which counts as one.
    gpus: tuple[tuple[str, int], ...] = ()
    cpu_expert_layers: int = 0  # the experts of this many layers, from the first, stay in RAM
    has_feed_forward_apart: bool = False  # in a dense model, those layers' feed-forward weights do
    expert_cache_bytes: int = 0  # on the GPU, for the experts in RAM that are used most
    threads: int = 1
    prompt_threads: int = 0  # 0 is as many as for an answer
    sequences: int = 1
    batch: int = BATCH_TOKENS
    flash_attention: bool | None = None  # None leaves it to the engine
    mapped: bool = False  # use the weights where the file is mapped: on Metal, and for a model that exceeds RAM
    maps_where_it_can: bool = False  # map the weights that need no repacking, which is sooner than reading them
    embeds: bool = False
    ranks: bool = False  # it embeds a query with a text, and gives their score
    checkpoint_bytes: int = CHECKPOINT_BYTES  # of all sequences together
    lazy_embeddings: bool = False  # a large table of per-layer embeddings stays on disk
    rollback_tokens: int = 0  # recurrent layers keep this many earlier states, to take draft tokens back
    mtp: bool = False  # load the model's own multi-token-prediction layer, and give it hidden states
    is_mtp_head: bool = False  # this is the context of that layer

    @property
    def of_mtp_head(self) -> "LoadParams":
        """Its cache holds a window and a draft. A catch-up reads many tokens, in small batches for small buffers."""
        head = replace(self, context=MTP_WINDOW + 256, sequences=1, batch=64, rollback_tokens=0, is_mtp_head=True)
        return replace(head, expert_cache_bytes=0)

    @property
    def gpu_layers(self) -> int:
        return sum(layers for _, layers in self.gpus)

    @property
    def streams_experts(self) -> bool:
        """Each batch of a prompt uploads the experts in RAM to a GPU, so a small one costs nearly as much."""
        return bool(self.gpus and self.cpu_expert_layers)


@dataclass(frozen=True)
class DrafterParams:
    """How a drafter that comes as a file of its own is to be loaded."""

    file: str
    kind: DrafterKind
    device: str = CPU

    @property
    def name(self) -> str:
        return PurePath(self.file).name

    @property
    def shares_cache(self) -> bool:
        return self.kind == "assistant"

    def load_params(self, model: LoadParams) -> LoadParams:
        """Derive the drafter's own from those of its model."""
        is_mtp = self.kind in ("mtp", "assistant")
        gpus = () if self.device == CPU else ((self.device, MAX_LAYERS),)
        own = replace(model, gpus=gpus, cpu_expert_layers=0, lazy_embeddings=False, rollback_tokens=0)
        own = replace(own, expert_cache_bytes=0)
        own = replace(own, mtp=is_mtp, is_mtp_head=is_mtp)
        return own if self.shares_cache else replace(own, context=DRAFTER_WINDOW + 256, sequences=1, kv_type="f16")

    def max_tokens(self, model: LoadParams) -> int:
        """Every draft is computed to this length. DFlash writes a block at once, and the others token by token."""
        block_tokens = _CPU_BLOCK_DRAFT_TOKENS if self.device == CPU else MAX_DRAFT_TOKENS
        tokens = block_tokens if self.kind == "dflash" else _STEPWISE_DRAFT_TOKENS
        return min(tokens, model.rollback_tokens or tokens)


@dataclass(frozen=True)
class ProjectorParams:
    """How the projector, which turns an image into something that the model reads, is to be loaded."""

    file: str
    device: str
    max_tokens: int  # of one image; -1 leaves it to the projector
    pixels_per_token: int = 0  # of a projector that would enlarge any image to its limit, and should not

    def max_tokens_for(self, pixels: int) -> int:
        """A limit of its own keeps an image from being enlarged. Each costs a reload, so they are powers of two."""
        if not self.pixels_per_token:
            return self.max_tokens
        return min(self.max_tokens, max(_LEAST_IMAGE_LIMIT, 1 << ((pixels - 1) // self.pixels_per_token).bit_length()))


@dataclass(frozen=True)
class DeviceUse:
    weights_bytes: int = 0
    kv_bytes: int = 0  # with recurrent state
    compute_bytes: int = 0
    projector_bytes: int = 0  # its weights and buffers, from the first image on
    drafter_bytes: int = 0  # its weights, cache and buffers

    @property
    def total_bytes(self) -> int:
        return self.weights_bytes + self.kv_bytes + self.compute_bytes + self.projector_bytes + self.drafter_bytes

    def __add__(self, other: "DeviceUse") -> "DeviceUse":
        return DeviceUse(
            self.weights_bytes + other.weights_bytes,
            self.kv_bytes + other.kv_bytes,
            self.compute_bytes + other.compute_bytes,
            self.projector_bytes + other.projector_bytes,
            self.drafter_bytes + other.drafter_bytes,
        )


def summed(*uses: Mapping[str, DeviceUse]) -> dict[str, DeviceUse]:
    """Add up each device's memory."""
    devices = dict.fromkeys(device for one in uses for device in one)
    return {device: sum((one.get(device, DeviceUse()) for one in uses), DeviceUse()) for device in devices}
