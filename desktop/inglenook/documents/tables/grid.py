"""A file's text as rows of cells, before anything is known of their meaning."""

import csv
import io
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from inglenook.base.i18n import tr
from inglenook.conversation.parts import FilePart
from inglenook.documents import sheet_text
from inglenook.documents.document import document_of

_DELIMITERS = "\t;,|"  # a tie goes to the first, since commas also stand in numbers
_SAMPLE_CHARACTERS = 50_000
_LEAST_TABBED_LINES = 5


@dataclass
class Grid:
    rows: list[list[str]]
    sheet: str = ""  # its name, in a workbook that has several
    delimiter: str = ""  # empty for a sheet
    hidden_rows: set[int] = field(default_factory=set)
    struck_rows: set[int] = field(default_factory=set)
    repeated_cells: set[tuple[int, int]] = field(default_factory=set)  # a merged cell goes on here: row, column
    remarks: list[str] = field(default_factory=list)


def _has_tabbed_columns(text: str) -> bool:
    """Cells that were pasted from a spreadsheet, or saved by it as text."""
    lines = text[:_SAMPLE_CHARACTERS].splitlines()[:-1]
    widths = Counter(line.count("\t") for line in lines if line.strip() and not line.startswith("\t"))
    tabs, count = widths.most_common(1)[0] if widths else (0, 0)
    return bool(tabs) and count >= max(_LEAST_TABBED_LINES, 0.9 * len(lines))


def is_table(name: str, unit: str | None, text: str) -> bool:
    return unit == "sheet" or name.lower().endswith((".csv", ".tsv")) or (not unit and _has_tabbed_columns(text))


def holds_table(file: FilePart) -> bool:
    return is_table(file.name, file.unit, file.text)


def _cleaned(cell: str) -> str:
    if cell.isascii() and cell.isprintable() and "  " not in cell:
        return cell.strip()
    return " ".join(unicodedata.normalize("NFC", cell.replace("\0", "").replace("\ufeff", "")).split())


def _records(text: str, delimiter: str, *, strict: bool) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _delimiter_of(text: str) -> str:
    """Choose the one that gives the most rows the same width. `csv.Sniffer` fails on title rows and decimal commas."""

    def evenness(delimiter: str) -> int:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):
            widths.update(map(len, islice(_records(text[:_SAMPLE_CHARACTERS], delimiter, strict=False), 200)))
        return max((count for width, count in widths.items() if width > 1), default=0)

    head, *body = text[:_SAMPLE_CHARACTERS].splitlines()[:200] or [""]
    is_one_column = not any(one in head for one in _DELIMITERS) and not any(map(str.isalpha, "".join(body)))
    if is_one_column and all(line.count(",") < 2 for line in body):  # of numbers with a decimal comma
        return ";"
    return max(_DELIMITERS, key=evenness)


def _csv_grid(text: str) -> Grid:
    if text.startswith("```"):
        text = text.partition("\n")[2].rstrip().removesuffix("```")
    first, _, rest = text.partition("\n")
    if first.lower().startswith("sep=") and len(first.rstrip("\r")) == len("sep=,"):
        delimiter, text = first[len("sep=")], rest
    else:
        delimiter = _delimiter_of(text)
    grid = Grid([], delimiter=delimiter)
    try:
        grid.rows = [list(map(_cleaned, row)) for row in _records(text, delimiter, strict=True)]
    except csv.Error:  # one stray quotation mark would swallow the rows after it
        grid.rows = [list(map(_cleaned, _line_alone(line, delimiter))) for line in text.splitlines()]
        grid.remarks.append(tr("Its quotation marks do not pair up, so each line was read as a row."))
    return grid


def _line_alone(line: str, delimiter: str) -> list[str]:
    with suppress(csv.Error):
        return next(_records(line, delimiter, strict=line.count('"') % 2 == 1), [])
    return line.split(delimiter)


def _sheet_grid(page: str) -> Grid:
    lines = page.split("\n")
    grid = Grid([], lines[0].removeprefix("## ") if lines[0].startswith("## ") else "")
    if grid.sheet.startswith(sheet_text.HIDDEN_SHEET):
        grid.sheet = grid.sheet.removeprefix(sheet_text.HIDDEN_SHEET).strip()
        grid.remarks.append(tr("This sheet is hidden in the workbook."))
    table = [line for line in lines if line.startswith("|")]
    for at, line in enumerate(table[:1] + table[2:]):
        if "[" not in line and "\\" not in line and "<" not in line:  # as most rows are, and much quicker
            grid.rows.append(list(map(_cleaned, line[2:-2].split(" | "))))
            continue
        cells = sheet_text.parse_row(line)
        grid.rows.append([_cleaned(cell.text) for cell in cells])
        for column, cell in enumerate(cells):
            if sheet_text.HIDDEN_ROW in cell.marks:
                grid.hidden_rows.add(at)
            if sheet_text.STRUCK_OUT in cell.marks:
                grid.struck_rows.add(at)
            if sheet_text.MERGED_DOWN in cell.marks:
                grid.repeated_cells.add((at, column))
    return grid


def grids_of(file: FilePart) -> list[Grid]:
    """A workbook has one for each sheet that has cells."""
    grids = map(_sheet_grid, document_of(file).pages) if file.unit == "sheet" else [_csv_grid(file.text)]
    return [grid for grid in grids if grid.rows]
