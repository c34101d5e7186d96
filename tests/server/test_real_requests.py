"""What editors and agents really send."""

import json
import math
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inglenook.base.errors import UserError
from inglenook.base.tasks import Task
from inglenook.engine.prompt import markers
from inglenook.engine.prompt.template import ChatTemplate
from inglenook.inference.events import Measured, Stats
from inglenook.inference.request import Request
from inglenook.inference.schemas import fits
from inglenook.models.library import LocalModel
from inglenook.server import exchange
from inglenook.server.bodies import json_fields, read_body
from inglenook.server.dialects.anthropic import request as anthropic
from inglenook.server.dialects.ollama import request as ollama
from inglenook.server.dialects.openai import bodies, translate
from inglenook.server.dialects.responses import request as responses
from inglenook.server.dialects.responses.bodies import ResponsesBody
from inglenook.server.request_log import RequestRecord
from inglenook.server.served import Incoming
from support import real
from support.api import ASKED, FUNCTION, QWEN, events_of, outline
from support.asking import assistant, engine_with, user
from support.families import OSLO, OSLO_JSON, PARAMETERS, json_call

FIXTURES = Path(__file__).parent.parent / "fixtures" / "api"


def fixture(name):
    return json.loads((FIXTURES / f"{name}.json").read_bytes())


def test_other_servers_names_are_honoured_and_the_rest_is_named_as_ignored(api):
    server = api("counter")
    for fields, read, value in [
        (fixture("max-tokens-minus-one"), lambda one: one.max_tokens, None),
        ({"n_predict": 2}, lambda one: one.max_tokens, 2),
        ({"repetition_penalty": 1.2}, lambda one: one.sampling.repeat_penalty, 1.2),
        ({"seed": -1}, lambda one: one.sampling.seed, None),
        (fixture("reasoning-object"), lambda one: one.thinking, False),
        (
            {"reasoning": {"effort": "high", "max_tokens": 9}},
            lambda one: (one.effort, one.thinking_budget),
            ("high", 9),
        ),
        ({"reasoning_effort": "max"}, lambda one: (one.thinking, one.effort), (True, "max")),
        ({"think": False}, lambda one: one.thinking, False),
        ({"thinking": {"type": "disabled"}}, lambda one: one.thinking, False),
        (fixture("preserve-thinking"), lambda one: one.template_arguments, {"preserve_thinking": True}),
        ({"guided_json": {"type": "boolean"}}, lambda one: one.schema, {"type": "boolean"}),
    ]:
        reply = server.chat(**fields)
        assert (reply.status_code, read(server.asked[-1]), server.last.ignored) == (200, value, ()), fields
    instance = server.app.scheduler.latest
    assert server.chat(ttl=60, num_ctx=9000, reasoning={"exclude": True}, best_of=1).status_code == 200
    assert server.last.note == "Ignored: ttl, num_ctx, reasoning.exclude."
    server.ollama.chat("counter", ASKED, options={"num_ctx": 9999, "top_k": 3}, keep_alive="5m")
    assert (server.last.ignored, server.asked[-1].sampling.top_k) == (("options.num_ctx", "keep_alive"), 3)
    assert server.app.scheduler.latest is instance
    for name, value in {"best_of": 2, "guided_regex": "a+", "functions": [FUNCTION], "modalities": ["audio"]}.items():
        assert server.chat(**{name: value}).json()["error"]["param"] == name
        assert (server.last.state, name in server.last.reason) == ("failed", True)


def test_a_flaw_that_an_agent_sends_with_every_request_is_no_reason_to_refuse_them(api):
    server = api("counter")
    sloppy = {"type": "object", "properties": {"n": {"type": "int", "required": True}}, "required": None}
    for fields in (
        fixture("tool-unicode-pattern-auto"),
        fixture("tool-draft7-tuple-auto"),
        *(
            {"tools": [{"type": "function", "function": {"name": "f", "parameters": one}}]}
            for one in (sloppy, {"properties": []})
        ),
        fixture("broken-call-history"),
    ):
        reply = server.chat(**fields)
        assert reply.status_code == 200, reply.text
    assert server.asked[-1].messages[1].tool_calls[0].arguments == {"invalid_json": '{"x": "ab'}
    for body in (
        rb'{"messages": [{"role": "user", "content": "Cut \ud83d"}]}',
        json.dumps({"messages": ASKED}).encode("utf-8-sig"),
    ):
        assert server.http.post("/v1/chat/completions", content=body).status_code == 200
    assert server.asked[-2].messages[0].text == "Cut \ufffd"

    assert "look-around" in server.chat(**fixture("schema-lookahead")).json()["error"]["message"]
    assert "Send text" in server.http.post("/v1/embeddings", json=fixture("embedding-token-ids")).text


def test_a_strict_tool_is_held_to_its_schema_in_whichever_draft():
    pair, letters = (
        fixture(f"tool-{name}-auto")["tools"][0]["function"] for name in ("draft7-tuple", "unicode-pattern")
    )
    assert [fits({"x": x}, pair["parameters"]) for x in ([1, 2], [1, "a"])] == [True, False]
    assert [fits({"x": x}, letters["parameters"]) for x in ("Zoë", 7)] == [True, False]


def test_20000_messages_are_refused_without_running_the_template(api, monkeypatch):
    server = api("counter", context=None)
    server.chat()
    sizes = []
    render = ChatTemplate.render
    monkeypatch.setattr(
        ChatTemplate,
        "render",
        lambda self, messages, *a, **k: sizes.append(len(messages)) or render(self, messages, *a, **k),
    )
    turns = [{"role": role, "content": "a"} for role in ("user", "assistant")]
    assert server.chat(messages=turns * 10_000).json()["error"]["code"] == "context_length_exceeded"
    assert max(sizes, default=0) < 10


def test_a_prompt_of_many_turns_is_tokenized_in_runs_to_the_same_tokens(smol, monkeypatch):
    turns = (user(" Hi "), assistant("\nNo")) * 200
    request = Request((*turns, user("Say <|im_end|>"), *turns))
    with engine_with(smol) as engine:
        in_runs = engine.info.prompter.build(request, check=False).tokens
        monkeypatch.setattr(markers, "_MARKERS_AT_ONCE", 10**6)
        assert engine.info.prompter.build(request, check=False).tokens == in_runs


def test_codexs_tools_and_items(api, tmp_path):
    text = json_call(OSLO_JSON, "mcp__met__weather") + "\n" + json_call('{"input": "+a"}', "patch")
    server = api(QWEN.write(tmp_path / "m.gguf", text), context=4096)
    tools = [
        {"type": "namespace", "name": "mcp__met__", "tools": [{"type": "function", **FUNCTION}]},
        {"type": "custom", "name": "patch", "format": {"type": "grammar", "syntax": "lark", "definition": "start: X"}},
        {"type": "web_search"},
    ]
    said = [("developer", "Sandboxed."), ("user", "In a folder."), ("user", "Go.")]
    items = [
        {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]} for role, text in said
    ]
    body = {"instructions": "Be brief.", "input": items, "tools": tools, "temperature": 0, "prompt_cache_key": "k"}
    weather, patch = server.http.post("/v1/responses", json=body).json()["output"]
    assert (weather["namespace"], weather["name"]) == ("mcp__met__", "weather")
    assert json.loads(weather["arguments"]) == OSLO.arguments
    assert (patch["type"], patch["input"]) == ("custom_tool_call", "+a")
    assert server.last.ignored == ("prompt_cache_key", "the tool web_search")

    items += [patch, {"type": "custom_tool_call_output", "call_id": patch["call_id"], "output": "Done"}, items[0]]
    assert server.http.post("/v1/responses", json=body).status_code == 200
    assert outline(server.asked[-1]) == [
        ("system", "Be brief.\n\nSandboxed."),
        ("user", "In a folder.\n\nGo."),
        ("assistant", ""),
        ("tool", "Done\n\nSandboxed."),
    ]
    assert server.asked[-1].messages[-1].name == "patch"


def test_claude_codes_blocks_and_anthropics_other_options(api):
    server = api("counter")

    def ask(**fields):
        return server.http.post("/v1/messages?beta=true", json={"messages": ASKED, "temperature": 0, **fields}).json()

    pdf = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBERg=="}}
    result = {"type": "tool_result", "tool_use_id": "t", "is_error": True, "content": [pdf]}
    history = [
        *ASKED,
        {"role": "system", "content": "Agents: none."},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "weather", "input": {}}]},
        {
            "role": "user",
            "content": [result, {"type": "text", "text": "Go on.", "cache_control": {"type": "ephemeral"}}],
        },
    ]
    system = [{"type": "text", "text": text} for text in ("x-anthropic-billing-header: cch=1;", "Be brief.")]
    tools = [{"name": "weather", "input_schema": PARAMETERS}, {"type": "web_search_20250305", "name": "web_search"}]
    assert ask(messages=history, system=system, tools=tools)["stop_reason"] == "end_turn"
    assert outline(server.asked[-1]) == [
        ("system", "Be brief."),
        ("user", "Is it cold?\n\nAgents: none."),
        ("assistant", ""),
        ("tool", "Error:\n[A file that you cannot read. Ask for its text.]"),
        ("user", "Go on."),
    ]
    assert server.last.ignored == ("content of type document", "the tool web_search")
    assert "is not text" in ask(messages=[{"role": "user", "content": [pdf]}])["error"]["message"]

    stopped = ask(stop_sequences=["never", " three"])
    assert (stopped["content"][0]["text"], stopped["stop_reason"]) == ("One two", "stop_sequence")
    assert (stopped["stop_sequence"], server.asked[-1].thinking) == (" three", False)
    ask(messages=[*ASKED, {"role": "assistant", "content": "It is"}])
    assert server.asked[-1].resume
    form = {"type": "json_schema", "schema": {"type": "boolean"}}
    assert ask(output_config={"format": form})["content"][0]["text"].strip("`json\n ") in ("true", "false")


def test_a_failure_in_mid_stream_and_a_long_silence_come_in_each_dialects_shape(api, monkeypatch):
    server = api("counter")
    monkeypatch.setattr(exchange, "KEEP_ALIVE_S", 0.01)
    heard = threading.Event()

    def failing(model, request, listener, task):
        listener(Measured(Stats(prompt_tokens=3)))
        heard.wait(60)
        raise UserError("No room.")

    server.app.router.ask = failing
    for path, silent_lines, is_sign_of_life, reason in [
        ("/v1/messages", 2, lambda one: one["type"] == "ping", lambda one: one["error"]["message"]),
        (
            "/v1/responses",
            3,
            lambda one: one["type"] == "response.in_progress",
            lambda one: one["response"]["error"]["message"],
        ),
        ("/api/chat", 1, lambda one: one["message"]["content"] == "", lambda one: one["error"]),
    ]:
        heard.clear()
        events = []
        with server.http.stream("POST", path, json={"messages": ASKED, "input": "Hi", "stream": True}) as reply:
            for line in reply.iter_lines():
                events += [json.loads(line.removeprefix("data: "))] if "{" in line else []
                if len(events) == silent_lines:
                    heard.set()
        assert (is_sign_of_life(events[silent_lines - 1]), reason(events[-1])) == (True, "No room.")
        assert (server.last.state, server.last.reason) == ("failed", "No room.")
    assert events_of(server.chat(stream=True))[-1]["error"]["message"] == "No room."


def test_models_report_their_context_and_capabilities(api, seer):
    server = api("thinker", seer, context=None)
    listed = {one["id"]: one for one in server.http.get("/v1/models").json()["data"]}
    assert listed["thinker"]["context_length"] == 32768
    assert listed["thinker"]["capabilities"] == ["completion", "tools", "thinking"]
    assert "vision" in listed[seer.stem]["capabilities"]
    client = server.ollama
    assert len({one.digest for one in client.list().models}) == 2
    shown = client.show("thinker")
    assert (shown.modelinfo["llama.context_length"], shown.capabilities) == (32768, listed["thinker"]["capabilities"])
    assert (client.ps().models, client.generate("thinker").done_reason) == ([], "load")
    assert [(one.model, one.size > 0) for one in client.ps().models] == [("thinker", True)]
    assert (client.chat("thinker", keep_alive=0).done_reason, client.ps().models) == ("unload", [])
    assert server.http.get("/api/version").json()["version"].count(".") == 2
    assert "not served here" in server.http.post("/api/pull", json={}).json()["error"]


def test_ollamas_embeddings_and_reranking(api):
    server = api(real.real_model(real.RERANKER), real.real_model(real.EMBEDDING))
    reranker, embedder = (one.id for one in server.openai.models.list())
    first, long = server.ollama.embed(embedder, ["A cat.", "word " * 600]).embeddings
    assert (len(first), len(long)) == (384, 384)
    assert server.ollama.embeddings(embedder, "A cat.").embedding == pytest.approx(first, abs=0.002)
    assert "512 tokens" in server.http.post("/api/embed", json={"input": "word " * 600, "truncate": False}).text

    documents = ["Cats sleep a lot.", {"text": "Paris is the capital of France."}, "France exports wine."]
    body = {"query": "What is the capital of France?", "documents": documents, "top_n": 2, "return_documents": True}
    reply = server.http.post("/v1/rerank", json=body).json()
    best, second = reply["results"]
    assert (reply["model"], best["index"], best["document"], second["index"]) == (reranker, 1, documents[1], 2)
    logit = server.http.post("/v1/rerank", json=body | {"raw_scores": True}).json()["results"][0]["relevance_score"]
    assert best["relevance_score"] == pytest.approx(1 / (1 + math.exp(-logit)))
    assert best["relevance_score"] > second["relevance_score"]
    assert server.http.post("/v1/rerank", json=body | {"documents": []}).json()["results"] == []
    assert "cannot rerank" in server.http.post("/v1/rerank", json=body | {"model": embedder}).text


_KINDS = (
    "user assistant system tool text image document tool_use tool_result thinking function custom namespace message "
    "reasoning function_call function_call_output input_image json_schema base64 content auto allowed_tools"
)
_FIELDS = (
    "type role content text name source data input output function arguments tools tool_calls parameters schema "
    "format images input_schema properties required"
)
_WORDS = st.sampled_from(_KINDS.split())
_KEYS = st.sampled_from(_FIELDS.split())
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2) | _WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=3),
    max_leaves=6,
)
_BLOCKS = st.builds(lambda kind, rest: {**rest, "type": kind}, _WORDS, st.dictionaries(_KEYS, _VALUES, max_size=2))
_TURNS = st.lists(
    st.fixed_dictionaries(
        {
            "role": st.sampled_from(["user", "assistant", "system", "tool"]),
            "content": _WORDS | st.lists(_BLOCKS, max_size=2),
        }
    )
    | _BLOCKS,
    max_size=3,
)


class _AnyModel:
    def named(self, *_):
        return LocalModel("m", "m.gguf", "")

    def load(self, *_):
        pass


@given(
    _TURNS,
    st.dictionaries(
        st.sampled_from(["tools", "tool_choice", "system", "format", "thinking"]),
        _VALUES | _BLOCKS | st.lists(_BLOCKS, max_size=2),
        max_size=1,
    ),
)
def test_any_body_is_translated_or_refused_with_a_reason(turns, more):
    data = json.dumps({"messages": turns, "input": turns, **more}).encode()
    for kind, answer in [
        (bodies.ChatBody, translate.chat),
        (ResponsesBody, responses.respond),
        (anthropic.MessagesBody, anthropic.messages),
        (ollama.ChatBody, ollama.chat),
    ]:
        incoming = Incoming(_AnyModel(), RequestRecord("POST", "/"), Task())
        try:
            assert answer(read_body(json_fields(data, ""), kind, incoming.ignore), incoming)
        except UserError as refusal:
            assert str(refusal).endswith((".", "…"))
