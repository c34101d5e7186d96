"""A new database from whatever is left of a damaged or missing one, and from its backups."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from inglenook.base.errors import UserError
from inglenook.base.i18n import joined, tr, tr_plural
from inglenook.base.json_files import damaged_name, keep_copy, write_json
from inglenook.chats import blobs, connections, migrations, rows
from inglenook.chats.tree import Chat

_TABLES = ("projects", "chats", "messages", "blobs", "memories")
_ID_BLOCKS = {"chats": 100, "messages": 10_000}
_IDS_TRIED_PAST_DAMAGE = 100_000
_MAX_IDS_TRIED = 2_000_000
_BAD_ROW = (ValueError, TypeError, OverflowError, UserError, connections.Damaged, sqlite3.IntegrityError)


class IdReserve:
    """A file with an upper bound on the ids given out so far.

    A backup knows nothing of later chats, whose ids a window or a script may still hold. So a database that
    replaces another starts above this bound, and no id ever comes to mean another chat.
    """

    def __init__(self, database: Path) -> None:
        self._path = database.with_name(f".{database.name}.ids")
        self._known: dict[str, int] = {}

    def read(self) -> dict[str, int]:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=dict[str, int])
        except (OSError, msgspec.DecodeError):
            return {}

    def cover(self, db: sqlite3.Connection) -> None:
        """Raise the bound if the database has passed it. It rises in blocks, so the file is rarely written."""
        used = _last_ids(db)
        if all(last <= self._known.get(table, 0) for table, last in used.items()):
            return
        bounds = self.read()
        passed = {table: last + _ID_BLOCKS[table] for table, last in used.items() if last > bounds.get(table, 0)}
        with suppress(OSError):
            if passed:
                write_json(self._path, bounds | passed)
            self._known = bounds | passed


def _last_ids(db: sqlite3.Connection) -> dict[str, int]:
    return {name: last for name, last in db.execute("SELECT name, seq FROM sqlite_sequence") if name in _ID_BLOCKS}


def start_ids_above(db: sqlite3.Connection, bounds: dict[str, int]) -> None:
    used = _last_ids(db)
    for table, bound in bounds.items():
        if bound > used.get(table, 0):
            db.execute("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
            db.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, bound))


@dataclass(frozen=True)
class Recovered:
    chats: int
    messages: int
    messages_from_backups: int

    @property
    def summary(self) -> str:
        from_backups = self.messages_from_backups
        sentences = (
            tr_plural("{count} chat was recovered.", "{count} chats were recovered.", self.chats),
            tr_plural("{count} message was recovered.", "{count} messages were recovered.", self.messages),
            tr_plural("{count} of those came from a backup.", "{count} of those came from backups.", from_backups),
        )
        return joined(" ", sentences)


def open_damaged(path: Path) -> sqlite3.Connection | None:
    try:
        # This setting lets SQLite read a file that is shorter than its header says.
        return connections.for_reading(path, "writable_schema = ON")
    except sqlite3.DatabaseError:
        return None


def _readable_rows(source: sqlite3.Connection, table: str) -> Iterator[tuple[object, ...]]:
    last = 0
    try:
        for row in source.execute(f"SELECT rowid, * FROM {table} ORDER BY rowid"):
            last = row[0]
            yield row[1:]
    except sqlite3.DatabaseError as error:
        if not connections.error_name(error).startswith("SQLITE_CORRUPT"):
            return
        # A scan stops at the first bad page. Asking for each id in turn gets past it.
        highest = last + _IDS_TRIED_PAST_DAMAGE
        with suppress(sqlite3.DatabaseError, KeyError):
            highest = min(_last_ids(source)[table], last + _MAX_IDS_TRIED)
        for row_id in range(last + 1, highest + 1):
            with suppress(sqlite3.DatabaseError):
                yield from map(tuple, source.execute(f"SELECT * FROM {table} WHERE rowid = ?", (row_id,)).fetchall())


def _salvage(source: sqlite3.Connection) -> sqlite3.Connection:
    """Copy the readable rows into a sound database of the source's own format, and upgrade that."""
    salvaged = connections.in_memory()
    version = migrations.CURRENT
    with suppress(sqlite3.DatabaseError, migrations.NewerFormat):
        version = max(1, migrations.version_of(source))
    migrations.migrate(salvaged, up_to=version)
    with connections.transaction(salvaged):
        with suppress(sqlite3.DatabaseError, TypeError):
            start_ids_above(salvaged, _last_ids(source))
        for table in _TABLES:
            for row in _readable_rows(source, table):
                with suppress(sqlite3.DatabaseError):
                    salvaged.execute(f"INSERT INTO {table} VALUES ({', '.join('?' for _ in row)})", row)
    migrations.migrate(salvaged)
    return salvaged


def _is_taken(db: sqlite3.Connection, table: str, row_id: int) -> bool:
    return bool(db.execute(f"SELECT 1 FROM {table} WHERE id = ?", (row_id,)).fetchone())


def _merge_projects(source: sqlite3.Connection, new: sqlite3.Connection) -> None:
    for row in source.execute("SELECT * FROM projects").fetchall():
        with suppress(*_BAD_ROW):
            rows.add_project(new, rows.to_project(row))
    source.execute("DELETE FROM projects")  # or a garbled project would make its chats unreadable


def _merge_chats(source: sqlite3.Connection, new: sqlite3.Connection) -> dict[int, int]:
    """Return the new id of each chat. It changes only if a chat from another source has the same one."""
    ids = {}
    for row in source.execute("SELECT * FROM chats"):
        with suppress(*_BAD_ROW):
            rows.to_chat(source, row)
            if same := new.execute("SELECT id FROM chats WHERE uid = ?", (row["uid"],)).fetchone():
                ids[row["id"]] = same["id"]
            else:
                wanted = None if _is_taken(new, "chats", row["id"]) else row["id"]
                ids[row["id"]] = rows.insert(new, "chats", dict(row) | {"id": wanted})
    return ids


def _merge(source: sqlite3.Connection, new: sqlite3.Connection) -> int:
    """Add what is still lacking, and return the number of messages among it."""
    start_ids_above(new, _last_ids(source))
    _merge_projects(source, new)
    for row in source.execute("SELECT * FROM memories"):
        with suppress(*_BAD_ROW):
            rows.add_memory(new, rows.to_memory(row))
    chat_ids = _merge_chats(source, new)
    new.executemany("INSERT OR IGNORE INTO blobs VALUES (?, ?)", source.execute("SELECT * FROM blobs"))
    message_ids: dict[int, int] = {}
    added = 0
    for row in source.execute("SELECT * FROM messages ORDER BY id"):
        chat_id = chat_ids.get(row["chat_id"], row["chat_id"])
        query = "SELECT id FROM messages WHERE chat_id = ? AND uid = ?"
        if same := new.execute(query, (chat_id, row["uid"])).fetchone():
            message_ids[row["id"]] = same["id"]
            continue
        with suppress(*_BAD_ROW):
            rows.to_message(source, row)
            parent_id = message_ids.get(row["parent_id"], row["parent_id"])
            keeps_id = (parent_id or 0) < row["id"] and not _is_taken(new, "messages", row["id"])
            links = {"id": row["id"] if keeps_id else None, "chat_id": int(chat_id), "parent_id": parent_id}
            message_ids[row["id"]] = rows.insert(new, "messages", dict(row) | links)
            added += 1
    return added


def _mend(new: sqlite3.Connection) -> None:
    """Give each message a chat and a parent, each chat a selected leaf, and each file its users."""
    lost = new.execute("SELECT DISTINCT chat_id FROM messages WHERE chat_id NOT IN (SELECT id FROM chats)").fetchall()
    for (chat_id,) in lost:
        rows.insert(new, "chats", rows.chat_columns(Chat("Recovered chat")) | {"id": chat_id})
    new.execute(
        """UPDATE messages SET parent_id =
            (SELECT max(id) FROM messages AS older WHERE older.chat_id = messages.chat_id AND older.id < messages.id)
        WHERE parent_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM messages AS parent
            WHERE parent.id = messages.parent_id AND parent.id < messages.id AND parent.chat_id = messages.chat_id)"""
    )
    # A chat's row may be from a backup that is older than its messages. Then it shows the newest.
    new.execute(
        """UPDATE chats SET leaf_id = (SELECT max(id) FROM messages WHERE chat_id = chats.id)
        WHERE NOT EXISTS (SELECT 1 FROM messages WHERE id = leaf_id AND chat_id = chats.id)
        OR EXISTS (SELECT 1 FROM messages WHERE chat_id = chats.id AND (parent_id = leaf_id OR created > updated))"""
    )
    new.execute(
        """INSERT OR IGNORE INTO blob_uses SELECT chat_id, json_extract(part.value, '$.blob')
        FROM messages, json_each(parts) AS part WHERE json_extract(part.value, '$.blob') IS NOT NULL"""
    )
    new.execute(
        """INSERT OR IGNORE INTO blob_uses SELECT chats.id, json_extract(image.value, '$.blob')
        FROM chats, json_each(draft, '$.images') AS image WHERE json_extract(image.value, '$.blob') IS NOT NULL"""
    )
    blobs.erase_unused(new)
    new.execute("UPDATE chats SET project = '' WHERE project NOT IN (SELECT uid FROM projects)")


def gather(
    new: sqlite3.Connection, damaged: sqlite3.Connection | None, backups: Iterable[Path], id_bounds: dict[str, int]
) -> Recovered:
    """Fill an empty database. Where sources disagree, the damaged database wins, and then the newest backup."""

    def merge(source: sqlite3.Connection) -> int:
        with closing(_salvage(source)) as salvaged:
            return _merge(salvaged, new)

    migrations.migrate(new)
    with connections.transaction(new):
        start_ids_above(new, id_bounds)
        from_damaged = merge(damaged) if damaged else 0
        from_backups = 0
        for path in backups:
            if backup := open_damaged(path):
                with closing(backup):
                    from_backups += merge(backup)
        _mend(new)
        rows.rebuild_index(new)
    chats = new.execute("SELECT count(*) FROM chats").fetchone()[0]
    return Recovered(chats, from_damaged + from_backups, from_backups)


def put_in_place(rebuilt: Path, database: Path) -> Path | None:
    """Replace the database, and return the name that the old file is kept under, unless it was empty."""
    kept = damaged_name(database)
    try:
        with suppress(FileNotFoundError):
            database.rename(kept)
    except PermissionError:
        return _overwrite(rebuilt, database)
    for file, kept_file in zip(connections.side_files(database), connections.side_files(kept), strict=True):
        with suppress(FileNotFoundError):
            file.rename(kept_file)
    rebuilt.rename(database)
    if connections.size_of(kept) or connections.size_of(connections.side_files(kept)[0]):
        return kept
    connections.remove(kept)
    return None


def _overwrite(rebuilt: Path, database: Path) -> Path:
    """Windows cannot rename a file that another process has open, but SQLite can write over all of its pages."""
    kept = keep_copy(database)
    with suppress(FileNotFoundError):
        keep_copy(connections.side_files(database)[0]).replace(connections.side_files(kept)[0])
    try:
        with closing(connections.for_reading(rebuilt)) as source, closing(connections.for_writing(database)) as target:
            source.backup(target)
    except sqlite3.DatabaseError:
        connections.remove(kept)
        raise UserError(
            tr(
                "The chats' database is damaged, and cannot be repaired while another program has it open. "
                "Close every Inglenook window and command, and start again."
            )
        ) from None
    return kept
