"""The LoRA adapters of one model, each with its strength."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QDoubleSpinBox, QWidget

from inglenook.base.i18n import shown, tr
from inglenook.gguf_format.adapters import MAX_SCALE
from inglenook.ui.widgets.controls import (
    STRETCH,
    Elided,
    button,
    column,
    empty,
    grow,
    icon_button,
    named,
    row,
    unwheeled,
)
from inglenook.ui.widgets.dialogs import file_kind, pick_files


class AdapterList(QWidget):
    def __init__(self, changed: Callable[[], object]) -> None:
        """`changed` hears that the user added or removed one."""
        super().__init__()
        self._changed = changed
        self.scales: dict[str, float] = {}  # by path
        self._rows = column(gap=4)
        add = button(
            tr("Add an adapter…"),
            lambda: pick_files(self, tr("Add a LoRA adapter"), file_kind(tr("Adapters"), "*.gguf"), self.add),
        )
        self.setLayout(column(self._rows, row(add, STRETCH), gap=4))

    def show_adapters(self, scales: dict[str, float]) -> None:
        self.scales = dict(scales)
        empty(self._rows)
        for path, scale in scales.items():
            name = Path(path).name
            strength = QDoubleSpinBox(minimum=-MAX_SCALE, maximum=MAX_SCALE, singleStep=0.1)
            strength.setPrefix(shown(tr("Strength")) + " ")
            strength.setValue(scale)
            strength.valueChanged.connect(partial(self.scales.__setitem__, path))
            unwheeled(
                named(strength, tr("Strength of {name}", name=name), tr("1 is the usual strength, and 0 turns it off."))
            )
            remove = icon_button("x", tr("Remove {name}", name=name), partial(self.remove, path))
            self._rows.addLayout(row(grow(Elided(name)), strength, remove))

    def add(self, path: Path) -> None:
        self.show_adapters({str(path): 1.0, **self.scales})
        self._changed()

    def remove(self, path: str) -> None:
        self.show_adapters({other: scale for other, scale in self.scales.items() if other != path})
        self._changed()
