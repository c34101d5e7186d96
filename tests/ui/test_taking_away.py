"""Copying a reply, and saving it or its pictures."""

import urllib.request

import docx
import pypdfium2
import pytest
from PIL import Image
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QApplication, QFileDialog, QMenu

REPLY = "Dear **Zoë**, see [this](https://a.invalid/x).\n\n1. one\n2. two\n\n| Name | Sum |\n|-|-|\n| Äpfel | =1+1 |"
IMAGE = "\ufffc"


@pytest.fixture
def answered(user, scripted):
    def answered(reply):
        scripted.say(reply)
        user.ask("Write it.")
        return user.views[-1].parts.texts[0]

    return answered


def save_as(user, path):
    user.until(lambda: isinstance(user.dialog, QFileDialog))
    user.dialog.setDirectory(str(path.parent))
    user.dialog.selectFile(path.name)
    user.dialog.findChild(type(user.chat.chats.search), "fileNameEdit").setText(path.name)
    user.dialog.accept()
    user.until(path.exists)
    return path


def from_menu(user, title, path):
    user.click("More", user.views[-1])
    menu = QApplication.activePopupWidget()
    entry = next(one for inner in menu.findChildren(QMenu) for one in inner.actions() if one.text().startswith(title))
    menu.close()
    entry.trigger()
    return save_as(user, path)


def test_a_copied_reply_is_markdown_for_an_editor_and_formatted_for_a_word_processor(user, answered):
    answered(REPLY)
    user.click("Copy message", user.views[-1])
    copied = QApplication.clipboard().mimeData()
    assert copied.text() == REPLY
    for piece in (
        "<b>Zoë</b>",
        '<a href="https://a.invalid/x">this</a>',
        "<li>one</li>",
        '<td align="left">Äpfel</td>',
    ):
        assert piece in copied.html()
    user.click("Copy message", user.views[0])
    assert not QApplication.clipboard().mimeData().hasHtml()


def test_a_selection_is_formatted_too_and_holds_only_what_is_selected(user, answered):
    text = answered(REPLY)
    shown = text.toPlainText()
    text.select(shown.index("oë"), shown.index("two") + 2)
    user.chat.transcript.selection.copy()
    html = QApplication.clipboard().mimeData().html()
    assert "<p><b>oë</b>, see " in html and "<li>one</li><li>tw</li></ol></body>" in html
    text.select(shown.index("Äpfel"), shown.index("=1") + 1)
    user.chat.transcript.selection.copy()
    html = QApplication.clipboard().mimeData().html()
    assert '<td align="left">Äpfel</td>' in html and "Name" not in html
    text.select(shown.index("two"), shown.index("two") + 2)
    user.chat.transcript.selection.copy()
    assert "<body><p>tw</p></body>" in QApplication.clipboard().mimeData().html()


def test_a_reply_saves_as_word_and_its_table_as_csv(user, answered, tmp_path):
    answered(REPLY)
    document = docx.Document(from_menu(user, "Word", tmp_path / "reply.docx"))
    assert [one.text for one in document.paragraphs[:3]] == ["Dear Zoë, see this.", "one", "two"]
    table = from_menu(user, "CSV", tmp_path / "table.csv")
    assert table.read_bytes() == "Name,Sum\r\nÄpfel,'=1+1\r\n".encode("utf-8-sig")


def test_a_chat_exports_as_pdf_with_its_diagram(user, answered, inglenook, tmp_path):
    answered('Shares:\n\n```mermaid\npie\n"Tea": 3\n```')
    assert "--output chat.pdf" in inglenook("chats", "export", 1, "--format", "pdf", fails=True)
    inglenook("chats", "export", 1, "--format", "pdf", "--output", file := tmp_path / "chat.pdf")
    page = pypdfium2.PdfDocument(file.read_bytes())[0]
    words = page.get_textpage().get_text_range().split()
    assert "Shares:" in words and "You" in words and "pie" not in words
    assert len(list(page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]))) == 1


def test_a_diagram_is_a_picture_with_its_source_a_click_away_and_can_be_saved(user, answered, tmp_path):
    source = "flowchart LR\nA[Mix] --> B[Bake]"
    text = answered(f"```mermaid\n{source}\n```\n\n```python\nx = 1\n```")
    user.until(lambda: text.toPlainText() == f"{IMAGE}\nx = 1")
    user.click("Copy code")
    assert QApplication.clipboard().text() == source
    user.click("Save the picture")
    assert Image.open(save_as(user, tmp_path / "a.png")).width > 200
    user.click("Show the source")
    assert text.toPlainText() == f"{source}\nx = 1"
    user.click("Show the picture")
    assert text.toPlainText() == f"{IMAGE}\nx = 1"


def test_a_broken_diagram_shows_its_source_and_the_reason(user, answered):
    text = answered("```svg\n<svg><g></svg>\n```\nAfter")
    user.until(lambda: "could not be drawn" in text.toPlainText())
    source, reason, after = text.toPlainText().split("\n")
    assert (source, after) == ("<svg><g></svg>", "After")
    assert "mismatched tag" in reason


def test_a_page_opens_in_the_browser_only_on_a_click(user, answered, monkeypatch):
    monkeypatch.setattr(QDesktopServices, "openUrl", (opened := []).append)
    answered("```html\n<h1>Clock</h1>\n```")
    assert opened == []
    user.click("Open in the browser, offline")
    user.until(lambda: opened)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(opened[0].toString()) as page:
        assert b"&lt;h1&gt;Clock" in page.read()


def test_long_code_keeps_its_buttons_in_view_and_its_indent_where_it_wraps(user, answered):
    lines = "".join(f"x{number} = {number}\n" for number in range(150))
    text = answered(f"```python\n{lines}        {'word ' * 60}\n```")
    user.until(lambda: text.is_drawn and not user.buttons("Copy code")[0].visibleRegion().isEmpty())
    assert text.visibleRegion().boundingRect().top() > 1000
    last = text.document().lastBlock().layout()
    assert last.lineAt(1).x() > last.lineAt(0).cursorToX(8)[0]
