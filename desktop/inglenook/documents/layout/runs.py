"""What the layout works on: runs of text and ruled lines, with x to the right and y downwards, in any one unit."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

# Shares of a line's height. A wider gap than `WORD_GAP` is a space, and one wider than `CELL_GAP` ends a run.
WORD_GAP = 0.12
CELL_GAP = 0.75
_SAME_ROW = 0.55
_LEFT, _TOP, _RIGHT, _BOTTOM = map(attrgetter, ("left", "top", "right", "bottom"))
_NUMBER = re.compile(
    r"[-−–+(<>≤≥~\s]*[$£€¥]?\s*[-−]?[.,]?\d[\d\s.,:/'’-]*(?:[eE][-−+]?\d+)?\s*(?:[%€$£)*]+|[A-Z]{2,3})?"
)
# Chinese and Japanese, which are written without spaces.
UNSPACED = re.compile("[\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef]")


class Run(Struct, gc=False):
    """Text on one line with no wide gap in it. A table with a grid takes part in the layout as one tall run."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    ids: tuple[int, ...] = ()  # the caller's runs that it is made of, which are numbered in the order of drawing
    is_table: bool = False

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    @property
    def centre(self) -> float:
        return (self.left + self.right) / 2


Row = list[Run]  # from left to right


class Rule(NamedTuple):
    """A horizontal line at the height `at`, or a vertical one that far to the right."""

    at: float
    start: float
    end: float


class Rules(NamedTuple):
    horizontal: Sequence[Rule] = ()
    vertical: Sequence[Rule] = ()


def is_number(text: str) -> bool:
    return len(text) < 40 and bool(_NUMBER.fullmatch(text))


def ids_of(runs: Iterable[Run]) -> tuple[int, ...]:
    return tuple([one for run in runs for one in run.ids])


def enclosing(runs: Sequence[Run], text: str, *, is_table: bool = False) -> Run:
    top, bottom = min(map(_TOP, runs)), max(map(_BOTTOM, runs))
    left, right = min(map(_LEFT, runs)), max(map(_RIGHT, runs))
    return Run(text, left, top, right, bottom, ids_of(runs), is_table)


def joined(row: Sequence[Run]) -> Run:
    """Make one run of neighbours on a line. It is as high as the widest of them."""
    if len(row) == 1:
        return row[0]
    widest = max(row, key=attrgetter("width"))
    texts = [row[0].text]
    right = row[0].right
    for run in row[1:]:
        touches = -0.5 * widest.height < run.left - right < WORD_GAP * widest.height
        texts.append(run.text if touches else f" {run.text}")
        right = max(right, run.right)
    return Run("".join(texts), row[0].left, widest.top, right, widest.bottom, ids_of(row))


def rows_of(runs: Iterable[Run]) -> list[Row]:
    """Group the runs that share a line, from top to bottom."""
    rows: list[Row] = []
    middle = height = width = 0.0  # of the widest run in the last row
    for run in sorted(runs, key=lambda run: run.top + run.bottom):
        own_middle, own_height = (run.top + run.bottom) / 2, run.bottom - run.top
        if not rows or own_middle - middle > _SAME_ROW * min(height, own_height):
            rows.append([])
            width = -1.0
        rows[-1].append(run)
        if run.right - run.left > width:
            middle, height, width = own_middle, own_height, run.right - run.left
    for row in rows:
        if len(row) > 1:
            row.sort(key=_LEFT)
    return rows


def is_ruled_between(rules: Sequence[Rule], low: float, high: float, across: float) -> bool:
    """`rules` are sorted."""
    first = bisect_left(rules, (low,))
    return any(rule.start <= across <= rule.end for rule in rules[first : bisect_left(rules, (high,), first)])


def closed_up(row: Row, vertical: Sequence[Rule] = (), gap: float = CELL_GAP) -> Row:
    """Join the runs of a row that no wide gap and no ruled line keeps apart."""
    if len(row) == 1:
        return row
    groups = [[row[0]]]
    right = row[0].right
    for last, run in pairwise(row):
        height = min(run.bottom - run.top, last.bottom - last.top)
        is_apart = run.left - right > gap * height or run.is_table or last.is_table
        if is_apart or (vertical and is_ruled_between(vertical, right - 1, run.left + 1, run.middle)):
            groups.append([])
        groups[-1].append(run)
        right = max(right, run.right)
    return row if len(groups) == len(row) else list(map(joined, groups))


def _extent(row: Row) -> tuple[float, float, float]:
    """Return a row's top, its bottom, and the height of its highest run."""
    top, bottom, height = row[0].top, row[0].bottom, 0.0
    for run in row:  # min and max take three times as long, and this is the layout's innermost loop
        if run.top < top:
            top = run.top
        if run.bottom > bottom:
            bottom = run.bottom
        if run.bottom - run.top > height:
            height = run.bottom - run.top
    return top, bottom, height


def blanks_between(rows: Iterable[Row]) -> list[float]:
    """Return the white space between each row and the next, in heights of a line."""
    return [
        (top - bottom) / (height if height < next_height else next_height)
        for (_, bottom, height), (top, _, next_height) in pairwise(map(_extent, rows))
    ]


def blank_between(upper: Row, lower: Row) -> float:
    return blanks_between((upper, lower))[0]
