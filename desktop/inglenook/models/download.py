"""Downloading files so that they end up byte for byte right, whatever happens on the way."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from inglenook.base.errors import UserError, is_disk_full
from inglenook.base.i18n import joined, tr
from inglenook.base.json_files import fingerprint
from inglenook.base.tasks import Stage, Task
from inglenook.base.units import MIB, size_text
from inglenook.models.hub_errors import HubError
from inglenook.models.ranges import RangeFetcher, ranges_of, size_on_disk
from inglenook.models.repo import HubFile, Repo

if TYPE_CHECKING:
    from inglenook.models.hub import Hub

STAGING = ".downloads"
_BLOCK_BYTES = 4 * MIB
_SPARE_BYTES = 64 * MIB  # so that chats can still be saved


class NoRoom(UserError):
    """What has been downloaded is kept."""


def check_room(folder: Path, needed_bytes: int, refusal: str) -> None:
    """`refusal` is a sentence that says what cannot be done."""
    free = shutil.disk_usage(folder).free
    if needed_bytes > 0 and needed_bytes + _SPARE_BYTES > free:
        figures = tr(
            "It needs {size} of disk, and {folder} has {free} free. Free some space, or move the download folder.",
            size=size_text(needed_bytes + _SPARE_BYTES),
            folder=folder,
            free=size_text(free),
        )
        raise NoRoom(joined(" ", (refusal, figures)))


def staging_folder(models: Path, name: str) -> Path:
    return models / STAGING / fingerprint(name.lower())


@contextmanager
def staging(models: Path, name: str) -> Iterator[Path]:
    """Hold the folder in which one model is put together. It stays if the work breaks off."""
    folder = staging_folder(models, name)
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock_file = folder.with_suffix(".lock")
    try:
        lock = FileLock(lock_file).acquire(blocking=False)
    except Timeout:
        raise UserError(tr("Another Inglenook is already getting {name}. Wait for it to finish.", name=name)) from None
    try:
        with lock:
            folder.mkdir(exist_ok=True)
            try:
                yield folder
            except OSError as error:
                if is_disk_full(error):
                    raise NoRoom(tr("The disk is full. Free some space and resume; nothing is lost.")) from error
                raise
            finally:
                for scratch in folder.glob("*.scratch"):
                    scratch.unlink()
                with suppress(OSError):
                    folder.rmdir()  # only if empty
    finally:
        if not folder.exists():
            with suppress(OSError):
                lock_file.unlink()


def discard(models: Path, name: str) -> None:
    if staging_folder(models, name).exists():
        with staging(models, name) as folder:
            shutil.rmtree(folder)


class _Checksum:
    """Follows a file as it grows."""

    def __init__(self, file: HubFile) -> None:
        is_large = len(file.digest) == 64
        self._digest = hashlib.sha256() if is_large else hashlib.sha1(b"blob %d\0" % file.size_bytes)
        self._expected = file.digest.lower()
        self._read_bytes = 0

    def catch_up(self, path: Path) -> Iterator[int]:
        """Yield the bytes read so far, after each block."""
        with path.open("rb") as file:
            file.seek(self._read_bytes)
            while block := file.read(_BLOCK_BYTES):
                self._digest.update(block)
                self._read_bytes += len(block)
                yield self._read_bytes

    @property
    def is_right(self) -> bool:
        return self._digest.hexdigest() == self._expected


class Download:
    """Some files of one repository, into a staging folder."""

    def __init__(self, hub: "Hub", repo: Repo, files: Sequence[HubFile], folder: Path, task: Task) -> None:
        self._hub = hub
        self._repo = repo
        self._files = files
        self._task = task
        # Named by content, so that a file which has changed on the hub is never resumed.
        self.parts = {file.path: folder / f"{fingerprint(file)}.part" for file in files}
        self._total_bytes = sum(file.size_bytes for file in files)
        wanted = set(self._files_on_disk())
        for old in folder.iterdir():
            if old not in wanted:
                old.unlink()

    def _files_on_disk(self) -> list[Path]:
        ranges = (one for file in self._files for one in ranges_of(self.parts[file.path], file.size_bytes))
        return [one.path for one in ranges]

    @property
    def missing_bytes(self) -> int:
        return self._total_bytes - sum(map(size_on_disk, self._files_on_disk()))

    def run(self) -> None:
        done_bytes = 0
        for file in self._files:
            if not any(self._fetch_and_verify(file, done_bytes) for _ in range(2)):
                raise HubError(
                    tr(
                        "{file} arrived damaged twice: its checksum is not the hub's. "
                        "Try again later, or on another network.",
                        file=file.path,
                    )
                )
            done_bytes += file.size_bytes

    def _fetch_and_verify(self, file: HubFile, done_bytes: int) -> bool:
        part = self.parts[file.path]
        part.touch()
        checksum = _Checksum(file)
        for read_bytes in checksum.catch_up(part):
            self._task.check()
            self._task.report(Stage.CHECKING_DISK, done_bytes + read_bytes, self._total_bytes, in_bytes=True)
        reported_bytes = -1

        def on_progress(arrived_bytes: int) -> None:
            nonlocal reported_bytes
            for _ in checksum.catch_up(part):
                self._task.check()
            if arrived_bytes != reported_bytes:  # otherwise the reason for a pause stays on show
                reported_bytes = arrived_bytes
                self._task.report(Stage.DOWNLOADING, done_bytes + arrived_bytes, self._total_bytes, in_bytes=True)

        RangeFetcher(self._hub, self._repo, file, part, self._task).run(on_progress)
        if not checksum.is_right:
            part.unlink()
        return checksum.is_right
