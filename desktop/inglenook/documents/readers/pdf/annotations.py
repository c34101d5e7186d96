"""What was typed into a page or onto it, which its own text lacks."""

import ctypes
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium


class Annotation(NamedTuple):
    text: str
    box: tuple[float, float, float, float] | None  # left, top, right, bottom, with y downwards; None for a comment


def _string(read: Callable[[Any, int], int]) -> str:
    buffer = ctypes.create_string_buffer(max(2, read(None, 0)))
    read(ctypes.cast(buffer, ctypes.POINTER(pdfium.FPDF_WCHAR)), len(buffer))
    return " ".join(buffer.raw.decode("utf-16-le", "replace").strip("\0").replace("\ufffe", "").split())


def _field(form: Any, widget: Any) -> str:
    title = _string(partial(pdfium.FPDFAnnot_GetFormFieldAlternateName, form, widget))
    title = title or _string(partial(pdfium.FPDFAnnot_GetFormFieldName, form, widget))
    value = _string(partial(pdfium.FPDFAnnot_GetFormFieldValue, form, widget))
    kind = pdfium.FPDFAnnot_GetFormFieldType(form, widget)
    if kind == pdfium.FPDF_FORMFIELD_CHECKBOX:
        value = "ticked" if pdfium.FPDFAnnot_IsChecked(form, widget) else "not ticked"
    elif kind == pdfium.FPDF_FORMFIELD_RADIOBUTTON and not pdfium.FPDFAnnot_IsChecked(form, widget):
        return ""
    return f"[{title}: {value}]" if value else ""


def _box(annotation: Any) -> tuple[float, float, float, float]:
    box = pdfium.FS_RECTF()
    pdfium.FPDFAnnot_GetRect(annotation, box)
    return min(box.left, box.right), -max(box.top, box.bottom), max(box.left, box.right), -min(box.top, box.bottom)


def _read(pdf: Any, annotation: Any) -> Annotation:
    kind = pdfium.FPDFAnnot_GetSubtype(annotation)
    if kind in (pdfium.FPDF_ANNOT_LINK, pdfium.FPDF_ANNOT_POPUP):
        return Annotation("", None)
    if kind == pdfium.FPDF_ANNOT_WIDGET and pdf.formenv:
        return Annotation(_field(pdf.formenv, annotation), _box(annotation))
    if kind == pdfium.FPDF_ANNOT_WIDGET:
        return Annotation(_string(partial(pdfium.FPDFAnnot_GetStringValue, annotation, b"V")), _box(annotation))
    contents = _string(partial(pdfium.FPDFAnnot_GetStringValue, annotation, b"Contents"))
    if kind == pdfium.FPDF_ANNOT_FREETEXT:  # which is how a form without fields is filled in
        return Annotation(contents and f"[Typed: {contents}]", _box(annotation))
    return Annotation(contents and f"Comment: {contents}", None)


def annotations_of(pdf: Any, page: Any) -> Iterator[Annotation]:
    for number in range(pdfium.FPDFPage_GetAnnotCount(page.raw)):
        annotation = pdfium.FPDFPage_GetAnnot(page.raw, number)
        found = _read(pdf, annotation)
        pdfium.FPDFPage_CloseAnnot(annotation)
        if found.text:
            yield found
