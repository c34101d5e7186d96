"""A model of the catalogue: upright for one of the picks, and as a wide row within a group."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QLayout, QSizePolicy, QWidget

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
    download = f"{size_text(entry.download_bytes)} download"
    return download if entry.download_bytes == entry.disk_bytes else f"{download}, {size_text(entry.disk_bytes)} kept"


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
        self.fit = named(Elided(), "Speed", "An estimate from the model's size. Details has exact figures.")
        self._figures = Elided(role="small")
        self.memory = MemoryStrip()
        details = button("Details", lambda: navigator.repo_wanted.emit(self.name), "quiet")
        self.get = make_download_button(details, prominent=prominent)
        running = self.fit, self._figures, 2, self.memory
        if wide:
            about = row(self.title, self.flag, grow(self._facts)), self._description, STRETCH, self._badges
            parts = _share(column(*about, gap=4), 11), _share(column(*running, STRETCH, gap=2), 6)
            layout = row(*parts, _share(column(STRETCH, self.get, STRETCH), 5), gap=20, pad=(PAD, 12, 8, 12))
        else:
            heading = row(grow(self.title), self.flag), self._facts
            body = self._description, STRETCH, 2, self._badges
            layout = column(*heading, 2, *body, 6, *running, 6, self.get, gap=4, pad=PAD)
        styled(self, "pick" if prominent else "card").setLayout(layout)

    def show_suggestion(self, one: Suggestion, flag: str) -> None:
        entry = one.entry
        plan = one.plan
        self.name = entry.name
        named(self, f"{entry.title}, {flag}" if flag else entry.title)
        show_text(self.flag, flag)
        self.title.setText(entry.title)
        self._facts.setText(f"{entry.maker} · {_sizes(entry)}")
        named(self._facts, self._facts.text(), f"{self._facts.text()}\nLicence: {entry.licence or 'see Details'}")
        self._description.setText(entry.description)
        self._badges.show_abilities(entry.can)
        speed = words.speed_in_words(plan.speed).capitalize()
        show_text(self.fit, speed if plan.fits else words.fit_text(plan), words.fit_tone(plan))
        self._figures.setText(words.fit_text(plan) if plan.fits else "Details may have a smaller file")
        self.memory.show_plan(plan)
        self.get.offer(entry.name)
        self.get.button.setAccessibleDescription(entry.title)
