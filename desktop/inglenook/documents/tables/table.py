"""Grids as typed tables."""

import re
import sqlite3
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import PurePath

from inglenook.base.i18n import dotted, tr, tr_plural
from inglenook.conversation.parts import FilePart, PageUnit
from inglenook.conversation.readings import Column, TableOutline, Value
from inglenook.documents.sheet_text import escaped, row_line
from inglenook.documents.tables import layout
from inglenook.documents.tables.columns import Cells, Conventions, Typed, irregularities, typed
from inglenook.documents.tables.grid import Grid, grids_of
from inglenook.documents.tables.numbers import has_aside

POSITION = "row_no"  # the column that counts a table's rows, from 1
MAX_COLUMNS = 900  # each may get a second column, and SQLite takes 2,000
_LONGEST_NAME = 40
_TOP_CHARACTERS = 20_000
_SIGNS = str.maketrans({"#": " no ", "%": " percent "})


@dataclass(frozen=True)
class Table:
    outline: TableOutline
    values: list[Sequence[Value]]  # column by column


def _is_keyword(name: str) -> bool:
    with closing(sqlite3.connect(":memory:")) as db:
        try:
            return bool(db.execute(f'SELECT {name} FROM (SELECT 7 AS "{name}") AS {name}').fetchone() != (7,))
        except sqlite3.Error:
            return True


def sql_name(title: str, fallback: str, taken: set[str]) -> str:
    """Make a name that needs no quotation marks, which small models forget, and add it to `taken`."""
    text = unicodedata.normalize("NFKC", title).lower().translate(_SIGNS)
    words = "".join(one if unicodedata.category(one)[0] in "LNM" else " " for one in text).split()
    stem = "_".join(words)[:_LONGEST_NAME].rstrip("_") or fallback
    if stem[0].isdigit() or stem.startswith("sqlite_"):
        stem = f"{fallback}_{stem}"
    elif _is_keyword(stem):
        stem = f"{stem}_{fallback}"
    names = (f"{stem}_{number}" if number > 1 else stem for number in range(1, len(taken) + 2))
    taken.add(name := next(name for name in names if name not in taken))
    return name


def _quoted(row: Sequence[str]) -> str:
    return ", ".join(filter(None, row))[:80]


class _Builder:
    """The working state for one block of a grid."""

    def __init__(self, grid: Grid, block: layout.Block) -> None:
        self._grid = grid
        self._block = block
        self.remarks = list(grid.remarks)
        notes = [] if block.is_all_data else layout.footnotes(grid.rows, block.body)
        self._body = block.body[: len(block.body) - len(notes)]
        if notes:
            self.remarks.append(tr("The text under the table is left out: “{text}”.", text=self._row_text(notes[0])))
        if block.titles is None:
            self.remarks.append(tr("It has no header, so its columns are numbered."))
        titles = block.titles or [""] * len(grid.rows[0])
        by_column = list(zip(*(grid.rows[at] for at in self._body), strict=True)) or [()] * len(titles)
        self._places = [at for at, title in enumerate(titles) if title or any(by_column[at])]
        self._columns = [Cells.read(titles[at] or f"column {at + 1}", by_column[at]) for at in self._places]
        conventions = Conventions.of(self._columns, grid.delimiter)
        self._typed = [typed(column, conventions) for column in self._columns]

    def _row_text(self, at: int) -> str:
        return _quoted(self._grid.rows[at])

    def _values(self, place: int, column: Cells, reading: Typed) -> list[Value]:
        values = list(map(reading.values.get, column.cells))
        if reading.kind == "number" and (repeated := self._grid.repeated_cells):
            return [None if (row, place) in repeated else one for row, one in zip(self._body, values, strict=True)]
        return values

    def _data_rows(self, values: Sequence[Sequence[Value]]) -> list[int]:
        """Return the places, within the body, of the rows that are no totals."""
        numbers = [one for one, reading in zip(values, self._typed, strict=True) if reading.kind == "number"]
        words = [
            column.cells if reading.kind != "number" else ["" if one in reading.values else one for one in column.cells]
            for column, reading in zip(self._columns, self._typed, strict=True)
        ]
        totals, doubtful = layout.summary_rows(list(zip(*words, strict=True)), list(zip(*numbers, strict=True)))
        if totals:
            self.remarks.append(
                tr_plural(
                    "{count} row of totals is left out: “{text}”.",
                    "{count} rows of totals are left out, such as “{text}”.",
                    len(totals),
                    text=self._row_text(self._body[totals[-1]]),
                )
            )
        if doubtful:
            text = self._row_text(self._body[doubtful[-1]])
            self.remarks.append(tr("The row “{text}” may be a total, but is counted as any other.", text=text))
        return sorted(set(range(len(self._body))) - set(totals))

    def _remark_on_rows(self, rows: Sequence[int]) -> None:
        grid = self._grid
        width = max((at for at, title in enumerate(self._block.titles or ()) if title), default=MAX_COLUMNS) + 1
        if grid.delimiter and (long := [at for at in rows if any(grid.rows[at][width:])]):
            self.remarks.append(
                tr_plural(
                    "{count} row has more cells than the header, so they may be in the wrong columns: “{text}”.",
                    "{count} rows have more cells than the header, so they may be in the wrong columns: “{text}”.",
                    len(long),
                    text=self._row_text(long[0]),
                )
            )
        if len(self._places) > 2 and (lone := [at for at in rows if layout.filled(grid.rows[at]) == 1]):
            self.remarks.append(
                tr_plural(
                    "{count} row has only one cell and may be a heading, but is counted: “{text}”.",
                    "{count} rows have only one cell and may be headings, but are counted, such as “{text}”.",
                    len(lone),
                    text=self._row_text(lone[0]),
                )
            )
        if hidden := len(grid.hidden_rows.intersection(rows)):
            self.remarks.append(
                tr_plural(
                    "{count} row is hidden or filtered out in the sheet, and is counted.",
                    "{count} rows are hidden or filtered out in the sheet, and are counted.",
                    hidden,
                )
            )
        if struck := len(grid.struck_rows.intersection(rows)):
            self.remarks.append(
                tr_plural(
                    "{count} row has cells that are struck out, and is counted.",
                    "{count} rows have cells that are struck out, and are counted.",
                    struck,
                )
            )

    def table(self, name: str, title: str) -> Table:
        all_values = [self._values(*each) for each in zip(self._places, self._columns, self._typed, strict=True)]
        kept = range(len(self._body)) if self._block.is_all_data else self._data_rows(all_values)
        rows = [self._body[at] for at in kept]
        if not self._block.is_all_data:
            self._remark_on_rows(rows)
        taken = {POSITION}
        made: list[tuple[Column, Sequence[Value]]] = [(Column(POSITION, "", "number"), range(1, len(kept) + 1))]
        for column, reading, values in zip(self._columns, self._typed, all_values, strict=True):
            own = sql_name(column.title, "col", taken)
            cells = [column.cells[at] for at in kept]
            irregular = irregularities(column, cells, reading)
            remarks = tuple(filter(None, (reading.guess, *irregular)))
            made.append((Column(own, column.title, reading.kind, reading.unit, remarks), [values[at] for at in kept]))
            if irregular or any(
                map(has_aside, column.numbers)
            ):  # so that nothing of the file is out of a query's reach
                made.append((Column(sql_name(f"{own} text", "col", taken), "", "text"), [one or None for one in cells]))
        for flag, marked in (("is_hidden", self._grid.hidden_rows), ("is_struck_out", self._grid.struck_rows)):
            if marked.intersection(rows):
                made.append((Column(sql_name(flag, "col", taken), "", "number"), [int(at in marked) for at in rows]))
        outline = TableOutline(name, title, len(kept), tuple(column for column, _ in made), tuple(self.remarks))
        return Table(outline, [values for _, values in made])


def _squared(grid: Grid) -> None:
    """Make the rows equally long. One stray line with thousands of separators must not widen them all."""
    most = min(MAX_COLUMNS, 2 * sorted(map(len, grid.rows))[len(grid.rows) * 9 // 10] + 20)
    width = min(most, max(map(len, grid.rows)))
    if any(any(row[width:]) for row in grid.rows if len(row) > width):
        grid.remarks.append(
            tr_plural("Only the first column is read.", "Only the first {count} columns are read.", width)
        )
    grid.rows = [row if len(row) == width else (row + [""] * width)[:width] for row in grid.rows]


def header_of(page: str, unit: PageUnit | None) -> str:
    """Return the titles of a table's columns in its own format, or nothing if it has none."""
    top = page[:_TOP_CHARACTERS].rpartition("\n")[0] if len(page) > _TOP_CHARACTERS else page
    for grid in grids_of(FilePart("", top, unit=unit)):
        _squared(grid)
        if titles := next((block.titles for block in layout.blocks_of(grid.rows)), None):
            if grid.delimiter:
                return grid.delimiter.join(titles)
            return f"{row_line(list(map(escaped, titles)))}\n{row_line(['---'] * len(titles))}"
    return ""


def table_of_rows(name: str, titles: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    """Type rows that are known to be data, with no title or total among them."""
    grid = Grid([list(titles), *map(list, rows)], delimiter="\t")
    block = layout.Block(list(titles), list(range(1, len(grid.rows))), is_all_data=True)
    return _Builder(grid, block).table(name, "")


def tables_of(files: Sequence[FilePart]) -> Iterator[Table]:
    taken: set[str] = set()
    for file in files:
        for grid in grids_of(file):
            _squared(grid)
            if len(blocks := layout.blocks_of(grid.rows)) > 1:
                grid.remarks.append(tr("It holds several tables, one below the other, which are kept apart."))
            for block in blocks:
                name = sql_name(grid.sheet or re.sub(r"[-_ ]\d+$", "", PurePath(file.name).stem), "data", taken)
                yield _Builder(grid, block).table(name, dotted(file.name, grid.sheet))
