"""The divider above which the model reads a summary, and the sheet in which that is edited."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtWidgets import QFrame, QPlainTextEdit, QWidget

from inglenook.base.i18n import tr
from inglenook.base.text import well_formed
from inglenook.chats.tree import Summary
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import STRETCH, button, column, grow, label, named, row, styled
from inglenook.ui.widgets.dialogs import Sheet

_ABOUT = tr(
    "The model reads this in place of the messages above the line. It also gets those that you have pinned, and "
    "those that match your question. The messages themselves stay as they are."
)


def _rule() -> QFrame:
    line = styled(QFrame(), "rule")
    line.setFixedHeight(1)
    return line


class SummaryDivider(QWidget):
    def __init__(self, open_summary: Callable[[], object]) -> None:
        super().__init__()
        opener = button(tr("The model reads a summary of the chat above"), open_summary, "quiet", "note-pencil")
        self.setLayout(row(grow(_rule()), opener, grow(_rule()), pad=(0, 8, 0, 8)))


class SummarySheet(Sheet):
    def __init__(self, parent: QWidget, summary: Summary, save: Callable[[Summary], object]) -> None:
        super().__init__(parent, tr("Summary"))
        self._summary = summary
        self._save = save
        self.notes = named(QPlainTextEdit(summary.text, tabChangesFocus=True), tr("Summary"))
        title = tr("Your standing instructions, one on each line")
        self.instructions = named(QPlainTextEdit("\n".join(summary.instructions), tabChangesFocus=True), title)
        self.instructions.setFixedHeight(theme.scaled(72))
        done = button(tr("Save"), self._finish, "primary")
        self.present(
            [label(_ABOUT, "muted", wrap=True), grow(self.notes), column(label(title), self.instructions, gap=4)],
            row(STRETCH, button(tr("Cancel"), self.reject), done),
            620,
            500,
        )

    def _finish(self) -> None:
        lines = (line.strip() for line in well_formed(self.instructions.toPlainText()).splitlines())
        text = well_formed(self.notes.toPlainText()).strip()
        edited = replace(self._summary, text=text, instructions=tuple(filter(None, lines)))
        self.accept()
        if edited != self._summary:
            self._save(edited)
