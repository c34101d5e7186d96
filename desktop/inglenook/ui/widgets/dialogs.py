"""Small questions, and long texts. None of them runs an event loop of its own."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QLayout, QPlainTextEdit, QWidget

from inglenook.base.i18n import shown, tr
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import STRETCH, Item, button, column, copy, grow, label, line_edit, named, row
from inglenook.ui.widgets.theme import PAD

_PAGE_CHARACTERS = 60_000


class Sheet(QDialog):
    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent.window())
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(shown(title))

    def present(self, content: Sequence[Item], buttons: QLayout, width: int = 440, height: int = 0) -> None:
        self.setLayout(column(*content, buttons, gap=12, pad=PAD))
        self.ensurePolished()
        self.fit_to(width, height)
        self.open()

    def fit_to(self, width: int, height: int) -> None:
        # A window's least size does not allow for text that wraps.
        parent = self.parentWidget()
        assert parent
        width = min(theme.scaled(width), max(width, parent.width()))
        self.resize(width, min(max(theme.scaled(height), self.heightForWidth(width)), parent.height()))

    def ending(self, text: str, action: Callable[[], object]) -> QLayout:
        def end() -> None:
            self.accept()
            action()

        yes = button(text, end, "primary")
        yes.setDefault(True)
        return row(STRETCH, button(tr("Cancel"), self.reject), yes)


def confirm(parent: QWidget, question: str, yes: str, action: Callable[[], object]) -> None:
    sheet = Sheet(parent, yes)
    sheet.present([label(question, wrap=True)], sheet.ending(yes, action))


def ask_text(parent: QWidget, title: str, text: str, action: Callable[[str], object]) -> None:
    sheet = Sheet(parent, title)
    field = line_edit(title)
    field.setText(text)
    field.selectAll()
    sheet.present([field], sheet.ending(tr("Save"), lambda: field.text().strip() and action(field.text().strip())))
    field.setFocus()


def text_box(name: str, text: str = "") -> QPlainTextEdit:
    box = named(QPlainTextEdit(shown(text), readOnly=True, tabChangesFocus=True), name)
    box.setFont(theme.font(0.92, mono=True))
    return box


def show_long_text(parent: QWidget, title: str, text: str, *, mono: bool = True) -> None:
    """In pages, since laying out a megabyte at once would freeze the window."""
    sheet = Sheet(parent, title)
    text = shown(text)
    box = text_box(title)
    if not mono:
        box.setFont(theme.font())
    place = label(role="small")
    pages = max(1, -(-len(text) // _PAGE_CHARACTERS))
    at = 0

    def turn(step: int) -> None:
        nonlocal at
        at = (at + step) % pages
        box.setPlainText(text[at * _PAGE_CHARACTERS : (at + 1) * _PAGE_CHARACTERS])
        place.setText(tr("Page {page} of {pages}", page=at + 1, pages=pages))

    turn(0)
    paging = [button(tr("Previous"), lambda: turn(-1)), button(tr("Next"), lambda: turn(1)), place] if pages > 1 else []
    buttons = row(
        *paging, STRETCH, button(tr("Copy all"), lambda: copy(text)), button(tr("Close"), sheet.accept, "primary")
    )
    sheet.present([grow(box)], buttons, 760, 560)


def _pick(parent: QWidget, title: str, mode: QFileDialog.FileMode, action: Callable[[Path], object]) -> QFileDialog:
    picker = QFileDialog(parent.window(), shown(title), fileMode=mode)
    picker.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    picker.accepted.connect(lambda: [action(Path(file)) for file in picker.selectedFiles()])
    return picker


def file_kind(name: str, patterns: str) -> str:
    """Return a file dialog's filter. Qt reads the patterns, so they are kept out of the translated name."""
    return f"{shown(name)} ({patterns})"


def pick_files(parent: QWidget, title: str, kinds: str, action: Callable[[Path], object]) -> None:
    picker = _pick(parent, title, QFileDialog.FileMode.ExistingFiles, action)
    picker.setNameFilters([shown(one) for one in (kinds, file_kind(tr("All files"), "*")) if one])
    picker.open()


def pick_model_file(parent: QWidget, action: Callable[[Path], object]) -> None:
    pick_files(parent, tr("Open a model file"), file_kind(tr("Models"), "*.gguf"), action)


def pick_folder(parent: QWidget, title: str, action: Callable[[Path], object]) -> None:
    _pick(parent, title, QFileDialog.FileMode.Directory, action).open()


def pick_new_file(parent: QWidget, title: str, name: str, action: Callable[[Path], object]) -> None:
    picker = _pick(parent, title, QFileDialog.FileMode.AnyFile, action)
    picker.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    picker.selectFile(name)
    picker.open()
