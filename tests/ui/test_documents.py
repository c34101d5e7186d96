import pytest
from PySide6.QtWidgets import QFileDialog, QPlainTextEdit

from inglenook.ui.widgets.controls import Choice
from support.documents import FACT, SAMPLES, write_manual, write_texts


@pytest.fixture
def folder(tmp_path):
    made = write_texts(tmp_path / "Harbour & <b>", {"ferry.txt": "The ferry leaves at 7:40.", "cut.pdf": "%PDF-1.4"})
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


def test_a_wrong_guess_of_an_encoding_is_shown_and_mended_on_the_chip(user):
    user.chat.composer.attachments.take_file(SAMPLES / "cp1252-pound.csv")
    user.until(lambda: user.chat.composer.attachments.findChild(Choice))
    encoding = user.chat.composer.attachments.findChild(Choice)
    assert encoding.currentText() == "Central European (Windows-1250)"
    encoding.select("cp1252")
    encoding.activated.emit(encoding.currentIndex())
    user.until(lambda: "£25" in user.session.chat.draft.attachments[0].text)
    assert len(user.session.chat.draft.attachments) == 1
    user.chat.composer.attachments.take_file(SAMPLES / "letter.docx")
    user.until_seen("1 picture is left out.")
