"""Other machines' servers, whose models join the switcher."""

from functools import partial

from PySide6.QtWidgets import QFrame

from inglenook.app.runtime.remotes import USUAL_SERVERS, RemoteModel, Remotes
from inglenook.base.errors import explain
from inglenook.base.i18n import tr, tr_plural
from inglenook.ui.jobs import Jobs
from inglenook.ui.navigation import Navigator
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.widgets.controls import (
    Choice,
    Elided,
    button,
    column,
    empty,
    grow,
    icon_button,
    label,
    line_edit,
    row,
    show_text,
    styled,
)
from inglenook.ui.widgets.theme import PAD

_ABOUT = tr(
    "Use a bigger machine's models here, or a hosted service's: choose its kind, or give the address of anything that "
    "speaks OpenAI's API. A chat with such a model is sent to that server."
)


class RemoteServers(QFrame):
    def __init__(self, remotes: Remotes, settings: SettingsState, jobs: Jobs, navigator: Navigator) -> None:
        super().__init__()
        self._remotes = remotes
        self._settings = settings
        self._jobs = jobs
        self._navigator = navigator
        self._servers = column()
        self.address = line_edit(tr("Server address"), tr("Address, such as 192.168.1.20:11434"))
        self.key = line_edit(tr("Server key"), tr("Key, if it needs one"), secret=True)
        self.state = label(wrap=True)
        for field in (self.address, self.key):
            field.returnPressed.connect(self._connect_typed)
        titles = {at: one.title for at, one in enumerate(USUAL_SERVERS)}
        self.kind = Choice(tr("Kind of server"), {None: tr("Any server"), **titles}, self._fill_in)
        form = row(self.kind, grow(self.address, 3), grow(self.key, 2), button(tr("Connect"), self._connect_typed))
        styled(self, "card").setLayout(
            column(
                label(tr("Connect to a server"), "heading"),
                label(_ABOUT, "muted", wrap=True),
                form,
                self.state,
                self._servers,
                gap=10,
                pad=PAD,
            )
        )
        self._show("")

    def _fill_in(self, at: int | None) -> None:
        if at is None:
            return
        server = USUAL_SERVERS[at]
        self.address.setText(server.address)
        self.key.clear()  # one service's key must not go to another
        if server.is_hosted:
            self.key.setFocus()
        else:
            self.address.setFocus()
            self.address.setSelection(server.address.index("localhost"), len("localhost"))

    def connect_to(self, address: str) -> None:
        self.address.setText(address)
        self.address.setFocus()
        self._connect_typed()

    def _connect_typed(self) -> None:
        self._connect(self.address.text(), self.key.text())

    def _connect(self, address: str, key: str = "") -> None:
        def connected(models: list[RemoteModel]) -> None:
            self.address.clear()
            self.key.clear()
            self._show(
                tr_plural(
                    "Connected. The model switcher now has {count} model of {host}.",
                    "Connected. The model switcher now has {count} models of {host}.",
                    len(models),
                    host=models[0].host,
                )
            )

        show_text(self.state, tr("Connecting…"), "muted")
        failed = lambda error: show_text(self.state, explain(error), "bad")  # noqa: E731
        self._jobs.run(self, partial(self._remotes.connect, address, key), connected, failed=failed, replaces="connect")

    def _disconnect(self, address: str) -> None:
        self._jobs.run(self, lambda _: self._remotes.disconnect(address), lambda _: self._show(""))

    def _show(self, news: str) -> None:
        show_text(self.state, news, "good")
        empty(self._servers)
        for address, ids in self._settings.current.servers.items():
            chat = button(tr("Chat"), partial(self._navigator.chat_wanted.emit, RemoteModel(address, ids[0]).name))
            again = icon_button(
                "arrows-clockwise",
                tr("List the models of {address} again", address=address),
                partial(self._connect, address),
            )
            remove = icon_button(
                "x", tr("Disconnect from {address}", address=address), partial(self._disconnect, address)
            )
            self._servers.addLayout(
                row(
                    grow(Elided(address)),
                    label(tr_plural("{count} model", "{count} models", len(ids)), "small"),
                    chat,
                    again,
                    remove,
                )
            )
