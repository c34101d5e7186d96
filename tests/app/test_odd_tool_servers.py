"""MCP servers as they really behave, and what they offer beside tools."""

import json
import time
from dataclasses import replace

import keyring
import pytest

from inglenook.app.tools.toolbox import Toolbox
from inglenook.base.errors import UserError
from inglenook.base.tasks import Task
from inglenook.tools.definitions import CallContext
from inglenook.tools.servers import ServerSpec
from support.asking import until
from support.oauth_server import Accounts, browse, office_server
from support.tooling import LocalServer, status_of, switch_on


@pytest.fixture
def tools_with(app, tmp_path):
    def start(quirk):
        server = LocalServer(tmp_path)
        (server.folder / "quirk").write_text(quirk)
        switch_on(app, "desk", server.spec)
        return Toolbox(app.tools, ("desk",), Task())

    return start


def test_odd_schemas_work_and_names_in_chinese_can_be_told_apart(app, tools_with):
    toolbox = tools_with("odd tools")
    assert [tool.name for tool in toolbox.tools.values()] == ["loose", "bare", "查询天气", "发送邮件"]
    assert [tool.description for tool in toolbox.offered[2:]] == ["查询天气: d", "发送邮件: d"]
    assert app.tools.call(toolbox.tools["loose"], {"text": "a"}, CallContext(Task())).text == "desk: a"


@pytest.mark.parametrize(("quirk", "count"), [("quits", 7), ("empty cursor", 8)])
def test_all_tools_are_found(tools_with, quirk, count):
    assert len(tools_with(quirk).tools) == count


def test_data_and_a_text_file_reach_the_model(app, tools_with):
    output = app.tools.call(tools_with("data").tools["echo"], {}, CallContext(Task()))
    assert output.text == 'Two orders.\né,2\n{"ids": [7, 9]}'


def with_limit(app, seconds):
    app.settings.stage(lambda old: replace(old, tool_timeout_s=seconds))


def test_endless_progress_has_a_longest_time(app, tools_with, monkeypatch):
    echo = tools_with("endless progress").tools["echo"]
    monkeypatch.setattr("inglenook.tools.connection._LIMITS_WITH_PROGRESS", 0.01)
    with_limit(app, 100)
    with pytest.raises(UserError, match="no answer within 1"):
        app.tools.call(echo, {}, CallContext(Task()))


def test_a_question_in_the_older_protocol_stops_the_calls_clock(app, tools_with):
    def think_it_over(form):
        time.sleep(2.2)
        return {form.fields[0].name: 41}

    echo = tools_with("question").tools["echo"]
    assert json.loads(app.tools.call(echo, {}, CallContext(Task())).text)["action"] == "decline"
    with_limit(app, 2)
    output = app.tools.call(echo, {}, CallContext(Task(), fill_in=think_it_over))
    assert json.loads(output.text)["content"] == {"age": 41}


def test_a_sign_in_is_kept_in_the_keyring_renewed_and_erased(start_app, home):
    def state(app):
        Toolbox(app.tools, ("office",), Task())
        return status_of(app, "office").state

    accounts = Accounts()
    kept = keyring.get_keyring().secrets
    with office_server(accounts) as url:
        switch_on(app := start_app(), "office", ServerSpec(url=url))
        assert (state(app), accounts.sign_ins) == ("signed_out", 0)
        app.tools.sign_in("office", browse)
        until(lambda: status_of(app, "office").state == "running")
        (token,) = accounts.tokens
        assert token in "".join(kept.values())
        assert not [file for file in home.rglob("*") if file.is_file() and token.encode() in file.read_bytes()]
        app.tools.close()

        accounts.tokens.clear()
        app = start_app()
        assert (state(app), accounts.sign_ins) == ("running", 1)
        offers = {offer.name: offer for offer in app.tools.offers_of("office", Task())}
        _, (room,) = app.tools.take("office", offers["room"], {"name": "Oak hall"}, Task())
        assert room.text == "Oak hall seats eight."
        app.tools.sign_out("office")
        assert (state(app), kept) == ("signed_out", {})
