"""How other programs lay their models out, and what they call them."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from inglenook.gguf_format.header import model_stem, shard_names
from inglenook.gguf_format.pieces import in_order, whole_name
from inglenook.models import peer_folders
from inglenook.models.names import quant_in_name

MAX_DEPTH = 8
OLLAMA = "Ollama"
Found = Iterator[tuple[Path, str]]  # a model's first file, and its name


def gguf_files(root: Path) -> Iterator[Path]:
    """Yield the first file of each model under `root`, even if only its later shards are there."""
    if root.is_file():
        yield root.with_name(shard_names(root.name)[0])
    seen: set[str] = set()
    for folder, folders, files in os.walk(root, followlinks=True):
        real = os.path.realpath(folder)
        is_new = real not in seen
        is_deep = len(Path(folder).parts) - len(root.parts) >= MAX_DEPTH
        seen.add(real)
        folders[:] = sorted(name for name in folders if is_new and not is_deep and not name.startswith("."))
        names = {name for name in files if is_new and name.lower().endswith(".gguf") and not name.startswith(".")}
        yield from (Path(folder, first) for first in sorted({shard_names(name)[0] for name in names}))
        # A model that is still in pieces is listed by its first, which says how to join them.
        pieces = in_order([name for name in files if is_new and whole_name(name) and not name.startswith(".")])
        first_pieces = {whole_name(name): name for name in reversed(pieces)}
        yield from (Path(folder, first) for whole, first in sorted(first_pieces.items()) if whole not in names)


def _repo_name(repo: str, path: Path) -> str:
    return f"{repo}:{quant_in_name(path.as_posix()) or model_stem(path.name)}"


def by_file_name(root: Path) -> Found:
    for path in gguf_files(root):
        stem = model_stem(path.name)
        yield path, path.parent.name if stem == "model" else stem  # Jan calls every file model.gguf


def by_repo_folder(root: Path) -> Found:
    for path in gguf_files(root):
        parts = path.relative_to(root).parts
        yield path, _repo_name("/".join(parts[:2]), path) if len(parts) > 2 else model_stem(path.name)


def _hub_cache(root: Path) -> Found:
    # Shards find each other by the snapshot's names, not by the blobs that these link to.
    for snapshots in sorted(root.glob("models--*/snapshots")):
        repo = snapshots.parent.name.removeprefix("models--").replace("--", "/", 1)
        yield from ((path, _repo_name(repo, path)) for path in gguf_files(snapshots))


@dataclass(frozen=True)
class _Layer:
    mediaType: str
    digest: str


@dataclass(frozen=True)
class _Manifest:
    layers: list[_Layer]


def _ollama_models(root: Path) -> Iterator[tuple[str, dict[str, Path]]]:
    """Yield each model's name, and its files by their kinds."""
    for path in sorted(root.glob("manifests/*/*/*/*")):
        with suppress(OSError, msgspec.DecodeError):
            files = {}
            for layer in msgspec.json.decode(path.read_bytes(), type=_Manifest).layers:
                blob = layer.digest.replace(":", "-")
                if blob.replace("-", "").isalnum():
                    files[layer.mediaType.removeprefix("application/vnd.ollama.image.")] = root / "blobs" / blob
            if "model" in files:
                owner, model, tag = path.parts[-3:]
                yield f"{'' if owner == 'library' else f'{owner}/'}{model}:{tag}", files


def _ollama(root: Path) -> Found:
    return ((files["model"], name) for name, files in _ollama_models(root))


def ollama_projectors(root: Path) -> dict[Path, Path]:
    """Return the projectors of a store of Ollama's, by their models' files."""
    return {files["model"]: files["projector"] for _, files in _ollama_models(root) if "projector" in files}


@dataclass(frozen=True)
class Source:
    label: str
    root: Path
    find: Callable[[Path], Found] = by_file_name


def peer_sources() -> list[Source]:
    return [
        *(Source("LM Studio", root, by_repo_folder) for root in peer_folders.lm_studio_stores()),
        *(Source(OLLAMA, root, _ollama) for root in peer_folders.ollama_stores()),
        Source("Jan", peer_folders.jan_home() / "llamacpp/models"),
        *(Source("GPT4All", root) for root in peer_folders.gpt4all_stores()),
        *(Source("llama.cpp", root) for root in peer_folders.llama_cpp_caches()),
        *(Source("Hugging Face", root, _hub_cache) for root in peer_folders.hub_caches()),
    ]


def _ollama_near(folder: Path) -> Found:
    yield from _ollama(folder.parent if folder.name in ("blobs", "manifests") else folder)
    yield from _ollama(folder / "models")


def added_sources(label: str, folder: Path) -> list[Source]:
    """A folder that the user has added may hold GGUF files, or be a store of Ollama's, or lie next to one."""
    return [Source(label, folder), Source(OLLAMA, folder, _ollama_near)]
