"""The blocks that Markdown is drawn as. They are flat and small, so that a change at the end redraws only the end."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

# Qt lays a whole block out at once, so a longer paragraph or line of code is drawn as several.
_BLOCK_CHARACTERS = 3000
_BLOCK_SPANS = 300
_BLOCK_LINES = 100


@dataclass(frozen=True, slots=True)
class Span:
    """A run of text in one style."""

    text: str
    bold: bool = False
    italic: bool = False
    struck: bool = False
    code: bool = False
    formula: bool = False  # the text is TeX
    link: str = ""  # always http or https
    syntax: str = ""  # in a block of code: keyword, string, comment, number, name, added or removed; or an alert


Spans = tuple[Span, ...]


@dataclass(frozen=True, slots=True)
class Place:
    """How many lists and quotations a block lies inside."""

    lists: int = 0
    quotes: int = 0
    alert: str = ""  # the kind of the quotation, if it opened with one such as [!NOTE]


@dataclass(frozen=True, slots=True)
class Paragraph:
    spans: Spans
    place: Place = Place()
    heading: int = 0
    marker: str = ""  # a bullet or a number, if it opens a list item
    joint: str | None = None  # set if it goes on from the block before: the white space that stood between them


@dataclass(frozen=True, slots=True)
class CodeLine:
    spans: Spans
    place: Place = Place()
    language: str | None = None  # set on the first line of a block alone
    joint: str | None = None  # as a paragraph's
    diagram: str = ""  # on the first line of a finished block of Mermaid or SVG: all of its source


class ColumnWidth(NamedTuple):
    """In characters."""

    longest_word: int
    longest_cell: int


@dataclass(frozen=True, slots=True)
class TableRows:
    """A few rows of a table. All parts of one table have the same widths, so they line up."""

    rows: tuple[tuple[Spans, ...], ...]
    widths: tuple[ColumnWidth, ...]
    aligns: tuple[str, ...]
    has_header: bool
    place: Place = Place()
    right_to_left: bool = False


@dataclass(frozen=True, slots=True)
class Formula:
    tex: str
    place: Place = Place()


@dataclass(frozen=True, slots=True)
class Rule:
    """A horizontal line."""

    place: Place = Place()


Block = Paragraph | CodeLine | TableRows | Formula | Rule


def is_web_address(address: str) -> bool:
    return bool(re.match(r"(?i)https?://[^\s/]", address))


def plain(spans: Spans) -> str:
    return "".join(span.text for span in spans)


def is_right_to_left(spans: Spans) -> bool:
    """Go by the script of most words, since Arabic may well open with a Latin name. A tie goes to the first word."""
    prose = " ".join(span.text[:400] for span in spans[:40] if not (span.code or span.formula))[:400]
    if prose.isascii():
        return False
    initials = (next((one for one in word if one.isalpha()), "") for word in prose.split())
    backwards = [unicodedata.bidirectional(one) in ("R", "AL") for one in initials if one]
    return 2 * sum(backwards) + any(backwards[:1]) > len(backwards)


def _cut(text: str, room: int, lines: int) -> tuple[str, str, str]:
    """Return what fits, the white space that it is cut at, and the rest."""
    fitting = "\n".join(text[:room].split("\n")[: lines + 1])
    if fitting == text:
        return text, "", ""
    at = next((found for found in (text.rfind(gap, 0, len(fitting) + 1) for gap in "\n ") if found >= 0), None)
    return (fitting, "", text[len(fitting) :]) if at is None else (text[:at], text[at], text[at + 1 :])


def _runs(spans: Spans) -> Iterator[tuple[Spans, str | None]]:
    run: list[Span] = []
    joint = None
    room = _BLOCK_CHARACTERS
    lines = _BLOCK_LINES
    for span in spans:
        rest = span.text
        while rest:
            is_full = len(run) >= _BLOCK_SPANS or room <= 0
            if is_full:
                head, gap = "", ""
            elif span.formula:
                head, gap, rest = rest, "", ""
            else:
                head, gap, rest = _cut(rest, room, lines)
            if head:
                run.append(span if head is span.text else replace(span, text=head))
                room -= len(head)
                lines = max(0, lines - head.count("\n"))
            if rest or gap:
                yield tuple(run), joint
                run = []
                joint = gap
                room = _BLOCK_CHARACTERS
                lines = _BLOCK_LINES
    yield tuple(run), joint


def in_small_blocks(block: Block) -> list[Block]:
    if not isinstance(block, Paragraph | CodeLine) or sum(len(span.text) for span in block.spans) < _BLOCK_LINES:
        return [block]
    (first, _), *others = _runs(block.spans)
    if not others:
        return [block]
    later = replace(block, marker="") if isinstance(block, Paragraph) else replace(block, language=None, diagram="")
    return [replace(block, spans=first), *(replace(later, spans=spans, joint=joint) for spans, joint in others)]


def as_typed(text: str) -> list[Block]:
    """Return text as it stands, with no Markdown applied."""
    return [block for line in text.split("\n") for block in in_small_blocks(Paragraph((Span(line),)))]
