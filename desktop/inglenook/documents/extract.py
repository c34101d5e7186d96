"""What a file holds. Its text is all there, and whatever else it has is named; or else the file is refused.

The readers are slow to import and may hang on a damaged file, so these functions are called in a child process.
"""

import hashlib
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from inglenook.base.errors import UserError
from inglenook.base.i18n import joined, tr
from inglenook.base.text import decode_with_encoding, well_formed
from inglenook.base.units import MIB, size_text
from inglenook.conversation.parts import Attachment, FilePart, ImagePart, PageUnit
from inglenook.documents.document import MAX_CHARACTERS, MAX_TABLE_CHARACTERS, Document, too_long
from inglenook.documents.images import count_pages, is_image, read_image, read_pages
from inglenook.documents.ocr.results import with_scans_read

MAX_FILE_BYTES = 100 * MIB
MAX_SCANNED_PAGES = 10  # each is an image in the prompt
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_OFFICE_SIGNATURES = (b"PK\3\4", _COMPOUND_FILE, b"{\\rtf")
_HTML_TAG = re.compile(rb"(?i)<html\b|<table\b")
_WEB_PAGES = (".html", ".htm", ".xhtml")
_TABLES = (".csv", ".tsv")


def pasted(text: str, name: str = "Pasted text") -> FilePart:
    if len(text) > MAX_CHARACTERS:
        raise too_long(tr("The pasted text"))
    return FilePart(name, well_formed(text).replace("\r\n", "\n"))


def file_bytes(path: Path, name: str) -> bytes:
    if not path.exists():
        raise UserError(tr("{name} is not there. Check the path {path}.", name=name, path=well_formed(str(path))))
    if not path.is_file():
        raise UserError(tr("{name} is not a file. To ask about a folder, add it under Documents.", name=name))
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(
            tr(
                "{name} is larger than {limit}, which is the limit. Split it into parts.",
                name=name,
                limit=size_text(MAX_FILE_BYTES),
            )
        )
    return path.read_bytes()


def is_pdf(data: bytes, name: str) -> bool:
    """Some programs write a few bytes before the signature."""
    return data.startswith(b"%PDF-") or (name.lower().endswith(".pdf") and b"%PDF-" in data[:1024])


def _most_characters(name: str, unit: PageUnit | None = None) -> int:
    return MAX_TABLE_CHARACTERS if unit == "sheet" or name.lower().endswith(_TABLES) else MAX_CHARACTERS


def _read_text_file(data: bytes, name: str, chosen_encoding: str) -> Document:
    ending = Path(name).suffix.lower()
    # Web applications export a table as HTML under Excel's or Word's ending, and those programs open it.
    is_web_page = ending in _WEB_PAGES or (ending in (".xls", ".doc") and bool(_HTML_TAG.search(data, 0, 4096)))
    holds_pictures = is_web_page or ending == ".ipynb"
    limit = _most_characters(name)
    if len(data) > 4 * limit and not holds_pictures:  # no encoding takes over four bytes for a character
        raise too_long(name, limit)
    text, encoding = decode_with_encoding(data, name, chosen_encoding)
    if is_web_page:
        from inglenook.documents.readers.web_page.convert import read_html

        return replace(read_html(text, name), encoding=encoding)
    if ending == ".ipynb":
        from inglenook.documents.readers.notebook import read_notebook

        return replace(read_notebook(text, name), encoding=encoding)
    return Document((text.rstrip("\n"),), encoding=encoding)


def _read_by_kind(data: bytes, name: str, encoding: str) -> Document:
    if is_pdf(data, name):
        from inglenook.documents.readers.pdf.reader import read_pdf

        return read_pdf(data, name)
    if data.startswith(_COMPOUND_FILE):
        from inglenook.documents.readers.outlook import is_outlook_message, read_outlook_message

        if is_outlook_message(data):
            return read_outlook_message(data, name, encoding)
    if data.startswith(_OFFICE_SIGNATURES):
        from inglenook.documents.readers.office.convert import read_office

        return read_office(data, name)
    if name.lower().endswith((".eml", ".mht", ".mhtml")):
        from inglenook.documents.readers.mail import read_mail

        return read_mail(data, name, encoding)
    return _read_text_file(data, name, encoding)


def _parsed(data: bytes, name: str, encoding: str) -> Document:
    try:
        document = _read_by_kind(data, name, encoding)
    except UserError:
        raise
    except RecursionError:
        raise UserError(tr("{name} is nested too deeply to be read. Save it as PDF or text.", name=name)) from None
    except Exception as error:  # the libraries fail with dozens of kinds
        raise UserError(
            tr("{name} cannot be read ({error}). Save it again, or as plain text.", name=name, error=error)
        ) from None
    if sum(map(len, document.pages)) > (limit := _most_characters(name, document.unit)):
        raise too_long(name, limit)
    if not (document.has_text or document.scans):
        raise UserError(joined(" ", (tr("{name} has no text in it.", name=name), *document.left_out)))
    return replace(document, pages=tuple(map(well_formed, document.pages)))


def _read(data: bytes, name: str, encoding: str) -> Document:
    if is_image(data, name):
        numbers = tuple(range(1, count_pages(data, name) + 1))
        document = Document(("",) * len(numbers), "page" if numbers[1:] else None, scans=numbers)
    else:
        document = _parsed(data, name, encoding)
    if not document.scans:
        return document
    return with_scans_read(replace(document, digest=hashlib.sha256(data).hexdigest()), {})


def read_document(path: Path, encoding: str = "") -> Document:
    """Read all that needs no OCR. `encoding` is the user's choice for a text file."""
    name = well_formed(path.name)
    return _read(file_bytes(path, name), name, encoding)


def read_download(address: str, data: bytes, media_type: str, charset: str) -> FilePart:
    """Read what a web address gave. A page is named by its title, and a file as its address names it."""
    url = urlsplit(address)
    name = well_formed(unquote(url.path.rstrip("/").rpartition("/")[2])) or url.netloc
    try:
        encoding = (
            charset if b"a".decode(charset or "ascii", "replace") and not charset.lower().startswith("utf") else ""
        )
    except LookupError:
        encoding = ""
    if media_type in ("text/html", "application/xhtml+xml") and not is_pdf(data, name):
        from inglenook.documents.readers.web_page.article import read_article

        title, document = read_article(decode_with_encoding(data, name, encoding)[0], name)
        name = well_formed(title)[:120] or name
    else:
        document = replace(_parsed(data, name, encoding), encoding="", scans=())
    if not document.has_text:
        raise UserError(
            tr("{name} has no text without its scripts or pictures. Save it as PDF, and attach that.", name=name)
        )
    return replace(document, pages=tuple(map(well_formed, document.pages))).as_part(name, address)


def _pictures_of_scans(data: bytes, name: str, document: Document) -> list[ImagePart]:
    if is_image(data, name):
        return read_pages(data, name, MAX_SCANNED_PAGES)
    from inglenook.documents.readers.pdf.pictures import page_pictures

    return page_pictures(data, name, document.scans[:MAX_SCANNED_PAGES])


def read_data(path: Path, data: bytes) -> tuple[Attachment, ...]:
    """Read a file that is not on the disk, and so cannot wait for OCR. `path` only names it."""
    name = well_formed(path.name)
    if is_image(data, name):
        return (read_image(data, name),)
    document = _read(data, name, "")
    if not document.has_text:
        raise UserError(tr("{name} is a scan. Save it as a file, and attach that.", name=name))
    return (replace(document, scans=()).as_part(name),)


def read_attachment(path: Path, encoding: str = "", sees: bool = False) -> tuple[Attachment, ...]:
    """A model that `sees` gets a file's first scans as images too."""
    name = well_formed(path.name)
    data = file_bytes(path, name)
    if is_image(data, name) and count_pages(data, name) == 1:
        return (read_image(data, name),)
    document = _read(data, name, encoding)
    images = _pictures_of_scans(data, name, document) if sees and document.scans else []
    return *images, document.as_part(name, well_formed(str(path.absolute())))
