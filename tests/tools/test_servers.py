import json
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inglenook.base.errors import UserError
from inglenook.tools.approval import arguments_text
from inglenook.tools.definitions import ToolDefinition
from inglenook.tools.registry import by_called_name, tools_named, with_tool
from inglenook.tools.servers import ServerSpec, parse_config, parse_pairs, read_config, split_command
from inglenook.tools.variables import filled_in, without_secrets

TIME = ServerSpec("uvx", ("mcp-server-time",))
ENTRY = '"time": {"command": "uvx", "args": ["mcp-server-time"]}'
BLOCK = f'{{"mcpServers": {{{ENTRY}}}}}'
words = st.text(st.characters(exclude_categories=("Cs",), exclude_characters="\0"), max_size=12)


@pytest.mark.parametrize(
    "text",
    [
        BLOCK,
        f"```json\r\n{BLOCK}\r\n```\r\n",
        f'{{"globalShortcut": "", "mcpServers": {{ // mine\n {ENTRY}, /* more */ }},}}',
        f'"mcpServers": {{{ENTRY}}}',
        f"{ENTRY},",
        f'{{"servers": {{{ENTRY}}}}}',
        BLOCK.replace(" ", "\xa0"),
        BLOCK.replace('"', "”"),
        '{"mcpServers": {"time": {"command": "uvx mcp-server-time"}}}',
        '{"mcpServers": {"time": {"command": "uvx", "args": "mcp-server-time", "env": null}}}',
    ],
)
def test_a_block_is_read_as_people_paste_it(text):
    assert parse_config(text).servers == {"time": TIME}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_as_windows_saves_it(tmp_path, encoding):
    (path := tmp_path / "mcp.json").write_text(BLOCK.replace("time", "Zeit für Müller", 1), encoding)
    assert read_config(path).servers == {"Zeit für Müller": TIME}


def test_a_header_is_read_as_it_is_copied_from_a_page():
    entry = {"url": "https://host.invalid/mcp", "headers": {"Authorization": "Bearer\xa0abc\n"}}
    assert parse_config(json.dumps({"web": entry})).servers["web"].headers == {"Authorization": "Bearer abc"}


def test_jans_remote_and_inactive_entries_and_faulty_ones():
    entries = {
        "exa": {"command": "", "args": [], "type": "http", "url": "https://exa.invalid/mcp", "active": True},
        "old/style": {"url": "http://localhost:1/sse", "active": False},
        "port": {"command": "x", "args": [8080], "env": {"DEBUG": True}},
        "empty": {},
        "ftp": {"url": "ftp://host.invalid"},
    }
    config = parse_config(json.dumps({"mcpServers": entries}))
    assert config.servers == {
        "exa": ServerSpec(url="https://exa.invalid/mcp"),
        "old-style": ServerSpec(url="http://localhost:1/sse", uses_sse=True),
        "port": ServerSpec("x", ("8080",), {"DEBUG": "true"}),
    }
    assert config.inactive == {"old-style"}
    assert [text.partition(" was skipped")[0] for text in config.skipped] == ["“empty”", "“ftp”"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "No server is described"),
        ('{"theme": "dark"}', "No server is described"),
        ('{"a": {"command":\n "C:\\Users"}}', "line 2.*backslash"),
        ("[" * 100_000, "nested too deeply"),
        (" " * 1_000_001, "limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_block_gets_its_cause(text, cause):
    with pytest.raises(UserError, match=cause):
        parse_config(text)


@given(st.lists(words, min_size=1, max_size=4), st.dictionaries(st.sampled_from(["KEY", "PATH", "A"]), words))
def test_no_argument_is_changed_by_reading_it_or_by_hiding_its_secrets(args, env):
    spec = ServerSpec("run", tuple(f"x{arg}".replace("$", "") for arg in args), {k: f"x{v}" for k, v in env.items()})
    text = json.dumps({"mcpServers": {"a": {"command": "run", "args": spec.args, "env": spec.env}}}, ensure_ascii=False)
    assert parse_config(text).servers == {"a": spec}
    assert filled_in(*without_secrets(spec)) == spec


@given(st.lists(st.sampled_from([*'{}[]",:/*\\\n ', "command", "url", "mcpServers", "args", "1"])).map("".join))
def test_any_text_gives_servers_or_a_message(text):
    try:
        assert all(spec.command or spec.url for spec in parse_config(text).servers.values())
    except UserError as error:
        assert str(error)


@given(st.lists(st.text("ab \\\"'$~", max_size=6), max_size=4))
def test_a_command_that_is_shown_for_editing_reads_back_the_same(args):
    assert split_command(ServerSpec("run", tuple(args)).target) == ["run", *args]
    assert split_command(subprocess.list2cmdline(["run", *args]), "win32") == ["run", *args]


def test_a_windows_command_keeps_its_backslashes():
    typed = r'"C:\Program Files\nodejs\npx.cmd" -y \\nas\share C:\Users\Zoë'
    assert split_command(typed, "win32") == [r"C:\Program Files\nodejs\npx.cmd", "-y", r"\\nas\share", r"C:\Users\Zoë"]


def test_variables_are_read_as_a_shell_has_them():
    assert parse_pairs('export A="b c"\n\n# note\nD = e=f\n', "=") == {"A": "b c", "D": "e=f"}
    with pytest.raises(UserError, match="Line 2"):
        parse_pairs("A=b\nsk-12345", "=")


def test_cursors_variables_are_filled_in(monkeypatch):
    monkeypatch.setenv("MY_KEY", "abc")
    spec = ServerSpec("x", ("${userHome}/a", "~/b", "${other}"), {"KEY": "${env:MY_KEY}"})
    assert filled_in(spec, {}) == ServerSpec("x", (f"{Path.home()}/a", f"{Path.home()}/b", "${other}"), {"KEY": "abc"})
    with pytest.raises(UserError, match="UNSET_ONE"):
        filled_in(ServerSpec("x", ("${env:UNSET_ONE}",)), {})


@given(st.sets(st.tuples(st.text("a_é", min_size=1, max_size=3), st.text("a_ ." + "b" * 70, max_size=70)), max_size=8))
def test_every_tool_gets_a_name_of_its_own_that_any_model_takes(pairs):
    named = by_called_name([ToolDefinition(server, name, "", {}) for server, name in sorted(pairs)])
    assert len(named) == len(pairs)
    assert all(0 < len(name) <= 64 and name.isascii() and name.replace("_", "a").isalnum() for name in named)


def test_tools_are_ticked_one_by_one_and_named_at_the_terminal():
    read, write, other = (ToolDefinition(*path.split("/"), "", {}) for path in ("a/read", "a/write", "b/read"))
    assert with_tool(("a", "b"), write, [read, write], chosen=False) == ("b", "a/read")
    assert with_tool(("a/read",), write, [read, write], chosen=True) == ("a",)
    found = [tools_named(typed, [read, write, other]) for typed in ("write", "b/read", "a/*", "a")]
    assert found == [[write], [other], [read, write], []]
    with pytest.raises(UserError, match="a/read or b/read"):
        tools_named("read", [read, other])


def test_the_user_sees_characters_that_hide_or_turn_text():
    assert arguments_text({"path": "Zoë\u202etxt.exe\u200b"}, None) == '{"path": "Zoë\\u202etxt.exe\\u200b"}'
