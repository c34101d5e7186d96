"""What comes of the Run button on a block of Python."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from inglenook.base.errors import explain
from inglenook.base.i18n import shown, tr
from inglenook.base.tasks import Task
from inglenook.tools.definitions import ToolOutput
from inglenook.ui.chat.parts.base import TextViews
from inglenook.ui.chat.parts.tool_files import file_view
from inglenook.ui.widgets.controls import STRETCH, button, column, copy, grow, label, row, show_text
from inglenook.ui.widgets.dialogs import Sheet, text_box


class RunSheet(Sheet):
    """Closing it stops the code."""

    def __init__(self, parent: QWidget, run: Callable[[Task], ToolOutput], text_views: TextViews) -> None:
        super().__init__(parent, tr("Python"))
        self._text_views = text_views
        self.output = text_box(tr("Output"))
        self._state = label(tr("Running…"), "muted", wrap=True)
        self._files = column(gap=4)
        self._close = button(tr("Stop"), self.accept, "primary")
        buttons = row(button(tr("Copy all"), lambda: copy(self.output.toPlainText())), STRETCH, self._close)
        self.present([self._state, grow(self.output), self._files], buttons, 640, 400)
        self._task = text_views.jobs.run(self, run, self._show, failed=self._fail)

    def done(self, result: int) -> None:
        self._task.cancel()
        super().done(result)

    def _fail(self, error: Exception) -> None:
        self._show(ToolOutput(explain(error), is_error=True))

    def _show(self, output: ToolOutput) -> None:
        self._close.setText(tr("Close"))
        self.output.setPlainText(shown(output.text))
        self.output.setPlaceholderText(shown(tr("It printed nothing.")))
        if output.is_error:
            show_text(self._state, tr("It failed. The sandbox has only the standard library, and no network."), "bad")
        else:
            self._state.setText(tr("It ran in a sandbox, with no files but this chat's attachments."))
        for file in output.files:
            self._files.addWidget(file_view(file, self._text_views))
