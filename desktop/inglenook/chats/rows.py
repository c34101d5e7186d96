"""Chats and messages as rows, and the index that follows them."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import msgspec

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.chats import blobs, stored_parts
from inglenook.chats.connections import Damaged
from inglenook.chats.search import index_words
from inglenook.chats.stored_parts import LoadBlob
from inglenook.chats.tree import Chat, Draft, Memory, Project, StoredMessage, Summary
from inglenook.conversation.options import ChatOptions
from inglenook.conversation.parts import Attachment

MEMORY = "#memory"  # in `removals`, in place of a chat's uid
_decode_options = msgspec.json.Decoder(ChatOptions).decode
_decode_summary = msgspec.json.Decoder(Summary).decode
_decode_object = msgspec.json.Decoder(dict[str, Any]).decode
_decode_stats = msgspec.json.Decoder(dict[str, float | bool | None]).decode
_decode_names = msgspec.json.Decoder(tuple[str, ...]).decode
_decode_objects = msgspec.json.Decoder(list[dict[str, Any]]).decode


class NoSuchChat(UserError):
    def __init__(self, chat_id: object) -> None:
        super().__init__(
            tr("There is no chat {id}; it may have been deleted. `inglenook chats list` shows them.", id=str(chat_id))
        )


def column(value: object) -> object:
    """Return a value as SQLite stores it: scalars as they are, and anything else as JSON."""
    if value is None or isinstance(value, str | int | float):
        return value
    return msgspec.json.encode(value).decode()


def chat_columns(chat: Chat) -> dict[str, Any]:
    """The draft is left blank: `store_draft` needs the chat's id."""
    columns = {name: value for name, value in vars(chat).items() if name != "id"}
    return columns | {"draft": Draft(), "project": chat.project.uid if chat.project else ""}


def store_draft(db: sqlite3.Connection, chat_id: int, draft: Draft) -> bool:
    """Return whether an image has left the chat with the old draft."""
    query = "SELECT json_extract(image.value, '$.blob') FROM chats, json_each(draft, '$.images') AS image"
    before = {row[0] for row in db.execute(f"{query} WHERE chats.id = ?", (chat_id,))}
    update(db, "chats", chat_id, {"draft": vars(draft) | {"images": stored_parts.store(db, chat_id, draft.images)}})
    return blobs.release_unused(db, chat_id, before - {image.digest for image in draft.images})


def store_title(db: sqlite3.Connection, chat_id: int, title: str, titled_after: str) -> None:
    update(db, "chats", chat_id, {"title": title, "titled_after": titled_after})
    index(db, -chat_id, title)


def _load_draft(db: sqlite3.Connection, stored: str) -> Draft:
    """A draft holds its images' bytes, since it may outlive its row: it makes a new chat if its own is deleted."""
    fields = _decode_object(stored)
    images = stored_parts.load(db, msgspec.convert(fields.pop("images", []), list[dict[str, Any]]))
    attached = (one for one in stored_parts.in_memory(db, images) if isinstance(one, Attachment))
    draft = msgspec.convert(fields, Draft)
    return draft.with_attached([*draft.attachments, *attached])


@contextmanager
def _garbled_is_damaged() -> Iterator[None]:
    try:
        yield
    except msgspec.DecodeError as error:
        raise Damaged(str(error)) from error


@_garbled_is_damaged()
def load_stats(stored: str) -> dict[str, float | bool]:
    """JSON writes an infinite speed as null. Such a figure is left out."""
    return {name: value for name, value in _decode_stats(stored).items() if value is not None}


@_garbled_is_damaged()
def is_blank_draft(stored: str) -> bool:
    return not any(_decode_object(stored).values())


@_garbled_is_damaged()
def to_options(stored: str) -> ChatOptions:
    return _decode_options(stored)


@_garbled_is_damaged()
def to_project(row: sqlite3.Row) -> Project:
    documents, tools = _decode_names(row["documents"]), _decode_names(row["tools"])
    return Project(row["name"], row["instructions"], row["model"], documents, tools, row["uid"])


def chat_row(db: sqlite3.Connection, chat_id: int) -> sqlite3.Row:
    """A chat that is deleted has its row until it is erased."""
    row: sqlite3.Row | None = db.execute("SELECT * FROM chats WHERE id = ?", (chat_id,)).fetchone()
    if not row:
        raise NoSuchChat(chat_id)
    return row


def project_of(db: sqlite3.Connection, uid: str) -> Project | None:
    row = db.execute("SELECT * FROM projects WHERE uid = ?", (uid,)).fetchone() if uid else None
    return to_project(row) if row else None


@_garbled_is_damaged()
def to_chat(db: sqlite3.Connection, row: sqlite3.Row) -> Chat:
    return Chat(
        title=row["title"],
        model=row["model"],
        options=to_options(row["options"]),
        draft=_load_draft(db, row["draft"]),
        pinned=bool(row["pinned"]),
        created=row["created"],
        updated=row["updated"],
        uid=row["uid"],
        id=row["id"],
        leaf_id=row["leaf_id"],
        project=project_of(db, row["project"]),
        archived=bool(row["archived"]),
        titled_after=row["titled_after"],
    )


@_garbled_is_damaged()
def to_message(db: sqlite3.Connection, row: sqlite3.Row, load_blob: LoadBlob | None = None) -> StoredMessage:
    return StoredMessage(
        role=row["role"],
        parts=stored_parts.load(db, _decode_objects(row["parts"]), load_blob),
        status=row["status"],
        model=row["model"],
        created=row["created"],
        stats=load_stats(row["stats"]),
        uid=row["uid"],
        id=row["id"],
        parent_id=row["parent_id"],
        pinned=bool(row["pinned"]),
        summary=_decode_summary(row["summary"]) if row["summary"] else None,
    )


@_garbled_is_damaged()
def to_memory(row: sqlite3.Row) -> Memory:
    return msgspec.convert(dict(row), Memory)


def insert(db: sqlite3.Connection, table: str, values: dict[str, Any]) -> int:
    names = ", ".join(values)
    marks = ", ".join("?" for _ in values)
    row_id = db.execute(f"INSERT INTO {table} ({names}) VALUES ({marks})", [*map(column, values.values())]).lastrowid
    assert row_id is not None
    return row_id


def update(db: sqlite3.Connection, table: str, row_id: int, values: dict[str, Any]) -> bool:
    """Return whether the row exists."""
    changes = ", ".join(f"{name} = ?" for name in values)
    cursor = db.execute(f"UPDATE {table} SET {changes} WHERE id = ?", (*map(column, values.values()), row_id))
    return cursor.rowcount > 0


def searchable(message: StoredMessage) -> str:
    files = (f"{file.name}\n{file.text}" for file in message.attachments)
    return "\n".join([message.text, *files, *(image.name for image in message.images)])


def index(db: sqlite3.Connection, row_id: int, text: str) -> None:
    db.execute("INSERT OR REPLACE INTO search (rowid, words) VALUES (?, ?)", (row_id, index_words(text)))


def rebuild_index(db: sqlite3.Connection) -> None:
    for row in db.execute("SELECT id, title FROM chats"):
        index(db, -row["id"], row["title"])
    for row in db.execute("SELECT * FROM messages"):
        index(db, row["id"], searchable(to_message(db, row)))


def add_project(db: sqlite3.Connection, project: Project) -> None:
    """A project that is here already stays as it is."""
    if not db.execute("SELECT 1 FROM projects WHERE uid = ?", (project.uid,)).fetchone():
        insert(db, "projects", vars(project))
        db.execute("DELETE FROM removals WHERE chat_uid = '' AND uid = ?", (project.uid,))


def add_memory(db: sqlite3.Connection, memory: Memory) -> Memory | None:
    """None if it is here already. It keeps its id, if that is free."""
    query = "SELECT 1 FROM memories WHERE uid = ? OR (text = ? AND project = ?)"
    if db.execute(query, (memory.uid, memory.text, memory.project)).fetchone():
        return None
    is_taken = db.execute("SELECT 1 FROM memories WHERE id = ?", (memory.id,)).fetchone()
    db.execute("DELETE FROM removals WHERE chat_uid = ? AND uid = ?", (MEMORY, memory.uid))
    return replace(memory, id=insert(db, "memories", vars(memory) | {"id": None if is_taken else memory.id or None}))


def add_chat(db: sqlite3.Connection, chat: Chat) -> int:
    """An imported chat brings its project with it."""
    if chat.project:
        add_project(db, chat.project)
    chat_id = insert(db, "chats", chat_columns(chat))
    if chat.draft != Draft():
        store_draft(db, chat_id, chat.draft)
    index(db, -chat_id, chat.title)
    return chat_id


def add_message(
    db: sqlite3.Connection, chat_id: int, message: StoredMessage, chosen: float = 0, *, keeps_id: bool = False
) -> int:
    values = {name: value for name, value in vars(message).items() if keeps_id or name != "id"}
    values |= {"chat_id": chat_id, "chosen": chosen, "parts": stored_parts.store(db, chat_id, message.parts)}
    message_id = insert(db, "messages", values)
    index(db, message_id, searchable(message))
    return message_id


def holds_any(db: sqlite3.Connection, uids: list[str]) -> bool:
    """Whether any of these chats is in a database, of whichever format."""
    return any(db.execute("SELECT 1 FROM chats WHERE uid = ?", (uid,)).fetchone() for uid in uids)


def erase(db: sqlite3.Connection, uids: list[str]) -> None:
    for uid in uids:
        for (chat_id,) in db.execute("SELECT id FROM chats WHERE uid = ?", (uid,)).fetchall():
            db.execute("DELETE FROM search WHERE rowid IN (SELECT id FROM messages WHERE chat_id = ?)", (chat_id,))
            db.execute("DELETE FROM search WHERE rowid = ?", (-chat_id,))
            db.execute("DELETE FROM messages WHERE chat_id = ?", (chat_id,))
            db.execute("DELETE FROM chats WHERE id = ?", (chat_id,))
            blobs.release(db, chat_id)
    blobs.erase_unused(db)
    purge_index(db)


def purge_index(db: sqlite3.Connection) -> None:
    """FTS5 only marks words as deleted. Merging its segments is what removes them."""
    db.execute("INSERT INTO search (search) VALUES ('optimize')")


def select(db: sqlite3.Connection, chat_id: int, message_id: int) -> None:
    """Select the branch through a message. Below it, each fork follows the child that was chosen last."""
    query = "SELECT id, parent_id FROM messages WHERE chat_id = ? ORDER BY chosen, id"
    parents = dict(map(tuple, db.execute(query, (chat_id,))))
    if message_id not in parents:
        return
    last_chosen = {parent: child for child, parent in parents.items()}
    leaf = message_id
    while leaf in last_chosen:
        leaf = last_chosen[leaf]
    now = time.time()
    ancestor = message_id
    while ancestor in parents:
        if last_chosen[parents[ancestor]] != ancestor:
            update(db, "messages", ancestor, {"chosen": now})
        ancestor = parents[ancestor]
    update(db, "chats", chat_id, {"leaf_id": leaf})
