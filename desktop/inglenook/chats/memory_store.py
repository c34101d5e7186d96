"""Reading and changing memories. Each method is one transaction."""

import sqlite3
from dataclasses import replace

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr, tr_plural
from inglenook.chats import overwrites, removals, rows
from inglenook.chats.database import Database
from inglenook.chats.overwrites import Kind
from inglenook.chats.removals import Removal
from inglenook.chats.tree import Memory, new_uid

MAX_CHARACTERS = 1000
MAX_MEMORIES = 1000
# A deleted project's memories stay out of sight until its Undo has expired, and are then erased.
_LISTED = "FROM memories WHERE (project = '' OR project IN (SELECT uid FROM projects))"


def checked(text: str) -> str:
    """Return a memory's text as it is stored: on one line."""
    text = " ".join(text.split())
    if not text:
        raise UserError(tr("There is nothing to remember. Write the fact first."))
    if len(text) > MAX_CHARACTERS:
        raise UserError(
            tr_plural(
                "This has {count} character, and a memory may have {limit}. Shorten it to the fact itself.",
                "This has {count} characters, and a memory may have {limit}. Shorten it to the fact itself.",
                len(text),
                limit=MAX_CHARACTERS,
            )
        )
    return text


def _remove(db: sqlite3.Connection, memory: Memory) -> Removal:
    db.execute("DELETE FROM memories WHERE uid = ?", (memory.uid,))
    removals.note(db, removal := Removal(rows.MEMORY, memory.uid))
    overwrites.note(db, Kind.PROMPT, "")
    return removal


class MemoryStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def listed(self) -> list[Memory]:
        """The oldest first."""
        query = f"SELECT * {_LISTED} ORDER BY created, id"
        return self._database.read(lambda db: list(map(rows.to_memory, db.execute(query))))

    def add(self, text: str, project: str = "") -> Memory:
        """A fact that is known already is not added again. `project` is a uid."""
        new = Memory(checked(text), project)

        def work(db: sqlite3.Connection) -> Memory:
            query = "SELECT * FROM memories WHERE text = ? AND project = ?"
            if known := db.execute(query, (new.text, project)).fetchone():
                return rows.to_memory(known)
            if db.execute(f"SELECT count(*) {_LISTED}").fetchone()[0] >= MAX_MEMORIES:
                raise UserError(tr("There is room for {limit} memories. Delete some first.", limit=MAX_MEMORIES))
            return rows.add_memory(db, new) or new

        return self._database.write(work)

    def remove(self, memory: Memory) -> Removal:
        """Its text stays in the backups until the removal has been erased."""
        return self._database.write(lambda db: _remove(db, memory))

    def restore(self, memory: Memory) -> None:
        self._database.write(lambda db: rows.add_memory(db, memory))

    def reword(self, memory: Memory, text: str) -> Removal:
        """It keeps its id. The old wording is removed, and so leaves the backups as a deleted memory does."""
        new = replace(memory, text=checked(text), uid=new_uid())

        def work(db: sqlite3.Connection) -> Removal:
            removal = _remove(db, memory)
            rows.add_memory(db, new)
            return removal

        return self._database.write(work)
