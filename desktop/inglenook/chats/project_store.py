"""Reading and changing projects. Each method is one transaction."""

import sqlite3
from collections.abc import Sequence
from dataclasses import replace

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.chats import projects, removals, rows
from inglenook.chats.database import Database
from inglenook.chats.removals import Removal
from inglenook.chats.tree import Project


def _move(db: sqlite3.Connection, chat_ids: Sequence[int], project: Project | None) -> None:
    for chat_id in chat_ids:
        if row := db.execute("SELECT * FROM chats WHERE id = ?", (chat_id,)).fetchone():
            projects.move(db, rows.to_chat(db, row), project)


class ProjectStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def listed(self) -> list[Project]:
        """In the order of their names."""
        return self._database.read(projects.listed)

    def save(self, project: Project) -> Project:
        """Create a project, or change it for all of its chats."""
        project = replace(project, name=" ".join(project.name.split()))
        if not project.name:
            raise UserError(tr("The project has no name. Give it one."))
        self._database.write(lambda db: projects.save(db, project))
        return project

    def move(self, chat_ids: Sequence[int], project: Project | None) -> None:
        """Put chats into a project, or take them out of theirs."""

        def work(db: sqlite3.Connection) -> None:
            stored = rows.project_of(db, project.uid) if project else None
            if project and not stored:
                raise UserError(tr("The project “{project}” has been deleted. Choose another.", project=project.name))
            _move(db, chat_ids, stored)

        self._database.write(work)

    def delete(self, project: Project) -> list[int]:
        """Its chats are kept. Return their ids, for `restore`."""

        def work(db: sqlite3.Connection) -> list[int]:
            removals.note(db, Removal("", project.uid))
            return projects.remove(db, project.uid)

        return self._database.write(work)

    def restore(self, project: Project, chat_ids: Sequence[int]) -> None:
        def work(db: sqlite3.Connection) -> None:
            rows.add_project(db, project)
            _move(db, chat_ids, project)

        self._database.write(work)
