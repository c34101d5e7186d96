"""The first use of voice: it offers the speech model and the voice that are lacking, and then goes on."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QLocale
from PySide6.QtWidgets import QWidget

from inglenook.app.voice.speech_models import SpeechModels
from inglenook.base.i18n import dotted, tr
from inglenook.base.units import size_text
from inglenook.config.settings import SYSTEM_VOICE
from inglenook.models.speech_catalogue import VOICES, SpeechOffer
from inglenook.models.titles import title_of
from inglenook.ui.jobs import Jobs
from inglenook.ui.models.download_button import DownloadButton, DownloadButtonFactory
from inglenook.ui.state.library import LibraryState
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.widgets.controls import STRETCH, button, column, empty, frame, grow, label, named, row, scrolling
from inglenook.ui.widgets.dialogs import Sheet

_HEADINGS = {"speech": tr("Get a speech model"), "voice": tr("Get a voice")}
_LEADS = {
    "speech": tr("It turns your speech into text on this computer. Your sound is never stored or sent."),
    "voice": tr("It reads English aloud on this computer. Other languages are read by the system's voices."),
}


class SetupSheet(Sheet):
    def __init__(
        self,
        parent: QWidget,
        need: str,
        then: Callable[[], object] | None,
        models: SpeechModels,
        library: LibraryState,
        settings: SettingsState,
        make_download_button: DownloadButtonFactory,
        jobs: Jobs,
    ) -> None:
        """`need` is "speech" or "voice". With something to do `then`, it closes once that need is met."""
        super().__init__(parent, _HEADINGS[need])
        self._need = need
        self._then = then
        self._models = models
        self._settings = settings
        self._make_download_button = make_download_button
        self.downloads: dict[str, DownloadButton] = {}
        self._offers = column(gap=8)
        others = [button(tr("Use the system's voice"), self._use_system_voice)] if need == "voice" and then else []
        offers = grow(scrolling(column(self._offers, STRETCH), pad=0))
        content = label(_HEADINGS[need], "heading"), label(_LEADS[need], "muted", wrap=True), offers
        self.present(
            content, row(*others, STRETCH, button(tr("Close"), self.reject)), 520, 380 if need == "voice" else 490
        )
        library.changed.connect(self._go_on_if_ready)
        if need == "voice":
            self._show(VOICES)
        else:
            language = models.language or QLocale.system().name().partition("_")[0].replace("C", "en")
            jobs.run(self, lambda _: models.offers(language), self._show)

    def _show(self, offers: Sequence[SpeechOffer]) -> None:
        empty(self._offers)
        for at, offer in enumerate(offers):
            title = title_of(offer.name)
            download = self.downloads[offer.name] = self._make_download_button(prominent=not at)
            download.offer(offer.name, dotted(tr("Download"), size_text(offer.download_bytes)))
            named(download.button, tr("Download {model}", model=title))
            flag = [label(tr("Suits this computer"), "flag")] if not at and self._need == "speech" else []
            lines = row(label(title, "strong"), *flag, STRETCH), label(offer.about, "small", wrap=True), download
            self._offers.addWidget(frame(column(*lines, gap=6, pad=12), "card" if at else "pick"))

    def _use_system_voice(self) -> None:
        self._settings.set(voice=SYSTEM_VOICE)
        self._go_on_if_ready()

    def _go_on_if_ready(self) -> None:
        is_met = not self._models.lacks_voice if self._need == "voice" else self._models.recogniser
        if self._then and is_met and self.isVisible():
            self.accept()
            self._then()
