"""Loads that allocate nothing, to learn what a real one would. These functions run in the probe."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.config.settings import ImageDetail
from inglenook.engine.llama import load_log, native
from inglenook.engine.llama.bridge import BridgeError, ProjectorMemory, projector_memory
from inglenook.engine.llama.handles import open_context, open_model, usable_gpus
from inglenook.engine.llama.native import Backends, llama
from inglenook.engine.probe.stub_gguf import stub_gguf
from inglenook.gguf_format.header import BadModelFile, Header
from inglenook.hardware.devices import CPU, Device
from inglenook.planner.params import MAX_DRAFT_TOKENS, DeviceUse, LoadParams, summed
from inglenook.planner.projector import OWN_LIMIT, ProjectorNeeds, max_image_tokens
from inglenook.planner.speculation import SpeculationSupport

_SMALL_IMAGE_TOKENS = 256
_TINY_IMAGE_TOKENS = 81  # a square, and above the least that such a projector takes


def list_devices(backends: Backends) -> list[Device]:
    return [native.describe_device(one) for one in (native.cpu_handle(), *native.gpu_handles(backends).values())]


def _buffers(model: Any, name: str, params: LoadParams) -> dict[str, DeviceUse]:
    def of_context(params: LoadParams) -> dict[str, DeviceUse]:
        with native.captured_log() as log, open_context(model, name, params, log):
            return load_log.buffers(log.text, dict(params.gpus))

    return summed(of_context(params), of_context(params.of_mtp_head) if params.mtp else {})


def check_load(path: Path, params: LoadParams, backends: Backends) -> dict[str, DeviceUse]:
    with (
        native.captured_log() as log,
        open_model(path, path.name, params, backends, log, Task(), dry=True) as model,
    ):
        if llama.llama_vocab_type(llama.llama_model_get_vocab(model)) == llama.LLAMA_VOCAB_TYPE_NONE:
            raise BadModelFile(
                tr("{file} has no tokenizer, so it cannot read text. Choose another file.", file=path.name)
            )
        return _buffers(model, path.name, params)


def check_header(header: Header, params: LoadParams, backends: Backends, scratch: Path) -> dict[str, DeviceUse]:
    with (
        stub_gguf(header, scratch) as path,
        native.captured_log() as log,
        open_model(path, tr("The model"), params, backends, log, Task(), dry=True) as model,
    ):
        return _buffers(model, tr("The model"), params)


def _projector_memory(path: Path, gpu: int | None, max_tokens: int) -> ProjectorMemory:
    """Some projectors reserve their buffers for a small image, and let them grow. Those are extrapolated."""
    at_limit = projector_memory(path, gpu, max_tokens)
    if at_limit.max_tokens <= _SMALL_IMAGE_TOKENS:
        return at_limit
    small = projector_memory(path, gpu, _SMALL_IMAGE_TOKENS)
    if (small.gpu_bytes, small.ram_bytes) != (at_limit.gpu_bytes, at_limit.ram_bytes):
        return at_limit
    tiny = projector_memory(path, gpu, _TINY_IMAGE_TOKENS)
    steps = (at_limit.max_tokens - _SMALL_IMAGE_TOKENS) / (_SMALL_IMAGE_TOKENS - _TINY_IMAGE_TOKENS)
    return msgspec.structs.replace(
        at_limit,
        gpu_bytes=small.gpu_bytes + round(steps * (small.gpu_bytes - tiny.gpu_bytes)),
        ram_bytes=small.ram_bytes + round(steps * (small.ram_bytes - tiny.ram_bytes)),
    )


def _pixels_per_token_if_enlarging(header: Header) -> int:
    """Idefics3, which is SmolVLM's kind, scales every image up or down to its limit."""
    if header.text("clip.projector_type") != "idefics3" or not header.number("vision.preproc_image_size"):
        return 0
    return (header.number("vision.patch_size") * header.number("vision.projector.scale_factor")) ** 2


def projector_needs(
    header: Header, name: str, detail: ImageDetail, gpus: Sequence[str], backends: Backends, scratch: Path
) -> ProjectorNeeds:
    """The result names no file."""
    native.start()
    handles = usable_gpus(gpus, backends)
    with stub_gguf(header, scratch) as path:
        try:
            own = projector_memory(path, None, OWN_LIMIT)
            max_tokens = max_image_tokens(detail, own.max_tokens, needs_whole_batch=own.non_causal)
            on_cpu = _projector_memory(path, None, max_tokens)
            found = {gpu: _projector_memory(path, handles[gpu], max_tokens) for gpu in gpus}
        except BridgeError:
            raise BadModelFile(
                tr("This engine cannot load {name}. Choose another publisher's files.", name=name)
            ) from None
    on_gpus = {gpu: {gpu: memory.gpu_bytes, CPU: memory.ram_bytes} for gpu, memory in found.items()}
    pixels_per_token = 0 if detail == "high" else _pixels_per_token_if_enlarging(header)
    return ProjectorNeeds(
        "", header.file_bytes, max_tokens, own.non_causal, on_cpu.ram_bytes, on_gpus, pixels_per_token
    )


def _mtp_use(model: Any, header: Header, params: LoadParams, unused: frozenset[str]) -> DeviceUse | None:
    """None if the engine cannot run the layer. `unused` names the tensors that a load without it skips."""
    with suppress(BadModelFile), native.captured_log() as log, open_context(model, "", params.of_mtp_head, log):
        return DeviceUse(
            weights_bytes=sum(tensor.size_bytes for tensor in header.tensors if tensor.name in unused),
            kv_bytes=sum(cache.size_bytes for cache in load_log.caches(log.text)),
            compute_bytes=load_log.buffers(log.text, ())[CPU].compute_bytes,
        )
    return None


def speculation_support(header: Header, unused: frozenset[str], scratch: Path) -> SpeculationSupport:
    # Models with several such layers chain them, each in a way of its own.
    has_mtp = header.number("nextn_predict_layers") == 1 and any(".nextn." in name for name in unused)
    # The log rounds sizes to 10 KiB, so the state is sized from many copies of it.
    params = LoadParams(256, rollback_tokens=MAX_DRAFT_TOKENS, mtp=has_mtp)
    with (
        stub_gguf(header, scratch) as path,
        native.captured_log() as log,
        open_model(path, tr("The model"), params, Backends(local_gpus=False), log, Task(), dry=True) as model,
        open_context(model, tr("The model"), params, log) as context,
    ):
        copies = 1 + llama.llama_n_rs_seq(context)
        recurrent_bytes = sum(
            cache.size_bytes for cache in load_log.caches(log.text) if cache.cells == params.sequences
        )
        mtp = _mtp_use(model, header, params, unused) if has_mtp else None
        return SpeculationSupport(recurrent_bytes / copies if copies > 1 else 0, mtp)
