import json
import os
import subprocess
import sys

import pytest

from inglenook.app.chat.reply import ReplyOptions
from inglenook.base.tasks import Task
from inglenook.chats.tree import Chat
from inglenook.config.settings import SettingsFile
from inglenook.conversation.options import ChatOptions
from support.asking import until
from support.chatting import ended
from support.platforms import posix_only
from support.tooling import LocalServer, Rounds, results_sent, sdk_server, status_of, switch_on, tools_offered

ECHO = ("echo", {"text": "hi"})


@pytest.fixture
def desk(tmp_path, home, scripted):
    SettingsFile(home, pytest.fail).set(servers={f"http://{scripted.address}/v1": ("scripted",)})
    return LocalServer(tmp_path)


def config(tmp_path, **entries):
    (path := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": entries}))
    return "--mcp-config", path


def test_ask_runs_the_tools_that_are_named_and_prints_its_result_at_the_limit(inglenook, desk, scripted, tmp_path):
    scripted.script = Rounds(["One.", ECHO], ("add", {"a": 2, "b": 3}), ["Two.", ("crash", {})])
    with sdk_server() as url:
        servers = config(tmp_path, desk=desk.entry, sums={"url": url}, lost={"command": "no-such-program"})
        allowed = "--allow-tool", "desk/echo", "--allow-tool", "add"
        answer = inglenook.json("ask", scripted.model, "Go", *servers, *allowed, "--max-tool-rounds", 3)
    echo, add, crash = answer["tool_calls"]
    assert echo == {"name": "echo", "server": "desk", "arguments": {"text": "hi"}, "result": "desk: hi", "error": None}
    assert (add["result"], crash["result"]) == ("5", None)
    assert "did not allow" in crash["error"]
    assert (answer["text"], answer["finish_reason"], desk.calls) == ("One.\n\nTwo.", "tool_limit", ["echo"])
    assert all(words in inglenook.stderr for words in ("--allow-tool desk/crash", "limit of 3 rounds", "“lost”"))
    assert not desk.is_running


def test_a_name_that_two_servers_have_is_refused(inglenook, desk, scripted, tmp_path):
    servers = config(tmp_path, desk=desk.entry, shelf=LocalServer(tmp_path, "shelf").entry)
    assert "desk/echo or shelf/echo" in inglenook(
        "ask", scripted.model, "Go", *servers, "--allow-tool", "echo", fails=True
    )


@posix_only
def test_the_user_decides_at_the_terminal_whatever_the_window_always_allows(desk, app, scripted):
    switch_on(app, "desk", desk.spec)
    app.tools.allow(until(lambda: status_of(app, "desk").tools)[0], always=True)
    app.chats.create(Chat("Mine", options=ChatOptions(tools=("desk/echo",))))
    scripted.script = Rounds(["Looking.", ECHO], ECHO, ECHO, ECHO, "Done.")
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"\ny\na\n")
    command = [sys.executable, "-m", "inglenook", "ask", scripted.model, "Go", "--chat", "Mine"]
    done = subprocess.run([*command, "--allow-tool", "desk/fail"], stdin=terminal, capture_output=True, text=True)
    os.close(keyboard)
    os.close(terminal)
    assert (done.stdout, done.stderr.count("Allow it?"), len(desk.calls)) == ("Looking.\n\nDone.\n", 3, 3)
    assert tools_offered(scripted) == ["echo", "fail"]


def test_a_kill_between_call_and_result_keeps_the_call_and_ends_the_server(
    inglenook, desk, start_app, scripted, tmp_path
):
    scripted.script = Rounds(["Trying.", ("hang", {})], "It was cut short.")
    arguments = *config(tmp_path, desk=desk.entry), "--allow-tool", "hang", "--chat", "Killed"
    with inglenook.start("ask", scripted.model, "Go", *arguments) as process:
        until(lambda: desk.calls)
        process.kill()
    until(lambda: not desk.is_running)

    app = start_app()
    chat = app.chats.titled("Killed")
    stored = app.chats.whole(chat.id).selected[-1]
    assert (stored.status, stored.text, stored.tool_calls[0].started) == ("interrupted", "Trying.", True)
    switch_on(app, "desk", desk.spec)
    app.tools.tools_of("desk", Task(), afresh=False)
    options = ReplyOptions(scripted.model, options=ChatOptions(tools=("desk",)), approve=lambda _: "once")
    assert ended(app.responder.answer(chat.id, stored.parent_id, options, stored)).message.status == "done"
    assert desk.calls == ["hang"]
    assert "may or may not have taken effect" in results_sent(scripted)[0]


def test_ask_offers_and_allows_python_and_reads_but_never_changes_a_folder(inglenook, desk, scripted, tmp_path, home):
    (tmp_path / "note.txt").write_text("Pim")
    scripted.script = Rounds([("run_python", {"code": "6 * 7"}), ("read_file", {"path": "note.txt"})], "Done.")
    python, read = inglenook.json("ask", scripted.model, "Go", "--tool", "python", "--folder", tmp_path)["tool_calls"]
    assert (python["result"], "Pim" in read["result"]) == ("42", True)
    assert tools_offered(scripted) == ["list_files", "search_files", "read_file", "run_python"]
    assert SettingsFile(home, pytest.fail).current.tool_folders == ()


def test_ask_says_who_gets_the_queries_and_opens_no_unknown_address(inglenook, desk, scripted):
    scripted.script = Rounds(("read_page", {"url": f"http://{scripted.address}/?chat"}), "Done.")
    (call,) = inglenook.json("ask", scripted.model, "Go", "--tool", "web")["tool_calls"]
    assert ("did not allow" in call["error"], "mcp.exa.ai" in inglenook.stderr) == (True, True)
