"""The bar above the chat: its title, its model, and the switches for what lies beside it."""

from collections.abc import Callable

from PySide6.QtWidgets import QFrame, QSizePolicy

from inglenook.base.i18n import joined, tr
from inglenook.chats.tree import title_text
from inglenook.ui.chat.model_switcher import ModelSwitcher
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.widgets.controls import (
    Action,
    Elided,
    Entries,
    as_rich,
    grow,
    icon_button,
    label,
    menu_button,
    named,
    row,
    styled,
)


class Header(QFrame):
    def __init__(
        self,
        session: ChatSession,
        switcher: ModelSwitcher,
        *,
        toggle_list: Action,
        find: Action,
        toggle_drawer: Action,
        entries: Callable[[], Entries],
    ) -> None:
        super().__init__()
        self._session = session
        self.title = Elided(role="strong")
        self.title.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.title.setMinimumWidth(50)
        self._temporary = named(
            label(tr("Temporary"), "flag"), tr("Temporary"), tr("This chat is gone when you leave it.")
        )
        self._archived = named(
            label(tr("Archived"), "pill"), tr("Archived"), tr("A new message brings this chat back.")
        )
        self.drawer_button = icon_button("sliders-horizontal", tr("Chat settings"), toggle_drawer, 18)
        self.drawer_button.setCheckable(True)
        left = icon_button("list", tr("Show or hide the list of chats"), toggle_list, 18), grow(self.title)
        tools = icon_button("magnifying-glass", tr("Find in this chat"), find, 18), self.drawer_button
        flags = self._temporary, self._archived
        styled(self, "bar").setLayout(
            row(*left, *flags, 4, switcher, *tools, menu_button(tr("This chat"), entries), gap=4, pad=(10, 9, 10, 9))
        )
        session.changed.connect(self._refresh)
        self._temporary.hide()
        self._archived.hide()
        self._refresh()

    def _refresh(self) -> None:
        chat = self._session.chat
        title = title_text(" ".join(chat.title.split()))
        self.title.setText(joined(" / ", (chat.project.name, title)) if chat.project else title)
        self.title.setToolTip(as_rich(self.title.text()))
        self._temporary.setVisible(self._session.is_temporary)
        self._archived.setVisible(chat.archived)
