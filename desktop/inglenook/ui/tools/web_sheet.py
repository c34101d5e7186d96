"""Choosing who gets the model's search queries. The web stays off until the user has done that."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from inglenook.base.errors import explain
from inglenook.base.i18n import tr
from inglenook.tools.web.providers import TITLES, Provider
from inglenook.ui.tools.state import ToolsState
from inglenook.ui.widgets.controls import STRETCH, Choice, button, label, line_edit, row, show_text
from inglenook.ui.widgets.dialogs import Sheet


class WebSheet(Sheet):
    def __init__(self, parent: QWidget, tools: ToolsState, agreed: Callable[[], object]) -> None:
        super().__init__(parent, tr("Search the web"))
        self._tools = tools
        self._agreed = agreed
        current = tools.web.provider
        self.kind = Choice(tr("Search provider"), TITLES, lambda _: self._refresh())
        self.kind.select((current or Provider()).kind)
        self.address = line_edit(tr("Address of the SearXNG server"), "http://localhost:8888")
        self.address.setText(current.searxng_address if current else "")
        self.key = line_edit(tr("Key for Brave Search"), secret=True)
        self._disclosure = label(wrap=True)
        self._problem = label(role="bad", wrap=True)
        agree = button(tr("Save") if current else tr("Switch the web on"), self._agree, "primary")
        content = [label(tr("Search the web"), "heading"), self.kind, self.address, self.key, self._disclosure]
        self.present(
            [*content, self._problem, STRETCH], row(STRETCH, button(tr("Cancel"), self.reject), agree), 460, 270
        )
        self._refresh()

    @property
    def _provider(self) -> Provider:
        return Provider(self.kind.value, self.address.text())

    def _refresh(self) -> None:
        self.address.setVisible(self.kind.value == "searxng")
        self.key.setVisible(self.kind.value == "brave")
        self._disclosure.setText(self._provider.disclosure)
        self._problem.hide()

    def _agree(self) -> None:
        def saved(_: None) -> None:
            self.accept()
            self._agreed()

        provider, key = self._provider, self.key.text()
        self._tools.jobs.run(
            self,
            lambda _: self._tools.web.choose(provider, key),
            saved,
            failed=lambda error: show_text(self._problem, explain(error)),
        )
