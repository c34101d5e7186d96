"""The place that a passage came from, to be shown with the passage marked."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.paths import is_network_path
from inglenook.conversation.parts import OCR_MARK, ImagePart, Passage
from inglenook.documents import images
from inglenook.documents.extract import file_bytes, is_pdf, read_document
from inglenook.documents.layout.highlight import PlacedLine, areas_of

if TYPE_CHECKING:
    from PIL.Image import Image

_AROUND_CHARACTERS = 15_000
_HIGHLIGHT = (255, 200, 0, 90)
SHOWN_PIXELS = 2_000_000


@dataclass(frozen=True)
class PagePicture:
    picture: ImagePart  # with the passage highlighted
    top: float  # of the highlight, as a share of the page's height


@dataclass(frozen=True)
class PageText:
    before: str
    passage: str
    after: str


CitedPage = PagePicture | PageText


class NeedsOcr(UserError):
    """The passage may be on a scan, and that page's lines were not given."""


def _highlighted(picture: "Image", lines: Sequence[PlacedLine], passage: Passage) -> PagePicture | None:
    from PIL import Image, ImageDraw

    if not (areas := list(areas_of(passage.text.replace(OCR_MARK, ""), lines))):
        return None
    mask = Image.new("L", picture.size)  # so that two areas are no darker where they overlap
    for corners in areas:
        points = [(x * picture.width, y * picture.height) for x, y in corners]
        ImageDraw.Draw(mask).polygon(points, _HIGHLIGHT[3])
        ImageDraw.Draw(mask).line([*points, points[0]], _HIGHLIGHT[3], width=3)
    picture.paste(_HIGHLIGHT[:3], mask=mask)
    top = min(y for _, y in areas[0])
    return PagePicture(images.as_part(picture, passage.title, is_photo=True), max(0.0, top))


def _on_picture(data: bytes, passage: Passage, scanned: Sequence[PlacedLine] | None) -> PagePicture | None:
    lines: list[PlacedLine] = []
    if images.is_image(data, passage.name):
        picture, is_scan = images.page_picture(data, passage.name, passage.page or 1, SHOWN_PIXELS), True
    elif passage.page and is_pdf(data, passage.name):
        from inglenook.documents.readers.pdf.pictures import shown_page

        if not (shown := shown_page(data, passage.name, passage.page)):
            return None
        picture, lines, is_scan = shown
    else:
        return None
    found = _highlighted(picture, [*lines, *(scanned or ())], passage)
    if is_scan and scanned is None and (not found or OCR_MARK in passage.text):
        raise NeedsOcr(tr("The passage is on a scan, which has not been read."))
    return found


def find_cited_page(
    path: Path, passage: Passage, is_known_place: bool, scanned: Sequence[PlacedLine] | None = None
) -> CitedPage:
    """If the file has gone or changed, the error says so, and the chat's own copy is all that can be shown."""
    if is_network_path(passage.path) and not is_known_place:
        raise UserError(tr("The file is on another computer. Add its folder under Documents to open it from here."))
    if not (passage.path and path.is_file()):
        raise UserError(tr("The file has been moved or deleted.") if passage.path else tr("This text was pasted."))
    if found := _on_picture(file_bytes(path, passage.name), passage, scanned):
        return found
    pages = read_document(path).pages
    cited = pages[passage.page - 1 : passage.page] if passage.page else ()
    for page in (*cited, *pages):
        before, text, after = page.partition(passage.text)
        if text:
            return PageText(before[-_AROUND_CHARACTERS:], text, after[:_AROUND_CHARACTERS])
    first, *others = passage.text.splitlines() or [""]
    for page in cited if others else ():  # the lines that a reply drew on need not be neighbours
        start = page.find(first)
        end = page.find(others[-1], start) + len(others[-1])
        if start >= 0 and all(line in page[start:end] for line in others):
            return PageText(page[:start][-_AROUND_CHARACTERS:], page[start:end], page[end:][:_AROUND_CHARACTERS])
    raise UserError(tr("The file has changed, and no longer has this passage."))
