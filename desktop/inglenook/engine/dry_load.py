"""Loads that allocate nothing, to learn what a real one would. These functions run in the probe."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from inglenook.engine import load_log, native
from inglenook.engine.handles import open_context, open_model
from inglenook.engine.load_log import CacheSize
from inglenook.engine.native import Backends, llama
from inglenook.engine.standin import standin
from inglenook.hardware.devices import CPU, Device
from inglenook.header import BadModelFile, Header
from inglenook.planner.params import DeviceUse, LoadParams
from inglenook.planner.profile import CacheProfile, Curve, ModelProfile, Placement, padded
from inglenook.planner.weights import weights_of
from inglenook.settings import KV_TYPES, KvType
from inglenook.tasks import Task


def list_devices(backends: Backends) -> list[Device]:
    return [native.describe_device(one) for one in (native.cpu_handle(), *native.gpu_handles(backends).values())]


def check_load(path: Path, params: LoadParams, backends: Backends) -> dict[str, DeviceUse]:
    with (
        native.captured_log() as log,
        open_model(path, path.name, params, backends, log, Task(), dry=True) as model,
    ):
        if llama.llama_vocab_type(llama.llama_model_get_vocab(model)) == llama.LLAMA_VOCAB_TYPE_NONE:
            raise BadModelFile(f"{path.name} has no tokenizer, so it cannot read text. Choose another file.")
        with open_context(model, path.name, params, log):
            return load_log.buffers(log.text, dict(params.gpus))


def _context_log(model: Any, name: str, params: LoadParams) -> str:
    with native.captured_log() as log, open_context(model, name, params, log):
        return log.text


def _placements(header: Header, gpus: tuple[str, ...], base: LoadParams) -> dict[Placement, LoadParams]:
    weights = weights_of(header)

    def spread(layers: int) -> tuple[tuple[str, int], ...]:
        shares = [(gpu, (layers + n) // len(gpus)) for n, gpu in enumerate(reversed(gpus))]
        return tuple(share for share in shares if share[1])

    if not gpus:
        return {"cpu": base}
    # With several layers on each side, each device runs every kind of layer that the model has.
    half = max(weights.layers // 2, min(len(gpus) + 1, weights.layers - 1))
    return {
        "cpu": base,
        "split": replace(base, gpus=spread(half), cpu_expert_layers=weights.expert_layers),
        "gpu": replace(base, gpus=spread(weights.layers)),
    }


def _cache_profiles(found: dict[int, list[CacheSize]], window: int) -> tuple[CacheProfile, ...]:
    contexts = tuple(sorted(found))
    profiles = []
    for sizes in zip(*(found[context] for context in contexts), strict=True):
        curve = Curve(contexts, tuple(size.size_bytes for size in sizes))
        if sizes[0].cells == sizes[-1].cells:
            profiles.append(CacheProfile(sizes[0].layers, curve, "recurrent"))
        else:
            limited = window and sizes[-1].cells < contexts[-1]
            profiles.append(CacheProfile(sizes[0].layers, curve, "window" if limited else "full"))
    return tuple(profiles)


def make_profile(
    header: Header, name: str, base: LoadParams, gpus: tuple[str, ...], backends: Backends, scratch: Path
) -> ModelProfile:
    trained = header.number("context_length")
    # Buffers grow in straight stretches, so a few points tell all. A sliding window adds a bend, found below.
    largest = padded(min(max(trained, 32768), 1 << 20))
    contexts = {256, 512, 2048, 8192, 32768, largest}
    caches: dict[KvType, tuple[CacheProfile, ...]] = {}
    compute: dict[KvType, dict[Placement, dict[str, Curve]]] = {}
    with standin(header, scratch) as path:
        for placement, params in _placements(header, gpus, base).items():
            with (
                native.captured_log() as log,
                open_model(path, name, params, backends, log, Task(), dry=True) as model,
            ):
                if placement == "cpu":
                    unused, window = load_log.unused_tensors(log.text), llama.llama_model_n_swa(model)
                    widest = load_log.caches(_context_log(model, name, replace(params, context=largest)))
                    contexts |= {cache.cells for cache in widest if cache.cells >= 256}
                points = tuple(sorted(contexts))
                for kv_type in KV_TYPES if placement == "cpu" else tuple(caches):
                    try:
                        logs = [_context_log(model, name, replace(params, context=c, kv_type=kv_type)) for c in points]
                    except BadModelFile:
                        if kv_type == "f16":
                            raise
                        caches.pop(kv_type, None)  # a quantized cache needs heads that divide into its blocks
                        continue
                    if placement == "cpu":
                        caches[kv_type] = _cache_profiles(
                            dict(zip(points, map(load_log.caches, logs), strict=True)), window
                        )
                    uses = [load_log.buffers(text, gpus) for text in logs]
                    compute.setdefault(kv_type, {})[placement] = {
                        device: Curve(points, tuple(use.get(device, DeviceUse()).compute_bytes for use in uses))
                        for device in (CPU, *dict(params.gpus))
                    }
    heads = _most(header, "attention.head_count") or 1
    return ModelProfile(
        layers=header.number("block_count") + 1,
        trained_context=trained,
        vocabulary_size=header.vocabulary_size,
        heads_per_kv_head=heads / (_most(header, "attention.head_count_kv") or heads),
        sequences=base.sequences,
        caches=caches,
        compute=compute,
        unused_tensors=unused,
    )


def _most(header: Header, name: str) -> int:
    """Some models give a number for each layer."""
    value = header.metadata.get(f"{header.architecture}.{name}")
    return max(value, default=0) if isinstance(value, list) else header.number(name)
