"""The API as the window's settings describe it."""

import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from inglenook.app.library.service import LibraryService
from inglenook.app.runtime.resolver import Resolver
from inglenook.app.runtime.router import Router
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.app.voice.service import Voice
from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.config.credentials import read_secret, store_secret
from inglenook.config.network import Network
from inglenook.config.settings import SettingsFile
from inglenook.server import ports
from inglenook.server.request_log import RequestLog

if TYPE_CHECKING:
    from inglenook.server.http import HttpServer

_OWN_KEY = "Inglenook's own API"
# Sequences to plan for while the API is off. Each costs a sliding-window or recurrent model another copy of its state.
CHATS_AT_ONCE = 2


class Hosting:
    """Starts and stops the API for the window."""

    def __init__(
        self,
        resolver: Resolver,
        router: Router,
        scheduler: Scheduler,
        library: LibraryService,
        voice: Voice,
        network: Network,
        settings: SettingsFile,
        notify: Callable[[str], None],
    ) -> None:
        self._resolver = resolver
        self._router = router
        self._scheduler = scheduler
        self._library = library
        self._voice = voice
        self._network = network
        self._settings = settings
        self._notify = notify
        self._key = ""
        self.log = RequestLog()
        self._turn = threading.RLock()  # held while it starts or stops
        self._server: HttpServer | None = None
        # Set before the first load, so that a server which starts with the window needs no second one.
        self._plan_sequences(serving=settings.current.server_on)

    @property
    def address(self) -> str:
        """Empty while the API is off."""
        return server.address if (server := self._server) else ""

    @property
    def key(self) -> str:
        """Empty unless other computers may connect."""
        return server.key if (server := self._server) else ""

    @property
    def has_ollama_port(self) -> bool:
        return ports.OLLAMA_PORT in server.ports if (server := self._server) else False

    def can_have_ollama_port(self) -> bool:
        return self.has_ollama_port or ports.is_free(ports.OLLAMA_PORT)

    def _add_ollama_port(self, server: "HttpServer") -> None:
        if ports.OLLAMA_PORT in server.ports:
            return
        with suppress(UserError):
            if ports.is_free(ports.OLLAMA_PORT):
                server.add_port(ports.OLLAMA_PORT)
                return
        self._notify(tr("Another program has Ollama's port, so the API is only at {address}.", address=server.address))

    def _plan_sequences(self, *, serving: bool) -> None:
        self._scheduler.plan_for_sequences(self._settings.current.server_parallel if serving else CHATS_AT_ONCE)

    def _shared_key(self) -> str:
        self._key = self._key or read_secret(_OWN_KEY) or ""
        if not self._key:
            self._key = f"ink-{secrets.token_urlsafe(24)}"
            try:
                store_secret(_OWN_KEY, self._key)
            except UserError as error:
                self._notify(str(error))
        return self._key

    def start(self, task: Task) -> None:
        from inglenook.server.http import HttpServer  # slow to import, and the API is usually off
        from inglenook.server.routes import Api
        from inglenook.server.served import ServedModels

        settings = self._settings.current
        with self._turn:
            task.check()
            self.stop()
            host, key = ("0.0.0.0", self._shared_key()) if settings.server_shared else ("127.0.0.1", "")
            api = Api(
                ServedModels(self._resolver, self._router, self._scheduler, self._library, self._settings, self._voice)
            )
            server = HttpServer(api, self._network, host, settings.server_port, key, log=self.log)
            if settings.server_ollama_port:
                self._add_ollama_port(server)
            self._plan_sequences(serving=True)
            server.start()
            self._server = server

    def stop(self) -> None:
        with self._turn:
            server = self._server
            self._server = None
            if server:
                server.close()
            self._plan_sequences(serving=False)
