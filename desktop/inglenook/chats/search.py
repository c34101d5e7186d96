"""Words for the full-text index.

SQLite's own tokenizers cannot find one or two CJK characters, and drop punctuation. So text is cut up here:
folded for case and accents, with each CJK character and each mark of punctuation a word of its own.
"""

import bisect
import re
import string

from inglenook.base.folding import fold

MAX_QUERY_WORDS = 64
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
_WORD = re.compile(rf"[^\W_{_UNSPACED}]+|\S")
# The `ascii` tokenizer drops ASCII punctuation but keeps all else, so the full-width forms stand in for it.
_KEPT_PUNCTUATION = {ord(mark): f" {chr(ord(mark) + 0xFEE0)} " for mark in string.punctuation}


def index_words(text: str) -> str:
    folded = fold(text)
    spaced = folded if folded.isascii() else " ".join(_WORD.findall(folded))
    return spaced.translate(_KEPT_PUNCTUATION)


def match_expression(query: str) -> str:
    """Every typed word must occur, as the start of a word. Nothing typed counts as FTS5 syntax."""
    words = (index_words(word).replace("\0", " ").strip() for word in query.split()[:MAX_QUERY_WORDS])
    return " ".join(f'"{word}"*' for word in words if word)


def find_folded(text: str, wanted: str) -> tuple[int, int] | None:
    """Return where `wanted` first occurs in `text`, ignoring case and accents."""
    needle = fold(wanted)
    at = fold(text).find(needle) if needle else -1
    if at < 0:
        return None

    def unfolded(length: int) -> int:
        """Return the length of the longest start of `text` that folds to no more than `length`."""
        return bisect.bisect_right(range(len(text) + 1), length, key=lambda end: len(fold(text[:end]))) - 1

    return unfolded(at), unfolded(at + len(needle))


def snippet(text: str, query: str) -> str:
    spans = (find_folded(text, word) for word in query.split()[:MAX_QUERY_WORDS])
    start = max(0, next((span[0] for span in spans if span), 0) - 16)
    return ("…" if start else "") + " ".join(text[start : start + 120].split())
