"""The database's format, as the steps that lead to it. `PRAGMA user_version` counts the steps applied.

The same steps upgrade the chats, their backups, and the rows that recovery finds. A released step never changes,
so a step uses none of the code that reads and writes today's format.
"""

import functools
import hashlib
import sqlite3
from collections.abc import Callable
from contextlib import closing

import msgspec

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Stage, Task
from inglenook.chats.connections import Damaged, in_memory, transaction

_BATCH_ROWS = 1000


class NewerFormat(UserError):
    def __init__(self) -> None:
        super().__init__(
            tr(
                "The chats' database was written by a newer Inglenook, and this one has left it untouched. "
                "Update Inglenook."
            )
        )


def create_tables(db: sqlite3.Connection, _task: Task) -> None:
    db.execute(
        """CREATE TABLE chats (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            uid TEXT NOT NULL UNIQUE,
            title TEXT NOT NULL,
            model TEXT NOT NULL,
            options TEXT NOT NULL,
            draft TEXT NOT NULL,
            pinned INTEGER NOT NULL,
            created REAL NOT NULL,
            updated REAL NOT NULL,
            leaf_id INTEGER,
            deleted REAL
        )"""
    )
    db.execute(
        """CREATE TABLE messages (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            chat_id INTEGER NOT NULL,
            parent_id INTEGER,
            uid TEXT NOT NULL,
            chosen REAL NOT NULL DEFAULT 0,
            role TEXT NOT NULL,
            status TEXT NOT NULL,
            model TEXT NOT NULL,
            created REAL NOT NULL,
            stats TEXT NOT NULL,
            content TEXT NOT NULL,
            reasoning TEXT NOT NULL,
            attachments TEXT NOT NULL,
            UNIQUE (chat_id, uid)
        )"""
    )
    # Its rowid is a message's id, or minus a chat's id for the title. chats/search.py makes its words.
    db.execute("CREATE VIRTUAL TABLE search USING fts5(words, tokenize=ascii, columnsize=0, prefix='1 2')")


class _Attachment(msgspec.Struct):
    name: str
    text: str


def _attachments_in(column: str) -> list[_Attachment]:
    try:
        return msgspec.json.decode(column, type=list[_Attachment])
    except msgspec.DecodeError:
        return [_Attachment("Damaged attachments.txt", column)]


def _parts_column(db: sqlite3.Connection, chat_id: int, content: str, reasoning: str, attachments: str) -> str:
    parts = []
    for attachment in _attachments_in(attachments):
        data = attachment.text.encode()
        digest = hashlib.sha256(data).hexdigest()
        db.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?)", (digest, data))
        db.execute("INSERT OR IGNORE INTO blob_uses VALUES (?, ?)", (chat_id, digest))
        parts.append({"type": "file", "name": attachment.name, "blob": digest})
    if reasoning:
        parts.append({"type": "reasoning", "text": reasoning})
    if content:
        parts.append({"type": "text", "text": content})
    return msgspec.json.encode(parts).decode()


def split_messages_into_parts(db: sqlite3.Connection, task: Task) -> None:
    """One column of typed parts replaces three, and files move to a table where each is stored once."""
    db.execute("ALTER TABLE messages RENAME TO old_messages")
    db.execute(
        """CREATE TABLE messages (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            chat_id INTEGER NOT NULL,
            parent_id INTEGER,
            uid TEXT NOT NULL,
            chosen REAL NOT NULL DEFAULT 0,
            role TEXT NOT NULL,
            status TEXT NOT NULL,
            model TEXT NOT NULL,
            created REAL NOT NULL,
            stats TEXT NOT NULL,
            parts TEXT NOT NULL,
            UNIQUE (chat_id, uid)
        )"""
    )
    db.execute("CREATE TABLE blobs (hash TEXT NOT NULL UNIQUE, data BLOB NOT NULL)")
    db.execute("CREATE TABLE blob_uses (chat_id INTEGER NOT NULL, hash TEXT NOT NULL, UNIQUE (chat_id, hash))")
    db.execute("UPDATE sqlite_sequence SET name = 'messages' WHERE name = 'old_messages'")
    total = db.execute("SELECT count(*) FROM old_messages").fetchone()[0]
    next_batch = """SELECT id, chat_id, parent_id, uid, chosen, role, status, model, created, stats,
        CAST(content AS TEXT), CAST(reasoning AS TEXT), CAST(attachments AS TEXT)
        FROM old_messages ORDER BY id LIMIT ?"""
    done = 0
    while batch := db.execute(next_batch, (_BATCH_ROWS,)).fetchall():
        task.check()
        # Deleted first, so that the new rows reuse the pages and the file does not double.
        db.execute("DELETE FROM old_messages WHERE id <= ?", (batch[-1]["id"],))
        converted = [(*row[:-3], _parts_column(db, row["chat_id"], *row[-3:])) for row in batch]
        db.executemany("INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", converted)
        done += len(batch)
        task.report(Stage.UPGRADING_CHATS, done, total)
    db.execute("DROP TABLE old_messages")


def add_projects(db: sqlite3.Connection, _task: Task) -> None:
    """Chats can belong to a project and be archived, and single messages can be deleted."""
    db.execute(
        """CREATE TABLE projects (
            uid TEXT NOT NULL UNIQUE,
            name TEXT NOT NULL,
            instructions TEXT NOT NULL,
            model TEXT NOT NULL,
            documents TEXT NOT NULL,
            tools TEXT NOT NULL
        )"""
    )
    db.execute("ALTER TABLE chats ADD COLUMN project TEXT NOT NULL DEFAULT ''")  # a project's uid
    db.execute("ALTER TABLE chats ADD COLUMN archived INTEGER NOT NULL DEFAULT 0")
    db.execute(
        "CREATE TABLE removals (chat_uid TEXT NOT NULL, uid TEXT NOT NULL, made REAL NOT NULL, UNIQUE (chat_uid, uid))"
    )


def add_memories(db: sqlite3.Connection, _task: Task) -> None:
    """Facts are kept across chats, a message can be pinned or hold a summary, and a title knows its question."""
    db.execute(
        """CREATE TABLE memories (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            uid TEXT NOT NULL UNIQUE,
            text TEXT NOT NULL,
            project TEXT NOT NULL,
            created REAL NOT NULL
        )"""
    )
    db.execute("ALTER TABLE messages ADD COLUMN pinned INTEGER NOT NULL DEFAULT 0")
    db.execute("ALTER TABLE messages ADD COLUMN summary TEXT")
    db.execute("ALTER TABLE chats ADD COLUMN titled_after TEXT NOT NULL DEFAULT ''")


STEPS: tuple[Callable[[sqlite3.Connection, Task], None], ...] = (
    create_tables,
    split_messages_into_parts,
    add_projects,
    add_memories,
)
CURRENT = len(STEPS)


def version_of(db: sqlite3.Connection) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > CURRENT:
        raise NewerFormat
    return version


def has_projects(db: sqlite3.Connection) -> bool:
    return version_of(db) > STEPS.index(add_projects)


def has_memories(db: sqlite3.Connection) -> bool:
    """A format that has memories has summaries too."""
    return version_of(db) > STEPS.index(add_memories)


def migrate(db: sqlite3.Connection, task: Task | None = None, up_to: int = CURRENT) -> None:
    """Apply the missing steps in one transaction, so that a crash leaves the old format whole."""
    if version_of(db) >= up_to:
        return
    with transaction(db):
        for step in STEPS[version_of(db) : up_to]:
            step(db, task or Task())
        db.execute(f"PRAGMA user_version = {up_to}")


def _columns(db: sqlite3.Connection) -> frozenset[tuple[str, str]]:
    query = "SELECT own.name, info.name FROM sqlite_master AS own, pragma_table_info(own.name) AS info"
    return frozenset(map(tuple, db.execute(f"{query} WHERE own.type = 'table'")))


@functools.cache
def _columns_of_format(version: int) -> frozenset[tuple[str, str]]:
    with closing(in_memory()) as db:
        migrate(db, up_to=version)
        return _columns(db)


def check_columns(db: sqlite3.Connection) -> None:
    """Raise Damaged unless the database has every column of the format that it claims."""
    try:
        missing = _columns_of_format(version_of(db)) - _columns(db)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname != "SQLITE_ERROR":
            raise
        raise Damaged(str(error)) from error  # the search index cannot be opened
    if missing:
        raise Damaged(f"missing columns: {sorted(missing)}")
