"""The header of a GGUF file: its metadata and its table of tensors, read in bounded time and memory."""

import functools
import math
import re
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from inglenook.base.errors import UserError
from inglenook.base.i18n import joined, tr, tr_plural
from inglenook.base.units import KIB, MIB, size_text
from inglenook.gguf_format.pieces import joining_advice, whole_name
from inglenook.gguf_format.quants import QUANTS, TENSOR_TYPES

MAX_HEADER_BYTES = 128 * MIB
MAX_KEYS = 20_000
MAX_TENSORS = 100_000
MAX_ITEMS = 4_000_000
MAX_LAYERS = 512  # the engine's own limit; it aborts beyond it
_KEPT_ITEMS = 4096  # longer arrays are vocabularies, of which only the length is kept
_MAX_KEPT_ITEMS = 500_000

_SCALARS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_STRING = 8
_ARRAY = 9
_TYPE_NAMES = {kind.code: name for name, kind in TENSOR_TYPES.items()}
_LAYER = re.compile(r"blk\.(\d{1,9})\.")
_SHARD = re.compile(r"(.*)-(\d{5})-of-(\d{5})(\.gguf)", re.IGNORECASE | re.DOTALL)

ReadAt = Callable[[int, int], bytes]  # offset and length to bytes; fewer at the end of the file


class BadModelFile(UserError):
    pass


class ForAnotherEngine(BadModelFile):
    """The file is whole, but was made for a fork of llama.cpp, or for a newer one."""


class UnknownTensorType(ForAnotherEngine):
    pass


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]  # the row's length first
    type: str

    @property
    def values(self) -> int:
        return math.prod(self.shape)

    @property
    def size_bytes(self) -> int:
        kind = TENSOR_TYPES[self.type]
        return self.values // kind.block_values * kind.block_bytes

    @property
    def layer(self) -> int | None:
        match = _LAYER.match(self.name)
        return int(match[1]) if match else None


@dataclass(frozen=True)
class Header:
    metadata: dict[str, Any]
    tensors: tuple[Tensor, ...]
    # GGUF's type code for each value, or for its items: the engine rejects a number of another width.
    value_types: dict[str, int] = field(default_factory=dict)
    long_arrays: dict[str, int] = field(default_factory=dict)  # their lengths
    file_bytes: int = 0  # the least that a whole file holds

    @property
    def architecture(self) -> str:
        return self.text("general.architecture")

    def text(self, key: str) -> str:
        value = self.metadata.get(key)
        return value if isinstance(value, str) else ""

    def texts(self, key: str) -> tuple[str, ...]:
        values = self.metadata.get(key)
        return tuple(map(str, values)) if isinstance(values, list) else ()

    def number(self, name: str) -> int:
        """Return one of the architecture's own numbers, such as `block_count`, or 0."""
        value = self.metadata.get(f"{self.architecture}.{name}")
        return value if isinstance(value, int) else 0

    @property
    def vocabulary_size(self) -> int:
        key = "tokenizer.ggml.tokens"
        tokens = self.metadata.get(key)
        return len(tokens) if isinstance(tokens, list) else self.long_arrays.get(key, self.number("vocab_size"))

    @cached_property
    def overhead_bytes(self) -> int:
        """What the file holds besides weights: mostly the tokenizer."""
        return max(0, self.file_bytes - sum(tensor.size_bytes for tensor in self.tensors))

    @property
    def parameters(self) -> int:
        return sum(tensor.values for tensor in self.tensors)

    @property
    def quant(self) -> str:
        declared = self.metadata.get("general.file_type")
        for name, quant in QUANTS.items():
            if quant.file_type == declared:
                return name
        in_layers = [tensor for tensor in self.tensors if tensor.layer is not None]
        largest = max(in_layers, key=lambda tensor: tensor.values, default=None)
        return largest.type.upper() if largest else ""


class _Parser:
    def __init__(self, read_at: ReadAt, name: str, chunk_bytes: int) -> None:
        self._read_at = read_at
        self._name = name
        self._chunk_bytes = chunk_bytes
        self._data = bytearray()
        self._at = 0
        self._kept_items = 0

    def _damaged(self, why: str) -> BadModelFile:
        return BadModelFile(tr("{file} is damaged: {why}. Download it again.", file=self._name, why=why))

    def _need(self, end: int) -> None:
        if end > MAX_HEADER_BYTES:
            raise self._damaged(tr("its header claims to be over {size}", size=size_text(MAX_HEADER_BYTES)))
        while len(self._data) < end:
            more = self._read_at(len(self._data), max(self._chunk_bytes, end - len(self._data)))
            if not more:
                raise BadModelFile(
                    tr("{file} is incomplete: it ends inside its header. Download it again.", file=self._name)
                )
            self._data += more

    def _unpack(self, layout: str) -> tuple[Any, ...]:
        start = self._at
        self._at = self._at + struct.calcsize(f"<{layout}")
        self._need(self._at)
        return struct.unpack_from(f"<{layout}", self._data, start)

    def _count(self, limit: int, claim: Callable[[int], str]) -> int:
        count: int = self._unpack("Q")[0]
        if count > limit:
            raise self._damaged(claim(count))
        return count

    def _string(self) -> str:
        size = self._count(
            MAX_HEADER_BYTES,
            lambda n: tr_plural("it claims {count} byte of text", "it claims {count} bytes of text", n),
        )
        raw: bytes = self._unpack(f"{size}s")[0]
        return raw.decode(errors="replace")

    def _values(self, code: int, count: int) -> list[Any]:
        if code == _STRING:
            return [self._string() for _ in range(count)]
        if code not in _SCALARS:
            raise self._damaged(tr("it has a value of unknown type {code}", code=str(code)))
        return list(self._unpack(f"{count}{_SCALARS[code]}"))

    def _skip(self, code: int, count: int) -> None:
        if code in _SCALARS:
            self._at += count * struct.calcsize(f"<{_SCALARS[code]}")
            return
        if code != _STRING:
            raise self._damaged(tr("it has a list of unknown type {code}", code=str(code)))
        # Half a million strings pass through here, so the loop calls as little as it can.
        at = self._at
        data = self._data
        length_at = struct.Struct("<Q").unpack_from
        for _ in range(count):
            if at + 8 > len(data):
                self._need(at + 8)
            at += 8 + length_at(data, at)[0]
        self._at = at

    def _check_magic(self) -> None:
        self._data += self._read_at(0, self._chunk_bytes)
        if not self._data.startswith(b"GGUF"):
            raise BadModelFile(_what_it_is(self._name, bytes(self._data[:512])))
        self._at = 4
        (version,) = self._unpack("I")
        if version not in (2, 3):
            raise BadModelFile(
                tr(
                    "{file} uses GGUF version {version}, which the engine cannot read. "
                    "Download a current, little-endian copy.",
                    file=self._name,
                    version=str(version),
                )
            )

    def _tensor(self) -> tuple[Tensor, int]:
        name = self._string()
        (dimensions,) = self._unpack("I")
        if not 1 <= dimensions <= 4:
            raise self._damaged(
                tr_plural("a tensor claims {count} dimension", "a tensor claims {count} dimensions", dimensions)
            )
        *shape, code, offset = self._unpack(f"{dimensions}QIQ")
        if code not in _TYPE_NAMES:
            raise UnknownTensorType(
                tr(
                    "{file} holds tensors of type {code}, which this engine cannot read: it was made for a fork of "
                    "llama.cpp. Choose another quantization, or another publisher's files.",
                    file=self._name,
                    code=str(code),
                )
            )
        tensor = Tensor(name, tuple(shape), _TYPE_NAMES[code])
        if tensor.values > 1 << 40 or max(shape) > 1 << 40:
            raise self._damaged(tr("a tensor claims the shape {shape}", shape=str(shape)))
        return tensor, offset

    def parse(self) -> Header:
        self._check_magic()
        tensor_count = self._count(
            MAX_TENSORS, lambda n: tr_plural("it claims {count} tensor", "it claims {count} tensors", n)
        )
        header = Header({}, ())
        key_count = self._count(
            MAX_KEYS, lambda n: tr_plural("it claims {count} metadata entry", "it claims {count} metadata entries", n)
        )
        for _ in range(key_count):
            key = self._string()
            (code,) = self._unpack("I")
            if code == _ARRAY:
                (code,) = self._unpack("I")
                count = self._count(
                    MAX_ITEMS,
                    lambda n: tr_plural("it claims {count} item in a list", "it claims {count} items in a list", n),
                )
                if count > _KEPT_ITEMS:
                    self._skip(code, count)
                    header.long_arrays[key] = count
                    continue
                self._kept_items += count
                if self._kept_items > _MAX_KEPT_ITEMS:
                    raise self._damaged(
                        tr_plural(
                            "its metadata holds over {count} value",
                            "its metadata holds over {count} values",
                            _MAX_KEPT_ITEMS,
                        )
                    )
                header.metadata[key] = self._values(code, count)
            else:
                header.metadata[key] = self._values(code, 1)[0]
            header.value_types[key] = code
        table = [self._tensor() for _ in range(tensor_count)]
        alignment = header.metadata.get("general.alignment", 32)
        if not isinstance(alignment, int) or alignment < 1:
            raise self._damaged(tr("its alignment is not a positive number"))
        data_bytes = max((offset + tensor.size_bytes for tensor, offset in table), default=0)
        return replace(
            header,
            tensors=tuple(tensor for tensor, _ in table),
            file_bytes=self._at + (-self._at % alignment if table else 0) + data_bytes,
        )


def _what_it_is(name: str, start: bytes) -> str:
    if not start:
        return tr("{file} is empty. Download it again.", file=name)
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return tr(
            "{file} is a saved web page, not a model. Use the page's download link, or `inglenook pull`.", file=name
        )
    if start.startswith(b"version https://git-lfs"):
        return tr("{file} is a Git LFS pointer, not the model. Run `git lfs pull` in its folder.", file=name)
    if start[8:9] == b"{":
        return tr("{file} is a safetensors file. Give its folder to `inglenook pull`, which converts it.", file=name)
    return tr("{file} is not a GGUF model. Choose a .gguf file.", file=name)


def parse_header(read_at: ReadAt, name: str, chunk_bytes: int = 256 * KIB) -> Header:
    return _Parser(read_at, name, chunk_bytes).parse()


def shard_names(name: str) -> list[str]:
    """List every part of the model that the file `name` belongs to; just `name` if it is whole."""
    match = _SHARD.fullmatch(name)
    if not match or not 1 <= int(match[2]) <= int(match[3]):
        return [name]
    return [f"{match[1]}-{n:05d}-of-{match[3]}{match[4]}" for n in range(1, int(match[3]) + 1)]


def is_first_shard(name: str) -> bool:
    """A whole file is its own first shard."""
    match = _SHARD.fullmatch(name)
    return not match or not 1 < int(match[2]) <= int(match[3])


def model_stem(name: str) -> str:
    """Strip a file's name of its ending and its shard number."""
    match = _SHARD.fullmatch(name)
    return match[1] if match else re.sub(r"(?i)\.gguf$", "", name)


def join_shards(parts: Sequence[Header]) -> Header:
    return replace(
        parts[0],
        tensors=tuple(tensor for part in parts for tensor in part.tensors),
        file_bytes=sum(part.file_bytes for part in parts),
    )


def check_model(header: Header, name: str) -> Header:
    """Refuse a header that the engine would abort on."""
    if not header.architecture or not header.tensors:
        raise BadModelFile(tr("{file} is a GGUF file, but holds no model. Choose another file.", file=name))
    if header.architecture == "clip":
        raise BadModelFile(
            tr("{file} is a projector for images or sound, not a model. Choose the model's file.", file=name)
        )
    layers = header.number("block_count")
    if not 1 <= layers <= MAX_LAYERS:
        raise BadModelFile(
            tr_plural(
                "{file} is damaged: it claims {count} layer, and a model has 1 to {limit}. Download it again.",
                "{file} is damaged: it claims {count} layers, and a model has 1 to {limit}. Download it again.",
                layers,
                file=name,
                limit=str(MAX_LAYERS),
            )
        )
    return header


@functools.lru_cache(maxsize=4)
def _parse_file(path: Path, _stamp: tuple[int, ...]) -> Header:
    """Naming, planning and loading a model each ask for its header, whose tokenizer takes long to step over."""
    with path.open("rb") as file:

        def read_at(offset: int, length: int) -> bytes:
            file.seek(offset)
            return file.read(length)

        return parse_header(read_at, path.name)


def read_part(path: Path) -> Header:
    """Read one file's header, and see that all of its weights are there."""
    stat = path.stat()
    size = stat.st_size
    if whole_name(path.name):
        raise BadModelFile(joining_advice(path))
    header = _parse_file(path, (stat.st_ino, size, stat.st_mtime_ns, stat.st_ctime_ns))
    if size < header.file_bytes:
        raise BadModelFile(
            joining_advice(path)
            or tr(
                "{file} is incomplete: {size} of {total} are on disk. Download it again.",
                file=path.name,
                size=size_text(size),
                total=size_text(header.file_bytes),
            )
        )
    return header


def read_header(path: Path) -> Header:
    """Read a model on disk, with all of its shards."""
    parts = [path.with_name(name) for name in shard_names(path.name)]
    if missing := [part.name for part in parts if not part.is_file()]:
        files = ", ".join(missing[:3])
        if (more := len(missing) - 3) > 0:
            cause = tr_plural(
                "{files} and {count} more cannot be found in {folder}.",
                "{files} and {count} more cannot be found in {folder}.",
                more,
                files=files,
                folder=path.parent,
            )
        else:
            cause = tr_plural(
                "{files} cannot be found in {folder}.",
                "{files} cannot be found in {folder}.",
                len(missing),
                files=files,
                folder=path.parent,
            )
        raise BadModelFile(joined(" ", (cause, tr("Put the whole model there, or download it again."))))
    return join_shards([read_part(part) for part in parts])
