"""Chats as JSON, which holds every branch and can be imported again."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.chats import part_json
from inglenook.chats.tree import Chat, Memory, Project, StoredMessage, WholeChat
from inglenook.conversation.parts import FilePart, Part, parts_of

# It rises only for a change that an older Inglenook would misread. Added fields are ignored there.
_VERSION = 1
_MEMORIES = "memories"


@dataclass(frozen=True)
class _Exported:
    inglenook: int
    chat: Chat
    messages: tuple[StoredMessage, ...]


@dataclass(frozen=True)
class _PlainContent:
    """How version 0.1.0 exported what is now `parts`."""

    content: str
    reasoning: str = ""
    attachments: tuple[FilePart, ...] = ()


def message_json(message: StoredMessage) -> dict[str, Any]:
    return {
        "role": message.role,
        "status": message.status,
        "model": message.model,
        "created": message.created,
        "parts": [part_json.to_json(part) for part in message.parts],
    }


def _chat_json(whole: WholeChat, **more: object) -> str:
    numbers: dict[int | None, int] = {message.id: number for number, message in enumerate(whole.messages, 1)}
    messages = []
    for message in whole.messages:
        place = {"uid": message.uid, "id": numbers[message.id], "parent_id": numbers.get(message.parent_id)}
        beside = {"stats": message.stats, "pinned": message.pinned, "summary": message.summary}
        messages.append({**message_json(message), **beside, **place})
    chat = replace(whole.chat, id=0, leaf_id=numbers.get(whole.chat.leaf_id))
    return msgspec.json.encode({"inglenook": _VERSION, "chat": chat, "messages": messages, **more}).decode()


def stands_for_project(chat: Chat) -> bool:
    """A project without chats is exported as an empty chat with its uid, so that every entry has one shape."""
    return bool(chat.project and chat.project.uid == chat.uid)


def _with_projects(chats: Iterable[WholeChat], projects: Sequence[Project]) -> Iterator[WholeChat]:
    carried = set()
    for whole in chats:
        if whole.chat.project:
            carried.add(whole.chat.project.uid)
        yield whole
    for project in projects:
        if project.uid not in carried:
            yield WholeChat(Chat(created=0, updated=0, uid=project.uid, project=project), ())


def as_json(
    chats: Iterable[WholeChat], projects: Sequence[Project] = (), memories: Sequence[Memory] = ()
) -> Iterator[str]:
    """Write an array with one chat on each line. Messages are numbered from 1 in each chat.

    The memories come last, in an empty chat, so that every entry has one shape.
    """
    carrier = WholeChat(Chat(created=0, updated=0, uid=_MEMORIES), ())
    last = [_chat_json(carrier, memories=memories)] if memories else []
    yield "["
    for number, line in enumerate(itertools.chain(map(_chat_json, _with_projects(chats, projects)), last)):
        yield (",\n" if number else "\n") + line
    yield "\n]\n"


def _parts_in(message: dict[str, Any]) -> tuple[Part, ...]:
    if message.get("parts") or ("parts" in message and "content" not in message):
        return tuple(map(part_json.from_json, msgspec.convert(message["parts"], list[part_json.Json])))
    plain = msgspec.convert(message, _PlainContent)
    return parts_of(plain.content, plain.reasoning, plain.attachments)


def memories_in(found: dict[str, Any]) -> list[Memory]:
    """Their ids belong to the computer that they came from."""
    memories = msgspec.json.decode(msgspec.json.encode(found[_MEMORIES]), type=list[Memory])
    return [replace(memory, id=0) for memory in memories]


def from_json(found: dict[str, Any]) -> WholeChat:
    if found["inglenook"] > _VERSION:
        raise UserError(tr("These chats were exported by a newer Inglenook. Update Inglenook to import them."))
    # Through bytes, so that text which no database could hold is refused here.
    found = msgspec.json.decode(msgspec.json.encode(found))
    without_parts = [message | {"parts": []} for message in found["messages"]]
    exported = msgspec.convert(found | {"messages": without_parts}, _Exported, strict=False)
    pairs = zip(exported.messages, found["messages"], strict=True)
    return WholeChat(exported.chat, tuple(replace(message, parts=_parts_in(fields)) for message, fields in pairs))
