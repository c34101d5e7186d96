"""What is done with single messages, and how they show."""

import threading

from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from inglenook.chats.tree import Draft
from inglenook.conversation.parts import FilePart
from inglenook.markup.blocks import plain
from inglenook.ui.chat.parts.typed import blocks_with_code
from support.keyboard import activate, choose, until_back_in_window
from support.serving import chunk


def hold_reply(user, scripted):
    go_on = threading.Event()
    scripted.script = [chunk(content="half"), lambda: go_on.wait(60), chunk("stop")]
    user.send("One")
    user.until(lambda: user.texts[-1] == "half")
    scripted.say("Hello.")
    return go_on


def enter(user, text):
    user.type(text)
    user.press("Return")


def test_a_deleted_message_is_not_sent_again_and_ctrl_z_brings_it_back(user, scripted):
    user.ask("One")
    user.ask("Two")
    user.type("draft")
    user.click("More", user.views[0])
    choose(user, "Delete the message")
    until_back_in_window(user)
    user.until(lambda: user.texts == ["Two", "Hello."])
    user.press("Ctrl+R")
    user.until_answered()
    assert [message["content"] for message in scripted.seen[-1][0]["messages"][1:]] == ["Two"]
    user.press("Ctrl+Z")
    user.until(lambda: user.texts == ["One", "Hello.", "Two", "Hello."])
    assert user.chat.composer.box.typed == "draft"


def test_ctrl_z_undoes_typing_that_is_newer_than_a_deletion(user):
    undone = []
    user.state.notifier.offer_undo("Deleted.", lambda: undone.append(True), 600)
    user.type("typo")
    user.press("Ctrl+Z")
    assert (user.chat.composer.box.typed, undone) == ("", [])


def test_an_edit_changes_the_attachments_and_keeps_the_old_version(user, scripted, tmp_path):
    user.session.set_draft(Draft("", (FilePart("old.txt", "stale"),)))
    user.ask("Read this")
    user.press("Ctrl+E")
    (new := tmp_path / "new.txt").write_text("fresh")
    user.views[0].editor.attachments.take_file(new)
    user.until(lambda: user.buttons("Remove new.txt"))
    activate(user, "Remove old.txt", "Shift+Backtab")
    user.press("Return")
    user.until_answered()
    sent = scripted.seen[-1][0]["messages"][1]["content"]
    assert ("fresh" in sent, "stale" in sent, user.session.chat.draft) == (True, False, Draft())
    user.click("Earlier version", user.views[0])
    user.until(lambda: user.buttons("old.txt"))


def test_a_fork_opens_as_a_new_chat(user):
    user.ask("One")
    user.ask("Two")
    user.click("More", user.views[1])
    choose(user, "Fork to a new chat from here")
    user.until(lambda: user.texts == ["One", "Hello."] and user.chat.header.title.text() == "One (fork)")
    user.until(lambda: len(user.chat.chats.list.rows) == 2)


def test_a_message_waits_for_the_reply_even_after_its_chat_is_left(user, scripted):
    go_on = hold_reply(user, scripted)
    enter(user, "Two")
    user.type("half a thought")
    assert user.sees("Sent when this reply ends") and not user.chat.composer.problem.isVisible()
    user.press("Ctrl+N")
    go_on.set()
    user.until(lambda: len(scripted.seen) == 2 and not user.app.chats.replies())
    user.press("Ctrl+Tab")
    user.until(lambda: user.texts == ["One", "half", "Two", "Hello."])
    assert user.chat.composer.box.typed == "half a thought"


def test_a_waiting_message_can_be_taken_back_and_outlives_a_quit(user, scripted, launch):
    go_on = hold_reply(user, scripted)
    enter(user, "Two")
    user.click("Take back")
    assert user.chat.composer.box.typed == "Two"
    user.press("Return")
    user = launch()
    go_on.set()
    user.until(lambda: user.chat.composer.box.typed == "Two")
    assert len(scripted.seen) == 1


def test_a_deleted_chat_does_not_send_its_waiting_message(user, scripted):
    go_on = hold_reply(user, scripted)
    enter(user, "Two")
    user.window.state.chat_index.delete([user.session.chat.id])
    user.until(lambda: not user.app.chats.replies())
    go_on.set()
    user.settle()
    assert (len(scripted.seen), user.app.chats.summaries()) == (1, [])


def test_stop_shows_that_it_was_heard(user):
    go_on = threading.Event()
    user.state.jobs.run(user.state, lambda _: go_on.wait(60), lane="store")
    enter(user, "One")
    user.press("Escape")
    assert user.sees("Stopping…")
    go_on.set()
    user.until_answered()
    assert user.sees("Stopped.") and not user.sees("Stopping…")


def test_a_drag_selects_across_messages_and_a_click_ends_the_selection(user, scripted):
    scripted.say("First answer")
    user.ask("First question")
    user.ask("Second question")
    first, _, third, fourth = (view.parts.texts[0] for view in user.views)

    def drag(start, start_at, end, end_at):
        def place(text, at):
            cursor = text.textCursor()
            cursor.setPosition(at)
            return start.viewport().mapFromGlobal(text.viewport().mapToGlobal(text.cursorRect(cursor).center()))

        QTest.mousePress(start.viewport(), Qt.MouseButton.LeftButton, pos=place(start, start_at))
        QTest.mouseMove(start.viewport(), place(end, end_at))
        QTest.mouseRelease(start.viewport(), Qt.MouseButton.LeftButton, pos=place(end, end_at))
        user.press("Ctrl+C")
        return QApplication.clipboard().text()

    assert drag(first, 6, third, 6) == "question\n\nFirst answer\n\nSecond"
    assert drag(fourth, 5, third, 7) == "question\n\nFirst"
    QTest.mouseClick(first.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(2, 2))
    assert not any(text.textCursor().hasSelection() for view in user.views for text in view.parts.texts)


def test_pasted_code_is_set_as_code_and_the_rest_stays_as_typed(user):
    user.ask("Why is 2*3*4 wrong?\n```python\nif a:\n\tb = `c`\n```\n# thanks")
    assert user.texts[0] == "Why is 2*3*4 wrong?\nif a:\n\tb = `c`\n# thanks"
    user.click("Copy code", user.views[0])
    assert QApplication.clipboard().text() == "if a:\n\tb = `c`"


@given(st.lists(st.sampled_from(["```", "````", "```py", " ```", "    ```", "``", "", "word", "*word*", "  word"])))
def test_no_word_of_a_typed_text_is_lost_to_its_fences(lines):
    if blocks := blocks_with_code("\n".join(lines)):
        drawn = "\n".join(plain(block.spans) for block in blocks)
        assert (drawn.count("word"), drawn.count("*")) == ("".join(lines).count("word"), "".join(lines).count("*"))


def test_a_long_message_is_folded_until_it_is_asked_for_or_searched(user):
    text = "word " * 1800 + "needle"
    user.ask(text)
    assert len(user.texts[0]) < 400
    user.click("Show all 9,006 characters")
    user.until(lambda: user.texts[0].split() == text.split())
    user.click("Show less")
    user.press("Ctrl+F")
    user.type("needle")
    user.until(user.views[0].parts.texts[0].extraSelections)


def test_find_leaves_no_stale_highlight_or_count(user):
    user.ask("Hello there")
    user.press("Ctrl+F")
    user.type("hello")
    user.until_seen("1 of 2")
    user.session.delete_message(user.session.turns[1].message)
    user.until_seen("1 of 1")
    user.press("Return")
    user.press("Escape")  # before that step has been drawn
    user.settle()
    assert not user.views[0].parts.texts[0].extraSelections()
