"""A context that grows with the chat: it is reopened larger, with its cached tokens, before any turn is left out.

Where the GPU has no room for that, weights move to the RAM.
"""

import logging
from collections.abc import Sequence

from inglenook.app.estimate.longer_chats import grown, moves_weights, replanned
from inglenook.app.runtime.eviction import fewest_evictions, reserved_by
from inglenook.app.runtime.instance import ChatInstance, Instance
from inglenook.app.runtime.moves import Mover
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.base.tasks import Stage, Task
from inglenook.engine.llama.gpu_faults import OutOfMemory
from inglenook.planner.choose import runs_as_well
from inglenook.planner.plans import Plan

log = logging.getLogger(__name__)


def _must_grow(instance: ChatInstance, needed: int) -> bool:
    return instance.plan.params.context < needed and instance.can_grow


class Grower:
    def __init__(self, scheduler: Scheduler, mover: Mover) -> None:
        self._scheduler = scheduler
        self._mover = mover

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

    def _grow(self, instance: ChatInstance, needed: int, idle: list[Instance], task: Task) -> None:
        old = instance.plan
        busy = [other for other in self._scheduler.instances if other is not instance and other not in idle]
        estimate = self._mover.estimate_now(instance, task).beside(reserved_by(busy))
        if not (best := grown(estimate, old, instance.constraints, needed, may_move=instance.runner.can_move)):
            return
        context = best.params.context

        def plan_beside(staying: Sequence[Instance]) -> Plan | None:
            less = estimate.beside(reserved_by(staying))
            if not moves_weights(old, best):
                return less.resized(old, context)
            plan = replanned(less, old, instance.constraints, context)
            return plan if plan and runs_as_well(plan, best) else None

        evictions = fewest_evictions(idle, lambda staying: bool(plan_beside(staying)))
        staying = [other for other in idle if other not in evictions]
        plan = plan_beside(staying) or best
        task.report(Stage.GROWING_CONTEXT)
        if not self._scheduler.unload_if_idle(evictions):  # one has been leased meanwhile, so its memory stays taken
            self._grow(instance, needed, staying, task)
            return
        try:
            self._mover.move(instance, plan, estimate.beside(reserved_by(staying)), task)
        except OutOfMemory:
            log.warning("Memory ran out for a context of %d tokens", context)
            if instance.runner.can_move and plan.params.gpus:  # each failure allows less on the GPUs, down to nothing
                self._grow(instance, needed, staying, task)
            else:
                instance.has_run_out = True
        else:
            if moves_weights(old, plan):
                self._mover.say_what_growth_cost(old, plan)
