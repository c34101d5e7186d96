"""The copies of the database: one a day, and one before each change of format."""

import os
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from inglenook.base.json_files import locked
from inglenook.base.paths import PRIVATE_FOLDER
from inglenook.base.tasks import Stage, Task
from inglenook.chats import connections, migrations

DAILY_KEPT = 3
_EVERY_S = 20 * 3600
_CLOCK_SLACK_S = 3600
_PAGES_A_STEP = 4096
_FLUSH_EVERY_S = 0.01
_UNREADABLE = (sqlite3.DatabaseError, OSError, migrations.NewerFormat)
Holds = Callable[[sqlite3.Connection], bool]  # it must work on a database of any format
Erase = Callable[[sqlite3.Connection], None]


class Backups:
    """The `backups` folder. Files there that Inglenook did not name are never changed or deleted."""

    def __init__(self, database: Path) -> None:
        self._database = database
        self.folder = database.parent / "backups"

    def lock(self) -> FileLock:
        """Held to make a daily backup or to erase, so that no new backup catches a chat that is being erased."""
        return locked(self.folder)

    def _dated(self) -> dict[Path, int]:
        """Return when each daily backup was made. One that is dated in the future counts as the oldest."""
        latest = time.time() + _CLOCK_SLACK_S
        dates = {}
        for path in self.folder.glob("*.db"):
            if name := re.fullmatch(rf"{re.escape(self._database.stem)}-([0-9]{{10}})", path.stem):
                made = int(name[1])
                dates[path] = made if made <= latest else 0
        return dates

    def daily(self) -> list[Path]:
        """List the daily backups, the newest first."""
        dates = self._dated()
        return sorted(dates, key=lambda path: (dates[path], path), reverse=True)

    def own(self) -> list[Path]:
        """List every copy that Inglenook made, the daily ones first."""
        return [*self.daily(), *sorted(self.folder.glob("before-format-[0-9].db"), reverse=True)]

    def is_due(self) -> bool:
        return time.time() - max(self._dated().values(), default=0) > _EVERY_S

    def have_chats(self) -> bool:
        return any(_message_counts(path) for path in self.own())

    @contextmanager
    def _writing(self, name: str, scratch_name: str) -> Iterator[Path]:
        self.folder.mkdir(PRIVATE_FOLDER, exist_ok=True)
        scratch = self.folder / scratch_name
        connections.remove(scratch)
        connections.create_private(scratch)
        try:
            yield scratch
            scratch.replace(self.folder / name)
        finally:
            connections.remove(scratch)

    def make_daily(self, db: sqlite3.Connection) -> None:
        """Making the copy reads every row, so a damaged database raises here and never displaces a sound backup."""
        name = f"{self._database.stem}-{int(time.time()):010}.db"
        with self._writing(name, "unfinished") as scratch, _flushed_as_it_grows(scratch):
            db.execute("VACUUM INTO ?", (str(scratch),))
        self._drop_old()

    def _drop_old(self) -> None:
        """Erasing a chat reaches the backups too, so what only an older one holds was lost by accident."""
        kept: dict[str, int] = {}
        for place, path in enumerate(self.daily()):
            counts = _message_counts(path)
            holds_more = any(count > kept.get(uid, -1) for uid, count in counts.items())
            if place >= DAILY_KEPT and not holds_more:
                with suppress(OSError):
                    connections.remove(path)
            else:
                kept |= {uid: max(count, kept.get(uid, 0)) for uid, count in counts.items()}

    def make_before_upgrade(self, db: sqlite3.Connection, task: Task) -> None:
        def report(_status: int, remaining: int, total: int) -> None:
            task.check()
            task.report(Stage.COPYING_CHATS, total - remaining, total)

        with (
            self._writing(f"before-format-{migrations.CURRENT}.db", "unfinished-upgrade") as scratch,
            closing(connections.for_writing(scratch)) as copy,
        ):
            db.backup(copy, pages=_PAGES_A_STEP, progress=report)
            copy.execute("PRAGMA journal_mode = DELETE").fetchall()  # so that the copy is one file

    def erase(self, holds: Holds, erase: Erase) -> list[Path]:
        """Erase something from Inglenook's own copies. Return the files in which its text may remain."""
        for scratch in self.folder.glob("unfinished*"):
            if re.fullmatch(r"unfinished(-upgrade)?(-journal|-wal|-shm)?", scratch.name):
                with suppress(OSError):
                    scratch.unlink()
        own = self.own()
        remaining = [path for path in own if not _erase_from(path, holds, erase)]
        remaining += [path for path in self._other_copies(own) if _may_hold(path, holds)]
        return sorted(remaining)

    def _other_copies(self, own: list[Path]) -> set[Path]:
        """Find the databases that were set aside as damaged, and the copies that the user made."""
        beside = self._database.parent.glob(f"{self._database.stem}*{self._database.suffix}*")
        found = {path for path in (*self.folder.glob("[!.]*"), *beside) if path.is_file() and path.stat().st_size}
        side_files = {file for path in found for file in connections.side_files(path)}
        return found - side_files - {self._database, *own}


@contextmanager
def _flushed_as_it_grows(path: Path) -> Iterator[None]:
    """One flush at the end would put the whole copy in the disk's queue, ahead of a message that is being saved."""
    is_done = threading.Event()

    def flush() -> None:
        with suppress(OSError), path.open("r+b") as file:  # SQLite's own last flush reports any failure
            while not is_done.wait(_FLUSH_EVERY_S):
                os.fsync(file.fileno())

    flusher = threading.Thread(target=flush, name="backup", daemon=True)
    flusher.start()
    try:
        yield
    finally:
        is_done.set()
        flusher.join()


def _message_counts(path: Path) -> dict[str, int]:
    """Count the messages in each chat of a backup, and 0 for each project or memory. Empty if unreadable."""
    query = "SELECT uid, (SELECT count(*) FROM messages WHERE chat_id = chats.id) FROM chats WHERE deleted IS NULL"
    try:
        with closing(connections.for_reading(path)) as db:
            if migrations.has_projects(db):
                query += " UNION ALL SELECT uid, 0 FROM projects"
            if migrations.has_memories(db):
                query += " UNION ALL SELECT uid, 0 FROM memories"
            return dict(map(tuple, db.execute(query)))
    except _UNREADABLE:
        return {}


def _may_hold(path: Path, holds: Holds) -> bool:
    if ".damaged-" in path.name:  # its text may outlast its row
        return True
    try:
        with closing(connections.for_reading(path)) as db:
            return holds(db)
    except _UNREADABLE:
        return True


def _erase_from(path: Path, holds: Holds, erase: Erase) -> bool:
    """Return whether the copy is now free of it. One that holds it is upgraded first."""
    try:
        with closing(connections.for_writing(path)) as db:
            if holds(db):
                if not migrations.has_memories(db):  # on Windows and macOS, backups that old have stray copies of rows
                    db.execute("VACUUM")
                migrations.migrate(db)
                with connections.transaction(db):
                    erase(db)
    except _UNREADABLE:
        return False
    return True
