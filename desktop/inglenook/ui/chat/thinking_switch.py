"""The switch by the message box that lets the model think before it answers."""

from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QToolButton

from inglenook.base.i18n import tr
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.state.library import LibraryState
from inglenook.ui.state.runtime import RuntimeState
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import named, no_mnemonic

_ON = tr("The model thinks before it answers: slower, and better at hard questions.")
_OFF = tr("The model answers at once. Switch this on for hard questions.")


class ThinkingSwitch(QToolButton):
    """It is there only for a model that can do both, and each model keeps its own position.

    In a comparison, it switches both models.
    """

    def __init__(
        self, session: ChatSession, library: LibraryState, runtime: RuntimeState, settings: SettingsState
    ) -> None:
        super().__init__()
        self._session = session
        self._library = library
        self._runtime = runtime
        self._settings = settings
        self.setCheckable(True)
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.setText(" " + no_mnemonic(tr("Think")))  # a tool button leaves no gap after its icon
        named(self, tr("Think")).hide()
        self.clicked.connect(self._switch)
        for signal in (session.changed, session.typed, runtime.changed, library.capabilities_changed, settings.changed):
            signal.connect(self.refresh)

    def _switch(self, thinks: bool) -> None:
        session = self._session
        if session.thinks_aloud is not None:
            session.set_spoken(True, thinks=thinks)
            return
        self._settings.set(model_thinking=self._settings.current.model_thinking | dict.fromkeys(self._models, thinks))
        session.set_options(replace(session.chat.options, thinking=None))

    def _can_switch(self, name: str) -> bool:
        instance = self._runtime.instance_named(name)
        capabilities = instance.info.capabilities if instance else self._library.capabilities(self._library.named(name))
        return bool(capabilities and capabilities.switches_thinking)

    @property
    def _models(self) -> list[str]:
        return [name for name in (self._session.model, self._session.rival) if name and self._can_switch(name)]

    def refresh(self) -> None:
        if models := self._models:
            thinks = any(self._session.options_for(name).thinking is not False for name in models)
            self.setChecked(thinks)
            theme.set_icon(self, "lightbulb-fill" if thinks else "lightbulb", "link" if thinks else "muted", 18)
            named(self, tr("Think"), _ON if thinks else _OFF)
        self.setVisible(bool(models))
