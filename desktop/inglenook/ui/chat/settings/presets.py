"""Choosing, saving and deleting presets."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from inglenook.app.chat.defaults import as_preset, presets, with_preset
from inglenook.app.chat.service import UNDO_S
from inglenook.base.i18n import shown, tr
from inglenook.conversation.options import ChatOptions
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.state.notifier import Notifier
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.widgets.controls import Choice, grow, icon_button, row
from inglenook.ui.widgets.dialogs import ask_text


class PresetBar(QWidget):
    applied = Signal()

    def __init__(self, session: ChatSession, settings: SettingsState, notifier: Notifier) -> None:
        super().__init__()
        self._session = session
        self._settings = settings
        self._notifier = notifier
        self.choice = Choice(tr("Preset"), {}, self._use)
        self.choice.setPlaceholderText(shown(tr("Your own settings")))
        self.choice.setMinimumWidth(100)
        keep = icon_button("floppy-disk", tr("Save these settings as a preset"), self._ask_name)
        self._forget = icon_button("trash", tr("Delete this preset"), self._delete)
        self.setLayout(row(grow(self.choice), keep, self._forget, gap=2))

    def _offered(self) -> dict[str, ChatOptions]:
        return {"": ChatOptions(), **dict(sorted(presets(self._settings.current).items()))}

    def refresh(self) -> None:
        offered = self._offered()
        options = as_preset(self._session.chat.options)
        same = [name for name, preset in offered.items() if as_preset(preset) == options]
        own = [name for name in same if name in self._settings.current.presets]
        self.choice.offer({name: name or tr("No preset") for name in offered})
        self.choice.select(next(iter(own or same), None))
        self._forget.setEnabled(bool(own))

    def _use(self, name: str) -> None:
        def put(preset: ChatOptions) -> None:
            if self._session.chat.uid == chat.uid:
                self._session.set_options(with_preset(self._session.chat.options, preset))
                self.applied.emit()

        chat = self._session.chat
        offered = self._offered()
        put(offered[name])
        if as_preset(chat.options) not in offered.values():
            self._notifier.offer_undo(tr("This chat's settings were replaced."), lambda: put(chat.options), 3 * UNDO_S)

    def _keep(self, kept: dict[str, ChatOptions]) -> None:
        self._settings.set(presets=kept)
        self.refresh()

    def _ask_name(self) -> None:
        ask_text(self, tr("Name of the preset"), shown(self.choice.value or ""), self.save)

    def save(self, typed: str) -> None:
        """A built-in preset keeps its English name in the settings, whatever the window calls it."""
        name = next((name for name in self._offered() if shown(name) == typed), typed)
        self._keep({**self._settings.current.presets, name: as_preset(self._session.chat.options)})

    def _delete(self) -> None:
        kept = dict(self._settings.current.presets)
        name = self.choice.value
        deleted = {name: kept.pop(name)}
        self._keep(kept)
        undo = lambda: self._keep(self._settings.current.presets | deleted)  # noqa: E731
        self._notifier.offer_undo(tr("The preset “{name}” was deleted.", name=name), undo, UNDO_S)
