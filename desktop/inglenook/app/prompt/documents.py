"""Documents in a prompt: which attachments go in whole, and where retrieved passages stand."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import msgspec

from inglenook.conversation.message import Message
from inglenook.conversation.parts import FilePart, Part, Passage, SourcesPart, TextPart
from inglenook.inference.chat_model import ChatModel

_TOO_LONG = "[This file is too long to be read whole. Passages that were found in it come with each question.]"
_CITE = (
    "Answer the message below. Use the files above where they help, and cite each one that you use by its [number].\n\n"
)
_PASSAGE_TOKENS = 2400
# No token stands for this many characters on average, so a huge file need not be tokenized to be turned down.
_MOST_CHARACTERS_PER_TOKEN = 20


def sources_of(message: Message) -> SourcesPart | None:
    return next((part for part in message.parts if isinstance(part, SourcesPart)), None)


def passage_file(place: int, passage: Passage) -> FilePart:
    """As a file, a passage is fenced so that its text cannot pose as the question.

    One that was stored without a number was cited by its `place` among its question's.
    """
    return FilePart(f"[{passage.number or place}] {passage.title}", passage.text)


def passage_budget(model: ChatModel) -> int:
    """Return how many tokens a question's passages may take."""
    return min(_PASSAGE_TOKENS, model.longest_context // 3)


def passages_within(passages: Sequence[Passage], tokens: int, model: ChatModel) -> tuple[Passage, ...]:
    """Return the best passages that fit. In a tiny context, a part of the first is better than none."""
    kept: list[Passage] = []
    for number, passage in enumerate(passages, 1):
        size = model.count(passage_file(number, passage).prompt_text)
        while size > tokens and not kept and passage.text:
            passage = msgspec.structs.replace(passage, text=passage.text[: len(passage.text) * max(0, tokens) // size])
            size = model.count(passage_file(number, passage).prompt_text)
        if size > tokens or not passage.text:
            break
        kept.append(passage)
        tokens -= size
    return tuple(kept)


def with_documents(question: Message, searched: Collection[FilePart], passages: Sequence[Passage]) -> Message:
    """Put a note in place of each file that is searched, and the passages just before the question's text."""
    own = [
        FilePart(part.name, _TOO_LONG) if isinstance(part, FilePart) and part in searched else part
        for part in question.parts
    ]
    if not passages:
        return replace(question, parts=tuple(own))
    before: list[Part] = [part for part in own if not isinstance(part, TextPart)]
    files = (passage_file(number, passage) for number, passage in enumerate(passages, 1))
    text = (part for part in own if isinstance(part, TextPart))
    return replace(question, parts=(*before, *files, TextPart(_CITE), *text))


def files_named_searched(history: Sequence[Message], sources: SourcesPart) -> list[FilePart]:
    """Find the files that were searched for a reply. A name that two files share says nothing of either."""
    files = list(dict.fromkeys(file for message in history for file in message.attachments))
    spare = Counter(file.name for file in files) - Counter(sources.searched_files)
    return [file for file in files if not spare[file.name]]


def files_that_do_not_fit(
    history: Sequence[Message], sizes: Sequence[int], free_tokens: int, model: ChatModel
) -> list[FilePart]:
    """The newest files go in whole first. `sizes` are the messages' tokens without their files' text."""
    found = []
    for message, size in zip(reversed(history), reversed(sizes), strict=True):
        free_tokens -= size
        for file in message.attachments:
            most = min(free_tokens, model.longest_file)
            if len(file.text) > _MOST_CHARACTERS_PER_TOKEN * most or (tokens := model.count(file.prompt_text)) > most:
                found.append(file)
            else:
                free_tokens -= tokens
    return list(dict.fromkeys(found))
