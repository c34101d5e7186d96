"""The OCR model as a kind that the scheduler holds. It runs on the CPU, in a child."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from inglenook.app.estimate.computer import Computer
from inglenook.app.runtime.eviction import evictions_for_ram
from inglenook.app.runtime.instance import Instance
from inglenook.app.runtime.loader import DoesNotFit, Loader, PendingLoad
from inglenook.base.child import Child
from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.base.units import GIB, MIB, size_text
from inglenook.documents.ocr import model as ocr_model
from inglenook.documents.ocr import worker
from inglenook.documents.ocr.results import ScannedPage
from inglenook.hardware.devices import CPU
from inglenook.models.library import LocalModel

RAM_BYTES = 700 * MIB  # the child's peak on a full page
_MAX_BYTES = 3 * GIB
_PAGE_TIMEOUT_S = 300
_MOST_THREADS = 4  # the networks are too small to gain from more


class PageFailed(UserError):
    """This page cannot be read, though others may be."""


@dataclass(frozen=True, eq=False)
class OcrInstance:
    """A cancel kills the child, which frees the CPU at once. The next page starts another."""

    model: LocalModel
    threads: int
    _child: Child = field(default_factory=partial(Child, _PAGE_TIMEOUT_S, _MAX_BYTES))
    _closing: Task = field(default_factory=Task)
    _calling: threading.Lock = field(default_factory=threading.Lock)  # held while the child is in use

    place = "CPU"
    sequences = 1
    is_usable = True

    @property
    def held_bytes(self) -> Counter[str]:
        return Counter({CPU: RAM_BYTES})

    @property
    def reserved_bytes(self) -> Counter[str]:
        return self.held_bytes

    def read(self, scan: worker.Scan, known: Callable[[str], ScannedPage | None], task: Task) -> ScannedPage:
        """`known` is asked for the page by its key, before the page is read."""
        attempt = task.subtask()
        try:
            with task.interrupting(attempt.cancel), self._closing.interrupting(attempt.cancel), self._calling:
                attempt.check()
                key = self._child.call(attempt, worker.look_at, scan)
                return known(key) or self._child.call(attempt, worker.read, key, self.threads)
        except UserError as cause:  # the child's own failure, or a damaged page
            message = tr(
                "Page {page} of {name} could not be read ({cause}).", page=scan.number, name=scan.name, cause=cause
            )
            raise PageFailed(message) from None

    def close(self) -> None:
        self._closing.cancel()
        with self._calling:
            self._child.close()


class OcrLoader(Loader[OcrInstance]):
    def __init__(self, computer: Computer) -> None:
        self._computer = computer

    @property
    def model(self) -> LocalModel:
        folder = ocr_model.folder()
        return LocalModel(ocr_model.TITLE, str(folder), "Inglenook", role="ocr")

    def checked(self, model: LocalModel) -> LocalModel:
        return model

    def plan(
        self, model: LocalModel, loaded: Sequence[Instance], task: Task, *, anyway: bool
    ) -> PendingLoad[OcrInstance]:
        with self._computer.probing(task) as probe:
            spare_bytes = self._computer.machine(probe).ram.budget_bytes - RAM_BYTES
        if spare_bytes < 0 and not anyway:
            raise DoesNotFit(
                tr("Reading scans needs {size} more RAM. Raise the RAM limit.", size=size_text(-spare_bytes))
            )
        threads = min(_MOST_THREADS, self._computer.threads)
        return PendingLoad(evictions_for_ram(spare_bytes, loaded), partial(OcrInstance, model, threads))
