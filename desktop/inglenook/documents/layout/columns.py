"""Finding columns of text. A gutter runs between a table's columns too, so the text on both sides decides."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby, pairwise
from operator import attrgetter
from statistics import median

from inglenook.documents.layout.runs import (
    UNSPACED,
    Row,
    Rule,
    Run,
    blanks_between,
    closed_up,
    is_number,
    is_ruled_between,
    rows_of,
)

BULLETS = "•◦▪▫■□●○‣⁃·➢➤►▶✓✔❖◆*"
_MOST_GUTTERS = 24  # that are tried, so that a map with thousands of labels takes linear time
_BAND_GAP = 1.1  # in heights of a line
_SHORTEST_LINE = 6  # of prose
_STRETCHED_SPACE = 1.6  # the widest space of a justified line
_SENTENCE_ENDS = tuple(".!?:。！？")


def _runs_on(line: Run, following: Run, right_edge: float, width: float) -> bool:
    """Whether a sentence goes on from one line to the next."""
    if line.is_table or following.top - line.bottom > 1.4 * line.height or line.width < _SHORTEST_LINE * line.height:
        return False
    if UNSPACED.match(line.text[-1]):
        return right_edge - line.right < 1.6 * line.height and line.width > 9 * line.height
    if right_edge - line.right > 0.35 * width or line.text.count(" ") < 2:
        return False
    first = following.text[0]
    is_lower = first.isalpha() and not first.isupper()
    return line.text.endswith(("-", ",")) or (is_lower and not line.text.endswith(_SENTENCE_ENDS))


@dataclass(frozen=True)
class _Side:
    runs: list[Run]
    lines: list[Run]  # of each row, the text that is next to the gutter

    @cached_property
    def width(self) -> float:
        return max(line.right for line in self.lines) - min(line.left for line in self.lines)

    @cached_property
    def continuations(self) -> list[Run]:
        right_edge = sorted(line.right for line in self.lines)[len(self.lines) * 9 // 10]
        return [below for above, below in pairwise(self.lines) if _runs_on(above, below, right_edge, self.width)]

    @property
    def is_prose(self) -> bool:
        count = len(self.continuations)
        return count >= 6 or (count > 0 and count >= 0.35 * (len(self.lines) - 1))

    def share(self, count: int) -> float:
        return count / len(self.lines)

    @cached_property
    def drawn(self) -> tuple[int, int]:
        """The first and the last place of its runs in the order of drawing."""
        return min(run.ids[0] for run in self.runs), max(run.ids[0] for run in self.runs)


def _side(runs: list[Run], nearest: int) -> _Side:
    return _Side(runs, [closed_up(row, gap=_STRETCHED_SPACE)[nearest] for row in rows_of(runs)])


def _halves(rows: Sequence[Row], gutter: float) -> tuple[list[Run], list[Run]]:
    runs = [run for row in rows for run in row]
    return [run for run in runs if run.left < gutter], [run for run in runs if run.left >= gutter]


def _turns(rows: Sequence[Row], gutter: float) -> list[list[Run]]:
    """Return the runs as they were drawn, in a new list each time that the drawing crosses the gutter."""
    drawn = sorted((run for row in rows for run in row), key=lambda run: run.ids[0])
    return [list(turn) for _, turn in groupby(drawn, lambda run: run.left < gutter)]


def _count_beside(lines: Sequence[Run], others: Sequence[Run]) -> int:
    ours = set(map(id, lines))
    return sum(len({id(run) in ours for run in row}) == 2 for row in rows_of((*lines, *others)))


def _is_beside_prose(side: _Side, prose: _Side, is_drawn_by_column: bool) -> bool:
    """A table's cell begins where the paragraph beside it begins. Another column takes no notice of that."""
    starts = [line for line in prose.lines if not any(line is one for one in prose.continuations)]
    loose = len(side.lines) - _count_beside(side.lines, starts)
    if is_drawn_by_column:
        return side.share(loose) >= 0.4
    return loose >= 4 and side.share(loose) >= 0.5 and _extent(side) >= 0.6 * prose.width


def _extent(side: _Side) -> float:
    return max(run.right for run in side.runs) - min(run.left for run in side.runs)


def _are_labels(left: _Side, right: _Side) -> bool:
    """A form's labels each share a line with a value, whatever the order of drawing."""
    if left.is_prose or _count_beside(left.lines, right.lines) < len(left.lines):
        return False
    has_colons = left.share(sum(line.text.endswith(":") for line in left.lines)) > 0.3
    return has_colons or _extent(left) < 0.5 * _extent(right)


def _are_lists(left: _Side, right: _Side, gutter: float) -> bool:
    """An index, or two lists on a slide."""
    if min(len(left.lines), len(right.lines)) < 2:
        return False
    if all(side.share(sum(line.text[0] in BULLETS for line in side.lines)) >= 0.4 for side in (left, right)):
        return True
    if right.share(sum(is_number(line.text) for line in right.lines)) > 0.5:
        return False
    shorter = min(len(left.lines), len(right.lines))
    if shorter >= 3 and _count_beside(left.lines, right.lines) < 0.5 * shorter:
        return True
    pitch = gutter - min(run.left for run in left.runs)
    is_wide = pitch > 12 * median(line.height for line in left.lines) and _extent(right) > 0.5 * pitch
    return is_wide and (shorter >= 25 or (shorter >= 5 and _extent(left) > 0.8 * pitch))


def _count_long(runs: Sequence[Run]) -> int:
    return len([run for run in runs if run.right - run.left > _SHORTEST_LINE * (run.bottom - run.top) or run.is_table])


def _is_drawn_by_column(rows: Sequence[Row], gutter: float) -> bool:
    sides = bytes([run.left < gutter for run in sorted(chain(*rows), key=attrgetter("ids"))])
    return sides.count(b"\0\1") + sides.count(b"\1\0") <= 1 + len(rows) // 6


def _may_be_columns(rows: Sequence[Row], gutter: float) -> bool:
    """A quick look, which rules out most tables and formulas."""
    left, right = _halves(rows, gutter)
    if not (left and right):
        return False
    long_left, long_right = _count_long(left), _count_long(right)
    if long_left and long_right:
        return True
    if min(len(left), len(right)) < 2:
        return False
    return max(long_left, long_right) >= 5 or (len(rows) >= 3 and _is_drawn_by_column(rows, gutter))


def _are_columns(rows: Sequence[Row], gutter: float) -> bool:
    if not _may_be_columns(rows, gutter):
        return False
    left_runs, right_runs = _halves(rows, gutter)
    left, right = _side(left_runs, -1), _side(right_runs, 0)
    is_drawn_by_column = _is_drawn_by_column(rows, gutter)
    if left.is_prose and right.is_prose:
        return True
    if _are_labels(left, right):
        return False
    if left.is_prose or right.is_prose:
        prose, other = (left, right) if left.is_prose else (right, left)
        return _is_beside_prose(other, prose, is_drawn_by_column)
    if any(run.is_table for run in (*left_runs, *right_runs)):
        return True
    return is_drawn_by_column and _are_lists(left, right, gutter)


def _gutters(rows: Sequence[Row]) -> list[float]:
    """List the places just left of text that has other text on its left, the commonest first."""
    beside = [run for row in rows for run in row[1:] if not is_number(run.text)]
    for above, below in pairwise(rows):
        if above[-1].right < below[0].left:
            beside.append(below[0])
        elif below[-1].right < above[0].left:
            beside.append(above[0])
    if len(beside) < 2:
        return []
    starts = Counter([int(run.left) for run in beside])
    # Scanned lines start a little apart, so neighbouring places count as one, at the leftmost of them.
    clusters: Counter[int] = Counter()
    first = None
    for place in sorted(starts):
        if first is None or place - first > 3:
            first = place
        clusters[first] += starts[place]
    return [place - 2.0 for place, count in clusters.most_common(_MOST_GUTTERS) if count > 1]


def _clear_stretches(rows: Sequence[Row], gutter: float) -> list[tuple[int, int]]:
    """List the stretches of rows that do not cross a gutter, and may be columns."""
    crossing = [at for at, row in enumerate(rows) for run in row if run.left < gutter < run.right]
    stretches = [(above + 1, below) for above, below in pairwise((-1, *crossing, len(rows))) if below - above > 2]
    return [(start, end) for start, end in stretches if _may_be_columns(rows[start:end], gutter)]


def _bands(rows: Sequence[Row], start: int, end: int, gutter: float, rules: Sequence[Rule]) -> list[tuple[int, int]]:
    """Cut a stretch of rows where white space or a ruled line goes across both sides."""
    cuts = [start]
    lowest = rows[start][0].bottom
    for at, blank in enumerate(blanks_between(rows[start:end]), start + 1):
        above, below = rows[at - 1][0], rows[at][0]
        lowest = max(lowest, above.bottom, rows[at - 1][-1].bottom)  # a table beside the text reaches far down
        is_blank = blank > _BAND_GAP and below.top > lowest
        if is_blank or (rules and is_ruled_between(rules, above.middle, below.middle, gutter)):
            cuts.append(at)
    return list(pairwise((*cuts, end)))


def _is_table_of_paragraphs(rows: Sequence[Row], bands: Sequence[tuple[int, int]], gutter: float) -> bool:
    """Such a table has several short bands, or is drawn cell by cell: a few lines on each side in turn."""
    turns = _turns(rows, gutter)
    if len(bands) >= 3 and len(rows) < 7 * len(bands) and len(turns) > len(bands):
        return True
    if len(turns) < 4 or not 0.7 * len(turns) < len(rows) < 4 * len(turns):
        return False
    cells = zip(turns[::2], turns[1::2], strict=False)
    tops = [(one[0].top, other[0].top) for one, other in cells]
    is_downwards = all(above.top < below.top + below.height for turn in turns for above, below in pairwise(turn))
    return is_downwards and tops == sorted(tops) and all(abs(one - other) < 3 for one, other in tops)


def _widened(
    rows: Sequence[Row], core: tuple[int, int], bands: Sequence[tuple[int, int]], gutter: float
) -> tuple[int, int]:
    """Add the bands around `core` that belong to its columns. A page's header and footer, or a table, do not."""
    start, end = core
    left, right = (_Side(runs, []) for runs in _halves(rows[start:end], gutter))
    is_drawn_by_column = left.drawn[1] < right.drawn[0]

    def belongs(band: tuple[int, int], *, is_above: bool) -> bool:
        lefts, rights = _halves(rows[band[0] : band[1]], gutter)
        # Only one side of a band would be read at another time if it were left out of the columns.
        moved = rights if is_above else lefts
        if is_drawn_by_column:
            return all(left.drawn[0] < run.ids[0] < right.drawn[1] for run in moved)
        return not (lefts and rights) and band[1] - band[0] > 2

    for band in reversed([band for band in bands if band[1] <= start]):
        if not belongs(band, is_above=True):
            break
        start = band[0]
    for band in [band for band in bands if band[0] >= end]:
        if not belongs(band, is_above=False):
            break
        end = band[1]
    return start, end


def _columns_within(
    rows: Sequence[Row], start: int, end: int, gutter: float, rules: Sequence[Rule]
) -> tuple[int, int] | None:
    bands = _bands(rows, start, end, gutter, rules)
    found = [band for band in bands if band[1] - band[0] > 1 and _are_columns(rows[band[0] : band[1]], gutter)]
    if not found and len(bands) > 1:
        # Without a header and a footer, each of which is a band of one row.
        inner = bands[int(bands[0][1] - start == 1) : len(bands) - int(end - bands[-1][0] == 1)]
        spans = [(start, end), *([(inner[0][0], inner[-1][1])] if inner else [])]
        found = [span for span in spans if _are_columns(rows[span[0] : span[1]], gutter)][-1:]
    if not found:
        return None
    core = found[0][0], found[-1][1]
    if _is_table_of_paragraphs(rows[core[0] : core[1]], [one for one in bands if core[0] <= one[0] < core[1]], gutter):
        return None
    return _widened(rows, core, bands, gutter)


def split_at_columns(rows: list[Row], rules: Sequence[Rule]) -> list[list[Row]] | None:
    """Return what is above the tallest pair of columns, the left one, the right one, and what is below them."""
    stretches = [(start, end, gutter) for gutter in _gutters(rows) for start, end in _clear_stretches(rows, gutter)]
    best: tuple[int, int, float] | None = None
    tried = set()
    for start, end, gutter in sorted(stretches, key=lambda one: one[0] - one[1]):
        if best and end - start <= best[1] - best[0]:
            break
        parting = start, end, len(_halves(rows[start:end], gutter)[0])  # two gutters in one gap part the text alike
        if parting in tried:
            continue
        tried.add(parting)
        found = _columns_within(rows, start, end, gutter, rules)
        if found and (not best or found[1] - found[0] > best[1] - best[0]):
            best = (*found, gutter)
    if not best:
        return None
    start, end, gutter = best
    return [rows[:start], *map(rows_of, _halves(rows[start:end], gutter)), rows[end:]]
