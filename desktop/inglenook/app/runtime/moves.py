"""Moving a loaded model's weights between a GPU and the RAM: after a failure, and back when there is room again."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

from inglenook.app.estimate.computer import Computer
from inglenook.app.estimate.estimator import Estimate
from inglenook.app.estimate.longer_chats import faster_plan, moves_weights, replanned
from inglenook.app.estimate.verify import capped, stepped_down
from inglenook.app.runtime.eviction import reserved_by
from inglenook.app.runtime.instance import ChatInstance, Setback
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.base.i18n import joined, tr
from inglenook.base.tasks import Stage, Task
from inglenook.engine.llama.gpu_faults import ComputeFailed, OutOfMemory
from inglenook.hardware.devices import CPU
from inglenook.inference.request import Request
from inglenook.planner import words
from inglenook.planner.model.profile import padded
from inglenook.planner.plans import LoadConstraints, Plan

log = logging.getLogger(__name__)
_FAILURES_ON_GPUS = 4  # in a row; after them the model runs on the CPU
_SETBACK_LASTS_S = 600
# An agent sends short requests between its long ones, so the room for those stays this long after the last.
_KEPT_FOR_PROGRAMS_S = 300


class Mover:
    """Its public methods take the scheduler's turn, but for `move`, whose caller has it."""

    def __init__(self, scheduler: Scheduler, computer: Computer, notify: Callable[[str], None]) -> None:
        self._scheduler = scheduler
        self._computer = computer
        self._notify = notify

    def estimate_now(self, instance: ChatInstance, task: Task) -> Estimate:
        """Read the free memory afresh, as if no model were loaded. While the cache moves, a copy of it is in RAM."""
        with self._computer.probing(task) as probe:
            machine = self._computer.machine(probe)
        here = instance.estimate.machine
        machine = replace(machine, threads=here.threads, prompt_threads=here.prompt_threads)
        draft = instance.estimate.draft
        reserved = Counter({one.budget.name: one.use.total_bytes for one in (draft.devices if draft else ())})
        reserved[CPU] += sum(use.kv_bytes for use in instance.info.measured.values())
        if instance.plan.params.maps_where_it_can:  # the system counts mapped weights as free, and so does the ledger
            reserved[CPU] += instance.info.measured[CPU].weights_bytes
        estimate = replace(instance.estimate, machine=machine).beside(reserved)
        setback = instance.setback
        return capped(estimate, setback.caps_bytes) if time.monotonic() < setback.until else estimate

    def _beside_the_others(self, instance: ChatInstance, task: Task) -> Estimate:
        others = (one for one in self._scheduler.instances if one is not instance)
        return self.estimate_now(instance, task).beside(reserved_by(others))

    def move(self, instance: ChatInstance, plan: Plan, estimate: Estimate, task: Task) -> None:
        """If memory runs out, the next plan allows less. The model may then be left without its weights."""
        old = instance.plan
        log.info("Going on with %s", plan.params)
        try:
            if moves_weights(old, plan) or instance.runner.failure:
                task.report(Stage.MOVING_MODEL)
                began = time.monotonic()
                draft = instance.estimate.draft
                gpus = dict(plan.params.gpus) | dict(draft.params.gpus if draft else ())
                instance.runner.move(plan, self._computer.backends.needed_for(gpus), task)
                instance.load_s = time.monotonic() - began
            else:
                instance.runner.resize(plan.params)
        except OutOfMemory as error:
            self._note_failure(instance, plan, estimate, error)
            raise
        finally:
            self._scheduler.note_memory(instance)
        instance.plan = plan
        instance.reason = estimate.reason(plan, instance.constraints)

    @staticmethod
    def _note_failure(instance: ChatInstance, failed: Plan, estimate: Estimate, error: OutOfMemory) -> None:
        """One lost device says nothing about memory: a driver's update, or another program's fault, does that too."""
        setback = instance.setback
        is_first_loss = isinstance(error, ComputeFailed) and error.is_lost and not setback.failures
        is_explained = bool(failed.params.gpus) and not estimate.resized(failed, failed.params.context)
        if not (is_first_loss or (is_explained and not setback.failures)):
            estimate = stepped_down(estimate, failed, {})
        caps_bytes = {gpu.name: gpu.cap_bytes for gpu in estimate.machine.gpus if gpu.cap_bytes is not None}
        if setback.failures + 1 >= _FAILURES_ON_GPUS:
            caps_bytes = dict.fromkeys((gpu.name for gpu in estimate.machine.gpus), 0)
        instance.setback = Setback(setback.failures + 1, caps_bytes, time.monotonic() + _SETBACK_LASTS_S)

    @staticmethod
    def _plans_to_go_on(instance: ChatInstance, estimate: Estimate) -> Iterator[Plan | None]:
        """The best first. Layers that the user fixed give way before the context does, and before a reply is lost."""
        old = instance.plan
        free = LoadConstraints(preference=instance.constraints.preference)
        yield estimate.resized(old, old.params.context)
        yield replanned(estimate, old, instance.constraints, old.params.context)
        yield replanned(estimate, old, free, old.params.context)
        yield replanned(estimate, old, free, padded(instance.runner.longest_sequence + 1))

    def recover(self, instance: ChatInstance, task: Task) -> None:
        """Load a model whose GPU has failed, with less on the card if need be. The requests that wait for it go on."""
        with self._scheduler.resizing(instance, task):
            if not (failure := instance.runner.failure):  # another request's thread has done it
                return
            old = instance.plan
            if instance.held_bytes:  # or it was a move that failed, which has been noted
                self._note_failure(instance, old, self._beside_the_others(instance, task), failure)
            while instance.runner.failure:
                estimate = self._beside_the_others(instance, task)
                if not (plan := next(filter(None, self._plans_to_go_on(instance, estimate)), None)):
                    raise OutOfMemory(
                        tr("The GPU failed, and the model does not fit without it. Close other programs and retry.")
                    )
                try:
                    self.move(instance, plan, estimate, task)
                except OutOfMemory:
                    if not plan.params.gpus:
                        raise
        cause = tr("The graphics driver restarted.") if failure.is_lost else tr("The GPU ran out of memory.")
        self._notify(joined(" ", (cause, words.move_text(old, instance.plan))))

    def say_what_growth_cost(self, old: Plan, new: Plan) -> None:
        cause = tr("This chat has outgrown the GPU's memory.")
        self._notify(joined(" ", (cause, words.move_text(old, new))))

    def move_back(self, instance: ChatInstance, request: Request, task: Task) -> None:
        """Before a request, put more on the GPU if its chat is short enough, or another program has let go of it."""
        old = instance.plan
        is_whole = old.params.gpu_layers == old.candidate.weights.layers and not old.params.cpu_expert_layers
        if is_whole or not instance.runner.can_move or request.is_aside or request.purpose != "answer":
            return
        tokens = instance.info.prompter.count_request(request)
        plan = self._faster_plan(instance, self._beside_the_others(instance, task), tokens)
        if not plan:
            instance.needed_room_at = time.monotonic()
        is_kept = request.priority == "program" and time.monotonic() < instance.needed_room_at + _KEPT_FOR_PROGRAMS_S
        if not plan or is_kept:
            return
        with self._scheduler.resizing(instance, task):
            estimate = self._beside_the_others(instance, task)
            if instance.runner.longest_sequence or not (plan := self._faster_plan(instance, estimate, tokens)):
                return
            try:
                self.move(instance, plan, estimate, task)
            except OutOfMemory:
                log.warning("The model could not move back")  # the request has it loaded again

    @staticmethod
    def _faster_plan(instance: ChatInstance, estimate: Estimate, tokens: int) -> Plan | None:
        context = instance.first_context
        while context < 2 * tokens:
            context *= 2
        return faster_plan(estimate, instance.plan, instance.constraints, context, tokens, instance.load_s)
