"""What to fetch from a repository of a speech model or of voices, and how that becomes one GGUF."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import msgspec

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.base.units import MIB
from inglenook.gguf_format.voices import write_voice
from inglenook.models.hub_errors import retrying
from inglenook.models.names import role_of
from inglenook.models.repo import HubFile, Repo

if TYPE_CHECKING:
    from inglenook.models.hub import Hub

_QUANTS = ("Q8_0", "F16")
_SPEECH_FAMILY = re.compile(r"(?i)whisper|parakeet|moonshine|canary|sensevoice")  # a hint; the header decides
_MAX_DESCRIPTION_BYTES = MIB


@dataclass(frozen=True)
class SpeechFiles:
    label: str
    files: list[HubFile]
    convert: Callable[[Mapping[str, Path], Path, Task], None] | None  # None if the one file is a GGUF already


def _json(hub: "Hub", repo: Repo, path: str, task: Task) -> dict[str, Any]:
    def read() -> bytes:
        with hub.reading(repo, repo.files[path], task) as read_at:
            return read_at(0, _MAX_DESCRIPTION_BYTES)

    try:
        return msgspec.json.decode(retrying(read, task), type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return {}


def _voice(hub: "Hub", repo: Repo, wanted: str, task: Task) -> SpeechFiles:
    networks = (path for path in repo.files if path.endswith(".onnx") and f"{path}.json" in repo.files)
    english = {PurePosixPath(path).stem: path for path in networks if PurePosixPath(path).name.startswith("en_")}
    label = next((name for name in english if name.lower() == wanted.lower()), "")
    description = _json(hub, repo, f"{english[label]}.json", task) if label else {}
    if "phoneme_id_map" not in description:
        raise UserError(
            tr(
                "Inglenook can use the English voices of {repo}. Name one after a colon: {voices}.",
                repo=repo.id,
                voices=", ".join(list(english)[:40]),
            )
        )

    def convert(files: Mapping[str, Path], to: Path, _: Task) -> None:
        write_voice(to, files[english[label]].read_bytes(), msgspec.json.encode(description).decode(), "en")

    return SpeechFiles(label, [repo.files[english[label]]], convert)


def _checkpoint(hub: "Hub", repo: Repo, quant: str, task: Task) -> SpeechFiles | None:
    from inglenook.models.convert import parakeet, whisper
    from inglenook.models.convert.speech import write_speech_model

    families = {"whisper": whisper, "parakeet_tdt": parakeet}
    if not (family := families.get(str(_json(hub, repo, "config.json", task).get("model_type")))):
        return None
    label = quant.upper() or _QUANTS[0]
    if label not in _QUANTS:
        raise UserError(
            tr("Inglenook cannot make {quant}. Choose one of: {offered}.", quant=quant, offered=", ".join(_QUANTS))
        )
    files = [repo.files[name] for name in (*family.FILES, "model.safetensors") if name in repo.files]
    return SpeechFiles(label, files, partial(write_speech_model, family.layout, label))


def speech_files(hub: "Hub", repo: Repo, quant: str, task: Task) -> SpeechFiles | None:
    """None if the repository is of another kind."""
    names = repo.files.keys()
    if any(name.endswith(".onnx.json") for name in names):
        return _voice(hub, repo, quant, task)
    if {"config.json", "model.safetensors"} <= names and {"preprocessor_config.json", "processor_config.json"} & names:
        return _checkpoint(hub, repo, quant, task)
    if repo.variants and _SPEECH_FAMILY.search(repo.id):
        usual = next((one for one in repo.variants if one.label == _QUANTS[0]), repo.variants[0])
        variant = repo.variant(quant) if quant else usual
        if role_of(retrying(lambda: hub.header(repo, variant, task), task)) == "speech" and len(variant.files) == 1:
            return SpeechFiles(variant.label, list(variant.files), None)
    return None
