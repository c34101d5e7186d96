"""Markdown parsed at once where that is quick, and otherwise away from the window's thread."""

import re
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from inglenook.markup.highlight import needs_new_lexer
from inglenook.ui.jobs import Jobs

if TYPE_CHECKING:
    from inglenook.markup.stream import Markdown

# A mark or a line end costs the parser about as much as this many plain characters.
_MARK_COST = 12
_QUICK_COST = 16_000
_MARKS = re.compile(r"[^\w ,.]|_|\d\.")


def _parser(*, coloured: bool) -> "Markdown":
    from inglenook.markup.stream import Markdown  # the window opens without it

    return Markdown(coloured=coloured)


def _is_quick(text: str) -> bool:
    return len(text) <= _QUICK_COST and len(text) + _MARK_COST * len(_MARKS.findall(text)) <= _QUICK_COST


def _quick_start(text: str) -> str:
    while not _is_quick(text):
        text = text[: min(len(text) * 2 // 3, _QUICK_COST)]
    return text


class Parsing(QObject):
    parsed = Signal(object)  # the blocks

    def __init__(self, parent: QObject, jobs: Jobs) -> None:
        super().__init__(parent)
        self._jobs = jobs
        self._markdown = _parser(coloured=True)  # while `is_busy`, only the job touches it
        self._wanted: str | None = None
        self.is_busy = False

    def parse(self, text: str) -> None:
        is_first = self._wanted is None
        self._wanted = text
        if self.is_busy:
            return
        unparsed = self._markdown.unparsed(text)
        if _is_quick(unparsed) and not needs_new_lexer(unparsed):
            self.parsed.emit(self._markdown.blocks(text))
            return
        if is_first:  # something to read meanwhile
            self.parsed.emit(_parser(coloured=False).blocks(_quick_start(text)))
        self.is_busy = True
        self._jobs.run(self, lambda _: self._markdown.blocks(text), lambda blocks: self._take(text, blocks))

    def forget(self) -> None:
        """Drop the result that is on its way."""
        self._wanted = None

    def _take(self, text: str, blocks: object) -> None:
        self.is_busy = False
        if self._wanted is not None:
            self.parsed.emit(blocks)
            if self._wanted != text:
                self.parse(self._wanted)
