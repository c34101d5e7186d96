"""What the official SDKs and Ollama allow, although few clients send it."""

import pytest

from support.api import served

HI = {"role": "user", "content": "hi"}


@pytest.fixture
def server(start_app, tmp_path):
    with served(start_app(context=512, threads=1), tmp_path, "thinker") as server:
        yield server


def test_responses_takes_tools_in_its_input_and_a_file_in_a_result(server):
    tools = [{"type": "function", "name": "look_up", "parameters": {"type": "object", "properties": {}}}]
    bodies = (
        {"input": [HI], "tools": tools},
        {"input": [{"type": "additional_tools", "tools": tools}, HI]},
        {"input": [HI]},
    )
    usual, added, none = (
        server.http.post("/v1/responses/input_tokens", json=one).json()["input_tokens"] for one in bodies
    )
    assert usual == added > none
    call = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}
    result = {"type": "function_call_output", "call_id": "c", "output": [{"type": "input_file", "file_data": "eA=="}]}
    assert server.http.post("/v1/responses", json={"input": [HI, call, result]}).status_code == 200
    assert "cannot read" in server.asked[-1].messages[-1].prompt_text


def test_messages_takes_no_tokens_and_the_result_of_a_hosted_tool(server):
    warmed = server.http.post("/v1/messages", json={"max_tokens": 0, "messages": [HI]}).json()
    assert (warmed["content"], warmed["stop_reason"], warmed["usage"]["output_tokens"]) == ([], "max_tokens", 0)
    fetched = {"type": "web_fetch_tool_result", "tool_use_id": "s", "content": {"type": "error", "error_code": "x"}}
    turns = [HI, {"role": "assistant", "content": [fetched, {"type": "text", "text": "no"}]}, HI]
    assert server.http.post("/v1/messages", json={"max_tokens": 9, "messages": turns}).status_code == 200


def test_ollamas_chat_leaves_out_old_turns_unless_told_not_to(server):
    turns = [{"role": "user", "content": "x" * 400}, {"role": "assistant", "content": "y" * 400}] * 2
    body = {"stream": False, "messages": [*turns, HI], "format": None, "think": "high", "tools": []}
    assert server.http.post("/api/chat", json=body).json()["prompt_eval_count"] < 512
    assert server.http.post("/api/chat", json=body | {"truncate": False}).status_code == 400
