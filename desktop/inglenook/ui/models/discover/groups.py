"""The catalogue laid out: the picks for this computer first, and then a few models for each use."""

from functools import partial
from typing import NamedTuple

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QSizePolicy, QWidget

from inglenook.base.i18n import tr, tr_context, tr_plural
from inglenook.planner.suggest.picks import Ranking, Suggestion
from inglenook.ui.models.discover.cards import SuggestionCard
from inglenook.ui.models.download_button import DownloadButtonFactory
from inglenook.ui.navigation import Navigator
from inglenook.ui.widgets.controls import Elided, button, column, empty, grow, label, named, row


class Use(NamedTuple):
    tab: str
    heading: str
    about: str


USES = {
    "chat": Use(tr_context("use", "Chat"), tr("Everyday chat"), tr("Questions, writing, translation and summaries.")),
    "code": Use(tr("Code"), tr("Code"), tr("Writing, explaining and mending programs.")),
    "reasoning": Use(
        tr_context("a use of models", "Reasoning"),
        tr_context("a use of models", "Reasoning"),
        tr("They think before they answer, which helps with maths and logic."),
    ),
    "images": Use(tr("Images"), tr("Images"), tr("They read screenshots, photographs and scanned pages.")),
}
_SHOWN_OF_EACH = 3
_GAP = 12


def _suited(ranking: Ranking, use: str) -> list[Suggestion]:
    return [one for one in ranking.suggestions if use in (*one.entry.uses, *one.entry.can)]


def _samples(ranking: Ranking) -> dict[str, list[Suggestion]]:
    """Choose a few for each use, those that run well first. No model is shown twice."""
    shown = {one.entry.name for one in ranking.picks}
    samples = {}
    for use in USES:
        others = [one for one in _suited(ranking, use) if one.entry.name not in shown]
        if use == "code":  # a specialist that runs well leads
            others.sort(key=lambda one: not (one.is_good and "chat" not in one.entry.uses))
        samples[use] = [one for one in others if one.plan.fits][:_SHOWN_OF_EACH] or others[:1]
        shown |= {one.entry.name for one in samples[use]}
    return samples


class Groups(QWidget):
    def __init__(self, make_download_button: DownloadButtonFactory, navigator: Navigator, note: QWidget) -> None:
        """`note` stands under the picks."""
        super().__init__()
        self._make_card = partial(SuggestionCard, make_download_button, navigator)
        self._navigator = navigator
        self.cards: list[SuggestionCard] = []
        self._built_for: object = None
        self._picks = row(gap=_GAP)
        self._groups = column(gap=8)
        self.setLayout(column(self._picks, note, self._groups, gap=4))
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def show_ranking(self, ranking: Ranking, use: str | None) -> None:
        """With a `use`, show all that suit it, and nothing else."""
        picks = [] if use else sorted(ranking.picks, key=lambda one: one.role != "balanced")
        groups = {use: _suited(ranking, use)} if use else _samples(ranking)
        shape = [one.role == "balanced" for one in picks], {name: len(group) for name, group in groups.items()}
        if shape != self._built_for:
            self._built_for = shape
            empty(self._picks)
            empty(self._groups)
            self.cards = [self._make_card(prominent=one.role == "balanced") for one in picks]
            for card in self.cards:
                self._picks.addWidget(card, 1)
            for name, group in groups.items():
                self._add_group(name, len(group), 0 if use else len(_suited(ranking, name)))
        shown = [*picks, *(one for group in groups.values() for one in group)]
        for card, one in zip(self.cards, shown, strict=True):
            card.show_suggestion(one, ranking.flag(one))
        self._arrange()

    def _add_group(self, use: str, count: int, all_count: int) -> None:
        title = USES[use].heading
        heading = row(label(title, "heading"), grow(Elided(USES[use].about, "muted")), gap=12, pad=(0, 8, 0, 0))
        if all_count:
            more = button(
                tr_plural("Show all {count}", "Show all {count}", all_count),
                partial(self._navigator.use_wanted.emit, use),
                "quiet",
            )
            heading.addWidget(named(more, tr("Show all models: {use}", use=title)))
        self._groups.addLayout(heading)
        for _ in range(count):
            self.cards.append(self._make_card(wide=True))
            self._groups.addWidget(self.cards[-1])

    def _arrange(self) -> None:
        """The picks stand side by side where all of them have room."""
        needed = sum(card.minimumSizeHint().width() + _GAP for card in self.cards[: self._picks.count()]) - _GAP
        has_room = self.width() >= needed
        self._picks.setDirection(QBoxLayout.Direction.LeftToRight if has_room else QBoxLayout.Direction.TopToBottom)

    def resizeEvent(self, _: QResizeEvent) -> None:
        self._arrange()
