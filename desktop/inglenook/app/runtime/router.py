"""Every request goes through here to its model, local or remote, and into the activity log."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from inglenook.app.estimate.computer import Computer
from inglenook.app.load_options import LoadOptions
from inglenook.app.runtime.activity import Activity, ActivityLog
from inglenook.app.runtime.benchmark import learn_from_reply
from inglenook.app.runtime.chat_models import LocalChatModel, OpenModel, RemoteChatModel, sees
from inglenook.app.runtime.growth import Grower
from inglenook.app.runtime.instance import ChatInstance
from inglenook.app.runtime.moves import Mover
from inglenook.app.runtime.remotes import RemoteModel, Remotes
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.base.errors import Cancelled, UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.config.settings import SettingsFile
from inglenook.hardware.load import OtherPrograms
from inglenook.inference.backend import wait_for
from inglenook.inference.events import Event, Finished, Listener, Measured
from inglenook.inference.no_vision import CannotSee, without_images
from inglenook.inference.request import ContextTooSmall, Priority, RefusedAsTooLong, Request
from inglenook.models.library import LocalModel

if TYPE_CHECKING:
    from inglenook.engine.embedder import Embedded, Ranked

_MOST_REFUSALS = 8  # each shortens the prompt by over a third, so this reaches 1,000 tokens from 32,000


def _recorded(activity: Activity, work: Callable[[], Finished], task: Task) -> Finished:
    try:
        task.check()
        ending = work()
    except Cancelled:
        ending = Finished("cancelled", activity.stats)
    except Exception:
        activity.state = "failed"
        raise
    activity.stats = ending.stats
    activity.state = "done" if ending.reason in ("stop", "length") else "stopped"
    return ending


class Router:
    def __init__(
        self,
        scheduler: Scheduler,
        grower: Grower,
        mover: Mover,
        remotes: Remotes,
        activity_log: ActivityLog,
        computer: Computer,
        settings: SettingsFile,
        options: LoadOptions,
    ) -> None:
        self._scheduler = scheduler
        self._grower = grower
        self._mover = mover
        self._remotes = remotes
        self._activity_log = activity_log
        self._computer = computer
        self._settings = settings
        self._options = options

    @contextmanager
    def open(
        self,
        model: LocalModel | RemoteModel,
        task: Task,
        *,
        generates_for: Priority | None = None,
        anyway: bool = False,
    ) -> Iterator[OpenModel]:
        """Lease a local model for the block, loading it if need be. Ask a remote one's server what it can do."""
        if isinstance(model, RemoteModel):
            task.report(tr("Waiting for {host}", host=model.host))
            yield RemoteChatModel(self._remotes.refreshed(model, task))
        else:
            with self._scheduler.acquire(model, task, generates_for=generates_for, anyway=anyway) as instance:
                yield LocalChatModel(instance, self._grower)

    def at_hand(self, name: str) -> OpenModel | None:
        """Return a model for counting tokens, with no load, lease or network. None if it is local and not loaded."""
        if remote := self._remotes.find(name):
            return RemoteChatModel(remote)
        instance = self._scheduler.instance_named(name)
        return LocalChatModel(instance, self._grower) if instance else None

    def ask(self, model: LocalModel | RemoteModel, request: Request, listener: Listener, task: Task) -> Finished:
        """Load the model if need be, and wait for the whole reply to a request that goes as it is."""
        activity = Activity("chat" if request.priority == "person" else "api", model.name)
        if request.purpose == "answer":
            self._activity_log.add(activity)

        def ask() -> Finished:
            if isinstance(model, LocalModel) and not (sees(model) or model.problem):
                without_images(request, CannotSee(model.title))  # refused before a load that could not help
            with self.open(model, task, generates_for=request.priority) as opened:
                return self._send(opened, request, listener, task, lambda: None, activity)

        return _recorded(activity, ask, task)

    def answer(
        self,
        model: LocalModel | RemoteModel,
        request_for: Callable[[OpenModel], Request],
        listener: Listener,
        task: Task,
        *,
        anyway: bool,
        meanwhile: Callable[[], None],
        is_logged: bool = True,
    ) -> Finished:
        """Answer in a chat. The request is made while the model is held, so it is the model that it was fitted to.

        A server that refuses it as too long gets a shorter one. `meanwhile` runs a few times a second.
        """
        activity = Activity("chat", model.name)
        if is_logged:
            self._activity_log.add(activity)

        def answer() -> Finished:
            refusals = 0
            while True:
                with self.open(model, task, generates_for="person", anyway=anyway) as opened:
                    request = request_for(opened)
                    try:
                        return self._send(opened, request, listener, task, meanwhile, activity)
                    except RefusedAsTooLong:
                        assert isinstance(opened, RemoteChatModel)
                        refusals += 1
                        tokens = opened.count_request(request)
                        if refusals > _MOST_REFUSALS or not self._remotes.note_refusal(opened.remote, tokens):
                            raise

        return _recorded(activity, answer, task)

    def _send(
        self,
        model: OpenModel,
        request: Request,
        listener: Listener,
        task: Task,
        meanwhile: Callable[[], None],
        activity: Activity,
    ) -> Finished:
        request = replace(request, speculate=self._options.speculate and self._settings.current.speculate)

        def hear(event: Event) -> None:
            if isinstance(event, Measured):
                activity.stats = event.stats
                activity.state = "answering" if event.stats.completion_tokens else "reading"
            listener(event)

        if isinstance(model, LocalChatModel):
            return self._ask_local(model.instance, request, hear, task, meanwhile, activity)
        task.report(tr("Waiting for {host}", host=model.remote.host))
        return wait_for(self._remotes.backend(model.remote), request, hear, task, meanwhile)

    def _ask_local(
        self,
        instance: ChatInstance,
        request: Request,
        listener: Listener,
        task: Task,
        meanwhile: Callable[[], None],
        activity: Activity,
    ) -> Finished:
        """The context grows whenever the prompt or the reply outgrows it, and the reply outlives a failed GPU."""
        runner = instance.runner
        self._mover.move_back(instance, request, task)
        samples_on_back_end = instance.estimate.gpu_options.samples_on_back_end
        request = replace(request, may_reload=True, samples_on_back_end=samples_on_back_end)

        def make_room_and_meanwhile() -> None:
            if runner.failure:
                self._recover_or_give_up(instance, task)
            elif needed := runner.needed_context:
                self._grow_or_cut_off(instance, needed, task)
            meanwhile()

        began = time.monotonic()
        others = OtherPrograms()
        plan = instance.plan
        may_grow = instance.can_grow
        while True:
            try:
                ending = wait_for(runner, replace(request, may_grow=may_grow), listener, task, make_room_and_meanwhile)
                break
            except ContextTooSmall as error:
                may_grow = self._grower.grow(instance, error.needed, task) and instance.can_grow
        if ending.reason != "cancelled":
            instance.setback = replace(instance.setback, failures=0)
        if runner.throttling and runner.throttling.at > began:
            activity.throttling = runner.throttling
        elif instance.plan is plan:
            learn_from_reply(self._computer, instance, ending.stats, others)
        return ending

    def _recover_or_give_up(self, instance: ChatInstance, task: Task) -> None:
        """Whatever goes wrong, the requests that wait for the model must go on or end."""
        try:
            self._mover.recover(instance, task)
        except Cancelled:  # any other request that waits has the model loaded for itself
            instance.runner.cut_off(only_cancelled=True)
        except Exception as error:
            instance.runner.give_up(error)

    def _grow_or_cut_off(self, instance: ChatInstance, needed: int, task: Task) -> None:
        """Whatever goes wrong, the reply that waits for room must go on or end."""
        has_grown = False
        try:
            with suppress(Cancelled, UserError, OSError):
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
