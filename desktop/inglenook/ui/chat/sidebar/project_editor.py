"""A project's name, and what it gives its chats."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QPlainTextEdit, QWidget

from inglenook.base.i18n import shown, tr
from inglenook.base.text import well_formed
from inglenook.chats.tree import Project
from inglenook.ui.chat.option_pickers import Names, Pickers
from inglenook.ui.state.library import LibraryState
from inglenook.ui.widgets.controls import STRETCH, Choice, Item, button, column, grow, label, line_edit, named, row
from inglenook.ui.widgets.dialogs import Sheet

_INSTRUCTIONS_HINT = tr("Such as “We are planning a garden in Oslo. Answer briefly, in metric units.”")


class ProjectEditor(Sheet):
    def __init__(
        self,
        parent: QWidget,
        project: Project,
        library: LibraryState,
        pickers: Pickers,
        save: Callable[[Project], object],
    ) -> None:
        super().__init__(parent, tr("Project settings") if project.name else tr("New project"))
        self._project = project
        self._save = save
        self._picked = {option: getattr(project, option) for option in pickers}
        self.name = line_edit(tr("Name"), tr("Such as “Garden”"))
        self.name.setText(project.name)
        self.instructions = named(
            QPlainTextEdit(project.instructions, placeholderText=shown(_INSTRUCTIONS_HINT), tabChangesFocus=True),
            tr("Instructions"),
        )
        models = {"": tr("Each chat chooses its own"), **library.chat_titles}
        models.setdefault(project.model, tr("{model} (not on this computer)", model=library.title_of(project.model)))
        self.model = Choice(tr("Model"), models, lambda _: None)
        self.model.select(project.model)
        self.model.setMinimumWidth(120)
        buttons = [make(partial(self._get, option), partial(self._set, option)) for option, make in pickers.items()]
        self._done = button(tr("Save") if project.name else tr("Create project"), self._finish, "primary")
        self._done.setDefault(True)
        self.name.textChanged.connect(self._check)
        self._check()
        content: list[Item] = [
            label(tr("A project keeps chats together. Every chat in it gets what you set here."), "muted", wrap=True),
            column(label(tr("Name")), self.name, gap=4),
            grow(column(label(tr("Instructions")), self.instructions, gap=4)),
            column(label(tr("Model")), row(grow(self.model), *buttons), gap=4),
        ]
        self.present(content, row(STRETCH, button(tr("Cancel"), self.reject), self._done), 520, 420)
        self.name.setFocus()

    def _get(self, option: str) -> Names:
        return tuple(self._picked[option])

    def _set(self, option: str, names: Names) -> None:
        self._picked[option] = tuple(names)

    def _check(self) -> None:
        self._done.setEnabled(bool(self.name.text().strip()))

    def _finish(self) -> None:
        name = well_formed(self.name.text())
        instructions = well_formed(self.instructions.toPlainText()).strip()
        self.accept()
        self._save(replace(self._project, name=name, instructions=instructions, model=self.model.value, **self._picked))
