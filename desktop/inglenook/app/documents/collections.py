"""The user's collections: what the settings say of each, and its index in the cache."""

import hashlib
import itertools
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from filelock import FileLock, Timeout

from inglenook.app.documents.backlog import Backlog
from inglenook.app.documents.embeddings import Embeddings, identity_of
from inglenook.app.documents.reading import index_folders, index_unread_scans, unplugged_folders
from inglenook.app.documents.scan_indexing import count_unread_pages, tables_of
from inglenook.app.documents.scans import Scans
from inglenook.base.errors import UserError
from inglenook.base.i18n import joined, tr
from inglenook.base.tasks import Stage, Task
from inglenook.base.text import well_formed
from inglenook.base.topics import Topic
from inglenook.config.settings import Collection, Settings, SettingsFile
from inglenook.conversation.parts import Passage
from inglenook.documents.ocr.results import ScannedPage
from inglenook.models.library import LocalModel

if TYPE_CHECKING:  # the index needs numpy, which is slow to import
    from inglenook.documents.index.ranking import Hit, Ranker
    from inglenook.documents.index.store import Contents, Index, IndexedFile

R = TypeVar("R")
MAX_NAME_CHARACTERS = 80
_LOCK_POLL_S = 0.2
_SCANS_WAITED_FOR = 5  # pages
PATIENCE_S = 20.0  # how long a question waits for files to be read; then it is told that some are not


class NoSuchCollection(UserError):
    def __init__(self, name: str) -> None:
        super().__init__(
            tr("There is no collection called “{name}”. Add it under Documents, or with `documents add`.", name=name)
        )


class _OutOfPatience(Exception):
    pass


@dataclass(frozen=True)
class SearchResult:
    hits: "list[Hit]"
    notice: str = ""  # why they may be worse than they could be


def _has_few_scans(index: "Index") -> bool:
    """A question waits for so few pages. More are left to the background, and the question is told."""
    return 0 < count_unread_pages(index) <= _SCANS_WAITED_FOR


def _unplugged_notice(index: "Index") -> str:
    sentences = (
        tr(
            "{folder} cannot be reached, so its files are searched as they last were. Plug its disk in, or take the"
            " folder out of the collection.",
            folder=well_formed(folder),
        )
        for folder in unplugged_folders(index)
    )
    return joined(" ", sentences)


class Collections:
    """Any thread may use it, and so may several processes."""

    def __init__(self, cache_folder: Path, settings: SettingsFile, embeddings: Embeddings, scans: Scans) -> None:
        self.cache_folder = cache_folder
        self._settings = settings
        self._embeddings = embeddings
        self._scans = scans
        scans.stored = self._scanned_page
        self._rankers: dict[str, Ranker] = {}
        self._ranking = threading.Lock()  # guards `_rankers`, so that an index's vectors are loaded once
        self.backlog = Backlog()
        self.index_lost = Topic[str]()  # with the name of a collection whose index was damaged, and has been deleted

    @property
    def all(self) -> dict[str, Collection]:
        return self._settings.current.collections

    def named(self, name: str) -> Collection:
        if name not in self.all:
            raise NoSuchCollection(name)
        return self.all[name]

    def _change(self, name: str, edit: Callable[[Collection], Collection], *, may_create: bool = False) -> None:
        def edited(old: Settings) -> Settings:
            if name not in old.collections and not may_create:
                return old
            return replace(old, collections={**old.collections, name: edit(old.collections.get(name, Collection()))})

        self._settings.change(edited)

    def add_folder(self, name: str, folder: Path) -> None:
        """The collection is created if it is new."""
        if not name.strip() or len(name) > MAX_NAME_CHARACTERS or not name.isprintable():
            raise UserError(
                tr(
                    "A collection's name is one line of up to {limit} characters. Choose another.",
                    limit=MAX_NAME_CHARACTERS,
                )
            )
        if not folder.is_dir():
            raise UserError(
                tr("{folder} is not a folder. Check the path, or attach a single file to a chat.", folder=folder)
            )
        path = str(folder.resolve())
        if well_formed(path) != path:
            raise UserError(
                tr(
                    "The name of {folder} is not valid Unicode. Rename it, or add a folder above it.",
                    folder=well_formed(path),
                )
            )
        self._change(
            name, lambda old: replace(old, folders=tuple(dict.fromkeys((*old.folders, path)))), may_create=True
        )

    def name_for(self, folder: Path) -> str:
        """Name a collection of this folder alone. If there is one already, that is its name."""
        if known := [name for name, one in self.all.items() if one.folders == (str(folder.resolve()),)]:
            return known[0]
        stem = "".join(filter(str.isprintable, folder.name))[: MAX_NAME_CHARACTERS - 5].strip() or "Documents"
        names = (f"{stem} {number}" if number > 1 else stem for number in range(1, len(self.all) + 2))
        return next(name for name in names if name not in self.all)

    def add_own(self, folder: Path) -> str:
        """Make a collection of this folder alone, unless there is one. Return its name."""
        self.add_folder(name := self.name_for(folder), folder)
        return name

    def remove_folder(self, name: str, folder: str) -> None:
        self._change(name, lambda old: replace(old, folders=tuple(one for one in old.folders if one != folder)))

    def set_embedding_model(self, name: str, model_name: str) -> None:
        """An empty name keeps the collection to words."""
        if model_name:
            self._embeddings.named(model_name)
        self._change(name, lambda old: replace(old, embedding_model=model_name))

    def restore(self, name: str, collection: Collection) -> None:
        self._change(name, lambda _: collection, may_create=True)

    def remove(self, name: str, task: Task) -> None:
        """The user's files stay. The index, which holds their text, is deleted."""
        self.named(name)
        self._settings.change(
            lambda old: replace(old, collections={key: one for key, one in old.collections.items() if key != name})
        )
        self.discard_index(name, task)
        self._scans.forget()

    def discard_index(self, name: str, task: Task) -> None:
        with self._writing(name, task):
            self._delete_files(name)

    def _path(self, name: str) -> Path:
        return self.cache_folder / "documents" / f"{hashlib.sha256(name.encode()).hexdigest()[:24]}.db"

    def _delete_files(self, name: str) -> None:
        with self._ranking:
            self._rankers.pop(name, None)
            for ending in ("", "-wal", "-shm"):
                Path(f"{self._path(name)}{ending}").unlink(missing_ok=True)

    def _lock(self, name: str) -> FileLock:
        return FileLock(self._path(name).with_suffix(".lock"))

    @contextmanager
    def _writing(self, name: str, task: Task) -> Iterator[None]:
        lock = self._lock(name)
        while not lock.is_locked:
            task.check()
            try:
                lock.acquire(_LOCK_POLL_S)
            except Timeout:
                task.report(Stage.WAITING_FOR_INDEXER)
        try:
            yield
        finally:
            lock.release()

    def _with_index(self, name: str, work: "Callable[[Index], R]", refill: Callable[[], None] = lambda: None) -> R:
        """If the index proves damaged, `work` runs again on a new one, after `refill`."""
        from inglenook.documents.index.store import Index, StaleIndex

        with suppress(StaleIndex), Index.opened(self._path(name)) as index:
            return work(index)
        self._delete_files(name)
        refill()
        with Index.opened(self._path(name)) as index:
            result = work(index)
        self.index_lost.publish(name)  # only now, or a fault that recurs would set the indexer off for ever
        return result

    def _model_of(self, name: str) -> LocalModel | None:
        """The first model that is found is kept, so that a later download does not start the indexing again."""
        chosen = self.named(name).embedding_model
        if chosen is None and (best := self._embeddings.best_at_hand()):
            self.set_embedding_model(name, best.name)
            return best
        return self._embeddings.named(chosen) if chosen else None

    def _read_files(self, name: str, index: "Index", task: Task, give_way: Callable[[Task], None]) -> None:
        with self.backlog.reading(name) as found_change:

            def before_file(task: Task) -> None:
                found_change()
                give_way(task)

            index_folders(index, self.named(name).folders, self.cache_folder, task, before_file)
        if not index.fact("is_read"):
            index.set_fact("is_read", "yes")
            index.commit()

    def update(self, name: str, task: Task, *, embeds: bool = True) -> None:
        """Words come first, so that the collection can be searched long before it is embedded and its scans read."""

        def fill(task: Task, index: "Index") -> None:
            self._read_files(name, index, task, self._embeddings.give_way)
            if not embeds:
                return
            if model := self._model_of(name):
                self._embeddings.fill(index, model, task)
            if index_unread_scans(index, self._scans, task, is_awaited=False) and model:
                self._embeddings.fill(index, model, task)

        def update(task: Task) -> None:
            with self._writing(name, task):
                self.named(name)  # it may have been removed meanwhile
                self._with_index(name, partial(fill, task))

        self.named(name)
        self.backlog.run_update(name, update, task)

    def catch_up(self, name: str, task: Task) -> None:
        """Read the files that have changed, for a search that is about to be made. Nobody waits for another indexer."""
        self.named(name)

        def read(index: "Index") -> None:
            self._read_files(name, index, task, lambda _: None)
            self._read_few_scans(index, task)

        with suppress(Timeout), self._lock(name).acquire(0):
            self._with_index(name, read)

    def _read_few_scans(self, index: "Index", task: Task) -> None:
        if _has_few_scans(index):
            index_unread_scans(index, self._scans, task, is_awaited=True)

    def _scanned_page(self, key: str) -> ScannedPage | None:
        """Look in every collection, so that a page that two of them have is read once."""
        from inglenook.documents.index.store import Index, StaleIndex

        for path in filter(Path.exists, map(self._path, self.all)):
            with suppress(StaleIndex, UserError), Index.opened(path) as index:
                if page := tables_of(index).page_with(key):
                    return page
        return None

    def _has_unread_files(self, name: str) -> bool:
        return self.backlog.has(name) or self._with_index(
            name, lambda index: not index.fact("is_read") or _has_few_scans(index)
        )

    def read_for_question(self, name: str, task: Task) -> None:
        """Read a new collection's files, or those that are known to have changed, even while other chats answer."""
        self.named(name)
        if not self._has_unread_files(name):
            return
        deadline = time.monotonic() + PATIENCE_S
        files = itertools.count()

        def keep_to_deadline(index: "Index", _: Task) -> None:
            if next(files) and time.monotonic() > deadline:
                index.commit()
                raise _OutOfPatience

        def read(index: "Index") -> None:
            self._read_files(name, index, task, partial(keep_to_deadline, index))
            self._read_few_scans(index, task)

        with self.backlog.question(name), suppress(_OutOfPatience):
            while self._has_unread_files(name):
                task.check()
                with suppress(Timeout), self._lock(name).acquire(_LOCK_POLL_S):
                    self._with_index(name, read)
                    return
                task.report(Stage.READING_FILES)  # for another question, or in another process
                if time.monotonic() > deadline:
                    return

    def _gaps(self, name: str, index: "Index", *, lacks_vectors: bool = False) -> str:
        is_unfinished = (
            lacks_vectors or self.backlog.has(name) or not index.fact("is_read") or count_unread_pages(index)
        )
        unfinished = tr("“{name}” is not wholly indexed yet, so the search may miss things.", name=name)
        return joined(" ", (_unplugged_notice(index), unfinished if is_unfinished else ""))

    def notice(self, name: str) -> str:
        """Say why the index may not be as the folders are: they are unplugged, or not all read yet."""
        return self._with_index(name, partial(self._gaps, name))

    def unplugged_notice(self, name: str) -> str:
        return self._with_index(name, _unplugged_notice)

    def contents(self, name: str) -> "Contents":
        model_name = self.named(name).embedding_model
        contents = self._with_index(name, lambda index: index.contents())
        return contents if model_name else replace(contents, unembedded=0)

    def files(self, name: str, task: Task) -> "list[IndexedFile]":
        self.read_for_question(name, task)
        return self._with_index(name, lambda index: index.files(), lambda: self.catch_up(name, task))

    def passages_of(self, name: str, file: "IndexedFile", limit: int = -1) -> list[Passage]:
        return self._with_index(name, lambda index: index.passages_of(file.path, limit))

    def _ranker(self, name: str, index: "Index") -> "Ranker":
        from inglenook.documents.index.ranking import Ranker

        with self._ranking:
            if name not in self._rankers or self._rankers[name].revision != index.revision:
                self._rankers.pop(name, None)  # so that two sets of vectors are never held at once
                self._rankers[name] = Ranker(index)
            return self._rankers[name]

    def search(self, name: str, texts: Sequence[tuple[str, float]], limit: int, task: Task) -> SearchResult:
        """`texts` are the query's sentences, each with its weight. Whatever ails the model, words still work."""
        model_name = self.named(name).embedding_model
        self.read_for_question(name, task)

        def search(index: "Index") -> SearchResult:
            index.db.execute("BEGIN")  # the ranker and the passages must be of one revision
            ranker = self._ranker(name, index)
            notice = self._gaps(name, index, lacks_vectors=bool(model_name) and not ranker.is_all_embedded)
            query = self._embeddings.query(texts, None, task)
            try:
                model = self._embeddings.named(model_name) if model_name else None
                if model and ranker.has_vectors and index.fact("embedder") == identity_of(model):
                    query = self._embeddings.query(texts, model, task)
            except UserError as error:
                by_words = tr("“{name}” was searched by its words alone.", name=name)
                notice = joined(" ", (self._gaps(name, index), by_words, str(error)))
            return SearchResult(ranker.search(index, query, limit), notice)

        return self._with_index(name, search, lambda: self.catch_up(name, task))
