import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import keyring
import keyring.backends.fail
import keyring.backends.null
import psutil
import pytest
from platformdirs import user_config_path

from inglenook.app.tools.records import ServerRecord
from inglenook.base.errors import UserError
from inglenook.base.json_files import write_json
from inglenook.base.tasks import Task
from inglenook.config.credentials import read_secret, store_secret
from inglenook.models.peer_folders import jan_home
from inglenook.tools.definitions import CallContext
from inglenook.tools.servers import ServerSpec
from support.asking import until
from support.tooling import LocalServer, added_servers, sdk_server, status_of, switch_on
from support.worker import free_port

TOKEN = "tok-123456789"


def call(app, server, name, **arguments):
    app.tools.read()
    app.tools.start([server])
    tool = next(one for one in app.tools.tools_of(server, Task(), afresh=True) if one.name == name)
    return app.tools.call(tool, arguments, CallContext(Task()))


def problem_of(app, name):
    return until(lambda: status_of(app, name).problem)


def test_nothing_starts_until_the_command_that_was_seen_is_switched_on(app, home, tmp_path):
    server = LocalServer(tmp_path)
    app.tools.save("desk", server.spec)
    app.tools.start(["desk"])
    app.tools.switch("desk", replace(server.spec, args=()), on=True)
    assert (status_of(app, "desk").state, server.has_started) == ("off", False)
    app.tools.switch("desk", server.spec, on=True)
    assert call(app, "desk", "echo", text="hi").text == "desk: hi"

    stored = json.loads((home / "tools.json").read_bytes())
    stored["servers"]["desk"]["spec"]["args"].append("--edited")
    (home / "tools.json").write_text(json.dumps(stored))
    app.tools.read()
    assert status_of(app, "desk").state == "off"
    until(lambda: not server.is_running)


def test_a_secret_reaches_its_server_and_no_file_log_or_other_variable_does(start_app, home, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "ours-alone")
    awkward = ["a b", "$HOME; echo", '"quoted"', "häus"]
    app = start_app()
    switch_on(app, "desk", LocalServer(tmp_path, "desk", *awkward, API_TOKEN=TOKEN).spec)
    app.close()
    app = start_app()
    seen = json.loads(call(app, "desk", "environment").text)
    assert (seen["environment"]["API_TOKEN"], seen["arguments"]) == (TOKEN, awkward)
    assert "HF_TOKEN" not in seen["environment"]
    until(lambda: "Using [secret]" in app.tools.log("desk"))
    assert {"Ready", "Not an MCP message: A banner on the wrong stream"} < set(app.tools.log("desk").splitlines())
    assert not any(TOKEN.encode() in path.read_bytes() for path in home.rglob("*.json"))

    secrets = keyring.get_keyring().secrets
    undo = app.tools.remove("desk")
    assert (added_servers(app), secrets) == ([], {})
    undo()
    assert (status_of(app, "desk").state, list(secrets.values())) == ("waiting", [TOKEN])


def test_without_a_keyring_a_secret_lasts_for_this_run_and_then_is_asked_for(start_app, tmp_path):
    keyring.set_keyring(keyring.backends.fail.Keyring())
    app = start_app()
    switch_on(app, "desk", LocalServer(tmp_path, API_TOKEN=TOKEN).spec)
    assert TOKEN in call(app, "desk", "environment").text
    assert "kept only until you quit" in app.heard[0]
    with pytest.raises(UserError, match="secret API_TOKEN is not in the system's keyring"):
        call(start_app(), "desk", "echo")


def store_in_clear(home, spec):
    """Write tools.json as version 0.2.0 did for a key that it took for none."""
    allowed = {"echo": "a fingerprint of the key"}
    servers = {"on": ServerRecord(spec, "1", allowed=allowed).switched(on=True), "off": ServerRecord(spec, "2")}
    write_json(home / "tools.json", {"servers": servers})


def test_a_key_that_a_release_left_in_clear_moves_to_the_keyring(start_app, home, tmp_path):
    store_in_clear(home, LocalServer(tmp_path, "desk", "-k", TOKEN).spec)
    app = start_app()
    app.tools.read()
    assert TOKEN not in (stored := (home / "tools.json").read_text("utf-8"))
    assert "a fingerprint of the key" not in stored
    assert [status.state for status in added_servers(app)] == ["waiting", "off"]
    assert ["will ask once more" in notice for notice in app.heard] == [True]
    assert json.loads(call(start_app(), "on", "environment").text)["arguments"] == ["-k", TOKEN]


@pytest.mark.parametrize("backend", [keyring.backends.fail, keyring.backends.null], ids=["refuses", "forgets"])
def test_a_key_in_clear_is_not_lost_to_a_keyring_that_cannot_keep_it(app, home, tmp_path, backend):
    keyring.set_keyring(backend.Keyring())
    store_in_clear(home, LocalServer(tmp_path, "desk", "-k", TOKEN).spec)
    before = (home / "tools.json").read_bytes()
    app.tools.read()
    assert TOKEN in call(app, "on", "environment").text
    assert (home / "tools.json").read_bytes() == before
    assert ["is still in tools.json" in notice for notice in app.heard] == [True, True]


def test_a_secret_longer_than_windows_takes_is_kept_in_pieces():
    store_secret("address", "x" * 3000)
    assert (read_secret("address"), max(map(len, keyring.get_keyring().secrets.values()))) == ("x" * 3000, 1200)
    store_secret("address", "short")
    assert (read_secret("address"), len(keyring.get_keyring().secrets)) == ("short", 1)


def test_other_programs_servers_are_offered_once_and_added_switched_off(app, monkeypatch):
    monkeypatch.setenv("WIN_PD_OVERRIDE_APPDATA", str(Path.home() / "AppData/Roaming"))  # else Windows is asked
    files = {
        user_config_path("Claude", appauthor=False, roaming=True) / "claude_desktop_config.json": {"a": "one"},
        Path.home() / ".lmstudio/mcp.json": {"same": "one", "b": "two"},
        jan_home() / "mcp_config.json": {"c": "three"},
        Path.home() / ".cursor/mcp.json": {"a": "four"},
    }
    for path, servers in files.items():
        assert path.is_relative_to(Path.home())
        path.parent.mkdir(parents=True)
        entries = {name: {"command": command, "env": {"KEY": TOKEN}} for name, command in servers.items()}
        path.write_text(json.dumps({"mcpServers": entries}))
    offers = app.tools.offers()
    listed = [("Claude Desktop", "a"), ("LM Studio", "b"), ("Jan", "c"), ("Cursor", "a")]
    assert [(one.program, one.name) for one in offers] == listed
    assert [app.tools.add_all({one.name: one.spec}) for one in offers] == [["a"], ["b"], ["c"], ["a 2"]]
    assert (app.tools.offers(), {status.state for status in added_servers(app)}) == ([], {"off"})


def test_a_server_that_ends_by_itself_shows_as_not_working(app, tmp_path):
    switch_on(app, "broken", ServerSpec(sys.executable, ("-c", "import no_such_module")))
    assert "No module named 'no_such_module'" in problem_of(app, "broken")
    switch_on(app, "desk", (server := LocalServer(tmp_path)).spec)
    call(app, "desk", "echo")
    psutil.Process(int((server.folder / "pid").read_text())).kill()
    assert "ended unexpectedly" in problem_of(app, "desk")


def test_a_server_that_never_answers_is_not_waited_for_twice(app):
    app.settings.set(tool_timeout_s=1)
    switch_on(app, "mute", ServerSpec(sys.executable, ("-c", "import sys; sys.stdin.read()")))
    assert "did not start in time" in problem_of(app, "mute")
    app.tools.start(["mute"], retry=True)
    assert status_of(app, "mute").state == "failed"


def test_a_web_server_that_cannot_be_used_gives_the_reason(app):
    with sdk_server(key=TOKEN) as url:
        right = {"Authorization": f"Bearer {TOKEN}"}
        switch_on(app, "key", ServerSpec(url=url, headers={"Authorization": "Bearer another-one"}))
        switch_on(app, "path", ServerSpec(url=url.replace("/mcp", "/elsewhere"), headers=right))
        switch_on(app, "port", ServerSpec(url=f"http://127.0.0.1:{free_port()}/mcp"))
        switch_on(app, "sums", ServerSpec(url=url, headers=right))
        assert "refused the key (HTTP 401)" in problem_of(app, "key")
        assert "HTTP 404" in problem_of(app, "path")
        assert "cannot be reached" in problem_of(app, "port")
        [add] = app.tools.tools_of("sums", Task(), afresh=False)
    with pytest.raises(UserError, match=r"“sums”.*cannot be reached"):
        app.tools.call(add, {"a": 1, "b": 2}, CallContext(Task()))


def test_offline_stops_remote_servers_and_leaves_local_ones(app, tmp_path, monkeypatch):
    for module in ("tools.servers", "config.network"):  # the loopback server stands in for another computer
        monkeypatch.setattr(f"inglenook.{module}.is_loopback", lambda _: False)
    monkeypatch.setenv("no_proxy", "*")
    switch_on(app, "desk", LocalServer(tmp_path).spec)
    with sdk_server() as url:
        switch_on(app, "sums", ServerSpec(url=url))
        [add] = app.tools.tools_of("sums", Task(), afresh=False)
        app.settings.set(offline=True)
        assert status_of(app, "sums").state == "offline"
        with pytest.raises(UserError, match="Inglenook is offline"):
            app.tools.call(add, {"a": 1, "b": 2}, CallContext(Task()))
        assert call(app, "desk", "echo", text="hi").text == "desk: hi"
        app.settings.set(offline=False)
        assert call(app, "sums", "add", a=1, b=2).text == "3"


def test_servers_end_when_we_do(app, tmp_path):
    switch_on(app, "desk", (server := LocalServer(tmp_path)).spec)
    call(app, "desk", "echo")
    app.tools.close()
    assert not server.is_running


def test_the_window_starts_without_the_sdk_or_other_slow_imports():
    slow = "mcp", "pydantic", "numpy", "markdown_it", "inglenook.engine.loaded_model"
    slow += "inglenook.app.reading.reader", "inglenook.app.citations.check", "inglenook.chats.importers.run"
    code = f"import sys, inglenook.ui.window; print([name for name in {slow} if name in sys.modules])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == "[]"
