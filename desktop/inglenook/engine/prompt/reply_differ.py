"""From a parser's successive readings of a reply to pieces: what each reading adds, and which calls are sound."""

from collections.abc import Sequence
from typing import Any

from inglenook.conversation.parts import ToolCallPart
from inglenook.engine.llama.bridge import Parsed, RawCall
from inglenook.engine.llama.prefix import shared_length
from inglenook.inference.events import ArgumentsDelta, CallAbandoned, ReasoningDelta, TextDelta
from inglenook.inference.loose_calls import ARGUMENTS_DECODER
from inglenook.inference.part_stream import CallStart, Piece
from inglenook.inference.request import Tool
from inglenook.inference.schemas import fits


def _added(sent: str, now: str) -> str:
    """A parser may take back the end of what it gave. That has been sent, so only what is new follows it."""
    if now.startswith(sent):
        return now[len(sent) :]
    return "" if sent.startswith(now) else now[shared_length(sent, now) :]


class ReplyDiffer:
    def __init__(self, tools: Sequence[Tool], start: Parsed = Parsed()) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self._reasoning = start.reasoning
        self._content = start.content
        self._arguments: str | None = None  # of the call that is being written
        self.whole_calls = 0

    def _sound(self, call: RawCall) -> ToolCallPart | None:
        try:
            arguments: Any = ARGUMENTS_DECODER.decode(call.arguments or "{}")
        except (ValueError, RecursionError):
            return None
        tool = self._tools.get(call.name)
        if not (tool and isinstance(arguments, dict)) or (tool.strict and not fits(arguments, tool.parameters)):
            return None
        return ToolCallPart(call.name, arguments, call.id)

    def _texts(self, parsed: Parsed) -> list[Piece]:
        pieces: list[Piece] = []
        if reasoning := _added(self._reasoning, parsed.reasoning):
            self._reasoning = parsed.reasoning
            pieces.append(ReasoningDelta(reasoning))
        if text := _added(self._content, parsed.content):
            self._content = parsed.content
            pieces.append(TextDelta(text))
        return pieces

    def _call(self, call: RawCall, is_over: bool) -> list[Piece]:
        pieces: list[Piece] = []
        if self._arguments is None:
            self._arguments = ""
            pieces.append(CallStart(call.name, call.id))
        # Some families' calls are rebuilt as JSON at each reading, so that one need not extend the last.
        if call.arguments.startswith(self._arguments) and call.arguments != self._arguments:
            pieces.append(ArgumentsDelta(call.arguments[len(self._arguments) :]))
            self._arguments = call.arguments
        if is_over and (whole := self._sound(call)):
            self._arguments = None
            self.whole_calls += 1
            pieces.append(whole)
        return pieces

    def update(self, parsed: Parsed, *, is_last: bool = False) -> list[Piece]:
        """A call is over once another follows it. None goes out after one that is not sound."""
        pieces = self._texts(parsed) if self._arguments is None else []
        for number in range(self.whole_calls, len(parsed.calls)):
            call = parsed.calls[number]
            is_over = is_last or number + 1 < len(parsed.calls)
            if number == self.whole_calls and (is_over or call.name in self._tools):
                pieces += self._call(call, is_over)
        if is_last and self._arguments is not None:
            self._arguments = None
            pieces.append(CallAbandoned())
        return pieces + self._texts(parsed) if is_last else pieces
