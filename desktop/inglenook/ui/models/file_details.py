"""What a model's file holds, for those who want to know: its keys, its chat template and its tensors."""

from functools import partial
from pathlib import Path

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QHeaderView, QStackedWidget, QTreeWidget, QTreeWidgetItem, QWidget

from inglenook.base.i18n import shown, tr, tr_context, tr_plural
from inglenook.base.tasks import Task
from inglenook.base.units import size_text
from inglenook.gguf_format.header import read_header
from inglenook.ui.jobs import Jobs
from inglenook.ui.widgets.controls import STRETCH, Tabs, as_rich, column, grow, row, table
from inglenook.ui.widgets.dialogs import text_box

_MAX_ROWS = 3000
_HEIGHT = 380
Rows = list[list[str]]


def _read(path: str, _: Task) -> tuple[Rows, str, Rows]:
    header = read_header(Path(path))
    metadata = [
        [key[:100], f"{value:g}" if isinstance(value, float) else " ".join(str(value)[:200].split())]
        for key, value in header.metadata.items()
    ]
    metadata += [
        [key[:100], tr_plural("[{count} item]", "[{count} items]", count)] for key, count in header.long_arrays.items()
    ]
    tensors = [
        [one.name[:100], one.type, " × ".join(map(str, one.shape)), size_text(one.size_bytes)] for one in header.tensors
    ]
    return metadata, header.text("tokenizer.chat_template")[:200_000] or tr("This file has no chat template."), tensors


def _fill(grid: QTreeWidget, rows: Rows) -> None:
    grid.clear()
    rest = len(rows) - _MAX_ROWS
    more: Rows = [[tr_plural("and {count} more", "and {count} more", rest)]] if rest > 0 else []
    for cells in rows[:_MAX_ROWS] + more:
        item = QTreeWidgetItem(grid, [shown(cell) for cell in cells])
        for at, text in enumerate(cells[:2]):  # these are cut short where the panel is narrow
            item.setToolTip(at, as_rich(text))


class FileDetails(QWidget):
    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self._jobs = jobs
        self._path = ""
        self.metadata = table(tr("Metadata"), (tr_context("metadata", "Key"), tr("Value")))
        self.metadata.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Interactive)
        self.metadata.header().setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
        self.template = text_box(tr("Chat template"))
        self.tensors = table(tr("Tensors"), (tr("Name"), tr("Type"), tr("Shape"), tr("Size")))
        self.tensors.header().setStretchLastSection(False)
        self.tensors.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        views = QStackedWidget()
        for view in (self.metadata, self.template, self.tensors):
            views.addWidget(view)
        tabs = Tabs((tr("Metadata"), tr("Template"), tr("Tensors")), views.setCurrentIndex)
        self.setLayout(column(row(tabs, STRETCH), grow(views)))
        self.setMinimumHeight(_HEIGHT)

    def show_file(self, path: str) -> None:
        if path != self._path:
            self._path = path
            self._take(([], "", []))
            self._jobs.run(
                self,
                partial(_read, path),
                self._take,
                failed=lambda error: self._take(([[tr("Cannot be read"), str(error)]], "", [])),
                replaces="header",
            )

    def _take(self, found: tuple[Rows, str, Rows]) -> None:
        _fill(self.metadata, found[0])
        self.template.setPlainText(shown(found[1]))
        _fill(self.tensors, found[2])

    def resizeEvent(self, _: QResizeEvent) -> None:
        self.metadata.setColumnWidth(0, round(self.width() * 0.58))
