"""What a reader makes of a file."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, pairwise

from inglenook.base.errors import UserError
from inglenook.base.units import plural
from inglenook.conversation.parts import FilePart, PageUnit

MAX_CHARACTERS = 4_000_000  # about a million tokens
_PAGE_LABEL = re.compile(r"\[(?:Page|Slide|Sheet) \d+\]\n")
_ORDINAL_ENDINGS = ("st", "nd", "rd", "th", "e", "er", "re", "ème", "®", "™")


def too_long(name: str) -> UserError:
    return UserError(f"{name} has over {MAX_CHARACTERS:,} characters, which is the limit. Split it into parts.")


@dataclass(frozen=True)
class Document:
    pages: tuple[str, ...]  # a file without pages has one
    unit: PageUnit | None = None
    encoding: str = ""  # of a text file
    left_out: tuple[str, ...] = ()  # a sentence for each thing that `pages` lacks
    scans: tuple[int, ...] = ()  # the numbers of the pages that are only a picture

    @property
    def has_text(self) -> bool:
        return any(page.strip() for page in self.pages)

    @property
    def guessed_encoding(self) -> str:
        """Unicode can be told for certain. Any other encoding is a guess, which the user should see."""
        return "" if self.encoding.lower().startswith("utf") else self.encoding

    def as_part(self, name: str, path: str = "") -> FilePart:
        """Each page is labelled, so that a model can name it."""
        pieces = list(self.pages)
        if self.unit and len(pieces) > 1:
            label = self.unit.capitalize()
            pieces = [f"[{label} {number}]\n{page}\n\n" if page else "" for number, page in enumerate(pieces, 1)]
        starts = (0, *accumulate(map(len, pieces[:-1]))) if self.unit else ()
        text = "".join(pieces).rstrip("\n")
        return FilePart(name, text, path, self.unit, starts, self.guessed_encoding, self.left_out)


def document_of(part: FilePart) -> Document:
    if len(part.page_starts) < 2:
        return Document((part.text,), part.unit)
    pages = (part.text[start:end] for start, end in pairwise((*part.page_starts, len(part.text))))
    return Document(tuple(_PAGE_LABEL.sub("", page, count=1).rstrip("\n") for page in pages), part.unit)


def off_the_line(text: str, *, raised: bool) -> str:
    """Write a superscript or subscript so that 10⁶ does not become 106."""
    core = text.strip()
    if not core or (raised and core in _ORDINAL_ENDINGS):
        return text
    wrapped = core if re.fullmatch(r"[-−+]?[\w.,]*[-−+]?", core) else f"({core})"
    return text.replace(core, f"{'^' if raised else '_'}{wrapped}", 1)


def pictures_left_out(count: int) -> tuple[str, ...]:
    return (f"{plural(count, 'picture')} {'is' if count == 1 else 'are'} left out.",) if count else ()


def ranges_text(numbers: Iterable[int]) -> str:
    """Write sorted numbers as "page 3" or "pages 1–4, 9"."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    written = [str(first) if first == last else f"{first}–{last}" for first, last in runs]
    noun = "page" if len(runs) == 1 and runs[0][0] == runs[0][1] else "pages"
    return f"{noun} {', '.join(written[:8])}{' and others' if written[8:] else ''}"
