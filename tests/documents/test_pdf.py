import re

import numpy as np
import pytest
from PIL import Image

from inglenook.conversation.parts import Passage
from inglenook.documents.cited_page import find_cited_page
from inglenook.documents.images import pixels
from inglenook.documents.layout.hyphens import BREAK, with_hyphens_settled
from inglenook.documents.readers.pdf.reader import read_pdf
from support.documents import SAMPLES, filler
from support.pdfs import HEIGHT, WIDTH, Page, width_of, write_pages

STATEMENT = """| Date | Details | Paid out | Paid in | Balance |
| --- | --- | --- | --- | --- |
| 3 May | Direct debit to the Harbour Electricity Company for April | 120.00 |  | 880.00 |
|  | Card payment | 4.50 |  | 875.50 |
| 4 May | Salary |  | 1,200.00 | 2,075.50 |"""


def read(path):
    return read_pdf(path.read_bytes(), path.name)


def text_of(tmp_path, page):
    return read(write_pages(tmp_path / "a.pdf", page)).pages[0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("pdf-empty-cells.pdf", "| 03 May | Harbour Ltd | 120.00 |  |\n| 04 May | Orchard Ltd |  | 120.00 |"),
        ("pdf-columns-by-row.pdf", "every\nisland before it turns for home.\n\nBicycles travel free on weekdays\nbut"),
        ("pdf-line-end-hyphen.pdf", "KX-4471, before the trial. Cure it for 10-15 minutes. Write to help@north-quay."),
        ("pdf-line-end-hyphen.pdf", "well-known"),
        ("pdf-two-columns-tex.pdf", "The correlation was −0.94 at 10^−3 mol of H_2O"),
        ("pdf-two-columns-tex.pdf", "| North | −1.5 |  |\n| South |  | 2.25 |"),
        ("pdf-two-columns-tex.pdf", "| Hull | 5 |  | 7 | 8 |"),
        ("pdf-two-columns-tex.pdf", "• First item"),
        ("pdf-statement.pdf", "| Clause 1: the tenant shall keep the premises in good order and repair any damage"),
    ],
)
def test_a_pdf_reads_as_it_looks(name, expected):
    document = read(SAMPLES / name)
    assert expected in "\n".join(document.pages)
    assert document.left_out == document.scans == ()


def test_a_paper_is_read_column_by_column_with_its_broken_words_whole():
    text = "\n".join(read(SAMPLES / "pdf-two-columns-tex.pdf").pages)
    marks = "ONE TWO THREE FOUR FIVE SIX SEVEN EIGHT NINE TEN END"
    assert " ".join(re.findall(r"\b[A-Z]{3,5}\b(?<!THIRD)", text)) == marks
    assert set(re.findall(r"\w+-\w+", text)) == {"well-known"}


def test_a_statement_has_the_same_rows_with_a_grid_with_rules_and_with_neither():
    pages = read(SAMPLES / "pdf-statement.pdf").pages
    assert pages[0].count(STATEMENT) == 3
    assert re.findall(r"P(\d+) The", "".join(pages)) == [str(number) for number in range(22)]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("inter~national, and international again", "international"),
        ("long~term, and long-term again", "long-term"),
        ("they re~sign it. Some resign.", "re-sign"),
        ("Anglo~Saxon", "Anglo-Saxon"),
        ("har~bour", "har-bour"),
        ("har~bour, in a text that breaks words: bre~aks wor~ds", "harbour"),
    ],
)
def test_a_hyphen_at_the_end_of_a_line_goes_only_where_the_document_shows_that_it_may(written, expected):
    assert expected in re.findall(r"[\w-]+", with_hyphens_settled([written.replace("~", BREAK)])[0])[:2]


def test_japanese_that_runs_down_the_page_is_read_from_the_right(tmp_path):
    page = Page()
    for column, line in enumerate(("図書館は毎日", "夕方まで開く")):
        for at, letter in enumerate(line):
            page.text(300 - 18 * column, 100 + 10 * at, letter)
    assert text_of(tmp_path, page).split() == ["図書館は毎日", "夕方まで開く"]


def test_a_turned_header_stays_in_its_column(tmp_path):
    page = Page()
    for column, cells in enumerate((("Name", "Ann", "Bo"), ("Swims", "x", ""), ("Rows", "", "x"))):
        for row, cell in enumerate(cells):
            page.box(100 + 30 * column, 100 + 40 * row, 30, 40)
            page.text(
                104 + 30 * column + 10 * (row < column), 135 + 40 * row, cell, angle=90 * (not row and column > 0)
            )
    page.text(100, 300, filler(1, 1))
    assert "| Name | Swims | Rows |\n| --- | --- | --- |\n| Ann | x |  |\n| Bo |  | x |" in text_of(tmp_path, page)


@pytest.mark.parametrize("name", ["scan-in-form.pdf", "pdf-scan-long-stamp.pdf", "pdf-no-tounicode.pdf"])
def test_a_stamped_scan_and_garbled_text_are_left_to_ocr(name):
    document = read(SAMPLES / name)
    assert document.scans == (1,)
    assert document.pages[0].isprintable()


def test_a_scan_that_has_its_text_already_is_not_read_again(tmp_path):
    page = Page()
    page.picture(Image.new("L", (8, 8), 250))
    page.text(100, 300, "Paid in full", mode=3)
    document = read(write_pages(tmp_path / "a.pdf", page))
    assert (document.pages, document.scans) == (("Paid in full",), ())


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
def test_a_quotation_is_lit_in_its_own_column_however_the_page_is_stored(tmp_path, turn):
    page = Page(turn, turn)
    for at in range(6):
        page.text(50, 100 + 13 * at, f"on the left the line goes on, number {at}")
        page.text(320, 100 + 13 * at, f"on the right the line goes on, number {at}")
    path = write_pages(tmp_path / "a.pdf", page)
    quoted = "right the line goes on, number 2 on the right the line goes on, number 3"
    width, height, rows = pixels(find_cited_page(path, Passage("a.pdf", str(path), quoted, 1, "page"), False).picture)
    red, _, blue = np.frombuffer(rows, np.uint8).reshape(height, width, 3).transpose(2, 0, 1)
    ys, xs = np.nonzero((red > 240) & (blue < 190))
    box = xs.min() * WIDTH / width, ys.min() * HEIGHT / height, xs.max() * WIDTH / width, ys.max() * HEIGHT / height
    assert box == pytest.approx((320, 118, 320 + width_of("on the right the line goes on, number 3"), 141), abs=3)
