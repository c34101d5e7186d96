"""The first run: a quick, a balanced and a most able model for this computer, or a file of the user's own."""

from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QBoxLayout, QGridLayout, QWidget

from inglenook.app.library.catalogue import Catalogue
from inglenook.base.errors import explain
from inglenook.base.i18n import tr
from inglenook.planner.suggest.picks import Ranking
from inglenook.ui.jobs import Jobs
from inglenook.ui.models.discover.cards import SuggestionCard
from inglenook.ui.models.discover.speed_note import SpeedNote
from inglenook.ui.models.download_button import DownloadButtonFactory
from inglenook.ui.navigation import ModelsTab, Navigator, Page
from inglenook.ui.state.library import LibraryState
from inglenook.ui.state.speeds import SpeedsState
from inglenook.ui.widgets.controls import STRETCH, button, column, empty, label, row, scrolling, show_text
from inglenook.ui.widgets.dialogs import pick_model_file
from inglenook.ui.widgets.theme import PAGE_PAD

_CARD_WIDTH = 250
_SCROLL_BAR = 12
_NOTHING_FITS = tr("No model fits in this computer's free memory. Close other programs, or connect to a server.")


class Welcome(QWidget):
    def __init__(
        self,
        catalogue: Catalogue,
        speeds: SpeedsState,
        library: LibraryState,
        make_download_button: DownloadButtonFactory,
        jobs: Jobs,
        navigator: Navigator,
    ) -> None:
        super().__init__()
        self._catalogue = catalogue
        self._make_download_button = make_download_button
        self._jobs = jobs
        self._navigator = navigator
        self.cards: list[SuggestionCard] = []
        self.balanced: SuggestionCard | None = None
        self._across = 0
        self._grid = QGridLayout()
        self._grid.setSpacing(12)
        self._state = label(tr("Looking at this computer…"), "muted", wrap=True)
        self.note = SpeedNote(speeds)
        self._others = row(
            button(tr("Open a model file"), lambda: pick_model_file(self, library.open_file), "", "folder-open"),
            button(tr("Browse models"), lambda: navigator.page_wanted.emit(ModelsTab.DISCOVER), "", "magnifying-glass"),
            button(tr("Connect to a server"), lambda: navigator.page_wanted.emit(Page.SERVER), "", "hard-drives"),
        )
        words = tr("Chat with an AI model that runs on this computer, offline and in private. Download one to begin.")
        heading = label(tr("Welcome to Inglenook"), "title"), label(words, "muted", wrap=True)
        content = column(
            STRETCH, *heading, 4, self._grid, self._state, self.note, row(self._others, STRETCH), STRETCH, gap=10
        )
        self.setLayout(column(scrolling(content, 920)))
        speeds.measured.connect(self._rank)

    def showEvent(self, _: QShowEvent) -> None:
        self._rank()

    def _rank(self) -> None:
        self._jobs.run(
            self,
            self._catalogue.ranking,
            self._show,
            failed=lambda error: show_text(self._state, explain(error), "bad"),
            replaces="ranking",
        )

    def _show(self, ranking: Ranking) -> None:
        self.note.show_rough(ranking.rough, are_picks_outdated=ranking.is_outdated)
        show_text(self._state, "" if ranking.picks else _NOTHING_FITS, "bad")
        if [card.is_prominent for card in self.cards] != [one.role == "balanced" for one in ranking.picks]:
            self._make_cards(ranking)
        for card, one in zip(self.cards, ranking.picks, strict=True):
            card.show_suggestion(one, ranking.flag(one))
        self._arrange()

    def _make_cards(self, ranking: Ranking) -> None:
        empty(self._grid)
        self.cards = []
        self.balanced = None
        for one in ranking.picks:
            card = SuggestionCard(self._make_download_button, self._navigator, prominent=one.role == "balanced")
            self.cards.append(card)
            if one.role == "balanced":
                self.balanced = card
        self._across = 0
        self._arrange()
        if self.balanced and self.isAncestorOf(self.window().focusWidget()):
            self.balanced.get.button.setFocus()  # a focus ring on another button would rival the main one

    def _arrange(self) -> None:
        """Side by side where there is room. Otherwise the balanced pick comes first, across the whole width."""
        card_width = max([_CARD_WIDTH, *(card.minimumSizeHint().width() for card in self.cards)])
        across = max(1, min(len(self.cards), (self.width() - 2 * PAGE_PAD) // card_width))
        if across == self._across:
            return
        self._across = across
        for card in self.cards:
            self._grid.removeWidget(card)
        rest = self.cards
        first_row = 0
        if self.balanced and across < len(self.cards):
            self._grid.addWidget(self.balanced, 0, 0, 1, across)
            rest = [card for card in self.cards if card is not self.balanced]
            first_row = 1
        for at, card in enumerate(rest):
            self._grid.addWidget(card, first_row + at // across, at % across)
        for place in range(self._grid.columnCount()):
            self._grid.setColumnStretch(place, place < across)

    def _arrange_others(self) -> None:
        """In a language with long words, the buttons may not fit side by side."""
        self._others.setDirection(QBoxLayout.Direction.LeftToRight)
        if self._others.minimumSize().width() > self.width() - 2 * PAGE_PAD - _SCROLL_BAR:
            self._others.setDirection(QBoxLayout.Direction.TopToBottom)

    def resizeEvent(self, _: QResizeEvent) -> None:
        self._arrange()
        self._arrange_others()
