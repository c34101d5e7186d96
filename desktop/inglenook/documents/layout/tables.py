"""Tables whose columns show in how their text is aligned, and the writing of any table as a Markdown pipe table."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from operator import attrgetter

from inglenook.documents.layout.hyphens import wrapped
from inglenook.documents.layout.runs import Row, Rule, Run, blank_between, enclosing, ids_of, is_number, joined
from inglenook.documents.sheet_text import LINE_BREAK, escaped, row_line

MOST_COLUMNS = 60
Line = dict[int, Row]  # the runs of one printed line, by their column
_WIDEST_BLANK = 2.5  # between two rows of a table, in heights of a line
_MOST_LONE_LINES = 8  # with one cell each, between two rows
_CODE = re.compile(r"[{};]$|^#|^//|/\*|<-|\w\(.*[,)]|\s=\s")


@dataclass
class _Column:
    left: float
    right: float
    runs: list[Run]

    def add(self, *runs: Run) -> None:
        for run in runs:
            self.runs.append(run)
            if run.left < self.left or run.right > self.right:
                self.left, self.right = min(self.left, run.left), max(self.right, run.right)


def _under(run: Run, columns: Sequence[_Column]) -> list[int]:
    return [at for at, column in enumerate(columns) if run.left < column.right and column.left < run.right]


def _with_headers_joined(columns: list[_Column], first_row: Row) -> list[_Column]:
    """A header that is set to the left of its figures need not overlap them."""
    in_first_row = set(map(id, first_row))

    def is_bare_header(column: _Column) -> bool:
        return all(id(run) in in_first_row for run in column.runs)

    def is_headless(column: _Column) -> bool:
        return not any(id(run) in in_first_row for run in column.runs)

    kept: list[_Column] = []
    for column in columns:
        if kept and is_bare_header(kept[-1]) and is_headless(column):
            kept[-1].add(*column.runs)
        else:
            kept.append(column)
    columns, kept = kept, []
    for column in columns:
        if kept and is_headless(kept[-1]) and is_bare_header(column):
            kept[-1].add(*column.runs)
        else:
            kept.append(column)
    return kept


def _columns_of(rows: Sequence[Row]) -> list[_Column]:
    """The fullest rows set the columns. A run that lies across two of them widens neither."""
    columns: list[_Column] = []
    for row in sorted(rows, key=len, reverse=True):
        for run in row:
            under = _under(run, columns)
            if not under and len(columns) <= MOST_COLUMNS:
                columns.append(_Column(run.left, run.right, [run]))
            elif len(under) == 1:
                columns[under[0]].add(run)
    return _with_headers_joined(sorted(columns, key=lambda column: column.left), rows[0])


def lines_in_columns(rows: Sequence[Row]) -> list[Line] | None:
    """Sort each row's runs into columns. None if too few of them line up."""
    columns = _columns_of(rows)
    if not 1 < len(columns) <= MOST_COLUMNS:
        return None
    lines: list[Line] = []
    misfits = 0
    for row in rows:
        line: Line = {}
        for run in row:
            under = _under(run, columns)
            misfits += len(under) > 1 or under[0] in line
            line.setdefault(under[0], []).append(run)
        lines.append(line)
    count = sum(map(len, rows))
    is_aligned = sum(map(_count_aligned, columns)) >= 0.6 * count
    return lines if is_aligned and misfits <= 0.25 * count else None


def _count_aligned(column: _Column) -> int:
    """Count the runs that share an edge or their centre with another. Figures may be aligned at their points."""
    runs = column.runs
    if len(runs) < 2:
        return 0
    near, most = 0.4 * runs[0].height, 0
    for edge in ("left", "right", "centre"):
        places = sorted(map(attrgetter(edge), runs))
        pairs = [at for at in range(1, len(runs)) if places[at] - places[at - 1] < near]
        most = max(most, len({*pairs, *(at - 1 for at in pairs)}))
        if most > 0.7 * len(runs):
            return most
    return max(most, sum(is_number(run.text) for run in runs))


def _runs_in(line: Line) -> Row:
    return [run for column in sorted(line) for run in line[column]]


def _has_figure(cell: Row) -> bool:
    return is_number(cell[0].text)


def _continues(row: list[Line], line: Line) -> bool:
    """Whether a line only carries on the text in some cells of the row above it."""
    above = row[-1]
    if not line.keys() <= above.keys() or line.keys() == row[0].keys():
        return False
    if any(map(_has_figure, line.values())) or blank_between(_runs_in(above), _runs_in(line)) > 0.7:
        return False
    if any(_has_figure(above[column]) for column in line):
        return False
    if len(line) == 1 and min(row[0]) not in line:
        return True
    return all(cell[0].text[0].islower() and " " in above[column][-1].text for column, cell in line.items())


def _is_one_row(band: list[Line]) -> bool:
    """The lines between two rules are one row, unless they hold figures one below another, or several full rows."""
    full = [line for line in band if len(line) > 1]
    with_figures = sum(any(map(_has_figure, line.values())) for line in full)
    return with_figures < 2 and not (len(band) > 2 and len(full) == len(band) and _all_begin_anew(band))


def _all_begin_anew(band: list[Line]) -> bool:
    return not any(cell[0].text[0].islower() for line in band[1:] for cell in line.values())


def _as_drawn(band: list[Line]) -> list[list[Line]]:
    """A table that is drawn cell by cell has ended a row where all above has been drawn, and nothing below."""
    ids = [ids_of(_runs_in(line)) for line in band]
    first_below = list(accumulate(map(min, reversed(ids)), min))[::-1]
    last_above = list(accumulate(map(max, ids), max))
    cuts = [at for at in range(1, len(band)) if last_above[at - 1] < first_below[at]]
    groups = [band[start:end] for start, end in pairwise((0, *cuts, len(band)))]
    is_by_column = max(sum(len(line) > 1 for line in group) for group in groups) > max(2, 0.7 * len(band))
    if is_by_column or len(groups) == 1:
        return [[line] for line in band]
    return [row for group in groups for row in ([group] if _is_one_row(group) else [[line] for line in group])]


def _table_rows(bands: Sequence[list[Line]]) -> Iterator[list[Line]]:
    """`bands` are the lines between each rule and the next."""
    # With a rule only under the header, and perhaps above the total, one band holds most of the rows.
    longest = max(bands, key=len)
    has_rule_for_each_row = len(bands) > 3 or sum(len(line) > 1 for line in longest) <= 1
    for band in bands:
        if len(bands) > 1 and (has_rule_for_each_row or band is not longest) and _is_one_row(band):
            yield band
            continue
        row, *others = _as_drawn(band)
        for lines in others:
            if len(lines) == 1 and _continues(row, lines[0]):
                row += lines
            else:
                yield row
                row = lines
        yield row


def _cell_text(lines: Sequence[Run], width: float) -> str:
    """A line whose next word would have fitted into the column's `width` was ended on purpose."""
    text = escaped(lines[0].text) if lines else ""
    for above, line in pairwise(lines):
        next_word = line.width * (len(line.text.split()[0]) + 1) / len(line.text)
        is_wrapped = above.width + next_word > width and not (is_number(above.text) and is_number(line.text))
        text = wrapped(text, escaped(line.text), " " if is_wrapped else LINE_BREAK)
    return text


def pipe_table(bands: Sequence[list[Line]]) -> Run:
    """The first row stands as the header, as in a sheet. A column that is empty throughout is dropped."""
    columns = sorted({column for band in bands for line in band for column in line})
    rows = [[[joined(line[at]) for line in row if at in line] for at in columns] for row in _table_rows(bands)]
    widths = [max(run.width for cell in column for run in cell) for column in zip(*rows, strict=True)]
    written = [row_line(list(map(_cell_text, cells, widths))) for cells in rows]
    written.insert(1, row_line(["---"] * len(columns)))
    return enclosing([run for cells in rows for cell in cells for run in cell], "\n".join(written), is_table=True)


def _in_bands(lines: list[Line], rules: Sequence[Rule]) -> list[list[Line]]:
    if not rules:
        return [lines]
    box = enclosing([run for line in lines for run in _runs_in(line)], "")
    long = sorted(rule.at for rule in rules if min(rule.end, box.right) - max(rule.start, box.left) > 0.7 * box.width)
    return [list(band) for _, band in groupby(lines, lambda line: bisect(long, _runs_in(line)[0].middle))]


def _fits_into(row: Row, other: Row) -> bool:
    """Whether no run of a row lies across two cells of another row."""
    gaps = list(pairwise(other))
    return not [run for run in row for one, following in gaps if run.left < one.right and following.left < run.right]


def table_end(rows: Sequence[Row], start: int) -> int:
    """Return where the table ends that would begin at `start`, which is a row with several runs."""
    last_full = end = start
    for at in range(start + 1, len(rows)):
        row, full = rows[at], rows[last_full]
        if at - last_full > _MOST_LONE_LINES or (len(row) == 1 and not _fits_into(row, full)):
            break
        blank = blank_between(rows[at - 1], row)
        if blank > _WIDEST_BLANK or any(map(attrgetter("is_table"), row)):
            break
        if len(row) > 1:
            if blank > 0.9 and not (_fits_into(row, full) and _fits_into(full, row)):
                break
            last_full = end = at
        elif end == at - 1 and blank < 0.5 and row[0].left > full[0].right:
            end = at  # the last row's text goes on
    return end + 1


def aligned_table(rows: Sequence[Row], rules: Sequence[Rule]) -> Run | None:
    """Make a table of rows with no grid. None if they are something else, such as code."""
    full = [row for row in rows if len(row) > 1]
    if len(full) < 2 or sum(any(_CODE.search(run.text) for run in row) for row in rows) > 0.5 * len(rows):
        return None
    lines = lines_in_columns(rows)
    return pipe_table(_in_bands(lines, rules)) if lines else None
