"""A model's profile, from dry loads at several placements and contexts. These functions run in the probe."""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from inglenook.base.tasks import Stage, Task
from inglenook.base.units import GIB, MIB
from inglenook.config.settings import KV_TYPES, KvType
from inglenook.engine.llama import load_log, native
from inglenook.engine.llama.handles import open_context, open_model
from inglenook.engine.llama.native import Backends, llama
from inglenook.engine.probe.stub_gguf import stub_gguf
from inglenook.gguf_format.header import BadModelFile, Header
from inglenook.hardware.devices import CPU
from inglenook.planner.model.profile import (
    ON_CPU,
    ON_GPU,
    ON_GPUS,
    SPLIT,
    CacheProfile,
    Curve,
    ModelProfile,
    padded,
    split_placement,
)
from inglenook.planner.model.weights import Weights, weights_of
from inglenook.planner.params import DeviceUse, LoadParams

# A curve of compute buffers gets more points until it is right to within this share of the device's weights.
_TOLERANCE = 0.01
_MOST_POINTS = 14
# Each dry load takes a tenth of a second for a large model, whose weights dwarf the differences between splits.
_SMALL_MODEL_BYTES = 2 * GIB

ContextLog = Callable[[KvType, int], str]
Curves = dict[str, dict[str, Curve]]  # by placement, then by device


@dataclass(frozen=True)
class Setup:
    header: Header
    name: str
    base: LoadParams
    gpus: tuple[str, ...]
    backends: Backends
    experts_in_ram: bool = False


@contextmanager
def _opened(path: Path, setup: Setup, params: LoadParams) -> Iterator[tuple[Any, str, ContextLog]]:
    """Yield the model, the log of its load, and a function that gives the log of a context."""
    with (
        native.captured_log() as model_log,
        open_model(path, setup.name, params, setup.backends, model_log, Task(), dry=True) as model,
    ):

        @functools.cache
        def context_log(kv_type: KvType, context: int) -> str:
            flash_attention = params.flash_attention if kv_type == "f16" else None
            typed = replace(params, context=context, kv_type=kv_type, flash_attention=flash_attention)
            with native.captured_log() as log, open_context(model, setup.name, typed, log):
                return log.text

        yield model, model_log.text, context_log


def _usable(context_log: ContextLog, kv_type: KvType, context: int) -> bool:
    try:
        context_log(kv_type, context)
    except BadModelFile:
        if kv_type == "f16":  # the others need heads that divide into their blocks
            raise
        return False
    return True


def _cache_profiles(contexts: tuple[int, ...], logs: list[str], window: int) -> tuple[CacheProfile, ...]:
    profiles = []
    for sizes in zip(*map(load_log.caches, logs), strict=True):
        curve = Curve(contexts, tuple(size.size_bytes for size in sizes))
        if sizes[0].cells == sizes[-1].cells:
            profiles.append(CacheProfile(sizes[0].layers, curve, "recurrent"))
        else:
            limited = window and sizes[-1].cells < contexts[-1]
            profiles.append(CacheProfile(sizes[0].layers, curve, "window" if limited else "full"))
    return tuple(profiles)


def _layer_kinds(header: Header, caches: tuple[CacheProfile, ...], layers: int) -> tuple[int, ...]:
    traits: list[set[object]] = [set() for _ in range(layers)]
    for tensor in header.tensors:
        if tensor.layer is not None and tensor.layer < layers - 1:
            traits[tensor.layer].add((re.sub(r"^blk\.\d+", "", tensor.name), tensor.shape))
    for cache in caches:
        for layer in cache.layers:
            traits[layer].add(cache.kind)
    return tuple(traits.index(one) for one in traits)


def _is_small(weights: Weights) -> bool:
    return weights.dense[-1] + weights.experts[-1] < _SMALL_MODEL_BYTES


def _splits(setup: Setup, weights: Weights, kinds: tuple[int, ...]) -> dict[str, LoadParams]:
    """Give an example of each kind of split on a single GPU whose buffers could matter beside the weights."""
    layers = weights.layers
    experts = weights.expert_layers
    is_small = _is_small(weights)
    offloads = []
    if experts and (setup.experts_in_ram or is_small):
        offloads.append((layers, (weights.expert_span.start + experts + 1) // 2))
    if experts and is_small:
        offloads.append((layers, experts))
    if is_small and not setup.experts_in_ram:
        offloads += [(count, 0) for count in range(layers - 1, 0, -1)]
    examples: dict[str, LoadParams] = {}
    for gpu_layers, cpu_expert_layers in offloads:
        params = replace(setup.base, gpus=((setup.gpus[0], gpu_layers),), cpu_expert_layers=cpu_expert_layers)
        examples.setdefault(split_placement(kinds, weights.expert_span, gpu_layers, cpu_expert_layers), params)
    return examples


def _gpu_placements(setup: Setup, weights: Weights, kinds: tuple[int, ...]) -> Iterator[tuple[str, LoadParams]]:
    gpus = setup.gpus
    base = setup.base

    def spread(layers: int) -> tuple[tuple[str, int], ...]:
        shares = [(gpu, (layers + n) // len(gpus)) for n, gpu in enumerate(reversed(gpus))]
        return tuple(share for share in shares if share[1])

    for gpu in gpus:
        yield ON_GPU, replace(base, gpus=((gpu, weights.layers),))
    if gpus:
        # With several layers on each side, each device runs every kind of layer that the model has.
        half = max(weights.layers // 2, min(len(gpus) + 1, weights.layers - 1))
        yield SPLIT, replace(base, gpus=spread(half), cpu_expert_layers=weights.expert_layers)
    if len(gpus) == 1:
        yield from _splits(setup, weights, kinds).items()
    elif gpus:
        yield ON_GPUS, replace(base, gpus=spread(weights.layers))


def _compute_curves(
    log_at: Callable[[int], str], params: LoadParams, weights: Weights, contexts: tuple[int, ...]
) -> dict[str, Curve]:
    """Buffers grow in straight stretches, but bend and jump where the allocator packs them anew.

    So each stretch is halved for as long as its middle lies off the line.
    """
    gpus = dict(params.gpus)
    first = weights.layers - params.gpu_layers
    in_ram = weights.dense[first] + weights.experts[max(first, params.cpu_expert_layers)]
    on_gpus = weights.dense[-1] + weights.experts[-1] - in_ram
    # The curve also serves plans that keep the experts of only one layer in RAM.
    one_layer = weights.expert_span.start + 1 if params.cpu_expert_layers else 0
    least_in_ram = weights.input_bytes + weights.dense[first] + weights.experts[max(first, one_layer)]
    tolerances = {CPU: least_in_ram} | dict.fromkeys(gpus, on_gpus / max(1, len(gpus)))

    def size(device: str, context: int) -> int:
        return load_log.buffers(log_at(context), gpus).get(device, DeviceUse()).compute_bytes

    def is_off_the_line(device: str, ends: tuple[int, int], middle: int) -> bool:
        line = Curve(ends, (size(device, ends[0]), size(device, ends[1])))
        return abs(line.at(middle) - size(device, middle)) > max(MIB / 2, _TOLERANCE * tolerances[device] / 2)

    points = set(contexts)
    stretches = list(itertools.pairwise(contexts))
    most_points = _MOST_POINTS if _is_small(weights) or params.cpu_expert_layers else _MOST_POINTS // 2
    while stretches and len(points) < most_points:
        low, high = stretches.pop(0)
        middle = padded(round((low * high) ** 0.5))
        if low < middle < high:
            points.add(middle)
            if any(is_off_the_line(device, (low, high), middle) for device in tolerances):
                stretches += [(low, middle), (middle, high)]
    ordered = tuple(sorted(points))
    return {device: Curve(ordered, tuple(size(device, context) for context in ordered)) for device in tolerances}


def _shifted(curve: Curve, plain: Curve, quantized: Curve) -> Curve:
    """Add to an f16 cache's buffers what a quantized cache was seen to add elsewhere."""
    points = zip(curve.contexts, curve.sizes_bytes, strict=True)
    return Curve(curve.contexts, tuple(size + quantized.at(at) - plain.at(at) for at, size in points))


def _quantized_curves(plain: Curves, asked: Curves) -> Curves:
    """A large model's quantized cache is sized only with all of it on one device, which halves the dry loads."""

    def on_split(device: str, curve: Curve) -> Curve:
        whole = ON_CPU if device == CPU else ON_GPU
        return _shifted(curve, plain[whole][device], asked[whole][device])

    return {
        placement: asked.get(placement) or {device: on_split(device, curve) for device, curve in curves.items()}
        for placement, curves in plain.items()
    }


def make_profile(setup: Setup, scratch: Path, task: Task) -> ModelProfile:
    header = setup.header
    base = setup.base
    trained = header.number("context_length")
    largest = padded(min(max(trained, 32768), 1 << 20))
    plain: Curves = defaultdict(dict)
    quantized: Curves = defaultdict(dict)

    def add_curves(placement: str, params: LoadParams, context_log: ContextLog) -> None:
        def curves(kv_type: KvType) -> dict[str, Curve]:
            return _compute_curves(functools.partial(context_log, kv_type), params, weights, (512, 8192, largest))

        plain[placement] |= curves("f16")
        if placement in (ON_CPU, ON_GPU):
            for kv_type in list(caches):
                if not _usable(context_log, kv_type, largest):
                    del caches[kv_type]
        others = [kv_type for kv_type in caches if kv_type != "f16"]
        if others and (placement in (ON_CPU, ON_GPU) or _is_small(weights)):
            quantized[placement] |= curves(others[0])  # both quantized caches run the same graph

    with stub_gguf(header, scratch) as path:
        with _opened(path, setup, base) as (model, model_log, context_log):
            unused = load_log.unused_tensors(model_log)
            window = llama.llama_model_n_swa(model)
            weights = weights_of(header, unused)
            # A cache grows in a straight line, but for a bend where a sliding window is full.
            bends = (cache.cells for cache in load_log.caches(context_log("f16", largest)) if cache.cells >= 256)
            contexts = tuple(sorted({256 if window else 512, largest, *bends}))
            caches = {
                kv_type: _cache_profiles(contexts, [context_log(kv_type, context) for context in contexts], window)
                for kv_type in KV_TYPES
                if _usable(context_log, kv_type, largest)
            }
            add_curves(ON_CPU, base, context_log)
            refused = load_log.refused_flash_attention(context_log("f16", largest))
        kinds = _layer_kinds(header, caches["f16"], weights.layers)
        flash_attention = base.flash_attention
        placements = list(_gpu_placements(setup, weights, kinds))
        for done, (placement, params) in enumerate(placements):
            task.report(Stage.SIZING, done, len(placements))
            # Left to itself, the engine drops flash attention at some splits of a hybrid model, and its buffers then
            # grow tenfold. So it is insisted on, once every device has been seen to have it.
            if placement == SPLIT and flash_attention is None and not refused:
                flash_attention = True
            with _opened(path, setup, replace(params, flash_attention=flash_attention)) as (_, _, context_log):
                add_curves(placement, params, context_log)
                refused |= load_log.refused_flash_attention(context_log("f16", largest))
    heads = _most(header, "attention.head_count") or 1
    # MLA keeps one cache, which each head reads both as keys and as values.
    reads = 2 if header.number("attention.key_length_mla") else 1
    return ModelProfile(
        layers=weights.layers,
        trained_context=trained,
        vocabulary_size=header.vocabulary_size,
        heads_per_kv_head=reads * heads / (_most(header, "attention.head_count_kv") or heads),
        sequences=base.sequences,
        caches=caches,
        compute={kv: dict(plain) if kv == "f16" else _quantized_curves(plain, quantized) for kv in caches},
        unused_tensors=unused,
        batch=base.batch,
        flash_attention=flash_attention,
        heads=heads,
        head_size=header.number("attention.key_length") or header.number("embedding_length") // heads,
        layer_kinds=kinds,
    )


def _most(header: Header, name: str) -> int:
    """Some models give a number for each layer."""
    value = header.metadata.get(f"{header.architecture}.{name}")
    return max(value, default=0) if isinstance(value, list) else header.number(name)
