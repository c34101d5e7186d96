"""The request list."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHeaderView, QTreeWidgetItem

from inglenook.base.i18n import shown, tr, tr_context
from inglenook.base.units import clock_text, duration_text, number_text, percent_text
from inglenook.server.request_log import RequestLog, RequestRecord
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import as_rich, column, label, show_text, styled, table

_TITLES = (
    tr("Began"),
    tr("Request"),
    tr("State"),
    tr("Model"),
    tr("Prompt"),
    tr_context("noun", "Answer"),
    tr("First token"),
)
_STATE = 2
_MODEL = 3
_STATES = {
    "waiting": tr("Waiting"),
    "reading": tr("Reading"),
    "answering": tr("Answering"),
    "done": tr_context("state", "Done"),
    "stopped": tr("Stopped"),
    "failed": tr("Failed"),
}
_ROWS_IN_VIEW = 10
_PATH_CHARACTERS = 26


def _cells(record: RequestRecord) -> list[str]:
    stats = record.stats
    path = f"{record.method} {record.path}".removeprefix("POST ")
    prompt = number_text(stats.prompt_tokens)
    answer = number_text(stats.completion_tokens)
    if stats.cached_tokens:
        prompt = tr(
            "{tokens} ({share} cached)", tokens=prompt, share=percent_text(stats.cached_tokens / stats.prompt_tokens)
        )
    if stats.decode_tps:
        answer = tr("{tokens} at {speed}/s", tokens=answer, speed=number_text(stats.decode_tps))
    return [
        clock_text(record.began, with_seconds=True),
        path if len(path) <= _PATH_CHARACTERS else f"{path[: _PATH_CHARACTERS - 1]}…",
        _STATES[record.state],
        record.model.rpartition("/")[2],
        prompt if stats.prompt_tokens else "",
        answer if stats.completion_tokens else "",
        duration_text(stats.ttft_s) if stats.ttft_s else "",
    ]


class _Row(QTreeWidgetItem):
    """A request, with its reason and what was ignored on a line beneath it."""

    def __init__(self, record: RequestRecord) -> None:
        super().__init__()
        self.record = record
        self._shown: tuple[object, ...] = ()

    def refresh(self) -> None:
        record = self.record
        if self._shown == (now := (record.state, record.stats, record.note, record.model, theme.colour("bad"))):
            return
        self._shown = now
        for number, text in enumerate(_cells(record)):
            self.setText(number, shown(text))
        self.setToolTip(_MODEL, as_rich(record.model))
        if record.ending == "failed":
            self.setForeground(_STATE, theme.colour("bad"))
        if record.note:
            note = self.child(0) or QTreeWidgetItem(self)
            note.setText(0, " ".join(shown(record.note).split()))
            note.setIcon(0, theme.icon("arrow-elbow-down-right", size=14))
            note.setToolTip(0, as_rich(record.note))
            note.setForeground(0, theme.colour("muted"))
            note.setFirstColumnSpanned(True)
            self.setExpanded(True)


class RequestList(QFrame):
    def __init__(self, log: RequestLog) -> None:
        super().__init__()
        self._log = log
        self._rows: dict[RequestRecord, _Row] = {}
        self.table = table(tr("Requests"), _TITLES)
        self.table.setItemsExpandable(False)
        self.table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.table.header().setStretchLastSection(False)
        self.table.header().setSectionResizeMode(_MODEL, QHeaderView.ResizeMode.Stretch)
        self.table.currentItemChanged.connect(lambda: self._show_details())
        self._about = label(role="muted", wrap=True)
        self.details = label(wrap=True)
        self.details.hide()
        layout = column(label(tr("Requests"), "heading"), self._about, self.table, self.details, gap=10, pad=theme.PAD)
        styled(self, "card").setLayout(layout)

    def refresh(self) -> None:
        """Rows are changed in place, so that the selection and the scroll bar stay where they are."""
        records = self._log.entries
        for gone in self._rows.keys() - set(records):
            self.table.takeTopLevelItem(self.table.indexOfTopLevelItem(self._rows.pop(gone)))
        for record in records:
            if record not in self._rows:
                self._rows[record] = _Row(record)
                self.table.insertTopLevelItem(0, self._rows[record])
            self._rows[record].refresh()
        lines = min(_ROWS_IN_VIEW, sum(1 + bool(record.note) for record in records))
        row_height = max(0, self.table.sizeHintForRow(0))
        self.table.setFixedHeight(self.table.header().sizeHint().height() + lines * row_height + 14)
        self.table.setVisible(bool(records))
        self._about.setText(
            tr("Sizes are in tokens. No text of a prompt or an answer is kept.") if records else tr("No requests yet.")
        )
        self._show_details()

    def _show_details(self) -> None:
        """The selected request's note in whole, since its line may be too short for it."""
        item = self.table.currentItem()
        chosen = item and (item.parent() or item)
        show_text(self.details, chosen.record.note if isinstance(chosen, _Row) else "")
