"""A loaded model as other threads use it. All computing is handed to an inference thread."""

import time
from functools import partial

from inglenook.base.errors import Cancelled, UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.engine.decode import tuning
from inglenook.engine.decode.governor import READING_S, Throttling
from inglenook.engine.decode.sequence import Job
from inglenook.engine.inference_thread import InferenceThread
from inglenook.engine.kv.saved_states import StateFolder
from inglenook.engine.kv.snapshots import SnapshotStore
from inglenook.engine.loaded_model import LoadedModel, LoadSpec, ModelInfo
from inglenook.inference.events import Failed, Finished, Listener, Stats
from inglenook.inference.request import Request
from inglenook.planner.params import DeviceUse, LoadParams, Tuning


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
        self._owns_thread = not spec.uses_cpu
        self._thread = InferenceThread() if self._owns_thread else cpu_thread
        self._closed = False
        self._thread.post(lambda: self._thread.models.append(self._model))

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
    def throttling(self) -> Throttling | None:
        return self._model.governor.throttling

    def resize(self, params: LoadParams) -> None:
        """Open the context again at another size, between two steps. Replies go on, and cached tokens are kept."""

        def resize() -> None:
            if self._closed:
                raise Cancelled
            self._model.resize(params)

        self._thread.call(resize)

    def cut_off(self, *, only_cancelled: bool) -> None:
        """End the replies that have filled the context."""
        self._thread.post(partial(self._model.loop.cut_off, only_cancelled=only_cancelled))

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

        def add() -> None:
            if self._closed:
                sequence.finish("cancelled")
            else:
                self._model.loop.add(sequence)

        if request.purpose == "prefill" and self._model.spec.follows_load:
            # Nobody waits for it, so there is time to see first which cores are free.
            self._thread.post(self._model.governor.start_reading)
            time.sleep(READING_S * 1.1)
        if not self._thread.post(add):
            sequence.finish("cancelled")

    def tune(self, task: Task, thread_counts: tuple[int, ...]) -> Tuning:
        """Any other work on the thread cancels this. With no `thread_counts`, the number of threads is not tuned."""

        def tune() -> Tuning:
            if self._closed:
                raise Cancelled
            if self._thread.busy:
                raise UserError(tr("A model is answering. Measure this one when the reply has ended."))
            return tuning.tune(self._model.handle, self._model.spec.params, subtask, thread_counts)

        subtask = task.subtask()
        with task.interrupting(subtask.cancel):
            return self._thread.call(tune, background=subtask)

    def close(self) -> None:
        """End every request as cancelled, save the chats' KV states and free the memory."""

        def detach() -> None:
            self._thread.models.remove(self._model)
            self._model.loop.stop_all()

        self._closed = True
        self._thread.call(detach)
        if self._owns_thread:
            self._thread.close()
        self._model.close()
