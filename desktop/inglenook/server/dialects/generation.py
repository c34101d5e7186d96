"""What a dialect makes of a body that asks for text: requests to the engine, and a writer for their events."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import msgspec

from inglenook.conversation.parts import ToolCallPart
from inglenook.inference.events import Event
from inglenook.inference.request import Request
from inglenook.models.library import LocalModel
from inglenook.server.bodies import Json
from inglenook.server.failures import Failure

EVENT_STREAM = "text/event-stream; charset=utf-8"


class Writer(Protocol):
    """Writes one reply, either whole or as a stream. A tool call goes out at its end, since it may yet fail."""

    media_type: str  # of its stream

    def whole(self, choices: dict[int, list[Event]]) -> Json: ...

    def chunks(self, choice: int, events: Sequence[Event]) -> bytes: ...

    def keep_alive(self) -> bytes:
        """Return what says nothing and still shows that the stream is alive; empty if the dialect has no such thing."""

    def closing(self) -> bytes: ...

    def failure(self, failure: Failure) -> bytes:
        """End a stream that has begun, in place of `closing`."""


@dataclass(frozen=True)
class Generation:
    model: LocalModel
    requests: Sequence[Request]  # one for each choice
    writer: Writer
    stream: bool


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


def call_id(call: ToolCallPart, prefix: str = "call") -> str:
    """Kimi's id holds the tool's name, and its template needs it back."""
    return call.id if call.name in call.id else new_id(prefix)


def one_line_json(value: Json) -> bytes:
    """JSON lets U+0085, U+2028 and U+2029 stand unescaped, but httpx, and so Ollama's client, ends a line at each."""
    encoded = msgspec.json.encode(value)
    for separator in "\x85\u2028\u2029":
        encoded = encoded.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return encoded


def named_event(event: Json) -> bytes:
    """Write a server-sent event that goes by its `type`."""
    return b"event: %s\ndata: %s\n\n" % (event["type"].encode(), one_line_json(event))
