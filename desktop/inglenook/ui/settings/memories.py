"""The list of memories, and the sheet in which one is written."""

from functools import partial

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QPlainTextEdit, QWidget
from shiboken6 import isValid

from inglenook.base.errors import explain
from inglenook.base.i18n import shown, tr, tr_context, tr_plural
from inglenook.base.text import well_formed
from inglenook.chats.tree import Memory
from inglenook.ui.settings.fields import titled
from inglenook.ui.state.library import LibraryState
from inglenook.ui.state.memories import MemoriesState
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.widgets.controls import (
    STRETCH,
    button,
    check_box,
    column,
    empty,
    frame,
    grow,
    icon_button,
    label,
    named,
    row,
    show_text,
)
from inglenook.ui.widgets.dialogs import Sheet

_HELP = tr("What every chat knows, but for temporary ones. Nothing is remembered unless you ask.")
_NONE = tr("Nothing yet. Write “Remember that…” in a chat, or choose “Remember this” in a message's menu.")
_SHOWN_AT_FIRST = 30


class MemorySheet(Sheet):
    """It stays open until the memory is stored, so that a refusal loses no text."""

    def __init__(self, parent: QWidget, memory: Memory, state: MemoriesState, project_name: str) -> None:
        super().__init__(parent, tr("Edit the memory") if memory.id else tr("Remember this"))
        self._memory = memory
        self._state = state
        hint = shown(tr("Such as “I am vegetarian.”"))
        self.text = named(
            QPlainTextEdit(memory.text, placeholderText=hint, tabChangesFocus=True),
            tr_context("a remembered fact", "Memory"),
        )
        self._problem = label(role="bad", wrap=True)
        if project_name:
            about = tr("The chats of the project “{project}” will know this. Keep it short.", project=project_name)
        else:
            about = tr("Your chats will know this. Keep it short.")
        done = button(tr("Save") if memory.id else tr("Remember"), self._save, "primary")
        buttons = row(STRETCH, button(tr("Cancel"), self.reject), done)
        self.present([label(about, "muted", wrap=True), grow(self.text), self._problem], buttons, 520, 260)
        self._problem.hide()
        self.text.setFocus()

    def _save(self) -> None:
        def failed(error: Exception) -> None:
            if isValid(self):
                show_text(self._problem, explain(error))

        def saved() -> None:
            if isValid(self):
                self.accept()

        self._state.save(self._memory, well_formed(self.text.toPlainText()), saved, failed)


class MemoryList(QWidget):
    def __init__(self, state: MemoriesState, settings: SettingsState, library: LibraryState) -> None:
        super().__init__()
        self._state = state
        self._settings = settings
        self._library = library
        self._shows_all = False
        self._lines = column(gap=6)
        add = button(tr("Add a memory"), partial(self._edit, None))
        heading = row(grow(label(_HELP, "small", wrap=True)), add, gap=16)
        self.setLayout(column(heading, self._lines, gap=10))
        for signal in (state.changed, library.changed):
            signal.connect(self._show)

    def showEvent(self, _: QShowEvent) -> None:
        self._state.refresh()

    def _edit(self, memory: Memory | None) -> None:
        memory = memory or Memory("")
        MemorySheet(self, memory, self._state, self._state.project_names.get(memory.project, ""))

    def _show_all(self) -> None:
        self._shows_all = True
        self._show()

    def _line(self, memory: Memory) -> QWidget:
        words = column(label(memory.text, wrap=True), gap=1)
        if project := self._state.project_names.get(memory.project):
            words.addWidget(label(tr("Only in the project “{project}”", project=project), "small", wrap=True))
        edit = icon_button("pencil-simple", tr("Edit the memory"), partial(self._edit, memory))
        delete = icon_button("trash", tr("Delete the memory"), partial(self._state.delete, memory))
        return frame(row(grow(words), edit, delete, gap=2, pad=(12, 4, 0, 4)), "thought")

    def _show(self) -> None:
        if (memories := self._state.memories) is None:
            return
        empty(self._lines)
        newest_first = memories[::-1]
        for memory in newest_first if self._shows_all else newest_first[:_SHOWN_AT_FIRST]:
            self._lines.addWidget(self._line(memory))
        if not memories:
            self._lines.addWidget(label(_NONE, "muted", wrap=True))
        elif len(memories) > _SHOWN_AT_FIRST and not self._shows_all:
            text = tr_plural("Show all {count} memory", "Show all {count} memories", len(memories))
            self._lines.addLayout(row(button(text, self._show_all, "quiet"), STRETCH))
        allowed = self._settings.current.memory_destinations
        for destination in dict.fromkeys((*self._library.destinations, *allowed)):
            box = check_box("", destination in allowed, partial(self._allow, destination))
            title = tr("Send memories to {destination}", destination=destination)
            self._lines.addWidget(titled(title, tr("With each chat that a model there answers."), box))

    def _allow(self, destination: str, is_allowed: bool) -> None:
        others = tuple(one for one in self._settings.current.memory_destinations if one != destination)
        self._settings.set(memory_destinations=(*others, destination) if is_allowed else others)
