"""Pictures of a PDF's pages: for a model that sees, for OCR, and for showing a citation."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium
from PIL import Image, ImageDraw

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.conversation.parts import ImagePart
from inglenook.documents.images import as_part, page_name
from inglenook.documents.layout.highlight import PlacedLine, Point
from inglenook.documents.readers.pdf.calls import opened
from inglenook.documents.readers.pdf.drawings import handle, objects_of
from inglenook.documents.readers.pdf.page import Kind, Page, read_page

_SHOWN_PIXELS = 1400  # along the longer side
_OCR_PIXELS = 4_500_000  # in all: about 215 dpi of an A4 page
_MOST_OCR_SIDE = 12_000
_MOST_OCR_SCALE = 400 / 72  # 400 dpi: a receipt shows no more when it is blown up further
_FINE = 100_000  # PDFium converts places to whole pixels, so they are asked for on a page of this size


def _rendered(page: Any, scale: float = 0, *, annotations: bool = True) -> Image.Image:
    scale = scale or _SHOWN_PIXELS / max(1.0, *page.get_size())
    bitmap = page.render(scale=scale, draw_annots=annotations, may_draw_forms=annotations)
    picture: Image.Image = bitmap.to_pil().convert("RGB")
    return picture


def _page(pdf: Any, number: int, name: str) -> Any:
    if not 1 <= number <= len(pdf):
        raise UserError(tr("{name} has changed, and no longer has this page.", name=name))
    return closing(pdf[number - 1])


def page_pictures(data: bytes, name: str, numbers: Sequence[int]) -> list[ImagePart]:
    with opened(data, name) as pdf:
        return [as_part(_rendered(pdf[number - 1]), page_name(name, number), is_photo=True) for number in numbers]


def _lines_on_picture(page: Any, read: Page) -> list[PlacedLine]:
    """Return the page's lines, with their corners as shares of its picture's width and height."""
    to_pixel = pypdfium2.PdfPosConv(page, (0, 0, _FINE, _FINE, 0)).to_bitmap

    def share(point: Point) -> Point:
        x, y = to_pixel(point[0], -point[1])
        return x / _FINE, y / _FINE

    return [PlacedLine(text, (share(a), share(b), share(c), share(d))) for text, (a, b, c, d) in read.placed_lines()]


def shown_page(data: bytes, name: str, number: int) -> tuple[Image.Image, list[PlacedLine], bool] | None:
    """Return a page's picture, its lines, and whether OCR reads more of it. None if there is no such page."""
    with opened(data, name) as pdf:
        if not 1 <= number <= len(pdf):
            return None
        page = pdf[number - 1]
        read = read_page(pdf, page)
        return _rendered(page), _lines_on_picture(page, read), read.kind in (Kind.SCAN, Kind.GARBLED)


def picture_for_ocr(path: Path, name: str, number: int) -> Image.Image:
    """The text that has been read without OCR, such as a stamp, is not in it."""
    with opened(path, name) as pdf, _page(pdf, number, name) as page:
        read = read_page(pdf, page)
        width, height = (max(1.0, side) for side in page.get_size())
        scale = min((_OCR_PIXELS / (width * height)) ** 0.5, _MOST_OCR_SIDE / max(width, height), _MOST_OCR_SCALE)
        if read.kind is not Kind.GARBLED:
            for address, kind, _ in objects_of(page):
                if kind == pdfium.FPDF_PAGEOBJ_TEXT:
                    pdfium.FPDFPageObj_SetIsActive(handle(address), False)
            return _rendered(page, scale, annotations=False)
        picture = _rendered(page, scale, annotations=False)
        for line in _lines_on_picture(page, read):
            ImageDraw.Draw(picture).polygon([(x * picture.width, y * picture.height) for x, y in line.corners], "white")
        return picture
