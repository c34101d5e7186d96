"""The built-in tools in the list of a chat's tools: one switch each."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from inglenook.base.i18n import tr
from inglenook.tools.definitions import FOLDER, PYTHON, SWITCHES, WEB
from inglenook.tools.registry import servers_in, with_server
from inglenook.ui.tools.state import Selection, ToolsState
from inglenook.ui.tools.web_sheet import WebSheet
from inglenook.ui.widgets.controls import STRETCH, Elided, button, check_box, column, grow, named, row
from inglenook.ui.widgets.dialogs import pick_folder

_ABOUT = {
    PYTHON: tr("Calculates, in a sandbox with no network and only this chat's attachments."),
    WEB: tr("Searches, and reads pages."),
    FOLDER: tr("Reads a folder that you pick, and asks before each change."),
}


class Switches(QWidget):
    def __init__(self, tools: ToolsState, selection: Selection, changed: Callable[[], None]) -> None:
        super().__init__()
        self._tools = tools
        self._selection = selection
        self._changed = changed
        offered = [name for name in SWITCHES if name != FOLDER or selection.is_of_open_chat]
        self._boxes = {name: check_box(SWITCHES[name], False, partial(self._switch, name)) for name in offered}
        self._notes = {name: Elided(role="small") for name in offered}
        self._changers = {
            WEB: named(button(tr("Change"), self._choose_provider, "quiet"), tr("Change the search provider")),
            FOLDER: named(button(tr("Change"), self._choose_folder, "quiet"), tr("Change the folder")),
        }
        lines = column(gap=8)
        for name in offered:
            texts = column(row(self._boxes[name], STRETCH), row(grow(self._notes[name]), pad=(26, 0, 0, 0)), gap=0)
            lines.addLayout(row(grow(texts), *([self._changers[name]] if name in self._changers else [])))
        self.setLayout(lines)

    def _set(self, name: str, on: bool) -> None:
        self._selection.set(with_server(self._selection.get(), name, chosen=on))
        self._changed()

    def _switch(self, name: str, on: bool) -> None:
        if on and name == WEB and not self._tools.web.provider:
            self._choose_provider()
        elif on and name == FOLDER:
            self._choose_folder()
        else:
            self._set(name, on)
        self.refresh()

    def _choose_provider(self) -> None:
        WebSheet(self, self._tools, partial(self._set, WEB, True))

    def _choose_folder(self) -> None:
        def granted(name: str) -> None:
            self._set(FOLDER, True)
            self._tools.use_folder(name)
            self.refresh()

        def picked(path: Path) -> None:
            self._tools.jobs.run(self, lambda _: self._tools.folder_tools.grant(path), granted)

        pick_folder(self, tr("Choose the folder that the model may read"), picked)

    def refresh(self) -> None:
        provider = self._tools.web.provider
        chosen = [name for name in servers_in(self._selection.get()) if name != WEB or provider]
        searches = tr("Searches go to {host}.", host=provider.host) if provider else ""
        details = {WEB: searches, FOLDER: self._tools.folder}
        for name, box in self._boxes.items():
            box.setChecked(name in chosen)
            self._notes[name].setText((name in chosen and details.get(name)) or _ABOUT[name])
            if name in self._changers:
                self._changers[name].setVisible(name in chosen)
