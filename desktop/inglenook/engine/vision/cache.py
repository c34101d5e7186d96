"""What the projector has made of images, by their content: in memory, and on disk beside their chats' KV states."""

import os
import threading
import zlib
from collections import OrderedDict
from contextlib import suppress
from pathlib import Path

from inglenook.base.errors import UserError
from inglenook.base.json_files import fingerprint
from inglenook.base.units import MIB
from inglenook.engine.kv.saved_states import Revision, StateFolder
from inglenook.inference.request import Request

MEMORY_BYTES = 256 * MIB
_ENTRY_BYTES = 512  # what an entry costs besides its data


def _read_checked(path: Path) -> bytes | None:
    with suppress(OSError):
        data = path.read_bytes()
        if len(data) > 4 and zlib.crc32(memoryview(data)[4:]) == int.from_bytes(data[:4]):
            return data[4:]
        path.unlink()
    return None


class ImageCache:
    """An entry is named `image.part`. Only those of a request with a `chat` reach the disk. Any thread may use it."""

    def __init__(self, folder: StateFolder | None) -> None:
        self._folder = folder
        self._lock = threading.Lock()  # guards the next three
        self._entries: OrderedDict[str, bytes] = OrderedDict()
        self._size_bytes = 0
        self._unsaved: dict[tuple[str, str], Revision] = {}  # by chat and the entry that it used at that revision

    def keep_with(self, chat: str, name: str) -> None:
        """Save the entry once it is there, unless the chat has lost something by then: it may have been this image."""
        if chat and self._folder:
            revision = self._folder.revision(chat)
            with self._lock:
                self._unsaved[chat, name] = revision

    def get(self, name: str, request: Request) -> bytes | None:
        with self._lock:
            if name in self._entries:
                self._entries.move_to_end(name)
                return self._entries[name]
        if not (self._folder and request.reads_chat_cache):
            return None
        data = next(filter(None, map(_read_checked, self._folder.path.glob(f"*-{name}"))), None)
        return self.put(name, data) if data else None

    def put(self, name: str, data: bytes) -> bytes:
        with self._lock:
            if name not in self._entries:
                self._entries[name] = data
                self._size_bytes += len(data) + _ENTRY_BYTES
            while self._size_bytes > MEMORY_BYTES:
                self._size_bytes -= len(self._entries.popitem(last=False)[1]) + _ENTRY_BYTES
        return data

    def save(self) -> None:
        with self._lock:
            unsaved = [
                (chat, revision, name, self._entries[name])
                for (chat, name), revision in self._unsaved.items()
                if name in self._entries
            ]
            for chat, _, name, _ in unsaved:
                del self._unsaved[chat, name]
        for chat, revision, name, data in unsaved:
            with suppress(OSError, UserError):
                self._write(chat, revision, name, data)

    def _write(self, chat: str, revision: Revision, name: str, data: bytes) -> None:
        folder = self._folder
        assert folder
        path = folder.path / f"{fingerprint(chat)}-{name}"
        with folder.lock:
            if path.exists():
                os.utime(path)  # the folder drops what was used longest ago
            elif folder.is_current(chat, revision) and folder.make_room(len(data)):
                path.write_bytes(zlib.crc32(data).to_bytes(4) + data)
                if not folder.is_current(chat, revision):  # it was erased during the write
                    folder.forget([chat])
