"""Deleting messages, projects and memories.

They leave the database at once, and Undo writes them back. A row of `removals` holds only their uids, until they have
been erased from the backups too.
"""

import sqlite3
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from inglenook.chats import blobs, migrations, overwrites, projects, rows, stored_parts, summaries
from inglenook.chats.overwrites import Kind
from inglenook.chats.tree import UNTITLED, StoredMessage, WholeChat, is_titled_after, title_of


@dataclass(frozen=True)
class Removal:
    """A deleted message. It is a project if `chat_uid` is empty, and a memory if that is `rows.MEMORY`."""

    chat_uid: str
    uid: str


@dataclass(frozen=True)
class Cut:
    """What was taken out of a chat, so that it can be put back."""

    before: WholeChat
    messages: tuple[StoredMessage, ...]  # parents first, and with their images' bytes
    leaf_after: int | None
    title_after: str


def going_with(whole: WholeChat, message_id: int) -> tuple[StoredMessage, ...]:
    """One of several versions takes its whole branch. Otherwise a question takes its answers, and later turns stay."""
    target = next((one for one in whole.messages if one.id == message_id), None)
    if not target:
        return ()
    has_versions = any(one.parent_id == target.parent_id and one is not target for one in whole.messages)
    going = {target.id: target}
    for one in whole.messages:
        is_its_answer = target.role == "user" and one.role != "user" and one.parent_id == target.id
        if is_its_answer or (has_versions and one.parent_id in going):
            going[one.id] = one
    return tuple(going.values())


def note(db: sqlite3.Connection, removal: Removal) -> None:
    db.execute("INSERT OR REPLACE INTO removals VALUES (?, ?, ?)", (removal.chat_uid, removal.uid, time.time()))


def forget(db: sqlite3.Connection, removals: Sequence[Removal]) -> None:
    db.executemany("DELETE FROM removals WHERE chat_uid = ? AND uid = ?", [(one.chat_uid, one.uid) for one in removals])


def pending(db: sqlite3.Connection) -> dict[Removal, float]:
    """Return what has yet to be erased, each with the time of day of its deletion."""
    found = db.execute("SELECT chat_uid, uid, made FROM removals")
    return {Removal(chat_uid, uid): made for chat_uid, uid, made in found if chat_uid not in tuple(Kind)}


def _message_row(db: sqlite3.Connection, removal: Removal) -> sqlite3.Row | None:
    query = """SELECT messages.id, chat_id, parent_id FROM messages JOIN chats ON chats.id = chat_id
        WHERE chats.uid = ? AND messages.uid = ?"""
    row: sqlite3.Row | None = db.execute(query, (removal.chat_uid, removal.uid)).fetchone()
    return row


def holds(db: sqlite3.Connection, removal: Removal) -> bool:
    """Whether a database, of whichever format, has the message, the project or the memory."""
    if removal.chat_uid == rows.MEMORY:
        query = "SELECT 1 FROM memories WHERE uid = ?"
        return migrations.has_memories(db) and bool(db.execute(query, (removal.uid,)).fetchone())
    if removal.chat_uid:
        return bool(_message_row(db, removal))
    return migrations.has_projects(db) and bool(rows.project_of(db, removal.uid))


def _take_out(db: sqlite3.Connection, removal: Removal) -> None:
    """A message's children move up to its parent. A project takes its memories with it."""
    if removal.chat_uid == rows.MEMORY:
        db.execute("DELETE FROM memories WHERE uid = ?", (removal.uid,))
    elif not removal.chat_uid:
        projects.remove(db, removal.uid)
        if db.execute("DELETE FROM memories WHERE project = ?", (removal.uid,)).rowcount:
            overwrites.note(db, Kind.PROMPT, "")
    elif row := _message_row(db, removal):
        message_id, chat_id, parent_id = row
        summaries.drop_below(db, chat_id, message_id)
        query = "SELECT json_extract(part.value, '$.blob') FROM messages, json_each(parts) AS part"
        digests = {digest for (digest,) in db.execute(f"{query} WHERE messages.id = ?", (message_id,)) if digest}
        links = parent_id, chat_id, message_id
        db.execute("UPDATE messages SET parent_id = ? WHERE chat_id = ? AND parent_id = ?", links)
        db.execute("UPDATE chats SET leaf_id = ? WHERE id = ? AND leaf_id = ?", links)
        db.execute("DELETE FROM messages WHERE id = ?", (message_id,))
        db.execute("DELETE FROM search WHERE rowid = ?", (message_id,))
        blobs.release_unused(db, chat_id, digests)


def erase(db: sqlite3.Connection, removals: Sequence[Removal]) -> None:
    for removal in removals:
        _take_out(db, removal)
    forget(db, removals)
    rows.purge_index(db)


def _retitle(db: sqlite3.Connection, whole: WholeChat, gone: Sequence[StoredMessage]) -> None:
    """A title that was made from a deleted question is taken from the first that is left."""
    chat = whole.chat
    if any(one.uid == chat.titled_after or (one.role == "user" and is_titled_after(chat.title, one)) for one in gone):
        gone_ids = {one.id for one in gone}
        left = (one for one in (*whole.selected, *whole.messages) if one.role == "user" and one.id not in gone_ids)
        title, titled_after = next(((title_of(one), one.uid) for one in left), (UNTITLED, ""))
        overwrites.change_title(db, rows.chat_row(db, chat.id), title, titled_after)


def cut(db: sqlite3.Connection, whole: WholeChat, message_id: int) -> Cut:
    chat = whole.chat
    going = tuple(replace(one, parts=stored_parts.in_memory(db, one.parts)) for one in going_with(whole, message_id))
    for message in reversed(going):
        _take_out(db, Removal(chat.uid, message.uid))
        note(db, Removal(chat.uid, message.uid))
    if going and any(one.id == chat.leaf_id for one in going):
        query = "SELECT id FROM messages WHERE chat_id = ? AND parent_id IS ? ORDER BY chosen DESC, id DESC"
        if other_version := db.execute(query, (chat.id, going[0].parent_id)).fetchone():
            rows.select(db, chat.id, other_version["id"])
    if going:
        overwrites.note(db, Kind.PROMPT, chat.uid)
    _retitle(db, whole, going)
    after = rows.chat_row(db, chat.id)
    return Cut(whole, going, after["leaf_id"], after["title"])


def put_back(db: sqlite3.Connection, now: WholeChat, taken: Cut) -> None:
    """The chat may have changed since. If it has gone on, it keeps its selection."""
    chat = now.chat
    present = {one.id for one in now.messages}
    returning = {one.id for one in taken.messages}
    parents = {one.id: one.parent_id for one in taken.before.messages}

    def nearest_present(message_id: int | None) -> int | None:
        while message_id is not None and message_id not in present:
            message_id = parents.get(message_id)
        return message_id

    for message in taken.messages:
        if message.id not in present:
            placed = replace(message, parent_id=nearest_present(message.parent_id), summary=None)
            rows.add_message(db, chat.id, placed, keeps_id=True)
            present.add(message.id)
    for child_id, parent_id in parents.items():
        if parent_id in returning and child_id not in returning:
            rows.update(db, "messages", child_id, {"parent_id": parent_id})
    summaries.put_back(db, taken.before, returning, present)
    forget(db, [Removal(chat.uid, one.uid) for one in taken.messages])
    if chat.title == taken.title_after:
        before = taken.before.chat
        overwrites.change_title(db, rows.chat_row(db, chat.id), before.title, before.titled_after)
    if chat.leaf_id == taken.leaf_after and (leaf_id := nearest_present(taken.before.chat.leaf_id)):
        rows.select(db, chat.id, leaf_id)
