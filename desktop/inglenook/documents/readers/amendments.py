"""What anydoc would drop from Office's and OpenDocument's files: raised text, page breaks, headers and comments."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from xml.etree.ElementTree import Element, SubElement

from inglenook.conversation.parts import PageUnit
from inglenook.documents.document import off_the_line
from inglenook.documents.readers.package import PAGE_BREAK, Package, attribute, descendants, local_name, sibling_tag

_MARKER_SLIDE = (
    '<p:sld xmlns:p="http://schemas.openxmlformats.org/presentationml/2006/main" '
    'xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main"><p:cSld><p:spTree><p:sp><p:txBody>'
    f"<a:p><a:r><a:t>{PAGE_BREAK}</a:t></a:r></a:p></p:txBody></p:sp></p:spTree></p:cSld></p:sld>"
)
_ODF_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"


@dataclass
class Amendments:
    unit: PageUnit | None = None
    margins: list[str] = field(default_factory=list)  # headers, footers and comments, each with its label
    left_out: list[str] = field(default_factory=list)

    def add_margin(self, label: str, text: str) -> None:
        if text.strip():
            self.margins.append(f"{label}: {' '.join(text.split())}")


def _office_text(element: Element) -> str:
    paragraphs = descendants(element, "p") or [element]
    return " ".join("".join(one.text or "" for one in descendants(line, "t", "text")) for line in paragraphs)


def _is_raised(run: Element, styles: dict[str, bool]) -> bool | None:
    """None if the run sits on the line."""
    for properties in (one for one in run if local_name(one.tag) == "rPr"):
        if (baseline := attribute(properties, "baseline").rstrip("%")).strip("-0"):
            return not baseline.startswith("-")
        settings = {local_name(one.tag): attribute(one, "val") for one in properties}
        if "vertAlign" in settings:
            return {"superscript": True, "subscript": False}.get(settings["vertAlign"])
        return styles.get(settings.get("rStyle", ""))
    return None


def _mark_raised_runs(root: Element, styles: dict[str, bool]) -> None:
    """Word may cut one exponent into several runs."""
    for paragraph in descendants(root, "p"):
        for raised, runs in groupby(descendants(paragraph, "r"), lambda run: _is_raised(run, styles)):
            texts = [text for run in runs for text in run if local_name(text.tag) == "t"]
            whole = "".join(text.text or "" for text in texts)
            if raised is not None and texts and not whole.startswith(("^", "_")):
                for text in texts:
                    text.text = ""
                texts[0].text = off_the_line(whole, raised=raised)
                texts[0].set("{http://www.w3.org/XML/1998/namespace}space", "preserve")


def amend_docx(package: Package) -> Amendments:
    found = Amendments()
    defined = (style for name in package.names("word/styles.xml") for style in package.read(name))
    styles = {attribute(one, "styleId"): raised for one in defined if (raised := _is_raised(one, {})) is not None}
    needles = b"vertAlign", b"rStyle", b"lastRenderedPageBreak"
    for root in package.edit(r"word/(document\d*|footnotes|endnotes)\.xml", *needles):
        _mark_raised_runs(root, styles)
        # Only Word says where its pages ended. In a table it says so in every cell of the row.
        in_rows = (descendants(row, "lastRenderedPageBreak") for row in descendants(root, "tr"))
        repeated = {page_break for breaks in in_rows for page_break in breaks[1:]}
        for page_break in descendants(root, "lastRenderedPageBreak") if local_name(root.tag) == "document" else ():
            if page_break not in repeated:
                page_break.tag = sibling_tag(page_break, "t")
                page_break.text = PAGE_BREAK
                found.unit = "page"
    for name in sorted(package.names(r"word/(header|footer)\d*\.xml"), key=lambda name: "footer" in name):
        found.add_margin("Header" if "header" in name else "Footer", _office_text(package.read(name)))
    for name in package.names(r"word/comments\.xml"):
        for comment in package.read(name):
            found.add_margin(f"Comment by {attribute(comment, 'author') or 'someone'}", _office_text(comment))
    return found


def amend_pptx(package: Package) -> Amendments:
    """anydoc runs slides together, so a slide that holds only a marker goes between each two."""
    found = Amendments("slide")
    for root in package.edit(r"ppt/(slides|notesSlides)/[^/]+\.xml", b"baseline"):
        _mark_raised_runs(root, {})
    for root in package.edit(r"ppt/presentation\.xml"):
        links = next(package.edit(r"ppt/_rels/presentation\.xml\.rels"))
        for slides in descendants(root, "sldIdLst"):
            for place in range(len(slides) - 1, 0, -1):
                key = next(key for key in slides[place].attrib if key.endswith("}id"))
                link = next(one for one in links if one.get("Id") == slides[place].get(key))
                marker = f"marker{place}"
                package.files[f"ppt/slides/{marker}.xml"] = _MARKER_SLIDE.encode()
                SubElement(links, link.tag, link.attrib, Id=marker, Target=f"slides/{marker}.xml")
                slides.insert(place, Element(slides[place].tag, {key: marker}))
            break  # the lists of sections, further on, have the same name
    for name in package.names(r"ppt/comments/[^/]+\.xml"):
        for comment in package.read(name):
            found.add_margin("Comment", _office_text(comment))
    return found


def _odf_text(paragraphs: Iterable[Element]) -> str:
    return " ".join("".join(paragraph.itertext()) for paragraph in paragraphs)


def _replace_content(element: Element, text: str) -> None:
    tail = element.tail
    element.clear()
    element.tag = f"{_ODF_TEXT}span"
    element.text = text
    element.tail = tail


def _mark_odf_raised(root: Element) -> None:
    positions = {
        attribute(style, "name"): attribute(properties, "text-position").partition(" ")[0]
        for style in descendants(root, "style")
        for properties in descendants(style, "text-properties")
    }
    for span in descendants(root, "span"):
        position = positions.get(attribute(span, "style-name"), "")
        if position.strip("0%") and span.text:
            span.text = off_the_line(span.text, raised=not position.startswith(("sub", "-")))


def amend_open_document(package: Package) -> Amendments:
    found = Amendments()
    for name in package.names(r"styles\.xml"):
        for margin in descendants(package.read(name), "header", "footer"):
            if not descendants(margin, "sheet-name", "page-number", "region-left"):
                found.add_margin(local_name(margin.tag).capitalize(), _odf_text(descendants(margin, "p")))
    if any(b"<office:chart" in package.files[name] for name in package.names(r".+/content\.xml")):
        found.left_out.append("Its charts are left out.")
    for root in package.edit(r"content\.xml"):
        for comment in descendants(root, "annotation"):
            author = _odf_text(descendants(comment, "creator")) or "someone"
            found.add_margin(f"Comment by {author}", _odf_text(descendants(comment, "p")))
            _replace_content(comment, "")
        for number in descendants(root, "page-number"):
            _replace_content(number, "")
        _mark_odf_raised(root)
        for slides in descendants(root, "presentation"):
            found.unit = "slide"
            for slide in [one for one in slides if local_name(one.tag) == "page"][1:]:
                marker = Element(slide.tag)
                box = SubElement(SubElement(marker, sibling_tag(slide, "frame")), sibling_tag(slide, "text-box"))
                SubElement(box, f"{_ODF_TEXT}p").text = PAGE_BREAK
                slides.insert(list(slides).index(slide), marker)
    return found


def amend_epub(package: Package) -> Amendments:
    for name in package.names(r"(?i).*\.x?html?"):
        package.files[name] = re.sub(rb"<sup\b[^<>]*(?<!/)>(?=[-\d])", rb"\g<0>^", package.files[name])
        package.files[name] = re.sub(rb"<sub\b[^<>]*(?<!/)>(?=\w)", rb"\g<0>_", package.files[name])
    return Amendments()


def amend_rtf(data: bytes) -> bytes:
    """A header, footer or comment becomes an ordinary group, where it stands."""
    data = re.sub(rb"\{\\(header|footer)[lrf]?\b ?", lambda group: b"{%s: " % group[1].capitalize(), data)
    data = re.sub(rb"\{\\\*\\annotation\b ?", rb"{\\par Comment: ", data)
    control_words = rb"((?:\s*\\[a-z]+-?\d*(?![a-z\d]))*\s*)"
    data = re.sub(rb"(\\super\b)%s(?=[-\d])" % control_words, rb"\1\2^", data)
    return re.sub(rb"(\\sub\b)%s(?=\w)" % control_words, rb"\1\2_", data)
