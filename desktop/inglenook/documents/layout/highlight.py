"""Where on a page a passage stands."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate
from typing import NamedTuple

from inglenook.documents.layout.runs import UNSPACED
from inglenook.documents.sheet_text import LINE_BREAK

Point = tuple[float, float]
Corners = tuple[Point, Point, Point, Point]  # of a line as it is read: top left, top right, bottom right, bottom left
_NOT_A_LETTER = re.compile(r"[\W_]+")  # the layout adds and drops such signs
_SHORTEST_MATCH = 12
_MOST_LETTERS = 20_000  # of a page, for the search that allows differences


class PlacedLine(NamedTuple):
    text: str
    corners: Corners


def _bare(text: str) -> str:
    return _NOT_A_LETTER.sub("", text.replace(LINE_BREAK, ""))


def _spans_in_order(pieces: Sequence[str], page: str) -> list[tuple[int, int]]:
    spans, end = [], 0
    for piece in pieces:
        if (start := page.find(piece, end)) < 0:
            return []
        spans.append((start, end := start + len(piece)))
    return spans


def _spans(pieces: Sequence[str], page: str) -> list[tuple[int, int]]:
    """A passage may skip lines, hold comments, or come from a reader that put the page in another order."""
    passage = "".join(pieces)
    if (start := page.find(passage)) >= 0:
        return [(start, start + len(passage))]
    if spans := _spans_in_order(pieces, page):
        return spans
    matcher = SequenceMatcher(None, page[:_MOST_LETTERS], passage, autojunk=False)
    blocks = [block for block in matcher.get_matching_blocks() if block.size >= _SHORTEST_MATCH]
    is_there = sum(block.size for block in blocks) > len(passage) // 3
    return [(block.a, block.a + block.size) for block in blocks] if is_there else []


def _width(letter: str) -> float:
    """Roughly, in any proportional font."""
    if letter in " iljtfr.,:;'!|()I":
        return 0.55
    if UNSPACED.match(letter):
        return 2.0
    return 1.4 if letter.isupper() or letter in "mw" else 1.0


def _part_of(line: PlacedLine, first: int, end: int) -> Corners:
    """Return the part of a line from one of its letters up to another."""
    places = [at for at, letter in enumerate(line.text) if not _NOT_A_LETTER.match(letter)]
    edges = [0.0, *accumulate(map(_width, line.text))]
    start = edges[places[first]] / edges[-1] if first > 0 else 0.0
    stop = edges[places[end - 1] + 1] / edges[-1] if end < len(places) else 1.0

    def along(one: Point, other: Point, share: float) -> Point:
        return one[0] + (other[0] - one[0]) * share, one[1] + (other[1] - one[1]) * share

    top, bottom = line.corners[:2], line.corners[:1:-1]
    return along(*top, start), along(*top, stop), along(bottom[0], bottom[1], stop), along(bottom[0], bottom[1], start)


def areas_of(passage: str, lines: Sequence[PlacedLine]) -> Iterator[Corners]:
    """`lines` are in reading order. Yield nothing if the passage is not on them."""
    letters = [_bare(line.text) for line in lines]
    starts = [0, *accumulate(map(len, letters))]
    wanted = list(filter(None, map(_bare, passage.splitlines())))
    for start, end in _spans(wanted, "".join(letters)) if wanted else ():
        for line, line_start, line_end in zip(lines, starts, starts[1:], strict=False):
            if start < line_end and line_start < end:
                yield _part_of(line, start - line_start, end - line_start)
