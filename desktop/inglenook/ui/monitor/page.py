"""The Monitor page. It does nothing while it is hidden."""

import importlib
from collections import Counter
from typing import TYPE_CHECKING

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QLayout, QWidget

from inglenook.app.runtime.activity import Activity, ActivityLog
from inglenook.app.runtime.benchmark import Benchmark
from inglenook.app.runtime.instance import ChatInstance
from inglenook.base.i18n import dotted, tr, tr_plural
from inglenook.base.units import clock_text, duration_text, number_text, percent_text
from inglenook.hardware.devices import CPU
from inglenook.models.titles import title_of
from inglenook.ui.jobs import Jobs
from inglenook.ui.monitor.loaded_models import LoadedModels
from inglenook.ui.monitor.pictures import LayerMap, Timeline
from inglenook.ui.monitor.speed_card import SpeedCard
from inglenook.ui.navigation import Navigator, Page
from inglenook.ui.state.metrics import MetricsState
from inglenook.ui.state.runtime import RuntimeState
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.widgets.controls import (
    STRETCH,
    Elided,
    button,
    card,
    column,
    empty,
    frame,
    grow,
    label,
    row,
    scrolling,
)
from inglenook.ui.widgets.memory_bars import MemoryBars, Usage

if TYPE_CHECKING:
    from inglenook.ui.monitor.charts import Charts

_REPLIES_SHOWN = 6


def _reply_row(reply: Activity) -> QLayout:
    stats = reply.stats
    figures = [tr("began after {duration}", duration=duration_text(stats.ttft_s))]
    if stats.decode_tps:
        figures.insert(0, tr("{speed} tokens/s", speed=number_text(stats.decode_tps, 1)))
    if reply.throttling:
        figures.append(
            tr_plural(
                "on {used} of {count} thread",
                "on {used} of {count} threads",
                reply.throttling.planned,
                used=reply.throttling.threads,
            )
        )
    if stats.drafted_tokens:
        figures.append(
            tr("{share} of guessed tokens were right", share=percent_text(stats.accepted_tokens / stats.drafted_tokens))
        )
    source = tr("API") if reply.source == "api" else Page.CHAT
    title = dotted(clock_text(reply.began, with_seconds=True), source, title_of(reply.model))
    return column(row(grow(Elided(title)), label(dotted(*figures), "small")), Timeline(stats), gap=6)


class MonitorPage(QWidget):
    def __init__(
        self,
        runtime: RuntimeState,
        metrics: MetricsState,
        settings: SettingsState,
        activity: ActivityLog,
        benchmark: Benchmark,
        jobs: Jobs,
        navigator: Navigator,
    ) -> None:
        super().__init__()
        self._runtime = runtime
        self._metrics = metrics
        self._activity = activity
        self._navigator = navigator
        self._chosen = ""  # the name of the model whose details the user asked for
        self.loaded = LoadedModels(runtime)
        self.loaded.details_wanted.connect(self._choose)
        self._shown: object = None
        self.charts: Charts | None = None
        self._title = Elided(role="heading")
        self._reason = label(role="muted", wrap=True)
        self.bars = MemoryBars()
        self.layers = LayerMap()
        self._actions = frame(row(button(tr("Load options"), self._show_panel), button(tr("Unload"), self._unload)))
        self._memory = frame(column(self.bars, self.layers, gap=14))
        self.speed = SpeedCard(benchmark, jobs, navigator)
        self._charts_place = column()
        self._replies = column(gap=16)
        model = card(row(grow(self._title), self._actions), self._reason, self._memory)
        replies = card(label(tr("Recent replies"), "heading"), self._replies, gap=12)
        title = label(tr("Monitor"), "title")
        self.setLayout(
            column(
                scrolling(
                    column(title, self._charts_place, self.loaded, model, self.speed, replies, STRETCH, gap=12), 1200
                )
            )
        )
        for signal in (metrics.ticked, runtime.changed, settings.look_changed):
            signal.connect(self._refresh)
        jobs.run(self, lambda _: importlib.import_module("inglenook.ui.monitor.charts"), self._add_charts)

    def _add_charts(self, _: object) -> None:
        from inglenook.ui.monitor.charts import Charts

        self.charts = Charts()
        self._charts_place.addWidget(self.charts)
        self._refresh()

    def showEvent(self, _: QShowEvent) -> None:
        self._refresh()

    @property
    def _instance(self) -> ChatInstance | None:
        return self._runtime.instance_named(self._chosen) or self._runtime.current

    def _choose(self, name: str) -> None:
        self._chosen = name
        self._refresh()

    def _show_panel(self) -> None:
        if instance := self._instance:
            self._navigator.load_options_wanted.emit(instance.model)

    def _unload(self) -> None:
        if instance := self._instance:
            self._runtime.unload(instance.model)

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        if self.charts and (history := self._metrics.history):
            self.charts.draw(history)
        if self._instance:
            self._show_memory(self._instance)
        ended = [one for one in self._activity.entries if one.stats.completion_tokens and not one.is_live]
        replies = ended[-_REPLIES_SHOWN:]
        shown = id(self._instance), [(id(one), one.held_bytes) for one in self._runtime.instances], replies
        if shown != self._shown:
            self._shown = shown
            self.loaded.show_instances(self._instance)
            self._show_model(ended)
            empty(self._replies)
            for reply in reversed(replies):
                self._replies.addLayout(_reply_row(reply))
            if not replies:
                self._replies.addWidget(label(tr("Each reply will show here, with where its time went."), "muted"))

    def _show_model(self, replies: list[Activity]) -> None:
        instance = self._instance
        for part in (self._actions, self._memory):
            part.setVisible(bool(instance))
        self.layers.setVisible(bool(instance and instance.plan.params.gpus))
        self._title.setText(instance.model.title if instance else tr("No chat model is loaded"))
        self._reason.setText(
            instance.reason if instance else tr("Choose one in a chat to see its speed and its memory.")
        )
        name = instance.model.name if instance else None
        last = next((one for one in reversed(replies) if one.model == name and one.stats.decode_tps), None)
        swapping = bool(self._metrics.readings and self._metrics.readings.is_swapping)
        self.speed.show_speed(instance, last, swapping=swapping)
        if instance:
            self.layers.show_plan(instance.plan)

    def _show_memory(self, instance: ChatInstance) -> None:
        readings = self._metrics.readings
        now = {CPU: readings.ram} | {gpu.name: gpu.memory for gpu in readings.gpus} if readings else {}
        others = sum((one.held_bytes for one in self._runtime.instances if one is not instance), Counter[str]())
        self.bars.show_plan(instance.plan, instance.measured, Usage(now, others))
