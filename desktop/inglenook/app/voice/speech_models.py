"""Which speech model and which voice are meant, and calls to them under the scheduler's leases."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Concatenate, Literal

from inglenook.app.estimate.computer import Computer
from inglenook.app.library.service import LibraryService
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.app.runtime.speech_loader import SpeechLoader
from inglenook.base.child import ChildFailed
from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.config.settings import SYSTEM_VOICE, SettingsFile
from inglenook.engine.inference_thread import InferenceThread
from inglenook.hardware.machine import read_ram
from inglenook.inference.request import Priority
from inglenook.models.library import LocalModel
from inglenook.models.speech_catalogue import PARAKEET, SpeechOffer, speech_models_for

# Someone waits in silence for "live" work, so a chat model on the CPU pauses for it. Together, both would crawl.
Urgency = Priority | Literal["live"]


class NoSpeechModel(UserError):
    def __init__(self) -> None:
        super().__init__(
            tr("There is no speech model yet. Get one in Settings, under Voice, or with `inglenook transcribe`.")
        )


class SpeechModels:
    def __init__(
        self,
        library: LibraryService,
        scheduler: Scheduler,
        computer: Computer,
        settings: SettingsFile,
        cpu_thread: InferenceThread,
    ) -> None:
        self._library = library
        self._scheduler = scheduler
        self._computer = computer
        self._settings = settings
        self._cpu_thread = cpu_thread
        self._loader = SpeechLoader(computer)

    def of_role(self, role: str) -> list[LocalModel]:
        """List the usable ones of the library's last scan, the best first. This reads no disk."""
        usable = (model for model in self._library.models or () if model.role == role and not model.problem)
        return sorted(usable, key=lambda model: (model.name != PARAKEET.name, -model.parameters))

    def _chosen(self, role: str, name: str) -> LocalModel | None:
        models = self.of_role(role)
        return next((model for model in models if model.name == name), next(iter(models), None))

    @property
    def recogniser(self) -> LocalModel | None:
        return self._chosen("speech", self._settings.current.speech_model)

    @property
    def voice(self) -> LocalModel | None:
        """None stands for the system's voice."""
        name = self._settings.current.voice
        return None if name == SYSTEM_VOICE else self._chosen("voice", name)

    @property
    def language(self) -> str:
        """The language that the user speaks; empty leaves it to the model."""
        return self._settings.current.speech_language

    @property
    def lacks_voice(self) -> bool:
        return not self.voice and self._settings.current.voice != SYSTEM_VOICE

    def needed_recogniser(self) -> LocalModel:
        self._library.scan()
        if not (model := self.recogniser):
            raise NoSpeechModel
        return model

    def offers(self, language: str) -> list[SpeechOffer]:
        return speech_models_for(language, read_ram().total_bytes, self._computer.threads)

    def call[**P, R](
        self,
        model: LocalModel,
        task: Task,
        urgency: Urgency,
        function: Callable[Concatenate[Path, int, P], R],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> R:
        """Run a function in the model's child. It gets the model's path and a number of threads first."""
        priority: Priority = "person" if urgency == "live" else urgency
        with (
            self._scheduler.lease(self._loader, model, task, priority) as instance,
            instance.calling(task) as attempt,
            self._cpu_thread.yielding() if urgency == "live" else nullcontext(),
        ):
            try:
                return instance.child.call(attempt, function, Path(model.path), instance.threads, *args, **kwargs)
            except ChildFailed as cause:
                message = tr("{model} has failed ({cause}). Try again, or get another.", model=model.title, cause=cause)
                raise UserError(message) from None
