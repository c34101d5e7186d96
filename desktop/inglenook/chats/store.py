"""Reading and changing chats. Each method is one transaction, so other processes may write at the same time."""

import hashlib
import sqlite3
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import Timeout

from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.chats import blobs, connections, overwrites, recovery, removals, rows, stored_parts, summaries
from inglenook.chats.backup import Backups
from inglenook.chats.database import CannotSave, Database
from inglenook.chats.erasure import Eraser
from inglenook.chats.overwrites import Kind
from inglenook.chats.removals import Cut, Removal
from inglenook.chats.rows import NoSuchChat as NoSuchChat
from inglenook.chats.search import match_expression, snippet
from inglenook.chats.tree import UNTITLED, Chat, ChatSummary, Draft, StoredMessage, Summary, WholeChat, title_of
from inglenook.conversation.parts import FilePart, Part, UnknownPart

_SUMMARY = """SELECT id, title, pinned, updated, (SELECT count(*) FROM messages WHERE chat_id = chats.id),
    project, archived FROM chats"""
_CHANGES_OF_TEXT: dict[str, Callable[[sqlite3.Connection, sqlite3.Row, Any], None]] = {
    "title": overwrites.change_title,
    "options": overwrites.change_options,
    "draft": overwrites.change_draft,
}


@dataclass(frozen=True)
class ChatMatch:
    """One result of a search."""

    chat_id: int
    title: str
    message_id: int | None  # None where the title matches
    snippet: str


def _summaries(cursor: sqlite3.Cursor) -> list[ChatSummary]:
    return [ChatSummary(row[0], row[1], bool(row[2]), row[3], row[4], row[5], bool(row[6])) for row in cursor]


def _listed_row(db: sqlite3.Connection, chat_id: int) -> sqlite3.Row:
    row = rows.chat_row(db, chat_id)
    if row["deleted"] is not None:
        raise NoSuchChat(chat_id)
    return row


def _stats(db: sqlite3.Connection, message_id: int) -> dict[str, float | bool]:
    row = db.execute("SELECT stats FROM messages WHERE id = ?", (message_id,)).fetchone()
    return rows.load_stats(row["stats"]) if row else {}


def files_of(database: Path) -> list[Path]:
    """List the files and the folder that hold the chats, which an export must not replace."""
    return [database, *connections.side_files(database), Backups(database).folder]


class ChatStore:
    def __init__(self, path: Path | None, notify: Callable[[str], None], first_id: int = 1) -> None:
        """Without a path, it lives in memory alone."""
        self.database = Database(path, notify)
        self._backups = Backups(path) if path else None
        self._eraser = Eraser(self.database, self._backups, notify)
        self._notify = notify
        self._backup_has_failed = False
        if first_id > 1:
            bounds = {"chats": first_id - 1, "messages": first_id - 1}
            self.database.write(lambda db: recovery.start_ids_above(db, bounds))

    def open(self, task: Task) -> None:
        """Open the database now and not at its first use, so that an upgrade can show its progress."""
        self.database.open(task)

    def _load_blob(self, digest: str) -> bytes:
        return self.database.read(lambda db: blobs.get(db, digest))

    def _whole(self, db: sqlite3.Connection, chat_id: int) -> WholeChat:
        chat = rows.to_chat(db, _listed_row(db, chat_id))
        found = db.execute("SELECT * FROM messages WHERE chat_id = ? ORDER BY id", (chat_id,)).fetchall()
        return WholeChat(chat, tuple(rows.to_message(db, row, self._load_blob) for row in found))

    def create(self, chat: Chat, branch: Sequence[StoredMessage] = ()) -> Chat:
        """`branch` is copied into the chat, as one line of messages."""

        def work(db: sqlite3.Connection) -> Chat:
            new = replace(chat, project=rows.project_of(db, chat.project.uid) if chat.project else None)
            chat_id = rows.add_chat(db, new)
            leaf_id = chat.leaf_id
            for message in branch:
                leaf_id = rows.add_message(db, chat_id, replace(message, parent_id=leaf_id))
            rows.update(db, "chats", chat_id, {"leaf_id": leaf_id})
            return replace(new, id=chat_id, leaf_id=leaf_id)

        return self.database.write(work)

    def chat(self, chat_id: int) -> Chat:
        return self.database.read(lambda db: rows.to_chat(db, _listed_row(db, chat_id)))

    def summaries(self) -> list[ChatSummary]:
        query = f"{_SUMMARY} WHERE deleted IS NULL ORDER BY pinned DESC, updated DESC"
        return self.database.read(lambda db: _summaries(db.execute(query)))

    def titled(self, title: str) -> Chat | None:
        query = "SELECT * FROM chats WHERE title = ? AND deleted IS NULL ORDER BY updated DESC LIMIT 1"
        return self.database.read(lambda db: next((rows.to_chat(db, row) for row in db.execute(query, (title,))), None))

    def change(self, chat_id: int, **fields: Any) -> None:
        def work(db: sqlite3.Connection) -> None:
            row = rows.chat_row(db, chat_id)
            for name, value in fields.items():
                if name in _CHANGES_OF_TEXT:
                    _CHANGES_OF_TEXT[name](db, row, value)
                else:
                    rows.update(db, "chats", chat_id, {name: value})

        self.database.write(work)

    def _with_unknown_parts(self, db: sqlite3.Connection, chat_id: int, edited: StoredMessage) -> StoredMessage:
        """No editor shows unknown parts, so a new version takes them from the message whose id it still has."""
        row = db.execute("SELECT * FROM messages WHERE chat_id = ? AND id = ?", (chat_id, edited.id)).fetchone()
        if not row or any(isinstance(part, UnknownPart) for part in edited.parts):
            return edited
        unknown = (part for part in rows.to_message(db, row, self._load_blob).parts if isinstance(part, UnknownPart))
        return replace(edited, parts=(*unknown, *edited.parts))

    def add(self, chat_id: int, message: StoredMessage, *, sent_draft: bool = False) -> StoredMessage:
        """Add a message under its `parent_id`, and select it."""

        def work(db: sqlite3.Connection) -> StoredMessage:
            row = _listed_row(db, chat_id)
            now = time.time()
            added = self._with_unknown_parts(db, chat_id, message)
            added = replace(added, id=rows.add_message(db, chat_id, added, chosen=now))
            if row["title"] in ("", UNTITLED) and message.role == "user":
                rows.store_title(db, chat_id, title_of(message), message.uid)
            if sent_draft:
                overwrites.change_draft(db, row, Draft())
            changes = {"leaf_id": added.id, "updated": now, "model": message.model or row["model"], "archived": False}
            rows.update(db, "chats", chat_id, changes)
            return added

        return self.database.write(work)

    def save(self, message: StoredMessage) -> None:
        """Write a reply as it now stands, unless its chat has been erased."""

        def work(db: sqlite3.Connection) -> None:
            if row := db.execute("SELECT chat_id FROM messages WHERE id = ?", (message.id,)).fetchone():
                parts = stored_parts.store(db, row["chat_id"], message.parts)
                stats = _stats(db, message.id) | message.stats
                fields = {"status": message.status, "stats": stats, "model": message.model, "parts": parts}
                rows.update(db, "messages", message.id, fields)
                rows.index(db, message.id, rows.searchable(message))

        self.database.write(work)

    def replace_part(self, message_id: int, old: Part, new: Part) -> None:
        """Put a fuller reading of an attachment in its place, unless it has been changed or erased meanwhile."""

        def work(db: sqlite3.Connection) -> None:
            if not (row := db.execute("SELECT * FROM messages WHERE id = ?", (message_id,)).fetchone()):
                return
            message = rows.to_message(db, row, self._load_blob)
            message = replace(message, parts=tuple(new if part == old else part for part in message.parts))
            rows.update(db, "messages", message_id, {"parts": stored_parts.store(db, row["chat_id"], message.parts)})
            rows.index(db, message_id, rows.searchable(message))
            if isinstance(old, FilePart):
                blobs.release_unused(db, row["chat_id"], {hashlib.sha256(old.text.encode()).hexdigest()})

        self.database.write(work)

    def add_stats(self, message_id: int, more: dict[str, float | bool]) -> None:
        self.database.write(
            lambda db: rows.update(db, "messages", message_id, {"stats": _stats(db, message_id) | more})
        )

    def pin_message(self, message_id: int, *, pinned: bool) -> None:
        self.database.write(lambda db: rows.update(db, "messages", message_id, {"pinned": pinned}))

    def add_summary(self, chat_id: int, branch: Sequence[StoredMessage], summary: Summary) -> bool:
        """Store the summary of a branch. False if a message or a summary of it has changed since it was read."""

        def work(db: sqlite3.Connection) -> bool:
            now = self._whole(db, chat_id).branch_to(branch[-1].id)
            is_same = [(one.uid, one.summary) for one in now] == [(one.uid, one.summary) for one in branch]
            return is_same and rows.update(db, "messages", branch[-1].id, {"summary": summary})

        return self.database.write(work)

    def edit_summary(self, chat_id: int, message_id: int, summary: Summary) -> bool:
        """False if that summary has gone with a deleted message. Later ones were made from it, and so they go."""

        def work(db: sqlite3.Connection) -> bool:
            uid = _listed_row(db, chat_id)["uid"]
            query = "UPDATE messages SET summary = ? WHERE id = ? AND summary IS NOT NULL"
            if not db.execute(query, (rows.column(summary), message_id)).rowcount:
                return False
            summaries.drop_below(db, chat_id, message_id)
            for kind in (Kind.SUMMARY, Kind.PROMPT):
                overwrites.note(db, kind, uid)
            return True

        return self.database.write(work)

    def give_title(self, seen: Chat, title: str, question: StoredMessage) -> bool:
        """Put a model's title in place of the one in `seen`. False if that or the question has changed meanwhile."""

        def work(db: sqlite3.Connection) -> bool:
            row = _listed_row(db, seen.id)
            is_there = db.execute("SELECT 1 FROM messages WHERE id = ?", (question.id,)).fetchone()
            if not is_there or (row["title"], row["titled_after"]) != (seen.title, seen.titled_after):
                return False
            overwrites.change_title(db, row, title, question.uid)
            return True

        return self.database.write(work)

    def whole(self, chat_id: int) -> WholeChat:
        """Its messages' images are read only when their bytes are used."""
        return self.database.read(lambda db: self._whole(db, chat_id))

    def cut(self, chat_id: int, message_id: int) -> Cut:
        """Delete a message. Its text stays in the backups until `erase_removed` has run."""
        return self.database.write(lambda db: removals.cut(db, self._whole(db, chat_id), message_id))

    def put_back(self, cut: Cut) -> None:
        self.database.write(lambda db: removals.put_back(db, self._whole(db, cut.before.chat.id), cut))

    def select(self, chat_id: int, message_id: int) -> None:
        """Select the branch through a message, going on below it as the user last did."""
        self.database.write(lambda db: rows.select(db, chat_id, message_id))

    def search(self, text: str, limit: int = 60) -> list[ChatMatch]:
        """Find titles, then the newest messages."""
        expression = match_expression(text)

        def work(db: sqlite3.Connection) -> list[ChatMatch]:
            titles = db.execute(
                """SELECT chats.id, title FROM search JOIN chats ON chats.id = -search.rowid
                WHERE search MATCH ? AND search.rowid < 0 AND deleted IS NULL ORDER BY search.rowid LIMIT ?""",
                (expression, limit // 4),
            ).fetchall()
            messages = db.execute(
                """SELECT messages.*, title FROM search
                JOIN messages ON messages.id = search.rowid JOIN chats ON chats.id = chat_id
                WHERE search MATCH ? AND deleted IS NULL ORDER BY search.rowid DESC LIMIT ?""",
                (expression, limit),
            ).fetchall()
            hits = [ChatMatch(row["id"], row["title"], None, "") for row in titles]
            for row in messages:
                found_in = rows.searchable(rows.to_message(db, row))
                hits.append(ChatMatch(row["chat_id"], row["title"], row["id"], snippet(found_in, text)))
            return hits

        return self.database.read(work) if expression else []

    def matching(self, text: str) -> list[ChatSummary]:
        """List every chat that the search finds."""
        query = f"""WITH hits AS (SELECT rowid AS id FROM search WHERE search MATCH ?) {_SUMMARY}
            WHERE deleted IS NULL AND (-id IN hits OR id IN (SELECT chat_id FROM messages WHERE id IN hits))
            ORDER BY updated DESC"""
        expression = match_expression(text)
        return self.database.read(lambda db: _summaries(db.execute(query, (expression,)))) if expression else []

    def mark(self, chat_ids: Sequence[int], **fields: Any) -> dict[int, str]:
        """Pin, archive or hide several chats at once. Return the uids of those that exist, by id."""

        def work(db: sqlite3.Connection) -> dict[int, str]:
            found = [chat_id for chat_id in chat_ids if rows.update(db, "chats", chat_id, fields)]
            return {one: db.execute("SELECT uid FROM chats WHERE id = ?", (one,)).fetchone()[0] for one in found}

        return self.database.write(work)

    def delete(self, *chat_ids: int) -> dict[int, str]:
        """Hide chats, and return their uids by id. `restore` undoes this until `erase` has run."""
        return self.mark(chat_ids, deleted=time.time())

    def restore(self, *chat_ids: int) -> None:
        if not self.mark(chat_ids, deleted=None):
            raise NoSuchChat(chat_ids[0])

    def uids(self) -> list[str]:
        return self.database.read(lambda db: [row[0] for row in db.execute("SELECT uid FROM chats")])

    def deleted(self) -> dict[str, float]:
        """Return the uids of the chats that have yet to be erased, each with the time of day of its deletion."""
        query = "SELECT uid, deleted FROM chats WHERE deleted IS NOT NULL"
        return self.database.read(lambda db: dict(map(tuple, db.execute(query))))

    def removed(self) -> dict[Removal, float]:
        """The same for messages, projects and memories."""
        return self.database.read(removals.pending)

    def erase(self, uids: list[str]) -> None:
        self._eraser.erase_chats(uids)

    def erase_removed(self, removed: Iterable[Removal]) -> None:
        self._eraser.erase_removed(list(removed))

    def erase_overwritten(self) -> None:
        """Bring the backups' drafts, titles, options and projects up to date, where the user has changed them."""
        self._eraser.erase_overwritten()

    def report_outdated_prompts(self, outdate: Callable[[list[str]], None]) -> None:
        """Pass on the uids of the chats that have lost something which a model may have read."""
        if notes := self.database.read(lambda db: overwrites.noted(db, {Kind.PROMPT})):
            outdate([note.uid for note in notes])
            self.database.write(lambda db: overwrites.forget(db, notes))

    def back_up_if_due(self) -> None:
        """Make the daily backup. If none is due, this only lists a folder. A failure is a notice, given once."""
        backups = self._backups
        if not backups or not backups.is_due():
            return
        try:
            anything = """SELECT 1 FROM chats WHERE deleted IS NULL
                UNION ALL SELECT 1 FROM projects UNION ALL SELECT 1 FROM memories"""
            if self.database.read(lambda db: db.execute(anything).fetchone()):
                with backups.lock().acquire(blocking=False):
                    if backups.is_due():
                        self.database.copy(backups.make_daily)
        except Timeout:
            pass  # another process is making it
        except (CannotSave, OSError):
            if not self._backup_has_failed:
                self._notify(
                    tr(
                        "The chats could not be backed up to {folder}. Check its space and permissions.",
                        folder=backups.folder,
                    )
                )
            self._backup_has_failed = True
