"""A folder that the user has picked: what is in it, and changing its text files. Nothing outside it is touched."""

import difflib
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.json_files import replacing
from inglenook.base.tasks import Task
from inglenook.base.text import decode_with_encoding, well_formed
from inglenook.base.units import MIB, size_text
from inglenook.conversation.parts import ChangePart

MAX_CHANGED_BYTES = 2 * MIB
_NOT_SEARCHED = ("node_modules", "__pycache__")


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _write(path: Path, data: bytes) -> None:
    """A new file takes the old one's place, so a hard link from outside the folder keeps what it had."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()  # a new one gets the user's usual permissions
    mode = path.stat().st_mode
    with replacing(path) as file:
        file.write(data)
    path.chmod(mode)


class Folder:
    """Hidden files are left alone: they hold keys, and settings that other programs run, such as git's hooks."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        if not self.root.is_dir():
            raise UserError(tr("The folder {folder} is not there. Choose it again.", folder=well_formed(str(root))))

    def name_of(self, path: Path) -> str:
        return well_formed(path.relative_to(self.root).as_posix())

    def _holds(self, real: Path) -> bool:
        return real.is_relative_to(self.root) and not any(
            one.startswith(".") for one in real.relative_to(self.root).parts
        )

    def path_of(self, name: str) -> Path:
        """Return the real place of a name, with its links followed."""
        outside = UserError(tr("{name} is hidden or outside the folder. Give a path within it.", name=name[:200]))
        given = Path(name.strip().replace("\\", "/").removesuffix("/") or ".")
        if not given.is_relative_to(self.root):
            # Merely looking at \\host\share would connect to that host. After a colon comes a stream of a file.
            is_odd_on_windows = os.name == "nt" and (":" in name or PureWindowsPath(name).is_reserved())
            if given.anchor or is_odd_on_windows:
                raise outside
        try:
            real = (self.root / given).resolve()
        except (OSError, ValueError, RuntimeError):
            raise outside from None
        if not self._holds(real):
            raise outside
        return real

    def entries(self, folder: Path) -> list[Path]:
        found = (one for one in folder.iterdir() if not one.name.startswith(".") and one.exists())
        return sorted((one for one in found if self._holds(one.resolve())), key=lambda one: one.name.casefold())

    def files(self, task: Task) -> Iterator[Path]:
        """Yield every file, those nearest to the top first. A linked folder is not entered, so none comes twice."""
        folders = [self.root]
        for folder in folders:
            task.check()
            try:
                entries = self.entries(folder)
            except OSError:
                continue
            yield from (one for one in entries if one.is_file())
            folders += (
                one for one in entries if one.is_dir() and one == one.resolve() and one.name not in _NOT_SEARCHED
            )

    def undo(self, change: ChangePart) -> None:
        path = self.path_of(change.name)
        if not path.is_file() or _digest(path.read_bytes()) != change.digest_after:
            raise UserError(tr("{name} is no longer as this change left it, so nothing was undone.", name=change.name))
        if change.is_new:
            path.unlink()
        else:
            _write(path, change.data)


class Edit:
    """A text file as it is now. A change keeps its encoding and its line ends."""

    def __init__(self, folder: Folder, name: str) -> None:
        self._folder = folder
        self._path = folder.path_of(name)
        self.name = folder.name_of(self._path)
        self._old = self._read()
        self.exists = self._old is not None
        self.text, self._encoding = decode_with_encoding(self._old, self.name) if self._old else ("", "utf-8")
        self._line_end = "\r\n" if "\r\n" in (self._old or b"").decode(self._encoding) else "\n"
        if self._old and self._encoded(self.text) != self._old:
            raise UserError(
                tr("{name} mixes line ends, so a change could damage it. Edit it yourself.", name=self.name)
            )

    def _encoded(self, text: str) -> bytes | None:
        try:
            return text.replace("\n", self._line_end).encode(self._encoding)
        except UnicodeError:
            return None

    def _read(self) -> bytes | None:
        if not self._path.exists():
            return None
        if not self._path.is_file() or self._path.stat().st_size > MAX_CHANGED_BYTES:
            raise UserError(tr("Only text files of up to {size} can be changed.", size=size_text(MAX_CHANGED_BYTES)))
        return self._path.read_bytes()

    def diff(self, text: str) -> str:
        lines = difflib.unified_diff(self.text.split("\n") if self.text else [], text.split("\n"), lineterm="")
        return "\n".join(list(lines)[2:])

    def apply(self, text: str) -> ChangePart:
        """The user may have taken minutes to approve, so the file must still be the one that the diff was made from."""
        if (data := self._encoded(text)) is None:
            raise UserError(tr("The encoding of {name} lacks some of these characters.", name=self.name))
        if self._folder.path_of(self.name) != self._path or self._read() != self._old:
            raise UserError(tr("{name} has changed meanwhile, so it was left alone. Read it again.", name=self.name))
        if self.exists and not os.access(self._path, os.W_OK):
            raise UserError(tr("{name} is read-only.", name=self.name))
        _write(self._path, data)
        return ChangePart(
            self.name, str(self._folder.root), self.diff(text), _digest(data), not self.exists, self._old or b""
        )
