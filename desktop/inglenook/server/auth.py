"""Who may use the API."""

import hmac
from collections.abc import Callable, Collection
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from inglenook.base.i18n import tr
from inglenook.config.network import Network, OfflineError
from inglenook.server import origins
from inglenook.server.failures import Refusal
from inglenook.server.recording import error_response


@dataclass(frozen=True)
class _Gate:
    app: ASGIApp
    check: Callable[[Scope], None]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self.check(scope)
        except Refusal as refusal:
            await error_response(scope, refusal)(scope, receive, send)
        else:
            await self.app(scope, receive, send)


@dataclass(frozen=True)
class Auth:
    key: str
    network: Network
    listed_origins: Callable[[], Collection[str]]
    loopback_only: bool

    def around(self, app: ASGIApp) -> ASGIApp:
        """Only an allowed origin gets as far as CORS. The key is checked after that, since a preflight has none."""
        with_cors = CORSMiddleware(
            _Gate(app, self._check_key),
            allow_origin_regex=".*",
            allow_methods=("*",),
            allow_headers=("*",),
            allow_credentials=True,
            allow_private_network=True,
        )
        return _Gate(with_cors, self._check_caller)

    def _check_caller(self, scope: Scope) -> None:
        try:
            self.network.permit(scope["client"][0])
        except OfflineError:
            raise Refusal(tr("Inglenook is offline, so it answers only its own computer."), status=403) from None
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        # A web page can make its own name lead to 127.0.0.1, but it cannot change the Host that is sent.
        if self.loopback_only and not origins.names_this_computer(host):
            raise Refusal(
                tr("The Host header, {host}, does not name this computer. Use 127.0.0.1.", host=host[:80]), status=403
            )
        origin = headers.get("origin")
        if origin is None or origins.is_allowed(origin, self.listed_origins()):
            return
        if not (self.key and origin == f"http://{host}"):
            message = tr(
                "The page at {origin} may not use this API. If you trust it, allow it on the Server page.",
                origin=origin[:120],
            )
            raise Refusal(message, status=403)

    def _check_key(self, scope: Scope) -> None:
        if not self.key or scope["path"] == "/health":
            return
        headers = Headers(scope=scope)
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        given = (bearer if scheme.lower() == "bearer" else "", headers.get("x-api-key", ""))
        if not any(hmac.compare_digest(one.strip().encode(), self.key.encode()) for one in given):
            message = tr("The API key is missing or wrong. Send it as Authorization: Bearer KEY.")
            raise Refusal(message, status=401, code="invalid_api_key")
