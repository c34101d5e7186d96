"""Messages and tools as a template takes them, and the ways to reshape them for one that insists."""

import itertools
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from inglenook.base.json_files import fingerprint
from inglenook.conversation.message import Message
from inglenook.conversation.parts import ToolCallPart, parts_of
from inglenook.inference.request import NamedMessage, Tool

Json = dict[str, Any]
CALL_START = "<tool_call>\n"
CALL_END = "\n</tool_call>"
CALL_LIST_START = "<|tool_call|>"  # Granite 3 writes its calls after this, as one JSON list
_JSON_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")


def _dumps(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def function_json(tool: Tool) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": tool.parameters}


def tool_json(tool: Tool) -> Json:
    return {"type": "function", "function": function_json(tool)}


def message_json(message: Message, *, short_ids: bool = False) -> Json:
    """Mistral's templates need `short_ids`: they take no other id than nine letters and digits."""

    def call_id(given: str) -> str:
        return fingerprint(given)[:9] if short_ids else given

    turn: Json = {"role": message.role, "content": message.prompt_text, "reasoning_content": message.reasoning}
    if message.tool_calls:
        turn["tool_calls"] = [
            {"id": call_id(call.id), "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.tool_calls
        ]
    if message.tool_results:
        turn["tool_call_id"] = call_id(message.tool_results[0].tool_call_id)
    if isinstance(message, NamedMessage):
        turn["name"] = message.name
    return turn


def _with_text_before(text: str, message: Message) -> Message:
    joined = f"{text}\n\n{message.prompt_text}"
    return replace(message, parts=(*parts_of(joined, message.reasoning), *message.tool_calls))


def alternating(messages: Sequence[Message]) -> list[Message]:
    """Merge neighbours of one role, put all system text first, and let the user speak first."""
    system = "\n\n".join(message.prompt_text for message in messages if message.role == "system")
    turns: list[Message] = []
    for message in messages:
        if turns and turns[-1].role == message.role != "tool" and not turns[-1].tool_calls:
            turns[-1] = _with_text_before(turns[-1].prompt_text, message)
        elif message.role != "system":
            turns.append(message)
    if not turns or turns[0].role != "user":
        turns.insert(0, Message("user"))
    return [Message("system", parts_of(system)), *turns] if system else turns


def without_system(messages: Sequence[Message]) -> list[Message]:
    first, *rest = turns = alternating(messages)
    if first.role != "system":
        return turns
    return [_with_text_before(first.prompt_text, rest[0]), *rest[1:]]


def _split_calls(turn: Message, results: list[Message]) -> list[Message]:
    """The reasoning goes with the first call and the text with the last, since gpt-oss takes only one of the two."""
    turns: list[Message] = []
    for number, call in enumerate(turn.tool_calls, 1):
        text = turn.prompt_text if number == len(turn.tool_calls) else ""
        reasoning = turn.reasoning if number == 1 else ""
        turns.append(replace(turn, parts=(*parts_of(text, reasoning), call)))
        own = [one for one in results if any(part.tool_call_id == call.id for part in one.tool_results)]
        if result := next(iter(own or results), None):
            results.remove(result)
            turns.append(result)
    return turns + results


def one_call_a_turn(messages: Sequence[Message]) -> list[Message]:
    """Give each call a turn of its own, followed by its result, for a template that writes only the first."""
    turns: list[Message] = []
    at = 0
    while at < len(messages):
        message = messages[at]
        at += 1
        if len(message.tool_calls) < 2:
            turns.append(message)
            continue
        results = list(itertools.takewhile(lambda one: one.role == "tool", itertools.islice(messages, at, None)))
        at += len(results)
        turns += _split_calls(message, results)
    return turns


def _call_json(call: ToolCallPart) -> Json:
    return {"name": call.name, "arguments": call.arguments}


def _plain_calls(calls: Sequence[ToolCallPart], *, as_list: bool) -> str:
    if as_list:
        return CALL_LIST_START + _dumps(list(map(_call_json, calls)))
    return "\n".join(CALL_START + _dumps(_call_json(call)) + CALL_END for call in calls)


def as_plain_turns(messages: Sequence[Message], *, as_list: bool) -> list[Message]:
    """Spell calls and results out, for a template that does not write them. `as_list` is Granite 3's way."""
    turns = []
    for message in messages:
        if message.role == "tool" and not as_list:
            message = Message("user", parts_of(f"<tool_response>\n{message.prompt_text}\n</tool_response>"))
        elif message.tool_calls:
            text = "\n".join(filter(None, (message.prompt_text, _plain_calls(message.tool_calls, as_list=as_list))))
            message = replace(message, parts=parts_of(text, message.reasoning))
        turns.append(message)
    return turns


def with_tool_guide(
    messages: Sequence[Message], tools: Sequence[Tool], *, says_how: bool, as_list: bool
) -> Sequence[Message]:
    """Add to the system prompt what the template leaves out: `tools`, and how to call one."""
    paragraphs = []
    if tools:
        paragraphs.append("\n".join(["You can call these tools:", *(_dumps(function_json(tool)) for tool in tools)]))
    if says_how:
        example = _plain_calls([ToolCallPart("the tool's name", {"parameter": "value"})], as_list=as_list)
        paragraphs.append(f"To call {'one' if tools else 'a tool'}, write:\n{example}")
    if not (guide := "\n\n".join(paragraphs)):
        return messages
    if messages and messages[0].role == "system":
        return [Message("system", parts_of(f"{messages[0].prompt_text}\n\n{guide}")), *messages[1:]]
    return [Message("system", parts_of(guide)), *messages]


def with_loose_parameters(tool: Tool) -> Tool:
    """Keep only the names and plain types of the parameters, for a schema that llama.cpp cannot compile."""

    def loose(schema: object) -> Json:
        kind = schema.get("type") if isinstance(schema, dict) else None
        kinds = kind if isinstance(kind, list) else [kind]
        return {"type": kind} if kinds and all(one in _JSON_TYPES for one in kinds) else {}

    properties = {name: loose(schema) for name, schema in tool.parameters.get("properties", {}).items()}
    required = [name for name in tool.parameters.get("required", ()) if isinstance(name, str) and name in properties]
    parameters = {"type": "object", "properties": properties, "required": required}
    return replace(tool, parameters=parameters if properties else {"type": "object", "additionalProperties": True})
