import threading

import pytest
from PySide6.QtCore import QMimeData, QUrl
from PySide6.QtWidgets import QApplication, QFileDialog, QPlainTextEdit

from inglenook.app.runtime import chat_models
from inglenook.ui.chat.parts.rows import RowsView
from support.documents import SAMPLES, write_texts
from support.scripted_reader import ScriptedReader


@pytest.fixture
def reader(scripted):
    scripted.routes = {"/v1/models": {"data": [{"id": "scripted", "max_model_len": 4096}]}}
    return ScriptedReader(scripted)


def drop(user, path):
    dropped = QMimeData()
    dropped.setUrls([QUrl.fromLocalFile(str(path))])
    user.chat.attach(dropped)
    user.until(lambda: not user.chat.composer.attachments.reading)


def test_a_query_shows_its_rows_and_columns_and_one_click_searches_instead(reader, user):
    reader.queries = ["SELECT region, count(*) AS n FROM orders GROUP BY 1 ORDER BY 1 DESC LIMIT 2"]
    drop(user, SAMPLES / "orders-600.csv")
    user.ask("How many are from the West?")
    assert user.sees("Queried all 600 rows of orders-600.csv.")
    assert user.sees(reader.queries[0])
    user.click("Copy the rows")
    assert QApplication.clipboard().text().startswith("region\tn\nWest\t151\nSouth\t")
    user.click("Columns")
    assert "net_eur: numbers" in user.dialog.findChild(QPlainTextEdit).toPlainText()
    user.dialog.accept()
    user.click("Search instead")
    user.until_seen("so it was searched")
    assert len(user.session.turns[-1].versions) == 2


def test_a_long_reading_says_its_time_and_waits_for_the_choice(reader, user, monkeypatch):
    monkeypatch.setattr(chat_models, "_REMOTE_PREFILL_TPS", 30)
    reader.action = "summary"
    reader_may_go_on = threading.Event()
    reader.before_note = lambda: len(reader.asked("notes")) == 2 and reader_may_go_on.wait(60)
    drop(user, SAMPLES / "handbook-40-pages.pdf")
    user.send("Summarise this")
    user.until_seen("Reading all of handbook-40-pages.pdf takes about")
    user.click("Read it all")
    user.until(lambda: user.sees("Reading part 2 of") and user.sees("left"))
    reader_may_go_on.set()
    user.until_seen("Read all of handbook-40-pages.pdf")
    user.click("Notes")
    assert "west hall" in user.dialog.findChild(QPlainTextEdit).toPlainText()


def test_a_dropped_folder_is_asked_at_once_and_its_table_has_sources_and_is_saved(reader, user, tmp_path):
    texts = {f"{number}.txt": f"Name: =cmd{number}\nTotal: €{number}.50" for number in range(1, 4)}
    reader.action, reader.columns = "All items", ("name", "total")
    drop(user, write_texts(tmp_path / "Invoices", texts))
    user.ask("Each invoice's name and total")
    assert user.sees("Asked each of 3 files.")
    files, sums = user.window.findChildren(RowsView)[:2]
    assert sums.model().index(0, 0).data() == "7.5"
    files.activated.emit(files.model().index(1, 2))
    user.until(lambda: user.dialog and "Total: €2.50" in user.dialog.text.toPlainText())
    user.dialog.accept()
    user.click("Save as CSV")
    user.until(lambda: isinstance(user.dialog, QFileDialog))
    user.dialog.selectFile(str(saved := tmp_path / "saved.csv"))
    user.dialog.accept()
    user.until(saved.exists)
    assert saved.read_text("utf-8-sig").splitlines()[:2] == ["File,name,total", "1.txt,'=cmd1,€1.50"]
