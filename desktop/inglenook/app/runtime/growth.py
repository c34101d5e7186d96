"""A context that grows with the chat: it is reopened larger, with its cached tokens, before any turn is left out."""

import bisect
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from inglenook.app.estimate.computer import Computer
from inglenook.app.estimate.estimator import Estimate
from inglenook.app.runtime.eviction import fewest_evictions, reserved_by
from inglenook.app.runtime.instance import ChatInstance, Instance
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.base.tasks import Stage, Task
from inglenook.engine.llama.handles import OutOfMemory
from inglenook.hardware.devices import CPU
from inglenook.planner.plans import Plan

log = logging.getLogger(__name__)
_STEP = 256  # the engine rounds a context up to a multiple of this
# Each growth copies the cache, so a smaller gain than this is not worth it.
_LEAST_GROWTH = 1.25


def _must_grow(instance: ChatInstance, needed: int) -> bool:
    return instance.plan.params.context < needed and instance.can_grow


def _wanted_context(instance: ChatInstance, needed: int) -> int:
    """Double the context until it holds `needed` with a third to spare, up to what the model was trained on."""
    context = 2 * instance.plan.params.context
    while context < needed * 4 // 3:
        context *= 2
    return min(context, instance.estimate.profile.trained_context)


def _longest_plan(estimate: Estimate, old: Plan, contexts: Sequence[int]) -> Plan | None:
    """Return the plan for the longest of the contexts that fits; they are in rising order."""
    fitting = bisect.bisect_left(contexts, True, key=lambda context: not estimate.resized(old, context))
    return estimate.resized(old, contexts[fitting - 1]) if fitting else None


class Grower:
    def __init__(self, scheduler: Scheduler, computer: Computer) -> None:
        self._scheduler = scheduler
        self._computer = computer

    def grow(self, instance: ChatInstance, needed: int, task: Task) -> bool:
        """Make room for `needed` tokens, or as many as memory allows. False if it could make none.

        Models that are idle are unloaded for it, if that gives the chat a longer context. It waits for a load that is
        under way, but never for another reply. The caller need not hold a lease.
        """
        before = instance.plan.params.context
        if _must_grow(instance, needed):
            with self._scheduler.resizing(instance, task) as idle:
                if _must_grow(instance, needed):  # another request may have made it grow meanwhile
                    self._grow(instance, needed, idle, task)
        return before >= needed or instance.plan.params.context > before

    def _estimate_now(self, instance: ChatInstance, task: Task) -> Estimate:
        """Read the free memory afresh. While the cache moves, a copy of it is in RAM."""
        with self._computer.probing(task) as probe:
            machine = self._computer.machine(probe)
        reserved = Counter({device: use.total_bytes for device, use in instance.info.draft_measured.items()})
        reserved[CPU] += sum(use.kv_bytes for use in instance.info.measured.values())
        if instance.plan.params.maps_where_it_can:  # the system counts mapped weights as free, and so does the ledger
            reserved[CPU] += instance.info.measured[CPU].weights_bytes
        return replace(instance.estimate, machine=machine).beside(reserved)

    def _grow(self, instance: ChatInstance, needed: int, idle: list[Instance], task: Task) -> None:
        old = instance.plan
        wanted = _wanted_context(instance, needed)
        least = min(wanted, round(old.params.context * _LEAST_GROWTH))
        contexts = [*range(-(-least // _STEP) * _STEP, wanted, _STEP), wanted]
        busy = [other for other in self._scheduler.instances if other is not instance and other not in idle]
        estimate = self._estimate_now(instance, task).beside(reserved_by(busy))
        if not (longest := _longest_plan(estimate, old, contexts)):
            return
        context = longest.params.context
        evictions = fewest_evictions(
            idle, lambda staying: bool(estimate.beside(reserved_by(staying)).resized(old, context))
        )
        estimate = estimate.beside(reserved_by(other for other in idle if other not in evictions))
        plan = estimate.resized(old, context) or longest
        task.report(Stage.GROWING_CONTEXT)
        if not self._scheduler.unload_if_idle(evictions):  # one has been leased meanwhile, so its memory stays taken
            self._grow(instance, needed, [other for other in idle if other not in evictions], task)
            return
        try:
            instance.runner.resize(plan.params)
        except OutOfMemory:
            log.warning("Memory ran out for a context of %d tokens, so it stays at %d", context, old.params.context)
            instance.has_run_out = True
        else:
            instance.plan = plan
            instance.reason = estimate.reason(plan, instance.constraints)
