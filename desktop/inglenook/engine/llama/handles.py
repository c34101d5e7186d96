"""Opening a model and a context from load parameters. Dry loads and real ones both come through here."""

import ctypes
import os
import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Stage, Task
from inglenook.engine.llama import gpu_faults, kernels, native, vulkan
from inglenook.engine.llama.gpu_faults import OutOfMemory
from inglenook.engine.llama.native import POINTER, TEXT, Backends, EngineLog, llama
from inglenook.gguf_format.header import BadModelFile, ForAnotherEngine
from inglenook.gguf_format.quants import TENSOR_TYPES
from inglenook.planner.model.weights import EXPERTS, FEED_FORWARD
from inglenook.planner.params import DRAFTER_BATCH, MAX_DRAFT_TOKENS, LoadParams

# A sequence asks for logits at its next token and at each drafted one. The engine's default, a whole batch
# of outputs, would reserve hundreds of MiB more for a large vocabulary.
OUTPUTS_PER_SEQUENCE = MAX_DRAFT_TOKENS + 1
_LAZY_MODE_ON = 2


class CardFull(OutOfMemory):
    """A GPU has too little memory left for its driver to serve one more process."""


class _Override(ctypes.Structure):
    _fields_ = (("pattern", TEXT), ("buffer_type", POINTER))


def _refusal(name: str, log: EngineLog) -> UserError:
    reason = log.errors[0] if log.errors else ""
    if architecture := re.search(r"unknown model architecture: '(.{0,80}?)'", log.text):
        return ForAnotherEngine(
            tr(
                "{name} has the architecture “{architecture}”, which this engine cannot run. "
                "An update of Inglenook may run it: look for one in Settings. Or choose another model.",
                name=name,
                architecture=architecture[1],
            )
        )
    if re.search(r"(?i)(failed|unable) to allocate|out of (device )?memory|bad_alloc|vk::", " ".join(log.errors)):
        return OutOfMemory(
            tr("Memory ran out while loading {name}. Close other programs, or use a smaller file.", name=name)
        )
    reason = re.sub(r"^(\w+: )?(error loading model: |failed to initialize the context: )?", "", reason)
    if re.search(r"missing tensor|tensor '.*' not found|wrong number of tensors|has wrong shape", reason):
        return ForAnotherEngine(
            tr(
                "{name} is not laid out as this engine expects ({reason}). "
                "It was probably made for a fork of llama.cpp. Choose another publisher's files.",
                name=name,
                reason=reason[:200],
            )
        )
    return BadModelFile(
        tr(
            "The engine cannot load {name}: {reason}. Try another file or other settings.",
            name=name,
            reason=reason[:300] or tr("it gave no reason"),
        )
    )


def usable_gpus(names: Collection[str], backends: Backends) -> dict[str, int]:
    """Find the handles of GPUs. Even a dry load would abort on one that is full, so that is refused here."""
    handles = native.gpu_handles(backends) if names else {}
    if any(name.startswith(vulkan.BACKEND) for name in names):
        if vulkan.hides_devices() and not handles.keys() >= set(names):
            raise UserError(tr("Restart Inglenook to use a GPU that was switched off."))
        if any(name in handles for name in names) and not vulkan.make_ready(native.library_folder()):
            raise gpu_faults.ComputeFailed(is_lost=True)
    for name in names:
        if name not in handles:
            raise UserError(tr("The device {name} is not there any more. Load the model again.", name=name))
        if not name.startswith("RPC") and (card := native.describe_device(handles[name])).is_full:
            raise CardFull(
                tr("{gpu} has no memory left. Close other programs that use it, and try again.", gpu=card.label)
            )
    return handles


@contextmanager
def open_model(
    path: Path, name: str, params: LoadParams, backends: Backends, log: EngineLog, task: Task, *, dry: bool
) -> Iterator[Any]:
    native.start()
    gpu_faults.take()  # it is of earlier work
    handles = usable_gpus(dict(params.gpus), backends)

    def on_progress(fraction: float, _: object) -> bool:
        task.report(Stage.LOADING, fraction, 1)
        return not task.cancelled

    devices = (POINTER * (len(params.gpus) + 1))(*(handles[gpu] for gpu, _ in params.gpus))
    split = (ctypes.c_float * llama.llama_max_devices())(*(layers for _, layers in params.gpus))
    overrides = (_Override * 2)()
    if params.cpu_expert_layers:
        layers = "|".join(map(str, range(params.cpu_expert_layers)))
        in_ram = native.ggml("ggml_backend_cpu_buffer_type", POINTER)()
        overrides[0] = _Override(
            rf"blk\.({layers}){FEED_FORWARD if params.has_feed_forward_apart else EXPERTS}".encode(), in_ram
        )

    options = llama.llama_model_default_params()
    options.devices = ctypes.addressof(devices)
    options.tensor_buft_overrides = ctypes.addressof(overrides)
    options.tensor_split = split
    options.n_gpu_layers = params.gpu_layers
    options.no_alloc = dry
    options.load_mtp = params.mtp
    # For a model that stays loaded, reading beats mapping: a mapped load cannot be stopped, holds repacked weights
    # twice, and crashes if the disk is unplugged.
    mapped = (params.mapped or params.maps_where_it_can) and not dry
    options.load_mode = llama.LLAMA_LOAD_MODE_MMAP if mapped else llama.LLAMA_LOAD_MODE_NONE
    if params.lazy_embeddings:  # left to itself, the engine loads them after all beside some GPUs
        options.lazy_mode = _LAZY_MODE_ON
    options.use_extra_bufts = not (params.mapped or kernels.replace_repacking())
    options.progress_callback = llama.llama_progress_callback(on_progress)
    model = llama.llama_model_load_from_file(os.fsencode(path), options)
    if not model:
        task.check()
        raise gpu_faults.take() or _refusal(name, log)
    try:
        gpu_faults.check()
        yield model
    finally:
        llama.llama_model_free(model)


@contextmanager
def open_context(model: Any, name: str, params: LoadParams, log: EngineLog, drafts_for: Any = None) -> Iterator[Any]:
    """A drafter's context names its model's in `drafts_for`."""
    options = llama.llama_context_default_params()
    options.n_ctx = params.context
    options.n_batch = options.n_ubatch = params.batch
    if drafts_for:
        options.ctx_other = drafts_for
        options.n_ubatch = min(params.batch, DRAFTER_BATCH)
    options.n_seq_max = params.sequences
    options.n_outputs_max = params.batch if params.embeds else params.sequences * OUTPUTS_PER_SEQUENCE
    options.embeddings = params.embeds
    if params.ranks:  # most rerankers' files do not say so
        options.pooling_type = llama.LLAMA_POOLING_TYPE_RANK
    options.n_outputs_max_per_seq = 0
    options.n_threads = params.threads
    options.n_threads_batch = params.prompt_threads or params.threads
    options.type_k = options.type_v = TENSOR_TYPES[params.kv_type].code
    options.flash_attn_type = -1 if params.flash_attention is None else int(params.flash_attention)
    # The C default keeps the whole context for sliding-window layers, many times the memory.
    options.swa_full = False
    # Otherwise the context is divided among sequences, and sharing a prefix between two of them aborts.
    options.kv_unified = True
    options.no_perf = True
    options.moe_cache_size = params.expert_cache_bytes
    options.n_rs_seq = params.rollback_tokens
    if params.is_mtp_head:
        options.ctx_type = llama.LLAMA_CONTEXT_TYPE_MTP
    with ExitStack() as stack:
        pool = stack.enter_context(_thread_pool(max(params.threads, params.prompt_threads)))
        context = llama.llama_init_from_model(model, options)
        if not context:
            raise gpu_faults.take() or _refusal(name, log)
        stack.callback(gpu_faults.take)  # freeing waits for the device, which may have failed
        stack.callback(llama.llama_free, context)
        gpu_faults.check()
        native.ggml("llama_attach_threadpool", None, POINTER, POINTER, POINTER)(context, pool, None)
        if params.mtp:  # the model gives the hidden state of every token, and the head that of its last one
            llama.llama_set_embeddings_nextn(context, True, params.is_mtp_head)
        yield context


@contextmanager
def _thread_pool(threads: int) -> Iterator[int]:
    """Without a lasting pool, a build with no OpenMP starts new threads for every token."""
    options = ctypes.create_string_buffer(4096)  # room for `ggml_threadpool_params`
    native.ggml("ggml_threadpool_params_init", None, POINTER, ctypes.c_int)(options, threads)
    pool = native.backend_function("CPU", "ggml_threadpool_new", POINTER, POINTER)(options)
    try:
        yield pool
    finally:
        native.backend_function("CPU", "ggml_threadpool_free", None, POINTER)(pool)
