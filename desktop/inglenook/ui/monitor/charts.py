"""Live charts of the last three minutes. Only this module imports pyqtgraph, which is slow to load."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import pyqtgraph
from PySide6.QtCore import Qt
from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import QFrame, QGridLayout, QWidget

from inglenook.app.runtime.metrics import HISTORY_S, Readings
from inglenook.base.i18n import dotted, shown, tr
from inglenook.base.units import GIB, number_text, percent_text, size_text
from inglenook.ui.monitor.axes import round_ticks
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import Elided, column, empty, grow, label, named, row, styled

_NO_READING = tr("No reading")


@dataclass(frozen=True)
class Series:
    title: str
    token: str
    value: Callable[[Readings], float]
    text: Callable[[Readings], str]
    top: float = 0  # 0 follows the values
    top_text: Callable[[float], str] = partial(number_text, decimals=None)  # the highest tick has the unit
    is_binary: bool = False


def _gib_text(gib: float) -> str:
    return tr("{size} GiB", size=number_text(gib, None))


def _load_text(percent: float) -> str:
    return percent_text(percent / 100)


def _gpu_series(at: int, now: Readings) -> list[Series]:
    gpu = now.gpus[at]
    total = now.gpus[at].memory.total_bytes

    def used(readings: Readings) -> float:
        return next((one.memory.used_bytes for one in readings.gpus if one.name == gpu.name), 0)

    def load(readings: Readings) -> float:
        return next((100 * (one.load or 0) for one in readings.gpus if one.name == gpu.name), 0)

    memory = Series(
        dotted(tr("GPU memory"), gpu.label),
        "violet",
        lambda r: used(r) / GIB,
        lambda r: tr("{size} of {total}", size=size_text(used(r)), total=size_text(total)),
        total / GIB,
        _gib_text,
        is_binary=True,
    )
    return (
        [memory]
        if gpu.load is None
        else [
            memory,
            Series(dotted(tr("GPU use"), gpu.label), "amber", load, lambda r: _load_text(load(r)), 100, _load_text),
        ]
    )


def _all_series(now: Readings) -> list[Series]:
    def ram_text(readings: Readings) -> str:
        if not readings.ram.is_known:
            return _NO_READING
        return tr("{size} in use", size=size_text(readings.ram.used_bytes))

    def speed_text(readings: Readings) -> str:
        return tr("{speed} tokens/s", speed=number_text(readings.tokens_per_s)) if readings.tokens_per_s else tr("Idle")

    def ram_gib(readings: Readings) -> float:
        return readings.ram.used_bytes / GIB if readings.ram.is_known else 0

    def cpu_text(readings: Readings) -> str:
        return _NO_READING if readings.cpu_load is None else percent_text(readings.cpu_load)

    return [
        Series(tr("Speed"), "link", lambda r: r.tokens_per_s, speed_text),
        Series(tr("Memory (RAM)"), "blue", ram_gib, ram_text, now.ram.total_bytes / GIB, _gib_text, is_binary=True),
        Series(tr("Processor"), "teal", lambda r: 100 * (r.cpu_load or 0), cpu_text, 100, _load_text),
        *(series for at in range(len(now.gpus)) for series in _gpu_series(at, now)),
    ]


class Chart(QFrame):
    def __init__(self, series: Series) -> None:
        super().__init__()
        self._series = series
        self.reading = label(role="strong")
        self._plot = plot = named(pyqtgraph.PlotWidget(background=None, enableMenu=False), series.title)
        plot.setFixedHeight(round(6.2 * self.fontMetrics().height()))
        plot.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        plot.setStyleSheet("background: transparent")
        plot.setMouseEnabled(False, False)
        plot.hideButtons()
        plot.showGrid(y=True, alpha=0.35)
        plot.setXRange(-HISTORY_S, 0, padding=0)
        for side in ("left", "bottom"):
            axis = plot.getAxis(side)
            axis.setPen(theme.colour("edge"))
            axis.setTextPen(theme.colour("muted"))
            axis.setStyle(tickFont=theme.font(0.8), tickLength=0, tickTextOffset=4)
        plot.getAxis("left").setWidth(QFontMetrics(theme.font(0.8)).horizontalAdvance(shown(series.top_text(128))) + 10)
        plot.getAxis("bottom").setTicks([[(-120, shown(tr("2 min ago"))), (-60, shown(tr("1 min")))]])
        pen = pyqtgraph.mkPen(theme.colour(series.token), width=1.5)
        self.curve = plot.plot(pen=pen, fillLevel=0, brush=theme.colour(series.token, 0.14), antialias=True)
        styled(self, "card").setLayout(
            column(row(grow(Elided(series.title, "muted")), self.reading), plot, pad=(14, 12, 14, 6))
        )

    def draw(self, history: Sequence[Readings]) -> None:
        values = [self._series.value(one) for one in history]
        ticks = round_ticks(self._series.top or max(10, *values), binary=self._series.is_binary)
        self.curve.setData([one.at - history[-1].at for one in history], values)
        self._plot.setYRange(0, ticks[-1], padding=0.14)  # pyqtgraph drops a label that juts out
        texts = [*(number_text(tick, None) for tick in ticks[:-1]), self._series.top_text(ticks[-1])]
        labels = list(zip(ticks, map(shown, texts), strict=True))
        self._plot.getAxis("left").setTicks([labels])
        self.reading.setText(self._series.text(history[-1]))


class Charts(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.charts: list[Chart] = []
        self._built_for: object = None
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(12)

    def draw(self, history: Sequence[Readings]) -> None:
        series = _all_series(history[-1])
        if (wanted := ([one.title for one in series], theme.colours(), theme.font().pointSizeF())) != self._built_for:
            empty(self._grid)
            self._built_for = wanted
            self.charts = [Chart(one) for one in series]
            across = 2 if len(series) == 4 else 3
            for at, chart in enumerate(self.charts):
                self._grid.addWidget(chart, *divmod(at, across))
            for place in range(3):
                self._grid.setColumnStretch(place, place < across)
        for chart in self.charts:
            chart.draw(history)
