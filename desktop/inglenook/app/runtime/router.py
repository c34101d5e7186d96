"""Every request goes through here to its model, local or remote, and into the activity log."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from inglenook.app.estimate.computer import Computer
from inglenook.app.load_options import LoadOptions
from inglenook.app.runtime.activity import Activity, ActivityLog
from inglenook.app.runtime.benchmark import learn_from_reply
from inglenook.app.runtime.growth import Grower
from inglenook.app.runtime.instance import ChatInstance
from inglenook.app.runtime.remotes import RemoteModel, Remotes
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.base.errors import Cancelled, UserError
from inglenook.base.tasks import Task
from inglenook.config.settings import SettingsFile
from inglenook.hardware.load import OtherPrograms
from inglenook.inference.backend import wait_for
from inglenook.inference.blind import CannotSee, without_images
from inglenook.inference.events import Event, Finished, Listener, Measured
from inglenook.inference.request import ContextTooSmall, Request
from inglenook.models.library import LocalModel

if TYPE_CHECKING:
    from inglenook.engine.embedder import Embedded, Ranked


class Router:
    def __init__(
        self,
        scheduler: Scheduler,
        grower: Grower,
        remotes: Remotes,
        activity_log: ActivityLog,
        computer: Computer,
        settings: SettingsFile,
        options: LoadOptions,
    ) -> None:
        self._scheduler = scheduler
        self._grower = grower
        self._remotes = remotes
        self._activity_log = activity_log
        self._computer = computer
        self._settings = settings
        self._options = options

    def ask(
        self,
        model: LocalModel | RemoteModel,
        request: Request,
        listener: Listener,
        task: Task,
        *,
        anyway: bool = False,
        meanwhile: Callable[[], None] = lambda: None,
    ) -> Finished:
        """Load the model if need be, and wait for the whole reply. `meanwhile` runs a few times a second."""
        activity = Activity("Chat" if request.priority == "person" else "API", model.name)
        if request.purpose == "answer":
            self._activity_log.add(activity)
        request = replace(request, speculate=self._options.speculate and self._settings.current.speculate)

        def hear(event: Event) -> None:
            if isinstance(event, Measured):
                activity.stats = event.stats
                activity.state = "answering" if event.stats.completion_tokens else "reading"
            listener(event)

        try:
            task.check()
            if isinstance(model, RemoteModel):
                task.report(f"Waiting for {model.host}")
                ending = wait_for(self._remotes.backend(model), request, hear, task, meanwhile)
            else:
                if not (model.projector or model.problem):  # refused before a load that could not help
                    request = without_images(request, CannotSee(model.title))
                with self._scheduler.acquire(model, task, generates_for=request.priority, anyway=anyway) as instance:
                    ending = self._ask_local(instance, request, hear, task, meanwhile, activity)
        except Cancelled:
            ending = Finished("cancelled", activity.stats)
        except Exception:
            activity.state = "failed"
            raise
        activity.stats = ending.stats
        activity.state = "stopped" if ending.reason == "cancelled" else "done"
        return ending

    def _ask_local(
        self,
        instance: ChatInstance,
        request: Request,
        listener: Listener,
        task: Task,
        meanwhile: Callable[[], None],
        activity: Activity,
    ) -> Finished:
        """The context grows if the prompt outgrows it, and again whenever the reply fills it."""
        runner = instance.runner

        def make_room_and_meanwhile() -> None:
            if needed := runner.needed_context:
                self._grow_or_cut_off(instance, needed, task)
            meanwhile()

        began = time.monotonic()
        others = OtherPrograms()
        may_grow = instance.can_grow
        while True:
            try:
                ending = wait_for(runner, replace(request, may_grow=may_grow), listener, task, make_room_and_meanwhile)
                break
            except ContextTooSmall as error:
                may_grow = self._grower.grow(instance, error.needed, task) and instance.can_grow
        if runner.throttling and runner.throttling.at > began:
            activity.throttling = runner.throttling
        else:
            learn_from_reply(self._computer, instance, ending.stats, others)
        return ending

    def _grow_or_cut_off(self, instance: ChatInstance, needed: int, task: Task) -> None:
        """Whatever goes wrong, the reply that waits for room must go on or end."""
        has_grown = False
        try:
            with suppress(Cancelled, UserError):
                has_grown = self._grower.grow(instance, needed, task)
        finally:
            # A request that was stopped decides nothing for another that has filled the context.
            if not has_grown:
                instance.runner.cut_off(only_cancelled=task.cancelled)

    def embed(self, model: LocalModel, texts: Sequence[str], task: Task, *, truncate: bool = False) -> list["Embedded"]:
        with self._scheduler.acquire_embedder(model, task) as instance:
            return instance.runner.embed(texts, task, truncate=truncate)

    def rerank(self, model: LocalModel, query: str, texts: Sequence[str], task: Task) -> list["Ranked"]:
        with self._scheduler.acquire_embedder(model, task) as instance:
            return instance.runner.rerank(query, texts, task)
