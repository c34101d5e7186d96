"""Small typed JSON files: whole after a crash, and shared safely between processes."""

import hashlib
import itertools
import json
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import msgspec
from filelock import FileLock

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.paths import PRIVATE_FILE, PRIVATE_FOLDER

T = TypeVar("T")
_SHARING_RETRIES = 50 if os.name == "nt" else 0
_SHARING_PAUSE_S = 0.02
_own_turn = threading.Lock()  # so that only other processes are ever in the way


def _retry_while_shared[T](operation: Callable[[], T]) -> T:
    """Windows refuses to replace a file that is being read, and to read one that is being replaced."""
    for _ in range(_SHARING_RETRIES):
        with _own_turn, suppress(PermissionError):
            return operation()
        time.sleep(_SHARING_PAUSE_S)
    return operation()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a private file that takes the place of `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".tmp")
    try:
        with os.fdopen(handle, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _retry_while_shared(lambda: Path(name).replace(path))
    finally:
        Path(name).unlink(missing_ok=True)


def locked(path: Path) -> FileLock:
    """Return the lock that processes and threads hold in turn to change `path`."""
    path.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    return FileLock(path.with_name(f".{path.name}.lock"), mode=PRIVATE_FILE)


def write_json(path: Path, value: object) -> None:
    with replacing(path) as file:
        file.write(msgspec.json.format(msgspec.json.encode(value)))


def damaged_name(path: Path) -> Path:
    """Return an unused name to keep a damaged file under, so that nothing overwrites what it may still hold."""
    stamp = time.strftime("%Y%m%d-%H%M%S")
    names = (path.with_name(f"{path.name}.damaged-{stamp}-{number}") for number in itertools.count(1))
    return next(name for name in names if not name.exists())


def set_aside(path: Path) -> Path:
    return path.rename(damaged_name(path))


def keep_copy(path: Path) -> Path:
    """Copy a damaged file. Unlike `set_aside`, this leaves no moment at which a reader finds no file."""
    copy = damaged_name(path)
    with replacing(copy) as file:
        file.write(path.read_bytes())
    return copy


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(parts, order="deterministic")).hexdigest()[:32]


def _parse(path: Path) -> object:
    try:
        # Given bytes, `json` also reads the byte-order marks and the UTF-16 of Notepad and PowerShell.
        return json.loads(_retry_while_shared(path.read_bytes))
    except RecursionError:
        raise ValueError(tr("it is nested too deeply")) from None


def _typed[T](value: object, kind: type[T]) -> T:
    try:
        # Through bytes, so that half of a surrogate pair is refused here and not when it is written.
        return msgspec.json.decode(msgspec.json.encode(value), type=kind, strict=False)
    except (msgspec.DecodeError, UserError, RecursionError, OverflowError) as error:
        raise ValueError(str(error)) from None


def read_salvaging[T](path: Path, kind: type[T]) -> tuple[T, list[str]]:
    """Read an object whose fields all have defaults, leaving out each invalid value, however deep it lies.

    Return it with the dotted names of what was left out. Raise ValueError if the file is not a JSON object.
    """
    document = _parse(path)
    if not isinstance(document, dict):
        raise ValueError(tr("it does not hold a JSON object"))
    dropped: list[str] = []

    def is_valid(value: object, place: tuple[str | int, ...]) -> bool:
        for step in reversed(place):
            value = [value] if isinstance(step, int) else {step: value}
        try:
            _typed(value, kind)
        except ValueError:
            return False
        return True

    def pruned(value: Any, place: tuple[str | int, ...]) -> Any:
        kept = {}
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            inner = (*place, key)
            if is_valid(item, inner):
                kept[key] = item
            elif isinstance(item, dict | list) and is_valid(type(item)(), inner):
                kept[key] = pruned(item, inner)
            else:
                dropped.append(".".join(map(str, inner)).encode(errors="replace").decode())
        return kept if isinstance(value, dict) else list(kept.values())

    return _typed(pruned(document, ()), kind), dropped


class JsonFile[T]:
    """A record that the user would miss. A damaged file is set aside, and `notify` is told."""

    def __init__(self, path: Path, kind: type[T], notify: Callable[[str], None]) -> None:
        self._path = path
        self._kind = kind
        self._notify = notify

    def read(self) -> T:
        try:
            return _typed(_parse(self._path), self._kind)
        except FileNotFoundError:
            pass
        except ValueError as error:
            kept = self._path
            with suppress(OSError):  # in a read-only home it stays where it is
                kept = set_aside(self._path)
            self._notify(
                tr(
                    "{file} was damaged ({error}), so it starts afresh. The old one is {path}.",
                    file=self._path.name,
                    error=error,
                    path=kept,
                )
            )
        return self._kind()

    def change(self, edit: Callable[[T], T]) -> T:
        with locked(self._path):
            value = edit(self.read())
            write_json(self._path, value)
        return value


class Cache:
    """A folder of results that can be computed again. Any fault in reading one is a miss."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, key: str, kind: type[T]) -> T | None:
        try:
            return msgspec.msgpack.decode((self._folder / key).read_bytes(), type=kind)
        except (OSError, msgspec.DecodeError):
            return None

    def put(self, key: str, value: T) -> T:
        with suppress(OSError), replacing(self._folder / key) as file:
            file.write(msgspec.msgpack.encode(value))
        return value

    def get_or_make(self, key: str, kind: type[T], make: Callable[[], T]) -> T:
        found = self.get(key, kind)
        return self.put(key, make()) if found is None else found
