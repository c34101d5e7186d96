"""Excel's old .xls, through xlrd."""

import io
from struct import unpack_from
from typing import Any

import olefile
import xlrd

from inglenook.base.i18n import tr
from inglenook.documents.document import Document, locked
from inglenook.documents.readers.omissions import Omissions
from inglenook.documents.readers.sheets import notes
from inglenook.documents.readers.sheets.fonts import PLAIN, Font, font_of
from inglenook.documents.readers.sheets.number_formats import BUILT_IN, NumberFormat
from inglenook.documents.readers.sheets.styles import ERRORS, GENERAL, CellStyle, Runs, cut_into_runs
from inglenook.documents.readers.sheets.workbook import Merge, Sheet, Workbook

# Records of Microsoft's [MS-XLS] that xlrd passes over.
_HEADER, _FOOTER, _OBJECT, _PASSWORD = 0x14, 0x15, 0x5D, 0x2F
_HOLD_NOTHING = (0x00, 0x01, 0x14, 0x19)  # among objects: a group, a line, a filter's button, and a comment's box


def _look_over(stream: bytes, name: str, omissions: Omissions) -> None:
    at = 0
    while at + 4 <= len(stream):
        kind, size = unpack_from("<2H", stream, at)
        if kind == _PASSWORD:
            raise locked(name)
        if kind == _OBJECT and size > 4 and stream[at + 8] not in _HOLD_NOTHING:
            omissions.others.append(tr("Its pictures, charts and text boxes are left out. Save it as .xlsx."))
        elif kind in (_HEADER, _FOOTER) and size > 3:
            text = stream[at + 7 : at + 4 + size].decode("utf-16-le" if stream[at + 6] & 1 else "latin-1", "replace")
            if notes.margin_text(text):
                omissions.others.append(tr("Its headers and footers are left out. Save it as .xlsx."))
        at += 4 + size


def _value(source: Any, row: int, column: int, fonts: dict[int, Font]) -> str | float | bool | Runs:
    kind = source.cell_type(row, column)
    value: str | float = source.cell_value(row, column)
    if kind == xlrd.XL_CELL_BOOLEAN:
        return bool(value)
    if kind == xlrd.XL_CELL_ERROR:
        return ERRORS.get(int(value), "#N/A")
    if starts := source.rich_text_runlist_map.get((row, column)):
        return cut_into_runs(str(value), [(start, fonts.get(font, PLAIN)) for start, font in starts])
    return value if isinstance(value, str) else float(value)


def _read_layout(source: Any, sheet: Sheet) -> None:
    sheet.hidden_rows = {row for row, about in source.rowinfo_map.items() if about.hidden}
    sheet.hidden_columns = {column for column, about in source.colinfo_map.items() if about.hidden or not about.width}
    sheet.merges = [Merge(range(top, bottom), range(left, right)) for top, bottom, left, right in source.merged_cells]
    for link in source.hyperlink_list:
        if link.type == "url":
            sheet.add_cell_note("Link", link.frowx, link.fcolx, link.url_or_path)
    for (row, column), note in sorted(source.cell_note_map.items()):
        sheet.add_cell_note("Comment", row, column, note.text)


def read_xls(data: bytes, name: str) -> Document:
    book = Workbook(name)
    with olefile.OleFileIO(io.BytesIO(data)) as storage:
        stream = storage.openstream("Workbook" if storage.exists("Workbook") else "Book").read()
        book.omissions.has_macros = storage.exists("_VBA_PROJECT_CUR")
    _look_over(stream, name, book.omissions)
    opened = xlrd.open_workbook(file_contents=stream, logfile=io.StringIO(), formatting_info=True, ragged_rows=True)
    fonts = {
        number: font_of(font.name, bool(font.struck_out), {1: True, 2: False}.get(font.escapement))
        for number, font in enumerate(opened.font_list)
    }
    # xlrd gives a dollar sign to the built-in formats of currency, which show that of the user's own country.
    defined = {key: one.format_str for key, one in opened.format_map.items() if one.format_str}
    codes = BUILT_IN | {
        key: code for key, code in defined.items() if code != xlrd.formatting.std_format_strings.get(key)
    }
    styles = {
        number: CellStyle(
            NumberFormat(codes.get(one.format_key, ""), is_1904=bool(opened.datemode)), fonts.get(one.font_index, PLAIN)
        )
        for number, one in enumerate(opened.xf_list)
    }
    for source in opened.sheets():
        sheet = book.add_sheet(source.name, is_hidden=bool(source.visibility))
        for row in range(source.nrows):
            for column in range(source.row_len(row)):
                if (value := _value(source, row, column, fonts)) != "":
                    style = styles.get(source.cell_xf_index(row, column), GENERAL)
                    sheet.put(row, column, style.written(value, book.omissions), is_struck=style.strikes_all(value))
        _read_layout(source, sheet)
    return book.document()
