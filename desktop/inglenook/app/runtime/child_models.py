"""Models of a fixed size that the scheduler holds on the CPU, each in a child: OCR, speech and voices."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from inglenook.app.estimate.computer import Computer
from inglenook.app.runtime.eviction import evictions_for_ram
from inglenook.app.runtime.instance import Instance
from inglenook.app.runtime.loader import DoesNotFit
from inglenook.base.child import Child
from inglenook.base.tasks import Task
from inglenook.base.units import size_text
from inglenook.hardware.devices import CPU
from inglenook.models.library import LocalModel


@dataclass(frozen=True, eq=False)
class ChildInstance:
    """A cancel kills the child, which frees the CPU at once. The next call starts another."""

    model: LocalModel
    threads: int
    ram_bytes: int  # the child's peak
    child: Child  # for use within `calling`
    _closing: Task = field(default_factory=Task)
    _calling: threading.Lock = field(default_factory=threading.Lock)  # held while the child is in use

    place = "CPU"
    sequences = 1
    is_usable = True

    @property
    def held_bytes(self) -> Counter[str]:
        return Counter({CPU: self.ram_bytes})

    @property
    def reserved_bytes(self) -> Counter[str]:
        return self.held_bytes

    @contextmanager
    def calling(self, task: Task) -> Iterator[Task]:
        """Yield the task for calls to the child. An unload cancels it too."""
        attempt = task.subtask()
        with task.interrupting(attempt.cancel), self._closing.interrupting(attempt.cancel), self._calling:
            attempt.check()
            yield attempt

    def close(self) -> None:
        self._closing.cancel()
        with self._calling:
            self.child.close()


def evictions_for_child(
    computer: Computer, ram_bytes: int, loaded: Sequence[Instance], task: Task, refusal: Callable[[str], str] | None
) -> list[Instance]:
    """`refusal` words the message, given the size that is lacking. With none, it loads anyway."""
    with computer.probing(task) as probe:
        spare_bytes = computer.machine(probe).ram.budget_bytes - ram_bytes
    if spare_bytes < 0 and refusal:
        raise DoesNotFit(refusal(size_text(-spare_bytes)))
    return evictions_for_ram(spare_bytes, loaded)
