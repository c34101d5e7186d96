"""The chat pane, with a scripted server for exact text."""

import json
import threading

import pytest
from PySide6.QtCore import QMimeData, Qt
from PySide6.QtGui import QInputMethodEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QPlainTextEdit

from inglenook.base.errors import UserError
from inglenook.chats.store import ChatStore
from inglenook.chats.tree import Chat, StoredMessage
from inglenook.conversation.parts import FilePart, parts_of
from inglenook.ui.navigation import ModelsTab
from inglenook.ui.window import PAGES
from support.long_chats import own_instructions
from support.serving import chunk


def held(scripted, before, after):
    """The reply pauses between the two texts until the event is set."""
    go_on = threading.Event()
    scripted.script = [chunk(content=before), lambda: go_on.wait(60), chunk(content=after), chunk("stop")]
    return go_on


def stored_chat(home, texts):
    store = ChatStore(home / "chats.db", pytest.fail)
    chat, parent = store.create(Chat()), None
    for number, text in enumerate(texts):
        parent = store.add(
            chat.id, StoredMessage(("user", "assistant")[number % 2], parts_of(text), parent_id=parent)
        ).id
    store.database.close()


def test_every_branch_is_whole_after_a_restart(user, scripted, launch):
    for answer in ("A1", "A2"):
        scripted.say(answer)
        user.ask(f"Q{answer[1]}")
    user.press("Ctrl+E")
    user.type(" edited")
    scripted.say("A2 to the edit")
    user.press("Return")
    user.until_answered()
    go_on = held(scripted, "half", " never")
    user.press("Ctrl+R")
    user.until(lambda: user.texts[-1] == "half")
    user.press("Escape")
    user.until_seen("Stopped.")
    go_on.set()
    user.click("Earlier version", user.views[-1])
    user.until(lambda: user.texts[-1] == "A2 to the edit")

    user = launch()
    user.until(lambda: user.texts == ["Q1", "A1", "Q2 edited", "A2 to the edit"])
    user.press("Ctrl+]")
    user.until(lambda: user.texts[-1] == "half")
    user.click("Earlier version", user.views[2])
    user.until(lambda: user.texts == ["Q1", "A1", "Q2", "A2"])


def test_a_reply_ends_in_its_own_chat_and_leaves_another_draft_alone(user, scripted, launch):
    go_on = held(scripted, "one", " two")
    user.send("In A")
    user.until(lambda: user.texts[-1] == "one")
    user.press("Ctrl+N")
    user.type("draft of B")
    go_on.set()
    user.until(lambda: not user.app.chats.replies())
    user.settle()
    assert (user.texts, user.chat.composer.box.typed) == ([], "draft of B")

    user = launch()
    user.until(lambda: user.chat.composer.box.typed == "draft of B")
    user.press("Ctrl+Tab")
    user.until(lambda: user.texts == ["In A", "one two"])
    assert user.chat.composer.box.typed == ""


def test_delete_outside_the_composer_loses_nothing_without_undo(user):
    user.ask("Keep me")
    for widget in (user.views[0].parts.texts[0], user.views[1].parts.texts[0], user.chat.switcher.choice):
        for key in (Qt.Key.Key_Backspace, Qt.Key.Key_Delete):
            QTest.keyClick(widget, key)
    user.settle()
    assert user.texts == ["Keep me", "Hello."]
    QTest.keyClick(user.chat.chats.list, Qt.Key.Key_Delete)
    user.until(lambda: not user.chat.chats.list.rows)
    user.click("Undo")
    user.until(lambda: user.texts == ["Keep me", "Hello."])


def test_enter_that_confirms_an_input_method_sends_nothing(user, scripted):
    box = user.chat.composer.box
    user.type("A ")
    QApplication.sendEvent(box, QInputMethodEvent("ねこ", []))
    user.press("Return")
    confirmed = QInputMethodEvent()
    confirmed.setCommitString("猫")
    QApplication.sendEvent(box, confirmed)
    user.settle()
    assert (box.typed, scripted.seen) == ("A 猫", [])
    user.press("Shift+Return")
    user.type("b")
    user.press("Return")
    user.until_answered()
    assert scripted.seen[0][0]["messages"][-1]["content"] == "A 猫\nb"


def test_angle_brackets_show_and_copy_unchanged(user, scripted):
    text = "<nods> put List<int> in <your folder>"
    scripted.say(text)
    user.ask(text)
    assert user.texts == [text, text]
    assert user.chat.chats.list.rows[0].title == text
    for view in user.views:
        view.parts.texts[0].selectAll()
        assert view.parts.texts[0].createMimeDataFromSelection().text() == text


def test_code_is_copied_as_it_is(user, scripted):
    code = "grep '\\(cat\\|dog\\)'\n\n\tif a < b && c > d"
    scripted.say(f"Run:\n\n```sh\n{code}\n```\n\nDone.")
    user.ask("How?")
    user.click("Copy code")
    assert QApplication.clipboard().text() == code


def test_reasoning_folds_away_and_opens_on_a_click(user, scripted):
    scripted.say("Four.", reasoning="Two and two.")
    user.ask("2 + 2?")
    view = user.views[-1].parts.views[0]
    assert not view.text.isVisible()
    QTest.mouseClick(view.fold, Qt.MouseButton.LeftButton)
    assert view.text.isVisible() and view.text.toPlainText() == "Two and two."


def test_position_and_selection_hold_while_lines_stream(user, scripted):
    lines = [f"line {number}\n\n" for number in range(400)]
    go_on = held(scripted, "".join(lines[:100]), "".join(lines[100:]))
    user.send("Count")
    user.until(lambda: "line 99" in user.texts[-1])
    user.settle()
    bar, text = user.chat.transcript.verticalScrollBar(), user.views[-1].parts.texts[0]
    assert bar.value() == bar.maximum() > 0
    bar.setValue(300)
    text.select(7, 13)
    go_on.set()
    user.until_answered()
    assert "line 399" in user.texts[-1]
    assert (bar.value(), text.textCursor().selectedText()) == (300, "line 1")
    user.click("Go to the newest message")
    assert bar.value() == bar.maximum()


def test_a_long_chat_builds_only_what_is_near_and_search_jumps_into_it(connected, home, launch):
    stored_chat(home, [f"message {number}{' Zürich' * (number == 41)}" for number in range(2000)])
    user = launch()
    user.until(lambda: user.texts[-1:] == ["message 1999"])
    user.settle()
    built = len(user.views)
    assert built < 40
    user.chat.transcript.verticalScrollBar().setValue(0)
    user.until(lambda: len(user.views) > built)
    user.press("Ctrl+K")
    user.type("zurich")
    user.until(lambda: "Zürich" in user.chat.chats.list.rows[0].detail)
    user.press("Return")
    user.until(
        lambda: any(view.parts.texts[0].extraSelections() and not view.visibleRegion().isEmpty() for view in user.views)
    )
    assert "message 41 Zürich" in user.texts and len(user.views) < 40
    user.press("Ctrl+F")
    user.type("message 150")
    user.until_seen("1 of 11")
    user.press("Return")
    user.until(lambda: "message 1500" in user.texts)


def test_a_huge_message_shows_its_start_and_copies_whole(connected, home, launch):
    huge = "word " * 240_000
    stored_chat(home, [huge])
    user = launch()
    user.until(lambda: user.buttons("Show all 1,200,000 characters"))
    assert len(user.texts[0]) <= 20_000
    user.click("Copy message")
    assert QApplication.clipboard().text() == huge


def test_a_long_paste_becomes_an_attachment(user):
    paste = QMimeData()
    paste.setText("line\r\n" * 10_000)
    user.chat.composer.box.insertFromMimeData(paste)
    assert user.session.chat.draft.attachments[0].text == "line\n" * 10_000
    assert user.chat.composer.box.typed == ""


def test_a_temporary_chat_leaves_nothing_on_disk(user, home, scripted):
    scripted.say("the secret answer")
    user.press("Ctrl+Shift+N")
    user.ask("the secret question")
    user.type("the secret draft")
    assert user.sees("Temporary") and user.sees("sent to another program")
    user.quit()
    assert not [file for file in home.rglob("*") if file.is_file() and b"secret" in file.read_bytes()]


def test_a_full_disk_keeps_the_text_on_screen_and_saves_it_later(user):
    user.ask("First")
    database = user.app.store.database
    database.run(lambda db: db.execute("PRAGMA max_page_count = 1").fetchall())
    text = "precious " * 2000
    user.send(text)
    user.until_seen("disk is full")
    user.until(lambda: user.session.has_unsaved)
    assert user.chat.composer.box.typed == text
    assert not user.window.close()
    user.click("Cancel", user.dialog)
    database.run(lambda db: db.execute("PRAGMA max_page_count = 1000000").fetchall())
    user.until(lambda: not user.session.has_unsaved)
    assert user.app.store.chat(user.session.chat.id).draft.text == text


def test_a_server_that_dies_leaves_the_partial_text_and_an_error(user, scripted):
    scripted.script = [chunk(content="So far")]
    assert user.ask("Go") == "So far"
    assert user.views[-1].status.property("role") == "bad" and user.buttons("Continue")


def test_settings_of_a_chat_are_sent_and_a_preset_brings_them_back(user, scripted):
    user.press("Ctrl+,")
    user.type("Be brief.")
    drawer = user.chat.drawer
    drawer.numbers["temperature"].setText("0,2")
    drawer.numbers["top_p"].setText("7")
    drawer.schema.setPlainText('{"type": "object"}')
    assert "Top P must be a number from 0 to 1" in drawer.problem.text()
    drawer.presets.save("Mine")
    user.press("Ctrl+N")
    assert drawer.system.toPlainText() == ""
    drawer.presets.choice.select("Mine")
    drawer.presets.choice.activated.emit(0)
    user.ask("Hi")
    body = scripted.seen[-1][0]
    assert (own_instructions(body), body["temperature"]) == ("Be brief.", 0.2)
    assert body["response_format"]["json_schema"]["schema"] == {"type": "object"}


def test_a_chat_whose_model_has_gone_is_never_sent_to_a_server_by_itself(connected, home, launch, scripted):
    stored_chat(home, ["Private", "Yes"])
    user = launch()
    user.until(lambda: user.texts)
    user.send("More")
    assert user.sees("no model") and not scripted.seen
    assert user.chat.composer.box.typed == "More"


def test_chats_of_another_program_are_offered_once(home, launch):
    (folder := home.parent / ".lmstudio" / "conversations").mkdir(parents=True)
    version = {"type": "singleStep", "role": "user", "content": [{"type": "text", "text": "From before"}]}
    found = {"name": "Old chat", "createdAt": 1.7e12, "messages": [{"versions": [version], "currentlySelected": 0}]}
    (folder / "1.conversation.json").write_text(json.dumps(found))
    user = launch()
    user.click("Import")
    user.until(lambda: [row.title for row in user.chat.chats.list.rows] == ["Old chat"])
    user = launch()
    user.settle()
    assert not user.buttons("Import")


def test_every_page_fits_the_smallest_window(user):
    user.ask("Hi")
    user.press("Ctrl+,")
    for theme in ("dark", "light"):
        user.state.settings.set(theme=theme)
        for page in (*PAGES, ModelsTab.DOWNLOADS, ModelsTab.LIBRARY):
            user.window.go(page)
            user.settle()
    assert user.texts == ["Hi", "Hello."]
    assert user.window.minimumSizeHint().width() <= 900 and user.window.minimumSizeHint().height() <= 600


def test_about_lists_the_licences(user):
    user.click("Settings")
    user.click("About")
    about = user.dialog
    user.until_seen("llama.cpp")
    assert about.height() >= about.heightForWidth(about.width()) > 0  # no line is cut off
    user.click("Licences", about)
    user.until(lambda: any("Lesser" in box.toPlainText() for box in user.window.findChildren(QPlainTextEdit)))


def test_shift_tab_from_the_composer_reaches_the_last_reply(user):
    user.ask("One")
    user.ask("Two")
    user.press("Shift+Backtab")
    assert user.views[-1].isAncestorOf(QApplication.focusWidget())


@pytest.mark.parametrize("then", ["wait", "type", "fail"])
def test_a_message_that_is_sent_while_its_file_is_read_waits_for_it(user, tmp_path, monkeypatch, then):
    is_read = threading.Event()

    def attach(path, *_, **__):
        is_read.wait(60)
        if then == "fail":
            raise UserError("It is damaged.")
        return (FilePart(path.name, "Tides"),)

    monkeypatch.setattr("inglenook.ui.chat.attachments.attach", attach)
    composer = user.chat.composer
    composer.attachments.take_file(tmp_path / "notes.txt")
    user.send("Summarise")
    assert user.sees("Sent once the file has been read") and not user.session.turns
    if then == "type":
        composer.box.insertPlainText(" the")
    is_read.set()
    user.until(lambda: not composer.attachments.reading)
    user.settle()
    user.settle()
    assert not user.sees("Sent once")
    sent = [(turn.message.text, len(turn.message.attachments)) for turn in user.session.turns[:1]]
    assert sent == ([("Summarise", 1)] if then == "wait" else [])
    assert bool(composer.box.typed) == (then != "wait")
