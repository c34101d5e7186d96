"""What a reader makes of a file."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, pairwise

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr, tr_plural
from inglenook.conversation.parts import FilePart, PageUnit

MAX_CHARACTERS = 4_000_000  # about a million tokens
MAX_TABLE_CHARACTERS = 20_000_000  # for a workbook or a CSV file: 100,000 rows of about 20 columns
# Marks for the model. The first two are followed by the text and a closing bracket.
HIDDEN_TEXT = "[hidden text: "
NOT_FILLED_IN = "[not filled in: "
HIDDEN_SLIDE = "[hidden slide]"
_PAGE_LABEL = re.compile(r"\[(?:Page|Slide|Sheet) \d+\]\n")
_ORDINAL_ENDINGS = ("st", "nd", "rd", "th", "e", "er", "re", "ème", "®", "™")


def too_long(name: str, limit: int = MAX_CHARACTERS) -> UserError:
    return UserError(
        tr("{name} has over {limit} characters, which is the limit. Split it into parts.", name=name, limit=limit)
    )


def too_many_tags(name: str, limit: int) -> UserError:
    return UserError(
        tr("{name} has over {limit} tags, which is the limit. Split it into parts.", name=name, limit=limit)
    )


def locked(name: str) -> UserError:
    return UserError(tr("{name} is locked with a password. Save a copy without it.", name=name))


@dataclass(frozen=True)
class Document:
    pages: tuple[str, ...]  # a file without pages has one
    unit: PageUnit | None = None
    encoding: str = ""  # of a text file
    left_out: tuple[str, ...] = ()  # a sentence for each thing that `pages` lacks
    scans: tuple[int, ...] = ()  # the numbers of the pages that OCR has yet to read
    digest: str = ""  # the SHA-256 of a file that has scans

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
        return FilePart(
            name, text, path, self.unit, starts, self.guessed_encoding, self.left_out, self.scans, self.digest
        )


def document_of(part: FilePart) -> Document:
    pages = [part.text]
    if len(part.page_starts) > 1:
        labelled = (part.text[start:end] for start, end in pairwise((*part.page_starts, len(part.text))))
        pages = [_PAGE_LABEL.sub("", page, count=1).rstrip("\n") for page in labelled]
    return Document(tuple(pages), part.unit, left_out=part.left_out, scans=part.scans, digest=part.digest)


def off_the_line(text: str, *, raised: bool) -> str:
    """Write a superscript or subscript so that 10⁶ does not become 106."""
    core = text.strip()
    if not core or (raised and core in _ORDINAL_ENDINGS):
        return text
    wrapped = core if re.fullmatch(r"[-−+]?[\w.,]*[-−+]?", core) else f"({core})"
    return text.replace(core, f"{'^' if raised else '_'}{wrapped}", 1)


def pictures_left_out(count: int) -> tuple[str, ...]:
    return (tr_plural("{count} picture is left out.", "{count} pictures are left out.", count),) if count else ()


def ranges_text(numbers: Iterable[int]) -> str:
    """Write sorted numbers as "page 3" or "pages 1–4, 9"."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    written = [str(first) if first == last else f"{first}–{last}" for first, last in runs]
    count = sum(last - first + 1 for first, last in runs)
    listed = ", ".join(written[:8])
    if written[8:]:
        return tr_plural("page {numbers} and others", "pages {numbers} and others", count, numbers=listed)
    return tr_plural("page {numbers}", "pages {numbers}", count, numbers=listed)
