"""A summary is stored with the last message that it covers, so every branch through that message shares it."""

import sqlite3
from collections.abc import Collection

from inglenook.chats import rows
from inglenook.chats.tree import WholeChat


def drop_below(db: sqlite3.Connection, chat_id: int, message_id: int) -> None:
    """Erase the later summaries that cover a message."""
    later = "FROM messages WHERE chat_id = ? AND id > ?"
    if not db.execute(f"SELECT 1 {later} AND summary IS NOT NULL", (chat_id, message_id)).fetchone():
        return
    below = {message_id}
    query = f"SELECT id, parent_id, summary IS NOT NULL {later} ORDER BY id"
    for child_id, parent_id, has_summary in db.execute(query, (chat_id, message_id)).fetchall():
        if parent_id in below:
            below.add(child_id)
            if has_summary:
                rows.update(db, "messages", child_id, {"summary": None})


def put_back(db: sqlite3.Connection, before: WholeChat, returning: Collection[int], present: Collection[int]) -> None:
    """Restore the summaries that went with the `returning` messages, unless they cover another that is deleted."""
    with_whole_branch: set[int | None] = {None}
    affected = set(returning)
    for message in before.messages:
        if message.parent_id in affected:
            affected.add(message.id)
        if message.id in present and message.parent_id in with_whole_branch:
            with_whole_branch.add(message.id)
            if message.summary and message.id in affected:
                rows.update(db, "messages", message.id, {"summary": message.summary})
