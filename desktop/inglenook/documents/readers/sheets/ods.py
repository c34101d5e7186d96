"""OpenDocument's sheets. A cell has both its value and the text that was shown for it."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from inglenook.documents.document import Document
from inglenook.documents.readers.check_boxes import TICKED, UNTICKED, with_states
from inglenook.documents.readers.package import Package, attribute, children, descendants, local_name
from inglenook.documents.readers.sheets import notes
from inglenook.documents.readers.sheets.fonts import PLAIN, Font, font_of, rich_text
from inglenook.documents.readers.sheets.number_formats import duration, full_number, without_sign
from inglenook.documents.readers.sheets.workbook import MAX_COLUMNS, Merge, Sheet, Workbook
from inglenook.documents.sheet_text import HIDDEN_CELL, escaped, marked, with_shown_form

_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_SHOWN_NUMBER = re.compile(r"(\D*?)([.,]?\d(?:[\d.,'’]|\s(?=\d{3}(?!\d)))*(?<![.,]))(\D*|\s\D.*)")
_TIME = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_PRINTED_ONLY = ("sheet-name", "page-number", "page-count", "date", "time", "title", "file-name")


def _number(value: float, shown: str, is_percentage: bool) -> str:
    """Write the whole value, with the units that were shown around it. Separators follow the author's language."""
    sign = "-" if value < 0 else ""
    size = abs(value) * (100 if is_percentage else 1)
    found = _SHOWN_NUMBER.fullmatch(shown)
    if found and (value <= 0 or without_sign(found[1], found[3]) == (found[1], found[3])):
        before, after = without_sign(found[1], found[3])
        figure = found[2]
        digits = re.sub(r"\D", "", figure)
        decimals = len(re.split(r"\D", figure)[-1]) if digits != figure else 0
        for places in (decimals, 0):  # the last separator is a decimal one, or else groups thousands
            if abs(float(digits) / 10 ** min(places, 300) - size) <= max(0.51 * 0.1**places, size * 1e-14):
                is_grouped = len(figure) - len(digits) > bool(places)
                number = full_number(size, decimals=places, digits=len(digits) - places, is_grouped=is_grouped)
                return escaped(f"{sign}{before.lstrip()}{number}{after}")
    number = f"{sign}{full_number(size)}{'%' if is_percentage else ''}"
    if not shown:
        return marked(HIDDEN_CELL, number) if value else number
    says_no_more = re.fullmatch(r"\W*|-?[\d.,]+E[-+]?\d+|[-\d ]+/[\d ]+", shown)
    return number if says_no_more else with_shown_form(number, shown)


def _time(value: str) -> str:
    found = _TIME.fullmatch(value)
    if not found:
        return escaped(value)
    days, hours, minutes, seconds = (float(part or 0) for part in found.groups()[1:])
    return found[1] + duration(round(1000 * (((days * 24 + hours) * 60 + minutes) * 60 + seconds)))


def _is_hidden(line: Element) -> bool:
    return line.get(f"{_TABLE}visibility", "visible") != "visible"


class _Reader:
    def __init__(self, name: str) -> None:
        self.book = Workbook(name)
        self._fonts: dict[str, Font] = {}
        self._hidden_styles: set[str] = set()
        self._margins: dict[str, list[Element]] = {}  # by the name of a page's style, and of a sheet's
        self._sheet = Sheet(self.book, "", is_hidden=False)
        self._column_styles: list[str] = []
        self._row = 0

    def add_style(self, style: Element) -> None:
        name = attribute(style, "name")
        self._fonts[name] = self._fonts.get(attribute(style, "parent-style-name"), PLAIN)
        for properties in children(style, "text-properties"):
            height = attribute(properties, "text-position").partition(" ")[0].strip("0%")
            is_struck = attribute(properties, "text-line-through-style") not in ("", "none")
            is_raised = not height.startswith(("sub", "-")) if height else None
            self._fonts[name] = font_of(attribute(properties, "font-name"), is_struck, is_raised)
        if any(attribute(one, "display") == "false" for one in children(style, "table-properties")):
            self._hidden_styles.add(name)
        if page := attribute(style, "master-page-name"):
            self._margins[name] = self._margins.get(page, [])

    def add_page_style(self, page: Element) -> None:
        self._margins[attribute(page, "name")] = [one for one in page if attribute(one, "display") != "false"]

    def _runs(self, element: Element, font: Font) -> Iterator[tuple[str, Font]]:
        yield element.text or "", font
        for inner in element:
            name = local_name(inner.tag)
            if name in ("s", "tab", "line-break"):
                yield "\n" if name == "line-break" else " ", font
            else:
                yield from self._runs(inner, self._fonts.get(inner.get(f"{_TEXT}style-name", ""), font))
            yield inner.tail or "", font

    def _text(self, paragraphs: list[Element], font: Font = PLAIN) -> str:
        if len(paragraphs) == 1 and not len(paragraphs[0]) and font is PLAIN:
            return paragraphs[0].text or ""
        return "\n".join(rich_text(self._runs(one, font), self.book.omissions) for one in paragraphs)

    def begin_sheet(self, table: Element) -> None:
        style = attribute(table, "style-name")
        self._sheet = self.book.add_sheet(attribute(table, "name"), is_hidden=style in self._hidden_styles)
        self._column_styles = []
        self._row = 0
        for margin in self._margins.get(style, ()):
            for field in descendants(margin, *_PRINTED_ONLY):
                field.text = ""
            label = local_name(margin.tag).partition("-")[0].capitalize()
            notes.add_margin(self._sheet, label, self._text(descendants(margin, "p")).replace("&", "&&"))

    def add_columns(self, columns: Element) -> None:
        first = len(self._column_styles)
        count = min(int(columns.get(f"{_TABLE}number-columns-repeated", 1)), MAX_COLUMNS - first)
        self._column_styles += count * [columns.get(f"{_TABLE}default-cell-style-name", "")]
        if _is_hidden(columns):
            self._sheet.hide_columns(first, first + count - 1)

    def add_shape(self, shape: Element) -> None:
        if descendants(shape, "object", "object-ole"):
            self.book.omissions.charts += 1
        elif descendants(shape, "image"):
            self.book.omissions.pictures += 1
        else:
            self._sheet.add_note("Text box", self._text(descendants(shape, "p")))

    def add_controls(self, form: Element) -> None:
        for control in children(form, "checkbox", "radio"):
            is_ticked = attribute(control, "current-state") == "checked" or attribute(control, "current-selected")
            box = f"{TICKED if is_ticked else UNTICKED} {attribute(control, 'label')}"
            self._sheet.add_note("Check box", with_states(box))

    def _written(self, cell: Element, font: Font) -> str:
        kind = cell.get(f"{_OFFICE}value-type")
        font = Font(font.symbols, False, font.is_raised) if font.symbols or font.is_raised is not None else PLAIN
        shown = self._text(cell.findall(f"{_TEXT}p"), font)
        if kind in ("float", "percentage", "currency") and (value := cell.get(f"{_OFFICE}value")):
            if shown in (value, "TRUE", "FALSE"):
                return shown
            return _number(float(value), shown.strip(), kind == "percentage")
        if kind == "date" and (value := cell.get(f"{_OFFICE}date-value")):
            return escaped(value.replace("T", " "))
        if kind == "time" and (value := cell.get(f"{_OFFICE}time-value")):
            return _time(value)
        if kind == "boolean":
            return escaped(cell.get(f"{_OFFICE}boolean-value", shown).upper())
        self.book.omissions.formulas += not (kind or len(cell)) and f"{_TABLE}formula" in cell.attrib
        return escaped(shown or cell.get(f"{_OFFICE}string-value", ""))

    def _add_cell(self, cell: Element, rows: range, columns: range) -> None:
        default = self._column_styles[columns.start] if columns.start < len(self._column_styles) else ""
        font = self._fonts.get(cell.get(f"{_TABLE}style-name", default), PLAIN)
        if written := self._written(cell, font):
            for row in rows:
                for column in columns:
                    self._sheet.put(row, column, written, is_struck=font.is_struck)
        top, left = rows.start, columns.start
        height = int(cell.get(f"{_TABLE}number-rows-spanned", 1))
        width = int(cell.get(f"{_TABLE}number-columns-spanned", 1))
        if height * width > 1:
            self._sheet.merges.append(Merge(range(top, top + height), range(left, left + width)))
        for inner in cell:
            if inner.tag == f"{_TEXT}p":
                for link in inner.iter(f"{_TEXT}a"):
                    self._sheet.add_cell_note("Link", top, left, attribute(link, "href"))
            elif inner.tag == f"{_OFFICE}annotation":
                self._sheet.add_cell_note("Comment", top, left, self._text(descendants(inner, "p")))
            else:
                self.add_shape(inner)

    def add_rows(self, element: Element) -> None:
        rows = range(self._row, self._row + int(element.get(f"{_TABLE}number-rows-repeated", 1)))
        column = 0
        for cell in element:
            count = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
            if len(cell) or f"{_OFFICE}value-type" in cell.attrib or f"{_TABLE}formula" in cell.attrib:
                self._add_cell(cell, rows, range(column, column + count))
            column += count
        if _is_hidden(element) and self._sheet.has_row(rows.start):
            self._sheet.hidden_rows.update(rows)
        self._row = rows.stop


def read_ods(package: Package, name: str) -> Document:
    reader = _Reader(name)
    handlers = {
        "style": reader.add_style,
        "master-page": reader.add_page_style,
        "table": reader.begin_sheet,
        "table-column": reader.add_columns,
        "table-row": reader.add_rows,
        "form": reader.add_controls,
    }
    for part in (*package.names(r"styles\.xml"), "content.xml"):
        for element in package.stream(part, *handlers, "shapes", opening="table"):
            if handler := handlers.get(local_name(element.tag)):
                handler(element)
            else:
                for shape in element:
                    reader.add_shape(shape)
    return reader.book.document()
