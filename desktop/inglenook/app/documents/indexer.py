"""Keeps every collection's index in step with its folders, for as long as the window is open."""

import logging
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from inglenook.app.documents.collections import Collections, NoSuchCollection
from inglenook.app.library.service import LibraryService
from inglenook.base.errors import Cancelled, explain
from inglenook.base.tasks import Progress, Stage, Task
from inglenook.base.topics import Topic
from inglenook.config.settings import Collection, SettingsFile

if TYPE_CHECKING:
    from inglenook.documents.index.store import Contents

log = logging.getLogger(__name__)
# Network disks send no word of changes, and Linux limits how many folders can be watched.
RESCAN_EVERY_S = 300
_QUIET_MS = 500  # a program that saves a file touches it several times


@dataclass(frozen=True)
class IndexState:
    contents: "Contents | None" = None  # None until it has been counted
    progress: Progress | None = None
    problem: str = ""
    is_paused: bool = False


class Indexer:
    def __init__(self, collections: Collections, settings: SettingsFile, library: LibraryService) -> None:
        self._collections = collections
        self._settings = settings
        self._library = library
        self.states: dict[str, IndexState] = {}  # by the collection's name
        self.changed = Topic[None]()
        self._lock = threading.RLock()  # guards `states`, `_followed`, `_current` and `_stop_watching`
        self._followed: dict[str, Collection] = {}
        self._current = "", Task()  # the collection that is being indexed
        self._stop_watching = threading.Event()
        self._watchers: list[threading.Thread] = []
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
            self._stop_watching.set()
        self._is_due.set()
        for thread in (self._thread, *self._watchers):
            if thread.is_alive():
                thread.join(5)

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
            self._stop_watching.set()
            self._stop_watching = threading.Event()
            folders = [Path(folder) for collection in now.values() for folder in collection.folders]
            watcher = threading.Thread(target=self._watch, args=(folders, self._stop_watching), daemon=True)
            self._watchers = [*filter(threading.Thread.is_alive, self._watchers), watcher]
            watcher.start()
        self.rescan()
        self.changed.publish(None)

    def _watch(self, folders: list[Path], stop: threading.Event) -> None:
        if not (present := [folder for folder in folders if folder.is_dir()]):
            return
        from watchfiles import watch  # slow to import

        def matters(_: object, changed: str) -> bool:
            path = Path(changed)
            inside = (path.relative_to(folder).parts for folder in present if path.is_relative_to(folder))
            is_shown = any(not any(part.startswith(".") for part in parts) for parts in inside)
            return is_shown and not path.is_relative_to(self._collections.cache_folder)

        logging.getLogger("watchfiles").setLevel(logging.ERROR)
        try:
            for _ in watch(
                *present, watch_filter=matters, step=_QUIET_MS, stop_event=stop, ignore_permission_denied=True
            ):
                self.rescan()
        except (OSError, RuntimeError) as error:
            log.warning(
                "The folders cannot be watched, so they are scanned every few minutes: %s", type(error).__name__
            )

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
            if progress.stage is Stage.EMBEDDING and progress.done and self._is_due.is_set():
                task.cancel()  # files have changed, and the vectors that are made so far are kept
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
            self._note(name, contents=self._collections.contents(name))
        self._note(name, progress=None, problem=problem)
