"""Word of changes in some folders, which goes on after a folder or a disk has gone and come back."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from inglenook.documents.index.walk import folder_identity

log = logging.getLogger(__name__)
_QUIET_MS = 500  # a program that saves a file touches it several times
_LOOK_EVERY_S = 2.0  # for a folder that has come or gone, of which no system sends word
_LONGEST_PAUSE_S = 300
_FAILURES_BEFORE_WARNING = 4


class Watcher(threading.Thread):
    def __init__(self, folders: Sequence[str], own_folder: Path, changed: Callable[[set[str]], None]) -> None:
        """`changed` gets those of `folders` in which something may have changed. `own_folder` is passed over."""
        super().__init__(name="watching", daemon=True)
        self._folders = folders
        self._own_folder = own_folder
        self._changed = changed
        self._stopping = threading.Event()
        self._failures = 0  # in a row; the pause after each is twice as long

    def stop(self) -> None:
        self._stopping.set()

    def _identities(self) -> dict[str, str]:
        return {folder: identity for folder in self._folders if (identity := folder_identity(folder))}

    def _folders_holding(self, changed: str) -> set[str]:
        path = Path(changed)
        if path.is_relative_to(self._own_folder):
            return set()
        around = (folder for folder in self._folders if path.is_relative_to(folder))
        return {folder for folder in around if not any(part.startswith(".") for part in path.relative_to(folder).parts)}

    def run(self) -> None:
        logging.getLogger("watchfiles").setLevel(logging.ERROR)
        missed: set[str] = set()
        while not self._stopping.is_set():
            present = self._identities()
            try:
                self._watch(present, missed)
            except (OSError, RuntimeError, UnicodeError) as error:  # watchfiles gives up at a name that is not UTF-8
                self._failures += 1
                if self._failures == _FAILURES_BEFORE_WARNING:
                    cause = type(error).__name__
                    log.warning("The folders cannot be watched, so they are scanned every few minutes: %s", cause)
                self._changed(set(self._folders))
                self._wait_for_other_folders(present, min(_LONGEST_PAUSE_S, 2 ** (self._failures - 2)))
            missed = set(self._folders)

    def _wait_for_other_folders(self, present: dict[str, str], longest_s: float) -> None:
        deadline = time.monotonic() + longest_s
        while (left_s := deadline - time.monotonic()) > 0 and self._identities() == present:
            if self._stopping.wait(min(left_s, _LOOK_EVERY_S)):
                return

    def _watch(self, present: dict[str, str], missed: set[str]) -> None:
        """Return when a folder is no longer the one that is watched. `missed` changed while nothing was watching."""
        if not present:
            self._changed(missed)
            return self._wait_for_other_folders(present, _LONGEST_PAUSE_S)
        from watchfiles import Change, watch  # slow to import

        for changes in watch(
            *present,
            watch_filter=None,
            step=_QUIET_MS,
            stop_event=self._stopping,
            rust_timeout=round(1000 * _LOOK_EVERY_S),
            yield_on_timeout=True,
            ignore_permission_denied=True,
        ):
            if changed := missed.union(*(self._folders_holding(path) for _, path in changes)):
                self._changed(changed)
            missed = set()
            self._failures = 0
            # A folder that is made again may get the number of the one that was deleted.
            if self._identities() != present or any((Change.deleted, folder) in changes for folder in present):
                return None
        return None
