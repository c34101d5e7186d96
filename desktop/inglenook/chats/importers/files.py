"""The JSON values in a file, a folder or an archive, one at a time, so that size costs no memory."""

import io
import json
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.text import encoding_of, not_text
from inglenook.base.units import GIB, MIB, size_text

MAX_TOTAL_BYTES = 8 * GIB
MAX_CHAT_CHARACTERS = 512 * MIB  # a hundred photographs, as base64
MAX_FILES = 200_000
_VALUE_START = re.compile(r"[^\s,\[\]\x1a]")  # \x1a is the end-of-file mark of old Windows tools
_ASSET_ID = re.compile(r"file[-_][A-Za-z0-9]+")
_NOT_ASCII = bytes(range(128, 256))
_LONGEST_ESCAPE = 12  # a surrogate pair, written as two \u escapes


@dataclass(frozen=True)
class Document:
    """A JSON file, or a file that a chat refers to, on disk or in an archive."""

    name: PurePosixPath
    size_bytes: int
    open: Callable[[], IO[bytes]]
    is_json: bool = True  # a file that the user names is, whatever it is called


def asset_id(name: str) -> str:
    """ChatGPT starts the name of an uploaded or drawn file with its id. Empty for any other name."""
    found = _ASSET_ID.match(name)
    return found[0] if found else ""


def _is_json(name: PurePosixPath) -> bool:
    return name.suffix.lower() in (".json", ".jsonl") and not name.name.startswith("._")


def _on_disk(path: Path) -> Document:
    return Document(PurePosixPath(path.as_posix()), path.stat().st_size, lambda: path.open("rb"))


def _is_archive_of_chats(name: PurePosixPath) -> bool:
    """An export can hold its chats in a second archive, beside archives of the files that the user uploaded."""
    return bool(re.fullmatch(r"(?i)(?!\._).*(conversation|chat).*\.zip", name.name))


def _check_size(name: str, sizes: Sequence[int]) -> None:
    if len(sizes) > MAX_FILES or sum(sizes) > MAX_TOTAL_BYTES:
        raise UserError(
            tr(
                "{name} holds over {size} of chats or {files} files, which is the limit. Import it in parts.",
                name=name,
                size=size_text(MAX_TOTAL_BYTES),
                files=MAX_FILES,
            )
        )


def _in_archive(file: Path | IO[bytes], name: str, opened: ExitStack, *, is_inner: bool = False) -> list[Document]:
    archive = opened.enter_context(zipfile.ZipFile(file))
    members = [(PurePosixPath(info.filename), info) for info in archive.infolist()]
    wanted = [(path, info) for path, info in members if _is_json(path) or (not is_inner and _is_archive_of_chats(path))]
    _check_size(name, [info.file_size for _, info in wanted])
    found = [
        Document(path, info.file_size, partial(archive.open, info), is_json=False)
        for path, info in members
        if asset_id(path.name) and not (_is_json(path) or info.flag_bits & 1)
    ]
    for path, info in wanted:
        if info.flag_bits & 1:
            raise UserError(tr("{name} has a password. Unpack it, and import the folder.", name=name))
        if _is_json(path):
            found.append(Document(path, info.file_size, partial(archive.open, info)))
            continue
        # Reading an archive means seeking, and each seek in a packed member would unpack it again.
        unpacked = opened.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        with archive.open(info) as packed:
            shutil.copyfileobj(packed, unpacked)
        found += _in_archive(unpacked, path.name, opened, is_inner=True)
    return found


def _find(path: Path, opened: ExitStack) -> list[Document]:
    if path.is_dir():
        found = []
        for file in sorted(path.rglob("*")):
            is_json = _is_json(PurePosixPath(file.name))
            if (is_json or asset_id(file.name)) and file.is_file():
                found.append(replace(_on_disk(file), is_json=is_json))
            elif _is_archive_of_chats(PurePosixPath(file.name)) and zipfile.is_zipfile(file):
                found += _in_archive(file, file.name, opened, is_inner=True)
        return found
    with path.open("rb") as start:
        if start.read(2) == b"PK":
            return _in_archive(path, path.name, opened)
    # Jan keeps a chat in two files, and either may be the one that was picked.
    pair = [path.with_name(name) for name in ("thread.json", "messages.jsonl")]
    return [_on_disk(file) for file in (pair if path in pair else [path]) if file.exists()]


@contextmanager
def documents_in(path: Path) -> Iterator[list[Document]]:
    try:
        with ExitStack() as opened:
            found = _find(path, opened)
            _check_size(path.name, [document.size_bytes for document in found if document.is_json])
            yield found
    except (zipfile.BadZipFile, zlib.error, NotImplementedError, EOFError) as error:
        raise UserError(
            tr("{file} is a damaged or cut-off archive ({error}). Download it again.", file=path.name, error=error)
        ) from None


class _ValueReader:
    """Parses a JSON document through a window of text, which grows only until it holds one whole value."""

    def __init__(self, raw: IO[bytes], name: str, on_read: Callable[[int], None]) -> None:
        encoding = encoding_of(raw.read(MIB).rstrip(_NOT_ASCII))  # the sample must not end inside a character
        raw.seek(0)
        self._raw = raw
        self._file = io.TextIOWrapper(raw, encoding)
        self._name = name
        self._on_read = on_read
        self._window = ""
        self._at = 0
        self._lines_passed = 0
        self._at_end = False

    def __iter__(self) -> Iterator[Any]:
        decoder = json.JSONDecoder(strict=False)
        while self._find_value():
            try:
                value, self._at = decoder.raw_decode(self._window, self._at)
            except RecursionError:
                raise UserError(
                    tr("{name} is nested too deeply to be a chat. Choose an exported file.", name=self._name)
                ) from None
            except ValueError as error:
                if self._at_end or not self._is_cut_off(error):
                    raise self._explained(error) from None
                self._read_more()
            else:
                yield value

    def _find_value(self) -> bool:
        """Move past the brackets and commas of outer arrays. False at the end of the document."""
        while not (start := _VALUE_START.search(self._window, self._at)):
            if self._at_end:
                return False
            self._at = len(self._window)
            self._read_more()
        self._at = start.start()
        return True

    def _read_more(self) -> None:
        unparsed = self._window[self._at :]
        if len(unparsed) > MAX_CHAT_CHARACTERS:
            raise UserError(
                tr(
                    "One chat in {name} is over {limit}, which is the limit.",
                    name=self._name,
                    limit=size_text(MAX_CHAT_CHARACTERS),
                )
            )
        try:
            more = self._file.read(max(MIB, len(unparsed)))
        except UnicodeError:
            raise not_text(self._name) from None
        self._lines_passed += self._window.count("\n", 0, self._at)
        self._window = unparsed + more
        self._at = 0
        self._at_end = not more
        self._on_read(self._raw.tell())

    def _is_cut_off(self, error: ValueError) -> bool:
        """Whether more text could mend the error."""
        if not isinstance(error, json.JSONDecodeError):
            return True
        return error.pos > len(self._window) - _LONGEST_ESCAPE or error.msg.startswith("Unterminated")

    def _explained(self, error: ValueError) -> UserError:
        line = self._lines_passed + getattr(error, "lineno", 1)
        is_cut_chat = self._is_cut_off(error) and self._window[self._at] == "{"
        if is_cut_chat:
            return UserError(
                tr("{name} is cut off at line {line}. Export the chats again.", name=self._name, line=line)
            )
        return UserError(
            tr("{name} is not valid JSON at line {line}. Export the chats again.", name=self._name, line=line)
        )


def values(document: Document, on_read: Callable[[int], None]) -> Iterator[Any]:
    """Yield each item of an outermost array, or each of several values that follow one another."""
    with document.open() as raw:
        yield from _ValueReader(raw, document.name.name, on_read)
