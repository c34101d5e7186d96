"""A reply that uses tools is several rounds in one message: what the model wrote, and then the results of its calls."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from inglenook.base.i18n import tr
from inglenook.conversation.parts import (
    CallNotesPart,
    ChangePart,
    ImagePart,
    NotesPart,
    NoticePart,
    OutputFilePart,
    Part,
    RecallPart,
    SourcesPart,
    ToolCallPart,
    ToolFile,
    ToolResultPart,
)

_BESIDE_ROUNDS = NoticePart, SourcesPart, NotesPart, RecallPart, CallNotesPart, OutputFilePart, ChangePart


@dataclass
class ToolUse:
    """A call, with what came of it. `result` is None while it has none, which after a crash is for good."""

    call: ToolCallPart
    result: ToolResultPart | None = None
    images: tuple[ImagePart, ...] = ()
    files: tuple[ToolFile, ...] = ()


@dataclass
class Round:
    written: list[Part] = field(default_factory=list)  # with its calls
    uses: list[ToolUse] = field(default_factory=list)


def paired(parts: Iterable[Part]) -> list[Part | ToolUse]:
    """Put a `ToolUse` in the place of each call. A result goes to the call with its id, or else to the first."""
    items: list[Part | ToolUse] = []
    waiting: list[ToolUse] = []
    answered = None
    for part in parts:
        if isinstance(part, ToolResultPart) and waiting:
            at = next((at for at, use in enumerate(waiting) if use.call.id == part.tool_call_id), 0)
            answered = waiting.pop(at)
            answered.result = part
        elif isinstance(part, ImagePart) and answered:
            answered.images += (part,)
        elif isinstance(part, ToolFile):
            if answered:
                answered.files += (part,)
        else:
            answered = None
            if isinstance(part, ToolCallPart):
                waiting.append(ToolUse(part))
            items.append(waiting[-1] if isinstance(part, ToolCallPart) else part)
    return items


def tool_uses(parts: Iterable[Part]) -> list[ToolUse]:
    return [item for item in paired(parts) if isinstance(item, ToolUse)]


def rounds_of(parts: tuple[Part, ...]) -> Iterator[Round]:
    """Notices, sources, notes and files are left out, and so is a result that no call belongs to."""
    uses = iter(tool_uses(parts))
    current = Round()
    has_results = False
    for part in parts:
        if isinstance(part, ToolResultPart):
            has_results = bool(current.uses)
        elif not (isinstance(part, _BESIDE_ROUNDS) or (has_results and isinstance(part, ImagePart))):
            if has_results:
                yield current
                current = Round()
                has_results = False
            current.written.append(part)
            if isinstance(part, ToolCallPart):
                current.uses.append(next(uses))
    if current.written:
        yield current


def call_notes_in(parts: Iterable[Part]) -> CallNotesPart:
    """Return the latest, which includes those before it. Without any, it stands for no rounds."""
    return [CallNotesPart("", 0), *(part for part in parts if isinstance(part, CallNotesPart))][-1]


def unfinished_result(call: ToolCallPart) -> ToolResultPart:
    """Stand in for the result of a call that Stop or a crash came before. Such a call is never run again."""
    if call.started:
        text = tr("The call was stopped before its result came. It may or may not have taken effect.")
    else:
        text = tr("The reply ended before this call was run.")
    return ToolResultPart(text, call.id, "stopped")
