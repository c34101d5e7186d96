"""A model of the catalogue: upright for one of the picks, and as a wide row within a group."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QLayout, QSizePolicy, QWidget

from inglenook.base.i18n import dotted, joined, tr
from inglenook.base.units import size_text
from inglenook.planner import words
from inglenook.planner.suggest.entries import Entry
from inglenook.planner.suggest.picks import Suggestion
from inglenook.ui.models.badges import Badges
from inglenook.ui.models.download_button import DownloadButtonFactory
from inglenook.ui.navigation import Navigator
from inglenook.ui.widgets.controls import (
    STRETCH,
    Elided,
    button,
    column,
    frame,
    grow,
    label,
    named,
    row,
    show_text,
    styled,
)
from inglenook.ui.widgets.memory_bars import MemoryStrip
from inglenook.ui.widgets.theme import PAD


def _sizes(entry: Entry) -> str:
    size = size_text(entry.download_bytes)
    if entry.download_bytes == entry.disk_bytes:
        return tr("{size} download", size=size)
    return tr("{size} download, {kept} kept", size=size, kept=size_text(entry.disk_bytes))


def _share(layout: QLayout, share: int) -> QWidget:
    """Its width follows from `share` alone, so that the columns of all rows line up."""
    made = grow(frame(layout), share)
    made.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return made


class SuggestionCard(QFrame):
    def __init__(
        self,
        make_download_button: DownloadButtonFactory,
        navigator: Navigator,
        *,
        prominent: bool = False,
        wide: bool = False,
    ) -> None:
        super().__init__()
        self.name = ""
        self.is_prominent = prominent
        self.flag = label(role="flag")
        self.title = Elided(role="strong" if wide else "heading")
        self._facts = Elided(role="small")
        self._description = label(wrap=True)
        self._description.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._badges = Badges()
        self.fit = named(Elided(), tr("Speed"), tr("An estimate from the model's size. Details has exact figures."))
        self._figures = Elided(role="small")
        self.memory = MemoryStrip()
        details = button(tr("Details"), lambda: navigator.repo_wanted.emit(self.name), "quiet")
        self.get = make_download_button(details, prominent=prominent)
        running = self.fit, self._figures, 2, self.memory
        if wide:
            about = row(self.title, self.flag, grow(self._facts)), self._description, STRETCH, self._badges
            parts = _share(column(*about, gap=4), 11), _share(column(*running, STRETCH, gap=2), 6)
            getting = _share(column(STRETCH, self.get, STRETCH), 5)
            getting.setMinimumWidth(self.get.minimumSizeHint().width())
            layout = row(*parts, getting, gap=20, pad=(PAD, 12, 8, 12))
        else:
            heading = row(grow(self.title), self.flag), self._facts
            body = self._description, STRETCH, 2, self._badges
            layout = column(*heading, 2, *body, 6, *running, 6, self.get, gap=4, pad=PAD)
        styled(self, "pick" if prominent else "card").setLayout(layout)

    def show_suggestion(self, one: Suggestion, flag: str) -> None:
        entry = one.entry
        plan = one.plan
        self.name = entry.name
        named(self, joined(", ", (entry.title, flag)))
        show_text(self.flag, flag)
        self.title.setText(entry.title)
        facts = dotted(entry.maker, _sizes(entry))
        licence = tr("Licence: {licence}", licence=entry.licence) if entry.licence else tr("Licence: see Details")
        named(self._facts, facts, joined("\n", (facts, licence))).setText(facts)
        self._description.setText(entry.description)
        self._badges.show_abilities(entry.can)
        speed = words.pace_heading(plan.speed)
        show_text(self.fit, speed if plan.fits else words.fit_text(plan), words.fit_tone(plan))
        self._figures.setText(words.fit_text(plan) if plan.fits else tr("Details may have a smaller file"))
        self.memory.show_plan(plan)
        self.get.offer(entry.name)
        self.get.button.setAccessibleDescription(entry.title)
