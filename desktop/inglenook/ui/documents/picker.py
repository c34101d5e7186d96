"""The button that chooses which collections a chat or a project searches."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QMenu, QToolButton

from inglenook.ui.documents.state import DocumentsState
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import named, no_mnemonic
from inglenook.ui.widgets.dialogs import pick_folder

Names = tuple[str, ...]
_NAME = "Choose documents"
_MAX_CHARACTERS = 20


class DocumentPicker(QToolButton):
    def __init__(self, documents: DocumentsState, chosen: Callable[[], Names], choose: Callable[[Names], None]) -> None:
        super().__init__()
        self._documents = documents
        self._chosen = chosen
        self._choose = choose
        self.clicked.connect(self._open)
        self._refresh()

    def _refresh(self) -> None:
        chosen = self._chosen()
        names = ", ".join(chosen)
        counted = f"{len(chosen)} collections" if len(chosen) > 1 else f"{names[:_MAX_CHARACTERS]}…"
        self.setText(no_mnemonic(names if len(names) <= _MAX_CHARACTERS else counted))
        style = Qt.ToolButtonStyle
        self.setToolButtonStyle(style.ToolButtonTextBesideIcon if chosen else style.ToolButtonIconOnly)
        theme.set_icon(self, "books", "link" if chosen else "muted", 18)
        named(self, _NAME, f"Each question is looked up in {names}." if chosen else _NAME)

    def _set(self, name: str, is_chosen: bool) -> None:
        others = tuple(one for one in self._chosen() if one != name)
        self._choose((*others, name) if is_chosen else others)
        self._refresh()

    def _add_folder(self) -> None:
        add = partial(self._documents.add, then=partial(self._set, is_chosen=True), owner=self)
        pick_folder(self, "Choose a folder of documents", add)

    def _open(self) -> None:
        menu = QMenu(self.window())
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        known = self._documents.collections
        for name in dict.fromkeys((*known, *self._chosen())):
            action = menu.addAction(no_mnemonic(name if name in known else f"{name} (removed)"))
            action.setCheckable(True)
            action.setChecked(name in self._chosen())
            action.toggled.connect(partial(self._set, name))
        menu.addSeparator()
        menu.addAction("Add a folder…").triggered.connect(self._add_folder)
        menu.popup(self.mapToGlobal(self.rect().topLeft() - QPoint(0, menu.sizeHint().height())))
        menu.setActiveAction(next(action for action in menu.actions() if not action.isSeparator()))
