"""Says, before Send, that the chosen model cannot see the draft's images, and offers one that can."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QFrame

from inglenook.app.library.pull import lacks_projector
from inglenook.app.runtime.chat_models import sees
from inglenook.base.i18n import joined, tr
from inglenook.models.library import LocalModel
from inglenook.ui.navigation import ModelsTab, Navigator
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.state.downloads import DownloadsState
from inglenook.ui.state.library import LibraryState
from inglenook.ui.state.runtime import RuntimeState
from inglenook.ui.widgets.controls import button, grow, label, no_mnemonic, row, styled

_TITLE_CHARACTERS = 28
_FIND = tr("Find a model that sees")


class NoVisionNotice(QFrame):
    def __init__(
        self,
        session: ChatSession,
        library: LibraryState,
        runtime: RuntimeState,
        downloads: DownloadsState,
        navigator: Navigator,
    ) -> None:
        super().__init__()
        self._session = session
        self._library = library
        self._runtime = runtime
        self._downloads = downloads
        self._navigator = navigator
        self._action: Callable[[], object] = lambda: None
        self.text = label(wrap=True)
        self.offer = button(_FIND, lambda: self._action())
        styled(self, "note").setLayout(row(grow(self.text), self.offer, pad=(12, 6, 6, 6)))
        for signal in (session.changed, session.typed, session.draft_returned, runtime.changed, library.changed):
            signal.connect(self._refresh)
        self._refresh()

    def _sees(self, model: LocalModel) -> bool:
        return bool(sees(model, self._runtime.instance_named(model.name)))

    @property
    def model_without_vision(self) -> LocalModel | None:
        """Only its server knows whether a remote model sees, so that is given the images."""
        session = self._session
        models = map(self._library.named, (session.model, session.rival) if session.chat.draft.images else ())
        return next((model for model in models if model and not self._sees(model)), None)

    def _download_projector(self, model: LocalModel) -> None:
        self._downloads.add(model.name)
        self._navigator.page_wanted.emit(ModelsTab.DOWNLOADS)

    def _next_step(self, model: LocalModel) -> tuple[str, Callable[[], object]]:
        if lacks_projector(model):
            return tr("Download its image support"), partial(self._download_projector, model)
        if model.name != self._session.model:
            return tr("Stop comparing"), partial(self._session.set_rival, "")
        if other := next(filter(self._sees, self._library.chat_models), None):
            title = other.title if len(other.title) <= _TITLE_CHARACTERS else f"{other.title[: _TITLE_CHARACTERS - 1]}…"
            return tr("Use {model}", model=title), partial(self._navigator.chat_wanted.emit, other.name)
        return _FIND, partial(self._navigator.use_wanted.emit, "images")

    def _refresh(self) -> None:
        model = self.model_without_vision
        self.setVisible(bool(model))
        if model:
            why = tr("There was not enough memory for its image support.") if model.projector else ""
            what = tr("{model} cannot see images, so it will get only their text, read by OCR.", model=model.title)
            self.text.setText(joined(" ", (what, why)))
            title, self._action = self._next_step(model)
            self.offer.setText(no_mnemonic(title))
