"""What OCR has read of a collection's scans. It is in the index's database, and so is erased with the files' text."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from inglenook.documents.index.store import Index, odd_values_are_damage
from inglenook.documents.index.walk import FoundFile
from inglenook.documents.ocr.results import ScannedPage

_SCHEMA = (
    # `earlier` is the digest that the file had before it changed. Its pages are kept until the file is read again.
    """CREATE TABLE IF NOT EXISTS scanned_files (
        path BLOB PRIMARY KEY, stamp TEXT, digest TEXT, earlier TEXT, unread INTEGER)""",
    "CREATE TABLE IF NOT EXISTS scanned_pages (digest TEXT, number INTEGER, key TEXT, PRIMARY KEY (digest, number))",
    "CREATE TABLE IF NOT EXISTS recognised (key TEXT PRIMARY KEY, page BLOB)",
)
_UNUSED = (
    "scanned_files WHERE (path, stamp) NOT IN (SELECT path, stamp FROM files)",
    """scanned_pages WHERE digest NOT IN (
        SELECT digest FROM scanned_files UNION SELECT earlier FROM scanned_files WHERE unread)""",
    "recognised WHERE key NOT IN (SELECT key FROM scanned_pages)",
)


@dataclass(frozen=True)
class UnreadFile:
    entry: FoundFile
    name: str
    digest: str
    pages: int  # how many are not yet in the index


class ScanTables:
    """The tables are made for the first scan, so reading them writes nothing."""

    def __init__(self, index: Index) -> None:
        self._db = index.db

    @property
    def _exist(self) -> bool:
        return bool(self._db.execute("SELECT 1 FROM sqlite_master WHERE name = 'recognised'").fetchone())

    def note_file(self, entry: FoundFile, digest: str, unread: int) -> None:
        for statement in _SCHEMA:
            self._db.execute(statement)
        self._db.execute(
            """INSERT INTO scanned_files VALUES (?, ?, ?, '', ?) ON CONFLICT DO UPDATE
            SET stamp = excluded.stamp, digest = excluded.digest, unread = excluded.unread,
                earlier = iif(digest = excluded.digest OR (unread AND earlier != ''), earlier, digest)""",
            (os.fsencode(entry.path), entry.stamp, digest, unread),
        )

    @odd_values_are_damage()
    def unread_files(self) -> list[UnreadFile]:
        """The shortest come first, so that the most files can be found soonest."""
        query = """SELECT path, stamp, name, digest, unread FROM scanned_files JOIN files USING (path, stamp)
            WHERE unread ORDER BY unread, path"""
        rows = self._db.execute(query) if self._exist else ()
        return [
            UnreadFile(FoundFile(os.fsdecode(path), stamp), name, digest, int(unread))
            for path, stamp, name, digest, unread in rows
        ]

    def put_page(self, digest: str, number: int, page: ScannedPage) -> None:
        self._db.execute("INSERT OR REPLACE INTO scanned_pages VALUES (?, ?, ?)", (digest, number, page.key))
        self._db.execute("INSERT OR REPLACE INTO recognised VALUES (?, ?)", (page.key, msgspec.json.encode(page)))

    @odd_values_are_damage()
    def pages_of(self, digest: str) -> Mapping[int, ScannedPage]:
        query = "SELECT number, page FROM scanned_pages JOIN recognised USING (key) WHERE digest = ?"
        rows = self._db.execute(query, (digest,)) if self._exist else ()
        return {number: _decoded(page) for number, page in rows}

    @odd_values_are_damage()
    def page_with(self, key: str) -> ScannedPage | None:
        row = self._exist and self._db.execute("SELECT page FROM recognised WHERE key = ?", (key,)).fetchone()
        return _decoded(row[0]) if row else None

    def drop_unused(self) -> None:
        for rows in _UNUSED if self._exist else ():
            if self._db.execute(f"SELECT 1 FROM {rows}").fetchone():  # any DELETE makes a new revision of the index
                self._db.execute(f"DELETE FROM {rows}")


def _decoded(page: bytes) -> ScannedPage:
    try:
        return msgspec.json.decode(page, type=ScannedPage)
    except msgspec.DecodeError:
        raise ValueError from None
