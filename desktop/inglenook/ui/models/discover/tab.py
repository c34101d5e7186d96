"""Discover: the catalogue ranked for this computer, and the hub's search."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QShowEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from inglenook.app.library.catalogue import Catalogue, Results
from inglenook.base.errors import explain
from inglenook.base.i18n import joined, tr
from inglenook.config.network import OfflineError
from inglenook.planner.suggest.picks import Ranking
from inglenook.planner.words import room_text
from inglenook.ui.jobs import Jobs
from inglenook.ui.models.discover.cards import SuggestionCard
from inglenook.ui.models.discover.groups import USES, Groups
from inglenook.ui.models.discover.results import InLibrary, hub_row, known_rows, unlisted
from inglenook.ui.models.discover.speed_note import SpeedNote
from inglenook.ui.models.discover.what_if import WhatIf, WhatIfBanner, what_if_button
from inglenook.ui.models.download_button import DownloadButtonFactory
from inglenook.ui.navigation import Navigator
from inglenook.ui.state.library import LibraryState
from inglenook.ui.state.speeds import SpeedsState
from inglenook.ui.widgets.controls import (
    STRETCH,
    Choice,
    Elided,
    Tabs,
    after_a_pause,
    button,
    centred,
    check_box,
    column,
    frame,
    grow,
    label,
    line_edit,
    progress_text,
    row,
    scrolling,
    show_text,
)
from inglenook.ui.widgets.rows import Row, RowList
from inglenook.ui.widgets.theme import PAGE_PAD

_SORTS = {
    "downloads": tr("Most downloads"),
    "trending": tr("Trending"),
    "likes": tr("Most likes"),
    "updated": tr("Newest"),
}
_PAGE_WIDTH = 1400


class Discover(QWidget):
    def __init__(
        self,
        catalogue: Catalogue,
        library: LibraryState,
        what_if: WhatIf,
        speeds: SpeedsState,
        make_download_button: DownloadButtonFactory,
        jobs: Jobs,
        navigator: Navigator,
    ) -> None:
        super().__init__()
        self._catalogue = catalogue
        self._what_if = what_if
        self._library = library
        self._jobs = jobs
        self._navigator = navigator
        self._next_page = ""
        self._ranking: Ranking | None = None
        self._hub_rows: list[Row] = []
        self._when_empty = ""
        self.search = line_edit(tr("Search for a model"), tr("Search for a model, or paste a link from Hugging Face"))
        self.search.setClearButtonEnabled(True)
        self.sort = Choice(tr("Sort by"), _SORTS, lambda _: self._ask())
        self.only_fitting = check_box(tr("Only what fits"), False, lambda _: self._ask())
        self._filters = frame(row(self.sort, self.only_fitting, gap=12))
        self.uses = Tabs([tr("Overview"), *(use.tab for use in USES.values())], lambda _: self._show_cards())
        self._heading = Elided(tr("Best for this computer"), "heading")
        self._machine = Elided(role="small")
        self._note = SpeedNote(speeds)
        self._groups = Groups(make_download_button, navigator, self._note)
        heading = row(grow(column(self._heading, self._machine, gap=2)), self.uses)
        self.results = RowList(tr("Search results"), roomy=True)
        self.more = button(tr("Show more"), lambda: self._ask(self._next_page))
        self.problem = label(role="bad", wrap=True)
        self._again = button(tr("Try again"), self._ask)
        found = column(
            grow(self.results),
            row(grow(self.problem), self._again, pad=(10, 0, 10, 0)),
            row(STRETCH, self.more, STRETCH),
            pad=(PAGE_PAD - 10, 8, PAGE_PAD - 10, 8),
        )
        self._stack = QStackedWidget()
        self._scroll = scrolling(column(heading, self._groups, STRETCH, gap=12), _PAGE_WIDTH)
        self._stack.addWidget(self._scroll)
        self._stack.addWidget(centred(found, _PAGE_WIDTH + 2 * PAGE_PAD))
        top = row(grow(self.search), self._filters, what_if_button(what_if), gap=12, pad=(PAGE_PAD, 16, PAGE_PAD, 6))
        self.setLayout(
            column(centred(top, _PAGE_WIDTH + 2 * PAGE_PAD), WhatIfBanner(what_if, self), grow(self._stack), gap=0)
        )
        self.setFocusProxy(self.search)
        self._pause = after_a_pause(self, 300, self._ask)
        self.search.textChanged.connect(self._typed)
        self.search.returnPressed.connect(self._ask)
        self.results.chosen.connect(self._open)
        what_if.changed.connect(self._rank)
        what_if.changed.connect(self._ask)
        speeds.measured.connect(self._rank)
        self._typed()

    @property
    def cards(self) -> list[SuggestionCard]:
        return self._groups.cards

    def _open(self, key: InLibrary | str) -> None:
        if isinstance(key, InLibrary):
            self._navigator.chat_wanted.emit(key.name)
        else:
            self._navigator.repo_wanted.emit(key)

    def showEvent(self, _: QShowEvent) -> None:
        self._rank()

    def _rank(self) -> None:
        other = self._what_if.other
        self._jobs.run(
            self,
            lambda task: self._catalogue.ranking(task, other),
            self._take_ranking,
            failed=lambda error: self._machine.setText(explain(error)),
            progress=lambda progress: self._machine.setText(progress_text(progress)),
            replaces="ranking",
        )

    def _take_ranking(self, ranking: Ranking) -> None:
        other = self._what_if.other
        self._heading.setText(tr("Best for that computer") if other else tr("Best for this computer"))
        self._machine.setText(joined(" ", (room_text(ranking.machine), tr("Figures are approximate."))))
        self._note.show_rough(ranking.rough, are_picks_outdated=ranking.is_outdated)
        self._note.setVisible(not other)
        self._ranking = ranking
        self._show_cards()
        self._show_rows()

    def show_use(self, use: str) -> None:
        tab = self.uses.buttons[1 + list(USES).index(use)]
        tab.setChecked(True)
        self._scroll.verticalScrollBar().setValue(0)

    def _show_cards(self) -> None:
        if self._ranking:
            self._groups.show_ranking(self._ranking, (None, *USES)[self.uses.current])

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Down and self.search.hasFocus() and self.results.rows:
            self.results.select(self.results.rows[0].key)
            self.results.setFocus()
        else:
            event.ignore()

    def _typed(self) -> None:
        searching = bool(self.search.text().strip())
        self._jobs.cancel(self, "search")
        self._stack.setCurrentIndex(searching)
        self._filters.setVisible(searching)
        self._show_state([], tr("Searching…"))
        self.results.scrollToTop()
        self._pause.start()

    def _show_rows(self) -> None:
        text = self.search.text().strip()
        known = known_rows(text, self._library.chat_models, self._ranking) if text else []
        if self.only_fitting.isChecked():
            known = [one for one in known if one.tone != "bad"]
        self.results.show_rows([*known, *unlisted(self._hub_rows, known)], self._when_empty)

    def _show_state(self, hub_rows: Sequence[Row], when_empty: str, next_page: str = "") -> None:
        self._hub_rows = list(hub_rows)
        self._when_empty = when_empty
        self._next_page = next_page
        self._show_rows()
        self.problem.hide()
        self._again.hide()
        self.more.setVisible(bool(next_page))

    def _show_failure(self, hub_rows: Sequence[Row], error: Exception) -> None:
        self._show_state(hub_rows, tr("Nothing in your library or the built-in list matches."))
        if isinstance(error, OfflineError):
            show_text(
                self.problem, tr("Offline is on, so Hugging Face was not searched. Turn it off in Settings."), "muted"
            )
        else:
            show_text(self.problem, explain(error), "bad")
            self._again.show()

    def _ask(self, page: str = "") -> None:
        text = self.search.text().strip()
        sort = self.sort.value
        fitting = self.only_fitting.isChecked()
        other = self._what_if.other
        earlier = self._hub_rows if page else []

        def show(found: Results) -> None:
            nothing = tr("None of the matching models fits.") if fitting else tr("No model matches. Try fewer words.")
            self._show_state([*earlier, *map(hub_row, found.results)], nothing, found.next_page)

        self._pause.stop()
        if text:
            self._show_state(self._hub_rows, tr("Searching…"))
            self._jobs.run(
                self,
                lambda task: self._catalogue.search(text, sort, task, page, only_fitting=fitting, other=other),
                show,
                failed=lambda error: self._show_failure(earlier, error),
                replaces="search",
            )
