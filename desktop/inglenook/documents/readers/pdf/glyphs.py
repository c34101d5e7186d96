"""The glyphs of a page: what each means, and where it stands."""

import ctypes
import math
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
import pypdfium2.raw as pdfium
from numpy.typing import NDArray

from inglenook.documents.readers.pdf.calls import reference, unchecked

Numbers = NDArray[Any]
_HYPHEN_OR_NULL = 0xFFFE  # in a page's text. PDFium gives 2 for a line's last hyphen when asked for that glyph alone.
_SAMPLES = 7
_AT_ONCE = 8192
_boxes = np.zeros((_AT_ONCE, 4), np.float32)
_box_references: list[Any] = []  # one for each row of `_boxes`, made once
# PDFium writes its answers into these.
_matrix, _origin, _name = (ctypes.c_float * 6)(), (ctypes.c_double * 2)(), ctypes.create_string_buffer(128)
_origin_references = ctypes.byref(_origin), ctypes.byref(_origin, 8)


@dataclass
class Glyphs:
    """In PDFium's order, with the spaces and line ends that it adds. y runs downwards."""

    letters: Any  # PDFium's text page
    codes: Numbers
    boxes: Numbers  # left, top, right and bottom of each, as high as its font
    unmapped: Numbers  # the places of those whose font does not say what they mean

    @cached_property
    def _handle(self) -> Any:
        return reference(self.letters.raw)

    def origin(self, at: int) -> tuple[float, float]:
        unchecked("FPDFText_GetCharOrigin")(self._handle, at, *_origin_references)
        return _origin[0], -_origin[1]

    def shape(self, at: int) -> tuple[float, float, float]:
        """Return the width and height of a glyph's ink, and how far its middle is above the line, in font sizes."""
        left, bottom, right, top = self.letters.get_charbox(at)
        (x, y), size = self.origin(at), self.size(at) or 1
        turn = math.radians(self.angle(at))
        raised = ((left + right) / 2 - x) * math.sin(turn) + ((top + bottom) / 2 + y) * math.cos(turn)
        width, height = (top - bottom, right - left) if abs(math.sin(turn)) > 0.7 else (right - left, top - bottom)
        return width / size, height / size, raised / size

    def font_name(self, at: int) -> str:
        _name[0] = b"\0"
        unchecked("FPDFText_GetFontInfo")(self._handle, at, _name, len(_name), None)
        return _name.value.decode(errors="replace")

    def _font_size(self, at: int) -> float:
        return float(unchecked("FPDFText_GetFontSize", ctypes.c_double)(self._handle, at))

    def size(self, at: int) -> float:
        unchecked("FPDFText_GetMatrix")(self._handle, at, _matrix)
        return abs(self._font_size(at)) * math.hypot(_matrix[2], _matrix[3])

    def angle(self, at: int) -> float:
        """Return the direction in which a glyph is written, in degrees clockwise from the x axis."""
        unchecked("FPDFText_GetMatrix")(self._handle, at, _matrix)
        degrees = math.degrees(math.atan2(-_matrix[1], _matrix[0]))
        # A negative font size turns a glyph over, and some programs undo that in its matrix.
        return (degrees + 180 if abs(degrees) > 135 and self._font_size(at) < 0 else degrees) % 360


def _loose_boxes(handle: Any, count: int) -> Numbers:
    buffer = ctypes.c_char.from_buffer(_boxes.data)
    _box_references.extend(ctypes.byref(buffer, 16 * at) for at in range(len(_box_references), min(count, _AT_ONCE)))
    boxes = np.empty((count, 4), np.float32)
    for start in range(0, count, _AT_ONCE):
        end = min(count, start + _AT_ONCE)
        bytes(map(unchecked("FPDFText_GetLooseCharBox"), repeat(handle), range(start, end), _box_references))
        boxes[start:end] = _boxes[: end - start]
    boxes[:, 1::2] *= -1
    return boxes


def _codes(letters: Any, handle: Any, count: int) -> Numbers:
    units = (ctypes.c_ushort * (2 * count + 1))()
    if pdfium.FPDFText_GetText(letters.raw, 0, count, units) == count + 1:
        codes = np.frombuffer(memoryview(units), np.uint16, count).astype(np.uint32)
        for at in np.flatnonzero(codes == _HYPHEN_OR_NULL).tolist():
            codes[at] = unchecked("FPDFText_GetUnicode")(handle, at)
        return codes
    # The text lacks some control codes, so its places are not the glyphs'.
    each = np.fromiter(map(unchecked("FPDFText_GetUnicode"), repeat(handle), range(count)), np.int64, count)
    return np.where((each >= 0) & (each < 0x110000), each, 0).astype(np.uint32)


def _rotation_of_text(letters: Any) -> int | None:
    """Return the /Rotate with which most of a few glyphs would be upright."""
    handle, count = reference(letters.raw), letters.count_chars()
    turns = []
    for at in range(0, count, count // _SAMPLES + 1):
        if unchecked("FPDFText_GetMatrix")(handle, at, _matrix) and not unchecked("FPDFText_IsGenerated")(handle, at):
            turns.append(round(math.degrees(math.atan2(_matrix[1], _matrix[0])) / 90) % 4 * 90)
    return max(turns, key=turns.count, default=None)


def _text_page(page: Any) -> Any:
    """PDFium sorts the words of a line as the page is shown, which shuffles them if its text is not shown upright."""
    letters, shown = page.get_textpage(), page.get_rotation()
    upright = _rotation_of_text(letters)
    if upright not in (None, shown):
        letters.close()
        page.set_rotation(upright)
        letters = page.get_textpage()
        page.set_rotation(shown)
    return letters


def glyphs_of(page: Any) -> Glyphs:
    letters = _text_page(page)
    handle, count = reference(letters.raw), letters.count_chars()
    errors = bytes(map(unchecked("FPDFText_HasUnicodeMapError"), repeat(handle), range(count)))
    codes = _codes(letters, handle, count)
    is_unmapped = np.frombuffer(errors, np.bool_)
    codes[(codes == 2) & ~is_unmapped] = ord("-")
    return Glyphs(letters, codes, _loose_boxes(handle, count), np.flatnonzero(is_unmapped))
