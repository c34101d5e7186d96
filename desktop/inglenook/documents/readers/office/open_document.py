"""Fix-ups for OpenDocument's texts and slides."""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement

from inglenook.documents.document import off_the_line
from inglenook.documents.readers.check_boxes import TICKED, UNTICKED
from inglenook.documents.readers.office.findings import BEGIN_HIDDEN, END_MARK, PAGE_BREAK, Findings
from inglenook.documents.readers.office.reading_order import Box, sort_shapes
from inglenook.documents.readers.omissions import Omissions
from inglenook.documents.readers.package import Package, attribute, children, descendants, local_name, sibling_tag
from inglenook.documents.readers.symbols import from_symbol_font

_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_CENTIMETRES = {"cm": 1, "mm": 0.1, "in": 2.54, "pt": 2.54 / 72, "pc": 2.54 / 6, "px": 2.54 / 96}

Styles = dict[str, dict[str, str]]  # each style's properties, with those that it inherits


def _text(paragraphs: Iterable[Element]) -> str:
    return " ".join("".join(paragraph.itertext()) for paragraph in paragraphs)


def _replace_content(element: Element, text: str) -> None:
    tail = element.tail
    element.clear()
    element.tag = f"{_TEXT}span"
    element.text = text
    element.tail = tail


def _styles(roots: Iterable[Element]) -> Styles:
    styles: Styles = {}
    for style in (one for root in roots for one in descendants(root, "style")):
        own = {
            local_name(key): value
            for properties in children(style, "text-properties", "drawing-page-properties")
            for key, value in properties.items()
        }
        styles[attribute(style, "name")] = styles.get(attribute(style, "parent-style-name"), {}) | own
    return styles


def _mark_hidden(element: Element) -> None:
    if "".join(element.itertext()).strip():
        element.text = BEGIN_HIDDEN + (element.text or "")
        SubElement(element, f"{_TEXT}span").text = END_MARK


def _fix_spans(root: Element, styles: Styles, omissions: Omissions) -> None:
    for span in descendants(root, "span", "p", "h"):
        style = styles.get(attribute(span, "style-name"), {})
        if span.text:
            font = re.sub(r"(?<=[a-z])\d+$", "", style.get("font-name", ""))  # Symbol2 is a second entry for Symbol
            span.text = from_symbol_font(span.text, font, omissions)
            if height := style.get("text-position", "").partition(" ")[0].strip("0%"):
                span.text = off_the_line(span.text, raised=not height.startswith(("sub", "-")))
        if style.get("display") == "none":
            _mark_hidden(span)
    hidden = [one for one in descendants(root, "section") if attribute(one, "display") == "none"]
    for paragraph in {one for section in hidden for one in descendants(section, "p", "h")}:
        _mark_hidden(paragraph)


def _fix_forms(root: Element, omissions: Omissions) -> None:
    controls = {attribute(one, "id"): one for form in descendants(root, "form") for one in form}
    for place in descendants(root, "control"):
        control = controls.get(attribute(place, "control"), Element(""))
        value = attribute(control, "current-value") or attribute(control, "label")
        if local_name(control.tag) in ("checkbox", "radio"):
            is_ticked = attribute(control, "current-state") == "checked" or attribute(control, "current-selected")
            value = f"{TICKED if is_ticked else UNTICKED} {value}"
        elif chosen := [one for one in children(control, "option") if attribute(one, "current-selected") == "true"]:
            value = ", ".join(attribute(one, "label") for one in chosen)
        omissions.objects += not value
        _replace_content(place, value)
    for field in descendants(root, "fieldmark", "fieldmark-start"):  # a field of a form that came from Word
        settings = [(attribute(one, "name"), attribute(one, "value")) for one in field]
        if attribute(field, "type").endswith("FORMCHECKBOX"):
            _replace_content(field, TICKED if ("Checkbox_Checked", "true") in settings else UNTICKED)
        elif local_name(field.tag) == "fieldmark" and attribute(field, "type").endswith("FORMDROPDOWN"):
            entries = [value for name, value in settings if name == "Dropdown_ListEntry"]
            _replace_content(field, "".join(entries[int(dict(settings).get("Dropdown_Selected", 0)) :][:1]))


def _length(shape: Element, name: str) -> float | None:
    found = re.fullmatch(r"(-?\d*\.?\d+)(cm|mm|in|pt|pc|px)", attribute(shape, name))
    return float(found[1]) * _CENTIMETRES[found[2]] if found else None


def _sort(group: Element) -> list[Box]:
    boxes, titles = [], []
    for place, shape in enumerate(group):
        lengths = [one for name in ("x", "y", "width", "height") if (one := _length(shape, name)) is not None]
        if local_name(shape.tag) == "g" and (inner := _sort(shape)):
            left, top = min(box.left for box in inner), min(box.top for box in inner)
            right, bottom = max(box.left + box.width for box in inner), max(box.top + box.height for box in inner)
            lengths = [left, top, right - left, bottom - top]
        if attribute(shape, "class") == "title":
            titles.append(shape)
        elif len(lengths) == 4 and _text([shape]).strip():
            boxes.append(Box(shape, place, *lengths))
    sort_shapes(group, boxes, titles)
    return boxes


def _fix_slides(talk: Element, styles: Styles, found: Findings) -> None:
    """anydoc runs slides together, so a slide that holds only a marker goes between each two."""
    found.unit = "slide"
    parted: list[Element] = []
    for number, slide in enumerate(children(talk, "page")):
        if styles.get(attribute(slide, "style-name"), {}).get("visibility") == "hidden":
            found.hidden_slides.add(number)
        _sort(slide)
        marker = Element(slide.tag)
        box = SubElement(SubElement(marker, sibling_tag(slide, "frame")), sibling_tag(slide, "text-box"))
        SubElement(box, f"{_TEXT}p").text = PAGE_BREAK
        parted += marker, slide
    talk[:] = parted[1:]


def fix_open_document(package: Package) -> Findings:
    found = Findings()
    shared = [package.read(name) for name in package.names(r"styles\.xml")]
    root = package.edit("content.xml")
    styles = _styles((*shared, root))
    for margin in (one for part in shared for one in descendants(part, "header", "footer")):
        if not descendants(margin, "page-number"):
            found.add_margin(local_name(margin.tag).capitalize(), _text(descendants(margin, "p")))
    found.omissions.charts = sum(b"<office:chart" in package.files[name] for name in package.names(r".+/content\.xml"))
    found.omissions.has_deletions = bool(descendants(root, "deletion"))
    for comment in descendants(root, "annotation"):
        author = _text(descendants(comment, "creator")) or "someone"
        found.add_margin(f"Comment by {author}", _text(descendants(comment, "p")))
        _replace_content(comment, "")
    for number in descendants(root, "page-number"):
        _replace_content(number, "")
    _fix_forms(root, found.omissions)
    _fix_spans(root, styles, found.omissions)
    for talk in descendants(root, "presentation"):
        _fix_slides(talk, styles, found)
    return found
