"""Word, Excel, PowerPoint, OpenDocument, RTF and EPUB, as the Markdown that anydoc makes of them.

anydoc can upload a file for text recognition. That is never asked of it here.
"""

import zipfile
import zlib
from collections.abc import Callable
from xml.etree.ElementTree import ParseError

import anydoc

from inglenook.base.errors import UserError
from inglenook.documents.document import Document, pictures_left_out
from inglenook.documents.readers import amendments
from inglenook.documents.readers.amendments import Amendments
from inglenook.documents.readers.package import PAGE_BREAK, Package
from inglenook.documents.readers.sheets.ods import read_ods
from inglenook.documents.readers.sheets.xlsx import read_xlsx

_AMEND: dict[str, Callable[[Package], Amendments]] = {
    "docx": amendments.amend_docx,
    "pptx": amendments.amend_pptx,
    "epub": amendments.amend_epub,
    **dict.fromkeys(("odt", "odp"), amendments.amend_open_document),
}
_WORKBOOKS = ("xlsx", "ods")
_OLD_FORMAT = (
    "This old format is read without its pictures, headers, comments, page numbers and superscripts. "
    "Save it in today's format to keep them."
)
_ENCRYPTED_PACKAGE = "EncryptedPackage".encode("utf-16-le")


def _read_workbook(data: bytes, name: str, kind: anydoc.Format) -> Document:
    if not data.startswith(b"PK"):
        from inglenook.documents.readers.sheets.xls import read_xls

        return read_xls(data, name)
    package = Package(data, name)
    if kind == "ods":
        return read_ods(package, name)
    if package.main_part().endswith(".bin"):
        from inglenook.documents.readers.sheets.xlsb import read_xlsb

        return read_xlsb(package, name)
    return read_xlsx(package, name)


def _convert(data: bytes, name: str, kind: anydoc.Format) -> Document:
    if kind in _WORKBOOKS:
        return _read_workbook(data, name, kind)
    if kind == "rtf":
        text = anydoc.to_markdown_bytes(amendments.amend_rtf(data), kind)
        pictures = data.count(b"{\\pict") - data.count(b"{\\nonshppict")  # the latter repeats one for old programs
        return Document((text.strip(),), left_out=pictures_left_out(pictures))
    if not data.startswith(b"PK"):
        return Document((anydoc.to_markdown_bytes(data, kind).strip(),), left_out=(_OLD_FORMAT,))
    package = Package(data, name)
    found = _AMEND[kind](package)
    text = anydoc.to_markdown_bytes(package.saved(), kind)
    pages = text.split(PAGE_BREAK)
    if margins := "\n".join(dict.fromkeys(found.margins)):
        last = max((at for at, page in enumerate(pages) if page.strip()), default=0)
        pages[last] = f"{pages[last].rstrip()}\n\n{margins}"
    left_out = (*found.left_out, *pictures_left_out(package.pictures))
    return Document(tuple(page.strip() for page in pages), found.unit, left_out=left_out)


def read_office(data: bytes, name: str) -> Document:
    locked = UserError(f"{name} is locked with a password. Save a copy without it.")
    kind = anydoc.format_from_bytes(data)
    if not kind and _ENCRYPTED_PACKAGE in data:
        raise locked
    if not kind or (data.startswith(b"PK") and kind not in (*_AMEND, *_WORKBOOKS)):
        raise UserError(
            f"{name} is damaged, or is an archive or a kind of document that cannot be read. Save it as PDF or text."
        )
    try:
        return _convert(data, name, kind)
    except anydoc.EncryptedError:
        raise locked from None
    except (anydoc.ConvertError, zipfile.BadZipFile, zlib.error, ParseError, StopIteration, RuntimeError) as error:
        if kind.startswith("od") and isinstance(error, ParseError):  # OpenDocument encrypts each file in the archive
            raise UserError(f"{name} is damaged, or locked with a password. Save a copy without one.") from None
        raise UserError(f"{name} cannot be read ({error}). Save it again, or as PDF.") from None
