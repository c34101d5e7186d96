"""The list that a model is chosen from: searched as the user types, with what each model needs and can do."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QEvent, QObject, QRect, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QFrame, QWidget

from inglenook.app.library.catalogue import Catalogue
from inglenook.base.folding import fold
from inglenook.base.i18n import dotted, joined, shown, tr
from inglenook.base.units import size_text
from inglenook.models.library import LocalModel
from inglenook.planner.plans import Plan
from inglenook.planner.words import fit_text, fit_tone
from inglenook.ui.jobs import Jobs
from inglenook.ui.state.library import LibraryState
from inglenook.ui.state.runtime import RuntimeState
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import STRETCH, Action, button, column, empty, grow, line_edit, row, styled
from inglenook.ui.widgets.rows import Row, RowList

_WIDTH = 520
_ROWS_SHOWN = 7
_Key = Qt.Key
_LIST_KEYS = (_Key.Key_Up, _Key.Key_Down, _Key.Key_PageUp, _Key.Key_PageDown, _Key.Key_Return, _Key.Key_Enter)
Extra = tuple[str, str, Action]  # a button below the list: its text, its icon and what it does


class ModelPicker(QFrame):
    def __init__(self, library: LibraryState, runtime: RuntimeState, catalogue: Catalogue, jobs: Jobs) -> None:
        super().__init__()
        self._library = library
        self._runtime = runtime
        self._catalogue = catalogue
        self._jobs = jobs
        self._fits: dict[str, Plan] = {}  # by path
        self._order: list[str] = []  # fixed while the list is open, so that nothing moves under the pointer
        self._chosen: Callable[[str], object] = lambda _: None
        self.search = line_edit(tr("Search your models"))
        self.list = RowList(tr("Your models"), roomy=True)
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._extras = row(gap=2)
        styled(self, "popup").setLayout(column(self.search, grow(self.list), self._extras, gap=6, pad=8))
        self.setAccessibleName(shown(tr("Choose a model")))
        self.search.installEventFilter(self)
        self.search.textChanged.connect(self._searched)
        self.list.chosen.connect(self._choose)
        for signal in (runtime.changed, library.capabilities_changed):
            signal.connect(self._show)

    def open(
        self, anchor: QWidget, current: str, chosen: Callable[[str], object], extras: Sequence[Extra], but: str = ""
    ) -> None:
        """Offer every model `but` one, below `anchor`. Loaded models come first."""
        self._chosen = chosen
        names = [name for name in self._library.chat_titles if name != but]
        self._order = sorted(names, key=lambda name: not self._runtime.instance_named(name))
        self._fill_extras(extras)
        self.search.clear()
        self._show()
        self.list.select(current if current in names else next(iter(self._order), None))
        self._place(anchor)
        self.show()
        self.search.setFocus()
        self._library.find_capabilities()
        if models := self._library.chat_models:
            fits = partial(self._catalogue.rough_fits, models)
            self._jobs.run(
                self, fits, self._take_fits, failed=lambda _: None, replaces="fits"
            )  # a load names the cause

    def _fill_extras(self, extras: Sequence[Extra]) -> None:
        def act(action: Action) -> None:
            self.hide()
            action()

        empty(self._extras)
        buttons = [button(text, partial(act, action), "quiet", icon) for text, icon, action in extras]
        self._extras.addLayout(row(*buttons[:1], STRETCH, *buttons[1:], gap=2))

    def _place(self, anchor: QWidget) -> None:
        window = anchor.window()
        inside = QRect(window.mapToGlobal(window.rect().topLeft()), window.size()).adjusted(8, 8, -8, -8)
        corner = anchor.mapToGlobal(anchor.rect().bottomLeft())
        line = self.fontMetrics().height()
        rows = min(_ROWS_SHOWN, max(2, len(self._order)))
        width = min(theme.scaled(_WIDTH), inside.width())
        height = min(rows * (2 * line + 28) + 2 * line + 60, inside.bottom() - corner.y())
        self.setFixedSize(width, height)
        self.move(min(corner.x(), inside.right() - width), corner.y() + 4)

    def _take_fits(self, fits: dict[str, Plan]) -> None:
        self._fits = fits
        self._show()

    def _local_row(self, model: LocalModel) -> Row:
        instance = self._runtime.instance_named(model.name)
        capabilities = instance.info.capabilities if instance else self._library.capabilities(model)
        abilities = joined(", ", capabilities.names) if capabilities else ""
        detail = dotted(tr("Loaded") if instance else "", size_text(model.size_bytes), abilities)
        plan = instance.plan if instance else self._fits.get(model.path)
        fit, tone = (fit_text(plan), fit_tone(plan)) if plan else ("", "muted")
        return Row(model.name, model.title, detail, fit, tone, "check-circle-fill" if instance else "")

    def _row(self, name: str) -> Row:
        if model := self._library.named(name):
            return self._local_row(model)
        return Row(name, self._library.title_of(name), tr("Remote: another program answers"), icon="hard-drives")

    def _show(self) -> None:
        def matches(one: Row) -> bool:
            text = fold(f"{one.key} {one.title} {shown(one.detail)}")
            return all(word in text for word in words)

        words = fold(self.search.text()).split()
        rows = list(filter(matches, map(self._row, self._order)))
        self.list.show_rows(
            rows, tr("None of your models matches.") if self._order else tr("There is no model to choose yet.")
        )

    def _searched(self) -> None:
        self._show()
        self.list.select(self.list.rows[0].key if self.list.rows else None)

    def _choose(self, name: str) -> None:
        self.hide()
        self._chosen(name)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The keyboard stays in the search field, and steers the list from there."""
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress and event.key() in _LIST_KEYS:
            QApplication.sendEvent(self.list, event)
            self.search.setAccessibleDescription(
                self.list.currentIndex().data(Qt.ItemDataRole.AccessibleTextRole) or ""
            )
            return True
        return False
