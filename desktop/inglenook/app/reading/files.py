"""A chat's files, be they attached or in its collections, and which of them a question names."""

import functools
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

import msgspec

from inglenook.app.documents.collections import Collections
from inglenook.base.i18n import joined
from inglenook.base.tasks import Task
from inglenook.base.text import well_formed
from inglenook.conversation.parts import FilePart, Passage
from inglenook.documents.document import document_of
from inglenook.documents.index.chunk import Chunk, is_code, rejoined
from inglenook.documents.tables.grid import holds_table, is_table
from inglenook.documents.tables.mentions import words_of
from inglenook.documents.tables.table import header_of

if TYPE_CHECKING:  # the index needs numpy, which is slow to import
    from inglenook.documents.index.store import IndexedFile


@dataclass(frozen=True, eq=False)
class ChatFile:
    name: str  # with the folders that lead to it within its collection
    path: str
    last_page: int  # 0 if it has no pages
    characters: int  # 0 if it could not be read
    is_table: bool
    pages: Callable[[], list[Passage]]  # each as one passage; a file without pages has one
    header: Callable[[], str]  # of a table
    left_out: str
    attachment: FilePart | None = None

    @property
    def titles(self) -> str:
        """The first of a table's column titles."""
        return self.header().partition("\n")[0][:80]


def _attached_pages(file: FilePart) -> list[Passage]:
    line = 1 if is_code(file.name) else None
    return [
        Passage(file.name, file.path, text, number if file.unit else None, file.unit, line=line)
        for number, text in enumerate(document_of(file).pages, 1)
        if text.strip()
    ]


def attached_file(file: FilePart) -> ChatFile:
    pages = functools.partial(_attached_pages, file)
    header = functools.partial(header_of, file.text, file.unit)
    size = len(file.page_starts), len(file.text)
    return ChatFile(file.name, file.path, *size, holds_table(file), pages, header, joined(" ", file.left_out), file)


def _indexed_header(collections: Collections, collection: str, file: "IndexedFile") -> str:
    return "".join(header_of(one.text, one.unit) for one in collections.passages_of(collection, file, 1))


def _indexed_pages(collections: Collections, collection: str, file: "IndexedFile") -> list[Passage]:
    pages = (list(group) for _, group in groupby(collections.passages_of(collection, file), lambda one: one.page))
    return [
        msgspec.structs.replace(page[0], text=rejoined(Chunk(one.text, one.line, one.header) for one in page))
        for page in pages
    ]


def indexed_files(collections: Collections, collection: str, task: Task) -> list[ChatFile]:
    files = []
    for file in collections.files(collection, task):
        path = well_formed(os.fsdecode(file.path))
        pages = functools.partial(_indexed_pages, collections, collection, file)
        header = functools.partial(_indexed_header, collections, collection, file)
        size = file.last_page, file.characters
        files.append(ChatFile(file.name, path, *size, is_table(file.name, file.unit, ""), pages, header, file.left_out))
    return files


def named_in(question: str, files: Iterable[ChatFile], *, only_folders: bool = False) -> list[ChatFile]:
    """Return the files that have the most parts of their paths in the question: a folder's name, or their own."""
    asked = f" {' '.join(words_of(question))} "

    @functools.cache
    def is_asked(text: str) -> bool:
        words = " ".join(words_of(text))
        return len(words) > 2 and f" {words} " in asked

    def merit(file: ChatFile) -> int:
        *folders, name = file.name.split("/")
        return sum(map(is_asked, folders if only_folders else {*folders, name, name.rpartition(".")[0]}))

    merits = {file: merit(file) for file in files}
    best = max(merits.values(), default=0)
    return [file for file, own in merits.items() if own == best] if best else []
