"""A chat as a model is asked it. A stored reply that used tools becomes several turns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from inglenook.conversation.message import Message
from inglenook.conversation.options import ChatOptions
from inglenook.conversation.parts import Part, ReasoningPart, parts_of
from inglenook.conversation.rounds import rounds_of, unfinished_result
from inglenook.inference.request import NamedMessage, Request, Tool
from inglenook.inference.schemas import parse_schema

# Templates that insist on turns in order refuse a question straight after a tool's result.
_ENDED = Message("assistant", parts_of("[The reply ended here.]"))


@dataclass(frozen=True)
class Conversation:
    """What a reply answers."""

    history: Sequence[Message]
    options: ChatOptions
    cache_name: str = ""


def is_sent(message: Message) -> bool:
    """A reply that has neither text nor calls is left out of later prompts."""
    return message.role == "user" or bool(message.text or message.tool_calls)


def _turns_of(reply: tuple[Part, ...], *, sees: bool) -> Iterator[Message]:
    for one in rounds_of(reply):
        turn = Message("assistant", tuple(one.written))
        if turn.text or turn.reasoning or turn.tool_calls:
            yield turn
        for use in one.uses:
            result = use.result or unfinished_result(use.call)
            yield NamedMessage("tool", (result, *(use.images if sees else ())), use.call.name)


def earlier_turns(message: Message, *, sees: bool = False) -> list[Message]:
    """Earlier reasoning is left out, as the models' makers advise. `sees` sends the images that tools returned."""
    if not is_sent(message):
        return []
    if message.role != "assistant":
        return [Message(message.role, tuple(part for part in message.parts if not isinstance(part, ReasoningPart)))]
    turns = list(_turns_of(tuple(part for part in message.parts if not isinstance(part, ReasoningPart)), sees=sees))
    return [*turns, _ENDED] if turns[-1].role == "tool" else turns


def first_messages(history: Sequence[Message], turns: int) -> int:
    """Say how many of the messages that are sent lie within the first turns of a request."""
    count = 0
    for message in filter(is_sent, history):
        if turns <= 0:
            break
        turns -= len(earlier_turns(message))
        count += 1
    return count


def request_for(
    history: Sequence[Message], options: ChatOptions, tools: tuple[Tool, ...] = (), *, sees: bool = False
) -> Request:
    system = [Message("system", parts_of(options.system))] if options.system.strip() else []
    turns = [turn for message in history for turn in earlier_turns(message, sees=sees)]
    return Request(
        (*system, *turns),
        options.sampling,
        options.max_tokens,
        options.stop,
        options.thinking,
        effort=options.effort,
        thinking_budget=options.thinking_budget,
        trim=True,
        priority="person",
        reads_chat_cache=True,
        schema=parse_schema(options.schema) if options.schema else None,
        tools=tools,
    )


def resuming(request: Request, reply: Message, *, sees: bool = False) -> Request:
    """Have the model go on from the end of a reply: after the results of its calls, or in the middle of its text.

    The reply's own reasoning stays, since models think on from one call to the next.
    """
    turns = list(_turns_of(reply.parts, sees=sees))
    request = replace(request, messages=(*request.messages, *turns))
    return replace(request, resume=True, schema=None) if turns and turns[-1].role == "assistant" else request
