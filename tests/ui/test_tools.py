import json
from dataclasses import replace
from pathlib import Path

from PySide6.QtWidgets import QAbstractButton, QLabel, QPlainTextEdit

from inglenook.chats.tree import Chat, StoredMessage
from inglenook.conversation.parts import ToolCallPart
from inglenook.ui.chat.thumbnails import Picture
from inglenook.ui.navigation import Page
from support import pictures
from support.tooling import (
    LocalServer,
    Rounds,
    added_servers,
    results_sent,
    sdk_server,
    status_of,
    switch_on,
    tools_offered,
)


def with_tools(user, server):
    switch_on(user.app, server.name, server.spec)
    user.session.set_options(replace(user.session.chat.options, tools=(server.name,)))


def test_servers_are_added_switched_on_and_chosen_and_a_task_of_three_calls_is_approved(user, scripted, tmp_path):
    desk = LocalServer(tmp_path, API_TOKEN="tok-123456789")
    scripted.script = Rounds(("echo", {"text": "<b>a"}), ("add", {"a": 2, "b": 3}), ("add", {"a": 5, "b": 1}), "Six.")
    with sdk_server() as url:
        user.click("Tools")
        page = user.window.pages[Page.TOOLS]
        user.until_seen("No tool servers yet")
        user.click("Add a server")
        user.click("Paste JSON")
        user.dialog.block.setPlainText('{"mcpServers": {')
        user.click("Add", user.dialog)
        user.until_seen("not valid JSON")
        user.dialog.block.setPlainText(json.dumps({"mcpServers": {"desk": desk.entry}}))
        user.click("Add", user.dialog)
        user.until_seen("API_TOKEN=••••••")
        assert not desk.has_started
        user.click("Switch on")
        user.until(lambda: user.buttons("7 tools") and "tokens" in user.buttons("7 tools")[0].text())
        user.click("Log")
        user.until(lambda: "Ready" in user.dialog.findChild(QPlainTextEdit).toPlainText())
        user.click("Close")

        user.click("Add a server")
        user.click("Web address")
        user.dialog.name.setText("sums")
        user.dialog.address.setText(url)
        user.click("Add", user.dialog)
        user.click("Switch on")
        user.until(lambda: "sums" in page.cards)
        user.click("Use in chat", page.cards["sums"])
        user.click("Choose tools")
        user.click("Choose among the tools of desk")
        user.click("echo")
        user.until_seen("1 of 7 tools")
        user.click("Done")
        assert user.buttons("Choose tools")[0].text().strip() == "sums, desk"

        user.send("Go")
        user.until_seen("Run echo from desk?")
        assert not desk.calls
        user.click("Allow once")
        user.until_seen("Run add from sums?")
        user.click("Always allow")
        user.until_answered()
    assert (tools_offered(scripted), results_sent(scripted)) == (["echo", "add"], ["desk: <b>a", "5", "6"])
    assert (user.texts[-1], status_of(user.app, "sums").allowed) == ("Six.", {"add"})
    user.click("Called echo")
    assert user.views[-1].parts.views[0].result.toPlainText() == "desk: <b>a"
    assert all(
        one.accessibleName() or one.text() for one in page.findChildren(QAbstractButton) if one.isVisibleTo(page)
    )


def test_a_refusal_an_error_and_an_image_show_in_place(user, scripted, tmp_path):
    with_tools(user, desk := LocalServer(tmp_path))
    (desk.folder / "picture").write_bytes(pictures.saved(pictures.noise(1)))
    scripted.script = Rounds(("echo", {}), ("fail", {"text": "<img src=x>"}), ("picture", {}), "Done.")
    user.send("Go")
    user.until(lambda: user.buttons("Refuse"))
    user.press("Ctrl+Shift+X")
    for name in ("fail", "picture"):
        user.until_seen(f"Run {name} from desk?")
        user.click("Allow once")
    user.until_answered()
    assert desk.calls == ["fail", "picture"]
    assert user.buttons("Did not call echo")
    assert user.sees("You refused this call.")
    error = next(one for one in user.window.findChildren(QLabel) if one.text() == "desk: <img src=x>")
    assert error.textFormat().name == "PlainText"
    user.until(lambda: user.views[-1].parts.views[2].findChild(Picture).drawn)


def test_a_question_in_another_chat_is_announced_and_stop_ends_it(user, scripted, tmp_path):
    with_tools(user, desk := LocalServer(tmp_path))
    scripted.script = [lambda: scripted.closing.wait(60), *Rounds(("echo", {}))]
    user.send("Go")
    user.session.new()
    scripted.closing.set()
    user.until_seen("may it run echo?")
    user.until(lambda: [line.aside for line in user.chat.chats.list.rows] == ["waits for you"])
    user.click("Show")
    user.until_seen("Run echo from desk?")
    user.click("Stop")
    user.until_answered()
    assert user.sees("ended before this call was run")
    assert not (desk.calls or user.buttons("Allow once"))


def test_a_call_that_a_crash_cut_off_says_so_and_offers_no_approval(user):
    chat = user.app.chats.create(Chat())
    call = ToolCallPart("erase", {}, "a", "desk", "erase", started=True)
    user.app.store.add(chat.id, StoredMessage("assistant", (call,), status="interrupted"))
    user.session.open(chat.id)
    user.until_seen("may or may not have taken effect")
    assert not user.buttons("Allow once")


def test_another_programs_server_is_taken_over_edited_removed_and_brought_back(user):
    (config := Path.home() / ".cursor/mcp.json").parent.mkdir()
    config.write_text(json.dumps({"mcpServers": {"notes": {"command": "no-such-program", "env": {"KEY": "hunter22"}}}}))
    user.state.settings.set(offline=True)
    user.click("Tools")
    user.until_seen("cannot keep it off the network")
    user.click("Add notes")
    user.click("Switch on")
    user.until_seen("“no-such-program” was not found")
    assert not user.sees("hunter22")
    card = user.window.pages[Page.TOOLS].cards["notes"]
    card.edit_wanted.emit()
    user.dialog.command.setText('another "a b"')
    user.click("Save")
    user.until(lambda: card.status.spec.args == ("a b",))
    assert (card.status.state, card.status.spec.env) == ("off", {"KEY": "${secret:KEY}"})
    card.removal_wanted.emit()
    user.click("Undo")
    user.until(lambda: [status.name for status in added_servers(user.app)] == ["notes"])
