"""Cutting a page into passages."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from inglenook.conversation.parts import OCR_MARK, PageUnit
from inglenook.documents.tables.grid import is_table
from inglenook.documents.tables.table import header_of

# About 450 tokens in any script, which every embedding model reads whole.
PASSAGE_BYTES = 2000
_OVERLAP_BYTES = 200  # so that a fact at a cut is whole in one of the two passages
# The places to cut at, the best first.
_BREAKS = tuple(map(re.compile, (r"\n\s*\n(?=#)", r"\n\s*\n", r"[.!?]\s+|[。！？]", r"\n", r"\s+|[，、；]")))
_LINE_END = re.compile(r"\n")
_CODE_BREAKS = re.compile(r"\n\n(?=\S)"), re.compile(r"\n\n"), _LINE_END
_LEAST_OVERLAP = 8  # characters; a shorter match between two passages is chance
_CODE_ENDING = re.compile(
    r"\.(?:bat|c|cc|cjs|clj|cpp|cs|css|cu|dart|el|erl|exs?|fs|go|gradle|h|hpp|hs|java|jl|jsx?|kts?|lua|m|mjs|ml|mm|php"
    r"|pl|proto|ps1|pyi?|r|rb|rs|scala|scss|sh|sql|svelte|swift|tf|toml|tsx?|vb|vue|ya?ml|zig)$",
    re.IGNORECASE,
)


class Chunk(NamedTuple):
    text: str
    line: int | None = None  # its first, in code
    header: str = ""  # of the table that it is a piece of, or the mark of the scan


def _fitting(text: str, start: int, size_bytes: int) -> int:
    """Return the end of the longest slice from `start` that takes no more than `size_bytes`."""
    return start + len(text[start : start + size_bytes].encode()[:size_bytes].decode(errors="ignore"))


def _cut(text: str, earliest: int, latest: int, breaks: Sequence[re.Pattern[str]] = _BREAKS) -> int:
    for pattern in breaks:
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


def pieces_of(text: str, size_bytes: int, breaks: Sequence[re.Pattern[str]] = _BREAKS) -> Iterator[str]:
    """Cut a text with no overlap, and lose nothing."""
    start = 0
    while (latest := _fitting(text, start, size_bytes)) < len(text):
        end = _cut(text, (start + latest) // 2, latest, breaks)
        yield text[start:end]
        start = end
    yield text[start:]


def is_code(name: str) -> bool:
    return bool(_CODE_ENDING.search(name))


def _code_chunks(page: str) -> Iterator[Chunk]:
    line = 1
    for piece in pieces_of(page, PASSAGE_BYTES, _CODE_BREAKS):
        if piece.strip():
            body = piece.lstrip("\n")
            yield Chunk(body.rstrip(), line + len(piece) - len(body))
        line += piece.count("\n")


def _prose_chunks(page: str) -> Iterator[Chunk]:
    is_scanned = False
    for text in passages_of(page):
        yield Chunk(text, header=OCR_MARK if is_scanned else "")
        is_scanned = is_scanned or OCR_MARK in text


def chunks_of(page: str, name: str, unit: PageUnit | None) -> list[Chunk]:
    """Tables and code are cut between lines. Each piece of a table has its header, and each of code its line."""
    if is_table(name, unit, page):
        header = header_of(page, unit)
        pieces = (piece.strip("\n") for piece in pieces_of(page, PASSAGE_BYTES, (_LINE_END,)) if piece.strip())
        return [Chunk(piece, header="" if header.partition("\n")[0] in piece else header) for piece in pieces]
    return list(_code_chunks(page) if is_code(name) else _prose_chunks(page))


def rejoined(chunks: Iterable[Chunk]) -> str:
    """Put a page together again, without what its passages repeat. Code keeps its lines' numbers."""
    pieces = [""]
    line = 0
    for chunk in chunks:
        if chunk.line is not None:
            pieces.append("\n" * (chunk.line - (line or chunk.line)) + chunk.text)
            line = chunk.line + chunk.text.count("\n")
            continue
        may_overlap = chunk.header in ("", OCR_MARK)
        lengths = range(min(_OVERLAP_BYTES, len(chunk.text)), _LEAST_OVERLAP, -1) if may_overlap else ()
        repeated = next((length for length in lengths if pieces[-1].endswith(chunk.text[:length])), 0)
        pieces.append(chunk.text[repeated:] if repeated or not pieces[-1] else f"\n{chunk.text}")
    return "".join(pieces)
