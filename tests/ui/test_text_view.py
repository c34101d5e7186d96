import csv
import io
import random
import re

import pytest
from hypothesis import given, settings
from PySide6.QtCore import QObject, QRect, QUrl
from PySide6.QtGui import QDesktopServices, QImage, QPainter
from PySide6.QtWidgets import QApplication, QToolButton

from inglenook.markup.blocks import CodeLine
from inglenook.markup.stream import Markdown
from inglenook.ui.jobs import Jobs
from inglenook.ui.text.pictures import Pictures
from inglenook.ui.text.view import TextView
from inglenook.ui.widgets import theme
from support.replies import replies

IMAGE = "\ufffc"
PIECES = [
    "# Title\n", "plain **bold** and `code` 🦉\n", "\n", "\n", "- one\n  - two\n", "1. first\n2. second\n", "> quote\n",
    "| a | b |\n|---|--:|\n| 1 | 2 |\n| 3 | 4 |\n", "```python\nx = 'a'\n\ny = 2\n```\n", "---\n", "مرحبا بالعالم\n",
    "````\n```\ninner\n```\n````\n", "[link](https://example.com) <b>\n",
]  # fmt: skip


@pytest.fixture
def view(qtbot):
    theme.apply("light")
    owner = QObject()
    jobs = Jobs(owner, pytest.fail)
    pictures = Pictures(owner, jobs)

    def view():
        qtbot.addWidget(made := TextView("Text", pictures))
        made.resize(500, 100)
        made.show()
        return made

    yield view
    jobs.close()


@pytest.mark.parametrize("seed", range(25))
def test_streamed_text_is_drawn_as_it_would_be_at_once(view, qtbot, seed):
    dice = random.Random(seed)
    text, streamed, whole = "".join(dice.choices(PIECES, k=8)), view(), view()
    at = 0
    while at < len(text):
        streamed.show_markdown(text[: (at := at + dice.choice((1, 1, 3, 17)))])
    whole.show_markdown(text)
    qtbot.waitUntil(lambda: streamed.is_drawn and whole.is_drawn, timeout=60_000)
    if focused := QApplication.focusWidget():
        focused.clearFocus()
    assert streamed.toPlainText() == whole.toPlainText()
    assert streamed.grab().toImage() == whole.grab().toImage()


def test_prices_stay_text_and_formulas_are_typeset_and_copy_as_tex(view, qtbot):
    made = view()
    made.show_markdown("Tea is $3, cake is $12, and $x^2$ is a square.\n\n\\[ \\frac{a_1}{b_2} \\]\n\nand \\( n^3 \\)")
    typeset = f"Tea is $3, cake is $12, and {IMAGE} is a square.\n{IMAGE}\nand {IMAGE}"
    qtbot.waitUntil(lambda: made.toPlainText() == typeset, timeout=60_000)
    made.selectAll()
    assert "and $x^2$ is a square.\n$$" in made.createMimeDataFromSelection().text()


def test_a_selection_runs_across_paragraphs_lists_tables_and_code(view):
    made = view()
    made.show_markdown("One\n\n1. two\n\n| a | b |\n|-|-|\n| c | d |\n\n```\nx\n\ny\n```\nEnd")
    made.selectAll()
    assert made.createMimeDataFromSelection().text() == "One\n1. two\na\tb\nc\td\nx\n\ny\nEnd"


def pasted_into_a_spreadsheet(made):
    return list(csv.reader(io.StringIO(copied(made), newline=""), "excel-tab"))


def test_a_copied_table_keeps_its_rows_and_holds_no_formula(view):
    kept = ['"Open', 'a "b"', "-5", "+1,234.5", "-3.2e-4", "-$5", "-12 %", "-5 °C", "-", "1+1"]
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", '=HYPERLINK("x")', "-1 A1"]
    rows = "".join(f"| {cell} | {cell} |\n" for cell in (*kept, *formulas, "one<br>=2", "one\t=2"))
    made = view()
    made.show_markdown(f"| a | b |\n|-|-|\n{rows}")
    expected = [*kept, *(f"'{cell}" for cell in formulas), "one\n=2", "one\t=2"]
    assert pasted_into_a_spreadsheet(made) == [["a", "b"], *([cell, cell] for cell in expected)]


def test_a_formula_that_is_picked_out_of_one_cell_is_copied_as_it_stands(view):
    made = view()
    made.show_markdown('| Use | For |\n|-|-|\n| =IF(A1="",0,1) | blanks |')
    made.setTextCursor(made.document().find('=IF(A1="",0,1)'))
    assert made.createMimeDataFromSelection().text() == '=IF(A1="",0,1)'


def test_only_web_links_open_and_no_image_is_loaded(view, monkeypatch):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(url.toString()))
    made = view()
    made.show_markdown("![cat](https://example.com/cat.png)")
    assert IMAGE not in made.toPlainText() and not opened
    for address in ("file:///notes.txt", "mailto:a@example.com", "https://example.com/a"):
        made.anchorClicked.emit(QUrl(address))
    assert opened == ["https://example.com/a"]


def until_drawn(qtbot, made):
    qtbot.waitUntil(lambda: made.is_drawn, timeout=60_000)


def copied(made):
    made.selectAll()
    return made.createMimeDataFromSelection().text()


def test_every_word_of_a_reply_is_drawn(view, qtbot, monkeypatch):
    monkeypatch.setattr("inglenook.ui.text.formulas.typeset", lambda *_, **__: None)
    made = view()

    @settings(max_examples=150, derandomize=True, deadline=None)
    @given(replies())
    def check(reply):
        made.show_markdown(reply)
        until_drawn(qtbot, made)
        painted = " ".join(block.language or "" for block in Markdown().blocks(reply) if isinstance(block, CodeLine))
        assert set(re.findall(r"w\d+w", made.toPlainText() + painted)) >= set(re.findall(r"w\d+w", reply))

    check()


@pytest.mark.parametrize("text", ["word " * 5000 + "end", "a" * 20_000, "line\n" * 5000 + "end"], ids=range(3))
def test_a_long_reply_comes_in_slices_and_copies_whole_at_any_width(view, qtbot, text):
    made = view()
    made.show_markdown(text)
    assert 0 < len(made.toPlainText()) < len(text)
    until_drawn(qtbot, made)
    assert copied(made) == text
    made.resize(300, made.height())
    until_drawn(qtbot, made)
    assert copied(made) == text


@pytest.mark.parametrize("code", ["f(1, 2);" * 1000 + "\n\nend", "a\n\n\nb" + "\n" * 1000 + "end"], ids=range(2))
def test_a_very_long_line_or_gap_of_code_is_saved_and_copied_as_it_was(view, qtbot, code):
    made = view()
    made.show_markdown(f"```\n{code}\n```")
    until_drawn(qtbot, made)
    with qtbot.waitSignal(made.save_wanted) as saved:
        next(one for one in made.findChildren(QToolButton) if one.accessibleName() == "Save code").click()
    assert (saved.args, copied(made)) == ([code, ""], code)


def test_the_last_of_many_code_blocks_gets_its_buttons_on_coming_into_sight(view, qtbot):
    made = view()
    made.show_markdown("".join(f"```\nx = {number}\n```\n" for number in range(100)))
    until_drawn(qtbot, made)
    before = len(made.findChildren(QToolButton))
    assert sum(one.accessibleName() == "Copy code" for one in made.findChildren(QToolButton)) < 50
    made.grab(QRect(0, made.height() - 60, 500, 60))
    made.grab(QRect(0, made.height() // 2, 500, 60))  # another paint comes before the buttons are made
    qtbot.waitUntil(lambda: len(made.findChildren(QToolButton)) > before)
    copying = (one for one in made.findChildren(QToolButton) if one.accessibleName() == "Copy code")
    max(copying, key=lambda button: button.parent().y()).click()
    assert QApplication.clipboard().text() == "x = 99"


def test_text_after_a_formula_streams_on_once_the_picture_is_in(view, qtbot):
    made = view()
    made.show_markdown("First $a^2$ and $b^2$\n\n- one\n\nlast")
    qtbot.waitUntil(lambda: made.toPlainText().count(IMAGE) == 2, timeout=60_000)
    made.show_markdown("First $a^2$ and $b^2$\n\n- one\n\nlast words")
    assert copied(made) == "First $a^2$ and $b^2$\n• one\nlast words"


def test_a_short_column_beside_long_ones_keeps_its_words_whole(view, qtbot):
    made = view()
    made.resize(70 * made.fontMetrics().horizontalAdvance("n"), 100)
    header = (
        "| Process | Purpose | Number of daughter cells | Nuclei in daughter cells | Chromosomes in daughter cells |"
    )
    made.show_markdown(
        f"{header}\n|-|-|-|-|-|\n| **Meiosis** | Sexual reproduction and the making of gametes | 4 | 4 | 23 |"
    )
    qtbot.waitUntil(lambda: made.is_drawn, timeout=60_000)
    made.grab()
    block = made.document().begin()
    line_starts = []
    while block.isValid():
        layout = block.layout()
        line_starts += [block.text()[layout.lineAt(at).textStart() - 1] for at in range(1, layout.lineCount())]
        block = block.next()
    assert set(line_starts) == {" "}


@pytest.mark.parametrize("tex", ["x", "x^2", "x_g"])
def test_a_formula_stands_on_the_line_of_its_text(view, qtbot, tex):
    made = view()
    made.show_markdown(f"Let ${tex}$")
    qtbot.waitUntil(lambda: IMAGE in made.toPlainText() and made.is_drawn, timeout=60_000)
    image = QImage(200, 60, QImage.Format.Format_ARGB32)
    image.fill(0)
    with QPainter(image) as painter:
        made.document().drawContents(painter)
    layout = made.document().begin().layout()
    line = layout.lineAt(0)
    left = made.cursorRect(made.document().find("Let ")).x()
    inked = [y for y in range(image.height()) for x in range(left, left + 8) if image.pixelColor(x, y).alpha() > 80]
    assert max(inked) + 1 == pytest.approx(layout.position().y() + line.y() + line.ascent(), abs=1.25)
