"""A model in memory, with the plan that put it there."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from inglenook.app.estimate.estimator import Estimate
from inglenook.hardware.devices import CPU
from inglenook.models.library import LocalModel
from inglenook.planner import words
from inglenook.planner.params import DeviceUse, summed
from inglenook.planner.plans import LoadConstraints, Plan

if TYPE_CHECKING:
    from inglenook.engine.embedding_runner import EmbeddingRunner
    from inglenook.engine.loaded_model import ModelInfo
    from inglenook.engine.runner import Runner


class Instance(Protocol):
    """All that the scheduler knows of a loaded model, in this process or in a child. It is compared by identity.

    Any thread may read its properties, which never wait.
    """

    @property
    def model(self) -> LocalModel: ...

    @property
    def place(self) -> str:
        """Where it runs, as the user reads it."""

    @property
    def sequences(self) -> int:
        """How many requests it answers at once."""

    @property
    def held_bytes(self) -> Counter[str]:
        """The memory that it holds on each device."""

    @property
    def reserved_bytes(self) -> Counter[str]:
        """What another model must leave alone: `held_bytes`, and whatever it may yet take."""

    @property
    def is_usable(self) -> bool:
        """False once it has lost its context or its child. The next claim loads the model again."""

    def close(self) -> None:
        """End its work as cancelled, and free its memory."""


@dataclass(frozen=True)
class Setback:
    """What failures of a GPU have taught about a loaded model."""

    failures: int = 0  # since its last whole reply
    caps_bytes: Mapping[str, int] = field(default_factory=dict)  # the most that it may have of each GPU
    until: float = 0  # on the monotonic clock


@dataclass(eq=False)
class ChatInstance:
    """`plan` and `reason` change when its context grows, and when its weights move."""

    model: LocalModel
    runner: "Runner"
    estimate: Estimate  # for the machine that was left beside the other loaded models
    constraints: LoadConstraints
    plan: Plan
    reason: str
    notices: tuple[str, ...]
    load_s: float
    has_run_out: bool = False  # of memory, when its context was to grow
    setback: Setback = Setback()
    needed_room_at: float = 0  # when a request last needed the weights to be where they are

    def __post_init__(self) -> None:
        self.first_context = self.plan.params.context

    @property
    def can_grow(self) -> bool:
        """A context that the user fixed stays fixed."""
        is_at_most = self.plan.params.context >= self.estimate.profile.trained_context
        return not (self.constraints.context or self.has_run_out or is_at_most)

    @property
    def info(self) -> "ModelInfo":
        return self.runner.info

    @property
    def place(self) -> str:
        return words.place_text(self.plan)

    @property
    def sequences(self) -> int:
        return self.plan.params.sequences

    @property
    def is_usable(self) -> bool:
        return self.runner.is_usable

    @property
    def measured(self) -> dict[str, DeviceUse]:
        """The engine's own count of the model's buffers, with the projector's once that has loaded."""
        return summed(self.info.measured, self.runner.projector_measured)

    @property
    def held_bytes(self) -> Counter[str]:
        held = Counter[str]()
        for device, use in (*self.measured.items(), *self.info.draft_measured.items()):
            held[device] += use.total_bytes
        return held

    @property
    def reserved_bytes(self) -> Counter[str]:
        """The buffers, and room for the projector, tokenizer and checkpoints."""
        planned = Counter({one.budget.name: one.use.projector_bytes for one in self.plan.devices})
        taken = Counter({device: use.projector_bytes for device, use in self.runner.projector_measured.items()})
        return self.held_bytes + (planned - taken) + Counter({CPU: self.plan.devices[0].other_bytes})

    def close(self) -> None:
        self.runner.close()


@dataclass(frozen=True, eq=False)
class EmbeddingInstance:
    model: LocalModel
    runner: "EmbeddingRunner"

    sequences = 4  # requests take turns, batch by batch, so that a search need not wait for a long list
    is_usable = True

    @property
    def place(self) -> str:
        return "GPU" if self.runner.is_on_gpu else "CPU"

    @property
    def held_bytes(self) -> Counter[str]:
        return Counter({device: use.total_bytes for device, use in self.runner.measured.items()})

    @property
    def reserved_bytes(self) -> Counter[str]:
        return self.held_bytes

    def close(self) -> None:
        self.runner.close()
