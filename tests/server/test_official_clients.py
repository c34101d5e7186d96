"""Each dialect through its maker's own client, streamed and whole."""

import base64
import json

import anthropic
import ollama
import openai
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from support.api import ASKED, FUNCTION, QWEN, events_of, outline
from support.families import OSLO, PARAMETERS, POSTCODE
from support.pictures import noise, part

ARGUMENTS = [OSLO.arguments, POSTCODE.arguments]
PICTURE = part(noise(1))
ENCODED = base64.b64encode(PICTURE.data).decode()


def check_round(request):
    """The model must get its own reasoning and calls back, and each result with its call."""
    assert outline(request) == [("user", "Is it cold?"), ("assistant", ""), ("tool", "Sleet"), ("tool", "Sun")]
    _, turn, *results = request.messages
    assert (turn.reasoning.strip(), [call.arguments for call in turn.tool_calls]) == ("Hm.", ARGUMENTS)
    assert [one.tool_results[0].tool_call_id for one in results] == [call.id for call in turn.tool_calls]
    assert len({call.id for call in turn.tool_calls}) == 2


def test_chat_completions(api, seer):
    server = api("thinker", "caller", seer)

    def ask(model, messages=ASKED, *, stream, **fields):
        completions = server.openai.chat.completions
        if not stream:
            return completions.create(model=model, messages=messages, temperature=0, **fields).choices[0].message
        with completions.stream(model=model, messages=messages, temperature=0, **fields) as events:
            return events.until_done().current_completion_snapshot.choices[0].message

    tools = [{"type": "function", "function": FUNCTION}]
    for stream in (False, True):
        calling = ask("caller", tools=tools, stream=stream)
        assert [json.loads(call.function.arguments) for call in calling.tool_calls] == ARGUMENTS
        ids = [call.id for call in calling.tool_calls]
        results = [{"role": "tool", "tool_call_id": ids[n], "content": text} for n, text in enumerate(["Sleet", "Sun"])]
        answer = ask("thinker", [*ASKED, calling, *results], tools=tools, stream=stream)
        assert (answer.reasoning_content.strip(), answer.content) == ("Hm.", "Yes.")
        check_round(server.asked[-1])
        picture = {"type": "image_url", "image_url": {"url": PICTURE.data_url}}
        ask(seer.stem, [{"role": "user", "content": [picture]}], max_tokens=2, stream=stream)
        assert (server.last.state, server.asked[-1].messages[0].images[0].digest) == ("done", PICTURE.digest)
        with pytest.raises(openai.NotFoundError, match="not in the library"):
            ask("nothing", stream=stream)


def test_responses(api, seer):
    server = api("thinker", "caller", seer)
    responses = server.openai.responses

    def ask(model, given=ASKED, *, stream, **fields):
        if not stream:
            return responses.create(model=model, input=given, temperature=0, **fields)
        with responses.stream(model=model, input=given, temperature=0, **fields) as events:
            seen = list(events)
        final = seen[-1].response
        assert "".join(event.delta for event in seen if event.type == "response.output_text.delta") == final.output_text
        return final

    tools = [{"type": "function", **FUNCTION}]
    for stream in (False, True):
        calling = ask("caller", tools=tools, stream=stream)
        assert [item.type for item in calling.output] == ["reasoning", "function_call", "function_call"]
        results = [
            {"type": "function_call_output", "call_id": call.call_id, "output": text}
            for call, text in zip(calling.output[1:], ["Sleet", "Sun"], strict=True)
        ]
        answer = ask("thinker", [*ASKED, *calling.output, *results], tools=tools, stream=stream)
        assert (answer.output[0].content[0].text.strip(), answer.output_text) == ("Hm.", "Yes.")
        assert 0 < answer.usage.output_tokens_details.reasoning_tokens < answer.usage.output_tokens
        check_round(server.asked[-1])
        picture = {"type": "input_image", "image_url": PICTURE.data_url}
        cut = ask(seer.stem, [{"role": "user", "content": [picture]}], max_output_tokens=2, stream=stream)
        assert (cut.status, cut.incomplete_details.reason) == ("incomplete", "max_output_tokens")
        assert server.asked[-1].messages[0].images[0].digest == PICTURE.digest
        with pytest.raises(openai.BadRequestError, match="stores no responses"):
            ask("thinker", previous_response_id=answer.id, stream=stream)
    with pytest.raises(openai.NotFoundError, match="stores no responses"):
        responses.retrieve(answer.id)
    assert (ask("thinker", store=True, stream=False).store, server.last.ignored) == (False, ("store",))
    counted = responses.input_tokens.count(model="caller", input=ASKED, tools=tools)
    assert counted.input_tokens == calling.usage.input_tokens

    # The client takes what it is given unchecked. Codex and Vercel's SDK do not, so hold the events to its types.
    for model, summary in (("caller", None), ("thinker", "auto")):
        body = {"model": model, "input": "Hi", "tools": tools, "reasoning": {"summary": summary}, "temperature": 0}
        Response.model_validate(server.http.post("/v1/responses", json=body).json())
        events = events_of(server.http.post("/v1/responses", json=body | {"stream": True}))
        TypeAdapter(list[ResponseStreamEvent]).validate_python(events)
        assert [event["sequence_number"] for event in events] == list(range(len(events)))
        assert any("reasoning_summary_text" in event["type"] for event in events) == bool(summary)


def test_anthropics_messages(api, seer):
    server = api("thinker", "caller", seer, key="sesame")
    messages = server.anthropic.messages

    def ask(model, given=ASKED, *, stream, max_tokens=500, **fields):
        fields |= {"model": model, "messages": given, "max_tokens": max_tokens, "extra_body": {"temperature": 0}}
        if not stream:
            return anthropic.types.Message.model_validate(messages.create(**fields).to_dict())
        with messages.stream(**fields) as events:
            return events.get_final_message()

    agent = {"tools": [{"name": "weather", "input_schema": PARAMETERS}], "thinking": {"type": "adaptive"}}
    for stream in (False, True):
        calling = ask("caller", stream=stream, **agent)
        assert (calling.stop_reason, [block.input for block in calling.content[1:]]) == ("tool_use", ARGUMENTS)
        results = [
            {"type": "tool_result", "tool_use_id": call.id, "content": content}
            for call, content in zip(calling.content[1:], ["Sleet", [{"type": "text", "text": "Sun"}]], strict=True)
        ]
        history = [*ASKED, {"role": "assistant", "content": calling.content}, {"role": "user", "content": results}]
        answer = ask("thinker", history, stream=stream, **agent)
        thought, text = answer.content
        assert (thought.thinking.strip(), text.text, answer.stop_reason) == ("Hm.", "Yes.", "end_turn")
        check_round(server.asked[-1])
        picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": ENCODED}}
        cut = ask(seer.stem, [{"role": "user", "content": [picture]}], max_tokens=2, stream=stream)
        assert (cut.stop_reason, server.asked[-1].messages[0].images[0].digest) == ("max_tokens", PICTURE.digest)
        with pytest.raises(anthropic.BadRequestError, match=r"prompt is too long: \d+ tokens > 2047") as refusal:
            ask("thinker", [{"role": "user", "content": "x" * 3000}], stream=stream)
        assert refusal.value.body["type"] == "error"
    counted = messages.count_tokens(model="thinker", messages=history, **agent)
    assert counted.input_tokens == answer.usage.input_tokens + answer.usage.cache_read_input_tokens
    assert {model.id: model.max_input_tokens for model in server.anthropic.models.list()}["thinker"] == 2048
    with pytest.raises(anthropic.AuthenticationError, match="authentication_error"):
        server.anthropic.with_options(api_key="wrong").messages.count_tokens(model="thinker", messages=ASKED)


def test_ollamas_chat_and_generate(api, seer):
    server = api("thinker", "caller", seer)

    def ask(model, given=ASKED, *, stream, limit=-1, **fields):
        reply = server.ollama.chat(
            model, given, stream=stream, options={"temperature": 0, "num_predict": limit}, **fields
        )
        if not stream:
            return reply
        *lines, last = reply
        assert [line.done for line in (*lines, last)] == [False] * len(lines) + [True]
        last.message.content = "".join(line.message.content for line in lines)
        last.message.thinking = "".join(line.message.thinking or "" for line in lines)
        last.message.tool_calls = [call for line in lines for call in line.message.tool_calls or ()]
        return last

    tools = [{"type": "function", "function": FUNCTION}]
    for stream in (False, True):
        calling = ask("caller", tools=tools, think=True, stream=stream)
        assert [call.function.arguments for call in calling.message.tool_calls] == ARGUMENTS
        results = [{"role": "tool", "tool_name": "weather", "content": text} for text in ("Sleet", "Sun")]
        answer = ask("thinker:latest", [*ASKED, calling.message, *results], tools=tools, stream=stream)
        assert (answer.message.thinking.strip(), answer.message.content, answer.done_reason) == ("Hm.", "Yes.", "stop")
        assert min(answer.prompt_eval_count, answer.eval_count, answer.eval_duration) > 0
        check_round(server.asked[-1])
        cut = ask(seer.stem, [{"role": "user", "content": "What?", "images": [PICTURE.data]}], limit=2, stream=stream)
        assert (cut.done_reason, server.asked[-1].messages[0].images[0].digest) == ("length", PICTURE.digest)
        with pytest.raises(ollama.ResponseError, match=r"^The model `nothing` is not in the library") as refusal:
            ask("nothing", stream=stream)
        assert refusal.value.status_code == 404

    options = {"temperature": 0}
    whole = server.ollama.generate("thinker", "Is it cold?", system="Be brief.", options=options)
    assert (whole.thinking.strip(), whole.response) == ("Hm.", "Yes.")
    assert outline(server.asked[-1]) == [("system", "Be brief."), ("user", "Is it cold?")]
    lines = server.ollama.generate("thinker", "Hi\n", raw=True, stream=True, options=options)
    assert ("".join(line.response for line in lines)[-4:], server.asked[-1].raw) == ("Yes.", "Hi\n")
    with pytest.raises(ollama.ResponseError, match="suffix"):
        server.ollama.generate("thinker", "def f(", suffix="): pass")


def test_no_stream_holds_a_character_that_a_client_takes_for_the_end_of_a_line(api, tmp_path):
    text = "One\u2028two\x85three\u2029four"
    server = api(QWEN.write(tmp_path / "lines.gguf", f"<think>\nHm {text}\n</think>\n\n{text}"))
    chunks = list(server.ollama.chat("lines", ASKED, stream=True, options={"temperature": 0}))
    assert "".join(chunk.message.content for chunk in chunks) == text
    chat = {"messages": ASKED, "max_tokens": 20}
    bodies = {
        "/v1/chat/completions": chat,
        "/v1/messages": chat,
        "/v1/completions": {"prompt": "Hi"},
        "/v1/responses": {"input": ASKED},
        "/api/generate": {"prompt": "Hi"},
    }
    for route, body in bodies.items():
        stream = server.http.post(route, json={**body, "model": "lines", "temperature": 0, "stream": True}).text
        assert r"One\u2028two\u0085three\u2029four" in stream, route
        assert stream.splitlines() == stream.removesuffix("\n").split("\n"), route
