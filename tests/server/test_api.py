import json
import math
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx2
import jsonschema
import numpy as np
import openai
import pytest

from inglenook.base.tasks import Task
from inglenook.server import connections, routes
from support import real
from support.asking import until
from support.platforms import ask_to_end
from support.serving import serving

FRANCE = [{"role": "user", "content": "What is the capital of France?"}]
CITY = {
    "type": "object",
    "properties": {"city": {"$ref": "#/$defs/name"}, "days": {"type": "integer", "minimum": 1, "maximum": 9}},
    "required": ["city", "days"],
    "additionalProperties": False,
    "$defs": {"name": {"type": "string", "maxLength": 12}},
}
TOOLS = [
    {"type": "function", "function": {"name": "weather", "description": "The forecast", "parameters": CITY}},
    {"type": "function", "function": {"name": "time"}},
]


@pytest.fixture
def client(start_app, smol):
    app = start_app(sequences=4, context=1024)
    with serving(app, smol) as address, openai.OpenAI(base_url=address, api_key="any", max_retries=0) as client:
        client.app, client.name = app, client.models.list().data[0].id
        client.ask = lambda messages=FRANCE, **more: client.chat.completions.create(
            **{"model": client.name, "messages": messages, "temperature": 0, "max_tokens": 60, **more}
        )
        yield client


@pytest.fixture
def http(start_app, tiny):
    app = start_app(sequences=2, context=512)
    with serving(app, tiny) as address, httpx2.Client(base_url=address, trust_env=False, timeout=60) as http:
        http.app = app
        http.ask = lambda headers=None, **more: http.post(
            "chat/completions", json={"model": "tiny", "messages": FRANCE, "max_tokens": 2, **more}, headers=headers
        )
        yield http


def test_the_official_client_gets_the_same_answer_plain_and_streamed(client):
    plain = client.ask(max_tokens=200)
    assert "Paris" in plain.choices[0].message.content
    assert plain.choices[0].finish_reason == "stop"
    *chunks, last = client.ask(max_tokens=200, stream=True, stream_options={"include_usage": True})
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == plain.choices[0].message.content
    assert (chunks[0].choices[0].delta.role, chunks[-1].choices[0].finish_reason) == ("assistant", "stop")
    assert (last.choices, last.usage.total_tokens) == ([], plain.usage.total_tokens)
    assert last.usage.prompt_tokens_details.cached_tokens == plain.usage.prompt_tokens - 1

    assert client.ask(stop=" is").choices[0].message.content == "The capital of France"
    two = client.ask(n=2, temperature=2, seed=1, max_completion_tokens=9, extra_body={"min_p": 0, "ignore_eos": True})
    assert [choice.finish_reason for choice in two.choices] == ["length", "length"]
    assert two.choices[0].message.content != two.choices[1].message.content
    assert (two.usage.prompt_tokens, two.usage.completion_tokens) == (plain.usage.prompt_tokens, 18)

    choice = client.ask(max_tokens=4, logprobs=True, top_logprobs=3).choices[0]
    assert "".join(token.token for token in choice.logprobs.content) == choice.message.content
    first = choice.logprobs.content[0]
    assert first.top_logprobs[0].token == first.token
    assert 0.3 < sum(math.exp(other.logprob) for other in first.top_logprobs) <= 1

    done = client.completions.create(model=client.name, prompt=["1, 2, 3,", "a, b, c,"], temperature=0, logprobs=2)
    assert [choice.text[:2] for choice in done.choices] == [" 4", " d"]
    assert done.choices[0].logprobs.text_offset[0] == len("1, 2, 3,")


def test_structured_answers_fit_their_schema(client):
    form = {"type": "json_schema", "json_schema": {"name": "trip", "schema": CITY}}
    for choice in client.ask(response_format=form, n=5, temperature=1.5, seed=1).choices:
        jsonschema.validate(json.loads(choice.message.content), CITY)
    asked = [{"role": "user", "content": 'Give this JSON: {"a": 1}'}]
    assert isinstance(
        json.loads(client.ask(asked, response_format={"type": "json_object"}).choices[0].message.content), dict
    )


def test_a_required_or_named_call_works_with_a_model_that_knows_no_tools(client):
    asked = [{"role": "user", "content": "What is the weather in Oslo for 2 days?"}]
    choice = client.ask(asked, tools=TOOLS, tool_choice={"type": "function", "function": {"name": "weather"}}).choices[
        0
    ]
    (call,) = choice.message.tool_calls
    assert (choice.finish_reason, choice.message.content, call.function.name) == ("tool_calls", None, "weather")
    jsonschema.validate(json.loads(call.function.arguments), CITY)
    with client.chat.completions.stream(
        model=client.name, messages=asked, tools=TOOLS, tool_choice="required"
    ) as stream:
        assert stream.get_final_completion().choices[0].message.tool_calls[0].function.name in ("weather", "time")
    asked += [choice.message, {"role": "tool", "tool_call_id": call.id, "content": "Sleet"}]
    assert client.ask(asked, tools=TOOLS, max_tokens=5).usage.completion_tokens == 5


def test_concurrent_requests_decode_together_and_each_gets_its_own_text(client):
    def count(start):
        prompt = ", ".join(map(str, range(start, start + 5))) + ","
        return client.completions.create(model=client.name, prompt=prompt, temperature=0, max_tokens=40).choices[0].text

    starts = (100, 200, 300, 400, 500, 600)
    with ThreadPoolExecutor(6) as pool:
        texts = pool.map(count, starts)
        until(lambda: sum(note.state == "answering" for note in client.app.activity.entries) == 4)
        assert [text[:9] for text in texts] == [f" {start + 5}, {start + 6}" for start in starts]


def test_embeddings_come_from_a_model_beside_the_chat_model(client):
    model = client.app.library.add_file(real.real_model("sentence-transformers/all-MiniLM-L6-v2:F16"))
    client.ask(max_tokens=1)
    texts = ["The cat sat on the mat.", "A kitten rests on a rug.", "Interest rates rose in Zürich."]
    reply = client.embeddings.create(model=model.name, input=texts)
    vectors = np.array([one.embedding for one in reply.data])
    assert vectors.shape == (3, 384)
    # These are what the model gives in transformers, with mean pooling.
    assert (vectors @ vectors[0]).tolist() == pytest.approx([1, 0.6206, 0.0188], abs=0.003)
    assert client.embeddings.create(model=model.name, input=texts[0], encoding_format="float").data[0].embedding == (
        pytest.approx(vectors[0], abs=1e-6)
    )
    scheduler = client.app.scheduler
    running = scheduler.reload(scheduler.chat_instances[0].model, Task())
    assert running.estimate.machine.ram.reserved_bytes > model.size_bytes * 0.9
    for wrong, said in (({"input": "word " * 600}, "512 tokens"), ({"input": "a", "dimensions": 64}, "dimensions")):
        with pytest.raises(openai.BadRequestError, match=said):
            client.embeddings.create(model=model.name, **wrong)
    with pytest.raises(openai.BadRequestError, match="cannot chat"):
        client.ask(model=model.name)
    assert scheduler.chat_instances == [running]


def test_bad_requests_name_their_cause_and_the_next_one_works(http, tiny):
    def form(schema):
        return {"response_format": {"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}}

    picture = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}]
    for fields, status, said in [
        ({"messages": "Hello"}, 400, "messages"),
        ({"messages": []}, 400, "messages"),
        ({"messages": [{"role": "wizard", "content": "x"}]}, 400, "role"),
        ({"messages": picture}, 400, "is not a data URL"),
        ({"temperature": "hot"}, 400, "temperature"),
        ({"top_p": 7}, 400, "top_p"),
        ({"max_tokens": 0}, 400, "max_tokens"),
        ({"grammar": "root ::= 'a'"}, 400, "grammar"),
        ({"chat_template_kwargs": {"deep": json.loads("[" * 600 + "]" * 600)}}, 400, "nested"),
        ({"logit_bias": {"999999": 1}}, 400, "logit_bias"),
        ({"tool_choice": "required"}, 400, "tool_choice"),
        ({"model": "nobody/nothing"}, 404, "nobody/nothing"),
        ({"model": str(tiny)}, 404, "not in the library"),
        (form({"type": "banana"}), 400, "schema"),
        (form({"$ref": "#/nowhere"}), 400, "schema"),
        (form({"type": "integer", "minimum": 5, "maximum": 1}), 400, "schema"),
        ({"messages": [{"role": "user", "content": "x" * 600}], "stream": True}, 400, "holds 512"),
    ]:
        reply = http.ask(**fields)
        assert (reply.status_code, said in reply.json()["error"]["message"]) == (status, True), reply.text
    for body, status, said in [
        (b'{"messages": [', 400, "JSON"),
        (b"[]", 400, "JSON"),
        (b'{"messages": "\xff"}', 400, "JSON"),
        (b'{"messages": ' + b"[" * 100_000, 400, "nested"),
        (b" " * (connections.MAX_BODY_BYTES + 1), 413, "64 MiB"),
    ]:
        reply = http.post("chat/completions", content=body)
        assert (reply.status_code, said in reply.json()["error"]["message"]) == (status, True), reply.text
    assert (http.get("nowhere").status_code, http.get("embeddings").status_code) == (404, 405)
    assert http.ask(user="me", store=False, n=1, audio=None).status_code == 200


def test_a_web_page_cannot_use_it(http):
    for headers in ({"Origin": "https://page.invalid"}, {"Origin": "null"}, {"Host": "page.invalid:80"}):
        assert http.ask(headers).status_code == 403
    assert http.ask({"Host": "localhost:80", "Origin": "vscode-file://vscode-app"}).status_code == 200


def test_a_disconnect_cancels_and_a_full_queue_refuses(http, monkeypatch):
    monkeypatch.setattr(routes, "MAX_REQUESTS", 3)
    http.ask()
    body = json.dumps({"model": "tiny", "messages": FRANCE}).encode()
    notes = http.app.activity
    scheduler = http.app.scheduler
    with ExitStack() as leases, ExitStack() as stack:
        for _ in range(scheduler.instances[0].sequences):
            leases.enter_context(scheduler.acquire(scheduler.instances[0].model, Task(), generates_for="person"))
        for _ in range(3):
            line = stack.enter_context(socket.create_connection(("127.0.0.1", http.base_url.port)))
            line.sendall(b"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\n")
            line.sendall(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        until(lambda: len(notes.entries) == 4)
        assert http.ask().status_code == 429
        stack.close()
        until(lambda: [note.state for note in notes.entries[1:]] == ["stopped"] * 3)
    until(lambda: http.ask().status_code == 200)


def test_serve_needs_a_key_to_leave_loopback_and_ends_cleanly(inglenook, tiny):
    assert "key is required" in inglenook("serve", tiny, "--host", "0.0.0.0", fails=True)
    with inglenook.start("serve", tiny, "--port", 0, "--api-key", "sesame") as server:
        try:
            with httpx2.Client(base_url=server.stdout.readline().decode().strip(), trust_env=False) as http:
                assert http.get(http.base_url.join("/health")).json() == {"status": "ok"}
                assert http.get("models").status_code == 401
                assert http.get("models", headers={"Authorization": "Bearer sesame"}).json()["data"][0]["id"] == "tiny"
                assert "another port" in inglenook("serve", tiny, "--port", http.base_url.port, fails=True)
        finally:
            ask_to_end(server)
    assert server.returncode == 0
