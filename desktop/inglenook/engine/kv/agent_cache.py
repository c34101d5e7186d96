"""What one model keeps of agents' prompts beyond its slots.

An agent is a program whose prompts open with a long prefix: its instructions and its tools. The prefix is copied as
soon as it has been read, and a conversation when its slot is about to lose it.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from inglenook.base.json_files import fingerprint
from inglenook.engine.kv.saved_states import ADVANTAGE, SavedStates
from inglenook.engine.kv.slots import Slot
from inglenook.engine.kv.snapshots import Snapshot, SnapshotStore
from inglenook.engine.llama.prefix import shared_length

MIN_TOKENS = 512  # fewer are soon read again


@dataclass(frozen=True)
class _Tenant:
    """The agent's prompt that a slot was last taken for."""

    length: int = 0
    prefixes: tuple[int, ...] = ()  # the lengths at which to copy it, the whole prefix last


class AgentCache:
    """Only the model's inference thread uses it."""

    def __init__(self, store: SnapshotStore, key: str) -> None:
        self._store = store
        self._key = key
        self._files = SavedStates(store.folder, key)
        self._tenants: dict[Slot, _Tenant] = {}

    def prefixes(self, slot: Slot) -> tuple[int, ...]:
        return self._tenants.get(slot, _Tenant()).prefixes

    def would_lose(self, slot: Slot, kept: int) -> bool:
        """Say whether cutting a slot back costs an agent much of its prompt. The reply after it does not count."""
        return min(len(slot.tokens), self._tenants.get(slot, _Tenant()).length) - kept >= MIN_TOKENS

    def leave(self, slot: Slot, kept: int) -> None:
        """Call it before a slot is cut back to `kept` tokens for another use."""
        if self.would_lose(slot, kept):
            self._copy(slot, is_prefix=False)
        self._tenants.pop(slot, None)

    def enter(self, slot: Slot, tokens: list[int], prefix: int) -> None:
        """Call it when a slot is taken for a prompt whose first `prefix` tokens are instructions and tools."""
        prefixes = [prefix]
        if not slot.kind.is_plain:
            # Agents end their instructions with the date or the folder. This cache cannot be cut back to before those,
            # so it is also copied where this prefix parts from an earlier one.
            earlier = (one.tokens for one in self._store.of(self._key) if one.is_prefix)
            shared = max((shared_length(one, tokens) for one in earlier), default=0)
            if MIN_TOKENS <= shared < prefix:
                prefixes.insert(0, shared)
        self._tenants[slot] = _Tenant(len(tokens), tuple(prefixes))

    def restore(self, slot: Slot, tokens: list[int], at_hand: int, vacate: Callable[[int], bool]) -> None:
        """Fill the slot if a copy saves enough over the tokens `at_hand`. `vacate` frees it and that many cells."""
        prefix = self.prefixes(slot)[-1]
        cuts_anywhere = slot.kind.is_plain

        def gain(snapshot: Snapshot) -> int:
            return (snapshot.reusable(tokens, cuts_anywhere=cuts_anywhere) - at_hand) * ADVANTAGE - len(snapshot.tokens)

        snapshots = self._store.of(self._key)
        for snapshot in snapshots:
            if snapshot.is_prefix and snapshot.tokens == tokens[: len(snapshot.tokens)]:
                snapshot.used_at = time.monotonic()
        for snapshot in sorted((one for one in snapshots if gain(one) > 0), key=gain, reverse=True):
            if vacate(len(snapshot.tokens)):
                slot.load(snapshot.state, snapshot.tokens, snapshot.checkpoints)
                if not snapshot.is_prefix and slot.reusable(tokens) > (prefix + len(snapshot.tokens)) // 2:
                    self._store.remove(snapshot)  # its conversation goes on in the slot
                return
        if self._store.folder.limit_bytes():
            found = self._files.find("", tokens[:prefix], at_hand, cuts_anywhere=cuts_anywhere)
            if found and vacate(len(found.note.tokens)):
                self._files.restore(found, slot)

    def keep_prefix(self, slot: Slot) -> None:
        """Call it when a slot holds exactly one of its `prefixes`."""
        self._copy(slot, is_prefix=True)
        self._write(slot)

    def close(self, slot: Slot) -> None:
        """The disk may still lack the prefix, if that was already cached when the user asked for it there."""
        prefixes = self.prefixes(slot)
        self.leave(slot, 0)
        if prefixes and slot.reusable(slot.tokens[: prefixes[-1]]) == prefixes[-1]:
            slot.rewind(prefixes[-1])
            self._write(slot)

    def _write(self, slot: Slot) -> None:
        if slot.tokens and self._store.folder.limit_bytes():
            name = fingerprint(slot.tokens)
            self._files.save(slot, name, self._files.revision(name))

    def _copy(self, slot: Slot, *, is_prefix: bool) -> None:
        if any(one.tokens == slot.tokens and one.is_prefix >= is_prefix for one in self._store.of(self._key)):
            return
        checkpoints = [] if is_prefix else slot.checkpoints[-2:]
        size_bytes = slot.state_bytes + sum(len(point.state) for point in checkpoints)
        if self._store.make_room(size_bytes, for_prefix=is_prefix):
            with suppress(MemoryError):
                self._store.add(Snapshot(self._key, list(slot.tokens), slot.copy_state(), checkpoints, is_prefix))
