"""Puts each request into the request list, and answers each failure in the dialect of its route."""

import msgspec
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from inglenook.base.i18n import tr
from inglenook.server.dialects.anthropic import reply as anthropic
from inglenook.server.dialects.ollama import reply as ollama
from inglenook.server.dialects.openai import shapes as openai
from inglenook.server.failures import failure_of
from inglenook.server.request_log import RequestLog, RequestRecord

_HEADERS = {401: {"www-authenticate": "Bearer"}, 408: {"connection": "close"}, 429: {"retry-after": "1"}}


def record_of(scope: Scope) -> RequestRecord:
    record: RequestRecord = scope["inglenook.record"]
    return record


def json_response(value: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(value), status, headers, "application/json")


def is_anthropic_client(scope: Scope) -> bool:
    return "anthropic-version" in Headers(scope=scope)


def error_response(scope: Scope, error: Exception) -> Response:
    failure = failure_of(error)
    record_of(scope).end("failed", failure.message)
    path = scope["path"]
    if path.startswith("/api/"):
        body = ollama.error_body(failure)
    elif path.startswith("/v1/messages"):
        body = anthropic.error_body(failure)
    else:
        body = openai.error_body(failure)
    return json_response(body, failure.status, _HEADERS.get(failure.status))


class Recorder:
    def __init__(self, app: ASGIApp, log: RequestLog) -> None:
        self._app = app
        self._log = log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["inglenook.record"] = record = RequestRecord(scope["method"][:10], scope["path"][:200])
        self._log.add(record)

        async def send_and_note(message: Message) -> None:
            if message["type"] == "http.response.body" and not message.get("more_body"):
                record.end("done")
            await send(message)

        try:
            await self._app(scope, receive, send_and_note)
        finally:
            record.end("stopped", tr("The server stopped."))
