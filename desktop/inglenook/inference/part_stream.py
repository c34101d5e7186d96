"""A reply's parts as a stream of events, and back again."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from inglenook.conversation.parts import Part, ReasoningPart, TextPart, ToolCallPart
from inglenook.inference.events import CallAbandoned, Delta, Event, PartEnd, PartStart, ReasoningDelta, TextDelta


@dataclass(frozen=True)
class CallStart:
    name: str
    id: str = ""


# A call is a `CallStart`, deltas of its arguments, and then the whole `ToolCallPart` or `CallAbandoned`.
Piece = Delta | CallStart | ToolCallPart | CallAbandoned


class PartWriter:
    """Puts a `PartStart` and a `PartEnd` around each run of deltas of one kind."""

    def __init__(self) -> None:
        self._open: type[TextPart | ReasoningPart] | None = None
        self._texts: list[str] = []
        self._in_call = False

    def write(self, pieces: Iterable[Piece]) -> Iterator[Event]:
        for piece in pieces:
            match piece:
                case TextDelta() | ReasoningDelta():
                    yield from self._extend(piece)
                case CallStart(name, call_id):
                    yield from self.close()
                    self._in_call = True
                    yield PartStart(ToolCallPart(name, {}, call_id))
                case ToolCallPart():
                    self._in_call = False
                    yield PartEnd(piece)
                case CallAbandoned():
                    yield from self.close()
                case _:
                    yield piece

    def _extend(self, delta: TextDelta | ReasoningDelta) -> Iterator[Event]:
        kind = TextPart if isinstance(delta, TextDelta) else ReasoningPart
        if kind is not self._open:
            yield from self.close()
            self._open = kind
            yield PartStart(kind(""))
        self._texts.append(delta.text)
        yield delta

    def close(self) -> Iterator[Event]:
        if self._in_call:
            self._in_call = False
            yield CallAbandoned()
        if self._open:
            part = self._open("".join(self._texts))
            self._open = None
            self._texts = []
            yield PartEnd(part)


class PartGatherer:
    """Builds parts from events. One thread feeds it, and any thread may read `parts`."""

    def __init__(self, start: Iterable[Part] = ()) -> None:
        """`start` is an unfinished reply. A first new part of the same kind as its last one extends that one."""
        # Each part as it started, with the deltas that have extended it.
        self._parts: list[tuple[Part, list[str]]] = [(part, []) for part in start]

    def take(self, event: Event) -> None:
        match event:
            case PartStart(TextPart() | ReasoningPart() as part):
                if not (self._parts and type(self._parts[-1][0]) is type(part)):
                    self._parts.append((part, []))
            case TextDelta(text) | ReasoningDelta(text):
                self._parts[-1][1].append(text)
            case PartEnd(ToolCallPart() as call):
                self._parts.append((call, []))

    @property
    def parts(self) -> tuple[Part, ...]:
        return tuple(
            type(part)(part.text + "".join(deltas)) if deltas and isinstance(part, TextPart | ReasoningPart) else part
            for part, deltas in tuple(self._parts)
        )
