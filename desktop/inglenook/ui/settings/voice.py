"""The settings for dictation and reading aloud."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QLocale
from PySide6.QtWidgets import QWidget

from inglenook.app.voice.speech_models import SpeechModels
from inglenook.base.i18n import tr
from inglenook.config.settings import SYSTEM_VOICE
from inglenook.ui.settings.fields import titled
from inglenook.ui.state.library import LibraryState
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import STRETCH, Choice, button, column, row


class VoiceSettings(QWidget):
    def __init__(
        self, models: SpeechModels, settings: SettingsState, library: LibraryState, offer: Callable[[str], object]
    ) -> None:
        """`offer` shows the speech models or the voices that can be downloaded."""
        super().__init__()
        self._models = models
        self.model = Choice(tr("Speech model"), {}, lambda name: settings.set(speech_model=name, speech_language=""))
        self.language = Choice(tr("The language you speak"), {}, lambda code: settings.set(speech_language=code))
        self.voice = Choice(tr("Voice"), {}, lambda name: settings.set(voice=name))
        more = (
            button(tr("More speech models…"), partial(offer, "speech")),
            button(tr("More voices…"), partial(offer, "voice")),
        )
        lines = (
            titled(tr("Speech model"), tr("For dictation, conversation and recordings."), self.model),
            titled(tr("The language you speak"), tr("Name it if short phrases are misheard."), self.language),
            titled(tr("Voice"), tr("It reads English. Other languages get the system's voices."), self.voice),
        )
        self.setLayout(column(*lines, row(*more, STRETCH), gap=12))
        for signal in (settings.changed, settings.look_changed, library.changed):
            signal.connect(self._show)
        self._show()

    def _show(self) -> None:
        models = self._models
        recogniser, voice = models.recogniser, models.voice
        self.model.offer({one.name: one.title for one in models.of_role("speech")} or {"": tr("None yet")})
        self.model.select(recogniser.name if recogniser else "")
        known = {code: QLocale(code) for code in (recogniser.languages if recogniser else ())}
        names = {code: QLocale.languageToString(one.language()) for code, one in known.items() if one != QLocale.c()}
        self.language.offer({"": tr("Find it out")} | dict(sorted(names.items(), key=lambda one: one[1])))
        self.language.select(models.language)
        self.voice.offer({one.name: one.title for one in models.of_role("voice")} | {SYSTEM_VOICE: tr("The system's")})
        self.voice.select(voice.name if voice else SYSTEM_VOICE)
        for choice in (self.model, self.language, self.voice):
            choice.setMinimumWidth(theme.scaled(220))
        for choice in (self.model, self.language):
            choice.setEnabled(bool(recogniser))
