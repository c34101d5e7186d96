"""How fast a loaded model answers, what limits that, and a button for the remedy."""

import time
from dataclasses import dataclass

from PySide6.QtWidgets import QFrame

from inglenook.app.runtime.activity import Activity
from inglenook.app.runtime.benchmark import Benchmark, Timings
from inglenook.app.runtime.instance import ChatInstance
from inglenook.base.errors import Cancelled, explain
from inglenook.base.i18n import tr
from inglenook.base.units import number_text, percent_text
from inglenook.models.names import parse_reference
from inglenook.planner.limits import Limit, Remedy
from inglenook.planner.words import pace_in_words, speed_text
from inglenook.ui.jobs import Jobs
from inglenook.ui.navigation import Navigator
from inglenook.ui.widgets.controls import (
    Bar,
    Elided,
    button,
    column,
    grow,
    label,
    named,
    progress_text,
    row,
    show_text,
    styled,
)
from inglenook.ui.widgets.theme import PAD

_REMEDIES: dict[Remedy, str] = {
    "smaller model": tr("Find a smaller model"),
    "smaller file": tr("Find a smaller file"),
    "shorter context": tr("Open load options"),
    "new chat": tr("Start a new chat"),
}
_BENCH = tr("Test the speed")


@dataclass(frozen=True)
class _Test:
    timings: Timings
    ended: float


class SpeedCard(QFrame):
    def __init__(self, benchmark: Benchmark, jobs: Jobs, navigator: Navigator) -> None:
        super().__init__()
        self._benchmark = benchmark
        self._jobs = jobs
        self._navigator = navigator
        self._instance: ChatInstance | None = None
        self._reply: Activity | None = None
        self._tests: dict[str, _Test] = {}  # by the model's name
        self._remedy: Remedy | None = None
        self._is_testing = False
        self.speed = Elided(role="heading")
        self.source = label(role="muted", wrap=True)
        self.limit = label(wrap=True)
        self.remedy = button(_REMEDIES["smaller model"], self._apply_remedy)
        self._share = Bar(tr("Share of the speed that the memory allows"))
        self.share = label(role="small", wrap=True)
        self.timings = label(role="small", wrap=True)
        self.bench = button(_BENCH, self._bench)
        named(self.bench, "", tr("Tune this model for this computer, and time it. This can take a few minutes."))
        heading = row(grow(column(self.speed, self.source, gap=2)), self.bench)
        parts = heading, row(grow(self.limit), self.remedy, gap=16), self._share, self.share, self.timings
        styled(self, "card").setLayout(column(*parts, pad=PAD))
        self.timings.hide()

    def show_speed(self, instance: ChatInstance | None, reply: Activity | None, *, swapping: bool = False) -> None:
        """The newer of the model's last reply and its last test heads the card, and the line below says which."""
        self._instance = instance
        self._reply = reply
        self.setVisible(bool(instance) or self._is_testing)
        if not instance:
            return
        self._jobs.cancel(self, "limit")
        predicted = speed_text(instance.plan.speed)
        test = self._tests.get(instance.model.name)
        if test and reply and reply.began > test.ended:
            test = None
        if not self._is_testing:
            show_text(self.timings, test.timings.details() if test else "", "small")
        if test:
            found = test.timings
            self._show_figure(
                found.decode_tps,
                tr("Measured by the speed test. The prediction was {predicted} tokens/s.", predicted=predicted),
            )
            best_tps = found.decode_tps / found.bandwidth_share
            self._show_limit(Limit(best_tps, found.bandwidth_share, found.limit, found.remedy))
        elif reply:
            source = tr("Measured in the last reply. The prediction was {predicted} tokens/s.", predicted=predicted)
            self._show_figure(reply.stats.decode_tps, source)
            self._jobs.run(
                self,
                lambda _: self._benchmark.limit(instance, reply.stats, swapping=swapping, throttling=reply.throttling),
                self._show_limit,
                replaces="limit",
            )
        else:
            self.speed.setText(tr("About {predicted} tokens/s", predicted=predicted))
            self.source.setText(tr("This is a prediction. A token is about three quarters of a word."))
            self._show_limit(None)

    def _show_figure(self, decode_tps: float, source: str) -> None:
        self.speed.setText(
            tr("{speed} tokens/s, {pace}", speed=number_text(decode_tps, 1), pace=pace_in_words(decode_tps))
        )
        self.source.setText(source)

    def _show_limit(self, limit: Limit | None) -> None:
        self.limit.setText(
            limit.sentence if limit else tr("After a reply or a test, you will see what limits the speed.")
        )
        self._remedy = limit.remedy if limit else None
        if self._remedy:
            self.remedy.setText(_REMEDIES[self._remedy])
        self.remedy.setVisible(bool(self._remedy))
        self._share.setVisible(bool(limit))
        self.share.setVisible(bool(limit))
        if limit:
            self._share.show_fraction(limit.share)
            self.share.setText(
                tr(
                    "This computer's memory is fast enough for {speed} tokens/s with this model, which reached "
                    "{share} of that.",
                    speed=number_text(limit.bandwidth_tps),
                    share=percent_text(limit.share),
                )
            )

    def _apply_remedy(self) -> None:
        if not self._instance:
            return
        model = self._instance.model
        reference = parse_reference(model.name)
        if self._remedy == "shorter context":
            self._navigator.load_options_wanted.emit(model)
        elif self._remedy == "new chat":
            self._navigator.new_chat_wanted.emit(model.name)
        elif self._remedy == "smaller model":
            self._navigator.search_wanted.emit("")
        elif reference and model.is_own and not reference.repo.startswith("local/"):
            self._navigator.repo_wanted.emit(reference.repo)
        else:
            self._navigator.search_wanted.emit(model.hub_query)

    def _end_test(self) -> None:
        self._is_testing = False
        self.bench.setText(_BENCH)
        self.show_speed(self._instance, self._reply)

    def _take(self, timings: Timings) -> None:
        self._tests[timings.model] = _Test(timings, time.time())
        self._end_test()

    def _fail(self, error: Exception) -> None:
        self._end_test()
        if isinstance(error, Cancelled):
            show_text(
                self.timings, tr("The test was stopped, because the model was needed for something else."), "small"
            )
        else:
            show_text(self.timings, explain(error), "bad")

    def _bench(self) -> None:
        instance = self._instance
        if self._is_testing or not instance:
            self._jobs.cancel(self, "bench")
            self._end_test()
            return
        self._is_testing = True
        self.bench.setText(tr("Cancel the test"))
        self._jobs.run(
            self,
            lambda task: self._benchmark.run(instance.model, task),
            self._take,
            failed=self._fail,
            progress=lambda progress: show_text(self.timings, progress_text(progress), "small"),
            replaces="bench",
        )
