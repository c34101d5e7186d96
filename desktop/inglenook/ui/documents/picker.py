"""The button that chooses which collections a chat or a project searches."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QMenu

from inglenook.base.i18n import tr, tr_plural
from inglenook.base.units import list_text
from inglenook.ui.documents.state import DocumentsState
from inglenook.ui.widgets.controls import no_mnemonic
from inglenook.ui.widgets.dialogs import pick_folder
from inglenook.ui.widgets.picker_button import PickerButton

Names = tuple[str, ...]


class DocumentPicker(PickerButton):
    def __init__(self, documents: DocumentsState, chosen: Callable[[], Names], choose: Callable[[Names], None]) -> None:
        super().__init__(tr("Choose documents"), "books")
        self._documents = documents
        self._chosen = chosen
        self._choose = choose
        self.clicked.connect(self._open)
        self._refresh()

    def _refresh(self) -> None:
        chosen = self._chosen()
        counted = tr_plural("{count} collection", "{count} collections", len(chosen))
        self.show_choice(
            chosen, counted, tr("Each question is looked up in {collections}.", collections=list_text(chosen))
        )

    def _set(self, name: str, is_chosen: bool) -> None:
        others = tuple(one for one in self._chosen() if one != name)
        self._choose((*others, name) if is_chosen else others)
        self._refresh()

    def _add_folder(self) -> None:
        add = partial(self._documents.add, then=partial(self._set, is_chosen=True), owner=self)
        pick_folder(self, tr("Choose a folder of documents"), add)

    def _open(self) -> None:
        menu = QMenu(self.window())
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        known = self._documents.collections
        for name in dict.fromkeys((*known, *self._chosen())):
            action = menu.addAction(no_mnemonic(name if name in known else tr("{name} (removed)", name=name)))
            action.setCheckable(True)
            action.setChecked(name in self._chosen())
            action.toggled.connect(partial(self._set, name))
        menu.addSeparator()
        menu.addAction(no_mnemonic(tr("Add a folder…"))).triggered.connect(self._add_folder)
        menu.popup(self.mapToGlobal(self.rect().topLeft() - QPoint(0, menu.sizeHint().height())))
        menu.setActiveAction(next(action for action in menu.actions() if not action.isSeparator()))
