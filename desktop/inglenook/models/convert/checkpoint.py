"""Everything about a checkpoint that can be known, and refused, before its weights are fetched."""

import math
import tempfile
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.units import MIB, size_text
from inglenook.gguf_format.header import Header, ReadAt, Tensor
from inglenook.models.convert import bert, pooling, vision
from inglenook.models.convert.config import (
    CannotConvert,
    Config,
    add_config,
    add_sampling_defaults,
    read_config,
    read_json,
    rope_factors,
)
from inglenook.models.convert.safetensors import VALUE_BYTES, stored_tensors
from inglenook.models.convert.tokenizer import add_tokenizer

_INDEX = "model.safetensors.index.json"
_WHOLE = "model.safetensors"
_SMALL_FILES = (
    _INDEX, "generation_config.json", "tokenizer.json", "tokenizer.model", "tokenizer_config.json",
    "added_tokens.json", "chat_template.jinja", "chat_template.json", "merges.txt", vision.PREPROCESSOR,
    *pooling.SMALL_FILES,
)  # fmt: skip
MAX_SMALL_FILE_BYTES = 128 * MIB
_MAX_ENCODER_LAYERS = 64
ROPE_FACTORS = "rope_freqs.weight"
_WIDE = ("cls.", "position_embd.", "token_types.", "v.position_embd.", "v.patch_embd.")

Opener = Callable[[str], AbstractContextManager[ReadAt]]


@dataclass(frozen=True)
class SourceTensor:
    file: str
    offset: int
    dtype: str
    shape: tuple[int, ...]
    name: str  # in GGUF

    @property
    def stays_wide(self) -> bool:
        return len(self.shape) == 1 or self.name.startswith(_WIDE)

    @property
    def is_projectors(self) -> bool:
        return self.name.startswith(("v.", "mm."))


@dataclass(frozen=True)
class Checkpoint:
    config: Config
    metadata: dict[str, gguf.GGUFValue]
    tensors: tuple[SourceTensor, ...]
    projector: "Checkpoint | None" = None  # of a model that sees; it becomes a file of its own

    @property
    def weight_files(self) -> list[str]:
        return sorted({tensor.file for one in (self, self.projector) if one for tensor in one.tensors})

    @property
    def native_quant(self) -> str:
        """Name the 16-bit type that loses least of these weights."""
        return "BF16" if max(self.tensors, key=lambda tensor: math.prod(tensor.shape)).dtype == "BF16" else "F16"

    def header(self, quant: str) -> Header:
        """Describe the 16-bit file that conversion would write."""
        tensors = [
            Tensor(one.name, one.shape[::-1], "f32" if one.stays_wide else quant.lower()) for one in self.tensors
        ]
        if (factors := rope_factors(self.config)) is not None and not self.tensors[0].is_projectors:
            tensors.insert(0, Tensor(ROPE_FACTORS, factors.shape, "f32"))
        arrays = {key: entry.value for key, entry in self.metadata.items() if entry.type == gguf.GGUFValueType.ARRAY}
        scalars = {key: entry for key, entry in self.metadata.items() if key not in arrays}
        items = (item for array in arrays.values() for item in array)
        tokenizer_bytes = sum(8 + len(item) if isinstance(item, str) else 4 for item in items)
        short_arrays = {key: array for key, array in arrays.items() if not key.startswith("tokenizer.")}
        return Header(
            {key: entry.value for key, entry in scalars.items()} | short_arrays,
            tuple(tensors),
            {key: int(entry.type) for key, entry in scalars.items()},
            {"tokenizer.ggml.tokens": self.config.vocab_size},
            tokenizer_bytes + sum(tensor.size_bytes for tensor in tensors),
        )


@dataclass(frozen=True)
class _Index:
    weight_map: dict[str, str]


def is_checkpoint(files: Collection[str]) -> bool:
    return "config.json" in files and (_INDEX in files or _WHOLE in files)


def _table(file: str, size: int, read_at: ReadAt, config: Config) -> list[SourceTensor]:
    tensors = []
    text_names = gguf.get_tensor_name_map(config.architecture, config.num_hidden_layers)
    encoder_names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, _MAX_ENCODER_LAYERS if config.sees else 0)
    for stored_name, entry in stored_tensors(file, size, read_at).items():
        source_name = bert.tensor_name(stored_name, config) if config.is_bert else vision.text_tensor_name(stored_name)
        names = encoder_names if config.sees and vision.is_encoder_tensor(stored_name) else text_names
        if not source_name or source_name.endswith(".rotary_emb.inv_freq"):
            continue
        # An embedding model is saved without the wrapper that holds the output, so its names lack `model.`.
        spellings = (source_name, f"model.{source_name}")
        name = next(filter(None, (names.get_name(one, try_suffixes=(".weight", ".bias")) for one in spellings)), None)
        if not (name and entry.shape):
            raise CannotConvert(tr("It has a tensor that its architecture lacks, {tensor}.", tensor=source_name[:120]))
        if entry.dtype not in VALUE_BYTES:
            raise CannotConvert(tr("Its weights are of type {type}.", type=entry.dtype[:20]))
        tensors.append(SourceTensor(file, entry.offset, entry.dtype, entry.shape, name))
    return tensors


def read_checkpoint(name: str, sizes: dict[str, int], open_file: Opener) -> Checkpoint:
    """Read a folder or a repository, given the size of each of its files."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def copy(file: str) -> None:
            if sizes[file] > MAX_SMALL_FILE_BYTES:
                raise CannotConvert(
                    tr("Its {file} is larger than {limit}.", file=file, limit=size_text(MAX_SMALL_FILE_BYTES))
                )
            with open_file(file) as read_at:
                data = read_at(0, sizes[file])
            (folder / file).parent.mkdir(exist_ok=True)
            # Editors on Windows add a byte-order mark, which JSON readers refuse.
            (folder / file).write_bytes(data.removeprefix(b"\xef\xbb\xbf"))

        copy("config.json")
        config = read_config(folder)
        for file in _SMALL_FILES:
            if file in sizes:
                copy(file)
        writer = gguf.GGUFWriter(None, gguf.MODEL_ARCH_NAMES[config.architecture])
        writer.add_type("model")
        writer.add_name(name)
        add_config(writer, config)
        if config.is_bert:
            bert.add_bert(writer, folder, config)
        else:
            add_sampling_defaults(writer, folder)
            add_tokenizer(writer, folder, config.vocab_size)
            if kind := pooling.pooling_of(folder):
                writer.add_pooling_type(kind)
        projector_metadata = vision.projector_metadata(folder, name, config) if config.sees else {}
        whole = _WHOLE in sizes
        files = [_WHOLE] if whole else sorted(set(read_json(folder / _INDEX, _Index).weight_map.values()))

    tensors: dict[str, SourceTensor] = {}
    for file in files:
        if file not in sizes:
            raise UserError(
                tr(
                    "{model} lacks {file}, one of its weight files. Download the whole model.",
                    model=name,
                    file=file[:200],
                )
            )
        with open_file(file) as read_at:
            tensors |= {tensor.name: tensor for tensor in _table(file, sizes[file], read_at, config)}
    own = tuple(tensor for tensor in tensors.values() if not tensor.is_projectors)
    encoder = tuple(tensor for tensor in tensors.values() if tensor.is_projectors)
    if not own:
        raise CannotConvert(tr("It holds no weights."))
    metadata: dict[str, Any] = writer.kv_data[0]
    return Checkpoint(config, metadata, own, Checkpoint(config, projector_metadata, encoder) if encoder else None)
