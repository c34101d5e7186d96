"""The status bar along the bottom of every page."""

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QFrame, QWidget

from inglenook.app.maintenance import Maintenance
from inglenook.app.runtime.activity import ActivityLog
from inglenook.base.i18n import dotted, tr, tr_plural
from inglenook.base.units import GIB, duration_text, number_text, percent_text, size_text
from inglenook.hardware.machine import Memory
from inglenook.models.titles import title_of
from inglenook.ui.navigation import ModelsTab, Navigator, Page
from inglenook.ui.state.downloads import DownloadsState
from inglenook.ui.state.metrics import MetricsState
from inglenook.ui.state.runtime import RuntimeState
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import Elided, button, grow, icon_button, label, named, progress_text, row, styled

_SPARK_S = 40


class _Graphic(QWidget):
    """A level, or with several values a sparkline."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.setFixedSize(width, 14)
        self._values: Sequence[float] = ()

    def draw(self, values: Sequence[float]) -> None:
        if values != self._values:
            self._values = values
            self.update()

    def paintEvent(self, _: QPaintEvent) -> None:
        values = self._values
        width = self.width()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if len(values) > 1:
                top = max(values) or 1
                step = width / (len(values) - 1)
                painter.setPen(QPen(theme.colour("link" if any(values) else "edge"), 1.4))
                painter.drawPolyline([QPointF(n * step, 12.5 - 11 * value / top) for n, value in enumerate(values)])
            elif values:
                painter.setPen(Qt.PenStyle.NoPen)
                for token, share in (("edge", 1), ("bad" if values[0] > 0.92 else "blue", min(1, values[0]))):
                    painter.setBrush(theme.colour(token))
                    painter.drawRoundedRect(QRectF(0, 4.5, width * share, 5), 2.5, 2.5)


class Gauge(QWidget):
    def __init__(self, name: str, tip: str, width: int = 30) -> None:
        super().__init__()
        self._graphic = _Graphic(width)
        self.text = label(role="small")
        named(self, name, tip).setLayout(row(self._graphic, self.text, gap=6 if width else 0))
        self.hide()

    def show_reading(self, text: str, *values: float) -> None:
        self.text.setText(text)
        self._graphic.draw([round(value, 2) for value in values])
        self.setVisible(bool(text))

    def show_memory(self, name: str, memory: Memory) -> None:
        if not memory.is_known:
            self.show_reading(tr("{name}: no reading", name=name))
            return
        used = memory.used_bytes
        total = memory.total_bytes
        if total > 2 * GIB:
            text = tr(
                "{name} {used}/{total} GiB", name=name, used=number_text(used / GIB, 1), total=number_text(total / GIB)
            )
        else:
            text = tr("{name} {used}/{total}", name=name, used=size_text(used), total=size_text(total))
        self.show_reading(text if total else "", used / (total or 1))


class StatusBar(QFrame):
    def __init__(
        self,
        runtime: RuntimeState,
        metrics: MetricsState,
        downloads: DownloadsState,
        settings: SettingsState,
        activity: ActivityLog,
        maintenance: Maintenance,
        navigator: Navigator,
    ) -> None:
        super().__init__()
        self._runtime = runtime
        self._metrics = metrics
        self._downloads = downloads
        self._settings = settings
        self._activity = activity
        self._maintenance = maintenance
        self._context_tokens = 0
        self.model = Elided(role="small")
        self._stop = icon_button("x", tr("Stop loading"), runtime.stop_loading, 12)
        self.ram = Gauge(tr("RAM"), tr("Memory in use by all programs."))
        self.vram = Gauge(tr("VRAM"), tr("Memory in use on the graphics cards."))
        self.context = Gauge(
            tr("Context"), tr("How long this chat is, and how much the model can keep in mind, in tokens.")
        )
        self.first = Gauge(tr("Time to first token"), tr("How long the last answer took to begin."), 0)
        self.speed = Gauge(tr("Speed"), tr("Tokens per second. A token is about three quarters of a word."), 46)
        self.downloads = named(
            button("", lambda: navigator.page_wanted.emit(ModelsTab.DOWNLOADS), "quiet", "download-simple"),
            tr("Downloads"),
        )
        self._offline = button(tr("Offline"), lambda: navigator.page_wanted.emit(Page.SETTINGS), "quiet", "wifi-slash")
        for small in (self.downloads, self._offline):
            small.setFont(theme.font(0.88))
        gauges = self.ram, self.vram, self.context, self.first, self.speed, self.downloads, self._offline
        styled(self, "strip").setLayout(row(self._stop, grow(self.model), *gauges, gap=14, pad=(12, 0, 12, 0)))
        self.setFixedHeight(self.fontMetrics().height() + 14)
        for signal in (
            metrics.ticked,
            runtime.changed,
            downloads.changed,
            settings.changed,
        ):
            signal.connect(self.refresh)
        self.refresh()

    def show_context(self, tokens: int) -> None:
        self._context_tokens = tokens
        self.refresh()

    def _model_text(self) -> str:
        instance = self._runtime.current
        if self._runtime.loading:
            return dotted(self._runtime.loading[0].title, progress_text(self._runtime.loading[1]))
        if not instance:
            return tr("No chat model is loaded") if self._runtime.instances else tr("No model is loaded")
        facts = [instance.model.title, tr("on {place}", place=instance.place)]
        if others := len(self._runtime.instances) - 1:
            facts.append(tr_plural("{count} more loaded", "{count} more loaded", others))
        if self._maintenance.is_tuning:
            facts.append(tr("finding its fastest settings"))
        return dotted(*facts)

    def _show_figures(self) -> None:
        """The figures of another model than the one that is named on the left carry their own model's title."""
        latest = self._activity.nearest_to(self._runtime.chat_model)
        instance = self._runtime.current
        is_own = bool(latest and instance and latest.model == instance.model.name)
        live = latest.stats if latest and latest.is_live and is_own else None
        tokens = live.prompt_tokens + live.completion_tokens if live else self._context_tokens
        context = instance.plan.params.context if instance and tokens else 0
        self.context.show_reading(
            tr("Context {tokens}/{context}", tokens=tokens, context=context) if context else "", tokens / (context or 1)
        )
        if not latest:
            return
        history = [one.tokens_per_s for one in self._metrics.history[-_SPARK_S:]]
        figure = number_text(latest.stats.decode_tps, 1 if latest.stats.decode_tps < 10 else 0)
        if is_own:
            speed = tr("{speed} tokens/s", speed=figure)
        else:
            model = self.fontMetrics().elidedText(title_of(latest.model), Qt.TextElideMode.ElideRight, 170)
            speed = tr("{speed} tokens/s from {model}", speed=figure, model=model)
        self.first.show_reading(
            tr("First token {duration}", duration=duration_text(latest.stats.ttft_s)) if is_own else ""
        )
        self.speed.show_reading(
            speed if latest.stats.decode_tps or latest.is_live else "", *[0] * (_SPARK_S - len(history)), *history
        )

    def refresh(self) -> None:
        self.model.setText(self._model_text())
        self._stop.setVisible(bool(self._runtime.loading))
        self._offline.setVisible(self._settings.current.offline)
        if readings := self._metrics.readings:
            self.ram.show_memory(tr("RAM"), readings.ram)
            cards = [gpu.memory for gpu in readings.gpus]
            self.vram.show_memory(
                tr("VRAM"), Memory(sum(c.total_bytes for c in cards), sum(c.free_bytes for c in cards))
            )
        self._show_figures()
        waiting = [item for item in self._downloads.items.values() if item.state != "done"]
        going = next((item.fraction for item in waiting if item.state == "running"), None)
        self.downloads.setText(percent_text(going) if going else number_text(len(waiting)))
        self.downloads.setVisible(bool(waiting))
