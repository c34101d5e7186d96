"""The models as the API offers them: what a name means, what each can do, and the work that is asked of them."""

from collections.abc import Sequence
from dataclasses import dataclass

from inglenook.app.library.service import LibraryService
from inglenook.app.runtime.instance import ChatInstance, Instance
from inglenook.app.runtime.resolver import Resolver, public_name
from inglenook.app.runtime.router import Router
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.app.voice.service import Voice
from inglenook.base.tasks import Task
from inglenook.config.settings import SettingsFile
from inglenook.inference.capabilities import Capabilities
from inglenook.inference.request import Request
from inglenook.models.library import LocalModel
from inglenook.server.failures import Refusal
from inglenook.server.request_log import RequestRecord


@dataclass(frozen=True)
class Description:
    model: LocalModel
    context: int  # the most tokens that a request may reach, if memory allows
    capabilities: list[str]  # in Ollama's words, which other servers have taken up
    instance: Instance | None

    @property
    def name(self) -> str:
        return public_name(self.model)

    @property
    def modified_at(self) -> int:
        return self.model.stamp[1] // 10**9 if self.model.stamp else 0


def _use_of(model: LocalModel) -> str:
    return "rerank" if model.reranks else model.role


def _capability_names(model: LocalModel, found: Capabilities) -> list[str]:
    """Every chat model takes tools: one whose template has none is told of them."""
    if model.role != "chat":
        return [_use_of(model)]
    optional = {"thinking": found.thinks, "vision": found.sees}
    return ["completion", "tools", *(name for name, has in optional.items() if has)]


@dataclass(frozen=True)
class ServedModels:
    """Its methods may wait for the disk or for a load, so the server's own thread calls none."""

    resolver: Resolver
    router: Router
    scheduler: Scheduler
    library: LibraryService
    settings: SettingsFile
    voice: Voice

    def named(self, name: str, use: str = "") -> LocalModel:
        """With no name, it is the model for this `use` (such as "chat" or "rerank") that is served or loaded."""
        if not name:
            if model := next((one for one in self.resolver.at_hand() if _use_of(one) == use), None):
                return model
            raise Refusal("The field `model` is missing. /v1/models lists the names.", "model")
        for spelling in dict.fromkeys((name, name.removesuffix(":latest"))):  # Ollama's clients add that tag
            if model := self.resolver.local(spelling, may_be_path=False):
                return model
        message = f"The model `{name[:200]}` is not in the library. /v1/models lists those that are."
        raise Refusal(message, "model", 404, "model_not_found")

    def describe(self, models: Sequence[LocalModel]) -> list[Description]:
        loaded = {instance.model.path: instance for instance in self.scheduler.instances}
        found = self.library.capabilities_of(models)
        return [
            Description(
                model,
                self._context(model, loaded.get(model.path)),
                _capability_names(model, found.get(model.path, Capabilities())),
                loaded.get(model.path),
            )
            for model in models
        ]

    def describe_all(self) -> list[Description]:
        return self.describe(self.resolver.usable_models())

    def _context(self, model: LocalModel, instance: Instance | None) -> int:
        if isinstance(instance, ChatInstance) and not instance.can_grow:
            return instance.plan.params.context
        return self.settings.of_model(model.name).context or model.trained_context

    def load(self, model: LocalModel, task: Task) -> None:
        if model.role == "chat":
            with self.scheduler.acquire(model, task, generates_for="program"):
                return
        self.router.embed(model, [], task)

    def unload_if_idle(self, model: LocalModel) -> None:
        self.scheduler.unload_if_idle([one for one in self.scheduler.instances if one.model.path == model.path])

    def count_tokens(self, model: LocalModel, request: Request, task: Task) -> int:
        with self.scheduler.acquire(model, task, generates_for="program") as instance:
            return len(instance.info.prompter.build(request, check=False).tokens)


@dataclass(frozen=True)
class Incoming:
    """One request to the API, as its dialect sees it."""

    models: ServedModels
    record: RequestRecord
    task: Task

    def model(self, name: str, use: str) -> LocalModel:
        self.record.model = name[:200]
        model = self.models.named(name, use)
        self.record.model = public_name(model)
        return model

    def ignore(self, name: str) -> None:
        """Name in the request list something that has no effect."""
        self.record.ignore(name)
