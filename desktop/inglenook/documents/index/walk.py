"""The files in a collection's folders, and what is passed over without being opened."""

import mimetypes
import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.base.text import well_formed
from inglenook.base.units import size_text
from inglenook.documents.extract import MAX_FILE_BYTES
from inglenook.documents.images import ENDINGS as PICTURE_ENDINGS

MAX_FILES = 200_000
MISSING_FOLDER = tr("The folder is not there. Plug its disk in, or take it out of the collection.")
_PROGRAMS_FOLDERS = ("node_modules", "__pycache__", "site-packages")
_SYSTEM_FILES = (".DS_Store", "Thumbs.db", "desktop.ini")
_TYPES = mimetypes.MimeTypes()  # Python's own table, not the system's, in which .ts is a video
_OTHER_MEDIA = (".mkv", ".m4a", ".flac", ".ogg")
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
        return tr("It is not an ordinary file.")
    ending = name[name.rfind(".") :].lower()
    is_media = _TYPES.types_map[True].get(ending, "").startswith(("image/", "audio/", "video/"))
    if ending in _OTHER_MEDIA or (is_media and ending not in PICTURE_ENDINGS):
        return tr("Sound, video and this kind of picture are not indexed.")
    if status.st_size > MAX_FILE_BYTES:
        return tr(
            "It is larger than {limit}, which is the limit. Split it into parts.", limit=size_text(MAX_FILE_BYTES)
        )
    is_remote_on_windows = getattr(status, "st_file_attributes", 0) & _NOT_DOWNLOADED_ON_WINDOWS
    if is_remote_on_windows or getattr(status, "st_flags", 0) & _NOT_DOWNLOADED_ON_MACOS:
        return tr("It is only in the cloud. Download it to this computer.")
    return ""


def unreadable(error: OSError) -> str:
    return tr(
        "It cannot be opened ({cause}). Check its permissions, and that no other program has locked it.",
        cause=str(error.strerror),
    )


def is_inside(path: str, folder: str) -> bool:
    return path.startswith(folder.rstrip(os.sep) + os.sep)


def name_within(path: str, folders: Sequence[str]) -> str:
    """Name a file by its path in its collection. Where that has several folders, the path starts with its folder."""
    root = next((folder for folder in folders if is_inside(path, folder)), None)
    if root is None:
        return well_formed(Path(path).name)
    start = root.rstrip(os.sep).rfind(os.sep) + 1 if len(folders) > 1 else len(root)
    return well_formed(path[start:].strip(os.sep).replace(os.sep, "/"))


def _identity(status: os.stat_result) -> str:
    return f"{status.st_dev} {status.st_ino}"


def folder_identity(folder: str) -> str:
    """It changes when a disk is mounted on the folder or taken off it. It is empty if the folder is not there."""
    try:
        return _identity(Path(folder).stat())
    except OSError:
        return ""


def _is_unplugged(folder: str, identity: str, *, is_root: bool) -> bool:
    """An empty mount point is another folder than the one that had the files. One that the user emptied is the same."""
    try:
        with os.scandir(folder) as listing:
            return all(child.name in _SYSTEM_FILES for child in listing) and folder_identity(folder) != identity
    except OSError:
        return is_root or os.path.lexists(folder)


def unplugged(volumes: Mapping[str, str], folders: Sequence[str]) -> dict[str, str]:
    """Return those of an earlier walk's `volumes` whose files are out of reach, though nobody has deleted them."""
    return {
        volume: identity
        for volume, identity in volumes.items()
        if volume in folders or any(is_inside(volume, folder) for folder in folders)
        if _is_unplugged(volume, identity, is_root=volume in folders)
    }


class Walk:
    """`own_folder` is left out, or indexing a home folder would feed on its own index."""

    def __init__(self, folders: Sequence[str], own_folder: Path) -> None:
        self.volumes: dict[
            str, str
        ] = {}  # the identity of each root, and of each folder on another disk than its parent
        self._first = folders[0] if folders else ""
        self._devices: dict[str, int] = {}
        self._waiting = list(reversed(folders))
        self._roots = set(folders)
        self._own_folder = os.path.realpath(own_folder)
        self._seen: set[str] = set()

    def entries(self, task: Task) -> Iterator[FoundFile]:
        for count, entry in enumerate(self._all_entries(task)):
            if count == MAX_FILES:
                problem = tr(
                    "A collection holds up to {limit} files, so the rest are left out. Choose smaller folders.",
                    limit=MAX_FILES,
                )
                yield FoundFile(self._first, "limit", problem)
                return
            yield entry

    def _all_entries(self, task: Task) -> Iterator[FoundFile]:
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
                yield FoundFile(folder, "link", tr("It is a link to a folder that is indexed already."))
            return
        self._seen.add(real)
        if real == self._own_folder:
            return
        status = Path(folder).stat()
        self._devices[folder] = status.st_dev
        is_volume = folder in self._roots or self._devices.get(str(Path(folder).parent)) != status.st_dev
        with os.scandir(folder) as listing:
            for child in (child for child in listing if child.name not in _SYSTEM_FILES):
                if is_volume:
                    self.volumes[folder] = _identity(status)
                if entry := self._entry(child):
                    yield entry

    def _entry(self, child: os.DirEntry[str]) -> FoundFile | None:
        try:
            status = child.stat()
        except OSError as error:
            return FoundFile(
                child.path, "", tr("It is a link that leads nowhere.") if child.is_symlink() else unreadable(error)
            )
        if _is_hidden(child.name, status):
            return FoundFile(child.path, "hidden", tr("It is hidden."))
        if not stat.S_ISDIR(status.st_mode):
            problem = _file_problem(child.name, status)
            return FoundFile(
                child.path, problem or f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}", problem
            )
        if child.name in _PROGRAMS_FOLDERS:
            return FoundFile(child.path, "programs", tr("It holds a program's libraries."))
        # Links go last, so that a folder is indexed under its own name.
        self._waiting.insert(0 if child.is_symlink() else len(self._waiting), child.path)
        return None
