"""Chats' KV caches on disk, so that a chat is read once and not again after a restart.

A state is the engine's own file and a note beside it. The engine aborts on a damaged file, so the note's
checksum is tested first; any fault is a miss.
"""

import glob
import os
import secrets
import shutil
import threading
import zlib
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from inglenook.base.errors import UserError
from inglenook.base.json_files import fingerprint
from inglenook.base.units import GIB, MIB
from inglenook.engine.kv.slots import Checkpoint, Slot
from inglenook.engine.llama.prefix import shared_length

_DISK_LEFT_FREE = 2 * GIB
_MAX_FILES = 400
_EVERY_CHAT = ""
# Reading a token's state from disk is at least this many times quicker than computing it.
ADVANTAGE = 16
Revision = tuple[tuple[int, bytes], ...]


@dataclass(frozen=True)
class _Note:
    """What a state file holds, and its checksums."""

    tokens: list[int]
    checksum: int
    points: tuple[int, ...]  # the lengths of the checkpoints, which are in a third file
    points_checksum: int


@dataclass(frozen=True)
class Found:
    """A state on disk that is worth restoring."""

    path: Path
    note: _Note


def _checksum(path: Path) -> int:
    checksum = 0
    block = bytearray(MIB)
    with path.open("rb", buffering=0) as file:
        while length := file.readinto(block):
            checksum = zlib.crc32(memoryview(block)[:length], checksum)
    return checksum


def _read_note(path: Path) -> _Note | None:
    try:
        data = path.with_suffix(".note").read_bytes()
        is_sound = zlib.crc32(data[4:]) == int.from_bytes(data[:4])
        return msgspec.msgpack.decode(data[4:], type=_Note) if is_sound else None
    except (OSError, msgspec.DecodeError):
        return None


class StateFolder:
    """The states of every model. Any thread may use it."""

    def __init__(self, path: Path, limit_bytes: Callable[[], int], chat_exists: Callable[[str], bool]) -> None:
        """`chat_exists` is asked at each save: any process may erase a chat whose tokens the engine still holds."""
        self.path = path
        self.limit_bytes = limit_bytes
        self._chat_exists = chat_exists
        self.lock = threading.RLock()  # held while a state is written or removed
        self._forgotten = Counter[str]()  # how often this process has removed each chat's files

    def _marker(self, chat: str) -> Path:
        return self.path / f"{fingerprint(chat)}.revision"

    def revision(self, chat: str) -> Revision:
        """It changes whenever any process outdates the chat. Tokens from an earlier revision must not be saved."""

        def of(name: str) -> tuple[int, bytes]:
            with suppress(OSError):
                return self._forgotten[name], self._marker(name).read_bytes()
            return self._forgotten[name], b""

        return of(chat), of(_EVERY_CHAT)

    def is_current(self, chat: str, revision: Revision) -> bool:
        return self._chat_exists(chat) and self.revision(chat) == revision

    def _mark(self, chat: str) -> None:
        with suppress(OSError):
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._marker(chat).write_bytes(secrets.token_bytes(8))

    def outdate(self, chats: Collection[str]) -> None:
        """Remove the files of chats that go on without some of their text, and keep that from being saved again."""
        for chat in chats:
            self._mark(chat)
        self.forget(chats)

    def outdate_all(self) -> None:
        self._mark(_EVERY_CHAT)
        with self.lock:
            self._forgotten[_EVERY_CHAT] += 1
            self._remove("*-*")

    def _remove(self, pattern: str) -> None:
        for file in self.path.glob(pattern):
            with suppress(OSError):
                file.unlink()

    def forget(self, chats: Collection[str]) -> None:
        with self.lock:
            self._forgotten.update(chats)
            for chat in chats:
                self._remove(f"{fingerprint(chat)}-*")

    def keep_only(self, chats: Collection[str]) -> None:
        """Remove what is left of chats that another process deleted."""
        with self.lock:
            kept = map(fingerprint, (*chats, _EVERY_CHAT))
            for name in {file.name[:32] for file in self.path.glob("*[-.]*")}.difference(kept):
                self._remove(f"{glob.escape(name)}[-.]*")

    def make_room(self, size_bytes: int) -> bool:
        """Remove the states that were used longest ago."""
        with self.lock:
            room = self.limit_bytes() - size_bytes
            if size_bytes and room < 0:
                return False
            found: dict[str, list[os.stat_result]] = {}
            for file in self.path.glob("*-*"):
                found.setdefault(file.stem, []).append(file.stat())
            newest_first = sorted(found, key=lambda name: -max(stat.st_mtime for stat in found[name]))
            for number, name in enumerate(newest_first):
                room -= sum(stat.st_size for stat in found[name])
                if room < 0 or number >= _MAX_FILES:
                    self._remove(f"{name}.*")
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            return shutil.disk_usage(self.path).free > size_bytes + _DISK_LEFT_FREE


class SavedStates:
    """The states that suit one model as it is loaded. `key` stands for all that their bytes depend on."""

    def __init__(self, folder: StateFolder, key: str) -> None:
        self._folder = folder
        self._key = key

    def _path(self, chat: str) -> Path:
        return self._folder.path / f"{fingerprint(chat)}-{self._key}.state"

    def revision(self, chat: str) -> Revision:
        return self._folder.revision(chat)

    def save(self, slot: Slot, chat: str, revision: Revision) -> None:
        """Do nothing if the file is nearly as good already: each save rewrites all of it."""
        path = self._path(chat)
        folder = self._folder
        old = _read_note(path)
        new_tokens = len(slot.tokens) - (shared_length(old.tokens, slot.tokens) if old else 0)
        if new_tokens < max(1, min(64, len(slot.tokens) // ADVANTAGE)):
            return
        scratch = path.with_suffix(f".{os.getpid()}")
        with folder.lock, suppress(OSError, UserError):
            points = slot.checkpoints[-2:]
            packed = msgspec.msgpack.encode(points)
            if not (folder.is_current(chat, revision) and folder.make_room(slot.state_bytes + len(packed))):
                return
            try:
                if slot.write(scratch):
                    lengths = tuple(point.length for point in points)
                    note = msgspec.msgpack.encode(_Note(slot.tokens, _checksum(scratch), lengths, zlib.crc32(packed)))
                    scratch.replace(path)
                    path.with_suffix(".points").write_bytes(packed)
                    path.with_suffix(".note").write_bytes(zlib.crc32(note).to_bytes(4) + note)
            finally:
                scratch.unlink(missing_ok=True)
            if not folder.is_current(chat, revision):  # it was erased during the write
                folder.forget([chat])

    def find(self, chat: str, tokens: list[int], at_hand: int, *, cuts_anywhere: bool) -> Found | None:
        """Look for a state that saves enough of `tokens` to be worth reading: the chat's own, or else any."""

        def gain(found: Found) -> int:
            shared = shared_length(found.note.tokens, tokens)
            if not cuts_anywhere and shared < len(found.note.tokens):
                shared = max((point for point in found.note.points if point <= shared), default=0)
            return (shared - at_hand) * ADVANTAGE - len(found.note.tokens)

        def best(paths: list[Path]) -> Found | None:
            found = (Found(path, note) for path in paths if (note := _read_note(path)))
            return max((one for one in found if gain(one) > 0), key=gain, default=None)

        if (len(tokens) - at_hand) * ADVANTAGE <= len(tokens):
            return None
        # Another chat can offer no more than a shared system prompt, so it is asked only when little is at hand.
        others = at_hand < 64 < len(tokens) or not chat
        return best([self._path(chat)]) or (best([*self._folder.path.glob(f"*-{self._key}.state")]) if others else None)

    def restore(self, found: Found, slot: Slot) -> None:
        path = found.path
        note = found.note
        with suppress(OSError):
            packed = path.with_suffix(".points").read_bytes()
            if (_checksum(path), zlib.crc32(packed)) != (note.checksum, note.points_checksum):
                path.with_suffix(".note").unlink()
                return
            path.touch()
            slot.read(path, note.tokens, msgspec.msgpack.decode(packed, type=list[Checkpoint]))
