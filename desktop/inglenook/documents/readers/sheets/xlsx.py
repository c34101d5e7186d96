"""Excel's .xlsx. A sheet is read a row at a time, so its XML is never in memory as a tree."""

import re
from functools import cache
from xml.etree.ElementTree import Element

from inglenook.documents.document import Document
from inglenook.documents.readers.omissions import Omissions
from inglenook.documents.readers.package import Package, attribute, child, children, is_on, local_name
from inglenook.documents.readers.sheets import notes
from inglenook.documents.readers.sheets.fonts import Font, font_of
from inglenook.documents.readers.sheets.number_formats import BUILT_IN, NumberFormat
from inglenook.documents.readers.sheets.styles import GENERAL, CellStyle, Runs
from inglenook.documents.readers.sheets.workbook import Merge, Sheet, Workbook, column_number, position

_CODED_CHARACTER = re.compile(r"_x([0-9A-Fa-f]{4})_")


def _decoded(text: str | None) -> str:
    """Excel writes a character that XML cannot hold as _x000D_."""
    if text and "_x" in text:
        return _CODED_CHARACTER.sub(lambda code: chr(int(code[1], 16) or ord(" ")), text)
    return text or ""


def _font(properties: Element) -> Font:
    settings = {local_name(one.tag): one.get("val", "1") for one in properties}
    is_raised = {"superscript": True, "subscript": False}.get(settings.get("vertAlign", ""))
    return font_of(settings.get("rFont") or settings.get("name", ""), is_on(settings.get("strike")), is_raised)


def _string(item: Element) -> str | Runs:
    if len(item) == 1 and not len(item[0]):
        return _decoded(item[0].text)
    runs: list[tuple[str, Font | None]] = []
    for run in (item, *children(item, "r")):
        properties = child(run, "rPr")
        font = None if properties is None else _font(properties)
        runs += ((_decoded(text.text), font) for text in children(run, "t"))
    return runs if any(font for _, font in runs) else "".join(text for text, _ in runs)


def _styles(root: Element, is_1904: bool) -> list[CellStyle]:
    def listed(name: str) -> list[Element]:
        return [one for group in children(root, name) for one in group]

    @cache
    def number_format(number: int) -> NumberFormat:
        return NumberFormat(codes.get(number, ""), is_1904=is_1904)

    codes = BUILT_IN | {int(one.get("numFmtId", 0)): one.get("formatCode", "") for one in listed("numFmts")}
    fonts = dict(enumerate(map(_font, listed("fonts"))))
    return [
        CellStyle(number_format(int(one.get("numFmtId", 0))), fonts.get(int(one.get("fontId", 0)), GENERAL.font))
        for one in listed("cellXfs")
    ]


class _Cells:
    """What the sheets of a workbook share, and the reading of their rows."""

    def __init__(self, package: Package, main: str, is_1904: bool, omissions: Omissions) -> None:
        self._omissions = omissions
        styles = [one for part in package.related(main, "styles") for one in _styles(package.read(part), is_1904)]
        self._styles = {str(number): style for number, style in enumerate(styles)}
        self._strings = [
            _string(item) for part in package.related(main, "sharedStrings") for item in package.stream(part, "si")
        ]

    def _value(self, cell: Element) -> str | float | bool | Runs:
        kind = cell.get("t")
        stored = None
        has_formula = False
        for part in cell:
            if part.tag.endswith("}v"):
                stored = part.text or ""
            elif part.tag.endswith("}is"):
                return _string(part)
            else:
                has_formula |= part.tag.endswith("}f")
        if not stored:
            self._omissions.formulas += has_formula and (stored is None or kind != "str")
            return ""
        if kind == "s":
            return self._strings[int(stored)]
        if kind == "b":
            return is_on(stored)
        if kind == "d":
            return stored.replace("T", " ").removesuffix("Z").removesuffix(" 00:00:00")
        if kind == "e" and cell.get("vm"):  # a picture or a linked data type, which older programs see as an error
            self._omissions.objects += 1
            return ""
        try:
            return _decoded(stored) if kind in ("str", "e") else float(stored)
        except ValueError:  # some programs write text without saying so
            return stored

    def read_row(self, element: Element, row: int, sheet: Sheet) -> None:
        column = -1
        for cell in element:
            address = cell.get("r")
            column = column_number(address.rstrip("0123456789")) if address else column + 1
            if len(cell):
                style = self._styles.get(cell.get("s", "0"), GENERAL)
                value = self._value(cell)
                sheet.put(row, column, style.written(value, self._omissions), is_struck=style.strikes_all(value))
                if cell.get("ph"):
                    self._omissions.has_phonetic_guides |= is_on(cell.get("ph"))


def _has_no_size(element: Element, size: str) -> bool:
    return is_on(element.get("hidden")) or element.get(size) in ("0", "0.0")


def _read_sheet(package: Package, part: str, cells: _Cells, sheet: Sheet) -> None:
    row = -1
    links = package.links(part)
    wanted = "row", "col", "mergeCell", "hyperlink", "dataValidation", "headerFooter"
    for element in package.stream(part, *wanted):
        name = local_name(element.tag)
        area = element.get("ref") or element.get("sqref") or "A1"
        if name == "row" and not (element.text or "").strip():  # a control's anchor has a `row` too, with a number
            row = int(element.get("r", row + 2)) - 1
            cells.read_row(element, row, sheet)
            if _has_no_size(element, "ht"):
                sheet.hidden_rows.add(row)
        elif name == "col" and _has_no_size(element, "width"):
            sheet.hide_columns(int(element.get("min", 1)) - 1, int(element.get("max", 1)) - 1)
        elif name == "mergeCell":
            (top, left), (bottom, right) = position(area), position(area.rpartition(":")[2])
            sheet.merges.append(Merge(range(top, bottom + 1), range(left, right + 1)))
        elif name == "hyperlink" and (link := links.get(attribute(element, "id"))):
            sheet.add_cell_note("Link", *position(area), link.target)
        elif name == "dataValidation":
            sheet.add_cell_note(
                "Hint", *position(area), f"{element.get('promptTitle', '')} {element.get('prompt', '')}"
            )
        elif name == "headerFooter":
            for margin in element:
                notes.add_margin(sheet, "Header" if margin.tag.endswith("Header") else "Footer", margin.text or "")


def read_xlsx(package: Package, name: str) -> Document:
    book = Workbook(name)
    main = package.main_part()
    root = package.read(main)
    is_1904 = any(is_on(one.get("date1904")) for one in children(root, "workbookPr"))
    cells = _Cells(package, main, is_1904, book.omissions)
    links = package.links(main)
    for entry in (one for group in children(root, "sheets") for one in group):
        sheet = book.add_sheet(_decoded(entry.get("name")), is_hidden=entry.get("state", "visible") != "visible")
        if link := links.get(attribute(entry, "id")):  # a sheet of old macros has no part
            _read_sheet(package, link.target, cells, sheet)
            notes.add_notes(package, link.target, sheet, book.omissions)
    book.omissions.has_macros = package.has_macros
    return book.document()
