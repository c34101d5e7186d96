"""The cells of a workbook, whatever its format, and the tables that they become."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from inglenook.documents import sheet_text
from inglenook.documents.document import MAX_TABLE_CHARACTERS, Document, too_long
from inglenook.documents.readers.omissions import Omissions
from inglenook.documents.sheet_text import escaped, marked, row_line

MAX_COLUMNS = 16_384
_BORDER = len(" | ")
_QUOTED_CHARACTERS = 60


@dataclass(frozen=True)
class Merge:
    """The rows and the columns of a merged cell, counted from 0."""

    rows: range
    columns: range


def cell_name(row: int, column: int) -> str:
    """Return B3 for row 2 and column 1."""
    letters = ""
    while column >= 0:
        letters = chr(ord("A") + column % 26) + letters
        column = column // 26 - 1
    return f"{letters}{row + 1}"


@cache
def column_number(letters: str) -> int:
    """Return 0 for A, and 26 for AA."""
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters.upper()))) - 1


def position(area: str) -> tuple[int, int]:
    """Return the row and the column at which an area such as B3:D9 begins."""
    found = re.match(r"\$?([A-Za-z]{0,3})\$?(\d*)", area)
    assert found
    return int(found[2] or 1) - 1, column_number(found[1] or "A")


def _within(places: list[int], span: range) -> list[int]:
    return places[bisect_left(places, span.start) : bisect_right(places, span.stop - 1)]


def _with_gaps(used: set[int], merged: Iterable[range]) -> list[int]:
    """Keep one empty row or column of each gap, since it may part two tables. A gap inside a merged cell does not."""
    last = max(used)
    gaps = sorted(place + 1 for place in used if place + 1 not in used and place != last)
    covered = {place for span in set(merged) for place in _within(gaps, span)}
    return sorted(used.union(gaps) - covered)


class Sheet:
    def __init__(self, book: "Workbook", name: str, *, is_hidden: bool) -> None:
        self._book = book
        self._name = name
        self._is_hidden = is_hidden
        self._cells: dict[int, dict[int, str]] = {}
        self._notes: list[str] = []
        self.hidden_rows: set[int] = set()
        self.hidden_columns: set[int] = set()
        self.merges: list[Merge] = []

    def put(self, row: int, column: int, written: str, *, is_struck: bool = False) -> None:
        """Take a cell's text, already escaped."""
        if written:
            self._book.count(len(written) + _BORDER)
            self._cells.setdefault(row, {})[column] = marked(sheet_text.STRUCK_OUT, written) if is_struck else written

    def _at(self, row: int, column: int) -> str:
        return self._cells.get(row, {}).get(column, "")

    def has_row(self, row: int) -> bool:
        return row in self._cells

    def hide_columns(self, first: int, last: int) -> None:
        self.hidden_columns.update(range(first, min(last + 1, MAX_COLUMNS)))

    def add_note(self, label: str, text: str) -> None:
        """Put a line under the table, for text that is in no cell."""
        if text.strip():
            self._notes.append(" ".join(f"{label}: {text}".split()))
            self._book.count(len(self._notes[-1]))

    def add_cell_note(self, label: str, row: int, column: int, text: str) -> None:
        """The table shows no addresses, so the note quotes its cell."""
        quoted = sheet_text.parse_cell(self._at(row, column)).text
        if text.strip() and text.removeprefix("mailto:").rstrip("/") != quoted.rstrip("/"):
            where = f" (the cell says “{quoted[:_QUOTED_CHARACTERS]}”)" if quoted else ""
            self.add_note(f"{label} on {cell_name(row, column)}", text + where)

    def _fill(self, merge: Merge, rows: list[int], columns: list[int]) -> None:
        top, left = merge.rows.start, merge.columns.start
        repeated = marked(sheet_text.MERGED_DOWN, self._at(top, left))
        for row in _within(rows, merge.rows):
            for column in _within(columns, merge.columns):
                if (row, column) == (top, left):
                    continue
                if covered := self._at(row, column):
                    self.put(row, column, marked(sheet_text.HIDDEN_CELL, covered))
                else:
                    self.put(row, column, repeated if column == left else sheet_text.MERGED_ACROSS)

    def _table(self) -> Iterator[str]:
        merges = [merge for merge in self.merges if self._at(merge.rows.start, merge.columns.start)]
        used_columns: set[int] = set().union(*self._cells.values())
        hidden_columns = self.hidden_columns & used_columns
        rows = _with_gaps(set(self._cells), (merge.rows for merge in merges))
        columns = _with_gaps(used_columns, (merge.columns for merge in merges))
        for merge in merges:
            self._fill(merge, rows, columns)
        self._book.count(_BORDER * (len(rows) * len(columns) - sum(map(len, self._cells.values()))))
        for row in rows:
            filled = self._cells.pop(row, {})
            if row == rows[0]:
                filled |= {at: marked(sheet_text.HIDDEN_COLUMN, filled.get(at, "")) for at in hidden_columns}
            cells = [filled.get(column, "") for column in columns]
            if filled and row in self.hidden_rows:
                cells[0] = marked(sheet_text.HIDDEN_ROW, cells[0])
            yield row_line(cells)
            if row == rows[0]:
                yield row_line(["---"] * len(columns))

    def take_text(self, *, has_heading: bool) -> str:
        """Write the sheet, and free its cells on the way."""
        blocks = ["\n".join(self._table()) if self._cells else "", "\n".join(dict.fromkeys(self._notes))]
        if any(blocks) and (has_heading or self._is_hidden):
            name = escaped(self._name)
            blocks.insert(0, f"## {marked(sheet_text.HIDDEN_SHEET, name) if self._is_hidden else name}")
        return "\n\n".join(filter(None, blocks))


class Workbook:
    def __init__(self, name: str) -> None:
        self._name = name
        self._sheets: list[Sheet] = []
        self._characters = 0
        self.omissions = Omissions()

    def add_sheet(self, name: str, *, is_hidden: bool) -> Sheet:
        self._sheets.append(Sheet(self, name, is_hidden=is_hidden))
        return self._sheets[-1]

    def count(self, characters: int) -> None:
        """Refuse the file as soon as it is known to be too long."""
        self._characters += characters
        if self._characters > MAX_TABLE_CHARACTERS:
            raise too_long(self._name, MAX_TABLE_CHARACTERS)

    def document(self) -> Document:
        pages = tuple(sheet.take_text(has_heading=len(self._sheets) > 1) for sheet in self._sheets)
        return Document(pages, "sheet", left_out=self.omissions.sentences())
