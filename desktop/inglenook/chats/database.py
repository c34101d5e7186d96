"""The chats' SQLite file: opening and upgrading it, and what to do when it is damaged, gone or unwritable."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from inglenook.base.errors import UserError, is_disk_full
from inglenook.base.i18n import joined, tr
from inglenook.base.json_files import locked
from inglenook.base.tasks import Task
from inglenook.chats import connections, migrations, recovery
from inglenook.chats.backup import Backups
from inglenook.chats.connections import error_name, is_damage, is_unwritable, transaction
from inglenook.chats.readers import ReaderPool

T = TypeVar("T")
Work = Callable[[sqlite3.Connection], T]
_LOCK_WAIT_S = 300  # another process may be upgrading or repairing a large database
_LOCK_POLL_S = 0.005
_CHECKPOINT_POLL_S = 0.05
_ANY_PROJECT = "SELECT 1 FROM projects UNION ALL SELECT 1 FROM removals"


class CannotSave(UserError):
    """The disk is full, read-only or locked. The same change may succeed later."""


class _File:
    """The steps that create, upgrade or replace the file. Each needs `lock()`, except for `open_read_only`."""

    def __init__(self, path: Path, notify: Callable[[str], None]) -> None:
        self.path = path
        self.ids = recovery.IdReserve(path)
        self.scratch = path.with_name(f".{path.name}.rebuilding")
        self.readers = ReaderPool(path)
        self._backups = Backups(path)
        self._notify = notify

    @cached_property
    def _lock(self) -> FileLock:
        return locked(self.path)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Writers hold it too, so that nothing is written to a file that is being replaced."""
        with self._lock.acquire(_LOCK_WAIT_S, _LOCK_POLL_S):
            yield

    def identity(self) -> tuple[int, ...]:
        """Return what tells this file from one that replaces it; nothing if it is missing or empty."""
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return ()
        return (status.st_dev, status.st_ino) if status.st_size else ()

    def last_change(self) -> tuple[int, ...]:
        write_ahead_log = connections.side_files(self.path)[0]
        return tuple(file.stat().st_mtime_ns for file in (self.path, write_ahead_log) if connections.size_of(file))

    def _is_lost(self) -> bool:
        """Whether the backups hold chats or projects although the file has never held one."""
        if self.identity():
            with closing(connections.for_reading(self.path)) as db:
                if migrations.version_of(db) and db.execute("SELECT 1 FROM sqlite_sequence").fetchone():
                    return False
                if migrations.has_projects(db) and db.execute(_ANY_PROJECT).fetchone():
                    return False
        return self._backups.have_chats()

    def open(self, task: Task) -> sqlite3.Connection:
        if self._is_lost():
            self.rebuild(None)
        connections.create_private(self.path)
        with ExitStack() as on_failure:
            db = on_failure.enter_context(closing(connections.for_writing(self.path)))
            version = migrations.version_of(db)
            migrations.check_columns(db)
            db.execute("PRAGMA journal_mode = WAL").fetchall()
            if 0 < version < migrations.CURRENT:
                self._backups.make_before_upgrade(db, task)
            migrations.migrate(db, task)
            if not version:
                recovery.start_ids_above(db, self.ids.read())
            self.ids.cover(db)
            on_failure.pop_all()
        return db

    def open_read_only(self, task: Task, *, is_damaged: bool) -> sqlite3.Connection:
        """Read the chats although nothing can be written. An upgrade or a repair is done on a copy in memory."""
        if is_damaged or not self.identity():
            copy = connections.in_memory()
            recovered = self._gather(copy, None)
            if is_damaged or recovered.chats:
                problem = tr(
                    "The chats' database is damaged or missing, and cannot be repaired until its disk can be written."
                )
                self._notify(joined(" ", (problem, recovered.summary)))
            return copy
        with ExitStack() as unless_returned:
            db = unless_returned.enter_context(closing(connections.for_reading(self.path)))
            if migrations.version_of(db) == migrations.CURRENT:
                unless_returned.pop_all()
                return db
            copy = connections.in_memory()
            db.backup(copy)
        migrations.migrate(copy, task)
        return copy

    def _gather(self, new: sqlite3.Connection, still_open: sqlite3.Connection | None) -> recovery.Recovered:
        old = still_open
        if not old and self.identity():
            old = recovery.open_damaged(self.path)
        try:
            return recovery.gather(new, old, self._backups.own(), self.ids.read())
        finally:
            if old:
                old.close()

    def rebuild(self, still_open: sqlite3.Connection | None, *, is_damaged: bool = False) -> None:
        """Replace the file with what can be recovered. `still_open` is a connection to it from before it was lost."""
        connections.remove(self.scratch)
        connections.create_private(self.scratch)
        try:
            with closing(connections.for_writing(self.scratch)) as new:
                recovered = self._gather(new, still_open)
            kept = recovery.put_in_place(self.scratch, self.path)
        finally:
            connections.remove(self.scratch)
        if is_damaged:
            problem = tr("The chats' database was damaged.")
        else:
            problem = tr("The chats' database was missing or empty, so it has been restored.")
        whereabouts = tr("The old file is kept as {file}.", file=kept) if kept and kept.exists() else ""
        self._notify(joined(" ", (problem, recovered.summary, whereabouts)))


class Database:
    """Any thread may use it. It opens at the first use, and again if the file is replaced.

    Writes take turns on one connection. Each read has a connection of its own, so it never holds up a write.
    """

    def __init__(self, path: Path | None, notify: Callable[[str], None]) -> None:
        """Without a path, it lives in memory alone."""
        self.path = path
        self.was_written = False  # by this process
        self._file = _File(path, notify) if path else None
        self._lock = threading.RLock()  # guards everything below; taken before the file's lock
        self._connection: sqlite3.Connection | None = None
        self._is_read_only = False
        self._opened_at: tuple[int, ...] = ()  # the file's identity; for a read-only connection, its last change

    def close(self) -> None:
        with self._lock:
            if connection := self._detach():
                connection.close()

    def open(self, task: Task) -> None:
        self._use(lambda _: None, task, writing=False)

    def read(self, work: Work[T]) -> T:
        def in_transaction(db: sqlite3.Connection) -> T:
            if db.in_transaction:  # a database in memory has one connection, whose write is loading a blob
                return work(db)
            with transaction(db, "DEFERRED"):
                return work(db)

        return self._use(in_transaction, Task(), writing=False)

    def copy(self, work: Work[None]) -> None:
        """Like `read`, for a statement that SQLite refuses within a transaction, such as VACUUM INTO."""
        self._use(work, Task(), writing=False)

    def write(self, work: Work[T]) -> T:
        def in_transaction(db: sqlite3.Connection) -> T:
            with transaction(db):
                result = work(db)
                if self._file:
                    self._file.ids.cover(db)
            self.was_written = True
            return result

        return self._use(in_transaction, Task(), writing=True)

    def run(self, work: Work[T]) -> T:
        """Run `work` on the writer's connection, outside any transaction."""
        return self._use(work, Task(), writing=True)

    def erase_leftovers(self, patience_s: float) -> bool:
        """Remove the old pages in the write-ahead log and in an unfinished repair. False if a reader prevents it."""

        def attempt(db: sqlite3.Connection) -> bool:
            if self._file:
                connections.remove(self._file.scratch)
            # SQLite would wait for the readers with the write lock held.
            db.execute("PRAGMA busy_timeout = 0").fetchall()
            try:
                is_busy = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            finally:
                db.execute(f"PRAGMA busy_timeout = {connections.BUSY_S * 1000}").fetchall()
            return not is_busy

        deadline = time.monotonic() + patience_s
        while not self.run(attempt):
            if time.monotonic() >= deadline:
                return False
            time.sleep(_CHECKPOINT_POLL_S)
        return True

    def _detach(self) -> sqlite3.Connection | None:
        """The readers close first, since only a writer that closes last removes the write-ahead log."""
        if self._file:
            self._file.readers.stop()
        connection = self._connection
        self._connection = None
        return connection

    def _use(self, work: Work[T], task: Task, *, writing: bool) -> T:
        try:
            return self._use_file(self._file, work, task, writing) if self._file else self._use_memory(work)
        except (sqlite3.DatabaseError, OSError) as error:
            if error_name(error).startswith("SQLITE_READONLY"):
                self.close()  # the connection would stay read-only after the permissions are mended
            if reason := _why_not_saved(error):
                raise CannotSave(reason) from error
            raise

    def _use_memory(self, work: Work[T]) -> T:
        with self._lock:
            if not self._connection:
                self._connection = connections.in_memory()
                migrations.migrate(self._connection)
            return work(self._connection)

    def _use_file(self, file: _File, work: Work[T], task: Task, writing: bool) -> T:
        """If `work` meets damage, the file is repaired and `work` runs once more."""
        attempt = self._write_file if writing else self._read_file
        identity = file.identity()
        try:
            return attempt(file, work, task)
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
        with self._lock:
            self.close()
            try:
                with file.lock():
                    if file.identity() == identity:  # or else another thread or process has repaired it meanwhile
                        file.rebuild(None, is_damaged=True)
            except (sqlite3.DatabaseError, OSError) as error:
                if writing or not is_unwritable(error):
                    raise
                self._open_read_only(file, task, is_damaged=True)
        return attempt(file, work, task)

    def _write_file(self, file: _File, work: Work[T], task: Task) -> T:
        with self._lock, file.lock():
            return work(self._writer(file, task))

    def _read_file(self, file: _File, work: Work[T], task: Task) -> T:
        if not file.readers.serves(file.identity()):
            with self._lock:
                connection = self._opened(file, task)
                if self._is_read_only:
                    return work(connection)
        with file.readers.lent() as reader:
            return work(reader)

    def _is_current(self, file: _File) -> bool:
        return self._opened_at == (file.last_change() if self._is_read_only else file.identity())

    def _opened(self, file: _File, task: Task) -> sqlite3.Connection:
        """Return the writer's connection, or a read-only one if the disk cannot be written."""
        if self._connection and self._is_current(file):
            return self._connection
        try:
            with file.lock():
                return self._writer(file, task)
        except (sqlite3.DatabaseError, OSError) as error:
            if not is_unwritable(error):
                raise
        return self._open_read_only(file, task, is_damaged=False)

    def _open_read_only(self, file: _File, task: Task, *, is_damaged: bool) -> sqlite3.Connection:
        self.close()
        self._opened_at = file.last_change()
        self._is_read_only = True
        self._connection = file.open_read_only(task, is_damaged=is_damaged)
        return self._connection

    def _writer(self, file: _File, task: Task) -> sqlite3.Connection:
        if self._connection and not self._is_read_only:
            if self._is_current(file):
                return self._connection
            if file.identity():
                self.close()
            else:
                file.rebuild(self._detach())
        connection = file.open(task)
        self.close()  # a read-only connection has served until now
        self._connection = connection
        self._is_read_only = False
        self._opened_at = file.identity()
        file.readers.start(self._opened_at)
        return connection


def _why_not_saved(error: Exception) -> str:
    name = error_name(error)
    if isinstance(error, Timeout) or name.startswith("SQLITE_BUSY"):
        return tr("Another program holds the chats' database locked. Close it and try again.")
    if is_disk_full(error) or name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
        return tr("The disk is full or cannot be written, so the chat is not saved. Free some space.")
    if is_unwritable(error):
        return tr("The chats' database cannot be opened for writing. Check its folder's permissions.")
    return ""
