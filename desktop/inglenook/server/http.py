"""The API on a port, in a thread of this process, so that it shares the engine."""

import asyncio
import socket
import sys
import threading
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor

import uvicorn

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.config.credentials import clean_secret
from inglenook.config.network import Network, is_loopback
from inglenook.server import ports
from inglenook.server.auth import Auth
from inglenook.server.connections import IDLE_S, MAX_CONNECTIONS, GuardedProtocol
from inglenook.server.recording import Recorder
from inglenook.server.request_log import RequestLog
from inglenook.server.routes import MAX_REQUESTS, Api

_ACCEPTED_AT_ONCE = 32


def _shown_host(host: str) -> str:
    if host in ("0.0.0.0", "::"):
        return socket.gethostname()
    return f"[{host}]" if ":" in host else host


def _allow_enough_files() -> None:
    """macOS starts a program with 256, which the connections alone could use up."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 4 * MAX_CONNECTIONS
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))


class _Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        # Every admitted request may wait in a thread for its model, and the list of models must still be served.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(MAX_REQUESTS + 8, "api"))
        await super().startup(sockets)
        # asyncio has one figure for the system's queue and for how many it accepts before any can be dropped.
        for listener in sockets or ():
            listener.listen(socket.SOMAXCONN)


class HttpServer:
    """It holds the port from the start, so that a port in use is found before a model is fetched."""

    def __init__(
        self,
        api: Api,
        network: Network,
        host: str,
        port: int,
        key: str,
        origins: Collection[str] = (),
        log: RequestLog | None = None,
    ) -> None:
        """`origins` are sites that may use it, besides those in the settings."""
        self._api = api
        self._host = host
        self.key = clean_secret(key)
        self.log = log or RequestLog()
        if not (is_loopback(host) or self.key):
            raise UserError(
                tr("Other computers can reach {host}, so a key is required. Give one with --api-key.", host=host)
            )
        network.permit(host)
        self._auth = Auth(self.key, network, lambda: (*origins, *api.listed_origins), loopback_only=is_loopback(host))
        self._sockets = [ports.listen(host, port)]
        self.ports: list[int] = [self._sockets[0].getsockname()[1]]
        self.address = f"http://{_shown_host(host)}:{self.ports[0]}/v1"
        self._running: tuple[uvicorn.Server, threading.Thread] | None = None

    def add_port(self, port: int) -> None:
        """Call it before `start`."""
        self._sockets.append(ports.listen(self._host, port))
        self.ports.append(port)

    def start(self) -> None:
        _allow_enough_files()
        config = uvicorn.Config(
            Recorder(self._auth.around(self._api.application()), self.log),
            http=GuardedProtocol,
            loop="asyncio",
            ws="none",
            lifespan="off",
            backlog=_ACCEPTED_AT_ONCE,
            log_config=None,
            log_level="error",  # it warns of every connection that speaks no HTTP
            access_log=False,
            proxy_headers=False,
            timeout_keep_alive=IDLE_S,
            timeout_graceful_shutdown=2,
        )
        server = _Server(config)
        thread = threading.Thread(target=server.run, args=(self._sockets,), name="api", daemon=True)
        self._running = server, thread
        thread.start()

    def close(self) -> None:
        if self._running:
            server, thread = self._running
            server.should_exit = True
            for task in tuple(self._api.tasks):
                task.cancel()
            thread.join()
        for listener in self._sockets:
            listener.close()
