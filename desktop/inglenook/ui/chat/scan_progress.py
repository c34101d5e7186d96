"""The line on an attachment's chip that shows its scans being read. The reading lasts as long as the chip."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QWidget

from inglenook.app.documents.scans import Scans
from inglenook.base.errors import explain
from inglenook.base.i18n import tr
from inglenook.base.tasks import Progress, Stage
from inglenook.conversation.parts import FilePart
from inglenook.ui.jobs import Jobs
from inglenook.ui.widgets.controls import Bar, column, label


class ScanProgress(QWidget):
    def __init__(self, file: FilePart, scans: Scans, jobs: Jobs, on_read: Callable[[FilePart], object]) -> None:
        super().__init__()
        self.text = label(role="small", wrap=True)
        self._bar = Bar(tr("Pages read of {name}", name=file.name))
        self.setLayout(column(self._bar, self.text, gap=4, pad=(6, 2, 6, 2)))
        self._show(Progress(Stage.READING_SCANS, 0, len(file.scans)))
        work = partial(scans.whole_file, file, is_awaited=False)
        task = jobs.run(self, work, on_read, failed=self._show_problem, progress=self._show)
        self.destroyed.connect(task.cancel)

    def _show(self, progress: Progress) -> None:
        if progress.stage is Stage.READING_SCANS:
            self._bar.show_fraction(progress.fraction)
            number, count = int(progress.done) + 1, int(progress.total)
            self.text.setText(
                tr("Reading scanned page {number} of {count}. You can ask already.", number=number, count=count)
            )

    def _show_problem(self, error: Exception) -> None:
        self._bar.hide()
        self.text.setText(explain(error))
