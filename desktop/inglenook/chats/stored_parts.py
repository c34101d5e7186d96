"""Parts in the database, where `blob` is the hash of a binary part's bytes or of a file's text."""

import sqlite3
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from weakref import WeakValueDictionary

import msgspec

from inglenook.chats import blobs, part_json
from inglenook.chats.part_json import Json
from inglenook.conversation.parts import BinaryPart, Blob, FilePart, ImagePart, Part, UnknownPart

LOST_FILE = "[The text of this file was lost when the chats' database was damaged.]"
LOST_IMAGE = "[This image was lost when the chats' database was damaged.]"
LoadBlob = Callable[[str], bytes]  # by its hash
# By their stored JSON. A chat is read again at each change, and the text of its files need not be.
_files_in_use: WeakValueDictionary[bytes, FilePart] = WeakValueDictionary()


def _store(db: sqlite3.Connection, chat_id: int, part: Part) -> Json:
    fields = part_json.without_content(part)
    if isinstance(part, FilePart):
        fields["blob"] = blobs.put(db, fields.pop("text").encode())
    elif isinstance(part, BinaryPart) and part.has_content:
        fields["blob"] = part.digest
        if not blobs.has(db, part.digest):
            with suppress(blobs.BlobErased):  # the rest of the message must still be saved
                blobs.put(db, part.data, part.digest)
    if isinstance(fields.get("blob"), str):
        blobs.use(db, chat_id, fields["blob"])
    return fields


def store(db: sqlite3.Connection, chat_id: int, parts: Iterable[Part]) -> list[Json]:
    """Put the parts' content among the blobs, and return what their row holds."""
    return [_store(db, chat_id, part) for part in parts]


def _without_hash(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if name != "blob"}


def _load_file(db: sqlite3.Connection, fields: Json) -> Part:
    key = msgspec.json.encode(fields)
    if in_use := _files_in_use.get(key):
        return in_use
    text = blobs.get(db, fields["blob"]).decode(errors="replace")
    part = part_json.from_json(_without_hash(fields) | {"text": text})
    if isinstance(part, FilePart):
        _files_in_use[key] = part
    return part


def _load(db: sqlite3.Connection, fields: Json, load_blob: LoadBlob | None) -> Part:
    kind = part_json.kind_of(fields)
    digest = fields.get("blob")
    if not (isinstance(digest, str) and issubclass(kind, FilePart | BinaryPart)):
        return part_json.from_json(fields)
    if not blobs.has(db, digest):
        if kind in (FilePart, ImagePart):
            lost = {"type": "file", "text": LOST_IMAGE if kind is ImagePart else LOST_FILE}
            return part_json.from_json(_without_hash(fields) | lost)
        return UnknownPart(fields)
    if kind is FilePart:
        return _load_file(db, fields)
    load = partial(load_blob, digest) if load_blob else partial(blobs.get, db, digest)
    return part_json.from_json(_without_hash(fields), Blob(digest, load))


def load(db: sqlite3.Connection, stored: Iterable[Json], load_blob: LoadBlob | None = None) -> tuple[Part, ...]:
    """Binary parts get their bytes from `load_blob` when they are used. Without it, only while `db` is held."""
    return tuple(_load(db, fields, load_blob) for fields in stored)


def in_memory(db: sqlite3.Connection, parts: Iterable[Part]) -> tuple[Part, ...]:
    """Return parts that hold their own bytes, and so outlive their rows."""

    def loaded(part: Part) -> Part:
        if isinstance(part, BinaryPart) and isinstance(part.content, Blob):
            return part_json.with_content(part, blobs.get(db, part.digest))
        return part

    return tuple(map(loaded, parts))
