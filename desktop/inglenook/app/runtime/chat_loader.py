"""How a chat model gets into memory: planned beside the others, checked by a dry load, and then loaded."""

import logging
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from inglenook.app.estimate.computer import Computer
from inglenook.app.estimate.estimator import Estimate, Estimator
from inglenook.app.estimate.verify import checked_plan, stepped_down
from inglenook.app.load_options import LoadOptions
from inglenook.app.runtime.eviction import evictions_for, reserved_by
from inglenook.app.runtime.instance import ChatInstance, Instance
from inglenook.app.runtime.loader import DoesNotFit, Loader, PendingLoad
from inglenook.base.errors import UserError
from inglenook.base.i18n import tr, tr_plural
from inglenook.base.tasks import Task
from inglenook.config.settings import SettingsFile
from inglenook.engine.inference_thread import InferenceThread
from inglenook.engine.kv.saved_states import StateFolder
from inglenook.engine.kv.snapshots import SnapshotStore
from inglenook.engine.llama.gpu_faults import ComputeFailed, OutOfMemory
from inglenook.engine.load_spec import LoadSpec
from inglenook.engine.probe.probe import Probe
from inglenook.models.library import LocalModel, refreshed
from inglenook.planner import words
from inglenook.planner.plans import LoadConstraints, Plan

if TYPE_CHECKING:
    from inglenook.engine.runner import Runner

log = logging.getLogger(__name__)
_ATTEMPTS = 5
_FIRST_CONTEXT = 1024  # of a load for one reply


class ChatLoader(Loader[ChatInstance]):
    def __init__(
        self,
        computer: Computer,
        estimator: Estimator,
        settings: SettingsFile,
        options: LoadOptions,
        states: StateFolder,
        snapshots: SnapshotStore,
        cpu_thread: InferenceThread,
    ) -> None:
        self._computer = computer
        self._estimator = estimator
        self._settings = settings
        self._options = options
        self._states = states
        self._snapshots = snapshots
        self._cpu_thread = cpu_thread

    @property
    def sequences(self) -> int:
        return self._estimator.sequences

    def plan_for_sequences(self, count: int) -> None:
        self._estimator.sequences = count

    def checked(self, model: LocalModel) -> LocalModel:
        model = refreshed(model)
        if model.role == "chat" or model.problem:  # the load names a problem
            return model
        if model.role == "embedding":
            raise UserError(
                tr("{model} is an embedding model, and cannot chat. Choose a chat model.", model=model.title)
            )
        if model.role == "projector":
            raise UserError(
                tr("{model} is a model's projector, and cannot chat. Choose a chat model.", model=model.title)
            )
        if model.role == "adapter":
            raise UserError(
                tr("{model} is a model's adapter, and cannot chat. Choose a chat model.", model=model.title)
            )
        raise UserError(tr("{model} is not a chat model. Choose one that is.", model=model.title))

    def blocking_the_plan(self, loaded: Sequence[Instance]) -> list[Instance]:
        """An RPC worker serves one client at a time, so a model on it must go before another can be planned."""
        workers = {device.name for device in self._computer.devices if device.is_remote}
        return [instance for instance in loaded if workers & instance.held_bytes.keys()]

    def plan(
        self, model: LocalModel, loaded: Sequence[Instance], task: Task, *, anyway: bool
    ) -> PendingLoad[ChatInstance]:
        with self._computer.probing(task) as probe:
            constraints = self._estimator.constraints(model.name)
            alone = self._estimator.of_local(model, probe, task)
            evictions = evictions_for(alone, constraints, loaded)
            estimate = alone.beside(reserved_by(one for one in loaded if one not in evictions))
            plan = _checked_plan(estimate, constraints, probe, anyway=anyway)
        return PendingLoad(evictions, partial(self._load, model, estimate, constraints, plan, task))

    def _load(
        self, model: LocalModel, estimate: Estimate, constraints: LoadConstraints, first: Plan, task: Task
    ) -> ChatInstance:
        """If memory runs out, plan for less and try again."""
        began = time.monotonic()
        plan = first
        tight = estimate
        # NVIDIA's driver can take a second to answer, so it is asked while the model loads.
        asking = ThreadPoolExecutor(1)
        unused_cards = asking.submit(self._computer.unused_cards)
        asking.shutdown(wait=False)
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                opened = _for_one_reply(estimate, constraints, plan) if self._options.one_reply else plan
                runner = self._start_runner(model, estimate, opened, task)
                break
            except OutOfMemory as error:
                if attempt == 1 and isinstance(error, ComputeFailed) and error.is_lost:
                    continue  # one lost device says nothing about memory
                failed = plan
                tight = stepped_down(tight, plan, self._computer.free_after(plan.params))
                if attempt == _ATTEMPTS - 1:  # the last does without the GPUs
                    tight = stepped_down(tight, plan, {gpu.name: 0 for gpu in tight.machine.gpus})
                with self._computer.probing(task) as probe:
                    plan = _checked_plan(estimate, constraints, probe, anyway=True, within=tight)
                if plan.params == failed.params or attempt == _ATTEMPTS:
                    raise
        notices = [
            *unused_cards.result(),
            *self._notices(model, constraints, first),
            *estimate.notices,
            *runner.info.notices,
        ]
        if estimate.projector and not plan.projector:
            notices.append(
                tr(
                    "The model cannot see images, since its projector does not fit beside it. "
                    "Free some memory, and load it again."
                )
            )
        if estimate.speculation.drafter and not plan.drafter:
            notices.append(
                tr("The drafter is not used, since it does not fit beside the model. Free some memory, and load again.")
            )
        if plan is not first:
            notices.append(
                tr_plural(
                    "Memory ran out with the first plan, so Inglenook stepped down: "
                    "{place}, with {count} token of context.",
                    "Memory ran out with the first plan, so Inglenook stepped down: "
                    "{place}, with {count} tokens of context.",
                    plan.params.context,
                    place=words.place_text(plan),
                )
            )
        reason = estimate.reason(plan, constraints)
        load_s = time.monotonic() - began
        return ChatInstance(model, runner, estimate, constraints, opened, reason, tuple(notices), load_s)

    def _notices(self, model: LocalModel, constraints: LoadConstraints, plan: Plan) -> list[str]:
        notices: list[str] = []
        if (constraints.gpu_layers or self._options.vram_bytes) and not self._computer.gpus:
            notices.append(tr("The engine sees no GPU, so the model runs on the CPU."))
        if 0 < model.trained_context < plan.params.context:
            notices.append(
                tr_plural(
                    "The model was trained on {count} token, and may ramble beyond it.",
                    "The model was trained on {count} tokens, and may ramble beyond them.",
                    model.trained_context,
                )
            )
        return notices

    def _start_runner(self, model: LocalModel, estimate: Estimate, plan: Plan, task: Task) -> "Runner":
        from inglenook.engine.runner import Runner  # the window opens without the step loop

        template = self._options.template or self._settings.of_model(model.name).template
        gpus = dict(plan.params.gpus)
        draft = None
        if estimate.draft:
            draft = Path(estimate.draft.candidate.file), estimate.draft.params
            gpus |= estimate.draft.params.gpus
        backends = self._computer.backends.needed_for(gpus)
        spec = LoadSpec(
            Path(model.path),
            estimate.header,
            plan.params,
            backends,
            template,
            draft,
            projector=plan.projector,
            drafter=plan.drafter,
        )
        spec = replace(spec, adapters=estimate.adapters, follows_load=not self._estimator.fixed_threads(model.name))
        log.info("Loading %s with %s", model.path, plan.params)
        return Runner(spec, self._cpu_thread, self._states, task, self._snapshots)


def _for_one_reply(estimate: Estimate, constraints: LoadConstraints, plan: Plan) -> Plan:
    """On the CPU, most of a load is copying the weights and zeroing the cache. Map those, and let this grow."""
    ram = plan.devices[0]
    if plan.params.gpus:
        return plan
    has_room_to_grow = ram.spare_bytes >= ram.use.kv_bytes  # a growth holds a copy of the cache
    if has_room_to_grow and not constraints.context and plan.params.context > _FIRST_CONTEXT:
        plan = estimate.resized(plan, _FIRST_CONTEXT) or plan
    return replace(plan, params=replace(plan.params, maps_where_it_can=True))


def _checked_plan(
    estimate: Estimate, constraints: LoadConstraints, probe: Probe, *, anyway: bool, within: Estimate | None = None
) -> Plan:
    path = Path(estimate.candidates[0].file)
    plan = checked_plan(
        estimate, constraints, lambda params: probe.check_load(path, params), anyway=anyway, within=within
    )
    if not (plan.fits or anyway):
        raise DoesNotFit(estimate.reason(plan, constraints))
    return plan
