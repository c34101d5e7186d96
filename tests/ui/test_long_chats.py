"""The summary's divider, recall, memories, the thinking switch and "Answer now"."""

import pytest

from inglenook.chats.tree import Chat
from inglenook.ui.navigation import Page
from support.families import FAMILIES
from support.long_chats import DOG, NoteTaker, add_turns, fillers
from support.scripted import write_scripted


def with_model(user, path):
    name = user.app.library.add_file(path).name
    user.state.navigator.chat_wanted.emit(name)
    user.until(lambda: user.state.runtime.instance_named(name))
    return name


def choose(view, entry):
    dict(view._menu())[entry]()


def test_a_long_chat_gets_a_title_and_a_summary_that_can_be_edited_and_shows_what_it_recalls(
    launch, tmp_path, monkeypatch
):
    NoteTaker(monkeypatch)
    user = launch(context=2048)
    user.state.settings.set(writes_titles=True)
    name = with_model(user, write_scripted(tmp_path / "m.gguf", ["Noted."]))
    add_turns(user.app, chat := user.app.chats.create(Chat(model=name)), DOG, *fillers(14))
    user.session.open(chat.id)
    user.until(lambda: user.session.turns)
    user.ask("Go on.")
    user.until(lambda: any(turn.message.summary for turn in user.session.turns))
    user.until(lambda: user.session.chat.title == "All about Biscuit")
    holder = next(turn.message for turn in user.session.turns if turn.message.summary)
    user.chat.transcript.reveal(holder.id)
    user.click("The model reads a summary of the chat above")
    assert "Biscuit" in user.dialog.notes.toPlainText()
    user.dialog.notes.setPlainText("- Mine")
    user.click("Save", user.dialog)
    user.until(lambda: [turn.message.summary.text for turn in user.session.turns if turn.message.summary] == ["- Mine"])
    user.ask("Name of pet?")
    user.click("Recalled 1 earlier message")
    user.until_seen(f"You: {DOG}")
    user.session.delete_message(user.session.turns[0].message)
    user.until(lambda: not user.sees(DOG) and not user.buttons("Recalled 1 earlier message"))


def test_a_message_is_pinned_and_remembered_and_the_memory_is_edited_and_deleted(user):
    user.ask(DOG)
    choose(user.views[0], "Pin, to keep it in mind")
    user.until_seen("Pinned")
    choose(user.views[0], "Remember this")
    user.dialog.text.setPlainText("word " * 300)
    user.click("Remember", user.dialog)
    user.until_seen("Shorten it")
    user.dialog.text.setPlainText(DOG)
    user.click("Remember", user.dialog)
    user.until(lambda: not user.dialog)
    user.window.go(Page.SETTINGS)
    user.until_seen(DOG)
    user.click("Edit the memory")
    user.dialog.text.setPlainText("<i>A cat</i>")
    user.click("Save", user.dialog)
    user.until_seen("<i>A cat</i>")
    user.click("Delete the memory")
    user.until_seen("Nothing yet")
    user.click("Undo")
    user.until_seen("<i>A cat</i>")


@pytest.mark.usefixtures("endless")
def test_thinking_is_switched_for_each_model_and_can_be_cut_short(launch, tmp_path):
    user = launch()
    name = with_model(user, FAMILIES["Qwen3"].write(tmp_path / "m.gguf", ["<think>", "Hm, ", "well. "], loop_to=1))
    for thinks in (False, True):
        user.click("Think")
        user.session.new()
        assert user.app.settings.current.model_thinking == {name: thinks}
        assert user.chat.composer.thinking.isChecked() is thinks
    user.send("Why?")
    user.click("Answer now")
    user.until(lambda: user.session.reply and user.session.reply.message.text)
    user.until(lambda: not user.buttons("Answer now"))
    user.click("Stop")
    with_model(user, write_scripted(tmp_path / "plain.gguf", ["Yes."]))
    user.until(lambda: not user.buttons("Think"))


def test_the_repeats_of_a_loop_leave_the_screen(launch, tmp_path):
    user = launch()
    with_model(user, write_scripted(tmp_path / "m.gguf", ["Once more: round. "], loop_to=0))
    assert user.ask("Go") == user.session.turns[-1].message.text.strip()
    assert user.sees("kept repeating itself")
