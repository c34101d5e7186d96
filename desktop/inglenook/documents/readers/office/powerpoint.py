"""Fix-ups for a .pptx: slides' borders, their reading order, what is hidden, symbols and raised text."""

import posixpath
from xml.etree.ElementTree import Element, SubElement

from inglenook.documents.readers.office.findings import BEGIN_HIDDEN, PAGE_BREAK, Findings
from inglenook.documents.readers.office.reading_order import Box, sort_shapes
from inglenook.documents.readers.office.runs import enclose, mark_raised, plain_text, texts_of
from inglenook.documents.readers.omissions import Omissions
from inglenook.documents.readers.package import Package, attribute, children, descendants, is_on, local_name
from inglenook.documents.readers.symbols import from_private_use, from_symbol_font

_MARKER_SLIDE = (
    '<p:sld xmlns:p="http://schemas.openxmlformats.org/presentationml/2006/main" '
    'xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main"><p:cSld><p:spTree><p:sp><p:txBody>'
    f"<a:p><a:r><a:t>{PAGE_BREAK}</a:t></a:r></a:p></p:txBody></p:sp></p:spTree></p:cSld></p:sld>"
)
_TITLES = ("title", "ctrTitle")

Frame = tuple[float, float, float, float]  # left, top, width, height


def _first(element: Element, name: str) -> Element:
    """Return the first descendant with that name, or an empty element."""
    return next((one for one in element.iter() if local_name(one.tag) == name), Element(""))


def _own_frame(shape: Element) -> Frame | None:
    numbers = {key: value for one in children(_first(shape, "xfrm"), "off", "ext") for key, value in one.items()}
    try:
        return float(numbers["x"]), float(numbers["y"]), float(numbers["cx"]), float(numbers["cy"])
    except (KeyError, ValueError):  # it has none, or one in the strict format's other units
        return None


def _placeholder_keys(shape: Element) -> list[str]:
    placeholder = _first(shape, "ph")
    return [placeholder.get("idx", "0"), placeholder.get("type", "body")] if placeholder.tag else []


class _Layouts:
    """Where placeholders lie. A slide's take their places from its layout, and a layout's from its master."""

    def __init__(self, package: Package) -> None:
        self._package = package
        self._frames: dict[str, dict[str, Frame]] = {}

    def inherited_by(self, part: str) -> dict[str, Frame]:
        """Return frames by a placeholder's index, and by its type."""
        kind = "slideMaster" if "slideLayout" in part else "slideLayout"
        for parent in self._package.related(part, kind) if "slideMaster" not in part else ():
            if parent not in self._frames:
                self._frames[parent] = {}
                above = self.inherited_by(parent)
                for shape in descendants(self._package.read(parent), "sp"):
                    keys = _placeholder_keys(shape)
                    if keys and (frame := _own_frame(shape) or above.get(keys[1])):
                        self._frames[parent] |= dict.fromkeys(keys, frame)
            return self._frames[parent]
        return {}


def _sort(group: Element, inherited: dict[str, Frame]) -> None:
    boxes, titles = [], []
    for place, shape in enumerate(group):
        name = local_name(shape.tag)
        if name == "grpSp":
            _sort(shape, inherited)
        keys = _placeholder_keys(shape)
        frame = _own_frame(shape) or next((inherited[key] for key in keys if key in inherited), None)
        if keys and keys[1] in _TITLES:
            titles.append(shape)
        elif frame and (name == "graphicFrame" or plain_text(shape).strip()):
            boxes.append(Box(shape, place, *frame))
    sort_shapes(group, boxes, titles)


def _mark_hidden(group: Element) -> None:
    for shape in children(group, "sp", "grpSp", "graphicFrame", "cxnSp"):
        if is_on(_first(shape, "cNvPr").get("hidden")):
            for paragraph in descendants(shape, "p"):
                enclose(texts_of(paragraph), BEGIN_HIDDEN)
        else:
            _mark_hidden(shape)


def _fix_runs(root: Element, omissions: Omissions) -> None:
    for paragraph in descendants(root, "p"):
        heights = []
        for run in children(paragraph, "r"):
            properties = _first(run, "rPr")
            fonts = {local_name(one.tag): one.get("typeface", "") for one in properties}
            for text in texts_of([run]):
                words = from_private_use(text.text or "", fonts.get("sym", fonts.get("latin", "")), omissions)
                text.text = from_symbol_font(words, fonts.get("latin", ""), omissions) if words == text.text else words
            baseline = properties.get("baseline", "").strip("0%")
            heights.append((run, not baseline.startswith("-") if baseline else None))
        mark_raised(heights)


def _part_slides(package: Package, main: str, slides: Element) -> None:
    """anydoc runs slides together, so a slide that holds only a marker goes between each two."""
    folder, name = posixpath.split(main)
    links = package.edit(f"{folder}/_rels/{name}.rels")
    by_id = {link.get("Id"): link for link in links}
    parted = slides[:1]
    for place, slide in enumerate(slides[1:]):
        key = next(key for key in slide.attrib if key.endswith("}id"))
        link = by_id[slide.get(key)]
        marker = f"marker{place}"
        package.files[f"{folder}/slides/{marker}.xml"] = _MARKER_SLIDE.encode()
        SubElement(links, link.tag, link.attrib, Id=marker, Target=f"slides/{marker}.xml")
        parted += Element(slide.tag, {key: marker}), slide
    slides[:] = parted


def fix_pptx(package: Package) -> Findings:
    found = Findings("slide")
    main = package.main_part()
    links = package.links(main)
    layouts = _Layouts(package)
    slides = _first(package.edit(main), "sldIdLst")
    for number, entry in enumerate(slides):
        part = links[next(value for key, value in entry.items() if key.endswith("}id"))].target
        slide = package.edit(part)
        if not is_on(attribute(slide, "show") or "1"):
            found.hidden_slides.add(number)
        for root in (slide, *map(package.edit, package.related(part, "notesSlide"))):
            _fix_runs(root, found.omissions)
        _mark_hidden(_first(slide, "spTree"))
        _sort(_first(slide, "spTree"), layouts.inherited_by(part))
        for comment in (one for name in package.related(part, "comments") for one in package.read(name)):
            found.add_margin(f"Comment on slide {number + 1}", plain_text(comment))
        kinds = [link.kind for link in package.links(part).values()]
        found.omissions.objects += sum(kind in ("oleObject", "package", "control") for kind in kinds)
        found.omissions.recordings += sum(kind in ("audio", "video") for kind in kinds)
    _part_slides(package, main, slides)
    return found
