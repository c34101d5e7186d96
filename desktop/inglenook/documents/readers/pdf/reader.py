"""A whole PDF as a document."""

from contextlib import closing
from typing import Any

import pypdfium2.raw as pdfium

from inglenook.base.i18n import tr
from inglenook.documents.document import MAX_CHARACTERS, Document, ranges_text, too_long
from inglenook.documents.layout.hyphens import with_hyphens_settled
from inglenook.documents.readers.pdf.calls import opened
from inglenook.documents.readers.pdf.page import Kind, read_page
from inglenook.documents.readers.symbols import UNKNOWN


def _left_out(pdf: Any, pages: list[str], kinds: list[Kind]) -> tuple[str, ...]:
    notes = []
    if pictured := [number for number, kind in enumerate(kinds, 1) if kind is Kind.PICTURED]:
        notes.append(tr("The pictures on {pages} are left out.", pages=ranges_text(pictured)))
    if unknown := [number for number, text in enumerate(pages, 1) if UNKNOWN in text]:
        notes.append(
            tr(
                "The file does not say what some signs on {pages} mean, and � stands in their places.",
                pages=ranges_text(unknown),
            )
        )
    if names := [attached.get_name() for attached in map(pdf.get_attachment, range(pdf.count_attachments()))]:
        notes.append(tr("The files inside it are left out: {names}.", names=", ".join(names[:20])))
    if pdf.get_formtype() == pdfium.FORMTYPE_XFA_FULL:
        notes.append(tr("Its form can be read only by Adobe Reader. Print it to a new PDF there."))
    return tuple(notes)


def read_pdf(data: bytes, name: str) -> Document:
    """The pages that need OCR are listed as scans, and have only the text that could be read without it."""
    pages, kinds = [], []
    length = 0
    with opened(data, name) as pdf:
        for index in range(len(pdf)):
            with closing(pdf[index]) as page:
                read = read_page(pdf, page)
            pages.append(read.text)
            kinds.append(read.kind)
            if (length := length + len(read.text)) > MAX_CHARACTERS:
                raise too_long(name)
        left_out = _left_out(pdf, pages, kinds)
    scans = tuple(number for number, kind in enumerate(kinds, 1) if kind in (Kind.SCAN, Kind.GARBLED))
    return Document(tuple(with_hyphens_settled(pages)), "page", left_out=left_out, scans=scans)
