"""Each reader's time and memory on a file of a usual size, and on one ten times as large.

python benchmarks/readers.py [--beside CHECKOUT] [KIND...]

CHECKOUT is another version's source, such as the last release's. Its dependencies must be installed too.
A reader is linear if its growth is about 10. To measure another kind of file, add its writer to `KINDS`.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable
from email.message import EmailMessage
from pathlib import Path
from textwrap import wrap

from common import ROOT, row, scratch
from support import office
from support.compound_file import compound_file, outlook_item
from support.documents import filler, write_pdf

TIMEOUT_S = 90
# Runs in each version's own process. A small file of the same kind comes first, so that imports are not timed.
MEASURE = """
import json, sys, time
from pathlib import Path
from inglenook.base.errors import UserError
from inglenook.documents.extract import read_document

def read(path):
    began = time.process_time()
    try:
        read_document(Path(path))
    except UserError:
        return time.process_time() - began, True
    return time.process_time() - began, False

read(sys.argv[1])
readings = [read(sys.argv[2])]
while len(readings) < 3 and readings[0][0] < 0.3:
    readings.append(read(sys.argv[2]))
status = Path("/proc/self/status")
peak_kib = status.exists() and int(status.read_text().partition("VmHWM:")[2].split()[0])
print(json.dumps([*min(readings), peak_kib // 1024]))
"""


def word(path: Path, paragraphs: int) -> None:
    runs = '<w:r><w:t>{}</w:t><w:sym w:font="Symbol" w:char="F06D"/></w:r><w:r><w:rPr><w:b/></w:rPr><w:t>g</w:t></w:r>'
    office.write_word(path, "".join(f"<w:p>{runs.format(filler(at, 3))}</w:p>" for at in range(paragraphs)))


def word_table(path: Path, rows: int) -> None:
    cells = "<w:tc><w:p><w:r><w:t>{0}</w:t></w:r></w:p></w:tc>" * 5
    office.write_word(path, f"<w:tbl>{''.join(f'<w:tr>{cells.format(at)}</w:tr>' for at in range(rows))}</w:tbl>")


def rtf(path: Path, paragraphs: int) -> None:
    body = "".join(rf"\pard\plain {filler(at, 3)} {{\b 5}}{{\v hidden}}\par " for at in range(paragraphs))
    path.write_text(rf"{{\rtf1\ansi {body}}}")


def open_document(path: Path, paragraphs: int) -> None:
    body = "".join(f"<text:p>{filler(at, 3)} <text:span>5</text:span></text:p>" for at in range(paragraphs))
    office.write_open_document(path, "text", body)


def slides(path: Path, count: int) -> None:
    def shapes(slide: int) -> str:
        return "".join(office.text_box(filler(slide + at, 1), at % 2 * 12, at // 2 * 3, 10, 2) for at in range(8))

    office.write_pptx(path, *map(shapes, range(count)))


def workbook(path: Path, rows: int) -> None:
    cells = '<c t="s"><v>{0}</v></c>' * 4 + '<c s="2"><v>{0}.5</v></c>' * 2 + '<c s="3"><v>45000</v></c>'
    cells += "<c><v>{0}</v></c>" * 3
    body = "".join(f"<row>{cells.format(at)}</row>" for at in range(rows))
    strings = [f"<t>Order {at}</t>" for at in range(rows)]
    office.write_xlsx(path, body, strings=strings, formats=["$#,##0.00", "d/m/yy"])


def binary_workbook(path: Path, rows: int) -> None:
    def records(at: int) -> list[tuple[int, bytes]]:
        cells = ((2, column.to_bytes(8, "little") + (at << 2 | 2).to_bytes(4, "little")) for column in range(10))
        return [(0, at.to_bytes(17, "little")), *cells]

    office.write_xlsb(path, [record for at in range(rows) for record in records(at)])


def old_workbook(path: Path, rows: int) -> None:
    office.write_xls(path, [[at + 0.5] * 10 for at in range(rows)])


def open_workbook(path: Path, rows: int) -> None:
    cell = (
        '<table:table-cell office:value-type="float" office:value="{0}.5"><text:p>{0},50 €</text:p></table:table-cell>'
    )
    office.write_ods(path, "".join(f"<table:table-row>{cell.format(at) * 10}</table:table-row>" for at in range(rows)))


def page_of(opening: str, repeated: str) -> Callable[[Path, int], object]:
    return lambda path, count: path.write_text(opening + repeated * count)


def mail(path: Path, parts: int) -> None:
    message = EmailMessage()
    for at in range(parts):
        message.add_attachment(filler(at, 100), disposition="inline")
    path.write_bytes(message.as_bytes())


def outlook(path: Path, sentences: int) -> None:
    text = filler(0, sentences)
    path.write_bytes(compound_file(outlook_item(32, {0x1000: text, 0x1013: text.replace(". ", ".<p>").encode()})))


def notebook(path: Path, cells: int) -> None:
    path.write_text(json.dumps({"cells": [{"cell_type": "code", "source": filler(at, 3)} for at in range(cells)]}))


def legacy_text(path: Path, lines: int) -> None:
    path.write_text("Сегодня хорошая погода, и мы пойдём гулять в парк.\n" * lines, "cp1251")


def pdf_prose(path: Path, pages: int) -> None:
    write_pdf(path, *(filler(at, 60) for at in range(pages)))


def pdf_columns(path: Path, pages: int) -> None:
    """Two columns, with each line's words kerned apart as TeX does."""

    def page(seed: int) -> bytes:
        lines = [b"[(%s)] TJ T*" % line.replace(" ", ") -300 (").encode() for line in wrap(filler(seed, 110), 48)]
        columns = (
            b"BT /F1 10 Tf 12 TL %d 740 Td %s ET" % (60 + 256 * at, b" ".join(lines[at * 54 :][:54])) for at in (0, 1)
        )
        return b" ".join(columns)

    write_pdf(path, *map(page, range(pages)))


def pdf_statement(path: Path, pages: int) -> None:
    """A ruled table of 40 rows and 5 columns on each page, drawn cell by cell."""

    def page(seed: int) -> bytes:
        drawn = []
        for at in range(40):
            cells = (
                f"{at} May",
                filler(seed + at, 1)[:24],
                *("" if at % 2 == odd else f"{at}.50" for odd in (0, 1)),
                "99.00",
            )
            for left, right, cell in zip((50, 120, 300, 380, 460), (120, 300, 380, 460, 540), cells, strict=True):
                drawn.append(b"%d %d %d 16 re S" % (left, 730 - 16 * at, right - left))
                drawn.append(b"BT /F1 10 Tf %d %d Td (%s) Tj ET" % (left + 4, 735 - 16 * at, cell.encode()))
        return b" ".join(drawn)

    write_pdf(path, *map(page, range(pages)))


# By kind: the file's ending, its writer, the usual size, and the unit of that size.
KINDS: dict[str, tuple[str, Callable[[Path, int], object], int, str]] = {
    "pdf": ("pdf", pdf_prose, 40, "pages"),
    "pdf-columns": ("pdf", pdf_columns, 20, "pages"),
    "pdf-tables": ("pdf", pdf_statement, 10, "pages"),
    "word": ("docx", word, 1_000, "paragraphs"),
    "word-table": ("docx", word_table, 500, "rows"),
    "rtf": ("rtf", rtf, 1_000, "paragraphs"),
    "odt": ("odt", open_document, 1_000, "paragraphs"),
    "slides": ("pptx", slides, 50, "slides"),
    "xlsx": ("xlsx", workbook, 10_000, "rows of 10"),
    "xlsb": ("xlsb", binary_workbook, 3_000, "rows of 10"),
    "xls": ("xls", old_workbook, 3_000, "rows of 10"),
    "ods": ("ods", open_workbook, 2_000, "rows of 10"),
    "html-list": ("html", page_of("<ol>", "<li>An item</li>"), 1_500, "items"),
    "html-table": ("html", page_of("<table>", f"<tr>{'<td>1,234</td>' * 5}</tr>"), 1_000, "rows"),
    "html-unclosed": ("html", page_of("", "<div><font size=2>Some text<p>More"), 600, "blocks"),
    "html-huge-table": ("html", page_of("<table>", f"<tr>{'<td>1,234,567</td>' * 5}</tr>"), 54_000, "rows"),
    "mail": ("eml", mail, 20, "parts"),
    "outlook": ("msg", outlook, 2_000, "sentences"),
    "notebook": ("ipynb", notebook, 1_000, "cells"),
    "text": ("txt", legacy_text, 5_000, "lines"),
}


def measure(checkout: Path, small: Path, file: Path) -> tuple[float | None, str]:
    """Return the CPU seconds of a reading that succeeded, and the words for its result."""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(str(checkout / top) for top in ("desktop", "resources"))}
    command = [sys.executable, "-c", MEASURE, str(small), str(file)]
    try:
        output = subprocess.run(command, env=environment, capture_output=True, check=True, timeout=TIMEOUT_S).stdout
    except subprocess.TimeoutExpired:
        return None, f"over {TIMEOUT_S} s"
    seconds, is_refused, peak_mib = json.loads(output)
    if is_refused:
        return None, f"refused in {seconds:.2f} s"
    return seconds, f"{seconds:.3f} s" + (f", {peak_mib} MiB" if peak_mib else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT")
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=", ".join(KINDS))
    options = parser.parse_args()
    headings = ["Kind", "Usual size", "Usual", "Ten times", "Growth"]
    headings += ["Other version, usual", "Ten times"] if options.beside else []
    row(*headings)
    row(*["---"] * len(headings))
    for kind in options.kinds or KINDS:
        ending, write, size, unit = KINDS[kind]
        with scratch() as folder:
            small, *files = (folder / f"{count}.{ending}" for count in (2, size, 10 * size))
            for file in (small, *files):
                write(file, int(file.stem))
            (usual, usual_text), (large, large_text) = (measure(ROOT, small, file) for file in files)
            others = [measure(options.beside, small, file)[1] for file in files] if options.beside else []
        row(
            kind, f"{size:,} {unit}", usual_text, large_text, f"{large / usual:.1f}" if usual and large else "", *others
        )


if __name__ == "__main__":
    main()
