"""Where an embedding model goes: on a GPU that has room beside the loaded models, or else in RAM."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from inglenook.engine.llama.handles import CardFull
from inglenook.gguf_format.header import Header
from inglenook.hardware.devices import CPU
from inglenook.models.names import is_reranker
from inglenook.planner.params import DeviceUse, LoadParams
from inglenook.planner.plans import Machine

# A text is read in one batch, whose buffers grow with the square of its length.
MAX_EMBEDDING_TOKENS = 2048
_TEXTS_IN_A_BATCH = 32

DryLoad = Callable[[LoadParams], Mapping[str, DeviceUse]]


@dataclass(frozen=True)
class EmbeddingPlan:
    params: LoadParams
    ram_bytes: int


def _weights_bytes(header: Header) -> int:
    return sum(tensor.size_bytes for tensor in header.tensors)


def in_ram(header: Header, threads: int, dry_load: DryLoad) -> EmbeddingPlan:
    tokens = min(header.number("context_length") or MAX_EMBEDDING_TOKENS, MAX_EMBEDDING_TOKENS)
    sequences = min(_TEXTS_IN_A_BATCH, tokens)
    params = LoadParams(
        tokens, threads=threads, sequences=sequences, batch=tokens, embeds=True, ranks=is_reranker(header)
    )
    return EmbeddingPlan(params, _weights_bytes(header) + dry_load(params)[CPU].total_bytes)


def on_gpus(
    header: Header, base: LoadParams, machine: Machine, reserved_bytes: Mapping[str, int], dry_load: DryLoad
) -> Iterator[LoadParams]:
    """Yield the placements that evict nothing, the fastest first. An RPC worker is left to the chat model."""
    weights_bytes = _weights_bytes(header)
    ram_bytes = machine.ram.budget_bytes - reserved_bytes.get(CPU, 0)
    for gpu in machine.gpus[: machine.fast_gpus]:
        room_bytes = gpu.budget_bytes - reserved_bytes.get(gpu.name, 0)
        if gpu.shares_ram:
            room_bytes = min(room_bytes, ram_bytes)
        if gpu.is_remote or room_bytes < weights_bytes:
            continue
        layers = header.number("block_count") + 1
        params = replace(base, gpus=((gpu.name, layers),), context=MAX_EMBEDDING_TOKENS, batch=MAX_EMBEDDING_TOKENS)
        try:
            buffers = dry_load(params)
        except CardFull:
            continue
        fits_ram = buffers.get(CPU, DeviceUse()).total_bytes <= ram_bytes
        if fits_ram and weights_bytes + buffers.get(gpu.name, DeviceUse()).total_bytes <= room_bytes:
            yield params
