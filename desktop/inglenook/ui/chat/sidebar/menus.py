"""What can be done with chats and projects, as the entries of menus."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtWidgets import QWidget

from inglenook.base.i18n import tr, tr_context
from inglenook.chats.tree import ChatSummary, Project
from inglenook.ui.chat.option_pickers import Pickers
from inglenook.ui.chat.sidebar.project_editor import ProjectEditor
from inglenook.ui.chat.transfer import TransferActions
from inglenook.ui.state.chat_index import ChatIndex
from inglenook.ui.state.library import LibraryState
from inglenook.ui.widgets.controls import SEPARATOR, Action, Entries


class ChatMenus:
    def __init__(self, index: ChatIndex, transfers: TransferActions, library: LibraryState, pickers: Pickers) -> None:
        self._index = index
        self._library = library
        self._pickers = pickers
        self.transfers = transfers

    def edit_project(
        self, parent: QWidget, project: Project, saved: Callable[[Project], object] = lambda _: None
    ) -> None:
        ProjectEditor(parent, project, self._library, self._pickers, lambda new: self._index.save_project(new, saved))

    def moving(self, parent: QWidget, chats: Sequence[ChatSummary]) -> Entries:
        move = partial(self._index.move, [chat.id for chat in chats])
        homes = {chat.project_uid for chat in chats}
        entries = [(one.name, partial(move, one)) for one in self._index.projects if homes != {one.uid}]
        leaving = [(tr("No project"), partial(move, None))] if any(homes) else []
        return [
            *entries,
            SEPARATOR,
            *leaving,
            (tr("New project…"), partial(self.edit_project, parent, Project(), move)),
        ]

    def archiving(self, chats: Sequence[ChatSummary]) -> tuple[str, Action]:
        ids = [chat.id for chat in chats]
        if all(chat.archived for chat in chats):
            return tr("Unarchive"), partial(self._index.mark, ids, archived=False)
        return tr_context("verb", "Archive"), partial(self._index.archive, ids)

    def of_chats(self, parent: QWidget, chats: Sequence[ChatSummary]) -> Entries:
        ids = [chat.id for chat in chats]
        are_pinned = all(chat.pinned for chat in chats)
        return [
            (tr("Unpin") if are_pinned else tr("Pin"), partial(self._index.mark, ids, pinned=not are_pinned)),
            (tr("Move to a project"), self.moving(parent, chats)),
            (tr("Export"), self.transfers.export_entries(parent, ids)),
            SEPARATOR,
            self.archiving(chats),
            (tr("Delete"), partial(self._index.delete, ids)),
        ]

    def of_project(self, parent: QWidget, project: Project) -> Entries:
        ids = [chat.id for chat in self._index.summaries or () if chat.project_uid == project.uid]
        return [
            (tr("Project settings…"), partial(self.edit_project, parent, project)),
            (tr("Export its chats"), self.transfers.export_entries(parent, ids) if ids else ()),
            SEPARATOR,
            (tr("Delete the project"), partial(self._index.delete_project, project)),
        ]
