"""Calls that a model did not write in its family's form, but that are plainly calls: in a fence, or badly closed."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from inglenook.conversation.parts import ToolCallPart
from inglenook.inference.events import ArgumentsDelta, TextDelta
from inglenook.inference.part_stream import CallStart, Piece
from inglenook.inference.request import Tool
from inglenook.inference.schemas import fits

_TAGS = ("<tool_call>", "<|tool_call|>", "<function_call>")
_FENCES = ("```json", "```tool_call", "```")
_OPENER = "|".join(map(re.escape, (*_TAGS, *_FENCES)))
_START = re.compile(r"[<`]")
_OPENERS = re.compile(rf"(?:\s*(?:{_OPENER}))*\s*")
_CLOSERS = re.compile(r"(?:\s*(?:</[\w|]+>|```(?!\w)|<\|?(?:tool|function)_call\|?>(?=\s*\Z)))*\s*")
_NAME_KEY = '{"name":"'
_LOOKED_AT = 400  # characters. Whether a text starts as a call is clear by then.


def _finite(text: str) -> float:
    number = float(text)
    if number in (float("inf"), float("-inf")) or number != number:
        raise ValueError(f"{text} is no JSON number")
    return number


ARGUMENTS_DECODER = json.JSONDecoder(strict=False, parse_float=_finite, parse_constant=_finite)


def _agree(one: str, other: str) -> bool:
    return one.startswith(other) or other.startswith(one)


class LooseCalls:
    """Text that starts as a call is held until the reply ends. All of it that is no call is given back."""

    def __init__(self, tools: Sequence[Tool], *, has_started: bool = False) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self._held = ""
        self._has_started = has_started  # some text has been let through

    def _may_be_call(self) -> bool:
        rest = "".join(self._held[:_LOOKED_AT].split())
        for _ in range(2):  # a tag may hold a fence, or a fence a tag
            if any(opener.startswith(rest) for opener in (*_TAGS, *_FENCES)):
                return len(self._held) < _LOOKED_AT
            rest = re.sub(f"^(?:{_OPENER})", "", rest)
        rest = rest.removeprefix("[")
        name = rest[len(_NAME_KEY) :]
        return _agree(rest, _NAME_KEY) and any(_agree(name, f'{known}"') for known in self._tools)

    def _text(self, text: str) -> Iterator[Piece]:
        self._held += text
        passed = ""
        while self._held:
            is_first = not (self._has_started or passed)
            if (is_first or _START.match(self._held)) and self._may_be_call():
                break
            following = _START.search(self._held, 1)
            at = following.start() if following else len(self._held)
            passed += self._held[:at]
            self._held = self._held[at:]
        if passed:
            self._has_started = True
            yield TextDelta(passed)

    def take(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        for piece in pieces:
            if isinstance(piece, TextDelta):
                yield from self._text(piece.text)
            else:
                yield from self.flush(as_text=True)  # a proper call or reasoning follows, so this was a draft
                yield piece

    def _call(self, value: Any) -> ToolCallPart | None:
        match value:
            case {"name": str(name), "arguments": dict(arguments)} | {"name": str(name), "parameters": dict(arguments)}:
                tool = self._tools.get(name)
                # A tool's definition has a name and parameters too, and a description.
                if tool and len(value) == 2 and (not tool.strict or fits(arguments, tool.parameters)):
                    return ToolCallPart(name, arguments)
        return None

    def _calls_in(self, text: str) -> tuple[list[ToolCallPart], str]:
        """Return the calls that a text starts with, and what follows them."""
        calls: list[ToolCallPart] = []
        at = 0
        while opening := _OPENERS.match(text, at):
            try:
                value, end = ARGUMENTS_DECODER.raw_decode(text, opening.end())
            except (ValueError, RecursionError):
                break
            found = list(map(self._call, value if isinstance(value, list) else [value]))
            if not (found and all(found) and (closing := _CLOSERS.match(text, end))):
                break
            calls += filter(None, found)
            at = closing.end()
        return calls, text[at:]

    def flush(self, *, as_text: bool = False) -> Iterator[Piece]:
        held, self._held = self._held, ""
        calls, rest = ([], held) if as_text else self._calls_in(held)
        is_example = self._has_started and rest and not held.startswith(_TAGS)  # in a fence, between two texts
        for call in () if is_example else calls:
            yield from (CallStart(call.name), ArgumentsDelta(json.dumps(call.arguments, ensure_ascii=False)), call)
        if text := held if is_example else rest:
            self._has_started = True
            yield TextDelta(text)
