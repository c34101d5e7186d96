"""Writing a speech model's checkpoint as the GGUF that transcribe.cpp loads. The names are those of its loaders."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gguf
import msgspec
import numpy as np
from gguf import GGMLQuantizationType
from numpy.typing import NDArray

from inglenook.base.i18n import tr
from inglenook.base.tasks import Stage, Task
from inglenook.gguf_format.quants import QUANTS
from inglenook.models.convert.config import CannotConvert
from inglenook.models.convert.safetensors import VALUE_BYTES, StoredTensor, stored_tensors

Json = dict[str, Any]
_Q8_BLOCK = 32
_STAYS_WIDE = re.compile(r"pos_emb|pos_bias")


@dataclass(frozen=True)
class SpeechLayout:
    architecture: str
    metadata: Json
    # Each pattern is replaced in turn in a tensor's name. Tensors that end up with one name are added together.
    renames: Sequence[tuple[str, str]]
    computed: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)  # tensors that the checkpoint lacks


def vocabulary(tokenizer: Json, size: int) -> Json:
    added = tokenizer["added_tokens"]
    by_id = {number: text for text, number in tokenizer["model"]["vocab"].items()}
    by_id |= {token["id"]: token["content"] for token in added}
    special = {token["id"] for token in added if token["special"]}
    kinds = (gguf.TokenType.CONTROL if number in special else gguf.TokenType.NORMAL for number in range(size))
    return {
        "tokenizer.ggml.tokens": [by_id.get(number, f"<|unused_{number}|>") for number in range(size)],
        "tokenizer.ggml.token_type": [int(kind) for kind in kinds],
    }


def prefixed(prefix: str, **values: Any) -> Json:
    return {f"{prefix}.{name}": value for name, value in values.items()}


def _type_of(name: str, shape: tuple[int, ...], quant: str) -> GGMLQuantizationType:
    if len(shape) == 1 or _STAYS_WIDE.search(name):
        return GGMLQuantizationType.F32
    return GGMLQuantizationType[quant] if len(shape) == 2 and shape[-1] % _Q8_BLOCK == 0 else GGMLQuantizationType.F16


def _values(weights: Path, tensor: StoredTensor) -> NDArray[np.float32]:
    raw = np.fromfile(weights, np.uint8, math.prod(tensor.shape) * VALUE_BYTES[tensor.dtype], offset=tensor.offset)
    values: NDArray[np.float32] = gguf.dequantize(raw, GGMLQuantizationType[tensor.dtype])
    return values.reshape(tensor.shape)


def _sources(weights: Path, layout: SpeechLayout) -> dict[str, list[StoredTensor]]:
    with weights.open("rb") as file:
        stored = stored_tensors("model.safetensors", weights.stat().st_size, lambda _, length: file.read(length))
    sources: dict[str, list[StoredTensor]] = {}
    for name, tensor in stored.items():
        for pattern, replacement in layout.renames:
            name = re.sub(pattern, replacement, name)
        if name and tensor.dtype not in VALUE_BYTES:
            raise CannotConvert(tr("Its weights are of type {type}.", type=tensor.dtype[:20]))
        if name:
            sources.setdefault(name, []).append(tensor)
    return sources


def write_speech_model(
    layout_of: Callable[[Mapping[str, Json]], SpeechLayout], quant: str, files: Mapping[str, Path], to: Path, task: Task
) -> None:
    """`quant` is Q8_0 or F16. `files` gives the place of model.safetensors, and of the JSON files beside it."""
    try:
        layout = layout_of(
            {name: msgspec.json.decode(path.read_bytes()) for name, path in files.items() if name.endswith(".json")}
        )
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise CannotConvert(tr("Its description is incomplete ({error}).", error=str(error)[:120])) from None
    weights = files["model.safetensors"]
    sources = _sources(weights, layout)
    types = {name: _type_of(name, tensors[0].shape, quant) for name, tensors in sources.items()}
    writer = gguf.GGUFWriter(to, layout.architecture)
    writer.add_file_type(QUANTS[quant].file_type)
    for key, value in layout.metadata.items():
        is_count = type(value) is int
        writer.add_key_value(key, value, gguf.GGUFValueType.UINT32 if is_count else gguf.GGUFValueType.get_type(value))
    for name, (first, *_) in sources.items():
        size_bytes = math.prod(gguf.quant_shape_to_byte_shape(first.shape, types[name]))
        writer.add_tensor_info(name, first.shape, np.dtype(np.float32), size_bytes, types[name])
    for name, values in layout.computed.items():
        writer.add_tensor_info(name, values.shape, values.dtype, values.nbytes)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for done, (name, tensors) in enumerate(sources.items()):
            task.check()
            task.report(Stage.CONVERTING, done, len(sources))
            values = np.sum([_values(weights, tensor) for tensor in tensors], axis=0)
            writer.write_tensor_data(gguf.quantize(values, types[name]))
        for values in layout.computed.values():
            writer.write_tensor_data(values)
    finally:
        writer.close()
