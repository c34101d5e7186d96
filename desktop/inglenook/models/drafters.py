"""Which drafter is a model's. A drafter is a second file, which guesses the model's next tokens."""

import functools
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePath

from inglenook.gguf_format.header import BadModelFile, model_stem, read_header, shard_names
from inglenook.models.companions import files_near, paired_by_name
from inglenook.models.names import looks_like_sidecar, quant_in_name, role_of

# MTP comes from the model's own makers, and is the smallest.
_BEST_KINDS = ("mtp", "assistant", "dspark", "dflash", "eagle")
# A drafter is read for every guess, so fewer bytes pay. Below 8 bits it starts to guess worse.
_BEST_TYPES = ("Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "Q4_0", "F16", "BF16")
_EMPTY_WORDS = {*_BEST_KINDS, "eagle3", "dflash2", "draft", "drafter", "speculator"}


def _rank(file: PurePath) -> tuple[int, ...]:
    name = model_stem(file.name).lower()
    kind = next((at for at, word in enumerate(_BEST_KINDS) if word in name), len(_BEST_KINDS))
    quant = quant_in_name(file.name)
    return kind, _BEST_TYPES.index(quant) if quant in _BEST_TYPES else len(_BEST_TYPES)


def candidates(model: PurePath, files: Iterable[PurePath]) -> list[PurePath]:
    """List the files that may be a model's drafter by their names, the likeliest first."""
    # Whole models may have such a word in their names too. Then it marks their other quantizations, and no drafter.
    marks = [word for word in _BEST_KINDS if word not in model.name.lower()]

    def is_named_so(name: str) -> bool:
        words = _BEST_KINDS if looks_like_sidecar(name) else marks
        return "mmproj" not in name.lower() and any(word in name.lower() for word in words)

    found = paired_by_name(model, files, is_named_so, _EMPTY_WORDS, _rank)
    return [file for file in found if file != model and len(shard_names(file.name)) == 1]


@functools.lru_cache(maxsize=256)
def _is_drafter_file(path: Path, _size_bytes: int, _changed_ns: int) -> bool:
    """A damaged one counts if its name is clear, so that loading its model says what is wrong with it."""
    try:
        return role_of(read_header(path)) == "draft head"
    except BadModelFile:
        return looks_like_sidecar(path.name)


def drafter_beside(model: Path) -> Path | None:
    """Whether it suits the model is found out when that is loaded."""
    for file in map(Path, candidates(model, files_near(model))):
        with suppress(OSError):
            stat = file.stat()
            if _is_drafter_file(file, stat.st_size, stat.st_mtime_ns):
                return file
    return None
