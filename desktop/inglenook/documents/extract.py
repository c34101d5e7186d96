"""What a file holds. Its text is all there, and whatever else it has is named; or else the file is refused.

The readers are slow to import and may hang on a damaged file, so these functions are called in a child process.
"""

from dataclasses import replace
from pathlib import Path

from inglenook.base.errors import UserError
from inglenook.base.text import decode_with_encoding, well_formed
from inglenook.base.units import MIB, size_text
from inglenook.conversation.parts import Attachment, FilePart, ImagePart, PageUnit
from inglenook.documents.document import MAX_CHARACTERS, MAX_TABLE_CHARACTERS, Document, ranges_text, too_long
from inglenook.documents.images import is_image, read_image

MAX_FILE_BYTES = 100 * MIB
MAX_SCANNED_PAGES = 10  # each is an image in the prompt
_OFFICE_SIGNATURES = (b"PK\3\4", b"\xd0\xcf\x11\xe0", b"{\\rtf")
_WEB_PAGES = (".html", ".htm", ".xhtml")
_TABLES = (".csv", ".tsv")


def pasted(text: str) -> FilePart:
    if len(text) > MAX_CHARACTERS:
        raise too_long("The pasted text")
    return FilePart("Pasted text", well_formed(text).replace("\r\n", "\n"))


def file_bytes(path: Path, name: str) -> bytes:
    if not path.exists():
        raise UserError(f"{name} is not there. Check the path {well_formed(str(path))}.")
    if not path.is_file():
        raise UserError(f"{name} is not a file. To ask about a folder, add it under Documents.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{name} is larger than {size_text(MAX_FILE_BYTES)}, which is the limit. Split it into parts.")
    return path.read_bytes()


def is_pdf(data: bytes, name: str) -> bool:
    """Some programs write a few bytes before the signature."""
    return data.startswith(b"%PDF-") or (name.lower().endswith(".pdf") and b"%PDF-" in data[:1024])


def _most_characters(name: str, unit: PageUnit | None = None) -> int:
    return MAX_TABLE_CHARACTERS if unit == "sheet" or name.lower().endswith(_TABLES) else MAX_CHARACTERS


def _read_text_file(data: bytes, name: str, chosen_encoding: str) -> Document:
    ending = Path(name).suffix.lower()
    holds_pictures = ending in (*_WEB_PAGES, ".ipynb")
    limit = _most_characters(name)
    if len(data) > 4 * limit and not holds_pictures:  # no encoding takes over four bytes for a character
        raise too_long(name, limit)
    text, encoding = decode_with_encoding(data, name, chosen_encoding)
    if ending in _WEB_PAGES:
        from inglenook.documents.readers.web_page import read_html

        return replace(read_html(text), encoding=encoding)
    if ending == ".ipynb":
        from inglenook.documents.readers.notebook import read_notebook

        return replace(read_notebook(text, name), encoding=encoding)
    return Document((text.rstrip("\n"),), encoding=encoding)


def _read_by_kind(data: bytes, name: str, encoding: str) -> Document:
    if is_pdf(data, name):
        from inglenook.documents.readers.pdf import read_pdf

        return read_pdf(data, name)
    if data.startswith(_OFFICE_SIGNATURES):
        from inglenook.documents.readers.office import read_office

        return read_office(data, name)
    if name.lower().endswith((".eml", ".mht", ".mhtml")):
        from inglenook.documents.readers.mail import read_mail

        return read_mail(data)
    return _read_text_file(data, name, encoding)


def _parsed(data: bytes, name: str, encoding: str) -> Document:
    try:
        document = _read_by_kind(data, name, encoding)
    except UserError:
        raise
    except RecursionError:
        raise UserError(f"{name} is nested too deeply to be read. Save it as PDF or text.") from None
    except Exception as error:  # the libraries fail with dozens of kinds
        raise UserError(f"{name} cannot be read ({error}). Save it again, or as plain text.") from None
    if sum(map(len, document.pages)) > (limit := _most_characters(name, document.unit)):
        raise too_long(name, limit)
    if not (document.has_text or document.scans):
        raise UserError(" ".join((f"{name} has no text in it.", *document.left_out)))
    return replace(document, pages=tuple(map(well_formed, document.pages)))


def _noting_scans(document: Document, unseen: tuple[int, ...], advice: str) -> Document:
    notes = (f"Scans are left out: {ranges_text(unseen)}. {advice}",) if unseen else ()
    return replace(document, left_out=(*notes, *document.left_out))


def read_document(path: Path, encoding: str = "") -> Document:
    """Read a file's text alone. `encoding` is the user's choice for a text file."""
    name = well_formed(path.name)
    data = file_bytes(path, name)
    if is_image(data, name):
        raise UserError(f"{name} is a picture, and has no text to read. Attach it for a model that sees.")
    document = _parsed(data, name, encoding)
    return _noting_scans(document, document.scans, "Attach the file for a model that sees, or run text recognition.")


def read_attachment(path: Path, encoding: str = "", sees: bool = False) -> tuple[Attachment, ...]:
    """Scanned pages become images for a model that `sees`, and also where the file has nothing else."""
    name = well_formed(path.name)
    data = file_bytes(path, name)
    if is_image(data, name):
        return (read_image(data, name),)
    document = _parsed(data, name, encoding)
    shows_scans = sees or not document.has_text
    shown = document.scans[:MAX_SCANNED_PAGES] if shows_scans else ()
    images: list[ImagePart] = []
    if shown:
        from inglenook.documents.readers.pdf import page_pictures

        images = page_pictures(data, name, shown)
    advice = (
        f"A message takes {MAX_SCANNED_PAGES} scanned pages of a file." if shown else "They need a model that sees."
    )
    document = _noting_scans(document, document.scans[len(shown) :], advice)
    part = document.as_part(name, well_formed(str(path.absolute())))
    return (*images, part) if part.text or part.left_out else tuple(images)
