"""The list in which the tools of a chat or a project are ticked."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QCheckBox, QWidget

from inglenook.app.tools.service import OFFLINE_CAVEAT, ServerStatus
from inglenook.base.i18n import dotted, shown, tr, tr_plural
from inglenook.tools.approval import visible
from inglenook.tools.definitions import BUILT_IN, SWITCHES, ToolDefinition
from inglenook.tools.registry import is_chosen, servers_in, with_server, with_tool
from inglenook.ui.navigation import Navigator, Page
from inglenook.ui.tools.offers_sheet import OffersSheet
from inglenook.ui.tools.state import STATE_TEXTS, Selection, ToolsState
from inglenook.ui.tools.switches import Switches
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import (
    STRETCH,
    Elided,
    button,
    check_box,
    column,
    empty,
    frame,
    grow,
    icon_button,
    label,
    named,
    row,
    scrolling,
    show_text,
)
from inglenook.ui.widgets.dialogs import Sheet


class _ServerChoice(QWidget):
    def __init__(
        self, status: ServerStatus, tools: ToolsState, selection: Selection, changed: Callable[[], None]
    ) -> None:
        super().__init__()
        self.status = status
        self._tools = tools
        self._selection = selection
        self._changed = changed
        self._boxes: list[tuple[ToolDefinition, QCheckBox]] = []
        self.box = check_box(
            tr("Search my documents") if status.name == BUILT_IN else status.name, False, self._choose_all
        )
        self._offers = icon_button(
            "books", tr("Prompts and resources of {server}", server=status.name), self._show_offers
        )
        self._facts = label(role="small")
        self._list = column(gap=6, pad=(26, 2, 0, 6))
        self._unfolded = frame(self._list)
        self._fold = icon_button(
            "caret-right", tr("Choose among the tools of {name}", name=status.name), self._toggle, 14
        )
        self.setLayout(column(row(self.box, STRETCH, self._facts, self._offers, self._fold), self._unfolded, gap=2))
        self._unfolded.hide()

    def _show_offers(self) -> None:
        OffersSheet(self, self.status.name, self._tools, self.window().close)

    def _choose_all(self, chosen: bool) -> None:
        self._selection.set(with_server(self._selection.get(), self.status.name, chosen=chosen))
        self._changed()

    def _choose_one(self, tool: ToolDefinition, chosen: bool) -> None:
        self._selection.set(with_tool(self._selection.get(), tool, self.status.tools, chosen=chosen))
        self._changed()

    def _toggle(self) -> None:
        self._unfolded.setVisible(self._unfolded.isHidden())
        theme.set_icon(self._fold, "caret-right" if self._unfolded.isHidden() else "caret-down", size=14)
        self.refresh(self.status)

    def _list_tools(self) -> None:
        empty(self._list)
        self._boxes = []
        for tool in self.status.tools:
            box = check_box(visible(tool.name[:48]), False, partial(self._choose_one, tool))
            about = " ".join(shown(tool.description)[:300].split())
            self._list.addLayout(row(named(box, tool.name, about), grow(Elided(about, "small"))))
            self._boxes.append((tool, box))

    def refresh(self, status: ServerStatus) -> None:
        self.status = status
        choice = self._selection.get()
        if not self._unfolded.isHidden() and status.tools != tuple(tool for tool, _ in self._boxes):
            self._list_tools()
        for tool, box in self._boxes:
            box.setChecked(is_chosen(choice, tool))
        self.box.setChecked(status.name in servers_in(choice))
        self._fold.setVisible(bool(status.tools))
        self._offers.setVisible(status.has_offers and self._selection.is_of_open_chat)
        chosen = tuple(tool for tool in status.tools if is_chosen(choice, tool))
        if status.state != "running":
            self._facts.setText(STATE_TEXTS[status.state])
        elif 0 < len(chosen) < len(status.tools):
            share = tr_plural(
                "{chosen} of {count} tool", "{chosen} of {count} tools", len(status.tools), chosen=len(chosen)
            )
            self._facts.setText(dotted(share, self._tools.cost_text(chosen)))
        else:
            self._facts.setText(self._tools.summary(status.tools))


class ChoiceSheet(Sheet):
    """A tick counts at once. A chosen server that has gone is listed too, so that it can be unticked."""

    def __init__(self, parent: QWidget, tools: ToolsState, selection: Selection, navigator: Navigator) -> None:
        super().__init__(parent, tr("Tools in this chat"))
        self._tools = tools
        self._selection = selection
        self._navigator = navigator
        self._rows: dict[str, _ServerChoice] = {}
        self._list = column(gap=6)
        self._note = label(role="muted", wrap=True)
        self._total = label(role="small", wrap=True)
        done = button(tr("Done"), self.accept, "primary")
        done.setDefault(True)
        buttons = row(button(tr("Manage servers"), self._manage), STRETCH, done)
        self._switches = Switches(tools, selection, self._refresh)
        listed = scrolling(column(self._switches, self._list, self._note, STRETCH), pad=0)
        tools.changed.connect(self._refresh)
        self._refresh()
        tools.wake()
        self.present([label(tr("Tools in this chat"), "heading"), grow(listed), self._total], buttons, 540, 420)

    def _manage(self) -> None:
        self.accept()
        self._navigator.page_wanted.emit(Page.TOOLS)

    def _refresh(self) -> None:
        tools = self._tools
        self._switches.refresh()
        if tools.statuses is None:
            self._note.setText(tr("Looking…"))
            return
        statuses = {status.name: status for status in tools.statuses if status.state != "off"}
        for name in (*self._rows, *servers_in(self._selection.get())):
            if name not in SWITCHES:
                statuses.setdefault(name, ServerStatus(name, None, "off"))
        for name, status in statuses.items():
            if name not in self._rows:
                self._rows[name] = _ServerChoice(status, tools, self._selection, self._refresh)
                self._list.addWidget(self._rows[name])
            self._rows[name].refresh(status)
        caveat = OFFLINE_CAVEAT if tools.service.is_offline else ""
        show_text(self._note, caveat)
        every = [tool for status in statuses.values() for tool in status.tools]
        every += (tool for name in SWITCHES for tool in tools.service.built_in_tools(name))
        tokens = tools.tokens_of(tool for tool in every if is_chosen(self._selection.get(), tool))
        total = tr_plural(
            "They take about {count} token of the context. Small models choose better among few.",
            "They take about {count} tokens of the context. Small models choose better among few.",
            tokens,
        )
        self._total.setText(total if tokens else "")
