"""A page's text in reading order: its columns one after another, and its tables as Markdown pipe tables."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from inglenook.documents.layout.columns import BULLETS, split_at_columns
from inglenook.documents.layout.grids import with_grids_as_tables
from inglenook.documents.layout.hyphens import HYPHENS, wrapped
from inglenook.documents.layout.runs import (
    Row,
    Rule,
    Rules,
    Run,
    blanks_between,
    enclosing,
    ids_of,
    is_number,
    joined,
    rows_of,
)
from inglenook.documents.layout.tables import aligned_table, table_end

_MOST_SPLITS = 40  # of one page into columns
_PARAGRAPH_GAP = 0.45  # more than the page's usual space between lines, in heights of a line
_OVERLAP = -0.3
_COLONS = (":", "：")
_FORMULA_SIGN = re.compile("[=≤≥≈∑∏∫√]")
_NUMBERING = re.compile(r"\(?(?:\d{1,2}|[a-z]|[ivx]{1,4})[.)]|\[\d{1,3}\]|[-–—o]")


class Arranged(NamedTuple):
    text: str  # with `hyphens.BREAK` for each hyphen that ends a line
    order: tuple[int, ...]  # the runs' places in the list that was given, as they come in `text`


def _is_item_after(marker: Run, run: Run) -> bool:
    return run.left - marker.right < 3 * run.height and not (is_number(run.text) or run.is_table)


def _with_bullets_joined(row: Row) -> Row:
    """A bullet belongs to its item, and is no column."""
    kept = row[:1]
    for run in row[1:]:
        if len(kept[-1].text) == 1 and kept[-1].text in BULLETS and _is_item_after(kept[-1], run):
            kept[-1] = joined((kept[-1], run))
        else:
            kept.append(run)
    return kept


def _with_numbering_joined(row: Row) -> Row:
    """So does an item's number. It is joined within its column, since an equation's number ends the column before."""
    is_item = _NUMBERING.fullmatch(row[0].text) and _is_item_after(row[0], row[1])
    return [joined(row[:2]), *row[2:]] if is_item else row


def _is_label_and_value(row: Row) -> bool:
    return len(row) == 2 and row[0].text.endswith(_COLONS) and not row[1].text.endswith(_COLONS)


def _columns(rows: list[Row], rules: Sequence[Rule]) -> Iterator[list[Row]]:
    pending = [rows]
    splits = 0
    while pending:
        rows = pending.pop()
        parts = split_at_columns(rows, rules) if splits < _MOST_SPLITS else None
        if parts:
            splits += 1
            pending += filter(None, reversed(parts))
        else:
            yield rows


def _is_scrap(row: Row) -> bool:
    return sum(len(run.text) for run in row) < 8


def _as_formula(rows: list[Row]) -> list[Row]:
    """Return one row if these are the parts of a formula, and otherwise the same rows."""
    if not 1 < len(rows) < 9 or not any(map(_is_scrap, rows)):
        return rows
    runs = sorted((run for row in rows for run in row), key=lambda run: run.ids[0])
    text = " ".join(run.text for run in runs)
    is_formula = _FORMULA_SIGN.search(text) and not any(run.is_table for run in runs)
    return [[enclosing(runs, text)]] if is_formula else rows


def _with_formulas_joined(rows: list[Row]) -> list[Row]:
    """The parts of a fraction or a sum overlap in height. They read best in the order in which they were drawn."""
    blanks = blanks_between(rows)
    if min(blanks, default=0) > _OVERLAP:
        return rows
    stacks = [[rows[0]]]
    for above, row, blank in zip(rows, rows[1:], blanks, strict=False):
        if blank > _OVERLAP and not (blank < 0.3 and (_is_scrap(row) or _is_scrap(above))):
            stacks.append([])
        stacks[-1].append(row)
    return [row for stack in stacks for row in _as_formula(stack)]


def _lines_and_tables(rows: list[Row], rules: Sequence[Rule]) -> Iterator[Run]:
    rows = [row if len(row) == 1 else _with_numbering_joined(row) for row in _with_formulas_joined(rows)]
    at = 0
    while at < len(rows):
        row, end = rows[at], at + 1
        if len(row) == 1 or any(run.is_table for run in row):
            yield from row
        elif _is_label_and_value(row):
            yield joined(row)
        else:
            end = table_end(rows, at)
            table = aligned_table(rows[at:end], rules)
            yield from [table] if table else map(joined, rows[at:end])
        at = end


def _written(lines: Sequence[Run]) -> str:
    blanks = blanks_between([[line] for line in lines])
    widest = min(1.2, max(0.0, sorted(blanks)[len(blanks) // 3])) + _PARAGRAPH_GAP if blanks else 0.0
    texts = [lines[0].text]
    for above, line, blank in zip(lines, lines[1:], blanks, strict=False):
        is_next_column = blank < -1
        runs_on = line.text[0].islower() and not above.text.endswith(".") if is_next_column else blank <= widest
        if not runs_on or line.is_table or above.is_table:
            texts += ("\n\n", line.text)
        elif above.text.endswith(HYPHENS):
            texts[-1] = wrapped(texts[-1], line.text, "\n")
        else:
            texts += ("\n", line.text)
    return "".join(texts)


def _mirrored(rules: Rules) -> Rules:
    horizontal = [Rule(rule.at, -rule.end, -rule.start) for rule in rules.horizontal]
    return Rules(horizontal, [Rule(-rule.at, rule.start, rule.end) for rule in reversed(rules.vertical)])


def arrange(runs: Sequence[Run], rules: Rules = Rules(), *, right_to_left: bool = False) -> Arranged:
    """`runs` are in the order of drawing, and in points. `rules` have been through `grids.merged`."""
    if not runs:
        return Arranged("", ())
    if right_to_left:
        numbered = [Run(run.text, -run.right, run.top, -run.left, run.bottom, (at,)) for at, run in enumerate(runs)]
        rules = _mirrored(rules)
    else:
        numbered = [Run(run.text, run.left, run.top, run.right, run.bottom, (at,)) for at, run in enumerate(runs)]
    rows = [
        row if len(row) == 1 else _with_bullets_joined(row) for row in rows_of(with_grids_as_tables(numbered, rules))
    ]
    columns = _columns(rows, rules.horizontal)
    lines = [line for column in columns for line in _lines_and_tables(column, rules.horizontal)]
    return Arranged(_written(lines), ids_of(lines))
