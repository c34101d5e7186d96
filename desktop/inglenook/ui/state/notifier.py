"""Telling the user something, from any page."""

from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtCore import QObject, QTimer, Signal

from inglenook.base.errors import explain
from inglenook.base.i18n import tr
from inglenook.base.tasks import Progress, Task
from inglenook.base.units import percent_text
from inglenook.ui.jobs import Jobs
from inglenook.ui.state.notice_actions import NoticeAction


@dataclass(frozen=True)
class Notice:
    text: str
    action: str = ""
    act: Callable[[], object] | None = None
    seconds: float = 0  # 0 leaves it for as long as it takes to read
    task: Task | None = None  # of the work that it reports on; a later notice of the same task takes its place
    dismissed: Callable[[], object] | None = None
    is_progress: bool = False  # it stays until the next notice of its task


class Notifier(QObject):
    noticed = Signal(object)

    def tell(self, text: str, action: str = "", act: Callable[[], object] | None = None, seconds: float = 0) -> None:
        self.noticed.emit(Notice(text, action, act, seconds))

    def offer_undo(self, text: str, undo: Callable[[], object], within_s: float) -> None:
        """The offer ends a little before `within_s`, after which it could not be kept."""
        self.tell(text, NoticeAction.UNDO, undo, within_s - 1)

    def fail(self, error: BaseException) -> None:
        self.tell(explain(error))

    def run_with_progress(
        self, jobs: Jobs, work: Callable[[Task], str], then: Callable[[], object] = lambda: None
    ) -> None:
        """Show a job's progress with Cancel in a notice, and then the sentence that it returns."""

        def end(text: str) -> None:
            self.noticed.emit(Notice(text, task=task))
            then()

        def cancel() -> None:
            task.cancel()
            QTimer.singleShot(500, self, then)

        def moved(progress: Progress) -> None:
            if progress.fraction:
                text = tr("{stage}… {percent}", stage=progress.stage, percent=percent_text(progress.fraction))
            else:
                text = tr("{stage}…", stage=progress.stage)
            self.noticed.emit(Notice(text, tr("Cancel"), cancel, task=task, is_progress=True))

        task = jobs.run(self, work, end, failed=lambda error: end(explain(error)), progress=moved)
