"""markdown-it's tokens as flat blocks."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from markdown_it.token import Token

from inglenook.base.i18n import tr
from inglenook.markup.blocks import (
    Block,
    ColumnWidth,
    Formula,
    Paragraph,
    Place,
    Rule,
    Span,
    Spans,
    TableRows,
    in_small_blocks,
    is_right_to_left,
    plain,
)
from inglenook.markup.diagrams import is_diagram
from inglenook.markup.highlight import code_lines

TABLE_ROWS = 5
_LANGUAGE_CHARACTERS = 30
_STYLES = {"strong": "bold", "em": "italic", "s": "struck"}
_PLAIN = Span("")
# An address takes brackets only in pairs, and letters of other scripts only where a name begins, as in /wiki/水星.
_ADDRESS_PIECE = r"[!#-'*-;=?-Z^_a-z~]|\([^\s()<>]{0,200}\)|(?<=[/=#_+])[^\W\x00-\x7f]+|[\u00c0-\u024f]"
_BARE_ADDRESS = re.compile(rf"(https?://(?=\w)(?:{_ADDRESS_PIECE})+(?<![.,;:!?'*]))")
_BULLETS = ("•", "◦")
_TASKS = {"[ ] ": "☐", "[x] ": "☑", "[X] ": "☑"}
_ALERTS = {
    "note": tr("Note"),
    "tip": tr("Tip"),
    "important": tr("Important"),
    "warning": tr("Warning"),
    "caution": tr("Caution"),
}
_ALERT = re.compile(rf"\[!({'|'.join(_ALERTS)})\]\s*", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class Numbering:
    """Where a numbered list stands."""

    first: int
    following: int

    def number_for(self, written: int) -> int:
        """Items keep their own numbers, as in a countdown, unless they only repeat the first."""
        return self.following if written == self.first else written


def _spans(tokens: Sequence[Token]) -> Spans:
    spans: list[Span] = []
    styles = [_PLAIN]
    for token, following in itertools.zip_longest(tokens, tokens[1:]):
        style = styles[-1]
        if token.type == "link_open" and following.type == "link_close":
            spans.append(replace(style, text=str(token.attrs["href"]), link=str(token.attrs["href"])))
        if token.nesting == 1:
            change = {"link": str(token.attrs["href"])} if token.tag == "a" else {_STYLES[token.tag]: True}
            styles.append(replace(style, **change))
        elif token.nesting == -1:
            styles.pop()
        elif token.type == "image":  # never fetched
            spans.append(
                replace(style, text=f"[{token.content or 'image'}]", link=style.link or str(token.attrs["src"]))
            )
        elif token.type.endswith("break"):
            spans.append(replace(style, text="\n"))
        elif token.type == "text" and not style.link:
            pieces = enumerate(_BARE_ADDRESS.split(token.content))  # every second one is an address
            spans += [replace(style, text=piece, link=piece if at % 2 else "") for at, piece in pieces if piece]
        elif token.content:
            is_code = token.type == "code_inline"
            spans.append(replace(style, text=token.content, code=is_code, formula=token.type == "formula"))
    return tuple(spans)


def _width(column: Sequence[Spans]) -> ColumnWidth:
    cells = [plain(cell) for cell in column]
    return ColumnWidth(max((len(word) for cell in cells for word in cell.split()), default=0), max(map(len, cells)))


def _table(tokens: Iterator[Token], place: Place) -> list[Block]:
    rows: list[list[Spans]] = []
    aligns: list[str] = []
    for token in tokens:
        if token.type == "table_close":
            break
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "th_open":
            aligns.append(str(token.attrs.get("style", "left")).removeprefix("text-align:"))
        elif token.type == "inline":
            # A cell can break a line in no other way than <br>.
            cell = _spans(token.children or ())
            rows[-1].append(tuple(s if s.code else replace(s, text=re.sub("<br ?/?>", "\n", s.text)) for s in cell))
    widths = tuple(map(_width, zip(*rows[:TABLE_ROWS], strict=True)))
    backwards = is_right_to_left(tuple(span for title in rows[0] for span in title))
    return [
        TableRows(tuple(map(tuple, rows[at : at + TABLE_ROWS])), widths, tuple(aligns), at == 0, place, backwards)
        for at in range(0, len(rows), TABLE_ROWS)
    ]


def _titled(spans: Spans, alert: re.Match[str]) -> Spans:
    """Put the alert's title in the place of its mark, on a line of its own."""
    kind = alert[1].lower()
    same_line = spans[0].text[alert.end() :]
    opening = (Span("\n"), replace(spans[0], text=same_line)) if same_line or alert[0][-1].isspace() else ()
    return Span(_ALERTS[kind], bold=True, syntax=kind), *opening, *spans[1:]


def flatten(tokens: Sequence[Token], numbers: list[Numbering | None], *, coloured: bool) -> list[Block]:
    """`numbers` has an entry for each list that is open, None for bullets; it is kept up to date."""
    blocks: list[Block] = []
    quotes = 0
    alert = ""
    heading = 0
    marker = ""  # of a list item whose first block is still to come
    remaining = iter(tokens)

    def put(new: Sequence[Block]) -> None:
        nonlocal marker
        if marker and new and isinstance(new[0], Paragraph):
            new = [replace(new[0], marker=marker), *new[1:]]
        elif marker:
            blocks.append(Paragraph((), place, marker=marker))
        blocks.extend(small for block in new for small in in_small_blocks(block))
        marker = ""

    for token in remaining:
        place = Place(len(numbers), quotes, alert)
        match token.type:
            case "bullet_list_open" | "ordered_list_open":
                put(())
                start = int(token.attrs.get("start", 1))
                numbers.append(token.meta.get("numbering") or Numbering(start, start) if token.tag == "ol" else None)
            case "bullet_list_close" | "ordered_list_close":
                numbers.pop()
            case "list_item_open":
                numbering = numbers[-1]
                if numbering is None:
                    marker = _BULLETS[(len(numbers) - 1) % len(_BULLETS)]
                else:
                    number = numbering.number_for(int(token.info))
                    marker = f"{number}."
                    numbers[-1] = replace(numbering, following=number + 1)
            case "list_item_close":
                put(())
            case "blockquote_open" | "blockquote_close":
                quotes += token.nesting
                alert = alert if quotes else ""
            case "heading_open" | "heading_close":
                heading = int(token.tag[1]) if token.nesting == 1 else 0
            case "inline":
                spans = _spans(token.children or ())
                if marker in _BULLETS and spans and spans[0].text[:4] in _TASKS and not spans[0].code:
                    marker = _TASKS[spans[0].text[:4]]
                    spans = (replace(spans[0], text=spans[0].text[4:]), *spans[1:])
                if quotes and spans and not spans[0].code and (opening := _ALERT.match(spans[0].text)):
                    alert = opening[1].lower()
                    place = replace(place, alert=alert)
                    spans = _titled(spans, opening)
                alone = len(spans) == 1 and spans[0].formula and token.content.startswith(("$$", r"\["))
                put([Formula(spans[0].text, place) if alone else Paragraph(spans, place, heading)])
            case "fence" | "code_block":
                language = "".join(token.info.split()[:1])[:_LANGUAGE_CHARACTERS]
                if language != token.info.strip():  # such as a file's name, after the language
                    put([Paragraph((Span(token.info.strip(), code=True),), place)])
                first, *others = code_lines(token.content, language.lower(), place, coloured=coloured)
                if token.meta.get("is_closed") and is_diagram(language.lower(), token.content):
                    first = replace(first, diagram=token.content.removesuffix("\n"))
                put([first, *others])
            case "formula_block":
                put([Formula(token.content, place)])
                if token.info:  # text after the closing bracket
                    put([Paragraph((Span(token.info),), place)])
            case "literal":
                put([Paragraph((Span(token.content),), place)])
            case "table_open":
                put(_table(remaining, place))
            case "hr":
                put([Rule(place)])
    return blocks
