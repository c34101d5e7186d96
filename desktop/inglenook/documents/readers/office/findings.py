"""What the fix-ups of a file learn about it, to be added to anydoc's Markdown."""

import re
from dataclasses import dataclass, field

from inglenook.conversation.parts import PageUnit
from inglenook.documents.document import HIDDEN_SLIDE, HIDDEN_TEXT, NOT_FILLED_IN, Document
from inglenook.documents.readers.check_boxes import with_states
from inglenook.documents.readers.omissions import Omissions

# Private-use characters that no text has. They go into the XML, since anydoc would escape the brackets of a mark.
PAGE_BREAK = "\U0010fffd"
BEGIN_HIDDEN = "\U0010fffc"
BEGIN_PLACEHOLDER = "\U0010fffb"
END_MARK = "\U0010fffa"
_MARKS = {BEGIN_HIDDEN: HIDDEN_TEXT, BEGIN_PLACEHOLDER: NOT_FILLED_IN, END_MARK: "]"}


def _with_marks(text: str) -> str:
    text = re.sub(f"(?<! )( +){END_MARK}", rf"{END_MARK}\1", text) if END_MARK in text else text
    for stand_in, mark in _MARKS.items():
        text = text.replace(stand_in, mark)
    return with_states(text.strip())


@dataclass
class Findings:
    unit: PageUnit | None = None
    margins: list[str] = field(default_factory=list)  # headers, footers and comments, each with its label
    hidden_slides: set[int] = field(default_factory=set)  # counted from 0
    omissions: Omissions = field(default_factory=Omissions)

    def add_margin(self, label: str, text: str) -> None:
        if text.strip():
            self.margins.append(f"{label}: {' '.join(text.split())}")

    def document(self, markdown: str) -> Document:
        pages = [page.strip() for page in markdown.split(PAGE_BREAK)]
        pages = [
            f"{HIDDEN_SLIDE}\n{page}" if page and at in self.hidden_slides else page for at, page in enumerate(pages)
        ]
        if margins := "\n".join(dict.fromkeys(self.margins)):
            last = max((at for at, page in enumerate(pages) if page), default=0)
            pages[last] = f"{pages[last]}\n\n{margins}"
        return Document(tuple(map(_with_marks, pages)), self.unit, left_out=self.omissions.sentences())
