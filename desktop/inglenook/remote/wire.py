"""A request as OpenAI's chat route takes it, and the reason in a server's error."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from inglenook.base.i18n import tr
from inglenook.base.text import well_formed
from inglenook.conversation.message import Message
from inglenook.conversation.parts import Echo, ToolCallPart
from inglenook.inference.request import Request, Tool
from inglenook.remote.dialects import CONTINUE, OPTIONAL, Dialect

Json = dict[str, Any]
_REASON_KEYS = ("error", "errors", "message", "msg", "detail")
_DEEPEST_REASON = 8
_GO_ON = "Your reply was cut off. Go on from exactly where it ends, and repeat nothing."


def _content(message: Message) -> str | list[Json]:
    if not message.images:
        return message.prompt_text
    images = [{"type": "image_url", "image_url": {"url": image.data_url}} for image in message.images]
    return [*images, {"type": "text", "text": message.prompt_text}] if message.prompt_text else images


def _echo(call: ToolCallPart, host: str) -> Echo:
    return call.echo if call.echo and call.echo.host == host else Echo(host)


def _call(call: ToolCallPart, host: str) -> Json:
    function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
    return {**_echo(call, host).fields, "id": call.id, "type": "function", "function": function}


def _turns(messages: tuple[Message, ...], dialect: Dialect, host: str) -> Iterator[Json]:
    """A tool's message can hold only text, so its images follow the last result of the round, as the user's."""
    images: list[Any] = []
    for message, following in zip(messages, (*messages[1:], None), strict=False):
        if message.tool_results:
            call_id = message.tool_results[0].tool_call_id
            yield {"role": "tool", "tool_call_id": call_id, "content": message.prompt_text}
            images += message.images
            if images and not (following and following.tool_results):
                yield {"role": "user", "content": _content(Message("user", tuple(images)))}
                images = []
            continue
        turn: Json = {"role": message.role, "content": _content(message)}
        if message.tool_calls:
            turn["tool_calls"] = [_call(call, host) for call in message.tool_calls]
            # DeepSeek and Kimi refuse a call that comes back without its reasoning, and Cerebras under another name.
            name = _echo(message.tool_calls[0], host).reasoning_field or "reasoning_content"
            if name in dialect.takes and (message.reasoning or dialect.needs_reasoning):
                turn[name] = message.reasoning
        yield turn


def tool_json(tool: Tool) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def body_of(request: Request, model: str, dialect: Dialect, host: str) -> Json:
    """Send only what the user set: the server knows its own model's defaults, and may refuse a field it lacks."""
    body: Json = {
        "model": model,
        "messages": list(_turns(request.messages, dialect, host)),
        "stream": True,
        "stream_options": {"include_usage": True},
        "max_tokens": request.max_tokens,
        "stop": list(request.stop) or None,
        "reasoning_effort": request.effort or None,
        "reasoning_budget_tokens": request.thinking_budget,
        "tools": list(map(tool_json, request.must_call or request.tools)) or None,
        "tool_choice": "required" if request.must_call else None,
        **asdict(request.sampling),
    }
    if request.thinking is not None:
        body["chat_template_kwargs"] = {"enable_thinking": request.thinking}
    if request.resume and CONTINUE in dialect.takes:
        body |= {CONTINUE: True, "add_generation_prompt": False}
    elif request.resume:
        body["messages"].append({"role": "user", "content": _GO_ON})
    if dialect.refuses_whole_top_p and body["top_p"] in (0, 1):
        del body["top_p"]
    if request.schema is not None:
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "answer", "schema": request.schema}}
    refused = OPTIONAL - dialect.takes
    return {
        dialect.renames.get(name, name): one for name, one in body.items() if one is not None and name not in refused
    }


def _parsed(text: str | bytes) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _reason(error: object, depth: int = 0) -> str:
    """A gateway wraps the error of the server behind it, often as JSON inside a string. The innermost says most."""
    inner: list[object] = []
    match error:
        case str(text) if isinstance(wrapped := _parsed(text), dict | list):
            inner = [wrapped]
        case str(text):
            return text.strip()
        case [first, *_]:
            inner = [first]
        case {"metadata": {"raw": raw}, **rest}:  # OpenRouter
            inner = [raw, rest]
        case {"loc": [*_, field], "msg": str(text)}:  # FastAPI
            return f"{field}: {text}"
        case dict():
            inner = [error[key] for key in _REASON_KEYS if key in error]
    reasons = (_reason(one, depth + 1) for one in inner if depth < _DEEPEST_REASON)
    return next(filter(None, reasons), "")


def complaint(body: bytes) -> str:
    """Find the sentence in an error's body. A proxy's page of HTML has none."""
    text = body.decode(errors="replace").strip()
    reason = "" if text.startswith("<") else _reason(text)
    return well_formed(reason)[:400].rstrip(".") + "." if reason else tr("it gave no reason.")
