"""The numbers among a chat's settings. Each can be typed, and most have a slider that marks the model's default."""

import re
from contextlib import suppress
from dataclasses import dataclass

from PySide6.QtCore import QRectF, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QSlider, QWidget

from inglenook.base.errors import UserError
from inglenook.base.i18n import shown, tr
from inglenook.base.units import number_text
from inglenook.conversation.options import SAMPLING_RANGES
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import Elided, column, grow, icon_button, line_edit, named, row, styled, unwheeled

_THOUSANDS = re.compile(r"(?<=\d)[,.\s](?=\d{3}\b)")  # as any of the window's languages sets them apart
_HANDLE = 16  # its width in the style sheet
_MOST = (1 << 32) - 1
_RANGES = SAMPLING_RANGES | {"max_tokens": (1, _MOST), "thinking_budget": (0, _MOST), "seed": (0, _MOST)}


@dataclass(frozen=True)
class Number:
    title: str
    tip: str
    slides: tuple[float, float, float] | None = None  # from, to and step: the useful part of what may be typed
    is_whole: bool = False
    unset: str = ""  # what leaving it empty means, if the model has no default


NUMBERS = {
    "thinking_budget": Number(
        tr("Thinking budget"),
        tr("After this many tokens of reasoning, the model has to answer."),
        None,
        True,
        tr("No limit"),
    ),
    "temperature": Number(tr("Temperature"), tr("Low gives steady answers, and high gives varied ones."), (0, 2, 0.05)),
    "max_tokens": Number(
        tr("Longest reply"), tr("In tokens. A token is about three quarters of a word."), None, True, tr("No limit")
    ),
    "top_k": Number(
        tr("Top K"), tr("The model chooses among this many of the likeliest tokens. 0 allows all."), (0, 200, 1), True
    ),
    "top_p": Number(
        tr("Top P"), tr("The model chooses among the likeliest tokens that make up this share."), (0, 1, 0.01)
    ),
    "min_p": Number(
        tr("Min P"), tr("Tokens less likely than this share of the likeliest are left out."), (0, 0.5, 0.01)
    ),
    "repeat_penalty": Number(tr("Repeat penalty"), tr("Above 1, recent words become less likely."), (1, 1.5, 0.01)),
    "presence_penalty": Number(
        tr("Presence penalty"), tr("Above 0, a word becomes less likely once it is used."), (0, 2, 0.05)
    ),
    "frequency_penalty": Number(
        tr("Frequency penalty"), tr("Above 0, a word becomes less likely with each use."), (0, 2, 0.05)
    ),
    "dry_multiplier": Number(
        tr("Loop penalty (DRY)"), tr("Try 0.8 if a model repeats whole phrases. 0 is off."), (0, 2, 0.05)
    ),
    "seed": Number(
        tr("Seed"), tr("With the same seed, the same question gets the same reply."), None, True, tr("Random")
    ),
}


def _figure(value: float) -> str:
    return shown(number_text(value, None, grouped=False))


class _Slider(QSlider):
    def __init__(self, low: float, high: float, step: float) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self._low = low
        self._step = step
        self.default: float | None = None
        self.setRange(0, round((high - low) / step))
        self.setPageStep(max(1, self.maximum() // 10))
        self.setFixedHeight(22)

    @property
    def number(self) -> float:
        return round(self._low + self.value() * self._step, 6)

    def _position(self, number: float) -> int:
        return max(0, min(round((number - self._low) / self._step), self.maximum()))

    def show_number(self, number: float | None) -> None:
        with QSignalBlocker(self):
            self.setValue(self._position(self._low if number is None else number))

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.default is not None:
            left = _HANDLE / 2 + (self.width() - _HANDLE) * self._position(self.default) / self.maximum()
            with QPainter(self) as painter:
                painter.fillRect(QRectF(round(left) - 1, self.height() / 2 - 6, 2, 12), theme.colour("muted"))
        super().paintEvent(event)


class NumberField(QWidget):
    """While its box is empty, the model's default applies, and shows in grey."""

    changed = Signal()

    def __init__(self, name: str) -> None:
        super().__init__()
        self._range = _RANGES[name]
        self._number = number = NUMBERS[name]
        self._default: float | None = None
        self.box = styled(named(line_edit(number.title), number.title, number.tip), "figure")
        self.box.setAlignment(Qt.AlignmentFlag.AlignRight)
        self._reset = icon_button("arrow-counter-clockwise", tr("Reset {name}", name=number.title), self._clear, 13)
        self.slider = named(unwheeled(_Slider(*number.slides)), number.title, number.tip) if number.slides else None
        title = named(Elided(number.title), number.title, number.tip)
        self.setLayout(column(row(grow(title), self._reset, self.box, gap=2), *filter(None, [self.slider]), gap=0))
        self.box.textChanged.connect(self._typed)
        if slider := self.slider:
            slider.valueChanged.connect(lambda _: self.box.setText(_figure(slider.number)))
        self._follow()

    @property
    def value(self) -> float | None:
        """Raise UserError for what is no such number."""
        number = self._number
        low, high = self._range
        if not (text := self.box.text().strip()):
            return None
        try:
            value = int(_THOUSANDS.sub("", text)) if number.is_whole else float(text.replace(",", "."))
        except ValueError:
            value = None
        if value is None or not low <= value <= high:
            least, most = (number_text(limit, 0 if number.is_whole else None) for limit in (low, high))
            if number.is_whole:
                raise UserError(
                    tr(
                        "{name} must be a whole number from {least} to {most}, or left empty.",
                        name=number.title,
                        least=least,
                        most=most,
                    )
                )
            raise UserError(
                tr(
                    "{name} must be a number from {least} to {most}, or left empty.",
                    name=number.title,
                    least=least,
                    most=most,
                )
            )
        return value

    def show_value(self, value: float | None) -> None:
        write = str if self._number.is_whole else _figure
        self.box.setText("" if value is None else write(value))

    def show_default(self, default: float | None) -> None:
        self._default = default
        self.box.setPlaceholderText(shown(self._number.unset or tr("Default")) if default is None else _figure(default))
        self._follow()

    def _clear(self) -> None:
        self.box.setFocus()
        self.box.clear()

    def _typed(self) -> None:
        self._follow()
        self.changed.emit()

    def _follow(self) -> None:
        self.box.setFixedWidth(theme.scaled(76))
        self._reset.setVisible(bool(self.box.text()))
        if not self.slider:
            return
        self.slider.default = self._default
        with suppress(UserError):
            value = self.value
            styled(self.slider, "unset" if value is None else "").show_number(self._default if value is None else value)
        self.slider.update()
