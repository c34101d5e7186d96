"""Opening SQLite files, transactions, and what SQLite's errors mean."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from inglenook.base.paths import PRIVATE_FILE

BUSY_S = 30
_SIDE_FILES = ("-wal", "-shm", "-journal")
_VFS_WITHOUT_LOCKS = "win32-none" if os.name == "nt" else "unix-none"


class Damaged(sqlite3.DatabaseError):
    """Damage that SQLite does not notice itself, such as a changed byte in a row or in a column's name."""


class _Connection(sqlite3.Connection):
    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        try:
            return super().execute(sql, parameters)
        except UnicodeDecodeError as error:  # a column's name, or an error that quotes the schema, is garbled
            raise Damaged(str(error)) from error


def error_name(error: BaseException) -> str:
    return getattr(error, "sqlite_errorname", "")


def is_damage(error: BaseException) -> bool:
    if isinstance(error, Damaged) or error_name(error).startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return True
    return str(error).startswith("invalid fts5 file format")  # FTS5 gives this no code of its own


def is_unwritable(error: BaseException) -> bool:
    """Whether the cause is a full disk or a lack of permission."""
    causes = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN")
    return isinstance(error, OSError) or error_name(error).startswith(causes)


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def side_files(database: Path) -> list[Path]:
    return [database.with_name(database.name + ending) for ending in _SIDE_FILES]


def remove(database: Path) -> None:
    for file in (database, *side_files(database)):
        file.unlink(missing_ok=True)


def create_private(database: Path) -> None:
    """Make an empty file if there is none. SQLite gives its side files the same permissions."""
    with suppress(FileExistsError):
        database.touch(PRIVATE_FILE, exist_ok=False)


def _connect(address: str, *pragmas: str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        address, timeout=BUSY_S, isolation_level=None, check_same_thread=False, factory=_Connection, uri=True
    )
    connection.row_factory = sqlite3.Row
    connection.text_factory = lambda raw: raw.decode(errors="replace")  # one bad byte must not hide a whole chat
    try:
        # A reader needs secure_delete too: without it, the backup that it writes has stray copies of rows in its pages.
        for pragma in (*pragmas, "secure_delete = ON", "temp_store = MEMORY", "user_version"):
            connection.execute(f"PRAGMA {pragma}").fetchall()
    except BaseException:
        connection.close()
        raise
    return connection


def in_memory() -> sqlite3.Connection:
    return _connect(":memory:")


def for_writing(database: Path) -> sqlite3.Connection:
    return _connect(f"{database.absolute().as_uri()}?mode=rw", "synchronous = FULL")


def beside_writer(database: Path) -> sqlite3.Connection:
    """Open for reading a database that this process has open for writing."""
    return _connect(f"{database.absolute().as_uri()}?mode=ro")


def for_reading(database: Path, *pragmas: str) -> sqlite3.Connection:
    """Open a database without changing it, even on a full or read-only disk."""
    address = f"{database.absolute().as_uri()}?mode=ro"
    try:
        return _connect(address, *pragmas)
    except sqlite3.OperationalError as error:
        if not is_unwritable(error):
            raise
    # A reader of a WAL database makes a shared index file beside it: https://www.sqlite.org/wal.html#readonly
    if size_of(side_files(database)[0]):
        # In exclusive mode that index is kept in memory: https://www.sqlite.org/wal.html#noshm
        return _connect(f"{address}&vfs={_VFS_WITHOUT_LOCKS}", "locking_mode = EXCLUSIVE", *pragmas)
    return _connect(f"{address}&immutable=1", *pragmas)


@contextmanager
def transaction(connection: sqlite3.Connection, mode: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
    connection.execute(f"BEGIN {mode}")
    try:
        yield connection
        connection.execute("COMMIT")
    finally:
        if connection.in_transaction:
            connection.execute("ROLLBACK")
