"""PDFs through PDFium, which is not thread-safe: their text, the values of their forms, and pictures of pages."""

import ctypes
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from difflib import SequenceMatcher
from functools import partial
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium
from PIL import ImageDraw

from inglenook.base.errors import UserError
from inglenook.conversation.parts import ImagePart
from inglenook.documents.document import MAX_CHARACTERS, Document, ranges_text, too_long

_CAPTION_CHARACTERS = 60  # a scanner's stamp or a page number does not make a scan a page of text
_PAGE_PIXELS = 1400  # along the longer side
_HIGHLIGHT = (255, 200, 0, 90)
_MAY_BE_RAISED = re.compile(r"(?<=[\w)])[-−]?\d")
_AFTER_EXPONENT = re.compile(r"(\^[-−]?\d+)\r\n(?=[ .,;)])")  # PDFium takes the way down for a new line
_UNMATCHED = re.compile(r"[\s^_\ufffe]")  # what the text of a passage may have gained or lost


@contextmanager
def _opened(data: bytes, name: str) -> Iterator[Any]:
    try:
        with closing(pypdfium2.PdfDocument(data)) as pdf:
            pdf.init_forms()
            yield pdf
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise UserError(f"{name} is locked with a password. Save a copy without it.") from None
        raise UserError(f"{name} is damaged or cut off, and cannot be read. Save or download it again.") from None


def _string(read: Callable[[Any, int], int]) -> str:
    buffer = ctypes.create_string_buffer(max(2, read(None, 0)))
    read(ctypes.cast(buffer, ctypes.POINTER(pdfium.FPDF_WCHAR)), len(buffer))
    return buffer.raw.decode("utf-16-le", "replace").strip("\0").replace("\r", "\n").strip()


def _field(form: Any, widget: Any) -> str:
    title = _string(partial(pdfium.FPDFAnnot_GetFormFieldAlternateName, form, widget))
    title = title or _string(partial(pdfium.FPDFAnnot_GetFormFieldName, form, widget))
    value = _string(partial(pdfium.FPDFAnnot_GetFormFieldValue, form, widget))
    kind = pdfium.FPDFAnnot_GetFormFieldType(form, widget)
    if kind == pdfium.FPDF_FORMFIELD_CHECKBOX:
        value = "ticked" if pdfium.FPDFAnnot_IsChecked(form, widget) else "not ticked"
    elif kind == pdfium.FPDF_FORMFIELD_RADIOBUTTON and not pdfium.FPDFAnnot_IsChecked(form, widget):
        return ""
    return f"{title}: {value}" if value else ""


def _annotations(pdf: Any, page: Any) -> Iterator[str]:
    """A page's own text lacks what was typed into it or onto it."""
    for number in range(pdfium.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.FPDFPage_GetAnnot(page, number)
        kind = pdfium.FPDFAnnot_GetSubtype(annotation)
        if kind == pdfium.FPDF_ANNOT_WIDGET and pdf.formenv:
            yield _field(pdf.formenv, annotation)
        elif kind == pdfium.FPDF_ANNOT_WIDGET:
            yield _string(partial(pdfium.FPDFAnnot_GetStringValue, annotation, b"V"))
        elif kind not in (pdfium.FPDF_ANNOT_LINK, pdfium.FPDF_ANNOT_POPUP):
            comment = _string(partial(pdfium.FPDFAnnot_GetStringValue, annotation, b"Contents"))
            yield comment and f"Comment: {comment}"
        pdfium.FPDFPage_CloseAnnot(annotation)


def _baseline_and_height(letters: Any, index: int) -> tuple[float, float]:
    x, y = ctypes.c_double(), ctypes.c_double()
    pdfium.FPDFText_GetCharOrigin(letters, index, x, y)
    _, bottom, _, top = letters.get_charbox(index, loose=True)
    return y.value, top - bottom


def _page_text(letters: Any) -> str:
    def marked(digit: re.Match[str]) -> str:
        line, full_height = _baseline_and_height(letters, digit.start() - 1)
        baseline, height = _baseline_and_height(letters, digit.start())
        if height > 0.85 * full_height or abs(baseline - line) < 0.05 * full_height:
            return digit[0]
        is_upright = pdfium.FPDFText_GetCharAngle(letters, digit.start()) < 0.01
        return f"{'^' if baseline > line else '_'}{digit[0]}" if is_upright else digit[0]

    text: str = letters.get_text_range(errors="replace")
    if len(text) == letters.count_chars():  # otherwise a place in the text is not PDFium's number of that letter
        text = _AFTER_EXPONENT.sub(r"\1", _MAY_BE_RAISED.sub(marked, text))
    return text.replace("\r\n", "\n").replace("\ufffe", "").replace("\0", "").strip()  # U+FFFE is a line's hyphen


def _picture_share(page: Any) -> float:
    """How much of a page is covered by pictures."""
    bounds = (picture.get_bounds() for picture in page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE], max_depth=1))
    area: float = sum(abs((right - left) * (top - bottom)) for left, bottom, right, top in bounds)
    width, height = page.get_size()
    return area / max(1.0, float(width * height))


def read_pdf(data: bytes, name: str) -> Document:
    pages, scans, pictured = [], [], []
    length = 0
    with _opened(data, name) as pdf:
        for number in range(1, len(pdf) + 1):
            with closing(pdf[number - 1]) as page:
                printed = _page_text(page.get_textpage())
                share = _picture_share(page)
                is_drawn = not printed and pdfium.FPDFPage_CountObjects(page) > 0
                if is_drawn or (share > 0.5 and len(printed) < _CAPTION_CHARACTERS):
                    scans.append(number)
                elif share > 0.02:
                    pictured.append(number)
                pages.append("\n".join(filter(None, (printed, *_annotations(pdf, page)))))
            if (length := length + len(pages[-1])) > MAX_CHARACTERS:
                raise too_long(name)
        left_out = [f"The pictures on {ranges_text(pictured)} are left out."] if pictured else []
        if names := [attached.get_name() for attached in map(pdf.get_attachment, range(pdf.count_attachments()))]:
            left_out.append(f"The files inside it are left out: {', '.join(names[:20])}.")
        if pdf.get_formtype() == pdfium.FORMTYPE_XFA_FULL:
            left_out.append("Its form can be read only by Adobe Reader. Print it to a new PDF there.")
    return Document(tuple(pages), "page", left_out=tuple(left_out), scans=tuple(scans))


def _rendered(page: Any) -> Any:
    return page.render(scale=_PAGE_PIXELS / max(1.0, *page.get_size()))


def _as_part(picture: Any, name: str) -> ImagePart:
    saved = io.BytesIO()
    picture.save(saved, "JPEG", quality=90, subsampling=0)
    return ImagePart(name, "image/jpeg", picture.width, picture.height, saved.getvalue())


def page_pictures(data: bytes, name: str, numbers: Sequence[int]) -> list[ImagePart]:
    with _opened(data, name) as pdf:
        pictures = ((number, _rendered(pdf[number - 1]).to_pil().convert("RGB")) for number in numbers)
        return [_as_part(picture, f"{name}, page {number}") for number, picture in pictures]


def _span_of(passage: str, text: str) -> tuple[int, int] | None:
    """A passage may end in a form's values, which are not in the page's text, so its longest match is taken."""
    places = [at for at, letter in enumerate(text) if not _UNMATCHED.match(letter)]
    bare = "".join(text[at] for at in places)
    wanted = _UNMATCHED.sub("", passage)
    if (start := bare.find(wanted)) >= 0:
        size = len(wanted)
    else:
        start, _, size = SequenceMatcher(None, bare[:50_000], wanted, autojunk=False).find_longest_match()
    return (places[start], places[start + size - 1] + 1) if size > len(wanted) // 3 else None


def highlighted_page(data: bytes, name: str, number: int, passage: str) -> tuple[ImagePart, float] | None:
    """Return the page, and how far down it the passage begins. None if the passage is not on that page."""
    with _opened(data, name) as pdf:
        if not 1 <= number <= len(pdf):
            return None
        page = pdf[number - 1]
        letters = page.get_textpage()
        codes = (pdfium.FPDFText_GetUnicode(letters, at) for at in range(letters.count_chars()))
        span = _span_of(passage, "".join(chr(code) if 32 <= code < 0x110000 else " " for code in codes))
        if not span:
            return None
        bitmap = _rendered(page)
        to_pixel = bitmap.get_posconv(page).to_bitmap
        picture = bitmap.to_pil().convert("RGB")
        draw = ImageDraw.Draw(picture, "RGBA")
        tops = []
        for box in range(letters.count_rects(span[0], span[1] - span[0])):
            left, bottom, right, top = letters.get_rect(box)
            xs, ys = zip(to_pixel(left, bottom), to_pixel(right, top), strict=True)
            draw.rectangle((min(xs) - 2, min(ys) - 2, max(xs) + 2, max(ys) + 2), _HIGHLIGHT)
            tops.append(min(ys) / picture.height)
        return _as_part(picture, f"{name}, page {number}"), min(tops, default=0)
