"""A reply on the terminal: its text on stdout, and its reasoning, sources, calls and notices on stderr."""

import sys

from inglenook.base.i18n import tr_plural
from inglenook.cli.console import ProgressLine, for_terminal, notice, say
from inglenook.conversation.citations import given_passages
from inglenook.conversation.message import Message
from inglenook.conversation.parts import NoticePart, Part, SourcesPart, TextPart, ToolCallPart, ToolResultPart
from inglenook.conversation.sources import closing_lines, source_lines, summary_of
from inglenook.inference.events import Event, ReasoningDelta, TextDelta
from inglenook.tools.approval import arguments_text

_SHOWN_CHARACTERS = 300


def _one_line(text: str) -> str:
    line = " ".join(text[: 2 * _SHOWN_CHARACTERS].split())
    return line if len(line) <= _SHOWN_CHARACTERS else f"{line[:_SHOWN_CHARACTERS]}…"


class ReplyPrinter:
    """A terminal gets the text as it comes, and any corrections after it. A program gets it once it is checked."""

    def __init__(self, progress: ProgressLine, *, prints_text: bool, has_sources: bool) -> None:
        self._has_sources = has_sources
        self._printed_characters = 0
        self._progress = progress
        self._prints_text = prints_text
        self._is_in_text = False
        self._is_in_reasoning = False
        self._follows_text = False  # of an earlier round

    @property
    def _holds_text(self) -> bool:
        return self._has_sources and not sys.stdout.isatty()

    def hear(self, event: Event) -> None:
        if not (self._prints_text and isinstance(event, TextDelta | ReasoningDelta)):
            return
        self._progress.clear()
        self._is_in_reasoning = isinstance(event, ReasoningDelta)
        if self._is_in_reasoning:
            print(for_terminal(event.text), end="", file=sys.stderr, flush=True)
        elif event.text and not self._holds_text:
            self._printed_characters += len(event.text)
            say("\n" + event.text if self._follows_text else event.text, end="")
            self._is_in_text = True
            self._follows_text = False

    def end_line(self) -> None:
        if self._is_in_text:
            say("")
            self._follows_text = True
        elif self._is_in_reasoning:
            print(file=sys.stderr)
        self._is_in_text = self._is_in_reasoning = False

    def end(self, message: Message) -> None:
        """Print the text that was held back, even of a reply that failed or was stopped, and what its check found."""
        self.end_line()
        self._progress.clear()
        printed = self._printed_characters
        for part in message.parts if self._prints_text and self._holds_text else ():
            if isinstance(part, TextPart) and part.text:
                if printed <= 0:
                    say("\n" + part.text if self._follows_text else part.text)
                    self._follows_text = True
                printed -= len(part.check.written or part.text if part.check else part.text)
        if lines := closing_lines(message):
            notice("\n".join(lines))

    def hear_part(self, part: Part) -> None:
        self.end_line()
        self._has_sources |= bool(given_passages([part]))
        match part:
            case NoticePart(text):
                notice(text)
            case SourcesPart() if summary_of(part):
                notice("\n".join(source_lines(part)))
            case ToolCallPart(name, arguments):
                notice(_one_line(f"Tool call: {name} {arguments_text(arguments, indent=None)}"))
            case ToolResultPart(text, status="failed" | "stopped"):
                notice(f"  Failed: {_one_line(text)}")
            case ToolResultPart(text, status="done", uncut_characters=uncut):
                cut = ", cut to fit the context" if uncut else ""
                length = tr_plural("{count} character", "{count} characters", uncut or len(text))
                notice(f"  Result: {length}{cut}")
