"""The files in a collection's folders, and what is passed over without being opened."""

import mimetypes
import os
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from inglenook.base.tasks import Task
from inglenook.base.units import size_text
from inglenook.documents.extract import MAX_FILE_BYTES

MAX_FILES = 200_000
MISSING_FOLDER = "The folder is not there. Plug its disk in, or take it out of the collection."
_PROGRAMS_FOLDERS = ("node_modules", "__pycache__", "site-packages")
_SYSTEM_FILES = (".DS_Store", "Thumbs.db", "desktop.ini")
_TYPES = mimetypes.MimeTypes()  # Python's own table, not the system's, in which .ts is a video
_OTHER_MEDIA = (".heic", ".webp", ".mkv", ".m4a", ".flac", ".ogg")
_NOT_DOWNLOADED_ON_WINDOWS = stat.FILE_ATTRIBUTE_OFFLINE | 0x400000  # FILE_ATTRIBUTE_RECALL_ON_DATA_ACCESS
_NOT_DOWNLOADED_ON_MACOS = 0x40000000  # SF_DATALESS


@dataclass(frozen=True, slots=True)
class FoundFile:
    path: str
    stamp: str  # it changes when the file does; empty for what is to be tried again at the next scan
    problem: str = ""


def _is_hidden(name: str, status: os.stat_result) -> bool:
    on_windows = getattr(status, "st_file_attributes", 0) & stat.FILE_ATTRIBUTE_HIDDEN
    return bool(name.startswith((".", "~$")) or on_windows or getattr(status, "st_flags", 0) & stat.UF_HIDDEN)


def _file_problem(name: str, status: os.stat_result) -> str:
    if not stat.S_ISREG(status.st_mode):
        return "It is not an ordinary file."
    ending = name[name.rfind(".") :].lower()
    if ending in _OTHER_MEDIA or _TYPES.types_map[True].get(ending, "").startswith(("image/", "audio/", "video/")):
        return "Pictures, sound and video are not indexed."
    if status.st_size > MAX_FILE_BYTES:
        return f"It is larger than {size_text(MAX_FILE_BYTES)}, which is the limit. Split it into parts."
    is_remote_on_windows = getattr(status, "st_file_attributes", 0) & _NOT_DOWNLOADED_ON_WINDOWS
    if is_remote_on_windows or getattr(status, "st_flags", 0) & _NOT_DOWNLOADED_ON_MACOS:
        return "It is only in the cloud. Download it to this computer."
    return ""


def unreadable(error: OSError) -> str:
    return f"It cannot be opened ({error.strerror}). Check its permissions, and that no other program has locked it."


class _Walk:
    def __init__(self, folders: Sequence[str], own_folder: Path) -> None:
        self._waiting = list(reversed(folders))
        self._roots = set(folders)
        self._own_folder = os.path.realpath(own_folder)
        self._seen: set[str] = set()

    def entries(self, task: Task) -> Iterator[FoundFile]:
        while self._waiting:
            task.check()
            folder = self._waiting.pop()
            try:
                yield from self._in_folder(folder)
            except OSError as error:
                is_missing = isinstance(error, FileNotFoundError | NotADirectoryError)
                if folder in self._roots or not is_missing:
                    yield FoundFile(folder, "", MISSING_FOLDER if is_missing else unreadable(error))

    def _in_folder(self, folder: str) -> Iterator[FoundFile]:
        real = os.path.realpath(folder)
        if real in self._seen:
            if real != folder:
                yield FoundFile(folder, "link", "It is a link to a folder that is indexed already.")
            return
        self._seen.add(real)
        if real == self._own_folder:
            return
        with os.scandir(folder) as listing:
            for child in listing:
                if child.name not in _SYSTEM_FILES and (entry := self._entry(child)):
                    yield entry

    def _entry(self, child: os.DirEntry[str]) -> FoundFile | None:
        try:
            status = child.stat()
        except OSError as error:
            return FoundFile(
                child.path, "", "It is a link that leads nowhere." if child.is_symlink() else unreadable(error)
            )
        if _is_hidden(child.name, status):
            return FoundFile(child.path, "hidden", "It is hidden.")
        if not stat.S_ISDIR(status.st_mode):
            problem = _file_problem(child.name, status)
            return FoundFile(
                child.path, problem or f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}", problem
            )
        if child.name in _PROGRAMS_FOLDERS:
            return FoundFile(child.path, "programs", "It holds a program's libraries.")
        # Links go last, so that a folder is indexed under its own name.
        self._waiting.insert(0 if child.is_symlink() else len(self._waiting), child.path)
        return None


def walk(folders: Sequence[str], own_folder: Path, task: Task) -> Iterator[FoundFile]:
    """`own_folder` is left out, or indexing a home folder would feed on its own index."""
    for count, entry in enumerate(_Walk(folders, own_folder).entries(task)):
        if count == MAX_FILES:
            problem = f"A collection holds up to {MAX_FILES:,} files, so the rest are left out. Choose smaller folders."
            yield FoundFile(folders[0], "limit", problem)
            return
        yield entry
