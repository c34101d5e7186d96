"""A sheet's text: a Markdown pipe table with one row on each line, and the marks that its cells may have.

docs/documents.md specifies the format. Stored chats hold such text, so a mark's wording must not change.
"""

import re
from dataclasses import dataclass

HIDDEN_SHEET = "[hidden sheet]"  # in the heading, before the sheet's name
# These stand at the start of a cell, which may have several.
HIDDEN_ROW = "[hidden row]"  # in the row's first cell; a filter hides rows in this way too
HIDDEN_COLUMN = "[hidden column]"  # in the table's first row
HIDDEN_CELL = "[hidden cell]"  # its number format shows nothing, or a merged cell covers it
MERGED_DOWN = "[merged down]"  # the text after it repeats that of the cell above
MERGED_ACROSS = "[merged across]"  # the cell on its left goes on here; no text follows
STRUCK_OUT = "[struck out]"
CELL_MARKS = (HIDDEN_ROW, HIDDEN_COLUMN, HIDDEN_CELL, MERGED_DOWN, MERGED_ACROSS, STRUCK_OUT)
# This ends a cell whose format makes its number look like another, as in "12,500,000 [shown as 13 M]".
SHOWN_AS = "[shown as "
LINE_BREAK = "<br>"

_PUNCTUATION = r"[!-/:-@\[-`{-~]"
_LIKE_MARKUP = "|".join(map(re.escape, ("|", HIDDEN_SHEET, *CELL_MARKS, SHOWN_AS.rstrip(), LINE_BREAK)))
_TO_ESCAPE = re.compile(rf"(?={_LIKE_MARKUP}|\\(?:{_PUNCTUATION}|$))", re.MULTILINE)
_MAY_NEED_ESCAPES = re.compile(r"[|\[<\\]")
_ESCAPED = re.compile(rf"\\({_PUNCTUATION})|{LINE_BREAK}")
_LEADING_MARK = re.compile(rf"({'|'.join(map(re.escape, CELL_MARKS))}) ?")


@dataclass(frozen=True)
class Cell:
    text: str
    marks: tuple[str, ...] = ()
    shown_as: str = ""


def escaped(text: str) -> str:
    """Put a cell's own text on one line, in such a way that none of it reads as a border or a mark."""
    if text.isprintable() and not _MAY_NEED_ESCAPES.search(text):  # as most cells are, and much quicker
        return text.strip()
    lines = "\n".join(text.strip().splitlines())
    return _TO_ESCAPE.sub(r"\\", lines).replace("\n", LINE_BREAK)


def unescaped(written: str) -> str:
    return _ESCAPED.sub(lambda found: found[1] or "\n", written)


def marked(mark: str, written: str) -> str:
    return f"{mark} {written}".rstrip()


def with_shown_form(written: str, shown: str) -> str:
    return f"{written} {SHOWN_AS}{escaped(shown)}]"


def row_line(cells: list[str]) -> str:
    """Join cells that are already escaped."""
    return f"| {' | '.join(cells)} |"


def parse_cell(written: str) -> Cell:
    marks = []
    while mark := _LEADING_MARK.match(written):
        marks.append(mark[1])
        written = written[mark.end() :]
    text, _, shown = written.partition(f" {SHOWN_AS}")
    return Cell(unescaped(text), tuple(marks), unescaped(shown[:-1]))


def parse_row(line: str) -> list[Cell]:
    """Undo `row_line`. A pipe in a cell's own text follows a backslash, so it never follows a space."""
    return [parse_cell(written) for written in line[2:-2].split(" | ")]
