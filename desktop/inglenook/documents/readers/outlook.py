"""Outlook's .msg: a compound file with a stream for each long property, as Microsoft's [MS-OXMSG] describes."""

import io
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from enum import IntEnum
from struct import iter_unpack
from typing import Any

import compressed_rtf
import olefile

from inglenook.base.i18n import tr
from inglenook.documents.document import Document
from inglenook.documents.readers.mail import MailReader, attached_message, fullest, header_lines, paragraphs
from inglenook.documents.readers.office.rtf import read_rtf

_SHORT_PROPERTIES = "__properties_version1.0"
_ATTACHED_MESSAGE = "__substg1.0_3701000D"
_RECIPIENT_KINDS = {1: "To", 2: "Cc", 3: "Bcc"}
# Windows' code pages that Python does not know by their numbers.
_CODE_PAGES = {20127: "ascii", 20866: "koi8-r", 21866: "koi8-u", 50220: "iso2022-jp", 51932: "euc-jp", 54936: "gb18030"}
_CODE_PAGES |= {28590 + part: f"iso8859-{part}" for part in range(1, 16)}


class Property(IntEnum):
    CLASS = 0x001A
    SUBJECT = 0x0037
    SENT = 0x0039
    START = 0x0060
    END = 0x0061
    RECIPIENT_KIND = 0x0C15
    SENDER_NAME = 0x0C1A
    SENDER_ADDRESS = 0x0C1F
    RECEIVED = 0x0E06
    BODY = 0x1000
    RTF_BODY = 0x1009
    HTML_BODY = 0x1013
    NAME = 0x3001
    ADDRESS = 0x3003
    SHORT_FILE_NAME = 0x3704
    FILE_NAME = 0x3707
    SMTP_ADDRESS = 0x39FE
    INTERNET_CODE_PAGE = 0x3FDE
    CODE_PAGE = 0x3FFD
    SENDER_SMTP_ADDRESS = 0x5D01


class _Storage:
    """A message, a recipient or an attachment. `header_bytes` come before its short properties."""

    def __init__(self, reader: "_Reader", path: list[str], entry: Any, header_bytes: int, code_page: int = 0) -> None:
        self._reader = reader
        self._path = path
        self._entries = {inner.name: inner for inner in entry.kids}
        packed = self.stream(_SHORT_PROPERTIES)[header_bytes:]
        self._numbers = {key: value for _, key, _, value in iter_unpack("<2HIQ", packed[: len(packed) // 16 * 16])}
        self.code_page = self.number(Property.CODE_PAGE) or self.number(Property.INTERNET_CODE_PAGE) or code_page

    def stream(self, name: str) -> bytes:
        return bytes(self._reader.file.openstream([*self._path, name]).read()) if name in self._entries else b""

    def inner(self, prefix: str, header_bytes: int) -> list["_Storage"]:
        found = sorted(name for name in self._entries if name.startswith(prefix))
        return [
            _Storage(self._reader, [*self._path, name], self._entries[name], header_bytes, self.code_page)
            for name in found
        ]

    def number(self, key: Property) -> int:
        return int(self._numbers.get(key, 0)) & 0xFFFFFFFF

    def time(self, key: Property) -> str:
        with suppress(OverflowError):
            if ticks := self._numbers.get(key):
                return format_datetime(datetime(1601, 1, 1, tzinfo=UTC) + timedelta(microseconds=ticks // 10))
        return ""

    def binary(self, key: Property) -> bytes:
        return self.stream(f"__substg1.0_{key:04X}0102")

    def text(self, *keys: Property) -> str:
        """Return the first of these that it has."""
        for key in keys:
            text = self.stream(f"__substg1.0_{key:04X}001F").decode("utf-16-le", "replace").rstrip("\0")
            narrow = self.stream(f"__substg1.0_{key:04X}001E").rstrip(b"\0")
            if text := text or self._reader.decoded(narrow, _encoding(self.code_page)):
                return text
        return ""

    def person(self, name_key: Property, *address_keys: Property) -> str:
        """Exchange's own addresses are long paths, and say nothing to a reader."""
        name = self.text(name_key)
        address = next((one for one in map(self.text, address_keys) if "@" in one), "")
        return f"{name} <{address}>" if name and address and address not in name else name or address


def _encoding(code_page: int) -> str:
    return _CODE_PAGES.get(code_page, f"cp{code_page}") if code_page else ""


class _Reader(MailReader):
    def __init__(self, file: Any, name: str, chosen_encoding: str) -> None:
        super().__init__(name, chosen_encoding)
        self.file = file

    def _body(self, message: _Storage) -> str:
        plain = message.text(Property.BODY)
        html = self.decoded(
            message.binary(Property.HTML_BODY).rstrip(b"\0"), _encoding(message.number(Property.INTERNET_CODE_PAGE))
        )
        if html := html or message.text(Property.HTML_BODY):
            return fullest([plain, self.from_html(html)])
        if not plain.strip() and (rtf := message.binary(Property.RTF_BODY)):
            document = read_rtf(compressed_rtf.decompress(rtf))
            self.omissions.others += document.left_out
            return document.pages[0]
        return plain

    def _attachment(self, attachment: _Storage) -> str:
        for message in attachment.inner(_ATTACHED_MESSAGE, 24):
            if message.stream(_SHORT_PROPERTIES):  # otherwise it is another program's object
                return attached_message(self.message(message))
        name = attachment.text(Property.FILE_NAME, Property.SHORT_FILE_NAME, Property.NAME)
        self.omissions.attachments.append(name or tr("one without a name"))
        return ""

    def message(self, message: _Storage) -> str:
        people: dict[str, list[str]] = {label: [] for label in _RECIPIENT_KINDS.values()}
        for recipient in message.inner("__recip_version1.0_", 8):
            label = _RECIPIENT_KINDS.get(recipient.number(Property.RECIPIENT_KIND) & 0xF, "To")
            people[label].append(recipient.person(Property.NAME, Property.SMTP_ADDRESS, Property.ADDRESS))
        kind = message.text(Property.CLASS).upper()
        if kind and not kind.startswith(("IPM.NOTE", "REPORT.")):
            self.omissions.others.append(
                tr("It is an Outlook item other than a mail, and some of its fields are left out.")
            )
        headers = (
            ("From", message.person(Property.SENDER_NAME, Property.SENDER_SMTP_ADDRESS, Property.SENDER_ADDRESS)),
            *((label, ", ".join(names)) for label, names in people.items()),
            ("Date", message.time(Property.SENT) or message.time(Property.RECEIVED)),
            ("Subject", message.text(Property.SUBJECT)),
            ("Starts", message.time(Property.START)),
            ("Ends", message.time(Property.END)),
        )
        attachments = map(self._attachment, message.inner("__attach_version1.0_", 8))
        return paragraphs((header_lines(headers), self._body(message), *attachments))


def is_outlook_message(data: bytes) -> bool:
    with suppress(OSError, ValueError), olefile.OleFileIO(io.BytesIO(data)) as file:
        return bool(file.exists(_SHORT_PROPERTIES))
    return False


def read_outlook_message(data: bytes, name: str, chosen_encoding: str) -> Document:
    with olefile.OleFileIO(io.BytesIO(data)) as file:
        reader = _Reader(file, name, chosen_encoding)
        return reader.document(reader.message(_Storage(reader, [], file.root, 32)))
