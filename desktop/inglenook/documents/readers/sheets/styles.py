"""A cell's style in any of Excel's three formats, and how it turns a value into the cell's text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from inglenook.documents.readers.omissions import Omissions
from inglenook.documents.readers.sheets.fonts import PLAIN, Font, rich_text
from inglenook.documents.readers.sheets.number_formats import NumberFormat
from inglenook.documents.sheet_text import escaped

Runs = Sequence[tuple[str, Font | None]]  # None stands for the cell's own font
# The codes of errors in the binary formats.
ERRORS = {0: "#NULL!", 7: "#DIV/0!", 15: "#VALUE!", 23: "#REF!", 29: "#NAME?", 36: "#NUM!", 42: "#N/A"}


def cut_into_runs(text: str, starts: Sequence[tuple[int, Font]]) -> str | Runs:
    """The binary formats say at which UTF-16 code unit each font begins."""
    if not starts:
        return text
    units = text.encode("utf-16-le", "surrogatepass")
    cuts = [0, *(2 * start for start, _ in starts), len(units)]
    pieces = (units[start:end].decode("utf-16-le", "replace") for start, end in pairwise(cuts))
    return list(zip(pieces, (None, *(font for _, font in starts)), strict=True))


@dataclass(frozen=True)
class CellStyle:
    number_format: NumberFormat
    font: Font = PLAIN

    def strikes_all(self, value: object) -> bool:
        """Runs have fonts of their own, so they say for themselves which of them are struck out."""
        return self.font.is_struck and isinstance(value, str | float | bool)

    def written(self, value: str | float | bool | Runs, omissions: Omissions) -> str:
        """Return the cell's text, escaped."""
        if isinstance(value, bool):
            return "TRUE" if value else "FALSE"
        if isinstance(value, int | float):
            return self.number_format.number(value)
        if not isinstance(value, str):
            value = rich_text(((text, font or self.font) for text, font in value), omissions)
        elif self.font.symbols or self.font.is_raised is not None:
            value = rich_text([(value, replace(self.font, is_struck=False))], omissions)
        return self.number_format.text(value) if self.number_format.changes_text else escaped(value)


GENERAL = CellStyle(NumberFormat("General"))
