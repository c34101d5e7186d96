"""What a tool leaves behind: files to save, and changes to undo."""

from functools import partial

from PySide6.QtWidgets import QWidget

from inglenook.base.errors import explain
from inglenook.base.i18n import dotted, tr
from inglenook.base.units import size_text
from inglenook.conversation.parts import ChangePart, OutputFilePart, ToolFile, fenced
from inglenook.tools.approval import visible
from inglenook.ui.chat.parts.base import TextViews
from inglenook.ui.text.view import TextView
from inglenook.ui.widgets.controls import STRETCH, Elided, button, column, frame, label, named, row, show_text
from inglenook.ui.widgets.dialogs import pick_new_file, show_long_text


def as_code_block(code: str, language: str) -> str:
    return fenced(visible(code.expandtabs(4))).replace("\n", f"{language}\n", 1)


def code_view(text_views: TextViews, name: str, code: str, language: str) -> TextView:
    view = text_views.make(name, "text")
    view.show_markdown(as_code_block(code, language))
    return view


def _saver(file: OutputFilePart, text_views: TextViews) -> QWidget:
    def choose() -> None:
        pick_new_file(line, tr("Save the file"), file.name, lambda path: text_views.save(path, lambda: file.data))

    name = visible(file.name)
    save = button(dotted(name, size_text(file.size_bytes)), choose, "", "download-simple")
    line = frame(row(named(save, tr("Save {name}", name=name), tr("Save the file")), STRETCH))
    return line


def _undoer(change: ChangePart, text_views: TextViews) -> QWidget:
    def undone(_: None) -> None:
        title.setText(tr("The change to {name} is undone", name=name))
        undo.hide()

    def ask() -> None:
        failed = lambda error: show_text(problem, explain(error))  # noqa: E731
        text_views.jobs.run(line, lambda _: text_views.undo_change(change), undone, failed=failed)

    name = visible(change.name)
    title = Elided(tr("Created {name}", name=name) if change.is_new else tr("Changed {name}", name=name))
    undo = named(button(tr("Undo"), ask, "quiet"), tr("Undo the change to {name}", name=name))
    show = button(tr("Show the change"), partial(show_long_text, title, name, change.diff), "quiet")
    problem = label(role="bad", wrap=True)
    problem.hide()
    line = frame(column(row(title, STRETCH, show, undo, gap=2), problem, gap=2, pad=(12, 4, 6, 4)), "chip")
    return line


def file_view(file: ToolFile, text_views: TextViews) -> QWidget:
    return _saver(file, text_views) if isinstance(file, OutputFilePart) else _undoer(file, text_views)
