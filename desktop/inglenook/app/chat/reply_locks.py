"""One reply at a time in each chat, across all of Inglenook's processes."""

import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr


class ChatBusy(UserError):
    def __init__(self) -> None:
        super().__init__(tr("This chat is still being answered. Wait for that reply, or stop it."))


class ReplyLocks:
    """A process holds a chat's lock while it answers there. It may take it again, for a reply that replaces another."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._guard = threading.Lock()  # guards the two below
        self._files: dict[int, FileLock] = {}
        self._holders = Counter[int]()

    def acquire(self, chat_id: int, *, across_processes: bool) -> None:
        with self._guard:
            if across_processes and not self._holders[chat_id]:
                self._lock_file(chat_id)
            self._holders[chat_id] += 1

    def _lock_file(self, chat_id: int) -> None:
        lock = FileLock(self._folder / f"{chat_id}.lock", timeout=0, thread_local=False)
        with suppress(OSError):  # a cache that cannot be written is no reason to refuse a reply
            try:
                lock.acquire()
            except Timeout:
                raise ChatBusy from None
            self._files[chat_id] = lock

    def release(self, chat_id: int) -> None:
        with self._guard:
            self._holders -= Counter([chat_id])
            if not self._holders[chat_id] and (lock := self._files.pop(chat_id, None)):
                lock.release()
