"""Putting a collection's scans into its index. Each page is committed as it is read, so none is read twice."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from inglenook.app.documents.scans import Scans, stamp_of
from inglenook.base.errors import UserError
from inglenook.base.i18n import joined, tr
from inglenook.base.tasks import Stage, Task
from inglenook.documents.document import Document
from inglenook.documents.index.walk import FoundFile
from inglenook.documents.ocr.results import ScannedPage, with_scans_read
from inglenook.documents.ocr.worker import Scan

if TYPE_CHECKING:  # the index needs numpy, which is slow to import
    from inglenook.documents.index.scans import ScanTables, UnreadFile
    from inglenook.documents.index.store import Index

_INDEXED_EVERY = 10  # pages of a long scan, so that it can be searched while the rest is read


def tables_of(index: "Index") -> "ScanTables":
    from inglenook.documents.index.scans import ScanTables

    return ScanTables(index)


def count_unread_pages(index: "Index") -> int:
    return sum(file.pages for file in tables_of(index).unread_files())


def put_with_scans(index: "Index", entry: FoundFile, name: str, document: Document) -> None:
    """Index a file with those of its scans that have been read, as all have if it was only moved or copied."""
    tables = tables_of(index)
    pages = tables.pages_of(document.digest)
    has_text = document.has_text or any(page.has_legible_text for page in pages.values())
    document = with_scans_read(document, pages)
    tables.note_file(entry, document.digest, len(document.scans))
    if has_text or document.scans:
        index.put(entry, name, document)
    else:
        index.put(replace(entry, problem=joined(" ", document.left_out) or tr("It has no text in it.")), name)


def _read_file(
    index: "Index", file: "UnreadFile", document: Document, read_page: Callable[[Scan], ScannedPage]
) -> None:
    path, tables = Path(file.entry.path), tables_of(index)
    stamp = stamp_of(path)
    known = tables.pages_of(file.digest)
    for count, number in enumerate((one for one in document.scans if one not in known), 1):
        page = read_page(Scan(path, file.name, number))
        if stamp_of(path) != stamp:
            return
        tables.put_page(file.digest, number, page)
        if count % _INDEXED_EVERY == 0:
            put_with_scans(index, file.entry, file.name, document)
        index.commit()
    put_with_scans(index, file.entry, file.name, document)


def index_scans(
    index: "Index", scans: Scans, read: Callable[[Path], Document], task: Task, *, is_awaited: bool
) -> bool:
    """`read` gives a file's text without its scans. False if there was nothing to do."""
    tables = tables_of(index)
    if not (files := tables.unread_files()):
        return False
    total, done = sum(file.pages for file in files), 0

    def read_page(scan: Scan) -> ScannedPage:
        nonlocal done
        task.report(Stage.READING_SCANS, done, total)
        done += 1
        return scans.read_page(scan, task, is_awaited=is_awaited)

    for file in files:
        # A file that has gone or changed is left to the next look at the folders.
        try:
            document = read(Path(file.entry.path))
        except (OSError, UserError):
            continue
        if document.digest == file.digest:
            with suppress(OSError):
                _read_file(index, file, document, read_page)
        index.commit()
    tables.drop_unused()
    index.purge_removed_words()
    index.commit()
    return True
