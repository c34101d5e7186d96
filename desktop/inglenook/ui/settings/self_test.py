"""The sheet of “Test this computer”."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from inglenook.app.self_test.report import SelfTestReport
from inglenook.base.errors import explain
from inglenook.base.i18n import tr
from inglenook.base.tasks import Progress, Task
from inglenook.ui.jobs import Jobs
from inglenook.ui.widgets.controls import STRETCH, Bar, button, copy, grow, label, row, show_text
from inglenook.ui.widgets.dialogs import Sheet, text_box

SelfTest = Callable[[Task], SelfTestReport]
_ABOUT = tr(
    "This loads the model that you used last, and checks its memory and speed against the estimate, a growing chat and "
    "a saved one. It takes a few minutes, and briefly fills the GPU, so close any game first."
)


class SelfTestSheet(Sheet):
    def __init__(self, parent: QWidget, test: SelfTest, jobs: Jobs) -> None:
        super().__init__(parent, tr("Test this computer"))
        self._test = test
        self._jobs = jobs
        self.status = label(_ABOUT, wrap=True)
        self._bar = Bar(tr("Progress of the test"))
        self.report = text_box(tr("Report"))
        self.start = button(tr("Start"), self._start, "primary")
        self.copy = button(tr("Copy report"), lambda: copy(self.report.toPlainText()))
        for widget in (self._bar, self.report, self.copy):
            widget.hide()
        self.finished.connect(lambda: jobs.cancel(self, "test"))
        buttons = row(self.copy, STRETCH, button(tr("Close"), self.reject), self.start)
        self.present([self.status, self._bar, grow(self.report)], buttons, 560)

    def _start(self) -> None:
        self.start.setEnabled(False)
        self._bar.show()
        self._jobs.run(self, self._test, self._show, failed=self._fail, progress=self._advance, replaces="test")

    def _advance(self, progress: Progress) -> None:
        show_text(self.status, progress.stage, "")
        self._bar.show_fraction(progress.fraction)

    def _end(self, text: str, role: str) -> None:
        show_text(self.status, text, role)
        self._bar.hide()
        self.start.setEnabled(True)

    def _fail(self, error: Exception) -> None:
        self._end(explain(error), "bad")

    def _show(self, report: SelfTestReport) -> None:
        if report.has_passed:
            self._end(tr("No check failed. The report holds nothing private."), "")
        else:
            self._end(tr("A check failed. The report holds nothing private, so you can send it to us."), "bad")
        self.report.setPlainText(report.text())
        self.report.show()
        self.copy.show()
        self.start.hide()
        self.fit_to(820, 480)
