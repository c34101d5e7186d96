"""Which folders the library covers, and where downloads go."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from inglenook.base.i18n import tr
from inglenook.ui.state.downloads import DownloadsState
from inglenook.ui.state.library import LibraryState
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.widgets.controls import Entries
from inglenook.ui.widgets.dialogs import pick_folder, pick_model_file


class FolderActions:
    def __init__(self, library: LibraryState, downloads: DownloadsState, settings: SettingsState) -> None:
        self._library = library
        self._downloads = downloads
        self._settings = settings

    @property
    def download_folder(self) -> Path:
        return self._library.folder

    def move_downloads(self, parent: QWidget) -> None:
        pick_folder(parent, tr("Move the download folder"), self._downloads.move_folder)

    def entries(self, parent: QWidget) -> Entries:
        library = self._library
        listed = [(folder, partial(library.remove_folder, folder)) for folder in self._settings.current.folders]
        return [
            (tr("Open a model file…"), lambda: pick_model_file(parent, partial(library.open_file, to_chat=False))),
            (tr("Add a folder…"), lambda: pick_folder(parent, tr("Add a folder of models"), library.add_folder)),
            (tr("Stop looking in"), listed),
            (tr("Move the download folder…"), partial(self.move_downloads, parent)),
        ]
