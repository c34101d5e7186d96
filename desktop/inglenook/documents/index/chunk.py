"""Cutting a page into passages."""

import math
import re

# About 450 tokens in any script, which every embedding model reads whole.
PASSAGE_BYTES = 2000
_OVERLAP_BYTES = 200  # so that a fact at a cut is whole in one of the two passages
# The places to cut at, the best first.
_BREAKS = tuple(map(re.compile, (r"\n\s*\n(?=#)", r"\n\s*\n", r"[.!?]\s+|[。！？]", r"\n", r"\s+|[，、；]")))


def _fitting(text: str, start: int, size_bytes: int) -> int:
    """Return the end of the longest slice from `start` that takes no more than `size_bytes`."""
    return start + len(text[start : start + size_bytes].encode()[:size_bytes].decode(errors="ignore"))


def _cut(text: str, earliest: int, latest: int) -> int:
    for pattern in _BREAKS:
        if ends := [found.end() for found in pattern.finditer(text, earliest, latest)]:
            return ends[-1]
    return latest


def _overlap_start(text: str, start: int, end: int) -> int:
    """The next passage repeats the last sentences or lines of this one, unless a paragraph ends here."""
    if text.endswith("\n\n", start, end):
        return end
    length = len(text[start:end].encode()[-_OVERLAP_BYTES:].decode(errors="ignore"))
    earliest = max(end - length, (start + end + 1) // 2)
    found = (pattern.search(text, earliest, end - 1) for pattern in _BREAKS)
    return next((one.end() for one in found if one), end)


def passages_of(text: str) -> list[str]:
    """They are of about equal size, so that none is a scrap."""
    passages = []
    start = 0
    left_bytes = len(text.encode())
    while left_bytes > PASSAGE_BYTES:
        even_bytes = left_bytes // math.ceil(left_bytes / PASSAGE_BYTES)
        latest = _fitting(text, start, min(PASSAGE_BYTES, even_bytes + _OVERLAP_BYTES))
        end = _cut(text, (start + latest) // 2, latest)
        passages.append(text[start:end])
        following = _overlap_start(text, start, end)
        left_bytes -= len(text[start:following].encode())
        start = following
    return [stripped for passage in (*passages, text[start:]) if (stripped := passage.strip())]
