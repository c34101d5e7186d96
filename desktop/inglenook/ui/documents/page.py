"""The Documents page: the user's collections, and the offer of an embedding model."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QWidget

from inglenook.app.documents.embeddings import OFFERED_BYTES, OFFERED_MODEL, OFFERED_TITLE, makes_vectors
from inglenook.base.i18n import dotted, tr
from inglenook.base.units import size_text
from inglenook.ui.documents.card import CollectionCard
from inglenook.ui.documents.state import DocumentsState
from inglenook.ui.models.download_button import DownloadButtonFactory
from inglenook.ui.state.library import LibraryState
from inglenook.ui.widgets.controls import STRETCH, button, card, column, label, row, scrolling
from inglenook.ui.widgets.dialogs import pick_folder

_ABOUT = tr(
    "Add a folder, and a chat can answer from the files in it and show you the page. "
    "The files stay where they are, and changes are followed while Inglenook is open."
)
_KINDS = tr(
    "Inglenook reads PDF, Word, Excel, PowerPoint, OpenDocument, RTF, EPUB, web pages, mail, notebooks and text."
)
_OFFER = tr(
    "With {model}, a search for “invoice” also finds “bill” and “Rechnung”. "
    "It is a small model that knows over 100 languages, and runs on this computer.",
    model=OFFERED_TITLE,
)


class DocumentsPage(QWidget):
    def __init__(
        self,
        documents: DocumentsState,
        library: LibraryState,
        download_button: DownloadButtonFactory,
        ask_about: Callable[[str], object],
    ) -> None:
        super().__init__()
        self._documents = documents
        self._library = library
        self._ask_about = ask_about
        self.cards: dict[str, CollectionCard] = {}
        self._cards = column(gap=12)
        self._none = card(label(tr("No collections yet"), "heading"), label(_KINDS, "muted", wrap=True), gap=4)
        download = download_button(prominent=False)
        download.offer(OFFERED_MODEL, dotted(tr("Download"), size_text(OFFERED_BYTES)))
        self._offer_title = label(role="heading")
        self._offer = card(self._offer_title, label(_OFFER, "muted", wrap=True), download)
        add = button(
            tr("Add a folder"), partial(pick_folder, self, tr("Add a folder"), documents.add), "primary", "plus"
        )
        head = column(row(label(tr("Documents"), "title"), STRETCH, add), label(_ABOUT, "muted", wrap=True), gap=4)
        self.setLayout(column(scrolling(column(head, self._none, self._cards, self._offer, STRETCH, gap=12), 860)))
        for signal in (documents.changed, library.changed):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        names = self._documents.collections
        self._none.setVisible(not names)
        offered = self._library.named(OFFERED_MODEL)
        self._offer.setVisible(not (offered and makes_vectors(offered)))
        has_other = any(map(makes_vectors, self._library.models or ()))
        self._offer_title.setText(tr("Search across languages") if has_other else tr("Search by meaning too"))
        for name in self.cards.keys() - names.keys():
            gone = self.cards.pop(name)
            gone.hide()
            gone.deleteLater()
        for name in names:
            if name not in self.cards:
                self.cards[name] = CollectionCard(name, self._documents, self._library, partial(self._ask_about, name))
                self._cards.addWidget(self.cards[name])
            self.cards[name].refresh()
