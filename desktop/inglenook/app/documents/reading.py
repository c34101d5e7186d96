"""Reading files in a child: a malformed one can take any amount of time, and parsing would starve the window."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from inglenook.base.child import Child, ChildFailed
from inglenook.base.errors import UserError
from inglenook.base.i18n import joined, tr
from inglenook.base.tasks import Stage, Task
from inglenook.base.text import well_formed
from inglenook.base.units import GIB
from inglenook.conversation.parts import Attachment, Passage
from inglenook.documents import extract
from inglenook.documents.cited_page import CitedPage, find_cited_page
from inglenook.documents.document import Document
from inglenook.documents.index.walk import MISSING_FOLDER, FoundFile, unreadable, walk

if TYPE_CHECKING:
    from inglenook.documents.index.store import Index

R = TypeVar("R")
READING_TIMEOUT_S = 120
_COMMIT_EVERY_S = 1.0


def _new_child() -> Child:
    return Child(READING_TIMEOUT_S, max_bytes=2 * GIB)


def _read_in(child: Child, task: Task, read: Callable[..., R], path: Path, *arguments: object) -> R:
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
    with _new_child() as child:
        return _read_in(child, task, extract.read_attachment, path, encoding, sees)


def read(path: Path, task: Task, encoding: str = "") -> Document:
    with _new_child() as child:
        return _read_in(child, task, extract.read_document, path, encoding)


def cited_page(passage: Passage, known_folders: Sequence[str], task: Task) -> CitedPage:
    """Look the passage up in its file, as that is now."""
    path = Path(passage.path)
    is_known_place = any(map(path.is_relative_to, known_folders))
    with _new_child() as child:
        return _read_in(child, task, find_cited_page, path, passage, is_known_place)


def _index_file(index: "Index", entry: FoundFile, child: Child, task: Task) -> None:
    path = Path(entry.path)
    name = well_formed(path.name)
    if not entry.problem:
        try:
            document = _read_in(child, task, extract.read_document, path)
            if document.has_text:
                return index.put(entry, name, document)
            entry = replace(entry, problem=joined(" ", document.left_out))
        except UserError as error:
            entry = replace(entry, problem=str(error))
        except OSError as error:
            entry = FoundFile(entry.path, "", unreadable(error))
    return index.put(entry, name)


def index_folders(
    index: "Index", folders: Sequence[str], own_folder: Path, task: Task, give_way: Callable[[Task], None]
) -> None:
    """Bring the passages and their words up to date. Work is committed as it goes, so a kill loses a second of it."""
    task.report(Stage.FINDING_CHANGES)
    vanished = index.stamps()
    changed = []
    for entry in walk(folders, own_folder, task):
        if vanished.pop(entry.path, None) != entry.stamp or not entry.stamp:
            changed.append(entry)
    for path in vanished:
        task.check()
        index.remove(path)
    index.commit()
    committed_at = time.monotonic()
    with _new_child() as child:
        for done, entry in enumerate(changed):
            task.report(Stage.READING_FILES, done, len(changed))
            give_way(task)
            _index_file(index, entry, child, task)
            if time.monotonic() - committed_at > _COMMIT_EVERY_S:
                index.commit()
                committed_at = time.monotonic()
    # A disk that is plugged in again should not have to be embedded again.
    if not any(entry.problem == MISSING_FOLDER for entry in changed):
        index.drop_unused_vectors()
    index.purge_removed_words()
    index.commit()
