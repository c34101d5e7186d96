"""One repository: its quantizations against this computer, and its card."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QTreeWidgetItem, QWidget

from inglenook.app.estimate.estimator import Estimate, Estimator
from inglenook.app.estimate.longer_chats import longest_plan
from inglenook.app.library.hub_access import HubAccess
from inglenook.app.library.pull import NeedsFork, Puller, weights_to_fetch_bytes
from inglenook.base.errors import UserError, explain
from inglenook.base.i18n import dotted, joined, shown, tr, tr_plural
from inglenook.base.tasks import Task
from inglenook.base.units import size_text
from inglenook.config.settings import Preference
from inglenook.models.hub_errors import NeedsToken
from inglenook.models.names import Reference
from inglenook.models.repo import Repo
from inglenook.models.repo_contents import CheckpointContents, GgufContents, RepoContents
from inglenook.models.titles import title_of
from inglenook.planner import words
from inglenook.planner.model.quality import grade
from inglenook.planner.plans import LoadConstraints, Plan
from inglenook.ui.jobs import Jobs
from inglenook.ui.models.badges import parameters_text
from inglenook.ui.models.discover.speed_note import SpeedNote
from inglenook.ui.models.discover.what_if import WhatIf, WhatIfBanner, what_if_button
from inglenook.ui.models.download_button import DownloadButtonFactory
from inglenook.ui.models.token_field import TokenFieldFactory
from inglenook.ui.navigation import Navigator
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.state.speeds import SpeedsState
from inglenook.ui.text.pictures import Pictures
from inglenook.ui.text.view import TextView
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.auto_slider import CONTEXT_TIP, AutoSlider, context_steps
from inglenook.ui.widgets.controls import (
    STRETCH,
    Elided,
    Tabs,
    after_a_pause,
    button,
    card,
    column,
    empty,
    frame,
    grow,
    icon_button,
    label,
    progress_text,
    row,
    scrolling,
    show_text,
    table,
)
from inglenook.ui.widgets.memory_bars import MemoryBars

_PREFERENCES: tuple[Preference, ...] = ("faster", "balanced", "better")
_PREFERENCE_TITLES = {"faster": tr("Faster"), "balanced": tr("Balanced"), "better": tr("Better")}
_COLUMNS = (tr("File"), tr("Size"), tr("Quality"), tr("Fit"), tr("Tokens/s"), "")
_ABOUT_FILES = tr(
    "Each is the same model, compressed (quantized) more or less. Smaller files are faster, but less exact."
)
_REST_ELSEWHERE = tr("The rest is on Hugging Face.")
_MAX_ROWS = 8
_CARD_CHARACTERS = 30_000


def _verdict(best: Plan) -> str:
    if words.is_comfortable(best):
        return tr("Recommended")
    return tr("Best, but slow") if best.fits else ""


class ModelPage(QWidget):
    def __init__(
        self,
        puller: Puller,
        estimator: Estimator,
        hub: HubAccess,
        what_if: WhatIf,
        speeds: SpeedsState,
        settings: SettingsState,
        pictures: Pictures,
        make_download_button: DownloadButtonFactory,
        make_token_field: TokenFieldFactory,
        jobs: Jobs,
        navigator: Navigator,
        name: str,
        back: Callable[[], object],
    ) -> None:
        super().__init__()
        self._puller = puller
        self._estimator = estimator
        self._hub = hub
        self._what_if = what_if
        self._settings = settings
        self._pictures = pictures
        self._jobs = jobs
        self.repo, _, self._picked = name.partition(":")  # the user's choice, if they made one
        self._contents: RepoContents | None = None
        self.estimate: Estimate | None = None
        self.plan: Plan | None = None
        self._facts = label(role="muted", wrap=True)
        self.state = label(tr("Asking Hugging Face…"), "muted", wrap=True)
        self._again = button(tr("Try again"), self._fetch)
        self._other_publishers_query = ""
        self.other_publishers = button(
            tr("Find other publishers"), lambda: navigator.search_wanted.emit(self._other_publishers_query), "primary"
        )
        self.token = make_token_field(self._fetch)
        self.bars = MemoryBars()
        self._speed_note = SpeedNote(speeds)
        self.table = table(tr("Files"), _COLUMNS)
        self.table.header().setMinimumSectionSize(122)
        self.table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.table.currentItemChanged.connect(self._pick)
        self.context = AutoSlider(tr("Context"), CONTEXT_TIP, self._replan)
        self.preference = Tabs([_PREFERENCE_TITLES[one] for one in _PREFERENCES], self._prefer)
        self.reason = label(wrap=True)
        self._note = label(role="small", wrap=True)
        self.get = make_download_button()
        choosing = row(label(tr("Files"), "heading"), STRETCH, label(tr("Prefer:"), "small"), self.preference)
        chosen = card(self.reason, self.bars, self.context, self.get, self._note, gap=12)
        self._found = frame(
            column(chosen, 4, choosing, label(_ABOUT_FILES, "small", wrap=True), self.table, self._speed_note, gap=8)
        )
        self._card = column(gap=10)
        heading = row(
            icon_button("arrow-left", tr("Back"), back, 20),
            grow(Elided(title_of(self.repo), "title")),
            what_if_button(what_if),
        )
        content = column(
            heading,
            self._facts,
            self.state,
            self.token,
            row(self.other_publishers, self._again, STRETCH),
            self._found,
            self._card,
            STRETCH,
            gap=10,
        )
        self.setLayout(column(WhatIfBanner(what_if, self), grow(scrolling(content, 900)), gap=0))
        self._found.hide()
        self._reading = after_a_pause(self, 250, self._fetch)
        self.preference.buttons[_PREFERENCES.index(settings.current.preference)].setChecked(True)
        self._show_facts([])
        what_if.changed.connect(self._imagine)
        speeds.measured.connect(self._refresh)
        settings.look_changed.connect(after_a_pause(self, 0, self._replan).start)  # the table's colours
        self._fetch()

    def stop(self) -> None:
        self._jobs.cancel(self, "contents")

    def _imagine(self) -> None:
        """The figures on show belong to another computer now, and so does the choice of file."""
        self._picked = ""
        self._found.hide()
        show_text(self.state, tr("Working it out…"), "muted")
        self._fetch()

    def _refresh(self) -> None:
        if self._contents:
            self._fetch()

    def _show_facts(self, facts: list[str]) -> None:
        self._facts.setText(dotted(self.repo, *facts))

    def _fetch(self) -> None:
        picked = self._picked
        known = self._contents
        other = self._what_if.other

        def work(task: Task) -> tuple[RepoContents, Estimate, str]:
            contents = known or self._puller.contents(Reference(self.repo, picked), task)
            return contents, *self._puller.offered(contents, task, picked, other)

        def failed(error: Exception) -> None:
            show_text(self.state, explain(error), "bad")
            self.token.setVisible(isinstance(error, NeedsToken))
            self._other_publishers_query = error.query if isinstance(error, NeedsFork) else ""
            self.other_publishers.setVisible(isinstance(error, NeedsFork))
            self._again.show()
            self._picked = ""

        self._again.hide()
        self.other_publishers.hide()
        self.token.hide()
        progress = None if known else lambda now: show_text(self.state, progress_text(now), "muted")
        self._jobs.run(
            self, work, lambda found: self._take(*found), failed=failed, progress=progress, replaces="contents"
        )

    def _take(self, contents: RepoContents, estimate: Estimate, quant: str) -> None:
        if not self._contents:
            self._describe(contents, estimate)
        self._contents = contents
        self.estimate = estimate
        self._picked = self._picked and quant
        self.state.hide()
        self._found.show()
        self._replan()

    def _describe(self, contents: RepoContents, estimate: Estimate) -> None:
        repo = contents.repo if isinstance(contents, GgufContents) else contents.origin
        trained = estimate.profile.trained_context
        assert isinstance(repo, Repo)
        licence = repo.listing.licence[:50]
        self._show_facts(
            [
                parameters_text(estimate.header.parameters),
                tr_plural("Chats of up to {count} token", "Chats of up to {count} tokens", trained) if trained else "",
                tr("Sees images") if estimate.projector else "",
                tr("Licence: {licence}", licence=licence) if licence else tr("Licence: not stated"),
            ]
        )
        self.context.offer(context_steps(trained), None)
        failed = lambda error: self._show_card(tr("The description could not be read. {error}", error=error))  # noqa: E731
        self._jobs.run(self, lambda task: self._hub.model_card(repo, task), self._show_card, failed=failed)

    def _show_card(self, text: str) -> None:
        def draw() -> None:
            empty(self._card)
            self.card = TextView(tr("The publisher's description"), self._pictures)
            self.card.show_markdown(
                text[:_CARD_CHARACTERS] + rest if text else shown(tr("The publisher has written no description."))
            )
            self._card.addLayout(column(12, label(tr("From the publisher"), "heading"), self.card))

        text = shown(text)
        rest = f"\n\n*{shown(_REST_ELSEWHERE)}*" if len(text) > _CARD_CHARACTERS else ""
        self._settings.look_changed.connect(after_a_pause(self, 0, draw).start)
        draw()

    def _prefer(self, at: int) -> None:
        if _PREFERENCES[at] != self._settings.current.preference:
            self._picked = ""
            self._settings.set(preference=_PREFERENCES[at])
            self._replan()

    def _pick(self, item: QTreeWidgetItem | None) -> None:
        if item:
            self._picked = item.text(0)
            self._replan()

    def _replan(self) -> None:
        if not (estimate := self.estimate):
            return
        constraints = self._estimator.constraints()
        constraints = replace(constraints, context=self.context.fixed_value or constraints.context)
        try:
            plans = estimate.plans(constraints)
        except UserError as error:
            show_text(self.reason, str(error), "bad")
            return
        best = estimate.plan(constraints)
        self.plan = plan = next((one for one in plans if one.candidate.quant == self._picked), best)
        self._show_table(plans, best, plan)
        self._show_plan(estimate, plan, constraints)

    def _show_table(self, plans: list[Plan], best: Plan, chosen: Plan) -> None:
        with QSignalBlocker(self.table):
            if self.table.topLevelItemCount() != len(plans):
                self.table.clear()
                self.table.addTopLevelItems([QTreeWidgetItem() for _ in plans])
            for at, plan in enumerate(plans):
                item = self.table.topLevelItem(at)
                file = plan.candidate
                assert item
                place = (
                    tr("On {place}", place=words.place_text(plan))
                    if plan.fits
                    else tr("Needs {size} more", size=size_text(plan.missing_bytes))
                )
                mark = _verdict(plan) if file == best.candidate else ""
                cells = (
                    file.quant,
                    size_text(file.size_bytes),
                    grade(file.loss),
                    place,
                    words.speed_text(plan.speed) if plan.fits else "",
                    mark,
                )
                for number, text in enumerate(cells):
                    item.setText(number, shown(text))
                item.setForeground(3, theme.colour("text" if plan.fits else "bad"))
                item.setForeground(5, theme.colour("link"))
                if file == chosen.candidate:
                    self.table.setCurrentItem(item)
        rows = min(len(plans), _MAX_ROWS + 0.5)
        self.table.setFixedHeight(
            round(self.table.header().sizeHint().height() + rows * self.table.sizeHintForRow(0) + 2)
        )

    def _show_plan(self, estimate: Estimate, plan: Plan, constraints: LoadConstraints) -> None:
        file = plan.candidate
        show_text(self.reason, estimate.reason(plan, constraints), "" if plan.fits else "bad")
        self.bars.show_plan(plan)
        if self.context.fixed_value is None:
            self.context.show_value(plan.params.context)
        projector_bytes = estimate.projector.size_bytes if estimate.projector else 0
        drafter = estimate.speculation.drafter
        drafter_bytes = drafter.size_bytes if drafter and plan.drafter else 0
        sizes = size_text(file.size_bytes + projector_bytes + drafter_bytes)
        notes: list[str] = []
        if isinstance(self._contents, CheckpointContents):
            sizes = tr(
                "{size}, then {kept} on disk", size=size_text(weights_to_fetch_bytes(self._contents)), kept=sizes
            )
            notes.append(tr("The original model is downloaded, converted on this computer, and then deleted."))
        action = (
            tr("Download {quant}", quant=file.quant) if plan.fits else tr("Download {quant} anyway", quant=file.quant)
        )
        self.get.offer(f"{self.repo}:{file.quant}", dotted(action, sizes))
        if projector_bytes:
            notes.append(
                tr("The size includes {size} for the file that it sees images with.", size=size_text(projector_bytes))
            )
        if drafter_bytes:
            notes.append(
                tr(
                    "The size includes {size} for its drafter, which guesses ahead so that answers can come faster.",
                    size=size_text(drafter_bytes),
                )
            )
        if plan.fits:
            notes.append(words.depth_speed_text(plan))
            longest = longest_plan(estimate.only(file), plan, constraints)
            notes += [words.longest_chat_text(longest)] if longest.params.context > plan.params.context else []
        if file.approximate:
            notes.append(tr("Fetching this file's exact figures…"))
        self._note.setText(joined(" ", notes))
        self._speed_note.show_rough(plan.speed.rough)
        self._speed_note.setVisible(not self._what_if.other)
        if file.approximate:
            self._picked = file.quant
            self._reading.start()
