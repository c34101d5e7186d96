"""Projects as rows, and what a chat takes from its project.

A project's instructions are read at each reply. Its model, documents and tools are copied into its chats, so that a
chat can differ, and each change of the project is passed on to them.
"""

import sqlite3
from dataclasses import replace

from inglenook.chats import overwrites, rows
from inglenook.chats.overwrites import Kind
from inglenook.chats.tree import Chat, Project

_NO_PROJECT = Project()


def _follow(own: tuple[str, ...], old: tuple[str, ...], new: tuple[str, ...]) -> tuple[str, ...]:
    kept = (name for name in own if name in new or name not in old)
    return tuple(dict.fromkeys((*kept, *(name for name in new if name not in old))))


def moved(chat: Chat, project: Project | None) -> Chat:
    """Return the chat in another project, in none, or in a newer version of its own. Its own choices stay."""
    old = chat.project or _NO_PROJECT
    new = project or _NO_PROJECT
    options = replace(
        chat.options,
        documents=_follow(chat.options.documents, old.documents, new.documents),
        tools=_follow(chat.options.tools, old.tools, new.tools),
    )
    has_own_model = old.uid == new.uid and chat.model != old.model and bool(old.model)
    takes_model = new.model and new.model != old.model and not has_own_model
    return replace(chat, project=project, options=options, model=new.model if takes_model else chat.model)


def listed(db: sqlite3.Connection) -> list[Project]:
    return sorted(map(rows.to_project, db.execute("SELECT * FROM projects")), key=lambda one: one.name.casefold())


def _chats_in(db: sqlite3.Connection, uid: str) -> list[Chat]:
    return [rows.to_chat(db, row) for row in db.execute("SELECT * FROM chats WHERE project = ?", (uid,)).fetchall()]


def move(db: sqlite3.Connection, chat: Chat, project: Project | None) -> None:
    new = moved(chat, project)
    fields = {"project": project.uid if project else "", "options": new.options, "model": new.model}
    rows.update(db, "chats", chat.id, fields)
    if not (project or _NO_PROJECT).instructions.startswith((chat.project or _NO_PROJECT).instructions):
        overwrites.note(db, Kind.PROMPT, chat.uid)


def save(db: sqlite3.Connection, project: Project) -> None:
    if rows.project_of(db, project.uid) not in (None, project):
        overwrites.note(db, Kind.PROJECT, project.uid)
    for chat in _chats_in(db, project.uid):
        move(db, chat, project)
    db.execute("DELETE FROM projects WHERE uid = ?", (project.uid,))
    rows.add_project(db, project)


def remove(db: sqlite3.Connection, uid: str) -> list[int]:
    """Its chats stay, outside any project. Return their ids."""
    chats = _chats_in(db, uid)
    for chat in chats:
        move(db, chat, None)
    db.execute("DELETE FROM projects WHERE uid = ?", (uid,))
    return [chat.id for chat in chats]
