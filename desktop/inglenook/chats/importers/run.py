"""Importing: recognise each chat, and add what the store does not have yet."""

import itertools
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Stage, Task
from inglenook.base.units import MIB
from inglenook.chats import json_export, rows
from inglenook.chats.database import Database
from inglenook.chats.importers.chatgpt import chatgpt
from inglenook.chats.importers.claude import claude
from inglenook.chats.importers.desktop_apps import jan, llama_cpp, lm_studio
from inglenook.chats.importers.files import Document, documents_in, values
from inglenook.chats.importers.imported import PROBLEMS_SHOWN, Imported
from inglenook.chats.importers.open_webui import open_webui
from inglenook.chats.importers.pictures import ImageReader, Pictures
from inglenook.chats.tree import Memory, Project, WholeChat
from inglenook.conversation.parts import BinaryPart, UnknownPart

# Small transactions, so that a reply that is being saved never waits long.
_BATCH_CHARACTERS = MIB
_NO_CHATS = tr(
    "No chats were found there. Choose an export of ChatGPT, Claude, Qwen Chat, LM Studio, Jan, llama.cpp, "
    "Open WebUI or Inglenook."
)
Reader = Callable[[Counter[str]], WholeChat | list[Memory]]


def _recognise(found: Any, pictures: Pictures) -> Reader | None:
    match found:
        case {"inglenook": 1, "memories": list(), "messages": []}:
            return lambda _: json_export.memories_in(found)
        case {"inglenook": _}:
            return lambda _: json_export.from_json(found)
        case {"mapping": dict()}:
            return lambda skipped: chatgpt(found, skipped, pictures.for_one_chat())
        case {"conv": dict(conversation), "messages": list(messages)}:
            return partial(llama_cpp, conversation, messages)
        case {"id": _, "lastModified": _, "messages": list(messages)}:
            return partial(llama_cpp, found, messages)
        case {"chat_messages": list()}:
            return partial(claude, found)
        case {"chat": {"history": dict()}} | {"history": {"messages": _}}:
            return partial(open_webui, found)
        case {"messages": [{"versions": _}, *_]} | {"messages": [], "createdAt": _}:
            return partial(lm_studio, found)
    return None


def _readers(found: Iterable[Any], thread: Callable[[], Any], pictures: Pictures) -> Iterator[Reader | None]:
    """Two formats spread one chat over many lines, so those are gathered first."""
    session: dict[str, Any] | None = None
    lines: list[Any] = []
    end = object()
    for value in itertools.chain[Any](found, [end]):
        match value:
            case {"type": "message", "message": dict(message)} if session is not None:
                lines.append(message)
                continue
            case {"role": _, "content": list()} if session is None and {"created_at", "thread_id"} & value.keys():
                lines.append(value)
                continue
            case {"data": [{"chat": dict()}, *_] as wrapped}:  # Qwen Chat
                yield from (_recognise(one, pictures) for one in wrapped)
                continue
        if session is not None:
            yield partial(llama_cpp, session, lines)
        elif lines:
            yield partial(jan, thread(), lines)
        starts_session = isinstance(value, dict) and value.get("type") == "session"
        session = value if starts_session else None
        lines = []
        if session is None and value is not end:
            yield _recognise(value, pictures)


def _chats(
    documents: list[Document], pictures: Pictures, result: Imported, task: Task
) -> Iterator[WholeChat | Project | Memory]:
    """An empty chat is left out, but its project is not."""
    by_name = {document.name: document for document in documents}
    total = sum(document.size_bytes for document in documents)
    done = 0
    recognised = False

    def thread_of(document: Document) -> Any:
        beside = by_name.get(document.name.with_name("thread.json"))
        return next(values(beside, lambda _: None), {}) if beside else {}

    def report(done: int, read: int) -> None:
        task.report(Stage.IMPORTING, done + read, total, in_bytes=True)

    for document in documents:
        unknown = known = 0
        try:
            for reader in _readers(values(document, partial(report, done)), partial(thread_of, document), pictures):
                task.check()
                if not reader:
                    unknown += 1
                    continue
                known += 1
                skipped = Counter[str]()
                try:
                    whole = reader(skipped)
                except (KeyError, TypeError, AttributeError, ValueError, IndexError) as error:
                    result.skipped["unreadable chat"] += 1
                    if isinstance(error, msgspec.ValidationError) and len(result.problems) < PROBLEMS_SHOWN:
                        result.problems.append(
                            tr(
                                "Chat {number} of {file} was skipped ({error}). Mend it, and import again.",
                                number=known,
                                file=document.name.name,
                                error=error,
                            )
                        )
                    continue
                result.skipped += skipped
                if isinstance(whole, list):
                    yield from whole
                    continue
                if whole.messages or whole.chat.draft.text or whole.chat.draft.attached:
                    yield whole
                    continue
                if whole.chat.project:
                    yield whole.chat.project
                if not json_export.stands_for_project(whole.chat):
                    result.skipped["empty chat"] += 1
        except UserError as error:
            result.problems.append(str(error))
        # An export holds other files too, such as the user's profile. Those are not chats that were lost.
        if known:
            result.skipped["unknown entry"] += unknown
            recognised = True
        done += document.size_bytes
    if not recognised:
        raise UserError(result.problems[0] if result.problems else _NO_CHATS)


def _merge(db: sqlite3.Connection, whole: WholeChat) -> tuple[bool, int]:
    """Add what the store lacks of a chat. Return whether the chat is new, and how many messages were added."""
    old = db.execute("SELECT id, updated FROM chats WHERE uid = ?", (whole.chat.uid,)).fetchone()
    chat_id = old["id"] if old else rows.add_chat(db, replace(whole.chat, leaf_id=None))
    stored = dict(map(tuple, db.execute("SELECT uid, id FROM messages WHERE chat_id = ?", (chat_id,))))
    ids: dict[int | None, int] = {}
    added = 0
    for message in whole.messages:
        if message.uid not in stored:
            stored[message.uid] = rows.add_message(db, chat_id, replace(message, parent_id=ids.get(message.parent_id)))
            added += 1
        ids[message.id] = stored[message.uid]
    # A chat that has gone on here since keeps its own selection.
    if added and (not old or old["updated"] <= whole.chat.updated):
        rows.update(db, "chats", chat_id, {"updated": whole.chat.updated})
        rows.select(db, chat_id, ids.get(whole.chat.leaf_id) or max(ids.values()))
    rows.update(db, "chats", chat_id, {"deleted": None})
    return not old, added


def _count_projects(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT count(*) FROM projects").fetchone()[0])


def _size_of(whole: WholeChat) -> int:
    texts = sum(200 + len(message.prompt_text) + len(message.reasoning) for message in whole.messages)
    binary = (part for message in whole.messages for part in message.parts if isinstance(part, BinaryPart))
    return texts + sum(len(part.data) for part in binary)


def import_chats(database: Database, path: Path, task: Task, read_image: ImageReader | None = None) -> Imported:
    """What was imported before a failure or a cancel stays, and importing again adds only the rest.

    Without `read_image`, the pictures that lie beside the chats are left out.
    """
    result = Imported()
    batch: list[WholeChat] = []
    projects: list[Project] = []
    memories: list[Memory] = []

    def write(db: sqlite3.Connection) -> tuple[list[tuple[bool, int]], int]:
        before = _count_projects(db)
        for project in projects:
            rows.add_project(db, project)
        merged = [_merge(db, whole) for whole in batch]
        return merged, _count_projects(db) - before

    def flush() -> None:
        merged, new_projects = database.write(write)
        result.projects += new_projects
        for is_new, added in merged:
            result.messages += added
            if is_new:
                result.chats += 1
            elif not added:
                result.already_here += 1
        batch.clear()
        projects.clear()

    with documents_in(path) as documents:
        size = 0
        json_files = [one for one in documents if one.is_json]
        for found in _chats(json_files, Pictures(documents, read_image), result, task):
            if isinstance(found, Project):
                projects.append(found)
                continue
            if isinstance(found, Memory):
                memories.append(found)
                continue
            batch.append(found)
            result.unknown_parts += sum(isinstance(part, UnknownPart) for one in found.messages for part in one.parts)
            size += _size_of(found)
            if size > _BATCH_CHARACTERS:
                flush()
                size = 0
        flush()
    if memories:
        result.memories = database.write(lambda db: sum(bool(rows.add_memory(db, one)) for one in memories))
    return result
