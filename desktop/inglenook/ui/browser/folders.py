"""Which folders the library covers, and where downloads go."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from inglenook.errors import UserError
from inglenook.tasks import Task
from inglenook.ui.desk import Desk
from inglenook.ui.dialogs import pick_folder, pick_model_file
from inglenook.ui.widgets import Entries


def move_downloads(desk: Desk, parent: QWidget) -> None:
    def move(folder: Path, task: Task) -> str:
        if desk.app.downloads.is_running:
            raise UserError("A download is under way. Pause it, then move the folder.")
        desk.app.loader.unload()
        desk.app.shelves.move(folder, task)
        return f"Models are now kept in {folder}."

    pick_folder(
        parent,
        "Move the download folder",
        lambda folder: desk.long_job(partial(move, folder), desk.settings_changed.emit),
    )


def entries(desk: Desk, parent: QWidget) -> Entries:
    shelves = desk.app.shelves

    def add(folder: Path) -> None:
        desk.jobs.run(desk, lambda _: shelves.add_folder(folder))

    def forget(folder: str) -> None:
        desk.jobs.run(desk, lambda _: shelves.remove_folder(folder))

    return [
        ("Open a model file…", lambda: pick_model_file(parent, desk.open_model_file)),
        ("Add a folder…", lambda: pick_folder(parent, "Add a folder of models", add)),
        ("Stop listing", [(folder, partial(forget, folder)) for folder in desk.settings.folders]),
        ("Move the download folder…", partial(move_downloads, desk, parent)),
    ]
