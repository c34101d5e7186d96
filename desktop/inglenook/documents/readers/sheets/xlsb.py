"""Excel's .xlsb: the parts of an .xlsx, as the binary records of Microsoft's [MS-XLSB]."""

from collections.abc import Iterator
from enum import IntEnum
from struct import unpack_from

from xlrd.sheet import unpack_RK

from inglenook.documents.document import Document
from inglenook.documents.readers.package import Package
from inglenook.documents.readers.sheets import notes
from inglenook.documents.readers.sheets.fonts import PLAIN, Font, font_of
from inglenook.documents.readers.sheets.number_formats import BUILT_IN, NumberFormat
from inglenook.documents.readers.sheets.styles import ERRORS, GENERAL, CellStyle, Runs, cut_into_runs
from inglenook.documents.readers.sheets.workbook import Merge, Sheet, Workbook


class Record(IntEnum):
    ROW = 0
    SHORT_NUMBER = 2
    ERROR = 3
    BOOLEAN = 4
    NUMBER = 5
    STRING = 6
    SHARED_STRING = 7
    FORMULA_STRING = 8
    FORMULA_NUMBER = 9
    FORMULA_BOOLEAN = 10
    FORMULA_ERROR = 11
    STRING_ITEM = 19
    FONT = 43
    FORMAT = 44
    STYLE = 47
    COLUMNS = 60
    RICH_STRING = 62
    WORKBOOK = 153
    SHEET = 156
    MERGE = 176
    MARGINS = 479
    LINK = 494
    CELL_STYLES = 617
    COMMENT = 635
    COMMENT_TEXT = 637


_CELLS = {*range(Record.SHORT_NUMBER, Record.FORMULA_ERROR + 1), Record.RICH_STRING}
_NO_STRING = 0xFFFFFFFF


def _records(data: bytes) -> Iterator[tuple[int, bytes]]:
    """A record begins with its type and its size, each in groups of seven bits."""
    at = 0
    while at < len(data):
        header = []
        for _ in ("type", "size"):
            number = 0
            for shift in (0, 7, 14, 21):
                number |= (data[at] & 0x7F) << shift
                at += 1
                if data[at - 1] < 0x80:
                    break
            header.append(number)
        kind, size = header
        yield kind, data[at : at + size]
        at += size


def _string(body: bytes, at: int) -> tuple[str, int]:
    """Return the string at `at`, and where it ends."""
    (length,) = unpack_from("<I", body, at)
    end = at + 4 + (0 if length == _NO_STRING else 2 * length)
    return body[at + 4 : end].decode("utf-16-le", "replace"), end


class _Reader:
    def __init__(self, package: Package, name: str) -> None:
        self._package = package
        self._book = Workbook(name)
        self._fonts: dict[int, Font] = {}
        self._styles: dict[int, CellStyle] = {}
        self._strings: list[str | Runs] = []

    def _related(self, part: str, kind: str) -> Iterator[tuple[int, bytes]]:
        for name in self._package.related(part, kind):
            yield from _records(self._package.files[name])

    def _read_styles(self, main: str, is_1904: bool) -> None:
        codes = dict(BUILT_IN)
        for kind, body in self._related(main, "styles"):
            if kind == Record.FORMAT:
                codes[unpack_from("<H", body)[0]] = _string(body, 2)[0]
            elif kind == Record.FONT:
                flags, _, script = unpack_from("<3H", body, 2)
                is_raised = {1: True, 2: False}.get(script)
                self._fonts[len(self._fonts)] = font_of(_string(body, 21)[0], bool(flags & 0x8), is_raised)
            elif kind == Record.CELL_STYLES:  # the named styles come first, in records of the same type
                self._styles.clear()
            elif kind == Record.STYLE:
                code, font = unpack_from("<2H", body, 2)
                number_format = NumberFormat(codes.get(code, ""), is_1904=is_1904)
                self._styles[len(self._styles)] = CellStyle(number_format, self._fonts.get(font, PLAIN))

    def _rich_string(self, body: bytes) -> str | Runs:
        text, end = _string(body, 1)
        count = unpack_from("<I", body, end)[0] if body[0] & 1 else 0
        starts = (unpack_from("<2H", body, end + 4 + 4 * run) for run in range(count))
        return cut_into_runs(text, [(start, self._fonts.get(font, PLAIN)) for start, font in starts])

    def _value(self, kind: int, body: bytes) -> str | float | bool | Runs:
        if kind == Record.SHARED_STRING:
            return self._strings[int.from_bytes(body[:4], "little")]
        if kind == Record.SHORT_NUMBER:
            return float(unpack_RK(body[:4]))
        if kind in (Record.NUMBER, Record.FORMULA_NUMBER):
            return float(unpack_from("<d", body)[0])
        if kind in (Record.BOOLEAN, Record.FORMULA_BOOLEAN):
            return bool(body[0])
        if kind in (Record.ERROR, Record.FORMULA_ERROR):
            return ERRORS.get(body[0], "#N/A")
        return self._rich_string(body) if kind == Record.RICH_STRING else _string(body, 0)[0]

    def _read_sheet(self, part: str, sheet: Sheet) -> None:
        links = self._package.links(part)
        row = 0
        for kind, body in _records(self._package.files[part]):
            if kind in _CELLS:
                column, number = unpack_from("<2I", body)
                style = self._styles.get(number & 0xFFFFFF, GENERAL)
                value = self._value(kind, body[8:])
                sheet.put(row, column, style.written(value, self._book.omissions), is_struck=style.strikes_all(value))
            elif kind == Record.ROW:
                (row,) = unpack_from("<I", body)
                if body[11] & 0x10:
                    sheet.hidden_rows.add(row)
            elif kind == Record.COLUMNS and body[16] & 1:
                sheet.hide_columns(*unpack_from("<2I", body))
            elif kind == Record.MERGE:
                top, bottom, left, right = unpack_from("<4I", body)
                sheet.merges.append(Merge(range(top, bottom + 1), range(left, right + 1)))
            elif kind == Record.LINK and (link := links.get(_string(body, 16)[0])):
                top, _, left = unpack_from("<3I", body)
                sheet.add_cell_note("Link", top, left, link.target)
            elif kind == Record.MARGINS:
                at = 2
                for label in 3 * ("Header", "Footer"):  # for odd, even and first pages
                    text, at = _string(body, at)
                    notes.add_margin(sheet, label, text)

    def _read_comments(self, part: str, sheet: Sheet) -> None:
        row = column = 0
        for kind, body in self._related(part, "comments"):
            if kind == Record.COMMENT:
                row, _, column = unpack_from("<3I", body, 4)
            elif kind == Record.COMMENT_TEXT:
                sheet.add_cell_note("Comment", row, column, _string(body, 1)[0])

    def document(self) -> Document:
        main = self._package.main_part()
        records = list(_records(self._package.files[main]))
        self._read_styles(main, is_1904=any(body[0] & 1 for kind, body in records if kind == Record.WORKBOOK))
        items = self._related(main, "sharedStrings")
        self._strings = [self._rich_string(body) for kind, body in items if kind == Record.STRING_ITEM]
        links = self._package.links(main)
        for body in (body for kind, body in records if kind == Record.SHEET):
            key, end = _string(body, 8)
            sheet = self._book.add_sheet(_string(body, end)[0], is_hidden=bool(body[0]))
            if link := links.get(key):
                self._read_sheet(link.target, sheet)
                self._read_comments(link.target, sheet)
                notes.add_notes(self._package, link.target, sheet, self._book.omissions)
        self._book.omissions.has_macros = self._package.has_macros
        return self._book.document()


def read_xlsb(package: Package, name: str) -> Document:
    return _Reader(package, name).document()
