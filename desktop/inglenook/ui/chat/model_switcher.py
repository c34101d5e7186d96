"""The open chat's model, and a second one to compare it with."""

from functools import partial

from PySide6.QtCore import QRect, QSize, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QFrame, QPushButton, QSizePolicy, QWidget

from inglenook.base.i18n import joined, shown, tr
from inglenook.base.units import size_text
from inglenook.ui.chat.model_picker import Extra, ModelPicker
from inglenook.ui.chat.remote_context import ask_for_context
from inglenook.ui.navigation import ModelsTab, Navigator
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.state.library import LibraryState
from inglenook.ui.state.runtime import RuntimeState
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import (
    STRETCH,
    Action,
    Entries,
    icon_button,
    label,
    named,
    no_mnemonic,
    row,
    show_menu,
    styled,
)

_MAX_WIDTH = 340
_MIN_WIDTH = 150
_PADDING = 44  # of the button, with its arrow


class ModelButton(QPushButton):
    """A model's title, cut in the middle where it does not fit, since its end names the quantization."""

    def __init__(self, name: str, action: Action) -> None:
        super().__init__(autoDefault=False)
        self._title = ""
        styled(named(self, name), "picker").setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
        self.clicked.connect(lambda: action())

    def show_model(self, title: str, icon: str, colour: str, state: str) -> None:
        self._title = shown(title)
        theme.set_icon(self, icon, colour)
        named(self, self.accessibleName(), joined("\n", (title, state)))
        self.setAccessibleDescription(shown(joined(". ", (title, state))))
        self.updateGeometry()
        self._elide()

    def _beside_text(self) -> int:
        return self.iconSize().width() + _PADDING

    def sizeHint(self) -> QSize:
        wanted = self.fontMetrics().horizontalAdvance(self._title) + self._beside_text() + 2
        return QSize(min(wanted, theme.scaled(_MAX_WIDTH)), super().sizeHint().height())

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint().boundedTo(QSize(_MIN_WIDTH, self.sizeHint().height()))

    def _elide(self) -> None:
        room = self.width() - self._beside_text()
        self.setText(no_mnemonic(self.fontMetrics().elidedText(self._title, Qt.TextElideMode.ElideMiddle, room)))

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self) as painter:
            theme.icon("caret-down", size=12).paint(
                painter, QRect(self.width() - 22, (self.height() - 12) // 2, 12, 12)
            )

    def resizeEvent(self, _: QResizeEvent) -> None:
        self._elide()


class ModelSwitcher(QWidget):
    """`compare_bar` is for the page to place below it."""

    chosen = Signal()

    def __init__(
        self,
        session: ChatSession,
        library: LibraryState,
        runtime: RuntimeState,
        settings: SettingsState,
        picker: ModelPicker,
        navigator: Navigator,
    ) -> None:
        super().__init__()
        self._session = session
        self._library = library
        self._runtime = runtime
        self._settings = settings
        self._navigator = navigator
        self.picker = picker
        picker.setParent(self, Qt.WindowType.Popup)
        self.choice = ModelButton(tr("Model"), self.open_list)
        self._compare = icon_button("columns", tr("Compare two models side by side"), self.toggle_comparing, 18)
        self._compare.setCheckable(True)
        self.setLayout(row(self.choice, self._compare, gap=4))
        self.rival = ModelButton(tr("Second model"), self._open_rivals)
        stop = icon_button("x", tr("Stop comparing"), self.toggle_comparing)
        self.compare_bar = styled(QFrame(), "bar")
        self.compare_bar.setLayout(
            row(STRETCH, label(tr("Compare each answer with"), "muted"), self.rival, stop, pad=(14, 6, 12, 6))
        )
        for signal in (session.changed, library.changed, settings.changed, settings.look_changed, runtime.changed):
            signal.connect(self._refresh)
        navigator.chat_wanted.connect(self.choose)
        self.compare_bar.hide()
        self._refresh()

    def choose(self, name: str) -> None:
        self._settings.set(last_model=name)
        self._session.set_model(name)
        if model := self._library.named(name):
            self._runtime.load(model)
        self.chosen.emit()

    def _choose_rival(self, name: str) -> None:
        """It is loaded only when it is asked, since it may have to take the place of the first."""
        self._session.set_rival(name)
        self.chosen.emit()

    def _getting_more(self) -> Extra:
        return tr("Get more models"), "plus", partial(self._navigator.page_wanted.emit, ModelsTab.DISCOVER)

    def open_list(self) -> None:
        extras = [self._getting_more()]
        if self._library.named(self._session.model):
            extras.append((tr("Load options"), "cpu", self.show_load_options))
        elif self._library.remote_named(self._session.model):
            extras.append((tr("Context length"), "cpu", self.show_load_options))
        if self._runtime.instances:
            extras.append((tr("Unload…"), "eject", self._show_unload_menu))
        self.picker.open(self.choice, self._session.model, self.choose, extras)

    def _open_rivals(self) -> None:
        anchor = self.rival if self.rival.isVisible() else self._compare
        self.picker.open(anchor, self._session.rival, self._choose_rival, [self._getting_more()], self._session.model)

    def toggle_comparing(self) -> None:
        if self._session.rival:
            self._choose_rival("")
        else:
            self._compare.setChecked(False)
            self._open_rivals()

    def show_load_options(self) -> None:
        if model := self._library.named(self._session.model):
            self._navigator.load_options_wanted.emit(model)
        elif remote := self._library.remote_named(self._session.model):
            ask_for_context(self, remote, partial(self._library.choose_remote_context, remote.name))

    def unload_entries(self) -> Entries:
        return [
            (
                tr(
                    "Unload {model} · frees {size}",
                    model=instance.model.title,
                    size=size_text(instance.held_bytes.total()),
                ),
                partial(self._runtime.unload, instance.model),
            )
            for instance in self._runtime.instances
        ]

    def _show_unload_menu(self) -> None:
        if entries := self.unload_entries():
            show_menu(self.choice, self.choice.rect().bottomLeft(), entries)

    def _refresh(self) -> None:
        session = self._session
        self.choice.show_model(
            self._library.title_of(session.model) or tr("Choose a model"), *self._mark(session.model)
        )
        self.rival.show_model(self._library.title_of(session.rival), *self._mark(session.rival))
        self._compare.setEnabled(bool(session.model))
        self._compare.setChecked(bool(session.rival))
        self.compare_bar.setVisible(bool(session.rival))

    def _mark(self, name: str) -> tuple[str, str, str]:
        """Return a model's icon, its colour, and what it means."""
        if not name:
            return "cube", "muted", ""
        if self._library.remote_named(name):
            return "hard-drives", "muted", tr("Remote: another program answers")
        if self._runtime.instance_named(name):
            return "check-circle-fill", "good", tr("Loaded")
        return "circle", "muted", tr("It loads when you send a message")
