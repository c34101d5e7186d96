"""What a page has besides text: pictures, and the ruled lines of its tables."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

import pypdfium2.raw as pdfium

from inglenook.documents.layout.highlight import Point
from inglenook.documents.readers.pdf.calls import reference, unchecked

Matrix = tuple[float, float, float, float, float, float]
_IDENTITY: Matrix = (1, 0, 0, 1, 0, 0)
_DEEPEST_FORM = 12
_THICKEST_RULE = 3.0  # points
_SHORTEST_RULE = 4.0
_MOST_PATHS = 4000  # a page with more is a drawing, and its lines are no table's
_MOST_SEGMENTS = 1000
_numbers = (ctypes.c_float * 6)()  # PDFium writes its answers into this
_number_references = [ctypes.byref(_numbers, 4 * at) for at in range(4)]


class _Segment(ctypes.c_void_p):
    """ctypes returns a subclass of a pointer as it is, ready to be passed on, and not as an int."""


@dataclass
class Drawings:
    picture_area: float = 0.0
    paths: int = 0
    has_invisible_text: bool = False  # as a scan has that another program has recognised
    lines: list[tuple[Point, Point]] = field(default_factory=list)  # with y downwards


def _applied(matrix: Matrix, x: float, y: float) -> Point:
    a, b, c, d, e, f = matrix
    return a * x + c * y + e, b * x + d * y + f


def _matrix_of(thing: Any, outer: Matrix) -> Matrix:
    if not unchecked("FPDFPageObj_GetMatrix")(thing, _numbers):
        return outer
    a, b, c, d, e, f = _numbers[:]
    if outer is _IDENTITY:
        return a, b, c, d, e, f
    linear = (*outer[:4], 0.0, 0.0)
    return (*_applied(linear, a, b), *_applied(linear, c, d), *_applied(outer, e, f))


def objects_of(page: Any) -> Iterator[tuple[int, int, Matrix]]:
    """Yield each object's address, also from within forms, with its type and the matrix of the forms around it."""

    def within(parent: Any, getter: str, count: int, matrix: Matrix, depth: int) -> Iterator[tuple[int, int, Matrix]]:
        addresses = list(map(unchecked(getter, ctypes.c_void_p), repeat(reference(parent)), range(count)))
        kinds = bytes(map(unchecked("FPDFPageObj_GetType"), map(ctypes.c_void_p, addresses)))
        yield from zip(addresses, kinds, repeat(matrix))
        if depth < _DEEPEST_FORM and pdfium.FPDF_PAGEOBJ_FORM in kinds:
            for form in (
                handle(at) for at, kind in zip(addresses, kinds, strict=True) if kind == pdfium.FPDF_PAGEOBJ_FORM
            ):
                count = pdfium.FPDFFormObj_CountObjects(form)
                yield from within(form, "FPDFFormObj_GetObject", count, _matrix_of(form, matrix), depth + 1)

    return within(page.raw, "FPDFPage_GetObject", pdfium.FPDFPage_CountObjects(page.raw), _IDENTITY, 0)


def handle(address: int) -> Any:
    return pdfium.FPDF_PAGEOBJECT.from_buffer(ctypes.c_void_p(address))


def _straight_strokes(path: ctypes.c_void_p, count: int, outer: Matrix) -> list[tuple[Point, Point]]:
    """Return nothing for a path that has a curve or a slanting line."""
    a, b, c, d, e, f = _matrix_of(path, outer)
    segment_at, point_of = unchecked("FPDFPath_GetPathSegment", _Segment), unchecked("FPDFPathSegment_GetPoint")
    kind_of, closes = unchecked("FPDFPathSegment_GetType"), unchecked("FPDFPathSegment_GetClose")
    lines = []
    last = start = (0.0, 0.0)
    for at in range(count):
        segment = segment_at(path, at)
        kind = kind_of(segment)
        point_of(segment, _number_references[0], _number_references[1])
        x, y = _numbers[:2]
        point = a * x + c * y + e, -(b * x + d * y + f)
        if kind == pdfium.FPDF_SEGMENT_MOVETO:
            start = point
        elif kind != pdfium.FPDF_SEGMENT_LINETO or (abs(point[0] - last[0]) > 0.5 and abs(point[1] - last[1]) > 0.5):
            return []
        else:
            lines.append((last, point))
            if point != start and closes(segment):
                lines.append((point, start))
        last = point
    return lines


def _lines_of(path: ctypes.c_void_p, outer: Matrix) -> list[tuple[Point, Point]]:
    """y runs downwards in the result."""
    if not unchecked("FPDFPageObj_GetBounds")(path, *_number_references):
        return []
    x0, y0, x1, y1 = _numbers[:4]
    if outer is not _IDENTITY:
        (x0, y0), (x1, y1) = _applied(outer, x0, y0), _applied(outer, x1, y1)
    width, height = abs(x1 - x0), abs(y1 - y0)
    if width < _SHORTEST_RULE and height < _SHORTEST_RULE:
        return []
    if height < _THICKEST_RULE:
        return [((x0, -(y0 + y1) / 2), (x1, -(y0 + y1) / 2))]
    if width < _THICKEST_RULE:
        return [(((x0 + x1) / 2, -y0), ((x0 + x1) / 2, -y1))]
    fill, is_stroked = ctypes.c_int(), ctypes.c_int()
    unchecked("FPDFPath_GetDrawMode")(path, ctypes.byref(fill), ctypes.byref(is_stroked))
    count = unchecked("FPDFPath_CountSegments")(path)
    return _straight_strokes(path, count, outer) if is_stroked and count < _MOST_SEGMENTS else []


def drawings_of(page: Any) -> Drawings:
    found = Drawings()
    paths, texts = [], []
    for thing, kind, outer in objects_of(page):
        if kind == pdfium.FPDF_PAGEOBJ_TEXT:
            texts.append(thing)
        elif kind == pdfium.FPDF_PAGEOBJ_PATH:
            paths.append((thing, outer))
        elif kind == pdfium.FPDF_PAGEOBJ_IMAGE:
            a, b, c, d, _, _ = _matrix_of(handle(thing), outer)
            found.picture_area += abs(a * d - b * c)
    found.paths = len(paths)
    if found.picture_area:
        modes = map(pdfium.FPDFTextObj_GetTextRenderMode, map(handle, texts))
        found.has_invisible_text = pdfium.FPDF_TEXTRENDERMODE_INVISIBLE in modes
    if texts and len(paths) <= _MOST_PATHS:
        found.lines = [line for path, outer in paths for line in _lines_of(ctypes.c_void_p(path), outer)]
    return found
