"""Documents in a prompt: which attachments go in whole, and where retrieved passages stand."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import msgspec

from inglenook.app.prompt.diagram_hints import diagram_hint
from inglenook.app.prompt.readings import instruction, reading_files, reading_within
from inglenook.base.i18n import tr
from inglenook.conversation.message import Message
from inglenook.conversation.parts import FilePart, Part, Passage, SourcesPart, TextPart
from inglenook.documents.tables.grid import holds_table
from inglenook.inference.chat_model import ChatModel

_TOO_LONG = "[Too long to show. What is needed of it comes with each question.]"
# Told only to answer from the passages, a small model may repeat a question that is not in English, and cite that.
_CITE = "Answer the message below. Use the files above where they help, and cite each one that you use by its [number]."
_ONLY_EXCERPTS = "You have not seen the rest."
_NO_ROOM = tr("What was read for this question did not fit, so the model has not got it.")
_PASSAGE_TOKENS = 2400
_READING_TOKENS = 24_000  # it stays in the chat, and in each later prompt
# No token stands for this many characters on average, so a huge file need not be tokenized to be turned down.
_MOST_CHARACTERS_PER_TOKEN = 20


def sources_of(message: Message) -> SourcesPart | None:
    return next((part for part in message.parts if isinstance(part, SourcesPart)), None)


def passage_file(place: int, passage: Passage) -> FilePart:
    """As a file, a passage is fenced so that its text cannot pose as the question.

    One that was stored without a number was cited by its `place` among its question's.
    """
    text = f"{passage.header}\n{passage.text}" if passage.header else passage.text
    if passage.line:
        text = "\n".join(f"{at} {line}" for at, line in enumerate(text.split("\n"), passage.line))
    return FilePart(f"[{passage.number or place}] {passage.title}", text)


def passage_budget(model: ChatModel) -> int:
    """Return how many tokens a question's passages may take."""
    return min(_PASSAGE_TOKENS, model.longest_context // 3)


def reading_budget(model: ChatModel) -> int:
    """Return how many tokens pages, whole files, notes or names may take, where they go with a question."""
    return min(_READING_TOKENS, model.longest_file, model.longest_context // 2)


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


def sources_within(sources: SourcesPart, model: ChatModel) -> SourcesPart:
    """Keep what a question's budget holds. Pages and whole files are never cut short without a word."""
    reading = sources.reading
    if reading and reading.passages:
        passages = passages_within(sources.passages, reading_budget(model), model)
        if passages and passages[-1] != sources.passages[len(passages) - 1]:
            reading = msgspec.structs.replace(reading, passages=max(reading.passages, len(passages) + 1))
        return msgspec.structs.replace(sources, passages=passages, reading=reading)
    if reading:
        most = min(reading_budget(model), model.longest_table) if reading.queries else reading_budget(model)
        reading = reading_within(reading, most, model)
    passages = passages_within(sources.passages, passage_budget(model), model)
    return msgspec.structs.replace(sources, passages=passages, reading=reading)


def with_less(sources: SourcesPart) -> SourcesPart | None:
    """Give up the last passage, or else half of the reading's lists, or else the reading. None if nothing is left."""
    if sources.passages:
        return msgspec.structs.replace(sources, passages=sources.passages[:-1])
    if not (reading := sources.reading) or reading.method == "search":
        return None
    if longest := reading.longest_list if reading.limit is None else reading.limit:
        return msgspec.structs.replace(sources, reading=msgspec.structs.replace(reading, limit=longest // 2))
    return msgspec.structs.replace(
        sources, reading=None, searched_files=(), collections=(), notices=(*sources.notices, _NO_ROOM)
    )


def _as_read(file: FilePart, searched: Collection[FilePart]) -> FilePart:
    text = _TOO_LONG if file in searched else file.text
    if file.left_out:
        text += f"\n[{' '.join(file.left_out)}]"
    return file if text is file.text else FilePart(file.name, text, scans=file.scans)


def given_parts(sources: SourcesPart, *, is_for_diagram: bool = False) -> list[Part]:
    """Return what goes just before a question's text: the files that hold its sources, and how to use them."""
    reading, count = sources.reading, len(sources.passages)
    files = [passage_file(number, passage) for number, passage in enumerate(sources.passages, 1)]
    how = instruction(reading, count, is_for_diagram=is_for_diagram) if reading else ""
    sentences = [_CITE, how or _ONLY_EXCERPTS] if files else [how] if how else []
    if not sentences:
        return []
    return [*files, *(reading_files(reading) if reading else ()), TextPart(f"{' '.join(sentences)}\n\n")]


def with_documents(question: Message, searched: Collection[FilePart], sources: SourcesPart) -> Message:
    """Put a note in place of each file that is searched, and the sources just before the question's text."""
    own = [_as_read(part, searched) if isinstance(part, FilePart) else part for part in question.parts]
    if not (given := given_parts(sources, is_for_diagram=bool(diagram_hint(question.text)))):
        return replace(question, parts=tuple(own))
    before = (part for part in own if not isinstance(part, TextPart))
    text = (part for part in own if isinstance(part, TextPart))
    return replace(question, parts=(*before, *given, *text))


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
            most = min(free_tokens, model.longest_table if holds_table(file) else model.longest_file)
            if len(file.text) > _MOST_CHARACTERS_PER_TOKEN * most or (tokens := model.count(file.prompt_text)) > most:
                found.append(file)
            else:
                free_tokens -= tokens
    return list(dict.fromkeys(found))
