"""The content of files and images, stored once under its SHA-256 however many messages and chats hold it."""

import hashlib
import sqlite3


def put(db: sqlite3.Connection, chat_id: int, data: bytes, digest: str = "") -> str:
    """Store content for a chat, and return its hash, which the caller may know already."""
    digest = digest or hashlib.sha256(data).hexdigest()
    db.execute("INSERT OR IGNORE INTO blobs (hash, data) VALUES (?, ?)", (digest, data))
    db.execute("INSERT OR IGNORE INTO blob_uses (chat_id, hash) VALUES (?, ?)", (chat_id, digest))
    return digest


def get(db: sqlite3.Connection, digest: str) -> bytes | None:
    row = db.execute("SELECT CAST(data AS BLOB) FROM blobs WHERE hash = ?", (digest,)).fetchone()
    return row[0] if row else None


def release(db: sqlite3.Connection, chat_id: int) -> None:
    db.execute("DELETE FROM blob_uses WHERE chat_id = ?", (chat_id,))


def release_unused(db: sqlite3.Connection, chat_id: int, digests: set[str]) -> None:
    """Let go of content that has left a chat, unless its draft or one of its messages still holds it."""
    query = """SELECT 1 FROM messages WHERE chat_id = :chat AND instr(parts, :digest)
        UNION ALL SELECT 1 FROM chats WHERE id = :chat AND instr(draft, :digest)"""
    for digest in digests:
        if not db.execute(query, {"chat": chat_id, "digest": digest}).fetchone():
            db.execute("DELETE FROM blob_uses WHERE chat_id = ? AND hash = ?", (chat_id, digest))
            erase_unused(db)


def erase_unused(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM blobs WHERE hash NOT IN (SELECT hash FROM blob_uses)")
