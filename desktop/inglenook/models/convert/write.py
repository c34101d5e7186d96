"""Writing a checkpoint's weights as a 16-bit GGUF, a slice at a time."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Stage, Task
from inglenook.gguf_format.quants import QUANTS
from inglenook.models.convert.checkpoint import Checkpoint, SourceTensor
from inglenook.models.convert.config import CannotConvert, Config, rope_factors
from inglenook.models.convert.safetensors import VALUE_BYTES

_SLICE_VALUES = 4_000_000


def _converted(raw: bytes, source: str, target: str) -> NDArray[Any]:
    if source == target:
        return np.frombuffer(raw, f"u{VALUE_BYTES[source]}")
    values = gguf.dequantize(np.frombuffer(raw, np.uint8), gguf.GGMLQuantizationType[source])
    try:
        with np.errstate(over="raise"):
            return gguf.quantize(values, gguf.GGMLQuantizationType[target])
    except FloatingPointError:
        raise UserError(tr("These weights are too large for F16. Ask for BF16 or Q8_0 instead.")) from None


def _slices(tensor: SourceTensor, path: Path, target: str, config: Config) -> Iterator[bytes]:
    is_rotated = tensor.name.split(".")[-2] in ("attn_q", "attn_k") and not tensor.is_projectors
    interleave = config.rotates_neighbours and is_rotated
    if interleave and (tensor.shape[0] % config.head_size or config.head_size % 2):
        raise CannotConvert(tr("The shape of {tensor} does not agree with config.json.", tensor=tensor.name))
    left = math.prod(tensor.shape)
    step = left // tensor.shape[0] * config.head_size if interleave else _SLICE_VALUES
    with path.open("rb") as file:
        file.seek(tensor.offset)
        while count := min(step, left):
            values = _converted(file.read(count * VALUE_BYTES[tensor.dtype]), tensor.dtype, target)
            yield (values.reshape(2, config.head_size // 2, -1).swapaxes(0, 1) if interleave else values).tobytes()
            left -= count


def write_gguf(checkpoint: Checkpoint, files: Mapping[str, Path], target: Path, quant: str, task: Task) -> None:
    """`quant` is F16 or BF16. `files` gives each weight file's place on disk."""
    header = checkpoint.header(quant)
    writer = gguf.GGUFWriter(target, header.architecture)
    writer.kv_data[0] |= checkpoint.metadata
    writer.add_file_type(QUANTS[quant].file_type)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    for tensor in header.tensors:
        kind = gguf.GGMLQuantizationType[tensor.type.upper()]
        writer.add_tensor_info(tensor.name, tensor.shape[::-1], np.dtype(np.float32), tensor.size_bytes, kind)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
    finally:
        writer.close()

    sources = {tensor.name: tensor for tensor in checkpoint.tensors}
    factors = rope_factors(checkpoint.config)
    with target.open("ab") as out:
        for tensor in header.tensors:
            writer.write_padding(out, out.tell())
            if source := sources.get(tensor.name):
                for data in _slices(source, files[source.file], tensor.type.upper(), checkpoint.config):
                    task.check()
                    out.write(data)
                    task.report(Stage.CONVERTING, out.tell(), header.file_bytes)
            elif factors is not None:
                out.write(factors.tobytes())
        writer.write_padding(out, out.tell())
