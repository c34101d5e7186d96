"""A loaded model as other threads use it. All computing is handed to an inference thread."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from inglenook.base.errors import Cancelled, UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.engine.decode import tuning
from inglenook.engine.decode.governor import Throttling
from inglenook.engine.decode.sequence import Job
from inglenook.engine.inference_thread import InferenceThread
from inglenook.engine.kv.saved_states import StateFolder
from inglenook.engine.kv.snapshots import SnapshotStore
from inglenook.engine.llama.gpu_faults import ComputeFailed
from inglenook.engine.llama.native import Backends
from inglenook.engine.load_spec import LoadSpec
from inglenook.engine.loaded_model import LoadedModel, ModelInfo
from inglenook.inference.events import Failed, Finished, Listener, Stats
from inglenook.inference.request import Request
from inglenook.planner.params import DeviceUse, LoadParams, Tuning
from inglenook.planner.plans import Plan


class Runner:
    """A chat model. It loads and unloads on the caller's thread, so that other models go on answering."""

    def __init__(
        self,
        spec: LoadSpec,
        cpu_thread: InferenceThread,
        states: StateFolder | None,
        task: Task,
        snapshots: SnapshotStore | None = None,
    ) -> None:
        cpu_thread.cancel_background()
        self._model = LoadedModel(spec, states, snapshots, task)
        self._cpu_thread = cpu_thread
        self._moving = threading.Lock()  # held through a move, so that no command reaches the model meanwhile
        self._closed = False
        self._attach()

    def _attach(self) -> None:
        self._thread = thread = self._cpu_thread if self._model.spec.uses_cpu else InferenceThread()
        thread.post(lambda: thread.models.append(self._model))

    def _detach(self) -> None:
        """After this, the caller's thread alone uses the model."""
        self._thread.call(lambda: self._thread.models.remove(self._model))
        if self._thread is not self._cpu_thread:
            self._thread.close()

    def _post(self, command: Callable[[], None]) -> bool:
        with self._moving:
            return not self._closed and self._thread.post(command)

    @property
    def busy(self) -> bool:
        return self._model.loop.busy

    @property
    def info(self) -> ModelInfo:
        return self._model.info

    @property
    def projector_measured(self) -> dict[str, DeviceUse]:
        """Empty until the first image has needed the projector."""
        return self._model.images.projector.measured if self._model.images else {}

    @property
    def needed_context(self) -> int:
        """If it is not 0, a reply has filled the context, and waits for `resize` or `cut_off`."""
        return self._model.loop.needed_context

    @property
    def is_usable(self) -> bool:
        return self._model.is_usable

    @property
    def can_move(self) -> bool:
        """Only a model that was loaded on a GPU can."""
        return self._model.can_move

    @property
    def failure(self) -> ComputeFailed | None:
        """If there is one, the requests that `may_reload` wait for `move` or `give_up`."""
        return self._model.loop.failure or (ComputeFailed(is_lost=True) if self._model.weights.is_lost else None)

    @property
    def longest_sequence(self) -> int:
        """The tokens of the longest request that has not ended."""
        return self._model.loop.longest_sequence

    @property
    def throttling(self) -> Throttling | None:
        return self._model.governor.throttling

    def resize(self, params: LoadParams) -> None:
        """Open the context again at another size, between two steps. Replies go on, and cached tokens are kept."""
        with self._moving:
            if self._closed:
                raise Cancelled
            self._thread.call(partial(self._model.resize, params))

    def move(self, plan: Plan, backends: Backends, task: Task) -> None:
        """Load the weights again as a new plan says, on the caller's thread. Replies go on, with their caches."""
        with self._moving:
            if self._closed:
                raise Cancelled
            old = self._model.spec
            draft = old.draft if plan.params.gpus or not (old.draft and old.draft[1].gpus) else None
            spec = replace(
                old, params=plan.params, backends=backends, projector=plan.projector, drafter=plan.drafter, draft=draft
            )
            self._detach()
            try:
                self._model.move(spec, task)
            finally:
                self._attach()

    def give_up(self, error: Exception) -> None:
        """End every request with this error."""
        self._post(partial(self._model.loop.stop_all, error))

    def cut_off(self, *, only_cancelled: bool) -> None:
        """End the replies that have filled the context."""
        self._post(partial(self._model.loop.cut_off, only_cancelled=only_cancelled))

    def generate(self, request: Request, listener: Listener, task: Task) -> None:
        job = Job(request, listener, task)
        if self._model.images:
            self._model.images.expect(request, task)
        self._thread.cancel_background(task if request.purpose == "prefill" else None)
        try:
            sequence = self._model.prepare(job)
        except Exception as error:
            job.tell(Finished("cancelled", Stats()) if self._closed else Failed(error))
            return

        if request.purpose == "prefill":  # nobody waits for it, so there is time to see first which cores are free
            self._model.governor.read_afresh()
        if not self._post(partial(self._model.loop.add, sequence)):
            sequence.finish("cancelled")

    def tune(self, task: Task, thread_counts: tuple[int, ...]) -> Tuning:
        """Any other work on the thread cancels this. With no `thread_counts`, the number of threads is not tuned."""

        def tune() -> Tuning:
            if self._closed or not self.is_usable or self._model not in thread.models:
                raise Cancelled
            if thread.busy:
                raise UserError(tr("A model is answering. Measure this one when the reply has ended."))
            return tuning.tune(self._model.weights.handle, self._model.spec.params, subtask, thread_counts)

        thread = self._thread
        subtask = task.subtask()
        with task.interrupting(subtask.cancel):
            return thread.call(tune, background=subtask)

    def close(self) -> None:
        """End every request as cancelled, save the chats' KV states and free the memory."""
        with self._moving:
            self._closed = True
            self._detach()
        self._model.loop.stop_all()
        self._model.close()
