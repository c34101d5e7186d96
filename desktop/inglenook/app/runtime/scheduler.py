"""The owner of every loaded model, of any kind. It lends them out, loads and evicts them, and unloads idle ones."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TypeVar, cast

from inglenook.app.estimate.ledger import MemoryLedger
from inglenook.app.library.service import LibraryService
from inglenook.app.runtime.chat_loader import ChatLoader
from inglenook.app.runtime.claims import Claim, ClaimQueue, Rank, Resident
from inglenook.app.runtime.instance import ChatInstance, EmbeddingInstance, Instance
from inglenook.app.runtime.loader import DoesNotFit, Loader, LoadGuard
from inglenook.base.errors import Cancelled
from inglenook.base.i18n import tr
from inglenook.base.tasks import Stage, Task
from inglenook.base.topics import Topic
from inglenook.inference.request import Priority
from inglenook.models.library import LocalModel

Kind = TypeVar("Kind", bound=Instance)
Result = TypeVar("Result")
_QUIET_POLL_S = 0.1


class Scheduler:
    """Any thread may use it. A load runs on the thread of the caller that needs it. Every wait ends on a cancel."""

    def __init__(
        self,
        chat_loader: ChatLoader,
        embedding_loader: Loader[EmbeddingInstance],
        guard: LoadGuard,
        ledger: MemoryLedger,
        library: LibraryService,
    ) -> None:
        self.chat_loader = chat_loader
        self.embedding_loader = embedding_loader
        self._guard = guard
        self._ledger = ledger
        self._library = library
        # It guards `_queue` and `_closed`, and is never held during a load, an unload, a report or a cancel.
        self._condition = threading.Condition()
        self._queue = ClaimQueue(lambda: self.busy)
        self._closed = False
        self.changed = Topic[None]()  # a model was loaded, unloaded or resized
        library.removing.subscribe(self.unload)

    @property
    def instances(self) -> list[Instance]:
        """The loaded models, the most recently used first."""
        with self._condition:
            residents = sorted(self._queue.residents.values(), key=lambda resident: -resident.used_at)
        return [resident.instance for resident in residents]

    @property
    def chat_instances(self) -> list[ChatInstance]:
        return [instance for instance in self.instances if isinstance(instance, ChatInstance)]

    @property
    def latest(self) -> ChatInstance | None:
        """The chat model that was used last."""
        return next(iter(self.chat_instances), None)

    def instance_named(self, name: str) -> ChatInstance | None:
        return next((instance for instance in self.chat_instances if instance.model.name == name), None)

    @property
    def busy(self) -> bool:
        """A chat model is answering or reading ahead."""
        return any(instance.runner.busy for instance in self.chat_instances)

    @property
    def idle_s(self) -> float:
        """How long no model has been in use."""
        with self._condition:
            if self._queue.waiting or self._queue.leases:
                return 0
            return time.monotonic() - max((resident.used_at for resident in self._queue.residents.values()), default=0)

    @contextmanager
    def lease(
        self,
        loader: Loader[Kind],
        model: LocalModel,
        task: Task,
        priority: Priority = "person",
        *,
        takes_slot: bool = True,
        anyway: bool = False,
    ) -> Iterator[Kind]:
        """Lease a model of the loader's kind for the block, loading it if need be. It is not evicted meanwhile.

        A lease that `takes_slot` waits for a free sequence too, so that no line forms inside the engine, where a
        request for another model could not pass it. A lease within another on the same thread waits for no lease:
        if its model could load only by evicting one in use, it raises DoesNotFit.
        """
        rank = Rank.PERSON if priority == "person" else Rank.PROGRAM
        claim = Claim(loader.checked(model), task.subtask(), rank, takes_slot, loader.sequences, anyway=anyway)
        with self._leased(claim, loader, task) as instance:
            yield instance

    def acquire(
        self, model: LocalModel, task: Task, *, generates_for: Priority | None = None, anyway: bool = False
    ) -> AbstractContextManager[ChatInstance]:
        """Lease a chat model, and one of its sequences if the lease `generates_for` someone."""
        takes_slot = generates_for is not None
        priority = generates_for or "person"
        return self.lease(self.chat_loader, model, task, priority, takes_slot=takes_slot, anyway=anyway)

    def acquire_embedder(
        self, model: LocalModel, task: Task, priority: Priority = "program"
    ) -> AbstractContextManager[EmbeddingInstance]:
        return self.lease(self.embedding_loader, model, task, priority)

    def run_in_background(
        self, loader: Loader[Kind], model: LocalModel, work: Callable[[Kind, Task], Result], task: Task
    ) -> Result:
        """Run work that nobody waits for, under a lease, when no model has other work.

        As soon as other work comes, the task that `work` was given is cancelled and its result dropped. It is called
        again later, so long work keeps what it has finished. Claims made within `work` are background claims too.
        """
        while True:
            claim = Claim(
                loader.checked(model), task.subtask(), Rank.BACKGROUND, takes_slot=True, sequences=loader.sequences
            )
            try:
                with self._leased(claim, loader, task) as instance:
                    result = work(instance, claim.task)
                    claim.task.check()
                    return result
            except Cancelled:
                if task.cancelled or claim.is_nested or not claim.is_preempted:
                    raise

    def try_in_background(
        self, instance: ChatInstance, work: Callable[[ChatInstance, Task], object], task: Task
    ) -> None:
        """The same for a chat model that is loaded, but only once: raise Cancelled if other work comes."""
        if instance not in self.instances:
            raise Cancelled
        claim = Claim(instance.model, task.subtask(), Rank.BACKGROUND, takes_slot=True, sequences=instance.sequences)
        with self._leased(claim, self.chat_loader, task) as leased:
            work(leased, claim.task)

    def give_way(self, task: Task) -> None:
        """Wait until no model has other work. Background work that needs no model calls this between its steps."""
        thread = threading.current_thread()
        self._wait_until(lambda: self._queue.is_quiet or bool(self._queue.lease_of(thread)), task, _QUIET_POLL_S)

    def load(self, model: LocalModel, task: Task, *, anyway: bool = False) -> ChatInstance:
        """Have a chat model in memory."""
        with self.acquire(model, task, anyway=anyway) as instance:
            return instance

    def reload(self, model: LocalModel, task: Task, *, anyway: bool = False) -> ChatInstance:
        """Load a chat model afresh, as its settings now are. Its replies in progress stop, and keep their text."""
        claim = Claim(self.chat_loader.checked(model), task.subtask(), reload=True, anyway=anyway)
        with self._leased(claim, self.chat_loader, task) as instance:
            return instance

    def plan_for_sequences(self, count: int) -> None:
        """Let chat models answer this many requests at once. One that was loaded for fewer reloads at its next use."""
        self.chat_loader.plan_for_sequences(count)

    def touch(self, instance: Instance) -> None:
        """Count as a use some work that holds no lease. Background work gives way to it."""
        with self._changing():
            self._queue.note_foreground_work()
            if resident := self._queue.resident_of(instance):
                resident.used_at = time.monotonic()
        self.note_memory(instance)

    @contextmanager
    def resizing(self, instance: Instance, task: Task) -> Iterator[list[Instance]]:
        """Take the turn to change an instance's memory. Yield the other instances that are idle, in order of eviction.

        The caller need not hold a lease. Raise Cancelled if the instance has been unloaded.
        """
        claim = Claim(instance.model, task, is_growth=True)

        def is_gone() -> bool:
            return not (self._queue.resident_of(instance) or instance in self._queue.unloading)

        with self._queued(claim):
            self._wait_in_line(claim, lambda: self._queue.turn is claim or is_gone())
            with self._condition:
                if not (resident := self._queue.resident_of(instance)):
                    raise Cancelled
                resident.used_at = time.monotonic()
                in_use = [one.instance for one in self._queue.residents.values() if one.leases]
                idle = [one for one in self._queue.in_eviction_order() if one is not instance and one not in in_use]
            try:
                yield idle
            finally:
                self.note_memory(instance)
                self.changed.publish(None)  # a recurrent model's context grows with no change of memory

    def unload_if_idle(self, instances: Sequence[Instance]) -> bool:
        """False if one of them stays, since it is in use."""
        self._unload_where(lambda resident: resident.instance in instances and not resident.leases)
        return not any(instance in instances for instance in self.instances)

    def unload(self, model: LocalModel | None = None) -> None:
        """Unload one model or all, even in mid-load. Replies in progress stop, and keep their text."""

        def is_meant(other: LocalModel) -> bool:
            return model is None or other.path == model.path

        with self._condition:
            queue = self._queue
            under_way = [one for one in queue.waiting if one is queue.turn or queue.is_draining_for(one)]
            stopped = [claim for claim in under_way if is_meant(claim.model)]
        for claim in stopped:
            claim.task.cancel()
        with self._condition:
            self._condition.wait_for(lambda: not any(claim in queue.waiting for claim in stopped))
        self._unload_where(lambda resident: is_meant(resident.instance.model))
        with self._condition:
            self._condition.wait_for(lambda: not queue.unloading)

    def unload_idle(self, idle_s: float) -> None:
        used_before = time.monotonic() - idle_s
        self._unload_where(lambda resident: not resident.leases and resident.used_at < used_before)

    def close(self) -> None:
        with self._condition:
            self._closed = True
            waiting = tuple(self._queue.waiting)
        for claim in waiting:
            claim.task.cancel()
        self.unload()

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Change the queue. Then every waiting thread looks at it again, and background work gives way if it must."""
        preempted: list[Claim] = []
        try:
            with self._condition:
                try:
                    yield
                finally:
                    self._queue.dispatch()
                    preempted = self._queue.preempt()
                    self._condition.notify_all()
        finally:
            for claim in preempted:
                claim.task.cancel()

    def _wake(self) -> None:
        with self._condition:
            self._condition.notify_all()

    def _wait_until(self, is_over: Callable[[], bool], task: Task, poll_s: float | None = None) -> None:
        with task.interrupting(self._wake), self._condition:
            while not self._condition.wait_for(lambda: task.cancelled or is_over(), poll_s):
                self._queue.dispatch()
                self._condition.notify_all()
        task.check()

    @contextmanager
    def _queued(self, claim: Claim) -> Iterator[None]:
        with self._changing():
            if self._closed:
                raise Cancelled
            self._queue.add(claim)
        try:
            yield
        finally:
            with self._changing():
                self._queue.remove(claim)

    def _wait_in_line(self, claim: Claim, is_over: Callable[[], bool]) -> None:
        with self._condition:
            stage = None if is_over() else self._waiting_stage(claim)
        if stage:
            claim.task.report(stage)
        self._wait_until(is_over, claim.task, _QUIET_POLL_S if claim.rank is Rank.BACKGROUND else None)

    def _waiting_stage(self, claim: Claim) -> Stage | None:
        """Say what a claim waits for. It is None for background work, and for the short wait behind a growth."""
        if claim.rank is Rank.BACKGROUND or (claim.is_growth and self._queue.turn and self._queue.turn.is_growth):
            return None
        if self._queue.is_draining_for(claim):
            return Stage.WAITING_FOR_REPLY
        resident = self._queue.usable_resident(claim)
        if resident and not self._queue.is_held_off(resident, claim):
            return Stage.WAITING_FOR_OTHER_CHAT
        return Stage.WAITING_FOR_LOAD

    @contextmanager
    def _leased(self, claim: Claim, loader: Loader[Kind], task: Task) -> Iterator[Kind]:
        """`task` is the caller's. The claim's own can also be cancelled alone, by an unload or by giving way."""
        with self._queued(claim), task.interrupting(claim.task.cancel):
            while not claim.granted:
                self._wait_in_line(claim, lambda: bool(claim.granted) or self._queue.turn is claim)
                if not claim.granted:
                    self._load_in_turn(claim, loader)
            yield cast(Kind, claim.granted.instance)  # the loader has checked that the model is of its kind
            self.note_memory(claim.granted.instance)

    def _load_in_turn(self, claim: Claim, loader: Loader[Instance]) -> None:
        """Load the claim's model and grant the claim, unless it has to give the turn back first."""
        blocking = loader.blocking_the_plan(self.instances)
        if blocking and not self._evict(claim, blocking):
            return
        with self._condition:
            loaded = self._queue.in_eviction_order()
        replaced = [one for one in loaded if one.model.path == claim.model.path]
        others = [one for one in loaded if one not in replaced]
        pending = self._guard.plan(loader, claim.model, others, claim.task, anyway=claim.anyway)
        if not self._evict(claim, replaced + pending.evictions):
            return
        instance = pending.start()
        self._ledger.record(instance, instance.held_bytes)
        with self._changing():
            self._queue.residents[claim.model.path] = resident = Resident(instance)
            self._queue.grant(claim, resident)
        self._library.note_use(claim.model)
        self.changed.publish(None)

    def _evict(self, claim: Claim, instances: Sequence[Instance]) -> bool:
        """Unload instances for a load. False if it gave the turn back, to a better rank or until their leases end."""
        with self._changing():
            claim.task.check()
            if self._queue.is_outranked(claim):
                self._queue.end_turn(claim)
                return False
            residents = [resident for resident in self._queue.residents.values() if resident.instance in instances]
            if in_use := next((resident.instance.model for resident in residents if resident.holds_up(claim)), None):
                if claim.is_nested:
                    raise DoesNotFit(
                        tr(
                            "{model} does not fit beside {other}, which is in use. "
                            "Free some memory, or choose a smaller model.",
                            model=claim.model.title,
                            other=in_use.title,
                        )
                    )
                self._queue.start_drain(claim, residents)
                return False
            self._queue.end_drain(claim)
            taken = self._queue.take_out(residents.__contains__)
        self._free(taken)
        self._wait_until(lambda: not self._queue.unloading, claim.task)
        return True

    def _unload_where(self, is_meant: Callable[[Resident], bool]) -> None:
        with self._changing():
            taken = self._queue.take_out(is_meant)
        self._free(taken)

    def _free(self, instances: Sequence[Instance]) -> None:
        with ExitStack() as stack:  # one that fails to close must not keep the others in memory
            for instance in instances:
                stack.callback(self._forget, instance)
                stack.callback(instance.close)
        if instances:
            self.changed.publish(None)

    def _forget(self, instance: Instance) -> None:
        with self._changing():
            self._queue.unloading.remove(instance)
            self._ledger.release(instance)

    def note_memory(self, instance: Instance) -> None:
        """Memory changes after the load when a context grows, and when the first image needs the projector."""
        with self._condition:
            has_changed = bool(self._queue.resident_of(instance)) and self._ledger.record(instance, instance.held_bytes)
        if has_changed:
            self.changed.publish(None)
