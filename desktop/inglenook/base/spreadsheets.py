"""Text for a spreadsheet, in which each cell stays one cell, and never becomes a formula."""

import csv
import io
import re
from collections.abc import Iterable

Rows = Iterable[Iterable[str | float | None]]
_STARTS_A_FORMULA = re.compile(r"\s*[=+@-]")
# A spreadsheet computes nothing from a signed amount, with or without a unit, or from dashes that mark an empty cell.
_AMOUNT_OR_DASHES = re.compile(r"\s*(?:[+-][$€£¥]?\.?\d[\d.,\s]*+(?:[eE][+-]?\d+|[%°$€£¥]?[^\W\d]*+)|-+|\+)\s*")


def _inert(value: str | float | None) -> str:
    text = "" if value is None else str(value)
    return f"'{text}" if _STARTS_A_FORMULA.match(text) and not _AMOUNT_OR_DASHES.fullmatch(text) else text


def pasted_cell(value: str | float | None) -> str:
    text = _inert(value)
    if text.lstrip().startswith('"') or "\t" in text or "\n" in text:
        return '"' + text.replace('"', '""') + '"'
    return text


def tabbed_text(rows: Rows) -> str:
    return "\n".join("\t".join(map(pasted_cell, row)) for row in rows)


def csv_text(rows: Rows) -> str:
    file = io.StringIO()
    csv.writer(file).writerows(map(_inert, row) for row in rows)
    return file.getvalue()
