"""How an embedding model or a reranker gets into memory."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from inglenook.app.estimate.computer import Computer
from inglenook.app.runtime import embedding_plan
from inglenook.app.runtime.eviction import evictions_for_ram, reserved_by
from inglenook.app.runtime.instance import EmbeddingInstance, Instance
from inglenook.app.runtime.loader import DoesNotFit, Loader, PendingLoad
from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.base.units import size_text
from inglenook.engine.inference_thread import InferenceThread
from inglenook.engine.llama.gpu_faults import OutOfMemory
from inglenook.gguf_format.header import read_header
from inglenook.models.library import LocalModel, refreshed
from inglenook.planner.params import LoadParams


class EmbeddingLoader(Loader[EmbeddingInstance]):
    def __init__(self, computer: Computer, cpu_thread: InferenceThread) -> None:
        self._computer = computer
        self._cpu_thread = cpu_thread

    def checked(self, model: LocalModel) -> LocalModel:
        model = refreshed(model)
        if model.role != "embedding" and not model.problem:  # the load names a problem
            raise UserError(tr("{model} is not an embedding model. Name one that is.", model=model.name))
        return model

    def plan(
        self, model: LocalModel, loaded: Sequence[Instance], task: Task, *, anyway: bool
    ) -> PendingLoad[EmbeddingInstance]:
        path = Path(model.path)
        header = read_header(path)
        with self._computer.probing(task) as probe:
            machine = self._computer.machine(probe)
            dry_load = partial(probe.check_load, path)
            in_ram = embedding_plan.in_ram(header, self._computer.threads, dry_load)
            on_gpu = next(embedding_plan.on_gpus(header, in_ram.params, machine, reserved_by(loaded), dry_load), None)
        if on_gpu:
            return PendingLoad([], partial(self._load_on_gpu, model, on_gpu, in_ram.params, task))
        spare_bytes = machine.ram.budget_bytes - in_ram.ram_bytes
        if spare_bytes < 0:
            raise DoesNotFit(
                tr(
                    "{model} needs {size} more RAM. Raise the RAM limit.",
                    model=model.title,
                    size=size_text(-spare_bytes),
                )
            )
        return PendingLoad(evictions_for_ram(spare_bytes, loaded), partial(self._load, model, in_ram.params, task))

    def _load_on_gpu(self, model: LocalModel, on_gpu: LoadParams, in_ram: LoadParams, task: Task) -> EmbeddingInstance:
        try:
            return self._load(model, on_gpu, task)
        except OutOfMemory:
            return self._load(model, in_ram, task)

    def _load(self, model: LocalModel, params: LoadParams, task: Task) -> EmbeddingInstance:
        from inglenook.engine.embedding_runner import EmbeddingRunner  # the window opens without it

        backends = self._computer.backends.needed_for(dict(params.gpus))
        return EmbeddingInstance(model, EmbeddingRunner(Path(model.path), params, backends, self._cpu_thread, task))
