"""Ollama's own chat route. Its OpenAI route drops the context, the thinking switch and the model's own sampling."""

import base64
from dataclasses import asdict

from msgspec import Struct

from inglenook.conversation.message import Message
from inglenook.inference.request import Request
from inglenook.remote.reply import CallDelta, Delta, ReplyStream, Usage, reason_of
from inglenook.remote.wire import Json, tool_json


def _turn(message: Message, tool_names: dict[str, str]) -> Json:
    turn: Json = {"role": message.role, "content": message.prompt_text}
    if message.images:
        turn["images"] = [base64.b64encode(image.data).decode() for image in message.images]
    if message.tool_calls:
        turn["thinking"] = message.reasoning
        turn["tool_calls"] = [
            {"id": call.id, "function": {"name": call.name, "arguments": call.arguments}} for call in message.tool_calls
        ]
    for result in message.tool_results[:1]:
        turn |= {"tool_call_id": result.tool_call_id, "tool_name": tool_names.get(result.tool_call_id, "")}
    return turn


def ollama_body(request: Request, model: str, context: int | None) -> Json:
    """`context` is one that the user has chosen.

    Thinking is never switched on: a model that can think does so unasked, and Ollama refuses it for any other.
    """
    tool_names = {call.id: call.name for message in request.messages for call in message.tool_calls}
    options = {**asdict(request.sampling), "num_predict": request.max_tokens, "stop": list(request.stop) or None}
    options["num_ctx"] = context
    body = {
        "model": model,
        "messages": [_turn(message, tool_names) for message in request.messages],
        "think": False if request.thinking is False else request.effort or None,
        "truncate": False,  # or Ollama drops turns in silence
        "format": request.schema,
        "tools": list(map(tool_json, request.tools)) or None,
        "options": {name: value for name, value in options.items() if value is not None},
    }
    return {name: value for name, value in body.items() if value is not None}


class _Message(Struct):
    content: str | None = None
    thinking: str | None = None
    tool_calls: list[CallDelta] | None = None


class _Line(Struct):
    message: _Message | None = None
    done: bool = False
    done_reason: str | None = None
    prompt_eval_count: int | None = None
    eval_count: int | None = None


class OllamaStream(ReplyStream):
    """It reads one JSON object a line."""

    def read(self, line: bytes) -> None:
        if not line.strip():
            return
        chunk = self._decoded(line, _Line)
        if message := chunk.message:
            self._take(Delta(message.content, message.thinking, tool_calls=message.tool_calls))
        if chunk.done:
            self._usage = Usage(chunk.prompt_eval_count, chunk.eval_count)
            self._end(reason_of(chunk.done_reason or "stop"))
