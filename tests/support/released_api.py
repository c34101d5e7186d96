"""The shape of an answer, to compare with those that version 0.1.0 gave."""

import json

from support.families import PARAMETERS

_TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": PARAMETERS}}]
_CHAT = {"model": "thinker", "messages": [{"role": "user", "content": "Is it cold?"}], "temperature": 0}
_COMPLETION = {"model": "thinker", "prompt": "Hi\n", "temperature": 0}
_STREAMED = {"stream": True, "stream_options": {"include_usage": True}}
_CHATS = {
    "plain": {},
    "cut short": {"max_tokens": 1, "user": "me", "store": False, "modalities": ["text"]},
    "two choices with logprobs": {"n": 2, "logprobs": True, "top_logprobs": 2, "seed": 1},
    "calls": {"model": "caller", "tools": _TOOLS},
    "a schema": {
        "reasoning_effort": "none",
        "response_format": {"type": "json_schema", "json_schema": {"name": "x", "schema": {"const": 1}}},
    },
    "an unknown model": {"model": "nothing"},
    "a wrong type": {"temperature": "hot"},
    "too long": {"messages": [{"role": "user", "content": "x" * 3000}]},
}
REQUESTS = {
    **{f"GET {path}": (path, None) for path in ("/health", "/v1/models", "/v1/models/thinker", "/v1/nowhere")},
    **{f"chat: {name}": ("/v1/chat/completions", _CHAT | more) for name, more in _CHATS.items()},
    **{f"streamed chat: {name}": ("/v1/chat/completions", _CHAT | more | _STREAMED) for name, more in _CHATS.items()},
    "streamed chat without usage": ("/v1/chat/completions", _CHAT | {"stream": True}),
    "completion": ("/v1/completions", _COMPLETION | {"echo": False, "best_of": 1, "suffix": ""}),
    "completion of ids with logprobs": ("/v1/completions", _COMPLETION | {"prompt": [[72, 10]], "logprobs": 0}),
    "streamed completion": ("/v1/completions", _COMPLETION | _STREAMED),
    "embeddings": ("/v1/embeddings", {"input": ["a", "b"]}),
    "embeddings as base64": ("/v1/embeddings", {"input": "a", "encoding_format": "base64"}),
}
_FIXED_VALUES = ("object", "role", "type", "code", "param", "finish_reason", "status")


def _facts(value, place):
    if isinstance(value, dict):
        return {fact for name, inner in value.items() for fact in _facts(inner, f"{place}.{name}")}
    if isinstance(value, list):
        return {fact for inner in value for fact in _facts(inner, f"{place}[]")} or {f"{place} = []"}
    if place.endswith("delta.content"):  # it is null if a call happens to be ready for the first chunk
        value = value or ""
    is_fixed = value is None or place.endswith(_FIXED_VALUES)
    return {f"{place} = {json.dumps(value)}" if is_fixed else f"{place}: {type(value).__name__}"}


def shape_of(http, path, body):
    """Return a line for the status, the media type, and the type or fixed value of each field."""
    reply = http.get(path) if body is None else http.post(path, json=body)
    is_stream = reply.text.startswith("data: ")
    texts = [event.removeprefix("data: ") for event in reply.text.split("\n\n")[:-1]] if is_stream else [reply.text]
    facts = {fact for text in texts for fact in ({text} if text == "[DONE]" else _facts(json.loads(text), ""))}
    return sorted({f"{reply.status_code} {reply.headers['content-type']}", *facts})
