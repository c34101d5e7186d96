"""One generation, between the thread that waits for the engine and the connection that waits for the text."""

import asyncio
import itertools
import threading
from collections import deque

from starlette.types import Receive, Scope, Send

from inglenook.base.errors import Cancelled
from inglenook.inference.events import Event, Failed, Finished, Measured, PartStart
from inglenook.server.dialects.generation import Generation
from inglenook.server.failures import failure_of
from inglenook.server.recording import json_response
from inglenook.server.served import Incoming

# Tokens go out in bunches. Waking this thread for each would take a core from the engine at every step.
_BUNCH_S = 0.05
# Agents give up on a silent stream, and a CPU may read their prompt for minutes.
KEEP_ALIVE_S = 10.0
Bunch = tuple[dict[int, list[Event]], Exception | None, bool]


class Exchange:
    def __init__(self, generation: Generation, incoming: Incoming) -> None:
        self._generation = generation
        self._incoming = incoming
        self._events: deque[tuple[int, Event]] = deque()
        self._loop = asyncio.get_running_loop()
        self._news = asyncio.Event()
        self._wants_each = generation.stream  # until the first text has gone out
        self._ended = False

    def _wake(self) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._news.set)

    def _work(self) -> None:
        incoming = self._incoming

        def hear(event: Event) -> None:
            if isinstance(event, Measured | Finished):
                incoming.record.stats = event.stats
            self._events.append((index, event))
            if self._wants_each:
                self._wake()

        for index, request in enumerate(self._generation.requests):
            try:
                ending = incoming.models.router.ask(self._generation.model, request, hear, incoming.task)
                if ending.reason == "cancelled":
                    raise Cancelled
                hear(ending)
            except Exception as error:
                self._events.append((index, Failed(error)))
                break
        self._ended = True
        self._wake()

    async def _bunch(self, longest_s: float | None) -> Bunch:
        """Return the new events of each choice, any failure, and whether that is all."""
        timer = self._loop.call_later(longest_s, self._news.set) if longest_s else None
        await self._news.wait()
        self._news.clear()
        if timer:
            timer.cancel()
        ended = self._ended
        taken = [self._events.popleft() for _ in range(len(self._events))]
        error = next((event.error for _, event in taken if isinstance(event, Failed)), None)
        grouped = itertools.groupby((pair for pair in taken if not isinstance(pair[1], Failed)), lambda pair: pair[0])
        return {index: [event for _, event in pairs] for index, pairs in grouped}, error, ended or bool(error)

    async def run(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Raise what fails before the answer has begun."""
        threading.Thread(target=self._work, name="request", daemon=True).start()
        bunch = events, error, _ = await self._bunch(None)
        # A stream starts only once the engine has taken the prompt, so that a refusal still gets its status.
        if error and not (self._generation.stream and events):
            raise error
        if self._generation.stream:
            await self._send_stream(send, bunch)
        else:
            await json_response(self._generation.writer.whole(events))(scope, receive, send)

    async def _send_stream(self, send: Send, bunch: Bunch) -> None:
        writer = self._generation.writer
        headers = [(b"content-type", writer.media_type.encode()), (b"cache-control", b"no-cache")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        sent_at = self._loop.time()
        while True:
            events, error, ended = bunch
            body = b"".join(writer.chunks(index, own) for index, own in events.items())
            if error:
                failure = failure_of(error)
                self._incoming.record.end("failed", failure.message)
                body += writer.failure(failure)
            elif ended:
                body += writer.closing()
            elif not body and self._loop.time() - sent_at >= KEEP_ALIVE_S:
                body = writer.keep_alive()
            if body or ended:
                await send({"type": "http.response.body", "body": body, "more_body": not ended})
                sent_at = self._loop.time()
            if ended:
                return
            if any(isinstance(event, PartStart) for own in events.values() for event in own):
                self._wants_each = False
            bunch = await self._bunch(KEEP_ALIVE_S if self._wants_each else _BUNCH_S)
