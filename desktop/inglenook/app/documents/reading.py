"""Reading files in a child: a malformed one can take any amount of time, and parsing would starve the window."""

import json
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from inglenook.app.documents.scan_indexing import index_scans, put_with_scans, tables_of
from inglenook.app.documents.scans import Scans
from inglenook.base.child import Child, ChildFailed
from inglenook.base.errors import UserError
from inglenook.base.i18n import joined, tr
from inglenook.base.tasks import Stage, Task
from inglenook.base.text import well_formed
from inglenook.base.units import GIB
from inglenook.conversation.parts import Attachment, FilePart, ImagePart, Passage
from inglenook.documents import extract, images, turned_page
from inglenook.documents.cited_page import CitedPage, NeedsOcr, find_cited_page
from inglenook.documents.document import Document
from inglenook.documents.index.walk import (
    MISSING_FOLDER,
    FoundFile,
    Walk,
    is_inside,
    name_within,
    unplugged,
    unreadable,
)
from inglenook.documents.ocr.worker import Scan

if TYPE_CHECKING:
    from inglenook.documents.index.store import Index

R = TypeVar("R")
READING_TIMEOUT_S = 120
_COMMIT_EVERY_S = 1.0


def new_child() -> Child:
    return Child(READING_TIMEOUT_S, max_bytes=2 * GIB)


def read_in[R](child: Child, task: Task, read: Callable[..., R], path: Path, *arguments: object) -> R:
    try:
        return child.call(task, read, path, *arguments)
    except ChildFailed as cause:
        name = well_formed(path.name)
        raise UserError(
            tr(
                "{file} could not be read ({cause}). Save it as plain text, or a picture as PNG.",
                file=name,
                cause=cause,
            )
        ) from None


def attach(path: Path, task: Task, *, encoding: str = "", sees: bool = False) -> tuple[Attachment, ...]:
    with new_child() as child:
        return read_in(child, task, extract.read_attachment, path, encoding, sees)


def attach_data(name: str, content: str | bytes, task: Task) -> tuple[Attachment, ...]:
    if isinstance(content, str):
        return (extract.pasted(content, well_formed(name)),)
    with new_child() as child:
        return read_in(child, task, extract.read_data, Path(name), content)


def read_image_in(child: Child, task: Task, data: bytes, name: str) -> ImagePart:
    return child.call(task, images.read_image, data, well_formed(name))


def read(path: Path, task: Task, encoding: str = "") -> Document:
    with new_child() as child:
        return read_in(child, task, extract.read_document, path, encoding)


def read_download(child: Child, task: Task, address: str, data: bytes, media_type: str, charset: str) -> FilePart:
    try:
        return child.call(task, extract.read_download, address, data, media_type, charset)
    except ChildFailed as cause:
        raise UserError(tr("The page could not be read ({cause}). Try another.", cause=cause)) from None


class CitedFile:
    """The file that a passage came from, as it is now. One child reads it for all the pages that are turned."""

    def __init__(self, passage: Passage, known_folders: Sequence[str], scans: Scans) -> None:
        self._passage = passage
        self._scans = scans
        self.is_scan = False  # known once the cited page has been found
        self._path = Path(passage.path)
        self._is_known_place = any(map(self._path.is_relative_to, known_folders))
        self._is_found = False
        self._child = new_child()
        self._lock = threading.Lock()  # guards the child, which takes one call at a time

    def _read(self, task: Task, read: Callable[..., R], *arguments: object) -> R:
        with self._lock:
            task.check()
            return read_in(self._child, task, read, self._path, *arguments)

    def cited_page(self, task: Task) -> CitedPage:
        try:
            page = self._read(task, find_cited_page, self._passage, self._is_known_place)
        except NeedsOcr:
            self.is_scan = True
            scan = Scan(self._path, self._passage.name, self._passage.page or 1)
            lines = self._scans.read_page(scan, task, is_awaited=True).lines
            page = self._read(task, find_cited_page, self._passage, self._is_known_place, lines)
        self._is_found = True
        return page

    def page_count(self, task: Task) -> int:
        assert self._is_found  # `find_cited_page` decides whether the path may be touched at all
        return self._read(task, turned_page.page_count, self._passage.name)

    def page_at(self, number: int, task: Task) -> CitedPage:
        assert self._is_found
        return self._read(task, turned_page.page_at, self._passage.name, number)

    def close(self) -> None:
        """It waits for a call that is under way, so cancel that first."""
        with self._lock:
            self._child.close()


def _index_file(index: "Index", entry: FoundFile, name: str, child: Child, task: Task) -> None:
    path = Path(entry.path)
    if not entry.problem:
        try:
            document = read_in(child, task, extract.read_document, path)
            if document.scans:
                return put_with_scans(index, entry, name, document)
            if document.has_text:
                return index.put(entry, name, document)
            entry = replace(entry, problem=joined(" ", document.left_out))
        except UserError as error:
            entry = replace(entry, problem=str(error))
        except OSError as error:
            entry = FoundFile(entry.path, "", unreadable(error))
    return index.put(entry, name)


def unplugged_folders(index: "Index") -> list[str]:
    """Return the folders whose files were out of reach at the last update, and were kept in the index."""
    return list(_fact(index, "unplugged"))


def _fact(index: "Index", name: str) -> dict[str, str]:
    from inglenook.documents.index.store import odd_values_are_damage

    with odd_values_are_damage():
        return dict(json.loads(index.fact(name) or "{}"))


def _set_fact(index: "Index", name: str, value: dict[str, str]) -> None:
    if _fact(index, name) != value:  # or every scan would make a new revision, whose vectors are loaded again
        index.set_fact(name, json.dumps(value))


def _find_changes(index: "Index", folders: Sequence[str], own_folder: Path, task: Task) -> list[FoundFile]:
    """Take out the files that have gone, and return those that are new or changed. An unplugged disk's files stay."""
    stamps = index.stamps()
    walk = Walk(folders, own_folder)
    found = {entry.path: entry for entry in walk.entries(task)}
    # A folder's identity may never have been noted, though it is missing or the index has files of it.
    doubtful = (one for one in folders if one in found or any(is_inside(path, one) for path in stamps))
    away = unplugged(dict.fromkeys(doubtful, "") | _fact(index, "volumes"), folders)
    for folder in away:
        found = {path: entry for path, entry in found.items() if not is_inside(path, folder)}
        found[folder] = FoundFile(folder, "unplugged", found[folder].problem if folder in found else MISSING_FOLDER)
    _set_fact(index, "volumes", walk.volumes | away)
    _set_fact(index, "unplugged", away)
    for path, name in index.names().items():
        task.check()
        if path not in found and not any(is_inside(path, folder) for folder in away):
            index.remove(path)
        elif name != (right_name := name_within(path, folders)):
            index.rename(path, right_name)
    return [entry for path, entry in found.items() if not entry.stamp or stamps.get(path) != entry.stamp]


def index_folders(
    index: "Index", folders: Sequence[str], own_folder: Path, task: Task, before_file: Callable[[Task], None]
) -> None:
    """Bring the passages and their words up to date. Work is committed as it goes, so a kill loses a second of it."""
    task.report(Stage.FINDING_CHANGES)
    changed = _find_changes(index, folders, own_folder, task)
    index.commit()
    committed_at = time.monotonic()
    with new_child() as child:
        for done, entry in enumerate(changed):
            task.report(Stage.READING_FILES, done, len(changed))
            before_file(task)
            _index_file(index, entry, name_within(entry.path, folders), child, task)
            if time.monotonic() - committed_at > _COMMIT_EVERY_S:
                index.commit()
                committed_at = time.monotonic()
    # The files of a disk that went just now were taken for unreadable. They should not have to be embedded again.
    if unplugged(_fact(index, "volumes"), folders).keys() <= _fact(index, "unplugged").keys():
        index.drop_unused_vectors()
    tables_of(index).drop_unused()
    index.purge_removed_words()
    index.commit()


def index_unread_scans(index: "Index", scans: Scans, task: Task, *, is_awaited: bool) -> bool:
    """False if there were none."""
    with new_child() as child:
        read = partial(read_in, child, task, extract.read_document)
        return index_scans(index, scans, read, task, is_awaited=is_awaited)
