"""Limits on connections and uploads, so that clients which say or read nothing cannot shut the others out."""

import asyncio
import time

import h11
from starlette.requests import Request
from uvicorn.protocols.http.h11_impl import H11Protocol

from inglenook.base.units import KIB, MIB, size_text
from inglenook.server.failures import Refusal

MAX_CONNECTIONS = 256
MAX_BODY_BYTES = 64 * MIB  # ten photographs, as base64
MAX_UPLOADING_BYTES = 8 * MAX_BODY_BYTES  # of all bodies that are still arriving
SILENCE_S = 20.0  # before a first request's headers are whole, or within its body
# Between requests. It outlasts the clients' own limits, so that none sends a request on a connection as it closes.
IDLE_S = 120
UNREAD_S = 120.0  # that a client may leave its reply unread
_SLOWEST_UPLOAD_BYTES_PER_S = 8 * KIB


class GuardedProtocol(H11Protocol):
    """uvicorn itself times out only a connection that has already had an answer."""

    _request_due: asyncio.TimerHandle | None = None
    _reading_due: asyncio.TimerHandle | None = None
    _heard_at = 0.0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_request(SILENCE_S)
        if len(self.connections) > MAX_CONNECTIONS:
            self._drop_the_quietest()

    def data_received(self, data: bytes) -> None:
        self._heard_at = time.monotonic()
        super().data_received(data)

    def on_response_complete(self) -> None:
        self._expect_request(IDLE_S)
        super().on_response_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._reading_due = self.loop.call_later(UNREAD_S, self.transport.abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._reading_due:
            self._reading_due.cancel()

    def connection_lost(self, exc: Exception | None) -> None:
        for timer in filter(None, (self._request_due, self._reading_due)):
            timer.cancel()
        super().connection_lost(exc)

    @property
    def _has_request(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _expect_request(self, within_s: float) -> None:
        if self._request_due:
            self._request_due.cancel()
        self._heard_at = time.monotonic()
        self._request_due = self.loop.call_later(within_s, self._close_if_idle)

    def _close_if_idle(self) -> None:
        if not self._has_request:
            self.transport.close()

    def _drop_the_quietest(self) -> None:
        """A connection that waits for its answer is never dropped."""
        ours = (one for one in self.connections if isinstance(one, GuardedProtocol))
        unfinished = [one for one in ours if not one._has_request or one.conn.their_state is h11.SEND_BODY]
        quietest = min(unfinished, key=lambda one: one._heard_at)
        self.connections.discard(quietest)
        quietest.transport.abort()


class Uploads:
    """Reads bodies. One that is still arriving takes no place in the queue."""

    def __init__(self) -> None:
        self._held_bytes = 0

    async def read(self, request: Request) -> bytes:
        too_large = Refusal(f"The body is over {size_text(MAX_BODY_BYTES)}, which is the limit. Send less.", status=413)
        if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
            raise too_large
        body = bytearray()
        clock = asyncio.get_running_loop().time
        began = clock()
        try:
            async with asyncio.timeout(SILENCE_S) as limit:
                async for chunk in request.stream():
                    body += chunk
                    self._held_bytes += len(chunk)
                    if len(body) > MAX_BODY_BYTES:
                        raise too_large
                    if self._held_bytes > MAX_UPLOADING_BYTES:
                        raise Refusal("Too many large requests are arriving at once. Try again shortly.", status=429)
                    limit.reschedule(SILENCE_S + min(clock(), began + len(body) / _SLOWEST_UPLOAD_BYTES_PER_S))
        except TimeoutError:
            message = f"The body stopped arriving after {size_text(len(body))}. Send the request again."
            raise Refusal(message, status=408) from None
        finally:
            self._held_bytes -= len(body)
        return bytes(body)
