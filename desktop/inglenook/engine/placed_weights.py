"""All that a model holds on its devices: its weights, its context and its drafter. A move replaces the whole of it."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from inglenook.base.errors import UserError
from inglenook.base.i18n import joined, tr
from inglenook.base.tasks import Task
from inglenook.engine.decode.draft_model import DraftModel
from inglenook.engine.decode.drafter import Drafter
from inglenook.engine.decode.file_drafter import FileDrafter
from inglenook.engine.decode.mtp_head import MtpHead
from inglenook.engine.kv.context import Context
from inglenook.engine.llama import gpu_faults, load_log, native
from inglenook.engine.llama.adapters import LoadedAdapters
from inglenook.engine.llama.handles import open_model
from inglenook.engine.llama.vocabulary import Vocabulary
from inglenook.engine.load_spec import LoadSpec
from inglenook.planner.params import DeviceUse, DrafterParams, LoadParams, summed


def _open(stack: ExitStack, spec: LoadSpec, task: Task) -> tuple[Any, Context, dict[str, DeviceUse]]:
    """Return the model, its context and the memory of its weights."""
    name = spec.path.name
    params = spec.params
    with native.captured_log() as log:
        model = stack.enter_context(open_model(spec.path, name, params, spec.backends, log, task, dry=False))
        task.check()
        adapters = LoadedAdapters(model, spec.adapters, log)
        gpu_faults.check()
    context = Context(model, name, params, spec.backends, task, adapters.apply)
    stack.callback(context.close)
    task.check()
    return model, context, load_log.buffers(log.text, dict(params.gpus))


class PlacedWeights:
    def __init__(self, spec: LoadSpec, task: Task) -> None:
        self._spec = spec
        self._losses = gpu_faults.losses()
        self.notices: list[str] = []
        self.draft_measured: dict[str, DeviceUse] = {}
        with ExitStack() as stack:
            stack.callback(gpu_faults.take)  # freeing waits for the device, which may have failed
            self.handle, self.context, self._fixed_use = _open(stack, spec, task)
            self.drafter: Drafter | None = self._open_mtp_head(stack, task) if spec.params.mtp else None
            try:
                if spec.draft:
                    self.drafter, self.draft_measured = self._open_draft(stack, *spec.draft, task)
            except UserError as error:
                self.notices.append(joined(" ", (tr("The draft model is not used."), str(error))))
            try:
                if spec.drafter:
                    self.drafter = self._open_drafter(stack, spec.drafter, task)
            except UserError as error:
                if not self.context.is_open:
                    raise
                self.notices.append(tr("The drafter is not used. {error}", error=error))
            if self.is_lost:
                raise gpu_faults.ComputeFailed(is_lost=True)
            task.check()
            self.close = stack.pop_all().close

    @property
    def measured(self) -> dict[str, DeviceUse]:
        return summed(self._fixed_use, self.context.measured)

    @property
    def is_lost(self) -> bool:
        """A GPU has been lost since they were loaded. The engine does not say which, so any counts."""
        return bool(self._spec.params.gpus) and self._losses != gpu_faults.losses()

    def _open_mtp_head(self, stack: ExitStack, task: Task) -> MtpHead:
        spec = self._spec
        context = Context(self.handle, spec.path.name, spec.params.of_mtp_head, spec.backends, task)
        stack.callback(context.close)
        self._fixed_use = summed(self._fixed_use, context.measured)
        return MtpHead(self.handle, context, self.context)

    def _open_draft(
        self, outer: ExitStack, path: Path, params: LoadParams, task: Task
    ) -> tuple[DraftModel, dict[str, DeviceUse]]:
        with ExitStack() as stack:
            model, context, weights = _open(stack, replace(self._spec, path=path, params=params, adapters=()), task)
            drafter = DraftModel(model, context, path.name, Vocabulary(self.handle), self.context)
            outer.enter_context(stack.pop_all())
        return drafter, summed(weights, context.measured)

    def _open_drafter(self, outer: ExitStack, params: DrafterParams, task: Task) -> FileDrafter:
        own_params = params.load_params(self._spec.params)
        with ExitStack() as stack:
            with native.captured_log() as log:
                model = stack.enter_context(
                    open_model(Path(params.file), params.name, own_params, self._spec.backends, log, task, dry=False)
                )
            drafter = FileDrafter(model, params, self.context)
            self.context.attach(drafter.attached, task)
            outer.enter_context(stack.pop_all())
        outer.callback(self.context.close)  # it holds the drafter's context, which must go before its weights
        uses = summed(load_log.buffers(log.text, dict(own_params.gpus)), drafter.measured)
        own_uses = {device: DeviceUse(drafter_bytes=use.total_bytes) for device, use in uses.items()}
        self._fixed_use = summed(self._fixed_use, own_uses)
        return drafter
