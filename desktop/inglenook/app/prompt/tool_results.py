"""How much of a tool's result the model gets."""

import bisect
from dataclasses import replace

import msgspec

from inglenook.conversation.parts import ToolResultPart
from inglenook.inference.chat_model import ChatModel
from inglenook.inference.request import Request
from inglenook.inference.trimming import longest_prompt

MAX_RESULT_CHARACTERS = 100_000
ALWAYS_KEPT = 200  # characters; cutting a shorter result would save less than the note on it takes


def cut_to(result: ToolResultPart, kept: int) -> ToolResultPart:
    whole = len(result.text)
    if kept >= whole:
        return result
    note = f"[Cut to fit the context: these are the first {kept:,} of {whole:,} characters. Ask for less at a time.]"
    text = result.text[:kept]
    passages = tuple(one for one in result.passages if f"File [{one.number}] " in text)
    return msgspec.structs.replace(result, text=f"{text}\n\n{note}", uncut_characters=whole, passages=passages)


def _tokens_of_last_turn(request: Request, model: ChatModel) -> int:
    """Count what cannot be left out: the instructions, the last question and the reply so far."""
    messages = request.messages
    asked_at = max((at for at, message in enumerate(messages) if message.role == "user"), default=0)
    system = (message for message in messages[:asked_at] if message.role == "system")
    return model.count_request(replace(request, messages=(*system, *messages[asked_at:])))


def tokens_needed_for(result: ToolResultPart, request: Request, model: ChatModel) -> int:
    """Say how long a prompt may have to be for `fitted` to keep the whole result."""
    return _tokens_of_last_turn(request, model) + 2 * model.count(result.text[:MAX_RESULT_CHARACTERS])


def fitted(result: ToolResultPart, request: Request, model: ChatModel) -> ToolResultPart:
    """A result may take half of the room that is left, so that later ones fit too. `request` is the next round's."""
    text = result.text[:MAX_RESULT_CHARACTERS]
    room = (longest_prompt(model.context, request.max_tokens) - _tokens_of_last_turn(request, model)) // 2
    if model.count(text) <= room:
        return cut_to(result, len(text))
    lengths = range(0, len(text), max(1, len(text) // 100))
    too_long = bisect.bisect_left(lengths, True, key=lambda length: model.count(text[:length]) > room)
    return cut_to(result, max(ALWAYS_KEPT, lengths[max(0, too_long - 1)]))
