import os
import subprocess
import sys

import pytest
from PIL import Image, ImageDraw

from inglenook.conversation.parts import Passage
from inglenook.documents.cited_lines import lines_with_figures
from inglenook.documents.document import Document
from inglenook.documents.layout.highlight import PlacedLine, areas_of
from inglenook.documents.ocr import worker
from inglenook.documents.ocr.page import recognise
from inglenook.documents.ocr.results import UNREAD, with_scans_read
from support.documents import SAMPLES

LEFT = "The ferry leaves the quay", "at seven and calls at every", "island before it turns home."
RIGHT = "Bicycles travel free on Monday", "but must be booked one day", "ahead during the summer."


def page_with(*texts):
    page = Image.new("RGB", (860, 240), "white")
    for x, y, text in texts:
        ImageDraw.Draw(page).text((x, y), text, "black", font_size=26)
    return page


def read(name):
    return worker.read(worker.look_at(worker.Scan(SAMPLES / name, name)), 1)


@pytest.mark.parametrize("degrees", [0, 5, 90, 180, 267])
def test_columns_are_kept_apart_however_the_page_lies(degrees):
    lines = [(x, 60 + 36 * at, line) for x, column in ((40, LEFT), (420, RIGHT)) for at, line in enumerate(column)]
    page = page_with(*lines).rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    text, _ = recognise(page, 1)
    assert text.split() == " ".join((*LEFT, *RIGHT)).split()


@pytest.mark.parametrize("has_grid", [False, True])
def test_a_scanned_table_keeps_its_empty_cells_and_a_row_can_be_found_on_it(has_grid):
    rows = ("Item", "Paid out", "Paid in"), ("Rope", "1,000.00", ""), ("Refund", "", "45.50")
    cells = [(60 + 250 * x, 50 + 50 * y, cell) for y, row in enumerate(rows) for x, cell in enumerate(row)]
    page = page_with(*cells)
    for x, y, _ in cells if has_grid else ():
        ImageDraw.Draw(page).rectangle((x - 12, y - 10, x + 238, y + 40), outline="black", width=2)
    text, lines = recognise(page, 1)
    assert text == "| Item | Paid out | Paid in |\n| --- | --- | --- |\n| Rope | 1,000.00 |  |\n| Refund |  | 45.50 |"
    tops = [corners[0][1] * page.height for corners in areas_of("| Refund |  | 45.50 |", lines)]
    assert tops == pytest.approx([150, 150], abs=8)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("scan-in-form.pdf", "PAY 4,200 BY MAY"), ("pdf-scan-long-stamp.pdf", "The deposit is 725 euros.")],
)
def test_the_scan_under_a_stamp_is_read_without_the_stamp(name, expected):
    assert read(name).text == expected


def test_a_script_that_cannot_be_read_is_named():
    page = read("pdf-no-tounicode.pdf")
    assert (page.text.count(UNREAD), page.has_legible_text) == (2, False)
    (note,) = with_scans_read(Document(("",), "page", scans=(1,)), {1: page}).left_out
    assert note.startswith("Some text on page 1 is left out")
    assert "Cyrillic" in note


@pytest.mark.parametrize("script", ["cyrillic", "hebrew"])
def test_letters_that_only_look_latin_are_not_passed_off_as_words(script):
    """The network reads "Касса" as "Kacca", and Hebrew that is turned over as a line of capitals."""
    page = read(f"scan-{script}.png")
    assert UNREAD in page.text
    assert not any(map(str.isalpha, page.text.replace(UNREAD, "")))


def test_vietnamese_is_named_since_its_vowels_get_lost():
    (note,) = with_scans_read(Document(("",), "page", scans=(1,)), {1: read("scan-vietnamese.png")}).left_out
    assert "Vietnamese on page 1" in note


def test_a_reply_that_quotes_nothing_lights_the_lines_of_its_figures():
    texts = "Date: 12 March 2026", "Due: 11 April 2026", "| Pipe | 1 | 99.00 |", "| Total |  | £1,859.00 |", "Thanks"
    lines = [PlacedLine(text, ((0, at), (1, at), (1, at + 1), (0, at + 1))) for at, text in enumerate(texts)]
    passage = Passage("a.pdf", "", "\n".join(texts), 1, "page")
    wording = lines_with_figures(passage, "The total is £1859, due on 11 April 2026 [1]. See page 12.")
    assert [corners[0][1] for corners in areas_of(wording, lines)] == [1, 3]
    assert lines_with_figures(passage, "It is an invoice [1].") == ""


def test_a_blank_page_has_no_text():
    assert recognise(page_with(), 1) == ("", ())


def test_onnxruntime_leaves_no_trace_of_telemetry(tmp_path):
    """It would write a device id and a database of events under the user's home."""
    script = "from inglenook.documents.ocr import model; model.session(model.DETECTOR, 1)"
    unset = ("XDG_", "ORT_", "CI", "GITHUB_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(unset)}
    homes = dict.fromkeys(("HOME", "USERPROFILE", "LOCALAPPDATA", "TMPDIR"), str(tmp_path))
    subprocess.run([sys.executable, "-c", script], env=environment | homes, cwd=tmp_path, check=True)
    assert list(tmp_path.iterdir()) == []
