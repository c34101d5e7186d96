"""What the OCR child is asked: first which page it is looking at, and then, if that is new, what it says."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.documents import images
from inglenook.documents.extract import file_bytes, is_pdf
from inglenook.documents.ocr.results import ScannedPage

if TYPE_CHECKING:
    from PIL.Image import Image

_looked_at: "dict[str, Image]" = {}  # the one picture that `look_at` was last given, by its key


@dataclass(frozen=True)
class Scan:
    """A page to be read."""

    source: Path | bytes  # a PDF or a picture, or the bytes of a picture
    name: str
    number: int = 1


def _picture(scan: Scan) -> "Image":
    if isinstance(scan.source, bytes):
        return images.page_picture(scan.source, scan.name, scan.number)
    if not scan.source.is_file():
        raise UserError(tr("{name} has been moved or deleted. Attach it again.", name=scan.name))
    with scan.source.open("rb") as file:
        start = file.read(1024)
    if is_pdf(start, scan.name):
        from inglenook.documents.readers.pdf.pictures import picture_for_ocr

        return picture_for_ocr(scan.source, scan.name, scan.number)
    return images.page_picture(file_bytes(scan.source, scan.name), scan.name, scan.number)


def look_at(scan: Scan) -> str:
    """Return the page's key."""
    _looked_at.clear()
    picture = _picture(scan)
    key = hashlib.sha256(picture.tobytes() + str(picture.size).encode()).hexdigest()
    _looked_at[key] = picture
    return key


def read(key: str, threads: int) -> ScannedPage:
    from inglenook.documents.ocr.page import recognise

    return ScannedPage(key, *recognise(_looked_at.pop(key), threads))
