"""Keeps every collection's index in step with its folders, for as long as the window is open."""

import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from inglenook.app.documents.collections import Collections, NoSuchCollection
from inglenook.app.documents.watcher import Watcher
from inglenook.app.library.service import LibraryService
from inglenook.base.errors import Cancelled, explain
from inglenook.base.tasks import Progress, Stage, Task
from inglenook.base.topics import Topic
from inglenook.config.settings import Collection, SettingsFile

if TYPE_CHECKING:
    from inglenook.documents.index.store import Contents

# Network disks send no word of changes, and Linux limits how many folders can be watched.
RESCAN_EVERY_S = 300


@dataclass(frozen=True)
class IndexState:
    contents: "Contents | None" = None  # None until it has been counted
    progress: Progress | None = None
    problem: str = ""
    unplugged: str = ""  # a sentence for each folder that is out of reach
    is_paused: bool = False


class Indexer:
    def __init__(self, collections: Collections, settings: SettingsFile, library: LibraryService) -> None:
        self._collections = collections
        self._settings = settings
        self._library = library
        self.states: dict[str, IndexState] = {}  # by the collection's name
        self.changed = Topic[None]()
        self._lock = threading.RLock()  # guards `states`, `_followed`, `_current` and `_watchers`
        self._followed: dict[str, Collection] = {}
        self._current = "", Task()  # the collection that is being indexed
        self._watchers: list[Watcher] = []
        self._is_due = threading.Event()
        self._is_closing = False
        self._thread = threading.Thread(target=self._work, name="indexing", daemon=True)

    def start(self) -> None:
        self._settings.changed.subscribe(lambda _: self._follow_settings())
        self._library.changed.subscribe(lambda _: self.rescan())
        self._collections.index_lost.subscribe(lambda _: self.rescan())
        self._follow_settings()
        self._thread.start()

    def close(self) -> None:
        with self._lock:
            self._is_closing = True
            self._current[1].cancel()
            self._stop_watching()
        self._is_due.set()
        for thread in (self._thread, *self._watchers):
            if thread.is_alive():
                thread.join(5)

    def _stop_watching(self) -> None:
        for watcher in self._watchers:
            watcher.stop()

    def rescan(self) -> None:
        self._is_due.set()

    def set_paused(self, name: str, is_paused: bool) -> None:
        with self._lock:
            self._note(name, is_paused=is_paused)
            self._interrupt(name)
        self.rescan()

    def _interrupt(self, name: str) -> None:
        if self._current[0] == name:
            self._current[1].cancel()

    def _note(self, name: str, **changes: object) -> None:
        with self._lock:
            if name in self.states:
                self.states = {**self.states, name: replace(self.states[name], **changes)}  # type: ignore[arg-type]
        self.changed.publish(None)

    def _follow_settings(self) -> None:
        with self._lock:
            before, now = self._followed, self._collections.all
            if before == now or self._is_closing:
                return
            self._followed = now
            self.states = {name: self.states.get(name, IndexState()) for name in now}
            if before.get(self._current[0]) != now.get(self._current[0]):
                self._current[1].cancel()
            for name in now:
                if name not in before or before[name].folders != now[name].folders:
                    self._collections.backlog.note_change(name)
            self._stop_watching()
            folders = [folder for collection in now.values() for folder in collection.folders]
            watcher = Watcher(folders, self._collections.cache_folder, self._note_changes)
            self._watchers = [*filter(Watcher.is_alive, self._watchers), watcher]
            watcher.start()
        self.rescan()
        self.changed.publish(None)

    def _note_changes(self, folders: set[str]) -> None:
        for name, collection in self._collections.all.items():
            if not folders.isdisjoint(collection.folders):
                self._collections.backlog.note_change(name)
                self.rescan()

    def _work(self) -> None:
        while not self._is_closing:
            self._is_due.wait(RESCAN_EVERY_S)
            self._is_due.clear()
            # Every collection's words come before any one's vectors, which may take hours.
            for embeds in (False, True):
                for name in self.states:
                    self._update(name, embeds=embeds)

    def _update(self, name: str, *, embeds: bool) -> None:
        def report(progress: Progress) -> None:
            if progress.stage in (Stage.EMBEDDING, Stage.READING_SCANS) and progress.done and self._is_due.is_set():
                task.cancel()  # files have changed, and the vectors and pages that are done so far are kept
            elif progress.total:
                self._note(name, progress=progress)

        task = Task(report)
        with self._lock:
            if self._is_closing or name not in self.states or self.states[name].is_paused:
                return
            self._current = name, task
        problem = self.states.get(name, IndexState()).problem if not embeds else ""
        try:
            with suppress(Cancelled, NoSuchCollection):
                self._collections.update(name, task, embeds=embeds)
        except Exception as error:
            problem = explain(error)
        with suppress(Exception):  # `problem` has the reason, or the collection has gone
            contents = self._collections.contents(name)
            self._note(name, contents=contents, unplugged=self._collections.unplugged_notice(name))
        self._note(name, progress=None, problem=problem)
