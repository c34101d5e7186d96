"""The changes that a check makes to a reply's text, and the sources that it ends up citing."""

import re
from collections.abc import Collection

from inglenook.app.citations.numbering import SourceNumbers
from inglenook.conversation.parts import Mend, Passage

_CLOSING_EMPHASIS = re.compile(r"[*_]*")


class Edits:
    """Places are those in the text as it was written."""

    def __init__(self, text: str, numbers: SourceNumbers, written_numbers: Collection[int]) -> None:
        """No source that is new to the chat gets one of `written_numbers`, or a stray one would link to it."""
        self._text = text
        self._numbers = numbers
        self._written_numbers = written_numbers
        self._changes: dict[tuple[int, int], str] = {}
        self.mends: list[Mend] = []
        self.cited: dict[int, Passage] = {}

    def cite(self, passage: Passage) -> int:
        """Return a source's number in the chat."""
        passage = self._numbers.numbered(passage, avoiding=self._written_numbers)
        self.cited[passage.number] = passage
        return passage.number

    def is_mended(self, start: int, end: int) -> bool:
        return (start, end) in self._changes

    def mend(self, start: int, end: int, mended: str) -> None:
        if self._text[start:end] != mended and not self.is_mended(start, end):
            self._changes[start, end] = mended
            self.mends.append(Mend(self._text[start:end], mended))

    def add(self, at: int, mark: str) -> None:
        emphasis = _CLOSING_EMPHASIS.match(self._text, at)
        at = emphasis.end() if emphasis else at
        self._changes[at, at] = f"{self._changes.get((at, at), '')} {mark}"

    @property
    def text(self) -> str:
        pieces: list[str] = []
        at = 0
        for (start, end), changed in sorted(self._changes.items()):
            if start >= at:
                pieces += self._text[at:start], changed
                at = end
        return "".join(pieces) + self._text[at:]
