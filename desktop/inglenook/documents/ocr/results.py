"""What OCR makes of a page, and how that joins the rest of its document."""

from collections.abc import Mapping
from dataclasses import replace

from msgspec import Struct

from inglenook.base.i18n import tr
from inglenook.conversation.parts import OCR_MARK
from inglenook.documents.document import Document, ranges_text
from inglenook.documents.layout.highlight import PlacedLine

UNREAD = "[unreadable text]"  # in place of words. Stored chats hold it, so its wording must not change.
UNREAD_LETTER = "\ufffd"
VIETNAMESE = "[In Vietnamese, OCR drops or misreads each vowel that has a dot, a hook or two accents]"


class ScannedPage(Struct, frozen=True):
    key: str  # a digest of the pixels that were read, so that no copy of the page is read again
    text: str = ""
    lines: tuple[PlacedLine, ...] = ()  # in reading order, with corners as shares of the picture's width and height

    @property
    def marked_text(self) -> str:
        return f"{OCR_MARK}\n{self.text}" if self.text else ""

    @property
    def has_legible_text(self) -> bool:
        return any(map(str.isalnum, self.text.replace(UNREAD, "")))


def lacks_text(recognised: str) -> bool:
    return any(mark in recognised for mark in (UNREAD, UNREAD_LETTER, VIETNAMESE))


def _notes(document: Document) -> list[str]:
    notes: list[str] = []
    if document.scans and document.unit:
        notes.append(tr("These scans have not been read yet: {pages}.", pages=ranges_text(document.scans)))
    elif document.scans:
        notes.append(tr("Its text has not been read yet."))
    recognised = [page.partition(OCR_MARK)[2] for page in document.pages]
    if misread := [number for number, text in enumerate(recognised, 1) if VIETNAMESE in text]:
        notes.append(tr("OCR drops or misreads many vowels of the Vietnamese on {pages}.", pages=ranges_text(misread)))
    if unread := [number for number, text in enumerate(recognised, 1) if UNREAD in text or UNREAD_LETTER in text]:
        notes.append(
            tr(
                "Some text on {pages} is left out. It is illegible, or in a script that OCR cannot read, such as "
                "Cyrillic, Greek, Arabic, Hebrew, Korean, Thai or Hindi. A model that sees may read it.",
                pages=ranges_text(unread),
            )
        )
    return notes


def _noted(changed: Document, before: Document, *notes: str) -> Document:
    outdated = _notes(before)
    return replace(
        changed, left_out=(*notes, *_notes(changed), *(one for one in before.left_out if one not in outdated))
    )


def with_scans_read(document: Document, read: Mapping[int, ScannedPage]) -> Document:
    """Add what was read of these pages, by their numbers. `scans` and `left_out` then say what is still lacking."""
    pages = list(document.pages)
    for number in read.keys() & document.scans:
        pages[number - 1] = "\n\n".join(filter(None, (pages[number - 1], read[number].marked_text)))
    unread = tuple(number for number in document.scans if number not in read)
    return _noted(replace(document, pages=tuple(pages), scans=unread), document)


def without_scans(document: Document, reason: str) -> Document:
    """Give up the scans that have not been read."""
    return _noted(replace(document, scans=()), document, reason)
