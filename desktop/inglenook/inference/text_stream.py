"""Text that arrives in arbitrary pieces: stop strings, and reasoning told from the answer."""

from collections.abc import Sequence
from dataclasses import dataclass

from inglenook.inference.events import ReasoningDelta, TextDelta


def held_back(text: str, markers: Sequence[str]) -> int:
    """Return where a marker may be starting at the end of `text`, or the length of `text`."""
    start = len(text)
    for marker in markers:
        at = text.find(marker[0], max(0, len(text) - len(marker) + 1), start)
        while at >= 0 and not marker.startswith(text[at:]):
            at = text.find(marker[0], at + 1, start)
        if at >= 0:
            start = at
    return start


class StopStrings:
    def __init__(self, stops: Sequence[str]) -> None:
        self._stops = [stop for stop in stops if stop]
        self._held = ""
        self.found = ""

    @property
    def stopped(self) -> bool:
        return bool(self.found)

    def feed(self, piece: str) -> str:
        if self.stopped:
            return ""
        text = self._held + piece
        # The stop that ends first wins, as it would if the text came a character at a time.
        found = [(at + len(stop), at) for stop in self._stops if (at := text.find(stop)) >= 0]
        if found:
            end, start = min(found)
            self.found = text[start:end]
            self._held = ""
            return text[:start]
        cut = held_back(text, self._stops)
        self._held = text[cut:]
        return text[:cut]

    def flush(self) -> str:
        held = self._held
        self._held = ""
        return held


class LeadingBlankLines:
    """Drops the blank lines that a text starts with. Its first real line keeps its indent, since it may be code."""

    def __init__(self, *, has_started: bool = False) -> None:
        self._has_started = has_started
        self._indent = ""

    def feed(self, piece: str) -> str:
        if self._has_started:
            return piece
        text = piece.lstrip()
        self._indent = (self._indent + piece.removesuffix(text)).rpartition("\n")[2]
        self._has_started = bool(text)
        return self._indent + text if text else ""


@dataclass(frozen=True)
class ReasoningStyle:
    opener: str
    closer: str


THINK = ReasoningStyle("<think>", "</think>")


class Unwrapper:
    """Takes off a pair of tags that encloses the whole text. Anywhere else they are text."""

    def __init__(self, opener: str, closer: str) -> None:
        self._opener = opener
        self._closer = closer
        self._is_wrapped: bool | None = None  # not known at the start
        self._held = ""

    def feed(self, piece: str) -> str:
        text = self._held + piece
        if self._is_wrapped is None:
            if self._opener.startswith(text.lstrip()):
                self._held = text
                return ""
            self._is_wrapped = text.lstrip().startswith(self._opener)
            text = text.lstrip().removeprefix(self._opener) if self._is_wrapped else text
        # The extra character makes a whole closer count as the start of one.
        cut = held_back(text.rstrip(), [f"{self._closer}\0"]) if self._is_wrapped else len(text)
        self._held = text[cut:]
        return text[:cut]

    def flush(self) -> str:
        held = self._held
        self._held = ""
        return "" if self._is_wrapped and held.rstrip() == self._closer else held


class ReasoningSplitter:
    """Reasoning counts only at the start of a reply, so tags that an answer quotes stay in the answer."""

    def __init__(
        self,
        styles: Sequence[ReasoningStyle] = (THINK,),
        preambles: Sequence[str] = (),
        already_open: ReasoningStyle | None = None,
        *,
        trim_start: bool = True,
    ) -> None:
        self._styles = list(styles)
        self._preambles = preambles  # markers that only announce the answer
        self._open = already_open
        self._held = ""
        self._at_start = trim_start

    @property
    def is_reasoning(self) -> bool:
        return self._open is not None

    def feed(self, piece: str) -> list[TextDelta | ReasoningDelta]:
        self._held += piece
        parts: list[TextDelta | ReasoningDelta] = []
        while True:
            if self._at_start and not self._pass_start():
                break
            if not self._open:
                parts.append(TextDelta(self._held))
                self._held = ""
                break
            reasoning, closer, rest = self._held.partition(self._open.closer)
            if not closer:
                cut = len(self._held[: held_back(self._held, [self._open.closer])].rstrip())
                parts.append(ReasoningDelta(self._held[:cut]))
                self._held = self._held[cut:]
                break
            parts.append(ReasoningDelta(reasoning.rstrip()))
            self._held = rest
            self._open = None
            self._styles = []
            self._at_start = True
        return [part for part in parts if part.text]

    def _pass_start(self) -> bool:
        """Drop what comes before the first real character. False until that can be told."""
        while True:
            text = self._held.lstrip()
            openers = {style.opener: style for style in ([self._open] if self._open else self._styles)}
            markers = [*openers, *(() if self._open else self._preambles)]
            if marker := next((marker for marker in markers if text.startswith(marker)), None):
                self._held = text.removeprefix(marker)
                self._open = openers.get(marker)
            elif not text or any(marker.startswith(text) for marker in markers):
                return False
            else:
                # An answer may open with an indented line of code; one space is only the tokenizer's.
                indent = self._held[: -len(text)].rpartition("\n")[2]
                self._held = indent + text if len(indent) > 1 and not self._open else text
                self._at_start = False
                return True

    def flush(self) -> list[TextDelta | ReasoningDelta]:
        held = self._held
        self._held = ""
        return [ReasoningDelta(held) if self._open else TextDelta(held)] if held.strip() else []
