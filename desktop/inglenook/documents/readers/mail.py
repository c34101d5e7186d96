"""A saved email, or a web page that was saved in the same format."""

import re
from collections.abc import Iterable
from contextlib import suppress
from email import message_from_bytes, policy
from email.message import EmailMessage
from typing import cast

from inglenook.base.text import decode_with_encoding, widest_codec
from inglenook.documents.document import Document
from inglenook.documents.readers.omissions import Omissions
from inglenook.documents.readers.web_page.convert import html_text

_HEADERS = ("From", "Reply-To", "To", "Cc", "Bcc", "Date", "Subject")
_TRANSFER = "Content-Transfer-Encoding"
_UTF8_MARK = b"\xef\xbb\xbf"
_ADDRESS_OF_LINK = re.compile(r"\]\([^()\s]*\)")


def header_lines(headers: Iterable[tuple[str, object]]) -> str:
    return "\n".join(f"{label}: {' '.join(str(value).split())}" for label, value in headers if value)


def paragraphs(pieces: Iterable[str]) -> str:
    return "\n\n".join(piece.strip() for piece in pieces if piece.strip()).replace("\r\n", "\n")


def attached_message(text: str) -> str:
    return f"Attached message:\n{text}"


def fullest(versions: list[str]) -> str:
    """Take the first, which is the plainest, unless it is a stub such as "View this message in your browser"."""
    sizes = [sum(map(str.isalnum, _ADDRESS_OF_LINK.sub("", version))) for version in versions]
    return next((version for version, size in zip(versions, sizes, strict=True) if 1.5 * size >= max(sizes)), "")


class MailReader:
    """What the parts of one mail share, in either format."""

    def __init__(self, name: str, chosen_encoding: str) -> None:
        self._name = name
        self._chosen_encoding = chosen_encoding
        self._guessed_encoding = ""
        self.omissions = Omissions()

    def decoded(self, data: bytes, declared: str) -> str:
        with suppress(LookupError, ValueError):  # the part names no encoding, or a wrong one
            return data.decode(widest_codec(declared or "ascii"))
        text, self._guessed_encoding = decode_with_encoding(data, self._name, self._chosen_encoding)
        return text

    def from_html(self, markup: str) -> str:
        return html_text(markup, self._name, self.omissions)

    def document(self, text: str) -> Document:
        return Document((text,), encoding=self._guessed_encoding, left_out=self.omissions.sentences())


def _is_page_furniture(part: EmailMessage) -> bool:
    """A page's style sheets and fonts say nothing, and the page itself counts its pictures."""
    kind = part.get_content_type()
    return kind.startswith(("image/", "font/", "text/css")) and not part.is_attachment()


class _MimeReader(MailReader):
    was_saved_as_unicode = False

    def _leaf(self, part: EmailMessage) -> str:
        kind = part.get_content_type()
        # A multipart that has lost its boundaries is one text.
        if part.is_attachment() or not kind.startswith(("text/plain", "text/html", "text/markdown", "multipart/")):
            self.omissions.attachments.append(part.get_filename() or kind)
            return ""
        transfer = str(part.get(_TRANSFER, "")).strip().lower()
        if is_encoded := transfer in ("base64", "quoted-printable"):
            part.replace_header(_TRANSFER, transfer)  # with a space after it, Python would leave the part encoded
        data = cast(bytes, part.get_payload(decode=True))
        was_rewritten = self.was_saved_as_unicode and not is_encoded and not data.isascii()
        text = self.decoded(data, "utf-8" if was_rewritten else part.get_content_charset(""))
        return self.from_html(text) if kind == "text/html" else text

    def _part(self, part: EmailMessage) -> str:
        if not part.is_multipart():
            return self._leaf(part)
        inner = cast(list[EmailMessage], part.get_payload())
        match part.get_content_type():
            case "multipart/alternative":
                return fullest([self._part(version) for version in inner])
            case "multipart/related":
                return paragraphs(self._part(one) for one in inner if not _is_page_furniture(one))
            case "message/delivery-status":
                return paragraphs(header_lines(one.items()) for one in inner)
            case kind if kind.startswith("message/"):
                return paragraphs(attached_message(self.message(one)) for one in inner)
        return paragraphs(map(self._part, inner))

    def message(self, mail: EmailMessage) -> str:
        return paragraphs((header_lines((name, mail[name]) for name in _HEADERS), self._part(mail)))


def read_mail(data: bytes, name: str, chosen_encoding: str) -> Document:
    """Notepad and PowerShell save a mail again as Unicode, and leave its headers saying otherwise."""
    is_wide = b"\0" in data[:4]
    reader = _MimeReader(name, chosen_encoding)
    reader.was_saved_as_unicode = is_wide or data.startswith(_UTF8_MARK)
    if is_wide:
        data = decode_with_encoding(data, name)[0].encode()
    mail = message_from_bytes(data.removeprefix(_UTF8_MARK).lstrip(), policy=policy.default)
    return reader.document(reader.message(mail))
