"""Single operations of the engine on tensors of zeros, ready to be timed."""

import ctypes
import functools
from collections.abc import Callable
from contextlib import ExitStack
from ctypes import c_bool, c_float, c_int, c_int64
from typing import Self

from inglenook.base.i18n import tr
from inglenook.base.units import GIB, MIB
from inglenook.engine.llama import kernels, native
from inglenook.engine.llama.gpu_faults import OutOfMemory
from inglenook.engine.llama.native import POINTER, SIZE, TEXT, ggml
from inglenook.gguf_format.quants import TENSOR_TYPES

_ALIGNMENT = 4096
_WEIGHTS_USAGE = 1


class _ContextParams(ctypes.Structure):
    _fields_ = (("size_bytes", SIZE), ("buffer", POINTER), ("no_alloc", c_bool))


class Arena:
    """A block of a device's memory. Tensors are laid into it one after another, and wrap around at its end."""

    def __init__(self, stack: ExitStack, buffer_type: int, size_bytes: int) -> None:
        self._type = buffer_type
        self._size_bytes = size_bytes
        self._offset = 0
        self._buffer = ggml("ggml_backend_buft_alloc_buffer", POINTER, POINTER, SIZE)(buffer_type, size_bytes)
        if not self._buffer:
            raise OutOfMemory(tr("Too little memory is free to measure this computer."))
        stack.callback(ggml("ggml_backend_buffer_free", None, POINTER), self._buffer)
        ggml("ggml_backend_buffer_set_usage", None, POINTER, c_int)(self._buffer, _WEIGHTS_USAGE)
        self._base = ggml("ggml_backend_buffer_get_base", POINTER, POINTER)(self._buffer)

    def fill(self) -> Self:
        """Until it is written, every page is the system's one page of zeros, which a cache holds."""
        ggml("ggml_backend_buffer_clear", None, POINTER, ctypes.c_uint8)(self._buffer, 0)
        return self

    def place(self, tensor: int) -> int:
        size = ggml("ggml_backend_buft_get_alloc_size", SIZE, POINTER, POINTER)(self._type, tensor)
        if self._offset + size > self._size_bytes:
            self._offset = 0
        ggml("ggml_backend_tensor_alloc", c_int, POINTER, POINTER, POINTER)(
            self._buffer, tensor, self._base + self._offset
        )
        self._offset += -(-size // _ALIGNMENT) * _ALIGNMENT
        return tensor


class Workbench:
    """Builds operations for one device. All that it allocates is freed with `stack`."""

    def __init__(self, stack: ExitStack, device: int) -> None:
        self._stack = stack
        self._device = device
        self._context = ggml("ggml_init", POINTER, _ContextParams)(_ContextParams(32 * MIB, None, True))
        stack.callback(ggml("ggml_free", None, POINTER), self._context)
        self.own_buffer_type: int = ggml("ggml_backend_dev_buffer_type", POINTER, POINTER)(device)
        self._activations = self.arena(self.own_buffer_type, 32 * MIB)

    def arena(self, buffer_type: int, size_bytes: int) -> Arena:
        return Arena(self._stack, buffer_type, size_bytes)

    def clear_activations(self) -> None:
        self._activations.fill()

    def backend(self) -> int:
        """Start a back end for the device. A CPU's runs on the calling thread alone."""
        backend: int = ggml("ggml_backend_dev_init", POINTER, POINTER, TEXT)(self._device, None)
        self._stack.callback(ggml("ggml_backend_free", None, POINTER), backend)
        if self._device == native.cpu_handle():
            native.backend_function("CPU", "ggml_backend_set_n_threads", None, POINTER, c_int)(backend, 1)
        return backend

    def _tensor(self, tensor_type: str, width: int, rows: int, planes: int = 1) -> int:
        new = ggml("ggml_new_tensor_3d", POINTER, POINTER, c_int, c_int64, c_int64, c_int64)
        tensor: int = new(self._context, TENSOR_TYPES[tensor_type].code, width, rows, planes)
        return tensor

    def matmul(self, weights: Arena, tensor_type: str, width: int, rows: int, tokens: int) -> int:
        matrix = weights.place(self._tensor(tensor_type, width, rows))
        inputs = self._activations.place(self._tensor("f32", width, tokens))
        product = ggml("ggml_mul_mat", POINTER, POINTER, POINTER, POINTER)(self._context, matrix, inputs)
        return self._activations.place(product)

    def attention(
        self, cache: Arena, kv_type: str, head_size: int, heads: tuple[int, int], cells: int, tokens: int
    ) -> int:
        """`heads` counts those of the queries, then those of the cache. The layout is llama.cpp's own."""

        def by_head(tensor: int) -> int:
            permute = ggml("ggml_permute", POINTER, POINTER, POINTER, c_int, c_int, c_int, c_int)
            view: int = permute(self._context, tensor, 0, 2, 1, 3)
            ggml("ggml_backend_view_init", c_int, POINTER)(view)
            return view

        queries = by_head(self._activations.place(self._tensor("f32", head_size, heads[0], tokens)))
        keys, values = (by_head(cache.place(self._tensor(kv_type, head_size, heads[1], cells))) for _ in range(2))
        mask = self._activations.place(self._tensor("f16", cells, tokens))
        attend = ggml("ggml_flash_attn_ext", POINTER, *[POINTER] * 5, c_float, c_float, c_float)
        return self._activations.place(attend(self._context, queries, keys, values, mask, 1, 0, 0))

    def supports(self, operation: int) -> bool:
        return bool(ggml("ggml_backend_dev_supports_op", c_bool, POINTER, POINTER)(self._device, operation))

    def runner(self, backend: int, *operations: int) -> Callable[[], object]:
        """Return a function that computes these operations and waits for them."""
        new = ggml("ggml_new_graph_custom", POINTER, POINTER, SIZE, c_bool)
        graph = new(self._context, 8 * len(operations), False)
        for operation in operations:
            ggml("ggml_build_forward_expand", None, POINTER, POINTER)(graph, operation)
        compute = ggml("ggml_backend_graph_compute", c_int, POINTER, POINTER)
        fetch = ggml("ggml_backend_tensor_get", None, POINTER, POINTER, SIZE, SIZE)
        result = ctypes.create_string_buffer(4)

        def run() -> None:
            compute(backend, graph)
            fetch(operations[-1], result, 0, len(result))  # some back ends return before they have computed

        return run


def repacking_buffer_type() -> int | None:
    """Find the CPU's buffer type that rearranges weights for ggml's kernels, if a load would use it."""
    if kernels.replace_repacking():
        return None
    extras = native.backend_function("CPU", "ggml_backend_dev_get_extra_bufts", ctypes.POINTER(POINTER), POINTER)
    found = extras(native.cpu_handle()) if extras else [None]
    for buffer_type in found:
        if not buffer_type:  # the end of the list
            break
        if ggml("ggml_backend_buft_name", TEXT, POINTER)(buffer_type) == b"CPU_REPACK":
            return int(buffer_type)
    return None


def repacked_types() -> frozenset[str]:
    """Name the tensor types that the engine rearranges on this processor. It computes nothing, so needs no child."""
    buffer_type = repacking_buffer_type()
    return _types_taken_by(buffer_type) if buffer_type else frozenset()


@functools.cache
def _types_taken_by(buffer_type: int) -> frozenset[str]:
    with ExitStack() as stack:
        bench = Workbench(stack, native.cpu_handle())
        arena = bench.arena(buffer_type, MIB)
        quantized = (name for name, kind in TENSOR_TYPES.items() if kind.block_values > 1)
        return frozenset(name for name in quantized if bench.supports(bench.matmul(arena, name, 256, 64, 8)))


_taken = ExitStack()


def take_all_but(gpu: str, free_bytes: int) -> None:
    """Play another program: hold all of a GPU's memory but so much, until this process ends. No name is the first."""
    _taken.close()
    handles = native.gpu_handles(native.Backends())
    card = handles[gpu] if gpu else next(iter(handles.values()))
    buffer_type = native.ggml("ggml_backend_dev_buffer_type", POINTER, POINTER)(card)
    wanted_bytes = native.describe_device(card).memory.free_bytes - free_bytes
    for taken_bytes in range(0, wanted_bytes, GIB):  # Vulkan limits the size of one buffer
        Arena(_taken, buffer_type, min(GIB, wanted_bytes - taken_bytes))
