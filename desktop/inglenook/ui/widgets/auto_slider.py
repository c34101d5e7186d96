"""A number that the estimator chooses until the user does."""

import bisect
from collections.abc import Callable, Sequence

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QSlider, QSpinBox, QWidget

from inglenook.base.i18n import tr
from inglenook.ui.widgets.controls import check_box, grow, label, named, row, unwheeled

CONTEXT_TIP = tr("How much of a chat the model keeps in mind, in tokens. More takes more memory.")


def context_steps(trained: int) -> list[int]:
    most = min(trained or 32768, 1 << 24)
    steps = (size for power in range(9, 25) for size in (1 << power, 3 << power - 1))
    return [*(size for size in steps if size < most), most]


class AutoSlider(QWidget):
    """A slider and a number, with an Auto box that leaves the value to the estimator."""

    def __init__(self, name: str, tip: str, changed: Callable[[], object]) -> None:
        super().__init__()
        self._changed = changed
        self._steps = [0]
        self.slider = named(unwheeled(QSlider(Qt.Orientation.Horizontal)), name, tip)
        self.slider.setPageStep(2)
        self.number = named(unwheeled(QSpinBox()), name, tip)
        self.number.setKeyboardTracking(False)
        self.number.setMinimumWidth(96)
        self.number.setGroupSeparatorShown(True)
        self.automatic = named(
            check_box(tr("Auto"), True, lambda _: changed()), tr("Choose {setting} automatically", setting=name)
        )
        self.title = named(label(name), name, tip)
        self.title.setMinimumWidth(118)
        self.setLayout(row(self.title, grow(self.slider), self.number, self.automatic, gap=12))
        self.slider.valueChanged.connect(lambda at: self._fix(self._steps[at]))
        self.number.valueChanged.connect(self._fix)

    def offer(self, steps: Sequence[int], fixed_value: int | None) -> None:
        self._steps = list(steps)
        with QSignalBlocker(self.slider), QSignalBlocker(self.number):
            self.slider.setRange(0, len(steps) - 1)
            self.number.setRange(min(steps[0], 256), max(steps[-1], fixed_value or 0))
        self.automatic.setChecked(fixed_value is None)
        self.show_value(fixed_value or 0)

    def show_value(self, value: int) -> None:
        with QSignalBlocker(self.slider), QSignalBlocker(self.number):
            self.number.setValue(value)
            self.slider.setValue(bisect.bisect_left(self._steps, value))

    def _fix(self, value: int) -> None:
        self.automatic.setChecked(False)
        self.show_value(value)
        self._changed()

    @property
    def fixed_value(self) -> int | None:
        return None if self.automatic.isChecked() else self.number.value()
