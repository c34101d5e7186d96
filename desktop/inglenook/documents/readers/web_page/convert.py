"""One walk over a page's tree. Each element's text is made from that of its children, when it ends."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import turbohtml
from turbohtml import Element, Node, Text

from inglenook.documents.document import HIDDEN_TEXT, MAX_CHARACTERS, Document, off_the_line, too_long, too_many_tags
from inglenook.documents.readers.check_boxes import with_states
from inglenook.documents.readers.omissions import Omissions
from inglenook.documents.readers.symbols import from_symbol_font, is_symbol_font
from inglenook.documents.readers.web_page import spacing
from inglenook.documents.readers.web_page.inline import attribute, control_text, formula_text
from inglenook.documents.readers.web_page.spacing import block, collapsed, tidied, with_margin, wrapped
from inglenook.documents.readers.web_page.tables import Cell, Row, Table

MAX_TAGS = 2_000_000  # a table with more has too many characters as well
_NEVER_SHOWN = {"script", "style", "rp", "datalist", "noembed", "desc", "metadata", "xml"}
_BLOCKS = {
    *("address", "article", "aside", "caption", "center", "dd", "details", "dialog", "div", "dl", "dt", "fieldset"),
    *("figcaption", "figure", "footer", "form", "header", "hgroup", "legend", "main", "nav", "p", "search"),
    *("section", "summary", "text", "title"),
}
_LISTS = {"ol", "ul", "menu", "dir"}
_PREFORMATTED = {"pre", "xmp", "listing", "plaintext"}
_EMPHASIS = {"b": "**", "strong": "**", "i": "*", "em": "*", "code": "`"}
_STRUCK = {"s", "del", "strike"}
_HEADINGS = {f"h{level}": "#" * level for level in range(1, 7)}
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40, "x": 10, "ix": 9, "v": 5}
_HIDING_STYLE = re.compile(r"(?<![\w-])(display\s*:\s*none|visibility\s*:\s*(hidden|collapse))")
_FONT_STYLE = re.compile(r"""(?<![\w-])font-family\s*:\s*["']?([^"',;]+)""")
# In XHTML any element may close itself. In HTML these would take in the rest of the page.
_SELF_CLOSED = re.compile(r"(?i)<(title|script|style|textarea|iframe|a|su[bp])(\s[^<>]*)?/>")


def _number(element: Element, name: str, default: int) -> int:
    found = re.match(r"\s*([-+]?\d{1,9})", attribute(element, name))
    return int(found[1]) if found else default


def _numeral(number: int, kind: str) -> str:
    if kind not in ("a", "A", "i", "I") or not 0 < number < 4000:
        return str(number)
    written = ""
    if kind.lower() == "i":
        for letters, value in (*_ROMAN.items(), ("iv", 4), ("i", 1)):
            times, number = divmod(number, value)
            written += letters * times
    while number:
        number, letter = divmod(number - 1, 26)
        written = chr(ord("a") + letter) + written
    return written.upper() if kind.isupper() else written


@dataclass
class _List:
    kind: str  # the `type` of its numbers; empty if it has bullets
    number: int = 1
    step: int = 1

    def next_label(self, item: Element) -> str:
        if not self.kind:
            return "- "
        number = _number(item, "value", self.number)
        self.number = number + self.step
        return f"{_numeral(number, attribute(item, 'type') or self.kind)}. "


@dataclass(slots=True)
class _Open:
    """An element that has begun, with what it passes on to its children."""

    element: Element
    children: Iterator[Node]
    style: str = ""
    hides: bool = False  # it is hidden, and not only inside something that is
    is_hidden: bool = False
    is_preformatted: bool = False
    font: str = ""
    pieces: list[str] = field(default_factory=list)


def _hidden(text: str) -> str:
    if not any(map(str.isalnum, text)):
        return text
    is_one_line = not re.search(f"[\n{spacing.HARD_LINE_END}]", text.strip())
    return wrapped(text, HIDDEN_TEXT, "]") if is_one_line else wrapped(text, f"{HIDDEN_TEXT}\n", "\n]")


def _fenced(code: str) -> str:
    code = code.replace("\n", spacing.HARD_LINE_END).strip(spacing.HARD_LINE_END)
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    return block(f"{fence}\n{code}\n{fence}") if code else "\n\n"


def _link(text: str, address: str) -> str:
    core = text.strip()
    if not core or not address or address == core or address.lower().startswith(("#", "javascript:", "data:")):
        return text
    return f"{text.rstrip()} ({address})\n\n" if "\n\n" in text else wrapped(text, "[", f"]({address})")


def _styled(text: str, tag: str, style: str) -> str:
    height = re.search(r"vertical-align\s*:\s*(super|sub)", style) if style else None
    if (tag in ("sup", "sub") or height) and not text.lstrip().startswith("["):  # that would be a link or a citation
        return off_the_line(text, raised=tag == "sup" or bool(height and height[1] == "super"))
    mark = "~~" if tag in _STRUCK or "line-through" in style else _EMPHASIS.get(tag, "")
    # An element that was never closed holds the rest of the page, perhaps hundreds of times over.
    if mark and not text.lstrip().startswith(mark) and (mark == "~~" or "\n" not in text.strip()):
        return wrapped(text, mark, mark)
    return text


class _Page:
    def __init__(self, name: str, omissions: Omissions) -> None:
        self._name = name
        self._characters = 0
        self._lists = [_List("")]
        self._tables = [Table(is_for_layout=True)]
        self._omissions = omissions

    def _count(self, characters: int) -> None:
        self._characters += characters
        if self._characters > MAX_CHARACTERS:
            raise too_long(self._name)

    def _text(self, text: str, parent: _Open) -> str:
        if parent.font:
            text = from_symbol_font(text, parent.font, self._omissions)
        text = spacing.preformatted(text) if parent.is_preformatted else collapsed(text)
        self._count(len(text.strip()))
        return text

    def _replacement(self, element: Element) -> str | None:
        """Return the text of an element whose children are not to be read as usual."""
        match element.tag:
            case tag if tag in _NEVER_SHOWN:
                return ""
            case "img":
                self._omissions.pictures += 1
                return attribute(element, "alt")
            case "input" | "select" | "textarea":
                return f" {control_text(element)} "
            case "progress" | "meter":
                return element.text or f"{attribute(element, 'value')}/{attribute(element, 'max') or 1}"
            case "math":
                return formula_text(element)
            case "span" if element.has_class("katex-html"):  # it draws the formula beside it once more
                return ""
            case "iframe" | "frame" | "embed":
                self._omissions.objects += 1
                return ""
            case "video" | "audio":
                self._omissions.recordings += 1
                return ""
            case "template" if not attribute(element, "shadowrootmode"):
                return ""
        return None

    def _begin(self, element: Element, parent: _Open) -> _Open:
        tag = element.tag
        children = element.children[0].children if tag == "template" else element.children
        opened = _Open(element, iter(children), "", False, parent.is_hidden, parent.is_preformatted, parent.font)
        opened.is_preformatted |= tag in _PREFORMATTED
        if element.attrs:
            opened.style = attribute(element, "style").lower()
            styled_font = _FONT_STYLE.search(opened.style)
            if font := styled_font[1].strip() if styled_font else attribute(element, "face"):
                opened.font = font if is_symbol_font(font) else ""
            is_hidden = "hidden" in element.attrs or bool(_HIDING_STYLE.search(opened.style))
            opened.hides = is_hidden and not parent.is_hidden and tag not in ("html", "body")  # scripts show those
            opened.is_hidden |= opened.hides
        if tag in _LISTS:
            is_reversed = "reversed" in element.attrs
            first = sum(isinstance(one, Element) for one in children) if is_reversed else 1
            kind = attribute(element, "type") or "1" if tag == "ol" else ""
            self._lists.append(_List(kind, _number(element, "start", first), -1 if is_reversed else 1))
        elif tag == "table":
            self._tables[-1].holds_table = True
            self._tables.append(Table(attribute(element, "role") in ("presentation", "none")))
        elif tag in ("thead", "tbody", "tfoot"):
            self._tables[-1].begin_group(tag)
        elif tag == "tr":
            self._tables[-1].group.append(Row(opened.hides or parent.hides))
        elif tag in ("svg", "canvas"):
            self._omissions.pictures += attribute(element, "aria-hidden") != "true"
        elif tag == "object":
            self._omissions.objects += 1
        return opened

    def _block(self, element: Element, text: str) -> str | None:
        """Return the Markdown of an element that stands on lines of its own."""
        tag = element.tag
        if tag in _BLOCKS:
            return block(text)
        if tag == "li":
            label = self._lists[-1].next_label(element)
            item = tidied(text).replace("\n\n", "\n")
            return f"\n{with_margin(item, label, ' ' * len(label))}" if item else ""
        if tag in _LISTS:
            self._lists.pop()
            return block(text)
        if tag in _HEADINGS:
            return block(wrapped(text.strip(), f"{_HEADINGS[tag]} ", ""))
        if tag == "blockquote":
            return block(with_margin(tidied(text).replace("\n\n", "\n"), "> ", "> ") if text.strip() else "")
        if tag in _PREFORMATTED:
            return _fenced(text)
        if tag == "table":
            return block(text) + self._tables.pop().markdown(self._count, _hidden)
        return {"hr": block("---"), "br": spacing.LINE_END}.get(tag)

    def _end(self, opened: _Open) -> str:
        element, tag = opened.element, opened.element.tag
        text = "".join(opened.pieces)
        if not opened.is_preformatted or tag not in _EMPHASIS:
            text = _styled(text, tag, opened.style)
        if tag in ("td", "th") and self._tables[-1].group:
            rows, columns = max(0, _number(element, "rowspan", 1)), min(max(1, _number(element, "colspan", 1)), 1000)
            self._tables[-1].group[-1].cells.append(Cell(_hidden(text) if opened.hides else text, rows, columns))
            self._tables[-1].has_headers |= tag == "th"
            return ""
        if (as_block := self._block(element, text)) is not None:
            text = as_block
        elif tag == "a" and not opened.is_preformatted:  # in code, a link would break the line up
            text = _link(text, collapsed(attribute(element, "href")).strip())
        elif tag in ("q", "rt", "button"):
            text = wrapped(text, *{"q": "“”", "rt": "()", "button": "  "}[tag])
        return _hidden(text) if opened.hides else text

    def markdown(self, root: Element) -> str:
        """It keeps a stack of its own, since a page may be nested deeper than Python's calls can be."""
        outside = _Open(root, iter((root,)))
        stack = [outside]
        while stack:
            opened = stack[-1]
            for node in opened.children:
                if isinstance(node, Text):
                    opened.pieces.append(self._text(node.text, opened))
                elif isinstance(node, Element):
                    inner = self._begin(node, opened)
                    if (replacement := self._replacement(node)) is not None:
                        inner.children = iter(())
                        inner.pieces.append(self._text(replacement, inner))
                    stack.append(inner)
                    break
            else:
                stack.pop()
                if stack:
                    stack[-1].pieces.append(self._end(opened))
        return spacing.finished("".join(outside.pieces))


def html_text(markup: str, name: str, omissions: Omissions) -> str:
    if markup.count("<") > MAX_TAGS:
        raise too_many_tags(name, MAX_TAGS)
    tree = turbohtml.parse(
        _SELF_CLOSED.sub(r"<\1\2></\1>", markup), positions=False, allow_declarative_shadow_roots=False
    )
    assert tree.root is not None
    return with_states(_Page(name, omissions).markdown(tree.root))


def read_html(markup: str, name: str) -> Document:
    omissions = Omissions()
    text = html_text(markup, name, omissions)
    return Document((text,), left_out=omissions.sentences())
