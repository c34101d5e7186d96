"""Erasing from the database, its search index and its backups what the user has deleted or written over."""

import sqlite3
from collections.abc import Callable, Sequence
from pathlib import Path

from inglenook.base.i18n import tr
from inglenook.chats import overwrites, removals, rows
from inglenook.chats.backup import Backups, Erase, Holds
from inglenook.chats.database import Database
from inglenook.chats.overwrites import Kind
from inglenook.chats.removals import Removal

READER_PATIENCE_S = 30


class Eraser:
    """Without backups, the database is in memory."""

    def __init__(self, database: Database, backups: Backups | None, notify: Callable[[str], None]) -> None:
        self._database = database
        self._backups = backups
        self._notify = notify

    def erase_chats(self, uids: list[str]) -> None:
        def erase(db: sqlite3.Connection) -> None:
            rows.erase(db, uids)

        self._erase_and_tell(lambda db: rows.holds_any(db, uids), erase, erase)

    def erase_removed(self, removed: Sequence[Removal]) -> None:
        """A backup may hold a message as its chat's draft or title, too."""
        wanted = {(kind, one.chat_uid) for one in removed if one.chat_uid for kind in (Kind.DRAFT, Kind.TITLE)}
        replacements = self._database.read(lambda db: overwrites.replacements(db, wanted))

        def holds(db: sqlite3.Connection) -> bool:
            return any(removals.holds(db, one) for one in removed) or any(one.is_due_in(db) for one in replacements)

        def erase_in_backup(db: sqlite3.Connection) -> None:
            for replacement in replacements:
                replacement.apply(db)
            removals.erase(db, removed)

        self._erase_and_tell(holds, erase_in_backup, lambda db: removals.erase(db, removed))

    def erase_overwritten(self) -> None:
        """This follows ordinary typing, so it gives no notice of the copies that it cannot change."""
        if not (notes := self._database.read(lambda db: overwrites.noted(db, overwrites.IN_BACKUPS))):
            return
        replacements = self._database.read(lambda db: overwrites.replacements(db, ((n.kind, n.uid) for n in notes)))
        has_titles = any(note.kind is Kind.TITLE for note in notes)

        def finish(db: sqlite3.Connection) -> None:
            overwrites.forget(db, notes)
            if has_titles:
                rows.purge_index(db)

        def erase_in_backup(db: sqlite3.Connection) -> None:
            for replacement in replacements:
                replacement.apply(db)
            if has_titles:
                rows.purge_index(db)

        self._erase(lambda db: any(one.is_due_in(db) for one in replacements), erase_in_backup, finish)
        self._database.erase_leftovers(patience_s=0)

    def _erase(self, holds: Holds, in_backup: Erase, in_database: Erase) -> list[Path]:
        """Return the copies in which the text may remain."""
        if not self._backups:
            self._database.write(in_database)
            return []
        self._database.write(lambda _: None)  # an upgrade makes its copy now, and an unwritable disk refuses now
        with self._backups.lock():
            # Backups go first, so that what a crash leaves undone is done next time.
            remaining = self._backups.erase(holds, in_backup)
            self._database.write(in_database)
        return remaining

    def _erase_and_tell(self, holds: Holds, in_backup: Erase, in_database: Erase) -> None:
        if remaining := self._erase(holds, in_backup, in_database):
            files = ", ".join(map(str, remaining))
            self._notify(
                tr(
                    "Text that you deleted may remain in copies that are damaged, read-only or made by hand: "
                    "{files}. Delete them once you no longer need them.",
                    files=files,
                )
            )
        if not self._database.erase_leftovers(READER_PATIENCE_S):
            self._notify(
                tr(
                    "Text that you deleted remains in {file} while another program reads the chats. "
                    "Close that program, and then Inglenook.",
                    file=f"{self._database.path}-wal",
                )
            )
