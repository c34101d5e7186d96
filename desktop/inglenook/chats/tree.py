"""A chat is a tree of messages. Editing and regenerating add branches; the chat remembers its selected leaf."""

import math
import re
import time
import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from inglenook.base.i18n import tr
from inglenook.conversation.message import Message
from inglenook.conversation.options import ChatOptions
from inglenook.conversation.parts import Attachment, FilePart, ImagePart, Part, parts_of

# A reply is stored as "interrupted" until it ends, so that is how it stays if the process dies.
Status = Literal["done", "stopped", "length", "failed", "interrupted"]
COMPARISON = "comparison"  # in the stats of replies that were asked for side by side: a number that they share
HEARD = "heard_characters"  # in the stats of a spoken reply that was interrupted
UNTITLED = "New chat"  # as it is stored
_TITLE_CHARACTERS = 48
_GREETING = re.compile(r"(?i)^(?:(?:hi|hello|hey)\b[,!. ]+)?(?:(?:please|(?:can|could) you(?: please)?) )?(?=\S)")
_SENTENCE_END = re.compile(r"(?<=.{12}[.?!]) |(?<=[。？！])")


def new_uid() -> str:
    return uuid.uuid4().hex


@dataclass(frozen=True)
class Draft:
    """What the user has typed and attached, but not sent."""

    text: str = ""
    attachments: tuple[FilePart, ...] = ()
    images: tuple[ImagePart, ...] = ()

    @property
    def attached(self) -> tuple[Attachment, ...]:
        """Images come first, so that what a model has made of them outlives any other change of the draft."""
        return (*self.images, *self.attachments)

    @property
    def parts(self) -> tuple[Part, ...]:
        return parts_of(self.text, attachments=self.attached)

    @property
    def can_be_sent(self) -> bool:
        return bool(self.text.strip() or self.attached)

    def with_attached(self, attached: Sequence[Attachment]) -> "Draft":
        files = tuple(one for one in attached if isinstance(one, FilePart))
        return replace(self, attachments=files, images=tuple(one for one in attached if isinstance(one, ImagePart)))


@dataclass(frozen=True)
class Summary:
    """What a model reads in place of a branch, from its root down to the message that holds this."""

    text: str
    instructions: tuple[str, ...] = ()  # the user's standing ones, word for word
    # Other words by which to recall each question since the summary before, by the question's uid.
    keywords: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class StoredMessage(Message):
    status: Status = "done"
    model: str = ""
    created: float = field(default_factory=time.time)
    stats: dict[str, float | bool] = field(default_factory=dict)
    uid: str = field(default_factory=new_uid)  # within its chat, and the same on every computer
    id: int = 0
    parent_id: int | None = None
    pinned: bool = False  # the model still reads it word for word once it has left the context
    summary: Summary | None = None

    @property
    def unheard_characters(self) -> int:
        """How much of its text's end was never spoken, since the user interrupted it."""
        heard = self.stats.get(HEARD)
        return max(0, len(self.text.rstrip()) - int(heard)) if heard is not None and math.isfinite(heard) else 0


@dataclass(frozen=True)
class Memory:
    """A fact that the user wants known in every chat, or in those of one project."""

    text: str
    project: str = ""  # its uid
    created: float = field(default_factory=time.time)
    uid: str = field(default_factory=new_uid)  # each wording has its own
    id: int = 0


@dataclass(frozen=True)
class Project:
    """A group of chats, and what it gives them."""

    name: str = ""
    instructions: str = ""
    model: str = ""  # empty leaves the choice to each chat
    documents: tuple[str, ...] = ()  # as in ChatOptions
    tools: tuple[str, ...] = ()
    uid: str = field(default_factory=new_uid)


@dataclass(frozen=True)
class Chat:
    title: str = ""
    model: str = ""
    options: ChatOptions = ChatOptions()
    draft: Draft = Draft()
    pinned: bool = False
    created: float = field(default_factory=time.time)
    updated: float = field(default_factory=time.time)
    uid: str = field(default_factory=new_uid)
    id: int = 0
    leaf_id: int | None = None
    project: Project | None = None
    archived: bool = False
    titled_after: str = ""  # the uid of the question that the title was made from; empty for the user's own


@dataclass(frozen=True)
class ChatSummary:
    id: int
    title: str
    pinned: bool
    updated: float
    messages: int  # on every branch
    project_uid: str = ""
    archived: bool = False


@dataclass(frozen=True)
class Turn:
    """A message on the selected branch, and the versions that stand in its place."""

    message: StoredMessage
    versions: tuple[int, ...]
    compared: tuple[StoredMessage, ...] = ()  # the answers that were asked for side by side, this one among them


@dataclass(frozen=True)
class WholeChat:
    """A chat with all of its messages."""

    chat: Chat
    messages: tuple[StoredMessage, ...]  # every branch; a parent comes before its children

    @property
    def selected(self) -> list[StoredMessage]:
        return self.branch_to(self.chat.leaf_id)

    def branch_to(self, at: int | None) -> list[StoredMessage]:
        """Return the messages from the root down to the one with this id."""
        by_id = {message.id: message for message in self.messages}
        branch = []
        while message := by_id.pop(at or 0, None):
            branch.append(message)
            at = message.parent_id
        return branch[::-1]

    @property
    def turns(self) -> list[Turn]:
        children = defaultdict(list)
        for message in self.messages:
            children[message.parent_id].append(message)
        return [_turn(message, children[message.parent_id]) for message in self.selected]


def _turn(message: StoredMessage, versions: list[StoredMessage]) -> Turn:
    mark = message.stats.get(COMPARISON)
    compared = tuple(one for one in versions if one.stats.get(COMPARISON) == mark) if mark else ()
    return Turn(message, tuple(one.id for one in versions), compared if len(compared) > 1 else ())


def title_from(text: str, attachments: Sequence[Attachment] = ()) -> str:
    """Take a title from the opening words."""
    lines = (line.lstrip("#>*-_ \t").rstrip("*_ \t") for line in text[:2000].splitlines() if not line.startswith("```"))
    fallback = attachments[0].name if attachments else ""
    title = " ".join(next(filter(None, lines), fallback).split())
    title = _GREETING.sub("", title)
    title = _SENTENCE_END.split(title)[0].rstrip(".:")
    if len(title) > _TITLE_CHARACTERS:
        title = title[:_TITLE_CHARACTERS]
        if " " in title[20:]:
            title = title.rpartition(" ")[0]
        title = title.rstrip(",;:") + "…"
    return title[:1].upper() + title[1:] or UNTITLED


def title_text(title: str) -> str:
    return tr("New chat") if title in ("", UNTITLED) else title


def title_of(message: Message) -> str:
    return title_from(message.text, (*message.attachments, *message.images))


def is_titled_after(title: str, message: Message) -> bool:
    """A fork's title is the original's with a note in brackets."""
    return bool(re.fullmatch(rf"{re.escape(title_of(message))}( \([^()]*\))*", title))
