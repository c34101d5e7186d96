"""A control for a setting, made from the setting's own declaration."""

from typing import Any, Literal, get_args, get_origin, get_type_hints

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QWidget

from inglenook.base.i18n import shown, tr, tr_context
from inglenook.base.units import GIB
from inglenook.config.settings import Settings
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import Choice, check_box, column, grow, label, named, row, unwheeled

_DECLARED = get_type_hints(Settings, include_extras=True)
_PERCENT = "%"
# A number's unit, how much one of it is, its decimals, and what zero means.
_UNITS: dict[str, tuple[str, float, int, str]] = {
    "ram_cap_bytes": (tr("GiB"), GIB, 1, tr("No limit")),
    "vram_cap_bytes": (tr("GiB"), GIB, 1, tr("No limit")),
    "chat_cache_bytes": (tr("GiB"), GIB, 1, tr("Off")),
    "idle_minutes": (tr("min"), 1, 0, tr("Never")),
    "tool_timeout_s": (tr_context("seconds", "s"), 1, 0, ""),
    "thinking_s": (tr_context("seconds", "s"), 1, 0, tr("No limit")),
    "text_scale": (_PERCENT, 0.01, 0, ""),
}
_CHOICE_TITLES = {
    "system": tr("Follow the system"),
    "light": tr("Light"),
    "dark": tr("Dark"),
    "balanced": tr("Balanced"),
    "better": tr("Better answers"),
    "faster": tr("Faster answers"),
}


class _NumberBox(QDoubleSpinBox):
    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Qt would refuse a digit that is typed into words such as "No limit"."""
        if event.text().isdigit() and self.lineEdit().text() == self.specialValueText():
            self.lineEdit().selectAll()
        super().keyPressEvent(event)


def titled(title: str, help_text: str, control: QWidget) -> QWidget:
    line = QWidget()
    line.setLayout(
        row(grow(column(label(title), label(help_text, "small", wrap=True), gap=1)), named(control, title), gap=16)
    )
    return line


class Field(QWidget):
    def __init__(self, settings: SettingsState, name: str) -> None:
        super().__init__()
        self._settings = settings
        self._name = name
        self._kind, *limits, caption = get_args(_DECLARED[name])
        symbol, self._unit, decimals, zero = _UNITS.get(name, ("", 1, 0, ""))
        self.control: QCheckBox | Choice | QDoubleSpinBox
        if self._kind is bool:
            self.control = check_box("", False, self._set)
        elif get_origin(self._kind) is Literal:
            titles = {one: _CHOICE_TITLES[one] for one in get_args(self._kind)}
            self.control = Choice(caption.title, titles, self._set)
        else:
            meta = limits[-1]
            suffix = symbol if symbol in ("", _PERCENT) else f" {shown(symbol)}"
            self.control = unwheeled(_NumberBox(suffix=suffix, decimals=decimals))
            self.control.setSpecialValueText(shown(zero))
            self.control.setKeyboardTracking(False)
            self.control.setRange((meta.ge or 0) / self._unit, meta.le / self._unit if meta.le else 4096)
            self.control.setSingleStep(10 if symbol == _PERCENT else 1)
            self.control.valueChanged.connect(lambda value: self._set(self._kind(round(value * self._unit, 2))))
        self.setLayout(column(titled(caption.title, caption.help, self.control)))
        for signal in (settings.changed, settings.look_changed):
            signal.connect(self._show)
        self._show()

    def _set(self, value: Any) -> None:
        self._settings.set(**{self._name: value})

    def _show(self) -> None:
        value = getattr(self._settings.current, self._name)
        control = self.control
        if not isinstance(control, QCheckBox):
            control.setMinimumWidth(theme.scaled(160))
        with QSignalBlocker(control):
            if isinstance(control, QCheckBox):
                control.setChecked(value)
            elif isinstance(control, Choice):
                control.select(value)
            else:
                control.setValue(value / self._unit)
