"""What the scheduler asks of the loader of any kind of model, and the checks that every load goes through."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from inglenook.app.load_options import LoadOptions
from inglenook.app.runtime.crash_guard import CrashGuard
from inglenook.app.runtime.instance import Instance
from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.engine.kv.snapshots import SnapshotStore
from inglenook.models.library import LocalModel

Kind = TypeVar("Kind", bound=Instance, covariant=True)
# One crash may have been a kill or a power cut. A second in a row is a loop.
_CRASHES_TO_REFUSE = 2


class LoadRefused(UserError):
    """The load would probably fail; retry with anyway=True."""


class DoesNotFit(LoadRefused):
    """The plan exceeds the memory budget."""


@dataclass(frozen=True)
class PendingLoad[Kind: Instance]:
    """A load that has been planned and checked. `start` may be called once the `evictions` have been unloaded."""

    evictions: list[Instance]
    start: Callable[[], Kind]


class Loader[Kind: Instance](ABC):
    """It makes the instances of one kind of model. Only the scheduler calls it, and plans one load at a time."""

    @abstractmethod
    def checked(self, model: LocalModel) -> LocalModel:
        """Return the model as its files now are. Raise a UserError if it is of another kind."""

    @abstractmethod
    def plan(self, model: LocalModel, loaded: Sequence[Instance], task: Task, *, anyway: bool) -> PendingLoad[Kind]:
        """`loaded` are the other models in memory, in the order in which they should be evicted.

        A plan holds no memory, since it may be dropped and made again. It and its `start` end when `task` is cancelled.
        """

    @property
    def sequences(self) -> int:
        """How many requests an instance must answer at once. One that was loaded for fewer is loaded again."""
        return 1

    def blocking_the_plan(self, loaded: Sequence[Instance]) -> list[Instance]:
        """List the instances that must be unloaded before a load can even be planned."""
        return []


class LoadGuard:
    """It refuses damaged files and crash loops, and frees the agents' cached prompts before it says "does not fit"."""

    def __init__(self, crash_guard: CrashGuard, snapshots: SnapshotStore, options: LoadOptions) -> None:
        self._crash_guard = crash_guard
        self._snapshots = snapshots
        self._options = options

    def plan(
        self, loader: Loader[Kind], model: LocalModel, loaded: Sequence[Instance], task: Task, *, anyway: bool
    ) -> PendingLoad[Kind]:
        anyway = anyway or self._options.anyway
        if model.problem:
            raise UserError(model.problem)
        if not anyway and self._crash_guard.crashes(model.name) >= _CRASHES_TO_REFUSE:
            raise LoadRefused(
                tr("Loading {model} has crashed Inglenook twice in a row. Try a smaller file.", model=model.title)
            )
        try:
            pending = loader.plan(model, loaded, task, anyway=anyway)
        except DoesNotFit:
            if not self._snapshots.clear():
                raise
            pending = loader.plan(model, loaded, task, anyway=anyway)

        def start() -> Kind:
            with self._crash_guard.loading(model.name):
                return pending.start()

        return PendingLoad(pending.evictions, start)
