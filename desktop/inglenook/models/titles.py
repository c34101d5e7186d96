"""The one title that people see for a model, such as "Qwen3.5 4B (Q4_K_M)". Commands and the API take its name."""

import functools
import re

from inglenook.gguf_format.header import model_stem
from inglenook.models.names import QUANT
from inglenook_resources import table

# Nearly every model that people chat with is one of these, so they tell no two apart.
_NOISE = re.compile(r"(?i)gguf|instruct|it|latest|hf")
_SIZE = re.compile(r"(?i)[ae]?\d+(?:\.\d+)?(?:x\d+)?[bm]")
_VOICE = re.compile(r"piper-voices:\w+-(\w+)-(\w+)$")  # its language, its name and its quality
_SOURCE = re.compile(r" \(([^()]+)\)$")  # the library adds it to the second model of one name


def _from_words(text: str) -> str:
    # A dot within a number stays, and an underscore between numbers is one, as in Jan's Qwen2_5.
    words = re.split(r"[-_:\s]+|\.(?!\d)", re.sub(r"(?<=\d)_(?=\d+[-_])", ".", text))
    words = [word for word in words if word and not _NOISE.fullmatch(word)]
    if len(words) < 2:
        return "".join(words) or text
    sized = (word.upper().replace("X", "x") if _SIZE.fullmatch(word) or word == "tdt" else word for word in words)
    return " ".join(word.capitalize() if word.islower() else word for word in sized)


def _key(title: str) -> str:
    return title.lower().replace(" ", "")


@functools.cache
def _catalogue_titles() -> dict[str, str]:
    return {_key(_from_words(row["repo"].partition("/")[2])): row["title"] for row in table("catalogue.csv")}


@functools.lru_cache(maxsize=4096)
def title_of(name: str) -> str:
    """`name` is a library name, a repository or a path. Any publisher's copy of a model gets the catalogue's title."""
    if " @ " in name:  # on another server, which has chosen its name
        return name
    if voice := _VOICE.search(name):
        return f"{voice[1].replace('_', ' ').title()} ({voice[2]})"
    source = _SOURCE.search(name)
    stem = re.split(r"[/\\]", _SOURCE.sub("", name))[-1]
    stem = model_stem(stem) if stem.lower().endswith(".gguf") else stem
    family, _, tag = stem.partition(":")
    if tag.lower().startswith(re.sub(r"(?i)[-_.]gguf$", "", family).lower()):  # a file of that repository
        stem = tag
    quants = [found[0].upper() for found in QUANT.finditer(stem)]
    title = _from_words(QUANT.sub("", stem))
    if not any(map(str.isalnum, title)):
        return name
    notes = ", ".join([*quants[-1:], *(source.groups() if source else ())])
    return _catalogue_titles().get(_key(title), title) + (f" ({notes})" if notes else "")


def matches(query: str, *texts: str) -> bool:
    """Say whether every word of a search is in the texts, however either is spaced or hyphenated."""
    haystack = re.sub(r"[-_\s]", "", "|".join(texts).lower())
    return all(word in haystack for word in re.split(r"[-_\s]+", query.lower()))
