"""The window's queue of downloads. It outlives a restart, and keeps trying while the network is away."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from inglenook.app.library.pull import Puller
from inglenook.app.library.service import LibraryService
from inglenook.base.errors import Cancelled, UserError, explain
from inglenook.base.i18n import tr
from inglenook.base.json_files import JsonFile
from inglenook.base.tasks import Progress, Stage, Task
from inglenook.base.topics import Topic
from inglenook.config.network import OfflineError
from inglenook.models.download import NoRoom, discard
from inglenook.models.hub_errors import NeedsToken, Transient
from inglenook.models.library import LocalModel

State = Literal["waiting", "running", "paused", "failed", "done"]
_SPEED_WINDOW_S = 4
_LONGEST_PAUSE_S = 120


@dataclass(frozen=True)
class DownloadItem:
    name: str  # owner/repo:QUANT
    state: State = "waiting"
    message: str = ""
    needs_token: bool = False
    done_bytes: int = 0
    total_bytes: int = 0
    fraction: float = 0  # of all the work, with any conversion; it never goes back
    progress: Progress = Progress(Stage.STARTING)
    bytes_per_s: float = 0
    failures: int = 0
    not_before: float = 0

    @property
    def seconds_left(self) -> float | None:
        return (self.total_bytes - self.done_bytes) / self.bytes_per_s if self.bytes_per_s else None


@dataclass(frozen=True)
class _Saved:
    name: str
    state: State
    message: str = ""
    done_bytes: int = 0
    total_bytes: int = 0
    needs_token: bool = False
    fraction: float = 0


@dataclass(frozen=True)
class _File:
    downloads: list[_Saved] = field(default_factory=list)


class Downloads:
    """One at a time: two would share the line, and both would be ready later."""

    def __init__(
        self, data_folder: Path, puller: Puller, library: LibraryService, notify: Callable[[str], None]
    ) -> None:
        self._file = JsonFile(data_folder / "downloads.json", _File, notify)
        self._puller = puller
        self._library = library
        self._changed = threading.Condition()  # guards the writers of all below; readers take `items` as it is
        self.items: dict[str, DownloadItem] = {}
        self._current: tuple[str, Task] | None = None
        self._closing = False
        self._thread = threading.Thread(target=self._work, name="downloads", daemon=True)
        self.finished = Topic[LocalModel]()

    def start(self) -> None:
        with self._changed:
            self.items = {
                old.name: DownloadItem(
                    old.name, old.state, old.message, old.needs_token, old.done_bytes, old.total_bytes, old.fraction
                )
                for old in self._file.read().downloads
            }
        self._thread.start()

    def _save(self) -> None:
        saved = [
            _Saved(
                one.name,
                "waiting" if one.state == "running" else one.state,
                one.message,
                one.done_bytes,
                one.total_bytes,
                one.needs_token,
                one.fraction,
            )
            for one in self.items.values()
            if one.state != "done"
        ]
        with suppress(OSError):  # on a full disk, the queue goes on from memory
            self._file.change(lambda _: _File(saved))
        self._changed.notify_all()

    def _set(self, name: str, **changes: Any) -> None:
        if name in self.items:
            self.items = {**self.items, name: replace(self.items[name], **changes)}

    def add(self, name: str) -> None:
        """Add a download, or resume it."""
        with self._changed:
            self.items = {**self.items, name: self.items.get(name, DownloadItem(name))}
            if self.items[name].state in ("done", "failed"):  # its files may be gone
                self._set(name, fraction=0)
            if self.items[name].state != "running":
                self._set(name, state="waiting", message="", needs_token=False, failures=0, not_before=0)
            self._save()

    def _interrupt(self, name: str) -> None:
        if self._current and self._current[0] == name:
            self._current[1].cancel()

    def pause(self, name: str) -> None:
        with self._changed:
            if name in self.items and self.items[name].state in ("waiting", "running"):
                self._set(name, state="paused", message="", bytes_per_s=0)
                self._interrupt(name)
                self._save()

    def cancel(self, name: str) -> None:
        """Take it off the list, and delete its unfinished files."""
        with self._changed:
            self.items = {key: item for key, item in self.items.items() if key != name}
            self._save()
            if self._current and self._current[0] == name:
                self._interrupt(name)  # the worker deletes the partial files once it has stopped
                return
        discard(self._library.folder, name)

    def move_folder(self, new: Path, task: Task) -> None:
        """Move the downloaded models, and send later downloads after them."""
        if self.is_running:
            raise UserError(tr("A download is under way. Pause it, then move the folder."))
        self._library.move(new, task)

    @property
    def is_running(self) -> bool:
        return self._current is not None

    def close(self) -> None:
        with self._changed:
            self._closing = True
            if self._current:
                self._current[1].cancel()
            self._changed.notify_all()
        if self._thread.is_alive():
            self._thread.join(3)  # a connection that is still being made cannot be interrupted

    def _next(self) -> tuple[str, Task] | None:
        with self._changed:
            while not self._closing:
                waiting = [item for item in self.items.values() if item.state == "waiting"]
                if item := next((item for item in waiting if item.not_before <= time.monotonic()), None):
                    self._set(item.name, state="running", message="", progress=Progress(Stage.STARTING))
                    self._current = item.name, Task(self._progress_listener(item.name))
                    return self._current
                self._changed.wait(min(item.not_before for item in waiting) - time.monotonic() if waiting else None)
        return None

    def _progress_listener(self, name: str) -> Callable[[Progress], None]:
        samples: deque[tuple[float, float]] = deque()

        def follow(progress: Progress) -> None:
            changes: dict[str, Any] = {"progress": progress, "bytes_per_s": 0}
            if progress.stage is Stage.DOWNLOADING:
                now = time.monotonic()
                samples.append((now, progress.done))
                while now - samples[0][0] > _SPEED_WINDOW_S and len(samples) > 2:
                    samples.popleft()
                rate = (progress.done - samples[0][1]) / (now - samples[0][0]) if now - samples[0][0] > 0.3 else 0
                changes |= {"done_bytes": int(progress.done), "total_bytes": int(progress.total), "bytes_per_s": rate}
                changes |= {"failures": 0}
            else:
                samples.clear()
            reached = progress.overall
            if reached is None and progress.stage is Stage.DOWNLOADING:
                reached = progress.fraction
            with self._changed:
                if item := self.items.get(name):
                    self._set(name, fraction=max(item.fraction, reached or 0), **changes)

        return follow

    def _outcome(self, name: str, error: Exception) -> dict[str, Any]:
        if isinstance(error, Transient | OfflineError):
            failures = self.items[name].failures + 1
            pause_s = max(getattr(error, "retry_after_s", 0), min(2**failures, _LONGEST_PAUSE_S))
            pause_s = 2 if isinstance(error, OfflineError) else pause_s  # checking the offline switch costs nothing
            again = {"failures": failures, "not_before": time.monotonic() + pause_s}
            return {"state": "waiting", "message": str(error), **again}
        state = "paused" if isinstance(error, NoRoom) else "failed"
        return {"state": state, "message": explain(error), "needs_token": isinstance(error, NeedsToken)}

    def _work(self) -> None:
        while current := self._next():
            name, task = current
            result: LocalModel | Exception
            try:
                result = self._puller.pull(name, task)
            except Exception as error:
                result = error
            with self._changed:
                self._current = None
                if name not in self.items:
                    with suppress(UserError, OSError):
                        discard(self._library.folder, name)
                elif isinstance(result, LocalModel):
                    self._set(name, state="done", bytes_per_s=0, total_bytes=result.size_bytes)
                elif not isinstance(result, Cancelled) and not task.cancelled:
                    self._set(name, bytes_per_s=0, **self._outcome(name, result))
                self._save()
            if isinstance(result, LocalModel):
                self.finished.publish(result)
