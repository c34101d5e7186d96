"""An index's database: files, their passages, the words of those, and their vectors. It is only ever a cache."""

import hashlib
import os
import sqlite3
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.text import well_formed
from inglenook.conversation.parts import PageUnit, Passage
from inglenook.documents.document import Document
from inglenook.documents.index import words
from inglenook.documents.index.chunk import chunks_of
from inglenook.documents.index.walk import FoundFile

_VERSION = f"2 {words.VERSION}"  # raise the number when readers, passages or tables change
_FIRST_VERSION = f"1 {words.VERSION}"
_NO_FILES = "('hidden', 'programs', 'link', 'limit', 'unplugged')"  # the stamps of what is only remarked on
# Each file is to be read again. Until then it is searched as it was, so an unplugged disk loses nothing.
_FROM_FIRST_VERSION = (
    "ALTER TABLE files ADD last_page INTEGER",
    "ALTER TABLE files ADD characters INTEGER",
    "ALTER TABLE passages ADD line INTEGER",
    "ALTER TABLE passages ADD header TEXT DEFAULT ''",
    """UPDATE files SET (last_page, characters) = (
        SELECT ifnull(max(page), 0), ifnull(sum(length(text)), 0) FROM passages WHERE file_id = files.id)""",
    f"UPDATE files SET stamp = '' WHERE stamp NOT IN {_NO_FILES}",
    "DELETE FROM facts WHERE name = 'is_read'",
)
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS files (
    id INTEGER PRIMARY KEY, path BLOB UNIQUE, name TEXT, stamp TEXT, unit TEXT, problem TEXT, left_out TEXT,
    last_page INTEGER, characters INTEGER);
CREATE TABLE IF NOT EXISTS passages (
    id INTEGER PRIMARY KEY, file_id INTEGER, page INTEGER, digest INTEGER, line INTEGER, header TEXT, text TEXT);
CREATE INDEX IF NOT EXISTS passages_of_file ON passages (file_id);
CREATE INDEX IF NOT EXISTS passages_by_digest ON passages (digest);
-- By the digest of a passage's text, so that a file that is moved or edited keeps the vectors of what is unchanged.
CREATE TABLE IF NOT EXISTS vectors (digest INTEGER PRIMARY KEY, vector BLOB);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (name, text, content='', tokenize="{words.TOKENIZER}");
INSERT OR IGNORE INTO facts VALUES ('version', '{_VERSION}');
"""
_LACKS_VECTOR = "digest NOT IN (SELECT digest FROM vectors)"
# What SQLite says of a disk or a lock. Any other of its errors means that the file is not as it was written.
_NOT_DAMAGE = ("BUSY", "LOCKED", "FULL", "IOERR", "CANTOPEN", "PERM", "NOMEM", "PROTOCOL", "READONLY")


class StaleIndex(Exception):
    """The database is damaged, or another version made it. It is to be deleted and built again."""


@contextmanager
def odd_values_are_damage() -> Iterator[None]:
    """A changed byte can give a value another type or length, or lose a row. The error may quote it, so it goes."""
    try:
        yield
    except (TypeError, ValueError, LookupError, AttributeError):
        raise StaleIndex from None


def _is_damage(error: sqlite3.Error, path: Path) -> bool:
    name = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_")
    if name == "READONLY":  # it is also how SQLite takes a header with an unknown version
        return os.access(path, os.W_OK)
    return not name.startswith(_NOT_DAMAGE)


@dataclass(frozen=True)
class Remark:
    path: str
    reason: str


@dataclass(frozen=True)
class Contents:
    files: int = 0
    passages: int = 0
    unembedded: int = 0  # passages that have no vector
    skipped: tuple[Remark, ...] = ()
    partly_read: tuple[Remark, ...] = ()


class IndexedFile(msgspec.Struct, frozen=True):
    path: bytes
    name: str
    unit: PageUnit | None
    last_page: int
    characters: int
    problem: str
    left_out: str


@dataclass(frozen=True)
class Unembedded:
    id: int
    digest: int
    text: str


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def _checked(text: str, digest: int) -> str:
    if _digest(text) != digest:
        raise StaleIndex
    return text


def _text_words(header: str, text: str) -> str:
    """Were a table's header only in its first passage, that one would outrank the rows that a question names."""
    return words.index_words(f"{header}\n{text}" if header else text)


def _name_words(name: str) -> str:
    folders, slash, own = name.rpartition("/")
    return words.index_words(folders + slash + (own.rpartition(".")[0] or own))


class Index:
    """One thread uses it at a time. Nothing is kept before `commit`."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'words'").fetchone():
            db.executescript(f"BEGIN IMMEDIATE; {_SCHEMA} COMMIT;")
        if self.fact("version") == _FIRST_VERSION:
            self._upgrade()
        if self.fact("version") != _VERSION:
            raise StaleIndex

    def _upgrade(self) -> None:
        self.db.execute("BEGIN IMMEDIATE")
        if self.fact("version") == _FIRST_VERSION:  # another process may have been first
            for statement in _FROM_FIRST_VERSION:
                self.db.execute(statement)
            self.set_fact("version", _VERSION)
        self.commit()

    @classmethod
    def in_memory(cls) -> Self:
        return cls(sqlite3.connect(":memory:", check_same_thread=False))

    @classmethod
    @contextmanager
    def opened(cls, path: Path) -> Iterator[Self]:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(path, timeout=30)) as db:
                for pragma in ("journal_mode = WAL", "synchronous = NORMAL", "secure_delete = ON"):
                    db.execute(f"PRAGMA {pragma}")
                yield cls(db)
        except UnicodeDecodeError:  # an error of SQLite's that quotes a garbled schema
            raise StaleIndex from None
        except sqlite3.DatabaseError as error:  # its message may quote a passage
            if _is_damage(error, path):
                raise StaleIndex from None
            raise UserError(
                tr(
                    "The index cannot be used ({code}). Check that {folder} has free space.",
                    code=error.sqlite_errorname,
                    folder=path.parent,
                )
            ) from None

    def fact(self, name: str) -> str:
        row = self.db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return row[0] if row else ""

    def set_fact(self, name: str, value: str) -> None:
        self.db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, value))

    @property
    def revision(self) -> str:
        """It changes with every commit that changed anything."""
        return self.fact("revision")

    def commit(self) -> None:
        if self.db.in_transaction:
            self.set_fact("revision", uuid.uuid4().hex)
            self.db.commit()

    @odd_values_are_damage()
    def stamps(self) -> dict[str, str]:
        return {os.fsdecode(path): stamp for path, stamp in self.db.execute("SELECT path, stamp FROM files")}

    @odd_values_are_damage()
    def names(self) -> dict[str, str]:
        return {os.fsdecode(path): name for path, name in self.db.execute("SELECT path, name FROM files")}

    def _words_of(self, file_id: int) -> list[tuple[int, str]]:
        """Return each passage's id and its words, which FTS5 must be given again to delete them."""
        rows = self.db.execute("SELECT id, header, text, digest FROM passages WHERE file_id = ?", (file_id,))
        return [(number, _text_words(header, _checked(*rest))) for number, header, *rest in rows]

    @odd_values_are_damage()
    def rename(self, path: str, name: str) -> None:
        """Have a file found by another name, without reading it again."""
        file_id, old = self.db.execute("SELECT id, name FROM files WHERE path = ?", (os.fsencode(path),)).fetchone()
        for number, text in self._words_of(file_id):
            removal = "INSERT INTO words (words, rowid, name, text) VALUES ('delete', ?, ?, ?)"
            self.db.execute(removal, (number, _name_words(old), text))
            self.db.execute("INSERT INTO words (rowid, name, text) VALUES (?, ?, ?)", (number, _name_words(name), text))
        self.db.execute("UPDATE files SET name = ? WHERE id = ?", (name, file_id))
        self.set_fact("is_purged", "")

    @odd_values_are_damage()
    def remove(self, path: str) -> None:
        for file_id, name in self.db.execute(
            "SELECT id, name FROM files WHERE path = ?", (os.fsencode(path),)
        ).fetchall():
            passages = self._words_of(file_id)
            self.db.executemany(
                "INSERT INTO words (words, rowid, name, text) VALUES ('delete', ?, ?, ?)",
                [(number, _name_words(name), text) for number, text in passages],
            )
            self.db.execute("DELETE FROM passages WHERE file_id = ?", (file_id,))
            self.db.execute("DELETE FROM files WHERE id = ?", (file_id,))
            self.set_fact("has_orphans", "yes")
            if passages:
                self.set_fact("is_purged", "")

    def purge_removed_words(self) -> None:
        """FTS5 only marks words as deleted. Merging its segments is what takes them out of the file."""
        if not self.fact("is_purged"):
            self.db.execute("INSERT INTO words (words) VALUES ('optimize')")
            self.set_fact("is_purged", "yes")

    def put(self, entry: FoundFile, name: str, document: Document = Document(())) -> None:
        self.remove(entry.path)
        left_out = list(document.left_out)
        if document.guessed_encoding:
            left_out.append(tr("It is not Unicode, and was read as {encoding}.", encoding=document.guessed_encoding))
        size = len(document.pages) if document.unit else 0, sum(map(len, document.pages))
        file_id = self.db.execute(
            "INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
            (os.fsencode(entry.path), name, entry.stamp, document.unit, entry.problem, " ".join(left_out), *size),
        ).lastrowid
        name_words = _name_words(name)
        for number, page in enumerate(document.pages, 1):
            for text, line, header in chunks_of(page, name, document.unit):
                row_id = self.db.execute(
                    "INSERT INTO passages (file_id, page, digest, line, header, text) VALUES (?, ?, ?, ?, ?, ?)",
                    (file_id, number if document.unit else None, _digest(text), line, header, text),
                ).lastrowid
                values = row_id, name_words, _text_words(header, text)
                self.db.execute("INSERT INTO words (rowid, name, text) VALUES (?, ?, ?)", values)

    def drop_unused_vectors(self) -> None:
        if self.fact("has_orphans"):
            self.db.execute("DELETE FROM vectors WHERE digest NOT IN (SELECT digest FROM passages)")
            self.set_fact("has_orphans", "")

    def use_embedder(self, identity: str) -> None:
        """Two models' vectors cannot be compared."""
        if self.fact("embedder") != identity:
            self.db.execute("DELETE FROM vectors")
            self.set_fact("embedder", identity)

    def count_unembedded(self) -> int:
        return int(self.db.execute(f"SELECT count(*) FROM passages WHERE {_LACKS_VECTOR}").fetchone()[0])

    @odd_values_are_damage()
    def unembedded(self, after_id: int, limit: int) -> list[Unembedded]:
        query = f"SELECT id, digest, text FROM passages WHERE id > ? AND {_LACKS_VECTOR} ORDER BY id LIMIT ?"
        rows = self.db.execute(query, (after_id, limit))
        return [Unembedded(number, digest, _checked(text, digest)) for number, digest, text in rows]

    def put_vectors(self, vectors: Iterable[tuple[int, NDArray[np.float32]]]) -> None:
        """Eight bits a value take a quarter of the memory, and change a cosine by about 0.001."""
        scaled = ((digest, vector * (127 / max(float(abs(vector).max()), 1e-12))) for digest, vector in vectors)
        rows = ((digest, np.nan_to_num(vector).round().astype(np.int8).tobytes()) for digest, vector in scaled)
        self.db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)

    @odd_values_are_damage()
    def contents(self) -> Contents:
        def remarks(column: str) -> tuple[Remark, ...]:
            rows = self.db.execute(f"SELECT path, {column} FROM files WHERE {column} != '' ORDER BY path")
            return tuple(Remark(well_formed(os.fsdecode(path)), reason) for path, reason in rows)

        files = self.db.execute("SELECT count(*) FROM files WHERE problem = ''").fetchone()[0]
        passages = self.db.execute("SELECT count(*) FROM passages").fetchone()[0]
        return Contents(files, passages, self.count_unembedded(), remarks("problem"), remarks("left_out"))

    @odd_values_are_damage()
    def passages(self, ids: Sequence[int]) -> list[Passage]:
        query = """SELECT name, path, text, digest, page, unit, line, header
            FROM passages JOIN files ON files.id = file_id WHERE passages.id = ?"""
        rows = (self.db.execute(query, (number,)).fetchone() for number in ids)
        found = [
            Passage(name, well_formed(os.fsdecode(path)), _checked(text, digest), *place)
            for name, path, text, digest, *place in rows
        ]
        # They go into a chat, where a value of the wrong type would count as damage to the chats.
        return msgspec.convert(msgspec.to_builtins(found, builtin_types=(bytes,)), list[Passage])

    @odd_values_are_damage()
    def files(self) -> list[IndexedFile]:
        """List all that a folder's owner would call its files, even those that could not be read."""
        query = f"""SELECT path, name, unit, last_page, characters, problem, left_out FROM files
            WHERE stamp NOT IN {_NO_FILES} ORDER BY path"""
        cursor = self.db.execute(query)
        names = [column[0] for column in cursor.description]
        return msgspec.convert([dict(zip(names, row, strict=True)) for row in cursor], list[IndexedFile])

    def passages_of(self, path: bytes, limit: int) -> list[Passage]:
        """A limit of -1 is none."""
        query = "SELECT passages.id FROM passages JOIN files ON files.id = file_id WHERE path = ? ORDER BY passages.id"
        return self.passages([row[0] for row in self.db.execute(f"{query} LIMIT ?", (path, limit))])

    def first_passages(self, limit: int) -> list[Passage]:
        return self.passages(
            [row[0] for row in self.db.execute("SELECT id FROM passages ORDER BY id LIMIT ?", (limit,))]
        )
