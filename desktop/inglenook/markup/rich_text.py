"""Whole blocks as the plain HTML that word processors, mail programs and Qt's printing all understand.

Such programs drop style sheets, so each element carries its own style. None sets the text's font or colour: pasted
text takes those of its new home.
"""

import base64
from collections.abc import Callable, Iterable
from html import escape

from inglenook.markup.blocks import CodeLine, Formula, Paragraph, Place, Span, Spans, TableRows, is_right_to_left
from inglenook.markup.figures import Figure, Printed

Typesetter = Callable[[str], Figure | None]
PRINT_COLOURS = {
    "keyword": "8250c8",
    "string": "12857a",
    "comment": "6b665f",
    "number": "a86a00",
    "name": "2f6fd0",
    "added": "1e7a46",
    "removed": "bd2c2c",
    "speaker": "6b665f",
}
_MONO = "font-family:Consolas,Menlo,'DejaVu Sans Mono',monospace"
_QUOTE = ("blockquote", 0)
_TICK_BOXES = ("☐", "☑")


def _image(figure: Figure) -> str:
    width, height = figure.size_on_page
    kind = "png" if figure.data.startswith(b"\x89PNG") else "jpeg"
    source = f"data:image/{kind};base64,{base64.b64encode(figure.data).decode()}"
    return f'<img src="{source}" width="{width:.0f}" height="{height:.0f}" style="vertical-align:middle">'


def _span(span: Span, typeset: Typesetter | None, line_break: str) -> str:
    if span.formula:
        figure = typeset(span.text) if typeset else None
        return _image(figure) if figure else escape(f"${span.text}$")
    html = escape(span.text).replace("\n", line_break)
    for is_on, tag in ((span.bold, "b"), (span.italic, "i"), (span.struck, "s")):
        html = f"<{tag}>{html}</{tag}>" if is_on else html
    if span.code:
        html = f'<code style="{_MONO}">{html}</code>'
    if colour := PRINT_COLOURS.get(span.syntax):
        html = f'<span style="color:#{colour}">{html}</span>'
    return f'<a href="{escape(span.link)}">{html}</a>' if span.link else html


class _Page:
    """The HTML so far. Flat blocks say only how deep they lie, so it opens and closes lists and quotations."""

    def __init__(self, typeset: Typesetter | None) -> None:
        self._typeset = typeset
        self.pieces: list[str] = []
        self._open: list[tuple[str, int]] = []  # each tag, with the number of its latest item if it is ol

    def _spans(self, spans: Spans, line_break: str = "<br>") -> str:
        return "".join(_span(span, self._typeset, line_break) for span in spans)

    @property
    def _place(self) -> Place:
        quotes = self._open.count(_QUOTE)
        return Place(len(self._open) - quotes, quotes)

    def leave_for(self, lists: int, quotes: int) -> None:
        while self._place.lists > lists or self._place.quotes > quotes:
            tag, _ = self._open.pop()
            self.pieces.append("</blockquote>" if tag == "blockquote" else f"</li></{tag}>")

    def _open_quotes(self, quotes: int) -> None:
        while self._place.quotes < quotes:
            self._open.append(_QUOTE)
            self.pieces.append("<blockquote>")

    def _open_item(self, marker: str, place: Place) -> None:
        tag, number = ("ol", int(marker[:-1])) if marker.endswith(".") else ("ul", 0)
        item_before = tag, number - 1 if tag == "ol" else 0
        if self._place == Place(place.lists, place.quotes) and self._open[-1] == item_before:
            self._open[-1] = tag, number
            self.pieces.append("</li><li>")
            return
        self.leave_for(place.lists - 1, place.quotes)
        self._open_quotes(place.quotes)
        self._open.append((tag, number))
        bullets = '<ul style="list-style-type:none">' if marker in _TICK_BOXES else "<ul>"
        self.pieces.append(f'<ol start="{number}"><li>' if tag == "ol" else f"{bullets}<li>")

    def _paragraph(self, block: Paragraph) -> str:
        html = self._spans(block.spans)
        if block.marker:
            return f"{block.marker} {html}" if block.marker in _TICK_BOXES else html
        tag = f"h{block.heading}" if block.heading else "p"
        direction = ' dir="rtl"' if is_right_to_left(block.spans) else ""
        return f"<{tag}{direction}>{html}</{tag}>"

    def _table(self, table: TableRows) -> str:
        rows = []
        for number, cells in enumerate(table.rows):
            tag = "th" if table.has_header and not number else "td"
            aligned = zip(cells, table.aligns, strict=True)
            row = "".join(f'<{tag} align="{align}">{self._spans(cell)}</{tag}>' for cell, align in aligned)
            rows.append(f"<thead><tr>{row}</tr></thead>" if tag == "th" else f"<tr>{row}</tr>")
        style = "border-collapse:collapse;border-color:#bbb;border-style:solid"
        return f'<table border="1" cellspacing="0" cellpadding="5" style="{style}">{"".join(rows)}</table>'

    def add(self, block: Printed) -> None:
        self.leave_for(block.place.lists, block.place.quotes)
        if isinstance(block, Paragraph) and block.marker:
            self._open_item(block.marker, block.place)
        self._open_quotes(block.place.quotes)
        match block:
            case Paragraph():
                html = self._paragraph(block)
            case CodeLine():
                html = f'<pre style="{_MONO};white-space:pre-wrap">{self._spans(block.spans, "\n")}</pre>'
            case TableRows():
                html = self._table(block)
            case Formula():
                html = f"<p>$${escape(block.tex)}$$</p>"
            case Figure():
                html = f'<p align="center">{_image(block)}</p>'
            case _:
                html = "<hr>"
        self.pieces.append(html)


def rich_text(blocks: Iterable[Printed], typeset: Typesetter | None = None) -> str:
    """Without `typeset`, formulas stay TeX."""
    page = _Page(typeset)
    for block in blocks:
        page.add(block)
    page.leave_for(0, 0)
    return f'<html><head><meta charset="utf-8"></head><body>{"".join(page.pieces)}</body></html>'
