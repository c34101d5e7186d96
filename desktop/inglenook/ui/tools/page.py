"""The Tools page: the user's MCP servers, those of other programs to take over, and the limits of a reply."""

from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from inglenook.app.tools.peers import PeerServer
from inglenook.app.tools.service import OFFLINE_CAVEAT, ServerStatus
from inglenook.base.i18n import tr
from inglenook.tools.registry import with_server
from inglenook.ui.jobs import Jobs
from inglenook.ui.navigation import Navigator, Page
from inglenook.ui.settings.fields import Field
from inglenook.ui.state.notice_actions import NoticeAction
from inglenook.ui.state.notifier import Notifier
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.tools.server_card import ServerCard, spec_label, spec_text
from inglenook.ui.tools.server_form import ServerForm
from inglenook.ui.tools.state import ToolsState
from inglenook.ui.tools.web_sheet import WebSheet
from inglenook.ui.widgets.controls import (
    STRETCH,
    Elided,
    button,
    card,
    column,
    empty,
    frame,
    grow,
    label,
    named,
    row,
    scrolling,
)

_ABOUT = tr(
    "Python, the web and a folder are built in: switch them on with the wrench by the message box. "
    "MCP servers add other programs, and a chat asks you before it runs one of their tools."
)
_NONE_YET = tr("Add one from the command or the JSON in its instructions. Nothing starts until you switch it on.")
_UNDO_S = 10


class ToolsPage(QWidget):
    def __init__(
        self, tools: ToolsState, settings: SettingsState, jobs: Jobs, notifier: Notifier, navigator: Navigator
    ) -> None:
        super().__init__()
        self._tools = tools
        self._service = tools.service
        self._settings = settings
        self._jobs = jobs
        self._notifier = notifier
        self._navigator = navigator
        self.cards: dict[str, ServerCard] = {}
        self._offered: list[PeerServer] = []
        self._servers = column(gap=12)
        self._offers = column(gap=12)
        self._offline = frame(column(label(OFFLINE_CAVEAT, wrap=True), pad=12), "note")
        self._none = card(label(tr("No tool servers yet"), "heading"), label(_NONE_YET, "muted", wrap=True), gap=4)
        self._found = card(label(tr("Found in your other programs"), "heading"), self._offers, gap=12)
        limits = card(label(tr("Limits"), "heading"), Field(settings, "tool_rounds"), Field(settings, "tool_timeout_s"))
        self._provider = label(role="muted", wrap=True)
        change = button(tr("Choose a provider"), lambda: WebSheet(self, tools, self._show_provider))
        web = card(row(label(tr("Web search"), "heading"), STRETCH, change), self._provider, gap=4)
        add = button(tr("Add a server"), partial(self._open_form, None), "primary", "plus")
        head = column(row(label(tr("Tools"), "title"), STRETCH, add), label(_ABOUT, "muted", wrap=True), gap=4)
        content = column(head, self._offline, self._none, self._servers, self._found, web, limits, STRETCH, gap=12)
        self.setLayout(column(scrolling(content, 860)))
        self._found.hide()
        tools.changed.connect(self._refresh)
        settings.changed.connect(self._follow_offline)
        self._offline.setVisible(settings.current.offline)
        self._refresh()

    def showEvent(self, _: QShowEvent) -> None:
        self._tools.wake()
        self._look_for_offers()
        self._show_provider()

    def _show_provider(self) -> None:
        provider = self._tools.web.provider
        self._provider.setText(provider.disclosure if provider else tr("None is chosen, so no chat can use the web."))

    def _follow_offline(self) -> None:
        self._offline.setVisible(self._settings.current.offline)
        if self.isVisible():
            self._tools.wake()

    def _refresh(self) -> None:
        statuses = {status.name: status for status in self._tools.statuses or ()}
        self._none.setVisible(self._tools.statuses is not None and not any(one.spec for one in statuses.values()))
        if statuses.keys() != self.cards.keys() and self.isVisible():
            self._look_for_offers()
        for name in self.cards.keys() - statuses.keys():
            gone = self.cards.pop(name)
            self._servers.removeWidget(gone)
            gone.hide()
            gone.deleteLater()
        for place, (name, status) in enumerate(statuses.items()):
            if name not in self.cards:
                self.cards[name] = self._make_card(status)
                self._servers.insertWidget(place, self.cards[name])
            self.cards[name].show_status(status)

    def _make_card(self, status: ServerStatus) -> ServerCard:
        made = ServerCard(status, self._tools)
        made.edit_wanted.connect(lambda: self._open_form(made.status))
        made.removal_wanted.connect(partial(self._remove, status.name))
        made.chat_wanted.connect(partial(self._use_in_chat, status.name))
        return made

    def _open_form(self, old: ServerStatus | None) -> None:
        ServerForm(self, self._service, self._jobs, self._notifier.tell, old)

    def _use_in_chat(self, name: str) -> None:
        self._tools.choose(with_server(self._tools.choice, name, chosen=True))
        self._navigator.page_wanted.emit(Page.CHAT)

    def _remove(self, name: str) -> None:
        def removed(undo: Callable[[], None]) -> None:
            self._notifier.tell(
                tr("Removed the server “{name}”.", name=name),
                NoticeAction.UNDO,
                partial(self._tools.run, undo),
                _UNDO_S,
            )

        self._jobs.run(self, lambda _: self._service.remove(name), removed)

    def _look_for_offers(self) -> None:
        self._jobs.run(self, lambda _: self._service.offers(), self._show_offers, replaces="offers")

    def _show_offers(self, offers: list[PeerServer]) -> None:
        self._found.setVisible(bool(offers))
        if offers == self._offered and self._offers.count() == len(offers):
            return
        self._offered = offers
        empty(self._offers)
        for offer in offers:
            what = spec_label()
            what.setText(spec_text(offer.shown))
            title = row(Elided(offer.name, "strong"), label(offer.program, "pill"), STRETCH)
            add = named(button(tr("Add"), partial(self._take_over, offer)), tr("Add {name}", name=offer.name))
            self._offers.addLayout(row(grow(column(title, what, gap=2)), add, gap=16))

    def _take_over(self, offer: PeerServer) -> None:
        if offer in self._offered:  # and not a second click on the same button
            self._offered.remove(offer)
            self._tools.run(partial(self._service.add_all, {offer.name: offer.spec}))
