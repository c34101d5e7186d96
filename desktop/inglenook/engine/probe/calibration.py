"""Timing the engine's own kernels, in ways that other programs cannot stretch. These functions run in the probe."""

import ctypes
import functools
import itertools
import math
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack

from inglenook.base.units import MIB
from inglenook.config.settings import KV_TYPES, KvType
from inglenook.engine.llama import native
from inglenook.engine.llama.native import POINTER, TEXT, Backends
from inglenook.engine.probe.graphs import Arena, Workbench, repacked_types, repacking_buffer_type
from inglenook.gguf_format.quants import TENSOR_TYPES
from inglenook.hardware.load import OtherPrograms
from inglenook.hardware.stopwatch import Work, joint_rates, own_seconds, typical_seconds
from inglenook.planner.cpu_speed import CpuTiming
from inglenook.planner.throughput import NARROW_HEAD, WIDE_HEAD, Attention, GpuTiming, Kernel

# Well beyond a CPU's cache, so that the weights come from RAM as a real model's do.
_ARENA_BYTES = 192 * MIB
_WIDTH = 1024
_ROUNDS = 11
_CACHE_ROW = 256  # the numbers in one token's keys, of all heads together
_SHARING_HEADS = 8  # with this many query heads for each head of the cache, decode is mostly arithmetic
_JOINT_S = 0.1
_WEIGHT_TYPES = tuple(name for name in TENSOR_TYPES if name not in ("i8", "i16", "i32", "i64", "f64"))


def _matrix_bytes(tensor_type: str, width: int, rows: int) -> int:
    kind = TENSOR_TYPES[tensor_type]
    return width * rows // kind.block_values * kind.block_bytes


class _Core:
    """Takes samples of a few milliseconds on the calling thread, as seconds for each byte and token."""

    def __init__(self, stack: ExitStack) -> None:
        self._bench = bench = Workbench(stack, native.cpu_handle())
        bench.clear_activations()
        self._backend = bench.backend()
        self._plain = self._repacking = bench.arena(bench.own_buffer_type, _ARENA_BYTES).fill()
        if buffer_type := repacking_buffer_type():
            self._repacking = bench.arena(buffer_type, _ARENA_BYTES // 2).fill()

    def _arena(self, tensor_type: str) -> Arena:
        return self._repacking if tensor_type in repacked_types() else self._plain

    def can_multiply(self, tensor_type: str) -> bool:
        return self._bench.supports(self._bench.matmul(self._arena(tensor_type), tensor_type, _WIDTH, 64, 1))

    def matmul(self, tensor_type: str, rows: int, tokens: int) -> float:
        product = self._bench.matmul(self._arena(tensor_type), tensor_type, _WIDTH, rows, tokens)
        seconds = own_seconds(self._bench.runner(self._backend, product))
        return seconds / tokens / _matrix_bytes(tensor_type, _WIDTH, rows)

    def attention(self, kv_type: KvType, head_size: int, heads: tuple[int, int], cells: int, tokens: int) -> float:
        attended = self._bench.attention(self._plain, kv_type, head_size, heads, cells, tokens)
        seconds = own_seconds(self._bench.runner(self._backend, attended))
        return seconds / tokens / heads[0] / (2 * _matrix_bytes("f16", head_size, cells))

    def joint_bytes_per_s(self, threads: int) -> tuple[float, float]:
        """Multiply by f32 weights, which takes the least arithmetic for a byte, on every thread."""
        rows = 1024
        piece_bytes = _matrix_bytes("f32", _WIDTH, rows)

        def worker() -> Work:
            backend = self._bench.backend()
            count = max(1, _ARENA_BYTES // piece_bytes // threads)
            products = (self._bench.matmul(self._plain, "f32", _WIDTH, rows, 1) for _ in range(count))
            runners = itertools.cycle([self._bench.runner(backend, product) for product in products])
            return lambda: next(runners)()

        average, best = joint_rates([worker() for _ in range(threads)], _JOINT_S)
        return average * piece_bytes, best * piece_bytes


def _samplers(core: _Core, types: list[str]) -> dict[tuple[object, str], Callable[[], float]]:
    samplers: dict[tuple[object, str], Callable[[], float]] = {}
    for kind in types:
        samplers[kind, "decode"] = functools.partial(core.matmul, kind, 4096, 1)
        samplers[kind, "prefill"] = functools.partial(core.matmul, kind, 384, 128)
    for kv_type in KV_TYPES:
        attention = functools.partial(core.attention, kv_type)
        samplers[kv_type, "read"] = functools.partial(attention, _CACHE_ROW // 2, (2, 2), 4096, 1)
        for size in (NARROW_HEAD, WIDE_HEAD):
            kv_heads = _CACHE_ROW // size
            heads = _SHARING_HEADS * kv_heads, kv_heads
            samplers[(kv_type, size), "decode"] = functools.partial(attention, size, heads, 3072, 1)
            samplers[(kv_type, size), "prefill"] = functools.partial(attention, size, (4, 1), 512, 64)
    return samplers


def time_cpu(threads: int, patience_s: float) -> CpuTiming:
    """Time each kernel on one core, and the memory on all. On a very busy computer, fewer rounds have to do."""
    deadline = time.monotonic() + patience_s
    others = OtherPrograms()
    samples: dict[tuple[object, str], list[float]] = defaultdict(list)
    readings = []
    with ExitStack() as stack:
        core = _Core(stack)
        types = [kind for kind in _WEIGHT_TYPES if core.can_multiply(kind)]
        samplers = _samplers(core, types)
        # The kernels take turns, so that a slow moment costs them all alike and their figures agree.
        for number in range(_ROUNDS):
            for name, sample in samplers.items():
                samples[name].append(sample())
            if number % 2 == 0:
                readings.append(core.joint_bytes_per_s(threads))
            if time.monotonic() > deadline:
                break

    # A reply meets a quiet computer's slow moments too. Beside other programs, only the better ones are its own.
    rough = others.were_busy()
    typical = typical_seconds if rough else statistics.median
    averages, bests = zip(*readings, strict=True)

    def kernel(name: object) -> Kernel:
        return Kernel(typical(samples[name, "decode"]), typical(samples[name, "prefill"]))

    def attention(kv_type: KvType) -> Attention:
        """Take the reading out of each timing, as `Attention.decode_s_per_byte` puts it back in."""
        read_s = typical(samples[kv_type, "read"])

        def arithmetic(timed: Kernel) -> Kernel:
            read_share = min(read_s / _SHARING_HEADS / timed.decode_s_per_byte, 0.9)
            return timed.scaled(math.sqrt(1 - read_share**2), 1)

        return Attention(arithmetic(kernel((kv_type, NARROW_HEAD))), arithmetic(kernel((kv_type, WIDE_HEAD))), read_s)

    return CpuTiming(
        {kind: kernel(kind) for kind in types},
        {kv_type: attention(kv_type) for kv_type in KV_TYPES},
        max(bests) if rough else statistics.median(averages),
        rough=rough,
    )


def _best_wall_seconds(work: Work, patience_s: float) -> float:
    work()  # the first run compiles the kernels
    deadline = time.perf_counter() + patience_s
    best = float("inf")
    while (began := time.perf_counter()) < deadline:
        work()
        best = min(best, time.perf_counter() - began)
    return best


def time_gpu(name: str, backends: Backends) -> GpuTiming:
    """A GPU waits for no other thread, so the best of many runs is its own speed."""
    width = 4096
    tokens = 256
    matrix_bytes = _matrix_bytes("q4_K", width, width)
    with ExitStack() as stack:
        bench = Workbench(stack, native.gpu_handles(backends)[name])
        bench.clear_activations()
        backend = bench.backend()
        weights = bench.arena(bench.own_buffer_type, _ARENA_BYTES).fill()
        products = [bench.matmul(weights, "q4_K", width, width, 1) for _ in range(_ARENA_BYTES // matrix_bytes)]
        decode_s = _best_wall_seconds(bench.runner(backend, *products), 0.3)
        prompt_s = _best_wall_seconds(bench.runner(backend, bench.matmul(weights, "q4_K", width, width, tokens)), 0.3)
    return GpuTiming(len(products) * matrix_bytes / decode_s, width * width * tokens / prompt_s)


def cpu_features() -> set[str]:
    """Name the instruction sets that the engine uses on this processor, such as AVX2."""
    native.start()
    features = native.backend_function("CPU", "ggml_backend_get_features", ctypes.POINTER(TEXT), POINTER)
    if not features:
        return set()
    names_and_values = features(native.ggml("ggml_backend_reg_by_name", POINTER, TEXT)(b"CPU"))
    names = itertools.takewhile(bool, (names_and_values[at] for at in itertools.count(0, 2)))
    return {name.decode() for name in names}
