"""What an Excel sheet holds outside its cells: comments, text boxes, controls, headers and footers."""

import html
import re
from xml.etree.ElementTree import Element

from inglenook.documents.readers.check_boxes import TICKED, UNTICKED, with_states
from inglenook.documents.readers.omissions import Omissions
from inglenook.documents.readers.package import Package, children, descendants, is_on, local_name, without_fallbacks
from inglenook.documents.readers.sheets.fonts import font_of, rich_text
from inglenook.documents.readers.sheets.workbook import Sheet, position

_MARGIN_CODE = re.compile(r'&(?:"[^"]*"|K\w{2}[\w+-]\w{3}|\d+|.)', re.DOTALL)
_VML_SHAPE = re.compile(r"<(?:\w+:)?shape\s")


def margin_text(coded: str) -> str:
    """A header's codes choose fonts and sides, or stand for what is known only in print, such as the page's number."""
    text = _MARGIN_CODE.sub(lambda code: {"&&": "&", "&L": " ", "&C": " ", "&R": " "}.get(code[0], ""), coded)
    return "" if re.fullmatch(r"(?i)(page|of|\W)*", text) else text


def add_margin(sheet: Sheet, label: str, coded: str) -> None:
    sheet.add_note(label, margin_text(coded))


def _drawn_text(element: Element, omissions: Omissions) -> str:
    runs = []
    for run in (one for paragraph in descendants(element, "p") for one in (*paragraph, paragraph)):
        properties = next(iter(children(run, "rPr")), Element(""))
        face = "".join(one.get("typeface", "") for one in children(properties, "latin"))
        baseline = properties.get("baseline", "").strip("0%")
        is_struck = properties.get("strike", "noStrike") != "noStrike"
        text = " " if local_name(run.tag) in ("p", "br") else "".join(one.text or "" for one in descendants(run, "t"))
        runs.append((text, font_of(face, is_struck, not baseline.startswith("-") if baseline else None)))
    return rich_text(runs, omissions)


def _add_drawing(package: Package, part: str, sheet: Sheet, omissions: Omissions) -> None:
    root = without_fallbacks(package.read(part))
    for shape in descendants(root, "sp"):
        if not descendants(shape, "compatExt"):  # the twin of a control, which is read from its VML
            is_hidden = any(is_on(one.get("hidden")) for one in descendants(shape, "cNvPr"))
            sheet.add_note("Hidden text box" if is_hidden else "Text box", _drawn_text(shape, omissions))
    for diagram in package.related(part, "diagramData"):
        sheet.add_note("Diagram", _drawn_text(package.read(diagram), omissions))
    omissions.pictures += len(descendants(root, "pic", "contentPart"))
    omissions.charts += len(descendants(root, "chart"))


def _add_controls(vml: str, sheet: Sheet, omissions: Omissions) -> None:
    """Excel's VML is not always well-formed XML, so it is searched as text."""
    for shape in _VML_SHAPE.split(vml)[1:]:
        kind = re.search(r'ObjectType="(\w+)"', shape)
        if not kind or kind[1] in ("Note", "Pict"):  # a comment's box, and an embedded object's picture
            continue
        box = re.search(r"textbox\b[^<>]*>(.*)</\w+:textbox>", shape, re.DOTALL)
        caption = html.unescape(re.sub(r"<[^<>]*>", " ", box[1])) if box else ""
        anchor = re.search(r"Anchor>\s*(\d+),\s*\d+,\s*(\d+)", shape)
        if kind[1] in ("Checkbox", "Radio") and anchor:
            tick = TICKED if re.search(r"Checked>\s*1", shape) else UNTICKED
            sheet.add_cell_note(
                "Check box", int(anchor[2]), int(anchor[1]), with_states(f"{tick} {' '.join(caption.split())}")
            )
        elif caption.strip():
            sheet.add_note("Control", caption)
        else:
            omissions.objects += 1


def _add_comments(package: Package, part: str, sheet: Sheet) -> None:
    threads = [one for name in package.related(part, "threadedComment") for one in package.read(name)]
    threaded = {comment.get("ref") for comment in threads}  # each is repeated as a plain comment, for old programs
    plain = (
        comment
        for name in package.related(part, "comments")
        if name.endswith(".xml")
        for comment in descendants(package.read(name), "comment")
        if comment.get("ref") not in threaded
    )
    for comment in (*threads, *plain):
        text = "".join(piece for one in children(comment, "text") for piece in one.itertext())
        sheet.add_cell_note("Comment", *position(comment.get("ref", "A1")), text)


def add_notes(package: Package, part: str, sheet: Sheet, omissions: Omissions) -> None:
    """Read the parts that belong to the sheet in `part`."""
    for drawing in package.related(part, "drawing"):
        _add_drawing(package, drawing, sheet, omissions)
    for drawing in package.related(part, "vmlDrawing"):
        _add_controls(package.files[drawing].decode(errors="replace"), sheet, omissions)
    _add_comments(package, part, sheet)
    omissions.objects += len(package.related(part, "oleObject", "package", "control"))
