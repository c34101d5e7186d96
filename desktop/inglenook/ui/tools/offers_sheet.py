"""A server's prompts and resources. Choosing one puts it into the message that is being written."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QWidget

from inglenook.base.errors import explain
from inglenook.base.i18n import tr, tr_context
from inglenook.conversation.parts import Attachment
from inglenook.tools.approval import visible
from inglenook.tools.forms import Values
from inglenook.tools.offers import Offer
from inglenook.ui.tools.state import ToolsState
from inglenook.ui.widgets.controls import (
    STRETCH,
    Elided,
    button,
    column,
    empty,
    grow,
    label,
    line_edit,
    named,
    row,
    scrolling,
    show_text,
)
from inglenook.ui.widgets.dialogs import Sheet
from inglenook.ui.widgets.forms import Fields

_SHOWN = 60


class OffersSheet(Sheet):
    def __init__(self, parent: QWidget, server: str, tools: ToolsState, taken: Callable[[], object]) -> None:
        title = tr("Prompts and resources of {server}", server=server)
        super().__init__(parent, title)
        self._server = server
        self._tools = tools
        self._taken = taken
        self._offers: list[Offer] = []
        self._list = column(gap=10)
        self._state = label(tr("Looking…"), "muted", wrap=True)
        self._filter = line_edit(tr("Search them"))
        self._filter.textChanged.connect(self._draw)
        self._filter.hide()
        content = [
            Elided(title, "heading"),
            self._filter,
            self._state,
            grow(scrolling(column(self._list, STRETCH), pad=0)),
        ]
        self.present(content, row(STRETCH, button(tr("Close"), self.reject)), 520, 380)
        tools.jobs.run(self, partial(tools.service.offers_of, server), self._show, failed=self._fail)

    def _fail(self, error: Exception) -> None:
        show_text(self._state, explain(error), "bad")

    def _show(self, offers: list[Offer]) -> None:
        self._offers = offers
        self._filter.setVisible(len(offers) > 8)
        self._draw()

    def _draw(self) -> None:
        wanted = self._filter.text().casefold()
        found = [one for one in self._offers if wanted in f"{one.title} {one.uri}".casefold()]
        more = tr("There are more. Search to find them.") if found[_SHOWN:] else ""
        show_text(self._state, more if found else tr("There are none."), "muted")
        empty(self._list)
        for offer in found[:_SHOWN]:
            title = visible(offer.title[:100])
            about = Elided(" ".join((offer.description or offer.uri)[:300].split()), "small")
            choose = button(tr("Attach") if offer.uri else tr("Use"), partial(self._choose, offer))
            named(choose, tr("Attach {name}", name=title) if offer.uri else tr("Use {name}", name=title))
            self._list.addLayout(row(grow(column(Elided(title, "strong"), about, gap=0)), choose))

    def _choose(self, offer: Offer) -> None:
        if not offer.fields:
            self._take(offer, {})
            return

        def go_on() -> None:
            if (values := fields.values()) is not None:
                sheet.accept()
                self._take(offer, values)

        sheet = Sheet(self, visible(offer.title[:100]))
        fields = Fields(offer.fields)
        go = button(tr_context("to the next step", "Continue"), go_on, "primary")
        go.setDefault(True)
        sheet.present([fields], row(STRETCH, button(tr("Cancel"), sheet.reject), go))

    def _take(self, offer: Offer, values: Values) -> None:
        def arrived(taken: tuple[str, list[Attachment]]) -> None:
            self._tools.add_to_draft(*taken)
            self.accept()
            self._taken()

        show_text(self._state, tr("Fetching…"), "muted")
        work = partial(self._tools.service.take, self._server, offer, values)
        self._tools.jobs.run(self, work, arrived, failed=self._fail, replaces="take")
