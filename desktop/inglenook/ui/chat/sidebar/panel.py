"""Every chat and project, and the search over them."""

from dataclasses import replace
from datetime import date
from functools import partial

from PySide6.QtCore import QEvent, QObject, QPoint, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QFrame, QWidget

from inglenook.base.i18n import tr, tr_plural
from inglenook.chats.store import ChatMatch
from inglenook.chats.tree import ChatSummary, Project
from inglenook.ui.chat.sidebar.lines import ARCHIVE, Line, chat_lines, folder_of, hit_lines
from inglenook.ui.chat.sidebar.menus import ChatMenus
from inglenook.ui.chat.sidebar.view import ChatLines
from inglenook.ui.state.chat_index import ChatIndex
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.widgets.controls import (
    Elided,
    Entries,
    after_a_pause,
    button,
    column,
    frame,
    grow,
    icon_button,
    line_edit,
    menu_button,
    row,
    show_menu,
    styled,
)
from inglenook.ui.widgets.dialogs import ask_text


class ChatList(QFrame):
    picked = Signal()

    def __init__(self, index: ChatIndex, session: ChatSession, menus: ChatMenus) -> None:
        super().__init__()
        self._index = index
        self._session = session
        self._menus = menus
        self._open_folders: set[str] = set()
        self._revealed: tuple[int, str] | None = None  # the chat whose folder was last opened for it
        self.search = line_edit(tr("Search chats"))
        # Qt looks through the icon themes for this button, which would delay the window's start.
        self.search.textChanged.connect(lambda: self.search.setClearButtonEnabled(True))
        self.list = ChatLines()
        ghost = icon_button(
            "ghost", tr("New temporary chat, which is never saved"), partial(self.new, temporary=True), 18
        )
        top = row(grow(button(tr("New chat"), self.new, "", "plus")), ghost, gap=4)
        transfers = menu_button(tr("Import and export"), lambda: menus.transfers.entries(self))
        finding = row(grow(self.search), icon_button("folder-plus", tr("New project"), self.new_project, 18), gap=4)
        top.addWidget(transfers)
        self._count = Elided(role="small")
        self._several = frame(row(grow(self._count), *self._buttons_for_several(), gap=2, pad=(9, 2, 0, 4)))
        self._several.hide()
        styled(self, "list").setLayout(column(top, finding, grow(self.list), self._several, gap=6, pad=(10, 10, 8, 4)))
        searching = after_a_pause(self, 80, self._show)
        self.search.textChanged.connect(lambda _: searching.start())
        self.search.installEventFilter(self)
        self.list.chosen.connect(self._choose)
        self.list.plus_clicked.connect(lambda line: self.new(project=index.project(line.folder)))
        self.list.renamed.connect(self._renamed)
        self.list.dropped.connect(self._move_selected)
        self.list.delete_wanted.connect(self._delete_selected)
        self.list.selection_changed.connect(self._show_count)
        self.list.left.connect(self._settle_highlight)
        self.list.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.list.customContextMenuRequested.connect(self._menu_at)
        index.changed.connect(self._show)
        session.opened.connect(self._follow_open_chat)
        QTimer.singleShot(0, self, menus.transfers.offer_local_chats)

    def _buttons_for_several(self) -> list[QWidget]:
        def show_projects() -> None:
            show_menu(move, move.rect().topLeft(), self._menus.moving(self, self._selected))

        move = icon_button("folder", tr("Move the selected chats to a project"), show_projects)
        archive = icon_button(
            "archive", tr("Archive or unarchive the selected chats"), lambda: self._menus.archiving(self._selected)[1]()
        )
        return [move, archive, icon_button("trash", tr("Delete the selected chats"), self._delete_selected)]

    @property
    def summaries(self) -> list[ChatSummary] | None:
        return self._index.summaries

    @property
    def _selected(self) -> list[ChatSummary]:
        ids = {line.chat_id for line in self.list.selected}
        return [chat for chat in self.summaries or () if chat.id in ids]

    def new(self, *, temporary: bool = False, project: Project | None = None) -> None:
        self.search.clear()
        self._session.new(temporary=temporary, project=project)
        self.picked.emit()

    def new_project(self) -> None:
        self._menus.edit_project(self, Project(), lambda project: self.new(project=project))

    def _show(self) -> None:
        def show_hits(hits: list[ChatMatch]) -> None:
            if self.search.text().strip():
                self.list.show_lines(hit_lines(hits), tr("No chat has those words."))

        if text := self.search.text().strip():
            self._index.search(text, show_hits)
            return
        self._reveal_open_chat()
        lines = chat_lines(
            self.summaries or (),
            self._index.projects,
            open_folders=self._open_folders,
            marks=self._index.marks,
            today=date.today(),
        )
        self.list.show_lines(lines, tr("Your chats will be listed here."))
        if not (self.list.hasFocus() or self.list.is_renaming or QApplication.activePopupWidget()):
            self._settle_highlight()

    def _reveal_open_chat(self) -> bool:
        """Its folder opens once, so that the user can close it again. True if it has opened now."""
        chat = self._index.summary(self._session.chat.id)
        if not chat or self._revealed == (chat.id, folder := folder_of(chat)):
            return False
        self._revealed = chat.id, folder
        is_closed = bool(folder) and folder not in self._open_folders
        self._open_folders.add(folder)
        return is_closed

    def _follow_open_chat(self) -> None:
        if not self.search.text().strip():
            if self._reveal_open_chat():
                self._show()
            self.list.select((self._session.chat.id, None))

    def _settle_highlight(self) -> None:
        """Once the keyboard is elsewhere, a single highlight means the open chat."""
        if len(self.list.selected) < 2 and not self.search.text().strip():
            self.list.select((self._session.chat.id, None))

    def _show_count(self) -> None:
        count = len({line.chat_id for line in self.list.selected} - {0})
        self._count.setText(tr_plural("{count} chat selected", "{count} chats selected", count))
        self._several.setVisible(count > 1)

    def _choose(self, line: Line) -> None:
        if line.kind == "folder":
            self._open_folders ^= {line.folder}
            self._show()
        else:
            self._session.open(line.chat_id, line.message_id)
            self.picked.emit()

    def focus_search(self) -> None:
        self.search.setFocus()
        self.search.selectAll()

    def step(self, by: int) -> None:
        """Open the next chat that the list shows."""
        if ids := list(dict.fromkeys(line.chat_id for line in self.list.rows)):
            at = ids.index(self._session.chat.id) + by if self._session.chat.id in ids else 0
            self._session.open(ids[at % len(ids)])

    def rename(self) -> None:
        """Rename what is highlighted."""
        if self.isVisible() and self.list.current:
            self.list.rename_current()
        else:
            self.rename_open_chat()

    def rename_open_chat(self) -> None:
        if not (chat := self._index.summary(self._session.chat.id)):
            return
        self.list.select((chat.id, None))
        if self.isVisible() and self.list.current:
            self.list.rename_current()
        else:
            ask_text(self, tr("Rename the chat"), chat.title, partial(self._index.rename, chat.id))

    def _renamed(self, line: Line, title: str) -> None:
        if line.kind == "chat":
            self._index.rename(line.chat_id, title)
        elif project := self._index.project(line.folder):
            self._index.save_project(replace(project, name=title), lambda _: None)

    def _current_project(self) -> Project | None:
        line = self.list.current
        return self._index.project(line.folder) if line and line.kind == "folder" and line.folder != ARCHIVE else None

    def _move_selected(self, project_uid: str) -> None:
        ids = [chat.id for chat in self._selected if chat.project_uid != project_uid]
        if ids and (project := self._index.project(project_uid)):
            self._index.move(ids, project)

    def _delete_selected(self) -> None:
        if chats := self._selected:
            self._index.delete([chat.id for chat in chats])
        elif project := self._current_project():
            self._index.delete_project(project)

    def open_chat_entries(self) -> Entries:
        chat = self._session.chat
        project = (
            [(tr("Project settings…"), partial(self._menus.edit_project, self, chat.project))] if chat.project else []
        )
        if summary := self._index.summary(chat.id):
            return [(tr("Rename"), self.rename_open_chat), *project, *self._menus.of_chats(self, [summary])]
        export = self._menus.transfers.export_entries(self, [chat.id]) if chat.id else ()
        return [(tr("New chat"), self.new), *project, (tr("Export"), export)]

    def _menu_at(self, place: QPoint) -> None:
        renaming = [(tr("Rename"), self.list.rename_current)] if len(self.list.selected) == 1 else []
        entries: Entries = [(tr("New chat"), self.new), (tr("New project…"), self.new_project)]
        if chats := self._selected:
            entries = [*renaming, *self._menus.of_chats(self, chats)]
        elif self.list.selected and (project := self._current_project()):
            new = (tr("New chat in this project"), partial(self.new, project=project))
            entries = [new, *renaming, *self._menus.of_project(self, project)]
        show_menu(self.list, place, entries)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not (isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress):
            return False
        first = next((line for line in self.list.lines if line.kind != "heading"), None)
        if first and event.key() == Qt.Key.Key_Down:
            self.list.select((self.list.current or first).key)
            self.list.setFocus()
        elif first and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._choose(first)
        else:
            return False
        return True
