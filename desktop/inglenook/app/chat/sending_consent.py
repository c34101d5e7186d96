"""The question, put once for each chat and host, whether the chat may leave this computer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from inglenook.app.prompt.compose import Conversation, Prompt
from inglenook.app.prompt.documents import sources_of
from inglenook.base.errors import UserError
from inglenook.base.questions import PendingAnswer
from inglenook.conversation.parts import SourcesPart

AGREED_TO_SEND = "agreed_to_send"  # in the stats of the reply for which the user agreed


def _names_in(sources: SourcesPart) -> Iterator[str]:
    yield from (passage.name for passage in sources.passages)
    if reading := sources.reading:
        yield from (*reading.files, *(table.title for table in reading.tables if table.title))


@dataclass(frozen=True)
class Outgoing:
    """What a request would take to another computer."""

    destination: str
    messages: int
    files: tuple[str, ...]
    passages_from: tuple[str, ...]  # the names of the files that passages were taken from
    images: int
    tool_results: int
    has_instructions: bool
    tools: int
    memories: int

    @classmethod
    def of(cls, prompt: Prompt, conversation: Conversation, destination: str, unread: Sequence[str] = ()) -> "Outgoing":
        """`unread` are the files and collections that are about to be read for the question."""
        account = prompt.account
        turns = prompt.request.messages
        sent = [message for at, message in enumerate(conversation.history) if at not in account.left_out]
        sources = filter(None, (*map(sources_of, sent), account.sources))
        return cls(
            destination,
            messages=len(conversation.history),  # those that do not fit are summarised there
            files=tuple(dict.fromkeys(file.name for file in account.whole_files)),
            passages_from=tuple(dict.fromkeys((*(name for part in sources for name in _names_in(part)), *unread))),
            images=sum(len(turn.images) for turn in turns),
            tool_results=sum(len(turn.tool_results) for turn in turns),
            has_instructions=bool(conversation.options.system.strip()),
            tools=len(prompt.request.tools),
            memories=account.memories,
        )


class NotSent(UserError):
    """The user has kept the chat here. That stops a reply, and is no failure."""


class SendingQuestion(PendingAnswer[bool]):
    def __init__(self, outgoing: Outgoing) -> None:
        super().__init__()
        self.outgoing = outgoing
