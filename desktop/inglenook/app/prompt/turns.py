"""Stored messages as the turns of a request. A reply that used tools becomes several turns."""

from collections.abc import Iterator, Sequence

import msgspec

from inglenook.chats.tree import StoredMessage
from inglenook.conversation.citations import as_written
from inglenook.conversation.message import Message
from inglenook.conversation.parts import (
    FilePart,
    ImagePart,
    Part,
    ReasoningPart,
    TextPart,
    ToolCallPart,
    fenced,
    parts_of,
)
from inglenook.conversation.rounds import call_notes_in, rounds_of, unfinished_result
from inglenook.inference.no_vision import with_notes_for_images
from inglenook.inference.request import NamedMessage

# Templates that insist on turns in order refuse a question straight after a tool's result.
_ENDED = Message("assistant", parts_of("[The reply ended here.]"))
_NOTES_ON_CALLS = "Your notes on the calls that you made before this one:"
_THIS_RESULT = "The result of this call:"


def is_sent(message: Message) -> bool:
    """A reply that has neither text nor calls is left out of later prompts."""
    return message.role == "user" or bool(message.text or message.tool_calls)


def turns_of_reply(parts: Sequence[Part], *, sees: bool | None) -> Iterator[Message]:
    """A tool's image goes only to a model that is known to see: a server that refused it would fail the reply.

    The model reads its own text, without the mends of its citations, so that its cache holds.
    """
    notes = call_notes_in(parts)
    unsent_notes = f"{_NOTES_ON_CALLS}\n{fenced(notes.text)}\n\n{_THIS_RESULT}\n" if notes.text else ""
    for one in list(rounds_of(tuple(parts)))[notes.rounds :]:
        written = (
            as_written(part) for part in one.written if isinstance(part, TextPart | ReasoningPart | ToolCallPart)
        )
        turn = Message("assistant", tuple(written))
        if turn.text or turn.reasoning or turn.tool_calls:
            yield turn
        for use in one.uses:
            outcome = use.result or unfinished_result(use.call)
            if unsent_notes:  # they are made from tools' results, and are trusted no more than those
                outcome = msgspec.structs.replace(outcome, text=unsent_notes + outcome.text)
                unsent_notes = ""
            result = NamedMessage("tool", (outcome, *use.images), use.call.name)
            yield result if sees else with_notes_for_images(result)


def _as_heard(message: StoredMessage) -> tuple[Part, ...]:
    """The model must not take for said what the user cut off. Rounds of calls before its last text stay whole."""
    at = max((at for at, part in enumerate(message.parts) if isinstance(part, TextPart)), default=-1)
    if not (message.unheard_characters and isinstance(last := message.parts[at], TextPart)):
        return message.parts
    return (
        *message.parts[:at],
        TextPart(f"{last.text.rstrip()[: -message.unheard_characters]}…"),
        *message.parts[at + 1 :],
    )


def turns_of(message: StoredMessage, *, sees: bool | None, is_local: bool = True) -> list[Message]:
    """Return an earlier message's turns. Its reasoning is left out, as the models' makers advise."""
    if message.role != "assistant":
        read = (part for part in message.parts if isinstance(part, TextPart | FilePart | ImagePart))
        turn = Message(message.role, tuple(read))
        return [with_notes_for_images(turn) if sees is False else turn]
    # DeepSeek alone demands the reasoning of its calls back in all later turns.
    is_demanded = any(call.echo and call.echo.reasoning_field == "reasoning_content" for call in message.tool_calls)
    kept = [
        part for part in _as_heard(message) if (is_demanded and not is_local) or not isinstance(part, ReasoningPart)
    ]
    turns = list(turns_of_reply(kept, sees=sees))
    return [*turns, _ENDED] if turns and turns[-1].role == "tool" else turns
