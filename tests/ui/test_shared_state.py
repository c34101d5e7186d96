"""Several models in memory, and a window that shares its home with commands."""

import re
import threading

import httpx2
import pytest

from inglenook.chats.tree import Chat, Draft, StoredMessage
from inglenook.conversation.parts import FilePart, ReasoningPart, TextPart, ToolCallPart, ToolResultPart
from inglenook.ui.state.notifier import Notifier
from inglenook.ui.state.window_state import WindowState
from support.families import FAMILIES
from support.homes import copy_released
from support.scripted import write_scripted
from support.worker import free_port

pytestmark = pytest.mark.usefixtures("endless")


@pytest.fixture
def two_models(settings, tmp_path):
    for name in ("Ann", "Bob"):
        write_scripted(tmp_path / "models" / f"{name}.gguf", [name, ",\n\n"], loop_to=0)
    settings.set(folders=(str(tmp_path / "models"),), last_model="Ann")


def marked_as_loaded(user):
    picker = user.chat.switcher.picker
    user.chat.switcher.open_list()
    picker.hide()
    return [row.title for row in picker.list.rows if row.detail.startswith("Loaded")]


@pytest.fixture
def with_both_loaded(two_models, launch):
    user = launch(threads=1)
    user.until(lambda: marked_as_loaded(user) == ["Ann"])
    user.chat.switcher.choose("Bob")
    user.until(lambda: marked_as_loaded(user) == ["Ann", "Bob"])
    return user


def test_the_switcher_marks_the_loaded_models_and_unloads_each(with_both_loaded):
    user = with_both_loaded
    user.until_seen("1 more loaded")
    title, unload = user.chat.switcher.unload_entries()[0]
    assert title.startswith("Unload Ann")
    unload()
    user.until(lambda: marked_as_loaded(user) == ["Bob"])


def test_the_switcher_searches_and_shows_size_fit_speed_and_abilities(two_models, launch, tmp_path):
    FAMILIES["Qwen3"].write(tmp_path / "models" / "Thinker.gguf", "Yes.")
    user = launch(threads=1)
    user.press("Ctrl+M")
    listed = user.chat.switcher.picker.list
    assert [row.title for row in listed.rows] == ["Ann", "Bob", "Thinker"]
    user.until(lambda: "thinking, tools" in listed.rows[2].detail and listed.rows[2].aside)
    assert re.fullmatch(r"\d+ KiB · thinking, tools", listed.rows[2].detail)
    assert re.fullmatch(r".* tokens/s on CPU", listed.rows[2].aside)
    user.type("TOOLS th")
    assert [row.title for row in listed.rows] == ["Thinker"]
    user.press("Return")
    user.until(lambda: user.app.scheduler.instance_named("Thinker"))
    assert user.session.model == "Thinker"


def test_the_monitor_lists_the_loaded_models_and_unloads_each(with_both_loaded):
    user = with_both_loaded
    user.click("Monitor")
    user.until_seen("2 models")
    user.click("Unload Bob")
    user.until(lambda: [instance.model.name for instance in user.app.scheduler.instances] == ["Ann"])


def test_two_chats_answer_at_once_with_the_server_off(two_models, launch):
    user = launch(threads=1)
    user.send("One")
    user.press("Ctrl+N")
    user.send("Two")
    user.until(lambda: [bool(reply.message.text) for reply in user.app.chats.replies()] == [True, True])
    assert not user.state.hosting.address


def test_the_process_outlives_its_window_and_each_window_has_a_session_of_its_own(connected, settings, launch):
    settings.set(server_on=True, server_port=free_port())
    user = launch()
    user.ask("In the main window")
    user.until(lambda: user.state.hosting.address)
    user.window.close()
    other = WindowState(user.state, Notifier(user.state)).session
    other.set_draft(Draft("In a second one"))
    other.send()
    user.until(lambda: other.turns and other.turns[-1].message.status == "done" and len(other.turns) == 2)
    assert [turn.message.text for turn in user.session.turns] == ["In the main window", "Hello."]
    assert other.chat.id != user.session.chat.id
    assert httpx2.get(f"{user.state.hosting.address}/models").status_code == 200


def test_stop_reaches_a_send_that_is_still_queued(user, scripted):
    go_on = threading.Event()
    user.state.jobs.run(user.state, lambda _: go_on.wait(60), lane="store")
    user.type("Hello")
    user.click("Send")
    user.click("Stop")
    go_on.set()
    user.until_seen("Stopped.")
    assert (user.texts, scripted.seen) == (["Hello", ""], [])


def test_a_draft_in_a_chat_that_a_command_deleted_becomes_a_new_chat(user, start_app):
    user.ask("Old question")
    old = user.session.chat
    start_app().chats.erase([old.uid])
    user.type("my draft")
    user.until(lambda: user.session.chat.id != old.id and not user.texts)
    (summary,) = user.app.chats.summaries()
    assert (user.app.chats.chat(summary.id).draft.text, summary.messages) == (user.chat.composer.box.typed, 0)
    assert user.chat.composer.box.typed == "my draft"


def test_a_chat_that_a_command_deleted_leaves_the_screen(user, start_app):
    user.ask("Old question")
    start_app().chats.erase([user.session.chat.uid])
    user.window.state.refresh()
    user.until(lambda: not user.texts)
    user.settle()
    assert user.app.chats.summaries() == []


def test_a_model_that_crashed_is_not_loaded_at_the_next_start(two_models, home, launch):
    (home / "loading").write_text("Ann")
    user = launch()
    user.until_seen("ended while it was loading Ann")
    assert not (user.state.runtime.loading or user.app.scheduler.instances)


def test_an_upgrade_of_the_chats_is_shown(home, launch):
    copy_released(home)
    launch().until_seen("Your chats are upgraded")


def test_each_kind_of_part_gets_its_widget(user):
    call, result = ToolCallPart("weather", {"city": "<b>Oslo"}), ToolResultPart("Rain")
    parts = FilePart("notes.txt", "x"), ReasoningPart("Hm"), TextPart("One"), call, result, TextPart("Two")
    chat = user.app.chats.create(Chat())
    user.app.store.add(chat.id, StoredMessage("assistant", parts))
    user.session.open(chat.id)
    user.until(lambda: user.texts == ["OneTwo"])
    user.click("Called weather")
    arguments = user.views[0].parts.views[3].text
    user.until(lambda: '"city": "<b>Oslo"' in arguments.toPlainText())
    assert "DejaVu Sans Mono" in arguments.document().find("city").charFormat().font().families()
    assert all(map(user.buttons, ("notes.txt", "Reasoning", "Result")))
