"""The content of files and images, stored once under its SHA-256 however many messages and chats hold it."""

import hashlib
import sqlite3

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr


class BlobErased(UserError):
    def __init__(self) -> None:
        super().__init__(tr("An attachment is gone, because its message has been deleted. Attach it again."))


def put(db: sqlite3.Connection, data: bytes, digest: str = "") -> str:
    """Store content, and return its hash, which the caller may know already. It stays only if a chat uses it."""
    digest = digest or hashlib.sha256(data).hexdigest()
    db.execute("INSERT OR IGNORE INTO blobs (hash, data) VALUES (?, ?)", (digest, data))
    return digest


def use(db: sqlite3.Connection, chat_id: int, digest: str) -> None:
    db.execute("INSERT OR IGNORE INTO blob_uses (chat_id, hash) VALUES (?, ?)", (chat_id, digest))


def has(db: sqlite3.Connection, digest: str) -> bool:
    return bool(db.execute("SELECT 1 FROM blobs WHERE hash = ?", (digest,)).fetchone())


def get(db: sqlite3.Connection, digest: str) -> bytes:
    if not (row := db.execute("SELECT CAST(data AS BLOB) FROM blobs WHERE hash = ?", (digest,)).fetchone()):
        raise BlobErased
    data: bytes = row[0]
    return data


def release(db: sqlite3.Connection, chat_id: int) -> None:
    db.execute("DELETE FROM blob_uses WHERE chat_id = ?", (chat_id,))


def release_unused(db: sqlite3.Connection, chat_id: int, digests: set[str]) -> bool:
    """Let go of content unless the chat's draft or one of its messages still holds it. Return whether any went."""
    query = """SELECT 1 FROM messages WHERE chat_id = :chat AND instr(parts, :digest)
        UNION ALL SELECT 1 FROM chats WHERE id = :chat AND instr(draft, :digest)"""
    unused = [one for one in digests if not db.execute(query, {"chat": chat_id, "digest": one}).fetchone()]
    for digest in unused:
        db.execute("DELETE FROM blob_uses WHERE chat_id = ? AND hash = ?", (chat_id, digest))
    if unused:
        erase_unused(db)
    return bool(unused)


def erase_unused(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM blobs WHERE hash NOT IN (SELECT hash FROM blob_uses)")
