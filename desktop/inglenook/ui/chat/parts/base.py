"""What the widgets of all parts share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QUrl, Signal
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QWidget

from inglenook.base.i18n import tr, tr_plural
from inglenook.base.json_files import replacing
from inglenook.base.spreadsheets import Rows, csv_text
from inglenook.conversation.parts import ChangePart, Part, Passage
from inglenook.markup.highlight import file_ending
from inglenook.ui.jobs import Jobs
from inglenook.ui.text.diagrams import diagram_file
from inglenook.ui.text.pictures import Pictures
from inglenook.ui.text.view import TextView
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.dialogs import pick_new_file

# More than this takes too long to lay out, and is read in pages instead.
MAX_DRAWN_CHARACTERS = 100_000


def show_all_text(whole: str) -> str:
    return tr_plural("Show all {count} character", "Show all {count} characters", len(whole))


@dataclass(frozen=True)
class PartContext:
    """What a part's widget needs to know of its message."""

    is_typed: bool  # the user wrote it
    is_live: bool
    is_last: bool  # among the message's parts
    reasoning_s: float
    sources: tuple[Passage, ...] = ()  # those that its citations may name


class TextViews(QObject):
    """Makes the views of a transcript's texts, and saves, runs or opens the code in them on request."""

    made = Signal(object)
    run_wanted = Signal(str)  # Python

    def __init__(self, pictures: Pictures, jobs: Jobs, undo_change: Callable[[ChangePart], None]) -> None:
        super().__init__(jobs)
        self._pictures = pictures
        self.jobs = jobs
        self.undo_change = undo_change

    def make(self, name: str, colour: str) -> TextView:
        view = TextView(name, self._pictures, theme.CHAT_TEXT, colour)
        view.save_wanted.connect(lambda code, language: self._save_code(view, code, language))
        view.picture_wanted.connect(lambda source, language: self._save_picture(view, source, language))
        view.preview_wanted.connect(self._preview)
        view.run_wanted.connect(self.run_wanted)
        self.made.emit(view)
        return view

    def save(self, path: Path, data: bytes | Callable[[], bytes]) -> None:
        """A function gives bytes that are slow to come by."""

        def write(_: object) -> None:
            with replacing(path) as file:
                file.write(data() if callable(data) else data)

        self.jobs.run(self.jobs, write)

    def _save_code(self, parent: QWidget, code: str, language: str) -> None:
        name = f"code{file_ending(language)}"
        pick_new_file(parent, tr("Save code"), name, lambda path: self.save(path, f"{code}\n".encode()))

    def _save_picture(self, parent: QWidget, source: str, language: str) -> None:
        def save(path: Path) -> None:
            self.save(path, partial(diagram_file, source, language, as_svg=path.suffix.lower() == ".svg"))

        pick_new_file(parent, tr("Save the picture, as PNG or SVG"), "diagram.png", save)

    def save_table(self, parent: QWidget, rows: Rows) -> None:
        # Excel takes a file without the mark for one in the system's own encoding.
        data = csv_text(rows).encode("utf-8-sig")
        pick_new_file(parent, tr("Save as CSV"), "table.csv", lambda path: self.save(path, data))

    def _preview(self, page: str) -> None:
        from inglenook.markup.preview import serve_preview

        self.jobs.run(self, lambda _: serve_preview(page), lambda address: QDesktopServices.openUrl(QUrl(address)))


class PartView(QWidget):
    """Shows one part. It is given the same part again, longer, while a reply streams."""

    def __init__(self, part: Part, context: PartContext, text_views: TextViews) -> None:
        super().__init__()
        self.kind = type(part)

    def show_part(self, part: Part, context: PartContext) -> None:
        """A kind of part that never grows has nothing to update."""
