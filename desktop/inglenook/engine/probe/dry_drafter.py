"""A dry load of a drafter beside its model. It runs in the probe, since the engine aborts on a pair that clashes."""

import ctypes
import os
from array import array
from contextlib import ExitStack
from pathlib import Path

from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.engine.llama import load_log, native
from inglenook.engine.llama.drafter import attached_drafter
from inglenook.engine.llama.handles import open_context, open_model
from inglenook.engine.llama.native import POINTER, SIZE, TEXT, Backends
from inglenook.engine.probe.stub_gguf import stub_gguf
from inglenook.gguf_format.drafters import layers_read
from inglenook.gguf_format.header import BadModelFile, Header
from inglenook.hardware.devices import CPU
from inglenook.planner.drafter import DrafterNeeds
from inglenook.planner.params import DRAFTER_BATCH, DRAFTER_WINDOW, DrafterParams, LoadParams

_FLOAT_BYTES = 4
_TOKEN_MAP = "d2t"  # from the rows of a drafter's smaller output to the model's tokens


class _GgufOptions(ctypes.Structure):
    _fields_ = (("no_alloc", ctypes.c_bool), ("context", POINTER))


def _tensor_offset(path: Path, name: str) -> int:
    """The engine must have loaded the file before."""
    file = native.ggml("gguf_init_from_file", POINTER, TEXT, _GgufOptions)(os.fsencode(path), _GgufOptions(True))
    number = native.ggml("gguf_find_tensor", ctypes.c_int64, POINTER, TEXT)(file, name.encode())
    data_start: int = native.ggml("gguf_get_data_offset", SIZE, POINTER)(file)
    offset: int = native.ggml("gguf_get_tensor_offset", SIZE, POINTER, ctypes.c_int64)(file, number)
    native.ggml("gguf_free", None, POINTER)(file)
    return data_start + offset


def _check_token_map(path: Path, header: Header) -> None:
    """A dry load reads no weights, and the engine would abort on an entry that is no token when it first drafts."""
    for tensor in header.tensors:
        if tensor.name == _TOKEN_MAP:
            with path.open("rb") as file:
                file.seek(_tensor_offset(path, tensor.name))
                tokens = array("q", file.read(tensor.size_bytes))
            if not all(0 <= token < header.vocabulary_size for token in tokens):
                raise BadModelFile(
                    tr("{file} is damaged: it names tokens that do not exist. Download it again.", file=path.name)
                )


def drafter_needs(model: Header, header: Header, params: DrafterParams, is_here: bool, scratch: Path) -> DrafterNeeds:
    """`header` is the drafter's. If its file `is_here`, that is checked too."""
    model_params = LoadParams(DRAFTER_WINDOW)
    own_params = params.load_params(model_params)
    on_cpu = Backends(local_gpus=False)
    with ExitStack() as stack:
        model_path = stack.enter_context(stub_gguf(model, scratch))
        path = Path(params.file) if is_here else stack.enter_context(stub_gguf(header, scratch))
        with native.captured_log() as log:
            name = tr("The model")
            target = stack.enter_context(open_model(model_path, name, model_params, on_cpu, log, Task(), dry=True))
            context = stack.enter_context(open_context(target, name, model_params, log))
        with native.captured_log() as log:
            own = stack.enter_context(open_model(path, params.name, own_params, on_cpu, log, Task(), dry=True))
        _, driver, log = stack.enter_context(attached_drafter(own, params, context, model_params))
        driver.check_target()
    if is_here:
        _check_token_map(path, header)
    sizes = {tensor.name: tensor.size_bytes for tensor in header.tensors}
    cache_bytes = 0 if params.shares_cache else sum(cache.size_bytes for cache in load_log.caches(log.text))
    return DrafterNeeds(
        params.file,
        params.kind,
        header.file_bytes,
        weights_bytes=sum(sizes.values()),
        embeddings_bytes=sizes.get("token_embd.weight", 0),
        is_tied=own_params.mtp and "output.weight" not in sizes,
        work_bytes=cache_bytes + load_log.buffers(log.text, ())[CPU].compute_bytes,
        logits_bytes=0 if own_params.mtp else DRAFTER_BATCH * header.vocabulary_size * _FLOAT_BYTES,
        state_bytes=max(1, len(layers_read(header))) * model.number("embedding_length") * _FLOAT_BYTES,
    )
