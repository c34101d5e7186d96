"""The OCR model as a kind that the scheduler holds."""

from collections.abc import Callable, Sequence
from functools import partial

from inglenook.app.estimate.computer import Computer
from inglenook.app.runtime.child_models import ChildInstance, evictions_for_child
from inglenook.app.runtime.instance import Instance
from inglenook.app.runtime.loader import Loader, PendingLoad
from inglenook.base.bundled import bundled_folder
from inglenook.base.child import Child
from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.base.units import GIB, MIB
from inglenook.documents.ocr import model as ocr_model
from inglenook.documents.ocr import worker
from inglenook.documents.ocr.results import ScannedPage
from inglenook.models.library import LocalModel

RAM_BYTES = 700 * MIB  # the child's peak on a full page
_MAX_BYTES = 3 * GIB
_PAGE_TIMEOUT_S = 300
_MOST_THREADS = 4  # the networks are too small to gain from more


class PageFailed(UserError):
    """This page cannot be read, though others may be."""


class OcrInstance(ChildInstance):
    def read(self, scan: worker.Scan, known: Callable[[str], ScannedPage | None], task: Task) -> ScannedPage:
        """`known` is asked for the page by its key, before the page is read."""
        try:
            with self.calling(task) as attempt:
                key = self.child.call(attempt, worker.look_at, scan)
                return known(key) or self.child.call(attempt, worker.read, key, self.threads)
        except UserError as cause:  # the child's own failure, or a damaged page
            message = tr(
                "Page {page} of {name} could not be read ({cause}).", page=scan.number, name=scan.name, cause=cause
            )
            raise PageFailed(message) from None


def _refusal(size: str) -> str:
    return tr("Reading scans needs {size} more RAM. Raise the RAM limit.", size=size)


class OcrLoader(Loader[OcrInstance]):
    def __init__(self, computer: Computer) -> None:
        self._computer = computer

    @property
    def model(self) -> LocalModel:
        return LocalModel(ocr_model.TITLE, str(bundled_folder()), "Inglenook", role="ocr")

    def checked(self, model: LocalModel) -> LocalModel:
        return model

    def plan(
        self, model: LocalModel, loaded: Sequence[Instance], task: Task, *, anyway: bool
    ) -> PendingLoad[OcrInstance]:
        evictions = evictions_for_child(self._computer, RAM_BYTES, loaded, task, None if anyway else _refusal)
        threads = min(_MOST_THREADS, self._computer.threads)
        return PendingLoad(
            evictions, partial(OcrInstance, model, threads, RAM_BYTES, Child(_PAGE_TIMEOUT_S, _MAX_BYTES))
        )
