"""The default system prompts: one for all chats, and one for each model."""

from collections.abc import Mapping

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from inglenook.base.i18n import shown, tr
from inglenook.base.text import well_formed
from inglenook.ui.settings.fields import titled
from inglenook.ui.state.library import LibraryState
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import Choice, column, named

_HELP = tr("Instructions for chats that have none of their own, and none from a project.")


class DefaultPrompts(QWidget):
    def __init__(self, settings: SettingsState, library: LibraryState) -> None:
        super().__init__()
        self._settings = settings
        self._library = library
        self._offered: Mapping[str, str] = {}
        self.model = Choice("", {}, lambda _: self._show())
        self.model.setMinimumWidth(theme.scaled(220))
        self.text = named(QPlainTextEdit(tabChangesFocus=True), tr("Default system prompt"))
        self.text.setFixedHeight(theme.scaled(84))
        self.setLayout(column(titled(tr("Default system prompt"), _HELP, self.model), self.text))
        named(self.model, tr("Which models the default system prompt is for"))
        self.text.textChanged.connect(lambda: settings.set_prompt(self.model.value, self._typed))
        for signal in (settings.changed, library.changed):
            signal.connect(self._show)
        self._show()

    @property
    def _typed(self) -> str:
        return well_formed(self.text.toPlainText())

    def _show(self) -> None:
        model = self.model.value or ""
        prompts = self._settings.current.model_prompts
        names = dict.fromkeys((*self._library.chat_titles, *prompts, *filter(None, [model])))
        offered = {
            "": tr("For all models"),
            **{name: tr("For {model}", model=self._library.title_of(name)) for name in names},
        }
        if offered != self._offered:
            self._offered = offered
            self.model.offer(offered)
            self.model.select(model)
        hint = tr("Such as “Answer in German, and keep it short.”")
        self.text.setPlaceholderText(shown(tr("Empty, so the prompt for all models applies.") if model else hint))
        if self._typed != self._settings.prompt(model):
            with QSignalBlocker(self.text):
                self.text.setPlainText(self._settings.prompt(model))
