"""Copies of agents' KV states in RAM. They outlive a slot and a model's load, so that an agent starts at once."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from inglenook.base.units import GIB
from inglenook.engine.kv.saved_states import StateFolder
from inglenook.engine.kv.slots import Checkpoint
from inglenook.engine.llama.cells import whole_length
from inglenook.engine.llama.prefix import shared_length
from inglenook.hardware.machine import read_ram

_MAX_BYTES = 8 * GIB
_SHARE_OF_FREE_RAM = 0.25
_MAX_OF_A_KIND = 4  # prefixes, and conversations
_UNUSED_S = 2 * 3600


@dataclass(eq=False)
class Snapshot:
    key: str  # stands for the model and all else that the state's bytes depend on
    tokens: list[int]
    state: bytearray
    checkpoints: list[Checkpoint]
    is_prefix: bool  # it holds only instructions and tools, and no conversation
    used_at: float = field(default_factory=time.monotonic)

    @property
    def size_bytes(self) -> int:
        return len(self.state) + sum(len(point.state) for point in self.checkpoints)

    def reusable(self, tokens: Sequence[int], *, cuts_anywhere: bool) -> int:
        shared = whole_length(self.tokens, shared_length(self.tokens, tokens))
        if cuts_anywhere or shared == len(self.tokens):
            return shared
        return max((point.length for point in self.checkpoints if point.length <= shared), default=0)


class SnapshotStore:
    """The snapshots of every model. Any thread may use it. No plan counts them, so they give way when RAM is short."""

    def __init__(self, folder: StateFolder, free_bytes: Callable[[], int] = lambda: read_ram().free_bytes) -> None:
        """`folder` is for the prefixes. Its limit is 0 unless the user wants them on disk."""
        self.folder = folder
        self._free_bytes = free_bytes
        self._writing = threading.Lock()  # guards the writers of `_snapshots`, which is replaced and never changed
        self._snapshots: list[Snapshot] = []

    @property
    def size_bytes(self) -> int:
        return sum(snapshot.size_bytes for snapshot in self._snapshots)

    def of(self, key: str) -> list[Snapshot]:
        return [snapshot for snapshot in self._snapshots if snapshot.key == key]

    def _limit_bytes(self) -> float:
        return min(_MAX_BYTES, _SHARE_OF_FREE_RAM * (self._free_bytes() + self.size_bytes))

    def _keep_within(self, room_bytes: float, count: int) -> None:
        """Prefixes stay longest, since every new session needs them; and then what was used last."""
        used_after = time.monotonic() - _UNUSED_S
        with self._writing:
            kept: list[Snapshot] = []
            for one in sorted(self._snapshots, key=lambda one: (not one.is_prefix, -one.used_at)):
                of_its_kind = sum(other.is_prefix == one.is_prefix for other in kept)
                if one.size_bytes <= room_bytes and of_its_kind < count and one.used_at > used_after:
                    room_bytes -= one.size_bytes
                    kept.append(one)
            self._snapshots = kept

    def make_room(self, size_bytes: int, *, for_prefix: bool) -> bool:
        room_bytes = self._limit_bytes() - size_bytes
        untouchable = 0 if for_prefix else sum(one.size_bytes for one in self._snapshots if one.is_prefix)
        if room_bytes < untouchable:
            return False
        self._keep_within(room_bytes, _MAX_OF_A_KIND)
        return True

    def add(self, snapshot: Snapshot) -> None:
        with self._writing:
            self._snapshots = [*self._snapshots, snapshot]
        self._keep_within(_MAX_BYTES, _MAX_OF_A_KIND)

    def remove(self, snapshot: Snapshot) -> None:
        with self._writing:
            self._snapshots = [one for one in self._snapshots if one is not snapshot]

    def clear(self) -> bool:
        """Return whether that freed any memory."""
        had_some = bool(self._snapshots)
        self._keep_within(0, 0)
        return had_some

    def tidy(self) -> None:
        """Give back RAM that other programs now need, and erase the files once the user no longer wants them."""
        if self._snapshots:
            self._keep_within(self._limit_bytes(), _MAX_OF_A_KIND)
        if not self.folder.limit_bytes():
            self.folder.keep_only(())
