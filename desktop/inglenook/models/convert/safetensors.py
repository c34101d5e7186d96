"""The table of tensors at the start of a safetensors file."""

import math
from dataclasses import dataclass

import msgspec

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.units import MIB
from inglenook.gguf_format.header import ReadAt

VALUE_BYTES = {"F32": 4, "F16": 2, "BF16": 2}
_MAX_TABLE_BYTES = 128 * MIB


@dataclass(frozen=True)
class _Entry:
    dtype: str = ""  # `__metadata__` has none of these
    shape: tuple[int, ...] = ()
    data_offsets: tuple[int, int] = (0, 0)


@dataclass(frozen=True)
class StoredTensor:
    offset: int
    dtype: str
    shape: tuple[int, ...]


def stored_tensors(file: str, size: int, read_at: ReadAt) -> dict[str, StoredTensor]:
    """Each tensor whose type is in `VALUE_BYTES` is known to lie whole within the file."""
    damaged = UserError(tr("{file} is cut off, or is not a safetensors file. Download it again.", file=file))
    length = int.from_bytes(read_at(0, 8), "little")
    if length > min(size, _MAX_TABLE_BYTES):
        raise damaged
    try:
        entries = msgspec.json.decode(read_at(8, length), type=dict[str, _Entry | None])
    except (msgspec.DecodeError, RecursionError):
        raise damaged from None
    tensors = {}
    for name, entry in entries.items():
        if name == "__metadata__" or not entry:
            continue
        start, end = (8 + length + offset for offset in entry.data_offsets)
        if value_bytes := VALUE_BYTES.get(entry.dtype):
            is_sound = min(entry.shape, default=1) > 0 and end - start == math.prod(entry.shape) * value_bytes
            if not (is_sound and 8 + length <= start and end <= size):
                raise damaged
        tensors[name] = StoredTensor(start, entry.dtype, entry.shape)
    return tensors
