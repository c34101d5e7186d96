"""What a model reads of a chat's documents: which attachments go in whole, and where passages stand in the prompt."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from inglenook.app.runtime.instance import ChatInstance
from inglenook.conversation.message import Message
from inglenook.conversation.options import ChatOptions
from inglenook.conversation.parts import FilePart, Part, Passage, SourcesPart, TextPart

M = TypeVar("M", bound=Message)
_TOO_LONG = "[This file is too long to be read whole. Passages that were found in it come with each question.]"
_CITE = "Answer from the passages above where they help, and cite each by its number in square brackets.\n\n"
_TOKENS_AROUND_A_TURN = 12
_TOKENS_OF_AN_IMAGE = 1000  # about what the standard detail allows
_PASSAGE_TOKENS = 2400
# A context grows for a file only if the model reads that file in this time. Otherwise a search answers far sooner.
_PATIENCE_S = 120
_ALWAYS_WORTH_READING = 6000


@dataclass(frozen=True)
class Room:
    """What a model's context can take."""

    count: Callable[[str], int]
    context: int
    longest_file: int  # in tokens

    @property
    def passage_tokens(self) -> int:
        return min(_PASSAGE_TOKENS, self.context // 3)


# A remote model's context is not known, and neither is its tokenizer.
REMOTE_ROOM = Room(lambda text: len(text.encode()) // 4 + 1, 32_768, 32_768)


def room_in(instance: ChatInstance) -> Room:
    plan = instance.plan
    trained = instance.estimate.profile.trained_context
    context = plan.params.context
    while instance.can_grow and context < trained and instance.estimate.resized(plan, min(2 * context, trained)):
        context = min(2 * context, trained)
    longest_file = max(plan.params.context, _ALWAYS_WORTH_READING, round(plan.speed.prefill_tps * _PATIENCE_S))
    return Room(instance.info.prompter.count, context, longest_file)


def sources_of(message: Message) -> SourcesPart | None:
    return next((part for part in message.parts if isinstance(part, SourcesPart)), None)


def passage_file(number: int, passage: Passage) -> FilePart:
    """As a file, a passage is fenced so that its text cannot pose as the question."""
    return FilePart(f"[{number}] {passage.title}", passage.text)


def _passage_parts(sources: SourcesPart | None) -> tuple[Part, ...]:
    if not (sources and sources.passages):
        return ()
    return *(passage_file(number, one) for number, one in enumerate(sources.passages, 1)), TextPart(_CITE)


def _tokens_besides_files(message: Message, room: Room) -> int:
    own = (part for part in message.parts if not isinstance(part, FilePart))
    text = Message(message.role, (*_passage_parts(sources_of(message)), *own)).prompt_text
    return room.count(text) + _TOKENS_AROUND_A_TURN + _TOKENS_OF_AN_IMAGE * len(message.images)


def files_to_search(history: Sequence[Message], options: ChatOptions, room: Room) -> list[FilePart]:
    """The newest files go in whole first. One that the chat has outgrown is searched, rather than left out."""
    reply_tokens = min(options.max_tokens or room.context, room.context // 4)

    def too_long(reserved_tokens: int) -> list[FilePart]:
        free = room.context - reply_tokens - reserved_tokens - room.count(options.system) - 4 * _TOKENS_AROUND_A_TURN
        found = []
        for message in reversed(history):
            free -= _tokens_besides_files(message, room)
            for file in message.attachments:
                most = min(free, room.longest_file)
                # No token stands for twenty characters on average, so a huge file need not be tokenized.
                if len(file.text) > 20 * most or (tokens := room.count(file.prompt_text)) > most:
                    found.append(file)
                else:
                    free -= tokens
        return list(dict.fromkeys(found))

    if not any(message.attachments for message in history):
        return []
    return too_long(room.passage_tokens) if options.documents or too_long(0) else []


def grounded(history: Sequence[M], searched: Collection[FilePart], latest: SourcesPart | None = None) -> list[M]:
    """Put each reply's passages into its question, where they stay, so that the cached prefix holds in later turns.

    `latest` has the passages for the last message, whose reply is being made.
    """
    rewritten = []
    for message, following in zip(history, (*map(sources_of, history[1:]), latest), strict=False):
        own = [
            FilePart(part.name, _TOO_LONG) if isinstance(part, FilePart) and part in searched else part
            for part in message.parts
            if not isinstance(part, SourcesPart)
        ]
        passages = _passage_parts(following) if message.role == "user" else ()
        before = [part for part in own if not isinstance(part, TextPart)] if passages else own
        after = [part for part in own if isinstance(part, TextPart)] if passages else []
        rewritten.append(replace(message, parts=(*before, *passages, *after)))
    return rewritten
