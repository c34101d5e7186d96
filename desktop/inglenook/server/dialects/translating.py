"""What the dialects translate alike: tools, schemas, thinking, sampling, and the turns of an agent's conversation."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from typing import Any

import msgspec

from inglenook.conversation.message import Message
from inglenook.conversation.options import Sampling
from inglenook.conversation.parts import Part, ReasoningPart, TextPart, ToolResultPart
from inglenook.inference.request import NamedMessage, Request, Schema, Tool
from inglenook.inference.schemas import BadSchema, check_parameters, check_schema
from inglenook.server.bodies import MAX_TOOLS, Json
from inglenook.server.failures import Refusal

UNREADABLE_FILE = "[A file that you cannot read. Ask for its text.]"
_NO_PARAMETERS = {"type": "object", "properties": {}, "additionalProperties": False}


def sampling_of(options: object) -> Sampling:
    """Take whichever settings `options` has. -1 means no limit for `top_k`, and a random `seed`."""
    settings: dict[str, Any] = {field.name: getattr(options, field.name, None) for field in fields(Sampling)}
    settings["top_k"] = settings["top_k"] and max(0, settings["top_k"])
    if settings["seed"] == -1:
        settings["seed"] = None
    return Sampling(**settings)


def token_limit(given: int | None, param: str) -> int | None:
    """A negative number means no limit to llama.cpp, Ollama and LM Studio."""
    if given == 0:
        raise Refusal(f"{param} is 0. Give 1 or more, or -1 for no limit.", param)
    return given if given and given > 0 else None


def schema_of(schema: Any, param: str) -> Schema:
    try:
        return check_schema(schema)
    except BadSchema as error:
        raise Refusal(str(error), param) from None


def tool_of(name: str, description: str | None, parameters: Json | None, strict: bool | None, param: str) -> Tool:
    """Only a strict tool's schema has to be flawless. Any other guides the model, and one flaw would end an agent."""
    given = parameters or _NO_PARAMETERS
    try:
        return Tool(name, description or "", check_schema(given) if strict else check_parameters(given), bool(strict))
    except BadSchema as error:
        raise Refusal(str(error), param) from None


def with_tools(request: Request, tools: Iterable[Tool], mode: str, only: Sequence[str] | None = None) -> Request:
    """`mode` is "none", "auto" or "required". `only` names the tools to choose from, if not all."""
    by_name = {tool.name: tool for tool in tools}
    if len(by_name) > MAX_TOOLS:
        raise Refusal(f"There are over {MAX_TOOLS} tools, which is the limit. Offer fewer.", "tools")
    names = list(by_name) if only is None else only
    if unknown := [name for name in names if name not in by_name]:
        raise Refusal(f"tool_choice names `{unknown[0][:128]}`, which is not among the tools.", "tool_choice")
    if mode == "required" and not names:
        raise Refusal("tool_choice asks for a call, and there is no tool to call. Give `tools`.", "tool_choice")
    offered = () if mode == "none" else tuple(by_name[name] for name in names)
    return replace(request, tools=offered, must_call=offered if mode == "required" else ())


def with_effort(request: Request, effort: str | None, thinking: bool | None = None) -> Request:
    """Unless `thinking` says otherwise, the two lowest levels switch it off."""
    if effort and thinking is None:
        thinking = effort not in ("none", "minimal")
    return replace(request, thinking=thinking, effort=effort if effort and effort != "none" else "")


def arguments_of(given: str | Json | None) -> Json:
    """An agent sends a call that broke off back with every later request, so it is shown to the model, not refused."""
    if not isinstance(given, str):
        return given or {}
    try:
        return msgspec.json.decode(given.strip() or "{}", type=Json | None) or {}
    except (msgspec.DecodeError, RecursionError):
        return {"invalid_json": given}


def joined(parts: Iterable[Part], separator: str = "\n") -> tuple[Part, ...]:
    """Join texts that follow each other, with a line break as in llama.cpp's server. None stands around an image."""
    result: list[Part] = []
    for kind, group in itertools.groupby(parts, type):
        run = list(group)
        texts = [part.text for part in run if isinstance(part, TextPart | ReasoningPart)]
        result += [kind(separator.join(texts))] if texts else run
    return tuple(result)


def tool_result(parts: Iterable[Part], call_id: str, name: str = "") -> NamedMessage:
    content = Message("tool", joined(parts))
    return NamedMessage("tool", (ToolResultPart(content.text, call_id), *content.images), name)


def _without_late_system(messages: Iterable[Message]) -> Iterable[Message]:
    """Most templates take system text only at the start, and moving it there would defeat the cache at each turn."""
    turns: list[Message] = []
    for message in messages:
        if message.role != "system" or not turns or turns[-1].role == "system":
            turns.append(message)
        elif turns[-1].role == "tool":  # as the user's, it would make some templates drop the reasoning before it
            turns[-1] = replace(turns[-1], parts=(*turns[-1].parts, TextPart(f"\n\n{message.text}")))
        else:
            turns.append(Message("user", message.parts))
    return turns


def conversation(messages: Iterable[Message]) -> tuple[Message, ...]:
    """Join the pieces that an agent sends into whole turns, and give each result the name of its tool."""
    turns: list[Message] = []
    names: dict[str, str] = {}
    for role, group in itertools.groupby(_without_late_system(messages), lambda message: message.role):
        if role == "tool":
            turns += (NamedMessage(role, one.parts, names.get(one.tool_results[0].tool_call_id, "")) for one in group)
        else:
            turns.append(Message(role, joined((part for one in group for part in one.parts), "\n\n")))
            names |= {call.id: call.name for call in turns[-1].tool_calls}
    return tuple(turns)
