"""Tables that are drawn with a grid of lines."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from inglenook.documents.layout.runs import Row, Rule, Rules, Run, rows_of
from inglenook.documents.layout.tables import MOST_COLUMNS, Line, lines_in_columns, pipe_table

_NEAR = 2.5  # points: lines that come this close touch
_MOST_RULES = 600  # in one direction. A page with more is a drawing.
_MOST_LINES_IN_A_CELL = 25  # a frame around columns of text is no table


def merged(rules: Iterable[tuple[float, float, float]]) -> list[Rule]:
    """Join the pieces of each line, since most programs draw each cell's border by itself. Each is as in `Rule`."""
    levels: list[tuple[float, list[tuple[float, float]]]] = []
    for at, start, end in sorted(rules):
        if not levels or at - levels[-1][0] > _NEAR:
            levels.append((at, []))
        levels[-1][1].append((start, end))
    whole: list[Rule] = []
    for at, pieces in levels:
        (first, last), *others = sorted(pieces)
        for start, end in others:
            if start > last + _NEAR:
                whole.append(Rule(at, first, last))
                first, last = start, end
            elif end > last:
                last = end
        whole.append(Rule(at, first, last))
    return whole if len(whole) <= _MOST_RULES else []


def _grids(rules: Rules) -> Iterator[Rules]:
    """Yield each set of lines that touch one another."""
    y, left, right = np.array(rules.horizontal).T[:, :, None]
    x, top, bottom = np.array(rules.vertical).T[:, None, :]
    touches = (left - _NEAR <= x) & (x <= right + _NEAR) & (top - _NEAR <= y) & (y <= bottom + _NEAR)
    unseen = touches.any(axis=1)
    while unseen.any():
        across = np.zeros_like(unseen)
        across[unseen.argmax()] = True
        while True:
            down = touches[across].any(axis=0)
            reached = touches[:, down].any(axis=1)
            if (reached == across).all():
                break
            across = reached
        unseen &= ~across
        yield Rules(
            [rules.horizontal[at] for at in across.nonzero()[0]], [rules.vertical[at] for at in down.nonzero()[0]]
        )


def _cell_before(rules: Sequence[Rule], places: Sequence[float], place: float, across: float) -> float:
    """Return where the nearest line before `place` is that reaches `across`. A merged cell has fewer lines."""
    for at in range(bisect(places, place) - 1, -1, -1):
        if rules[at].start - _NEAR <= across <= rules[at].end + _NEAR:
            return places[at]
    return -1e9


def _subcolumns(runs: list[Run]) -> dict[int, int]:
    """A grid may have lines between only some of its columns. Map each run's `id` to its column between two lines."""
    rows = rows_of(runs)
    full = sum(len(row) > 1 for row in rows)
    lines = lines_in_columns(rows) if full >= max(2, 0.4 * len(rows)) else None
    return {id(run): column for line in lines or () for column, cell in line.items() for run in cell}


def _bands(runs: list[Run], grid: Rules) -> list[list[Line]]:
    xs, ys = [rule.at for rule in grid.vertical], [rule.at for rule in grid.horizontal]
    by_column, by_band = defaultdict[float, Row](list), defaultdict[float, Row](list)
    for run in runs:
        by_column[_cell_before(grid.vertical, xs, min(run.centre, run.left + run.height), run.middle)].append(run)
        by_band[_cell_before(grid.horizontal, ys, run.middle, run.centre)].append(run)
    column_of: dict[int, int] = {}
    for number, (_, in_column) in enumerate(sorted(by_column.items(), key=lambda pair: pair[0])):
        within = _subcolumns(in_column)
        column_of |= {id(run): number * (MOST_COLUMNS + 1) + within.get(id(run), 0) for run in in_column}
    bands = []
    for _, in_band in sorted(by_band.items(), key=lambda pair: pair[0]):
        lines = []
        for row in rows_of(in_band):
            line: Line = {}
            for run in row:
                line.setdefault(column_of[id(run)], []).append(run)
            lines.append(line)
        bands.append(lines)
    return bands


def _is_table(bands: list[list[Line]]) -> bool:
    """A chart's axes and a page's frame make grids too."""
    filled = [{column for line in band for column in line} for band in bands]
    columns = set().union(*filled)
    if len(bands) < 2 or not 1 < len(columns) <= MOST_COLUMNS or not any(len(one) > 1 for one in filled):
        return False
    tallest = max(bands, key=len)
    if len(tallest) > _MOST_LINES_IN_A_CELL and len({column for line in tallest for column in line}) < 3:
        return False
    return len(columns) <= 6 or sum(map(len, filled)) >= 0.15 * len(bands) * len(columns)


def with_grids_as_tables(runs: list[Run], rules: Rules) -> list[Run]:
    """Put one run in place of the runs of each table."""
    if len(rules.horizontal) < 2 or not rules.vertical:
        return runs
    for grid in _grids(rules):
        if len(grid.horizontal) + len(grid.vertical) < 4:
            continue
        left, right = min(rule.start for rule in grid.horizontal), max(rule.end for rule in grid.horizontal)
        top = min(grid.horizontal[0].at, *(rule.start for rule in grid.vertical))
        bottom = max(grid.horizontal[-1].at, *(rule.end for rule in grid.vertical))
        if not any(left + _NEAR < rule.at < right - _NEAR for rule in grid.vertical):
            continue
        inside = [run for run in runs if top < run.middle < bottom and left < run.centre < right and not run.is_table]
        if inside and _is_table(bands := _bands(inside, grid)):
            taken = set(map(id, inside))
            runs = [*(run for run in runs if id(run) not in taken), pipe_table(bands)]
    return runs
