"""Every model in memory, with what it holds."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame, QLayout

from inglenook.app.runtime.instance import ChatInstance, Instance
from inglenook.base.i18n import dotted, tr, tr_plural
from inglenook.base.units import size_text
from inglenook.ui.state.runtime import RuntimeState
from inglenook.ui.widgets.controls import Elided, button, column, empty, grow, label, named, row, styled
from inglenook.ui.widgets.theme import PAD

_USES = {
    "embedding": tr("searches documents"),
    "ocr": tr("reads scans"),
    "speech": tr("hears speech"),
    "voice": tr("reads aloud"),
}


class LoadedModels(QFrame):
    """It hides while the one loaded model is the one that the page shows in detail."""

    details_wanted = Signal(str)  # a model's name

    def __init__(self, runtime: RuntimeState) -> None:
        super().__init__()
        self._runtime = runtime
        self._total = label(role="small")
        self._rows = column(gap=6)
        heading = row(grow(label(tr("In memory"), "heading")), self._total)
        styled(self, "card").setLayout(column(heading, self._rows, gap=10, pad=PAD))
        self.hide()

    def show_instances(self, detailed: Instance | None) -> None:
        instances = self._runtime.instances
        empty(self._rows)
        for instance in instances:
            self._rows.addLayout(self._row(instance, is_detailed=instance is detailed))
        total_bytes = sum(instance.held_bytes.total() for instance in instances)
        self._total.setText(
            tr_plural("{count} model, {size}", "{count} models, {size}", len(instances), size=size_text(total_bytes))
        )
        self.setVisible(any(instance is not detailed for instance in instances))

    def _row(self, instance: Instance, *, is_detailed: bool) -> QLayout:
        model = instance.model
        can_chat = isinstance(instance, ChatInstance)
        use = _USES.get(model.role, "")
        facts = dotted(size_text(instance.held_bytes.total()), tr("on {place}", place=instance.place), use)
        details = named(
            button(tr("Details"), partial(self.details_wanted.emit, model.name)),
            tr("Details of {model}", model=model.title),
        )
        details.setEnabled(can_chat and not is_detailed)
        unload = named(
            button(tr("Unload"), partial(self._runtime.unload, model)), tr("Unload {model}", model=model.title)
        )
        title = Elided(model.title, "strong" if is_detailed else "")
        return row(grow(title), label(facts, "small"), 4, details, unload)
