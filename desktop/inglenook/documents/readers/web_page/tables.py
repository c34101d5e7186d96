"""A table's cells, placed as a browser places them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from inglenook.documents.readers.web_page.spacing import block, finished, preformatted
from inglenook.documents.sheet_text import HIDDEN_ROW, MERGED_DOWN, escaped, marked, row_line

_REPEATED_CHARACTERS = 200  # a longer cell that spans rows is a side bar, not a label


@dataclass(frozen=True)
class Cell:
    text: str
    rows: int  # 0 for the rest of its group
    columns: int


@dataclass
class Row:
    is_hidden: bool
    cells: list[Cell] = field(default_factory=list)


def _continued(written: str) -> str:
    """Each row that a cell spans repeats its text. A number is marked, so that it is not counted twice."""
    if len(written) > _REPEATED_CHARACTERS:
        return ""
    return marked(MERGED_DOWN, written) if re.search(r"\d", written) else written


@dataclass
class Table:
    is_for_layout: bool
    has_headers: bool = False
    holds_table: bool = False
    groups: dict[str, list[list[Row]]] = field(default_factory=lambda: {"thead": [], "tbody": [], "tfoot": []})
    group: list[Row] = field(default_factory=list)  # the one that is being read

    def begin_group(self, tag: str) -> None:
        self.group = []
        self.groups[tag].append(self.group)

    def _groups(self) -> list[list[Row]]:
        return [group for alike in self.groups.values() for group in alike]

    def _placed(self, count: Callable[[int], None]) -> Iterator[tuple[Row, dict[int, str]]]:
        """Yield each row with its texts by their columns."""
        for group in self._groups():
            spanning: dict[int, tuple[int, str]] = {}  # by column: the first row that is free of it, and its text
            for number, row in enumerate(group):
                count(len(spanning))
                spanning = {column: span for column, span in spanning.items() if span[0] > number}
                texts = {column: text for column, (_, text) in spanning.items() if text}
                count(sum(map(len, texts.values())))
                column = 0
                for cell in row.cells:
                    while column in spanning:
                        column += 1
                    texts[column] = escaped(finished(cell.text).replace("\n\n", "\n"))
                    if cell.rows != 1:
                        end = number + (cell.rows or len(group))
                        spanning |= dict.fromkeys(range(column, column + cell.columns), (end, ""))
                        spanning[column] = end, _continued(texts[column])
                    column += cell.columns
                if texts:
                    yield row, texts

    def _is_a_grid(self) -> bool:
        """Mail and old pages use tables only to lay their text out."""
        has_columns = any(len(row.cells) > 1 for group in self._groups() for row in group)
        return has_columns and not self.is_for_layout and (self.has_headers or not self.holds_table)

    def markdown(self, count: Callable[[int], None], hidden: Callable[[str], str]) -> str:
        """`count` is told of the characters that the table adds to those of its cells."""
        if not self._is_a_grid():
            rows = [(row, " ".join(cell.text for cell in row.cells)) for group in self._groups() for row in group]
            return "".join(block(hidden(text) if row.is_hidden else text) for row, text in rows)
        placed = list(self._placed(count))
        if not any(any(texts.values()) for _, texts in placed):
            return "\n\n"
        columns = sorted({column for _, texts in placed for column in texts})
        count(len(" | ") * len(placed) * len(columns))
        lines = []
        for row, texts in placed:
            cells = [texts.get(column, "") for column in columns]
            if row.is_hidden:
                cells[0] = marked(HIDDEN_ROW, cells[0])
            lines.append(row_line(cells))
        lines.insert(1, row_line(["---"] * len(columns)))
        return block(preformatted("\n".join(lines)))
