"""Connections that only read. In WAL mode they work on a snapshot, so they neither wait for a write nor delay one."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from inglenook.chats import connections

_MAX_IDLE = 3


class ReaderPool:
    """It serves the file that the writer has opened, until that is closed or replaced. Any thread may use it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()  # guards the two below; never held while a connection is used
        self._identity: tuple[int, ...] | None = None
        self._idle: list[sqlite3.Connection] = []  # a new list for each file that is served

    def start(self, identity: tuple[int, ...]) -> None:
        with self._lock:
            self._identity = identity

    def serves(self, identity: tuple[int, ...]) -> bool:
        return identity == self._identity

    def stop(self) -> None:
        """A connection that is in use is closed when it comes back."""
        with self._lock:
            idle = self._idle
            self._idle = []
            self._identity = None
        for connection in idle:
            connection.close()

    @contextmanager
    def lent(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            taken_from = self._idle
            connection = taken_from.pop() if taken_from else None
        with ExitStack() as unless_kept:
            connection = unless_kept.enter_context(closing(connection or connections.beside_writer(self._path)))
            yield connection
            with self._lock:
                if self._identity and taken_from is self._idle and len(self._idle) < _MAX_IDLE:
                    self._idle.append(connection)
                    unless_kept.pop_all()
