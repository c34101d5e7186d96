"""Tells Office's and OpenDocument's formats apart, and reads each.

anydoc can upload a file for text recognition. That is never asked of it here.
"""

import re
import zipfile
import zlib
from collections.abc import Callable
from xml.etree.ElementTree import ParseError

import anydoc

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.documents.document import Document, locked
from inglenook.documents.readers.office.findings import Findings
from inglenook.documents.readers.office.open_document import fix_open_document
from inglenook.documents.readers.office.powerpoint import fix_pptx
from inglenook.documents.readers.office.rtf import read_rtf
from inglenook.documents.readers.office.word import fix_docx
from inglenook.documents.readers.package import Package
from inglenook.documents.readers.sheets.ods import read_ods
from inglenook.documents.readers.sheets.xlsx import read_xlsx


def _fix_epub(package: Package) -> Findings:
    for name in package.names(r"(?i).*\.x?html?"):
        package.files[name] = re.sub(rb"<sup\b[^<>]*(?<!/)>(?=[-\d])", rb"\g<0>^", package.files[name])
        package.files[name] = re.sub(rb"<sub\b[^<>]*(?<!/)>(?=\w)", rb"\g<0>_", package.files[name])
    return Findings()


_FIX_UPS: dict[str, Callable[[Package], Findings]] = {
    "docx": fix_docx,
    "pptx": fix_pptx,
    "epub": _fix_epub,
    "odt": fix_open_document,
    "odp": fix_open_document,
}
_WORKBOOKS = ("xlsx", "ods")
_OLD_FORMAT = tr(
    "This old format is read without its pictures, headers, comments, page numbers, superscripts, symbols and forms, "
    "and nothing hidden is marked. A slide's text may be out of order. Save it in today's format to keep all that."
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
        return read_rtf(data)
    if not data.startswith(b"PK"):
        return Document((anydoc.to_markdown_bytes(data, kind).strip(),), left_out=(_OLD_FORMAT,))
    package = Package(data, name)
    found = _FIX_UPS[kind](package)
    found.omissions.pictures += package.pictures
    found.omissions.has_macros = package.has_macros
    return found.document(anydoc.to_markdown_bytes(package.saved(), kind))


def read_office(data: bytes, name: str) -> Document:
    kind = anydoc.format_from_bytes(data)
    if not kind and _ENCRYPTED_PACKAGE in data:
        raise locked(name)
    if not kind or (data.startswith(b"PK") and kind not in (*_FIX_UPS, *_WORKBOOKS)):
        raise UserError(
            tr(
                "{name} is damaged, or is an archive or a kind of document that cannot be read. "
                "Save it as PDF or text.",
                name=name,
            )
        )
    try:
        return _convert(data, name, kind)
    except anydoc.EncryptedError:
        raise locked(name) from None
    except RecursionError:
        raise
    except (anydoc.ConvertError, zipfile.BadZipFile, zlib.error, ParseError, LookupError, RuntimeError) as error:
        if kind.startswith("od") and isinstance(error, ParseError):  # OpenDocument encrypts each file in the archive
            raise UserError(
                tr("{name} is damaged, or locked with a password. Save a copy without one.", name=name)
            ) from None
        raise UserError(
            tr("{name} cannot be read ({error}). Save it again, or as PDF.", name=name, error=error)
        ) from None
