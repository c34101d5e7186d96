"""Notes in place of a reply's earlier tool calls, so that a long run of them does not fill the context."""

import json
from collections.abc import Sequence

from inglenook.app.memory.compaction import notes_request, whole_lines
from inglenook.app.runtime.chat_models import OpenModel
from inglenook.app.runtime.side_requests import SideModel, shortened
from inglenook.base.tasks import Stage
from inglenook.conversation.message import Message
from inglenook.conversation.parts import CallNotesPart, Part, TextPart
from inglenook.conversation.rounds import Round, call_notes_in, rounds_of

_TAKE_NOTES = (
    "Write notes on these calls, as at most {lines} short lines that start with a dash: what has been done, and each "
    "fact, name and number in the results that the task needs."
)
_FULL = 0.3  # of the context. A result may take half of what is left, so later ones would be cut ever shorter.
_LONGEST_TASK = 600  # characters
_LONGEST_NOTES = 1000  # tokens


def _as_read(one: Round) -> str:
    said = (part.text for part in one.written if isinstance(part, TextPart))
    uses = (
        f"{use.call.name}({json.dumps(use.call.arguments, ensure_ascii=False)}) gave: {use.result.text}"
        for use in one.uses
        if use.result
    )
    return "\n".join((*said, *uses))


def notes_if_due(question: Message, reply: Sequence[Part], model: OpenModel, side: SideModel) -> CallNotesPart | None:
    """Cover every round but the one that is under way, if the context cannot grow to hold more of them."""
    before = call_notes_in(reply)
    earlier = list(rounds_of(tuple(reply)))[:-1]
    calls = "\n".join(map(_as_read, earlier[before.rounds :]))
    if not calls or model.count(calls) <= _FULL * model.longest_context:
        return None
    side.task.report(Stage.SUMMARISING_CALLS)
    while model.count(calls) > model.longest_context // 2:
        calls = shortened(calls, len(calls) * 3 // 4)
    text = "\n".join(filter(None, (f"Task: {shortened(question.text, _LONGEST_TASK)}", before.text, calls)))
    notes = whole_lines(side.ask(notes_request(text, _TAKE_NOTES, min(_LONGEST_NOTES, model.context // 8))))
    return CallNotesPart(notes, len(earlier)) if notes else None
