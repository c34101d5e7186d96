import sys
from itertools import groupby

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog, QPlainTextEdit, QTreeWidget

from inglenook.chats.tree import Chat, StoredMessage
from inglenook.conversation.parts import Passage, SourcesPart, TextPart
from inglenook.documents.extract import read_document
from inglenook.ui.documents.cited_page import CitedPageSheet
from inglenook.ui.widgets.controls import Choice
from support.documents import FACT, SAMPLES, write_manual, write_pdf, write_scan, write_texts
from support.office import write_open_document
from support.tooling import Rounds

NAME = "Harbour & quay" if sys.platform == "win32" else "Harbour & <b>"  # Windows forbids the brackets


@pytest.fixture
def folder(tmp_path):
    made = write_texts(tmp_path / NAME, {"ferry.txt": "The ferry leaves at 7:40.", "cut.pdf": "%PDF-1.4"})
    write_manual(made / "manual.pdf")
    return made


def test_a_folder_is_added_and_asked_about_and_a_source_opens_its_page(user, folder):
    user.click("Documents")
    user.click("Add a folder")
    user.until(lambda: isinstance(user.dialog, QFileDialog))
    user.dialog.setDirectory(str(folder))
    user.dialog.accept()
    user.until_seen("2 files · 301 passages")
    user.click("1 skipped")
    assert "cut.pdf is damaged" in user.dialog.findChild(QPlainTextEdit).toPlainText()
    user.dialog.accept()
    user.click(f"Ask about {folder.name}")
    user.ask("Where is the spare key to the boathouse?")
    assert user.sees(f"Searched “{folder.name}” and found 1 passage.")
    user.click("Source 1: manual.pdf, page 250")
    user.until(lambda: user.dialog.picture)
    assert "green anchor" in " ".join(user.dialog.picture.accessibleDescription().split())
    user.dialog.accept()

    (folder / "manual.pdf").unlink()
    user.click("Source 1: manual.pdf, page 250")
    user.until_seen("moved or deleted")
    assert FACT in " ".join(user.dialog.text.toPlainText().split())


def test_a_weak_guess_of_an_encoding_is_put_to_the_user_and_can_be_changed_on_the_chip(user):
    attachments = user.chat.composer.attachments
    attachments.take_file(SAMPLES / "cp1252-pound.csv")
    user.until(lambda: user.dialog)
    user.click("Cancel", user.dialog)
    assert not (attachments.reading or user.session.chat.draft.attached)

    attachments.take_file(SAMPLES / "cp1252-pound.csv")
    user.until(lambda: user.dialog)
    assert attachments.reading
    readings = user.dialog.findChild(QTreeWidget)
    assert "£25" in readings.topLevelItem(0).text(0)
    assert "Ł25" in readings.topLevelItem(1).text(0)
    readings.setCurrentItem(readings.topLevelItem(1))
    user.click("Attach", user.dialog)
    user.until(lambda: attachments.findChild(Choice))
    assert "Ł25" in user.session.chat.draft.attachments[0].text
    encoding = attachments.findChild(Choice)
    assert encoding.currentText() == "Central European (Windows-1250)"
    encoding.select("cp1252")
    encoding.activated.emit(encoding.currentIndex())
    user.until(lambda: "£25" in user.session.chat.draft.attachments[0].text)
    assert len(user.session.chat.draft.attachments) == 1
    user.chat.composer.attachments.take_file(SAMPLES / "letter.docx")
    user.until_seen("1 picture is left out.")


def view(user, passage, wording=""):
    return CitedPageSheet(user.window, passage, [], user.app.scans, user.state.jobs, wording)


def test_the_viewer_turns_a_pdfs_pages_and_comes_back_to_the_passage(user, tmp_path):
    path = write_pdf(tmp_path / "guide.pdf", "One.", FACT, "Three.", "Four.")
    sheet = view(user, Passage(path.name, str(path), FACT, 2, "page"))
    user.until_seen("2 of 4")
    cited = sheet.picture.image
    user.click("Next page")
    user.press("Right")
    user.until_seen("guide.pdf, page 4")
    assert sheet.picture.image != cited
    assert not user.buttons("Next page")
    user.click("Back to the passage")
    assert (sheet.picture.image, user.sees("2 of 4")) == (cited, True)


def test_a_sheets_passage_is_a_table_and_its_other_sheets_can_be_turned_to(user, tmp_path):
    sheets = {"Stock": [("Depot", "Item"), ("Leith", "Rope | 10 m"), ("Oban", "Anchor")], "People": [["Crew"], ["Ada"]]}
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
    row = "<table:table-row>{}</table:table-row>".format
    tables = (
        f'<table:table table:name="{name}">{"".join(row("".join(map(cell, cells))) for cells in rows)}</table:table>'
        for name, rows in sheets.items()
    )
    path = write_open_document(tmp_path / "stock.ods", "spreadsheet", "".join(tables))
    passage = Passage(path.name, str(path), read_document(path).pages[0], 1, "sheet")
    table = view(user, passage, "Oban | Anchor").table

    def cells():
        rows = [[table.item(row, at) for at in range(table.columnCount())] for row in range(table.rowCount())]
        titles = [table.horizontalHeaderItem(at).text() for at in range(table.columnCount())]
        marked = [row[0].text() for row in rows if row[0].background().style() != Qt.BrushStyle.NoBrush]
        return titles, [[cell.text() for cell in row] for row in rows], marked

    user.until_seen("1 of 2")
    assert table.isVisible()
    assert cells() == (["Depot", "Item"], [["Leith", "Rope | 10 m"], ["Oban", "Anchor"]], ["Oban"])
    user.click("Next page")
    user.until_seen("stock.ods, sheet 2")
    assert cells() == (["Crew"], [["Ada"]], [])


def test_an_attached_scan_shows_its_progress_and_then_that_ocr_read_it(user, tmp_path):
    path = write_scan(tmp_path / "scan.pdf", "Anchor", "Bridge")
    user.chat.composer.attachments.take_file(path)
    user.until_seen("Reading scanned page 1 of 2")
    user.until_seen("Read by OCR")
    (file,) = user.session.chat.draft.attachments
    assert ("Bridge" in file.text, file.scans, file.left_out) == (True, (), ())
    sheet = view(user, Passage(path.name, str(path), "Bridge", 2, "page"))
    user.until_seen("as OCR read it")
    assert sheet.picture


def click_on(text_view, text):
    cursor = text_view.document().find(text)
    cursor.setPosition(cursor.selectionStart() + 1)
    QTest.mouseClick(text_view.viewport(), Qt.MouseButton.LeftButton, pos=text_view.cursorRect(cursor).center())


def test_a_citation_is_mended_and_opens_its_page_and_an_invented_quotation_is_marked(user, scripted, tmp_path):
    invented = "The key is hidden in the red shed by the gate."
    scripted.script = Rounds(written := f'"{FACT}" (page 1)\n\nPage 1 adds: "{invented}" Try `keys[1]`.')
    user.chat.composer.attachments.take_file(write_pdf(tmp_path / "rules.pdf", "Welcome.", f"Sign in. {FACT}"))
    user.until(lambda: user.session.chat.draft.attachments)
    assert user.ask("Where?") == f'"{FACT}" [1] (page 2)\nPage 1 adds: "{invented}" [?] Try keys[1].'
    assert user.sees(f"No source has these exact words: “{invented}”")
    (text,) = user.views[-1].parts.texts
    (chip,) = user.buttons("Source 1: rules.pdf, page 2")
    assert chip.mapTo(user.window, QPoint()).y() >= text.mapTo(user.window, text.rect().bottomLeft()).y()
    click_on(text, "[1].")
    assert not user.dialog
    click_on(text, "[1] (")
    user.until(lambda: user.dialog and user.dialog.picture)
    assert user.dialog.windowTitle() == "rules.pdf, page 2"
    user.dialog.accept()
    user.click("1 correction")
    assert user.dialog.findChild(QPlainTextEdit).toPlainText() == written


def test_a_reply_that_quotes_nothing_opens_its_page_at_the_lines_of_its_figures(user, scripted, tmp_path):
    lines = b"Pay by 8 November 2026", b"Ash oars, varnished", b"Delivery to the quay", b"Total due 1,957.80"
    page = b"BT /F1 12 Tf 30 TL 50 700 Td %s ET" % b" ".join(b"(%s) Tj T*" % line for line in lines)
    scripted.script = Rounds("You owe 1,957.80, by 8 November 2026.")
    user.chat.composer.attachments.take_file(write_pdf(tmp_path / "bill.pdf", page))
    user.until(lambda: user.session.chat.draft.attachments)
    user.ask("How much?")
    user.click("Source 1: bill.pdf, page 1")
    user.until(lambda: user.dialog and user.dialog.picture)
    image = user.dialog.picture.image
    is_lit = [
        any((colour := image.pixelColor(x, y)).red() - colour.blue() > 40 for x in range(0, image.width() // 3, 4))
        for y in range(image.height() // 3)
    ]
    assert sum(lit for lit, _ in groupby(is_lit)) == 2


def test_in_a_stored_chat_whose_numbers_restart_each_opens_its_own_turns_source(user):
    chat = user.app.chats.create(Chat("Old"))
    parent = None
    for turn in "ab":
        passages = tuple(Passage(f"{turn}{number}.txt", "", "Text.") for number in (1, 2, 3))
        for role, parts in (("user", (TextPart("Why?"),)), ("assistant", (SourcesPart(passages), TextPart("So [2].")))):
            parent = user.app.store.add(chat.id, StoredMessage(role, parts, parent_id=parent)).id
    user.session.open(chat.id)
    user.until(lambda: user.texts == ["Why?", "So [2]."] * 2)
    user.settle()
    for turn, shown in zip("ab", user.views[1::2], strict=True):
        click_on(shown.parts.texts[0], "[2]")
        assert user.dialog.windowTitle() == f"{turn}2.txt"
        user.dialog.accept()
    assert not user.buttons("Source 3: a3.txt")
    user.click("2 more sources")
    user.until(lambda: user.buttons("Source 3: a3.txt"))
