"""The scheduler's queue: who gets a lease next, and whose turn it is to change what is in memory.

It holds no lock and never waits. These rules keep the claims from waiting for each other in a circle:

- A claim has the turn only while it works: planning, unloading, loading or growing. A load that finds a model in use
  gives the turn back, and lets that model drain.
- A growth, and any claim from a thread that holds a lease, never waits for a lease, a slot or a drain.
- So whoever holds a lease waits for the turn at most, and every lease ends.
"""

import bisect
import itertools
import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from inglenook.app.runtime.instance import Instance
from inglenook.base.tasks import Task
from inglenook.models.library import LocalModel

# Background work rests this long after other work, so that it does not start between two steps of one reply.
BACKGROUND_REST_S = 0.5
_arrivals = itertools.count()


class Rank(IntEnum):
    """The lowest is served first."""

    PERSON = 0
    PROGRAM = 1
    BACKGROUND = 2  # nobody waits for it


@dataclass(eq=False)
class Claim:
    """A request to use a model, which is a lease once it is granted, or a request to grow a model's context."""

    model: LocalModel
    task: Task
    rank: Rank = Rank.PERSON
    takes_slot: bool = False  # it computes, and so needs one of the instance's sequences
    sequences: int = 1  # an instance that answers fewer requests at once is loaded again
    reload: bool = False  # load afresh even if it is loaded, and stop its replies
    anyway: bool = False
    is_growth: bool = False  # it needs the turn, and no lease
    thread: threading.Thread = field(default_factory=threading.current_thread)
    arrival: int = field(default_factory=_arrivals.__next__)
    is_nested: bool = False  # its thread holds a lease already
    is_preempted: bool = False  # it is background work that must give way
    granted: "Resident | None" = None

    @property
    def passes_drains(self) -> bool:
        """A drain may be waiting for this claim's thread, or for the reply that needs this growth."""
        return self.is_nested or self.is_growth


@dataclass(eq=False)
class Resident:
    """An instance, and who is using it."""

    instance: Instance
    leases: list[Claim] = field(default_factory=list)
    used_at: float = field(default_factory=time.monotonic)
    outdated: bool = False  # its file has been replaced, or it has gained a projector

    def holds_up(self, load: Claim) -> bool:
        """Say whether `load` must wait before it evicts this. A reload stops its own model's replies instead."""
        return bool(self.leases) and not (load.reload and load.model.path == self.instance.model.path)


@dataclass(frozen=True)
class Drain:
    """A load that waits for the leases of the models that it will evict. Those models get no new ones."""

    load: Claim
    residents: Sequence[Resident]

    @property
    def is_over(self) -> bool:
        return not any(resident.holds_up(self.load) for resident in self.residents)


class ClaimQueue:
    """Claims are served by rank, and within a rank the first to come goes first."""

    def __init__(self, is_computing: Callable[[], bool]) -> None:
        """`is_computing` also sees the work that holds no lease, such as reading ahead."""
        self.residents: dict[str, Resident] = {}  # by the model's path
        self.unloading: list[Instance] = []  # they have left `residents`, and still hold memory
        self.waiting: list[Claim] = []
        self.leases: list[Claim] = []
        self.turn: Claim | None = None  # loads and growths take turns, so that each is planned against a settled ledger
        self.drain: Drain | None = None
        self._is_computing = is_computing
        self._foreground_at = -math.inf  # when work that somebody waits for last ended

    def resident_of(self, instance: Instance) -> Resident | None:
        resident = self.residents.get(instance.model.path)
        return resident if resident and resident.instance is instance else None

    def lease_of(self, thread: threading.Thread) -> Claim | None:
        return next((lease for lease in self.leases if lease.thread is thread), None)

    def take_out(self, is_meant: Callable[[Resident], bool]) -> list[Instance]:
        """Move residents to `unloading`, and return their instances for the caller to close."""
        paths = [path for path, resident in self.residents.items() if is_meant(resident)]
        taken = [self.residents.pop(path).instance for path in paths]
        self.unloading += taken
        return taken

    def add(self, claim: Claim) -> None:
        if held := self.lease_of(claim.thread):
            claim.is_nested = True
            claim.rank = held.rank
            claim.arrival = held.arrival
        if not claim.is_growth and (resident := self.residents.get(claim.model.path)):
            loaded = resident.instance.model
            has_new_projector = claim.model.projector not in ("", loaded.projector)
            has_new_drafter = claim.model.drafter not in ("", loaded.drafter)
            resident.outdated |= loaded.stamp != claim.model.stamp or has_new_projector or has_new_drafter
        bisect.insort(self.waiting, claim, key=lambda one: (one.rank, one.arrival))

    def remove(self, claim: Claim) -> None:
        self.end_turn(claim)
        if claim.granted:
            self.leases.remove(claim)
            claim.granted.leases.remove(claim)
            claim.granted.used_at = time.monotonic()
        else:
            self.waiting.remove(claim)
        if claim.rank < Rank.BACKGROUND:
            self.note_foreground_work()

    def grant(self, claim: Claim, resident: Resident) -> None:
        self.end_turn(claim)
        self.waiting.remove(claim)
        self.leases.append(claim)
        resident.leases.append(claim)
        resident.used_at = time.monotonic()
        claim.granted = resident

    def end_turn(self, claim: Claim) -> None:
        if self.turn is claim:
            self.turn = None
        self.end_drain(claim)

    def start_drain(self, load: Claim, residents: Sequence[Resident]) -> None:
        """The load gets the turn again once the leases have ended, and plans afresh."""
        self.turn = None
        self.drain = Drain(load, residents)

    def end_drain(self, load: Claim) -> None:
        if self.is_draining_for(load):
            self.drain = None

    def is_draining_for(self, load: Claim) -> bool:
        return self.drain is not None and self.drain.load is load

    def dispatch(self) -> None:
        """Pass on the turn if it is free, and grant every lease that can be granted."""
        if self.drain and self.drain.load is not self.turn and self.usable_resident(self.drain.load):
            self.drain = None  # another claim has loaded its model
        if not (self.turn or self.unloading):
            self.turn = self._next_for_turn()
            if self.turn and not (self.turn.passes_drains or self.is_draining_for(self.turn)):
                self.drain = None  # its load has been overtaken
        for claim in tuple(self.waiting):
            resident = self.usable_resident(claim)
            if resident and claim is not self.turn and self._admits(resident, claim):
                self.grant(claim, resident)

    def usable_resident(self, claim: Claim) -> Resident | None:
        """Return the resident that the claim can lease, or None if it needs the turn."""
        resident = self.residents.get(claim.model.path)
        if not resident or claim.reload or claim.is_growth:
            return None
        if claim.is_nested and resident.leases:
            return resident  # even an outdated one, since loading it again would wait for those leases
        is_current = (
            not resident.outdated and resident.instance.is_usable and resident.instance.sequences >= claim.sequences
        )
        return resident if is_current else None

    def is_held_off(self, resident: Resident, claim: Claim) -> bool:
        """A drain keeps new leases off its models, except those of a better rank than its load."""
        return self.drain is not None and resident in self.drain.residents and claim.rank >= self.drain.load.rank

    def _admits(self, resident: Resident, claim: Claim) -> bool:
        """Leases of a worse rank leave their slots free: the step loop serves a person before a program."""
        if claim.is_nested:
            return True
        if self.is_held_off(resident, claim) or not self._may_start(claim):
            return False
        taken = sum(lease.takes_slot and lease.rank <= claim.rank for lease in resident.leases)
        return not claim.takes_slot or taken < resident.instance.sequences

    def _next_for_turn(self) -> Claim | None:
        is_behind_drain = False
        for claim in self.waiting:
            if self.usable_resident(claim):
                continue
            if claim.passes_drains:
                return claim
            if self.drain and self.drain.load is claim and not self.drain.is_over:
                is_behind_drain = True
            elif not is_behind_drain and self._may_start(claim):
                return claim
        return None

    def is_outranked(self, load: Claim) -> bool:
        """Say whether a load must pass the turn to a better rank. Not a nested one, which that rank may wait for."""
        rivals = (other for other in self.waiting if other.rank < load.rank and not self.usable_resident(other))
        return not load.is_nested and any(rivals)

    def in_eviction_order(self) -> list[Instance]:
        """List drained instances, then idle ones, then those in use; in each group the least recently used first."""
        drained = self.drain.residents if self.drain and self.drain.load is self.turn else ()

        def order(resident: Resident) -> tuple[bool, bool, float]:
            is_in_use = any(lease.rank < Rank.BACKGROUND for lease in resident.leases)
            return resident not in drained, is_in_use, resident.used_at

        return [resident.instance for resident in sorted(self.residents.values(), key=order)]

    def note_foreground_work(self) -> None:
        self._foreground_at = time.monotonic()

    @property
    def _has_foreground_work(self) -> bool:
        is_claimed = any(claim.rank < Rank.BACKGROUND for claim in (*self.waiting, *self.leases))
        return is_claimed or time.monotonic() - self._foreground_at < BACKGROUND_REST_S

    @property
    def is_quiet(self) -> bool:
        """Background work may start. This can turn true with no change to the queue, so waiting for it takes a poll."""
        return not (self._has_foreground_work or self._is_computing())

    def _may_start(self, claim: Claim) -> bool:
        return claim.rank < Rank.BACKGROUND or self.is_quiet

    def preempt(self) -> list[Claim]:
        """Mark and return the background claims that must now give way. The caller cancels their tasks.

        A load goes on if somebody is waiting for the same model.
        """
        if not self._has_foreground_work:
            return []
        started = [*self.leases]
        wanted = {claim.model.path for claim in self.waiting if claim.rank < Rank.BACKGROUND}
        if self.turn and self.turn.model.path not in wanted:
            started.append(self.turn)
        if self.drain and self.drain.load is not self.turn:
            started.append(self.drain.load)
        preempted = [claim for claim in started if claim.rank is Rank.BACKGROUND and not claim.is_preempted]
        for claim in preempted:
            claim.is_preempted = True
        return preempted
