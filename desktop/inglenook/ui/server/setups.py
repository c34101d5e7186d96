"""The set-up to copy for each program."""

import sys

from PySide6.QtWidgets import QFrame, QPlainTextEdit

from inglenook.base.i18n import tr
from inglenook.config.settings import ModelSettings
from inglenook.server.setups import SETUPS, Target
from inglenook.ui.state.library import LibraryState
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.widgets.controls import STRETCH, Choice, Tabs, column, copy_button, grow, label, row, styled
from inglenook.ui.widgets.dialogs import text_box
from inglenook.ui.widgets.theme import PAD

_ASSUMED_CONTEXT = 32768


class Setups(QFrame):
    def __init__(self, library: LibraryState, settings: SettingsState) -> None:
        super().__init__()
        self._library = library
        self._settings = settings
        self._address = self._key = ""
        self._titles: dict[str, str] = {}
        self._program = Tabs(list(SETUPS), lambda _: self._write())
        self._model = Choice(tr("Model for the set-up"), {}, lambda _: self._write())
        self._where = label(role="muted", wrap=True)
        self.snippet: QPlainTextEdit = text_box(tr("Set-up"))
        self.snippet.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.snippet.setFixedHeight(10 * self.snippet.fontMetrics().lineSpacing() + 2 * PAD)
        styled(self, "card").setLayout(
            column(
                row(label(tr("Set up a program"), "heading"), STRETCH, self._model),
                row(self._program, STRETCH),
                row(grow(self._where), copy_button(tr("Copy set-up"), self.snippet.toPlainText)),
                self.snippet,
                gap=10,
                pad=PAD,
            )
        )

    def show_for(self, address: str, key: str) -> None:
        self._address = address
        self._key = key
        models = self._library.chat_models
        titles = {model.name: model.title for model in models}
        if titles != self._titles:
            chosen = self._model.value
            self._titles = titles
            self._model.offer(titles)
            self._model.select(chosen if chosen in titles else next(iter(titles), None))
        self._model.setVisible(bool(titles))
        self._write()

    def _write(self) -> None:
        if not self._address:
            return
        name = self._model.value or "MODEL"
        model = self._library.named(name)
        fixed = self._settings.current.models.get(name, ModelSettings()).context
        context = fixed or (model and model.trained_context) or _ASSUMED_CONTEXT
        target = Target(self._address, self._key, name, context, uses_powershell=sys.platform == "win32")
        setup = list(SETUPS.values())[self._program.current](target)
        self._where.setText(setup.where)
        if setup.text != self.snippet.toPlainText():
            self.snippet.setPlainText(setup.text)
