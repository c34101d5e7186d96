"""The servers that are offered by name, each as a stand-in that refuses what the real one is known to refuse."""

import json
import threading
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from inglenook.base.errors import UserError
from inglenook.base.tasks import Task
from inglenook.chats.tree import Chat
from inglenook.config.network import Network
from inglenook.conversation.options import DEFAULT_SAMPLING, ChatOptions
from inglenook.remote import dialects
from inglenook.remote.client import RemoteServer
from inglenook.tools.definitions import BUILT_IN, BuiltInTool
from support.asking import ask, assistant, user
from support.chatting import say
from support.families import OSLO, OSLO_JSON, WEATHER
from support.serving import chunk

CORE = {"model", "messages", "stream", "stop", "tools", "tool_choice", "response_format", "temperature", "top_p"}
PENALTIES = {"presence_penalty", "frequency_penalty"}
OPENAI = CORE | PENALTIES | {"stream_options", "seed", "reasoning_effort", "max_completion_tokens"}
# The fields that a request may have, where any other is refused.
STRICT = {
    "openai": OPENAI,
    "groq": OPENAI | {"max_tokens"},
    "cerebras": OPENAI | {"max_tokens"},
    "gemini": CORE | {"stream_options", "reasoning_effort", "max_tokens"},
    "mistral": CORE | PENALTIES | {"max_tokens", "random_seed"},
    "tensorrt_llm": OPENAI
    | {"max_tokens", "top_k", "min_p", "repetition_penalty", "chat_template_kwargs", "add_generation_prompt"},
}
OWNERS = {"vllm": "vllm", "tensorrt_llm": "tensorrt_llm", "lm_studio": "organization_owner"}
EVERYTHING = {
    "sampling": replace(DEFAULT_SAMPLING, top_p=1, seed=1),
    "thinking": True,
    "effort": "low",
    "thinking_budget": 9,
    "max_tokens": 99,
    "resume": True,
}


def refusal_by(kind, body):
    if kind == "openai" and "max_tokens" in body:
        return (
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
        )
    if extra := sorted(body.keys() - STRICT.get(kind, body.keys())):
        return f"Unknown parameter: '{extra[0]}'."
    if kind == "tgi" and not 0 < body.get("top_p", 0.5) < 1:
        return "Input validation error: `top_p` must be > 0.0 and < 1.0"
    if kind == "anthropic" and {"temperature", "top_p"} <= body.keys():
        return "`temperature` and `top_p` cannot both be specified for this model."
    if kind == "vllm" and body.get("continue_final_message") and body.get("add_generation_prompt", True):
        return "Cannot set both `continue_final_message` and `add_generation_prompt` to True."
    if kind in ("mistral", "anthropic") and body["messages"][-1]["role"] == "assistant":
        return "Expected last role User or Tool"
    for turn in (one for one in body["messages"] if "tool_calls" in one):
        if kind in ("cerebras", "groq", "mistral") and "reasoning_content" in turn:
            return "property 'messages.1.assistant.reasoning_content' is unsupported"
        if kind == "deepseek" and not turn.get("reasoning_content"):
            return "The reasoning_content in the thinking mode must be passed back to the API."
        if kind == "gemini" and "extra_content" not in turn["tool_calls"][0]:
            return "Function call is missing a thought_signature."
    return ""


@pytest.fixture
def stand_in(app, scripted, monkeypatch):
    def become(kind, *, is_recognised=True):
        """A hosted service is recognised by its host, and any other server by what it says of itself."""
        scripted.refusal = lambda body: refusal_by(kind, body)
        if is_recognised:
            scripted.routes["/v1/models"]["data"][0]["owned_by"] = OWNERS.get(kind)
            if kind == "tgi":
                scripted.routes["/info"] = {"max_total_tokens": 8192}
            if dialects.DIALECTS[kind].is_hosted:
                monkeypatch.setitem(
                    dialects.DIALECTS, kind, replace(dialects.DIALECTS[kind], address="https://127.0.0.1")
                )
        (model,) = app.remotes.connect(scripted.address, "", Task())
        return app.remotes.refreshed(model, Task())

    return become


@pytest.mark.parametrize("kind", [kind for kind in dialects.DIALECTS if kind != "ollama"])
def test_a_preset_thinking_a_limit_and_continue_are_taken_at_the_first_try(app, scripted, stand_in, kind):
    assert ask(app.remotes.backend(stand_in(kind)), user("Hi"), assistant("Well"), **EVERYTHING).text == "Hello."
    ((body, _),) = scripted.seen
    assert (body["temperature"], body.get("max_tokens") or body["max_completion_tokens"]) == (0.7, 99)
    assert body.get("continue_final_message") or body["messages"][-1]["role"] == "user"


def test_a_strict_server_that_is_not_recognised_teaches_what_it_takes_once(app, scripted, stand_in):
    model = stand_in("openai", is_recognised=False)
    ask(app.remotes.backend(model), user("Hi"), assistant("Well"), **EVERYTHING)
    tries = len(scripted.seen)
    ask(app.remotes.backend(model), user("Hi"), assistant("Well"), **EVERYTHING)
    assert (len(scripted.seen), scripted.seen[-1][0]["max_completion_tokens"]) == (tries + 1, 99)
    scripted.refusal = lambda _: "temperature must be at most 0.5"
    with pytest.raises(UserError, match=r"at most 0\.5"):
        ask(app.remotes.backend(model), user("Hi"), assistant("Well"), **EVERYTHING)


@pytest.mark.parametrize(
    ("kind", "thought", "more"),
    [
        ("gemini", {}, {"extra_content": {"google": {"thought_signature": "SIG"}}}),
        ("deepseek", {"reasoning_content": "Hm."}, {}),
        ("cerebras", {"reasoning": "Hm."}, {}),
    ],
)
def test_fields_go_back_as_they_came_in_later_rounds_and_turns(app, scripted, stand_in, kind, thought, more):
    class Script:
        def __iter__(self):
            if len(scripted.seen) == 1:
                function = {"name": "weather", "arguments": OSLO_JSON}
                yield chunk(**thought, tool_calls=[{"index": 0, "id": "a", "function": function, **more}])
            yield chunk("stop", content="Cold.")

    stand_in(kind, is_recognised=False)
    app.tools.add_built_in(BuiltInTool("weather", "", WEATHER.parameters, lambda *_: "Snow", needs_approval=False))
    scripted.script = Script()
    chat = app.chats.create(Chat("Titled", options=ChatOptions(tools=(f"{BUILT_IN}/weather",))))
    assert [say(app, chat, scripted.model).message.status for _ in range(2)] == ["done", "done"]
    call = next(turn for turn in scripted.seen[1][0]["messages"] if "tool_calls" in turn)
    assert (len(scripted.seen), thought.items() <= call.items(), more.items() <= call["tool_calls"][0].items()) == (
        3,
        True,
        True,
    )


def test_a_remote_call_in_a_fence_is_a_call(app, scripted, stand_in):
    scripted.say(f'```json\n{{"name": "weather", "arguments": {OSLO_JSON}}}\n```')
    assert ask(app.remotes.backend(stand_in("lm_studio")), "Hi", tools=(WEATHER,)).calls == [OSLO]


@contextmanager
def answering(answer):
    """`answer` turns a request's headers into a status, headers and a body."""

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            status, headers, body = answer(self.headers)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield RemoteServer(f"http://127.0.0.1:{server.server_port}/v1", "key", Network(lambda: False))
        server.shutdown()


def test_anthropic_lists_its_models_for_its_own_headers():
    def answer(headers):
        is_right = headers["x-api-key"] == "key" and headers["anthropic-version"]
        return (200, {}, {"data": [{"id": "claude"}]}) if is_right else (401, {}, {"error": "Invalid bearer token"})

    with answering(answer) as server:
        assert list(server.models(Task())) == ["claude"]


def test_a_busy_server_is_asked_again_and_moderation_gives_its_reason():
    busy = 429, {"retry-after": "0"}, {"error": "Slow down"}
    answers = [
        busy,
        (200, {}, chunk("stop", content="Yes.")),
        (403, {}, {"error": "Flagged by moderation"}),
        *[busy] * 4,
    ]
    with answering(lambda _: answers.pop(0)) as server:
        assert ask(server.backend("any"), "Hi").text == "Yes."
        for reason in ("refused this request: Flagged by moderation", "Slow down"):
            with pytest.raises(UserError, match=reason):
                ask(server.backend("any"), "Hi")
    assert not answers
