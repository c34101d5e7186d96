"""A model's Markdown, made fit to stand among other text in a file that any Markdown reader may open.

Those readers run HTML, fetch images, and let an open fence swallow all that follows. The window does none of that.
"""

import functools
import re

from markdown_it import MarkdownIt
from markdown_it.token import Token

_NEXT_HEADING = "\n\n# End\n"
_TAG = r"<(?=/?[A-Za-z][A-Za-z0-9-]*(?:[\s/>]|\Z)|[!?])"
_LIVE = re.compile(rf"\\.|(?P<ticks>`+)|(?P<tag>{_TAG})|(?P<image>!(?=\[))", re.DOTALL)
_LINE_START = r"(?m)^((?:[ \t>]|[-+*][ \t]|[0-9]{1,9}[.)][ \t])*+)"
_HTML_BLOCK = re.compile(rf"{_LINE_START}{_TAG}")
_DEFINITION = re.compile(rf"{_LINE_START}\[(?=[^\]]{{0,999}}\]:)")
_SCRIPT_ADDRESS = re.compile(r"(?i)(javascript|vbscript|data):")


@functools.cache
def _reader(*, html: bool) -> MarkdownIt:
    markdown = MarkdownIt("commonmark", {"html": html}).enable("table").disable("reference")
    markdown.validateLink = lambda url: True  # type: ignore[method-assign]
    return markdown


def _defused(text: str) -> str:
    """Escape the tags, images and link definitions of one paragraph, heading or row, outside its code spans."""
    last_run_of = {len(run[0]): run.start() for run in re.finditer("`+", text)}
    last_bracket = text.rfind(">")  # after it, `<` opens no tag, and is most likely part of a formula
    pieces: list[str] = []
    at = 0
    while found := _LIVE.search(text, at):
        end = found.end()
        replacement = found[0]
        if found["ticks"] and last_run_of.get(len(found[0]), 0) >= end:
            closing = re.compile(f"(?<!`){found[0]}(?!`)").search(text, end)
            end = closing.end() if closing else end
            replacement = text[found.start() : end]
        elif found["tag"] and end <= last_bracket:
            replacement = "&lt;"
        elif found["image"]:
            replacement = r"\!"
        pieces += text[at : found.start()], replacement
        at = end
    escaped = "".join(pieces) + text[at:]
    return _DEFINITION.sub(r"\1\\[", _HTML_BLOCK.sub(r"\1&lt;", escaped))


def _is_live(token: Token) -> bool:
    runs_script = token.type == "link_open" and _SCRIPT_ADDRESS.match(str(token.attrs["href"]))
    is_html_or_image = token.type in ("html_block", "html_inline", "image")
    return bool(is_html_or_image or runs_script) or any(map(_is_live, token.children or ()))


def _is_contained(text: str) -> bool:
    tokens = _reader(html=True).parse(text + _NEXT_HEADING)
    return bool(tokens) and tokens[-1].type == "heading_close" and not any(map(_is_live, tokens))


def contained(text: str) -> str | None:
    """Return Markdown that shows the same text and ends where it should, or None if that cannot be had."""
    text = re.sub(r"\r\n?", "\n", text)
    lines = text.split("\n")
    tokens = _reader(html=False).parse(text + _NEXT_HEADING)
    spans = sorted({(token.map[0], token.map[1]) for token in tokens if token.type == "inline" and token.map})
    formula_marks = 0
    for start, end in spans:
        if end <= len(lines):
            block = "\n".join(lines[start:end])
            formula_marks += sum(line.strip() == "$$" for line in lines[start:end])
            lines[start:end] = _defused(block).split("\n")
    result = "\n".join(lines).rstrip("\n")
    if tokens[-1].type == "fence":
        result += f"\n{tokens[-1].markup}"
    elif formula_marks % 2:
        result += "\n$$"
    return result if _is_contained(result) else None
