"""Pairing a model with the files that go with it, a projector or a drafter, by their names and folders."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePath

from inglenook.gguf_format.header import model_stem
from inglenook.models.names import looks_like_sidecar, quant_in_name

_EMPTY_WORDS = {"model", "gguf", "ggml", ""}
_DRAFTER_FOLDERS = ("mtp", "dflash", "dspark", "eagle3")


def _is_beside(companion: PurePath, model: PurePath) -> bool:
    """Publishers keep the shards of a large model in a folder named after its quantization.

    Some keep drafters in a folder named after their kind.
    """
    if companion.parent == model.parent:
        return True
    home = companion.parent.parent if companion.parent.name.lower() in _DRAFTER_FOLDERS else companion.parent
    is_above = home == model.parent.parent and bool(quant_in_name(model.parent.name + ".gguf"))
    return home == model.parent or is_above


def paired_by_name(
    model: PurePath,
    files: Iterable[PurePath],
    is_named_so: Callable[[str], bool],
    empty_words: set[str],
    rank: Callable[[PurePath], tuple[int, ...]],
) -> list[PurePath]:
    """List the files of one kind that may go with a model, the likeliest first.

    `empty_words` name that kind and no model. Of files that match the model equally, the lowest `rank` comes first.
    """

    def words_of(name: str) -> set[str]:
        text = model_stem(name).lower().replace(quant_in_name(name).lower() or "-", "-")
        return set(re.split(r"[-_ ]|\.(?!\d)", text)) - _EMPTY_WORDS - empty_words

    ggufs = [file for file in files if file.suffix.lower() == ".gguf"]
    own = words_of(model.name)

    def suits(companion: PurePath) -> bool:
        words = words_of(companion.name)
        rivals = (one for one in ggufs if _is_beside(companion, one) and not looks_like_sidecar(one.name))
        is_best = all(len(words & words_of(rival.name)) <= len(words & own) for rival in rivals)
        return is_best and 2 * len(words & (own | words_of(model.parent.name))) >= len(words)

    named = (file for file in ggufs if is_named_so(file.name) and not file.name.startswith("."))
    paired = (file for file in named if _is_beside(file, model) and suits(file))
    return sorted(paired, key=lambda file: (-len(words_of(file.name) & own), rank(file), file.name))


def files_near(model: Path) -> Iterator[Path]:
    for folder in (model.parent, model.parent.parent):
        if _is_beside(folder / model.name, model):
            with suppress(OSError):
                for entry in folder.iterdir():
                    is_for_drafters = entry.name.lower() in _DRAFTER_FOLDERS and entry.is_dir()
                    yield from entry.iterdir() if is_for_drafters else (entry,)
