"""Fix-ups for a .docx, which follow the format's list of what a run can hold (ECMA-376, part 1, 17.3.3).

anydoc keeps `t`, breaks, tabs, notes' references, drawings and equations, and passes over the rest in silence. So the
rest is turned into `t` here, or is counted among the omissions.
"""

from dataclasses import dataclass, replace
from itertools import groupby
from xml.etree.ElementTree import Element, SubElement

from inglenook.documents.readers.check_boxes import TICKED, UNTICKED
from inglenook.documents.readers.office.findings import BEGIN_HIDDEN, BEGIN_PLACEHOLDER, PAGE_BREAK, Findings
from inglenook.documents.readers.office.runs import enclose, make_text, mark_raised, new_text, plain_text, texts_of
from inglenook.documents.readers.office.word_fields import Field, drawn_value
from inglenook.documents.readers.omissions import Omissions
from inglenook.documents.readers.package import (
    Package,
    attribute,
    child,
    children,
    descendants,
    is_on,
    local_name,
    sibling_tag,
)
from inglenook.documents.readers.symbols import from_symbol_font

_DATE_BLOCKS = ("dayShort", "dayLong", "monthShort", "monthLong", "yearShort", "yearLong")
_EMBEDDED = ("oleObject", "package", "control", "aFChunk", "subDocument")
_LONGEST_STYLE_CHAIN = 20  # a damaged file's styles may be based on each other


@dataclass(frozen=True)
class _Look:
    """The properties of a run that change what it says."""

    is_hidden: bool = False
    is_raised: bool | None = None  # False for a subscript, and None on the line
    font: str = ""


class _Styles:
    def __init__(self, styles: list[Element]) -> None:
        self._styles = {attribute(style, "styleId"): style for style in styles}
        self._known: dict[tuple[_Look, str], _Look] = {}

    def named(self, look: _Look, name: str) -> _Look:
        if (look, name) not in self._known:
            chain: list[Element] = []
            style = self._styles.get(name)
            while style is not None and len(chain) < _LONGEST_STYLE_CHAIN:
                chain.append(style)
                based_on = child(style, "basedOn")
                style = None if based_on is None else self._styles.get(attribute(based_on, "val"))
            styled = look
            for properties in (one for style in reversed(chain) for one in children(style, "rPr")):
                styled = self.applied(styled, [one for one in properties if local_name(one.tag) != "rStyle"])
            self._known[look, name] = styled
        return self._known[look, name]

    def applied(self, look: _Look, properties: Element | list[Element]) -> _Look:
        for one in properties:
            match local_name(one.tag):
                case "rStyle":
                    look = self.named(look, attribute(one, "val"))
                case "vanish":
                    look = replace(look, is_hidden=is_on(attribute(one, "val") or "1"))
                case "vertAlign":
                    look = replace(look, is_raised={"superscript": True, "subscript": False}.get(attribute(one, "val")))
                case "rFonts" if (font := attribute(one, "ascii") or attribute(one, "hAnsi")) and font != look.font:
                    look = replace(look, font=font)
        return look


def _control_content(control: Element) -> list[Element]:
    """Return what a content control holds, with its state written in."""
    content = [one for holder in children(control, "sdtContent") for one in holder]
    settings = {local_name(one.tag): one for holder in children(control, "sdtPr") for one in holder}
    signs = [one for holder in content for one in descendants(holder, "t", "sym")]
    if "checkbox" in settings and signs:
        is_ticked = any(is_on(attribute(one, "val") or "1") for one in children(settings["checkbox"], "checked"))
        make_text(signs[0], TICKED if is_ticked else UNTICKED)
    elif "showingPlcHdr" in settings and is_on(attribute(settings["showingPlcHdr"], "val") or "1"):
        enclose(signs, BEGIN_PLACEHOLDER)
    return content


class _Story:
    """One pass over a part that has paragraphs: the body, the notes, a header, or the comments."""

    def __init__(self, styles: _Styles, omissions: Omissions) -> None:
        self._styles = styles
        self._omissions = omissions
        self._fields: list[Field] = []  # those that have begun and not ended

    def _unwrapped(self, elements: Element | list[Element]) -> list[Element]:
        """Accept tracked deletions, and lift the content out of controls, whose rows anydoc would drop."""
        kept = []
        for element in elements:
            name = local_name(element.tag)
            if name == "sdt":
                kept += self._unwrapped(_control_content(element))
            elif name == "customXml":
                kept += self._unwrapped(element)
            elif name == "del" or (name == "tr" and any(children(one, "del") for one in children(element, "trPr"))):
                self._omissions.has_deletions = True
            elif name != "moveFrom":
                kept.append(element)
        return kept

    def walk(self, parent: Element, look: _Look, runs: list[tuple[Element, _Look]]) -> None:
        """`runs` gathers those of the paragraph that `parent` is in."""
        parent[:] = self._unwrapped(parent)
        for element in parent:
            match local_name(element.tag):
                case "p":
                    self._paragraph(element, look)
                case "r":
                    self._run(element, look, runs)
                case "fldSimple" if not plain_text(element):
                    value = drawn_value(Field(element, [attribute(element, "instr")]), self._omissions)
                    SubElement(element, sibling_tag(element, "r")).append(new_text(element, value))
                    self.walk(element, look, runs)
                case "oMath" | "pPr" | "tcPr" | "trPr" | "tblPr":
                    pass
                case _:
                    self.walk(element, look, runs)

    def _paragraph(self, paragraph: Element, look: _Look) -> None:
        for style in (one for properties in children(paragraph, "pPr") for one in children(properties, "pStyle")):
            look = self._styles.named(look, attribute(style, "val"))
        runs: list[tuple[Element, _Look]] = []
        self.walk(paragraph, look, runs)
        mark_raised((run, look.is_raised) for run, look in runs)
        for is_hidden, alike in groupby(runs, lambda run: run[1].is_hidden):
            if is_hidden:
                enclose(texts_of(run for run, _ in alike), BEGIN_HIDDEN)

    def _field_mark(self, mark: Element) -> str:
        """Return the value of a field that ends here without a result."""
        kind = attribute(mark, "fldCharType")
        if kind == "begin":
            self._fields.append(Field(mark))
        elif kind == "separate" and self._fields:
            self._fields[-1].is_in_result = True
        elif kind == "end" and self._fields:
            ended = self._fields.pop()
            is_shown = not self._fields or self._fields[-1].is_in_result
            return drawn_value(ended, self._omissions) if is_shown and not ended.has_result else ""
        return ""

    def _drawing(self, drawing: Element, look: _Look) -> str:
        """Return the text of WordArt and of shapes. anydoc reads that of text boxes."""
        words = []
        waiting = [drawing]
        while waiting:
            element = waiting.pop()
            name = local_name(element.tag)
            if name == "txbxContent":
                _Story(self._styles, self._omissions).walk(element, _Look(look.is_hidden), [])
            elif name in ("textpath", "txBody"):
                words.append(attribute(element, "string") or plain_text(element).strip())
            else:
                waiting += reversed(element)
        return " ".join(filter(None, words))

    def _text_for(self, element: Element, look: _Look) -> str:
        """Return the text that anydoc would miss of an element of a run."""
        match local_name(element.tag):
            case "t":
                element.text = from_symbol_font(element.text or "", look.font, self._omissions)
            case "sym":
                code = int(attribute(element, "char") or "20", 16)
                letter = chr(0xF000 + code if code < 0x100 else code)
                return from_symbol_font(letter, attribute(element, "font"), self._omissions)
            case "noBreakHyphen":
                return "-"
            case "ruby":
                guide = "".join(plain_text(run) for holder in children(element, "rt") for run in holder)
                return f"{plain_text(element)}({guide})"
            case "fldChar":
                return self._field_mark(element)
            case "instrText" if self._fields:
                self._fields[-1].instruction.append(element.text or "")
            case "drawing" | "pict" | "object":
                return self._drawing(element, look)
            case "AlternateContent":
                for at, branch in enumerate(element):  # anydoc reads one of them, so only one's omissions count
                    story = _Story(self._styles, Omissions() if at else self._omissions)
                    story._content(branch, look)
            case "contentPart":  # ink
                self._omissions.pictures += 1
            case name if name in _DATE_BLOCKS:
                self._omissions.fields += 1
        return ""

    def _content(self, run: Element, look: _Look) -> None:
        content = []
        for element in run:
            content.append(element)
            if text := self._text_for(element, look):
                content.append(new_text(element if local_name(run.tag) != "r" else run, text))
            if self._fields and self._fields[-1].is_in_result and (text or local_name(element.tag) == "t"):
                self._fields[-1].has_result |= bool((content[-1].text or "").strip())
        run[:] = content

    def _run(self, run: Element, look: _Look, runs: list[tuple[Element, _Look]]) -> None:
        if (properties := child(run, "rPr")) is not None:
            look = self._styles.applied(look, properties)
        self._content(run, look)
        if child(run, "t") is not None:
            runs.append((run, look))


def _mark_pages(body: Element, found: Findings) -> None:
    """Only Word says where its pages ended. In a table it says so in every cell of the row."""
    in_rows = (descendants(row, "lastRenderedPageBreak") for row in descendants(body, "tr"))
    repeated = {page_break for breaks in in_rows for page_break in breaks[1:]}
    for page_break in descendants(body, "lastRenderedPageBreak"):
        if page_break not in repeated:
            make_text(page_break, PAGE_BREAK)
            found.unit = "page"


def fix_docx(package: Package) -> Findings:
    found = Findings()
    main = package.main_part()
    styles = _Styles([style for part in package.related(main, "styles") for style in package.read(part)])

    def fixed(part: str) -> Element:
        root = package.edit(part)
        _Story(styles, found.omissions).walk(root, _Look(), [])
        found.omissions.objects += sum(link.kind in _EMBEDDED for link in package.links(part).values())
        return root

    body = fixed(main)
    if b"lastRenderedPageBreak" in package.files[main]:
        _mark_pages(body, found)
    for part in package.related(main, "footnotes", "endnotes"):
        fixed(part)
    for kind in ("header", "footer"):
        for part in package.related(main, kind):
            found.add_margin(kind.capitalize(), plain_text(fixed(part)))
    for comment in (one for part in package.related(main, "comments") for one in fixed(part)):
        found.add_margin(f"Comment by {attribute(comment, 'author') or 'someone'}", plain_text(comment))
    return found
