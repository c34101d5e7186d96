"""Remote servers as they really answer."""

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inglenook.base.errors import UserError
from inglenook.base.tasks import Task
from inglenook.config.network import Network
from inglenook.conversation.message import Message
from inglenook.conversation.options import Sampling
from inglenook.conversation.parts import ToolCallPart, ToolResultPart
from inglenook.inference.events import TextDelta
from inglenook.inference.request import Request
from inglenook.remote import reply
from inglenook.remote.client import RemoteServer
from inglenook.remote.wire import complaint
from inglenook.server.dialects.ollama import models as ollama_models
from support.api import served
from support.asking import ask, user
from support.families import OSLO, OSLO_JSON, POSTCODE, POSTCODE_JSON, WEATHER
from support.pictures import noise, part
from support.serving import chunk

DONE = b"data: [DONE]\n\n"


@pytest.fixture
def remote(scripted):
    return RemoteServer(f"http://{scripted.address}/v1", "", Network(lambda: False)).backend("scripted")


def test_a_reply_ends_at_done_though_the_server_stays_open(remote, scripted):
    scripted.script = [chunk(content="Yes."), DONE, scripted.closing.wait]
    assert ask(remote, "Hi").text == "Yes."


def test_an_endless_reply_or_error_is_cut_off(remote, scripted, monkeypatch):
    monkeypatch.setattr(reply, "MAX_REPLY_CHARACTERS", 5000)
    scripted.script = itertools.repeat(chunk(content="and on " * 10))
    answer = ask(remote, "Hi")
    assert (answer.reason, 5000 < len(answer.text) < 5100) == ("length", True)
    scripted.status, scripted.script = 500, itertools.repeat(b"Out of memory\0 " * 100)
    with pytest.raises(UserError, match="error 500: Out of memory") as failure:
        ask(remote, "Hi")
    assert len(str(failure.value)) < 500


def test_content_may_be_a_list(remote, scripted):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    scripted.script = [chunk(content=[thought]), chunk(content=[{"type": "text", "text": "Yes."}]), DONE]
    answer = ask(remote, "Hi")
    assert (answer.reasoning, answer.text) == ("Hm.", "Yes.")


@given(st.text("a é🦉🔥", min_size=1).map(lambda text: f"a{text}"), st.integers(1, 3))
def test_text_is_whole_wherever_a_server_cuts_its_utf16(text, size):
    events = []
    stream = reply.ReplyStream(Request((user("Hi"),)), events.append, "host")
    units = text.encode("utf-16-le")
    for at in range(0, len(units), 2 * size):
        stream.read(chunk(content=units[at : at + 2 * size].decode("utf-16-le", "surrogatepass")))
    stream.flush()
    assert "".join(event.text for event in events if isinstance(event, TextDelta)) == text


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ([{"error": {"code": 400, "message": "No room"}}], "No room."),
        ({"error": {"error": {"message": "No room."}}}, "No room."),
        ({"error": {"message": "Provider error", "metadata": {"raw": '{"error": "No room"}'}}}, "No room."),
        ({"detail": [{"loc": ["body", "top_k"], "msg": "Extra inputs"}]}, "top_k: Extra inputs."),
        ({"errors": [{"message": "No room"}]}, "No room."),
        ({"error": {"code": 7}}, "it gave no reason."),
    ],
)
def test_a_nested_error_gives_its_reason(body, reason):
    assert complaint(json.dumps(body).encode()) == reason


def call(arguments, name=None, **more):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **more}])


@pytest.mark.parametrize(
    "script",
    [
        [
            call("", "weather", index=0, id="a"),
            call(POSTCODE_JSON, "weather", index=1, id="b"),
            call(OSLO_JSON, index=0),
        ],
        [call(OSLO_JSON, "weather", index=0, id="a"), call(POSTCODE_JSON, "weather", index=0, id="b")],
        [call(OSLO.arguments, "weather"), call(POSTCODE.arguments, "weather")],
    ],
)
def test_calls_are_read_however_a_server_numbers_them(remote, scripted, script):
    scripted.script = [*script, chunk("tool_calls"), DONE]
    assert ask(remote, "Hi", tools=(WEATHER,)).calls == [OSLO, POSTCODE]


def test_a_round_of_tool_use_goes_back_and_a_cut_call_is_text(remote, scripted):
    scripted.script = [call('{"city": "Os', "weather", index=0), chunk("length"), DONE]
    calling = Message("assistant", (ToolCallPart("weather", OSLO.arguments, "a"),))
    result = Message("tool", (ToolResultPart("Sleet", "a"), part(noise(1))))
    answer = ask(remote, "Hi", calling, result, tools=(WEATHER,))
    assert (answer.calls, answer.text) == ([], 'weather({"city": "Os')
    body = scripted.seen[-1][0]
    _, sent_call, sent_result, picture = body["messages"]
    assert (body["tools"][0]["function"]["name"], sent_call["tool_calls"][0]["function"]["arguments"]) == (
        "weather",
        OSLO_JSON,
    )
    assert sent_result == {"role": "tool", "tool_call_id": "a", "content": "Sleet"}
    assert (picture["role"], picture["content"][0]["type"]) == ("user", "image_url")


@pytest.fixture
def server(start_app, tmp_path):
    with served(start_app(context=2048, threads=1), tmp_path, "caller") as server:
        yield server


def test_ollama_gets_on_its_own_route_what_its_openai_route_would_drop(server, monkeypatch):
    """Our own server stands in for it, once it no longer says that it is Inglenook."""
    client = RemoteServer(f"{server.root}/v1", "", Network(lambda: False))
    assert not client.facts_of("caller", Task()).is_ollama
    monkeypatch.setattr(ollama_models, "version", lambda: {"version": "0.24.0"})
    assert client.facts_of("caller", Task()).is_ollama
    remote = client.backend("caller", client.facts_of("caller", Task()))
    options = {"sampling": Sampling(0, top_k=3, min_p=0.2), "thinking": False, "tools": (WEATHER,), "max_tokens": 99}
    ask(remote, "Hi", **options)
    asked = server.asked[-1]
    assert server.last.path == "/api/chat"
    assert (asked.thinking, asked.sampling.top_k, asked.sampling.min_p) == (False, 3, 0.2)
    answer = ask(remote, "Hi", **options | {"thinking": None})
    assert (answer.reasoning.strip(), answer.calls) == ("Hm.", [OSLO, POSTCODE])
    assert answer.stats.prompt_tokens == server.last.stats.prompt_tokens
