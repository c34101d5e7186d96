"""Speech models and voices as kinds that the scheduler holds."""

from collections.abc import Sequence
from functools import partial

from inglenook.app.estimate.computer import Computer
from inglenook.app.runtime.child_models import ChildInstance, evictions_for_child
from inglenook.app.runtime.instance import Instance
from inglenook.app.runtime.loader import Loader, PendingLoad
from inglenook.base.child import Child
from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.base.units import GIB, MIB
from inglenook.models.library import LocalModel, refreshed

_CALL_TIMEOUT_S = 600
_MOST_THREADS = {"speech": 8, "voice": 2}


def ram_bytes_of(model: LocalModel) -> int:
    """The child's peak on the longest phrase or sentence. docs/voice.md has the measurements."""
    return round(1.25 * model.size_bytes) + 480 * MIB


def _refusal(model: LocalModel, size: str) -> str:
    return tr("{model} needs {size} more RAM. Raise the RAM limit, or get a smaller one.", model=model.title, size=size)


class SpeechLoader(Loader[ChildInstance]):
    def __init__(self, computer: Computer) -> None:
        self._computer = computer

    def checked(self, model: LocalModel) -> LocalModel:
        model = refreshed(model)
        if model.role not in _MOST_THREADS and not model.problem:  # the load names a problem
            raise UserError(tr("{model} is neither a speech model nor a voice. Name one that is.", model=model.title))
        return model

    def plan(
        self, model: LocalModel, loaded: Sequence[Instance], task: Task, *, anyway: bool
    ) -> PendingLoad[ChildInstance]:
        ram_bytes = ram_bytes_of(model)
        refusal = None if anyway else partial(_refusal, model)
        evictions = evictions_for_child(self._computer, ram_bytes, loaded, task, refusal)
        cores = self._computer.threads
        # A thread that loses its core stalls the others, so one is left to the sound device and the window.
        threads = min(_MOST_THREADS[model.role], cores - 1 if cores > 2 else cores)
        # transcribe.cpp's libraries have the same names as the engine's, which a spare child has loaded.
        child = Child(_CALL_TIMEOUT_S, 2 * ram_bytes + GIB, takes_spare=False)
        return PendingLoad(evictions, partial(ChildInstance, model, threads, ram_bytes, child))
