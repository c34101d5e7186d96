"""The Server page: our API for other programs, and connections to other servers."""

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from inglenook.base.errors import explain
from inglenook.base.i18n import joined, tr
from inglenook.server.hosting import Hosting
from inglenook.ui.jobs import Jobs
from inglenook.ui.server.connections import RemoteServers
from inglenook.ui.server.requests import RequestList
from inglenook.ui.server.setups import Setups
from inglenook.ui.server.sites import AllowedSites
from inglenook.ui.settings.fields import Field, titled
from inglenook.ui.state.library import LibraryState
from inglenook.ui.state.metrics import MetricsState
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.widgets.controls import (
    STRETCH,
    button,
    card,
    column,
    copy_button,
    frame,
    grow,
    label,
    row,
    scrolling,
    show_text,
    styled,
)

_ABOUT = tr("Editors, agents and scripts can use your models through the APIs of OpenAI, Anthropic and Ollama.")


class ServerPage(QWidget):
    def __init__(
        self,
        hosting: Hosting,
        library: LibraryState,
        metrics: MetricsState,
        settings: SettingsState,
        connections: RemoteServers,
        jobs: Jobs,
    ) -> None:
        super().__init__()
        self._hosting = hosting
        self._settings = settings
        self._jobs = jobs
        self.switch = button(tr("Start serving"), self._toggle, "primary")
        self.state = label(role="muted", wrap=True)
        self.problem = label(role="bad", wrap=True)
        self.address = label(role="strong")
        self._key = titled(
            tr("Key"), tr("Other computers must send it."), copy_button(tr("Copy key"), lambda: hosting.key)
        )
        self._serving = frame(
            column(row(self.address, copy_button(tr("Copy address"), self.address.text), STRETCH), self._key)
        )
        fields = [Field(settings, name) for name in ("server_port", "server_parallel", "server_shared")]
        self.ollama_port = Field(settings, "server_ollama_port")
        self._options = frame(column(*fields, self.ollama_port, gap=10))
        self.setups = Setups(library, settings)
        self.requests = RequestList(hosting.log)
        self.sites = AllowedSites(settings)
        self.connections = connections
        heading = row(
            grow(column(label(tr("Serve models to other programs"), "heading"), self.state, gap=2)), self.switch, gap=16
        )
        cards = column(
            label(tr("Server"), "title"),
            card(heading, self.problem, self._options, self._serving, gap=12),
            self.setups,
            self.requests,
            card(
                label(tr("Agents and web sites"), "heading"),
                Field(settings, "server_saves_prompts"),
                self.sites,
                gap=12,
            ),
            self.connections,
            STRETCH,
            gap=12,
        )
        self.setLayout(column(scrolling(cards, 860)))
        self.problem.hide()
        self.ollama_port.hide()
        metrics.ticked.connect(self._refresh)

    def connect_to(self, address: str) -> None:
        self.connections.connect_to(address)

    def showEvent(self, _: QShowEvent) -> None:
        self._refresh()
        self._jobs.run(self, lambda _: self._hosting.can_have_ollama_port(), self._offer_ollama_port)

    def _offer_ollama_port(self, is_free: bool) -> None:
        """Once it is switched on it stays in sight, so that it can be switched off."""
        self.ollama_port.setVisible(is_free or self._settings.current.server_ollama_port)

    def _toggle(self) -> None:
        def failed(error: Exception) -> None:
            self._settings.set(server_on=bool(self._hosting.address))
            show_text(self.problem, explain(error))
            self._refresh()

        starting = not self._hosting.address
        self.problem.hide()
        self._settings.set(server_on=starting)
        work = self._hosting.start if starting else lambda _: self._hosting.stop()
        self._jobs.run(self, work, lambda _: self._refresh(), failed=failed, replaces="hosting")

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        address = self._hosting.address
        key = self._hosting.key
        styled(self.switch, "" if address else "primary").setText(
            tr("Stop serving") if address else tr("Start serving")
        )
        where = tr("Serving, on Ollama's port too.") if self._hosting.has_ollama_port else tr("Serving.")
        who = tr("Other computers can connect, with the key.") if key else tr("Only this computer can connect.")
        self.state.setText(joined(" ", (where, who)) if address else _ABOUT)
        self._options.setVisible(not address)
        self._serving.setVisible(bool(address))
        self.setups.setVisible(bool(address))
        self.requests.setVisible(bool(address or self._hosting.log.entries))
        self.requests.refresh()
        if address:
            self.address.setText(address)
            self._key.setVisible(bool(key))
            self.setups.show_for(address, key)
