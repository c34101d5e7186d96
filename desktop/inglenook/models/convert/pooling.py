"""How a sentence-transformers model makes one vector of its tokens."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gguf import PoolingType

from inglenook.base.i18n import tr
from inglenook.models.convert.config import CannotConvert, read_json

_POOLING_FILE = "1_Pooling/config.json"
SMALL_FILES = ("modules.json", _POOLING_FILE)


@dataclass(frozen=True)
class _Module:
    type: str


def pooling_of(folder: Path) -> PoolingType | None:
    """None if the checkpoint does not say that it makes embeddings."""
    modules = read_json(path, list[_Module]) if (path := folder / "modules.json").exists() else []
    for kind in (module.type.rpartition(".")[2] for module in modules):
        if kind not in ("Transformer", "Pooling", "Normalize"):
            raise CannotConvert(tr("It has a {kind} module after the encoder.", kind=kind[:40]))
    if not (path := folder / _POOLING_FILE).exists():
        return None
    stated = read_json(path, dict[str, Any])
    modes = [key.removeprefix("pooling_mode_") for key, on in stated.items() if on is True and "pooling_mode_" in key]
    match modes or [stated.get("pooling_mode", "mean")]:
        case ["mean" | "mean_tokens"]:
            return PoolingType.MEAN
        case ["cls" | "cls_token"]:
            return PoolingType.CLS
        case ["lasttoken"]:
            return PoolingType.LAST
    raise CannotConvert(tr("It pools its tokens in a way that the engine lacks."))
