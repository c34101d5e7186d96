"""Text that the user has written over: an earlier draft, title, system prompt, summary or project.

The database loses it at once. A note says where its copies are still to be erased, and outlives a crash. The notes
share the table `removals`, with their kind in place of a chat's uid.
"""

import sqlite3
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from inglenook.chats import migrations, rows
from inglenook.chats.tree import Chat, Draft, Project
from inglenook.conversation.options import ChatOptions


class Kind(StrEnum):
    # The backups hold an earlier value of one of these.
    DRAFT = "#draft"
    TITLE = "#title"
    OPTIONS = "#options"
    PROJECT = "#project"
    SUMMARY = "#summary"
    # The chat cache holds something that the chat no longer does. Without a uid, any chat's may.
    PROMPT = "#prompt"


IN_BACKUPS = frozenset(Kind) - {Kind.PROMPT}


@dataclass(frozen=True)
class Note:
    kind: Kind
    uid: str  # of the chat or the project
    stamp: tuple[int, float]  # tells it from a later note of the same thing


def note(db: sqlite3.Connection, kind: Kind, uid: str) -> None:
    db.execute("INSERT OR REPLACE INTO removals VALUES (?, ?, ?)", (kind.value, uid, time.time()))


def noted(db: sqlite3.Connection, kinds: Collection[Kind]) -> list[Note]:
    found = db.execute("SELECT chat_uid, uid, rowid, made FROM removals")
    return [Note(Kind(kind), uid, (row_id, made)) for kind, uid, row_id, made in found if kind in kinds]


def forget(db: sqlite3.Connection, notes: Iterable[Note]) -> None:
    db.executemany("DELETE FROM removals WHERE rowid = ? AND made = ?", [one.stamp for one in notes])


def _summaries(db: sqlite3.Connection, chat_id: int) -> dict[str, str]:
    query = "SELECT uid, summary FROM messages WHERE chat_id = ? AND summary IS NOT NULL"
    return dict(map(tuple, db.execute(query, (chat_id,)))) if migrations.has_memories(db) else {}


@dataclass(frozen=True)
class Replacement:
    """What a backup is to hold in place of an earlier value."""

    kind: Kind
    current: Chat | Project
    stored_draft: str = ""  # the chat's, as its row holds it
    stored_summaries: dict[str, str] = field(default_factory=dict)  # likewise, by their messages' uids

    def _row(self, db: sqlite3.Connection) -> sqlite3.Row | None:
        row: sqlite3.Row | None = db.execute("SELECT * FROM chats WHERE uid = ?", (self.current.uid,)).fetchone()
        return row

    def is_due_in(self, db: sqlite3.Connection) -> bool:
        """Whether a database, of whichever format, has an earlier value that is not blank."""
        if isinstance(self.current, Project):
            earlier = rows.project_of(db, self.current.uid) if migrations.has_projects(db) else None
            return earlier not in (None, self.current)
        if not (row := self._row(db)):
            return False
        if self.kind is Kind.DRAFT:
            return bool(row["draft"] != self.stored_draft) and not rows.is_blank_draft(row["draft"])
        if self.kind is Kind.TITLE:
            return row["title"] not in ("", self.current.title)
        if self.kind is Kind.SUMMARY:
            return not _summaries(db, row["id"]).items() <= self.stored_summaries.items()
        return rows.to_options(row["options"]) not in (ChatOptions(), self.current.options)

    def apply(self, db: sqlite3.Connection) -> None:
        if not self.is_due_in(db):
            return
        if isinstance(self.current, Project):
            db.execute("DELETE FROM projects WHERE uid = ?", (self.current.uid,))
            rows.add_project(db, self.current)
        elif row := self._row(db):
            if self.kind is Kind.DRAFT:
                rows.store_draft(db, row["id"], self.current.draft)
            elif self.kind is Kind.TITLE:
                rows.store_title(db, row["id"], self.current.title, self.current.titled_after)
            elif self.kind is Kind.SUMMARY:
                current = ((self.stored_summaries.get(uid), row["id"], uid) for uid in _summaries(db, row["id"]))
                db.executemany("UPDATE messages SET summary = ? WHERE chat_id = ? AND uid = ?", current)
            else:
                rows.update(db, "chats", row["id"], {"options": self.current.options})


def replacements(db: sqlite3.Connection, wanted: Iterable[tuple[Kind, str]]) -> list[Replacement]:
    """Read the current values. Whatever has been erased meanwhile has none."""
    found = []
    for kind, uid in wanted:
        if kind is Kind.PROJECT:
            if project := rows.project_of(db, uid):
                found.append(Replacement(kind, project))
        elif row := db.execute("SELECT * FROM chats WHERE uid = ?", (uid,)).fetchone():
            summaries = _summaries(db, row["id"]) if kind is Kind.SUMMARY else {}
            found.append(Replacement(kind, rows.to_chat(db, row), row["draft"], summaries))
    return found


def change_title(db: sqlite3.Connection, row: sqlite3.Row, title: str, titled_after: str = "") -> None:
    """`row` is the chat as it stands, here and below."""
    if row["title"] not in ("", title):
        note(db, Kind.TITLE, row["uid"])
    rows.store_title(db, row["id"], title, titled_after)


def change_options(db: sqlite3.Connection, row: sqlite3.Row, options: ChatOptions) -> None:
    old = rows.to_options(row["options"])
    if old not in (ChatOptions(), options):
        note(db, Kind.OPTIONS, row["uid"])
    if not options.system.startswith(old.system):
        note(db, Kind.PROMPT, row["uid"])
    rows.update(db, "chats", row["id"], {"options": options})


def change_draft(db: sqlite3.Connection, row: sqlite3.Row, draft: Draft) -> None:
    if not rows.is_blank_draft(row["draft"]):
        note(db, Kind.DRAFT, row["uid"])
    if rows.store_draft(db, row["id"], draft):  # a draft's tokens are never saved, but its images' embeddings are
        note(db, Kind.PROMPT, row["uid"])
