"""`memory`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from inglenook.app.chat.service import ChatService
from inglenook.base.errors import UserError
from inglenook.base.tasks import Task
from inglenook.chats.tree import Memory
from inglenook.cli.console import AsJson, notice, opened, say_json, say_table

commands = typer.Typer(help="List, add and remove the facts that every stored chat knows.", no_args_is_help=True)


@contextmanager
def _opened_chats() -> Iterator[ChatService]:
    with opened() as (app, progress):
        app.chats.open(Task(progress))
        progress.clear()
        yield app.chats


def _print(memories: list[Memory], chats: ChatService, as_json: bool) -> None:
    projects = {project.uid: project.name for project in chats.projects.listed()}
    if as_json:
        say_json([{"id": one.id, "text": one.text, "project": projects.get(one.project)} for one in memories])
    elif memories:
        say_table(
            ("ID", "PROJECT", "TEXT"), [(str(one.id), projects.get(one.project, ""), one.text) for one in memories]
        )
    else:
        notice("Nothing is remembered. `inglenook memory add TEXT` adds a fact.")


@commands.command("list")
def list_memories(as_json: AsJson = False) -> None:
    """List the memories, oldest first."""
    with _opened_chats() as chats:
        _print(chats.memories.listed(), chats, as_json)


@commands.command()
def add(text: Annotated[str, typer.Argument(metavar="TEXT", help="The fact.")], as_json: AsJson = False) -> None:
    """Remember a fact in every chat."""
    with _opened_chats() as chats:
        _print([chats.memories.add(text)], chats, as_json)


@commands.command()
def remove(
    memory_id: Annotated[str, typer.Argument(metavar="ID", help="A memory's number, from `memory list`.")],
    as_json: AsJson = False,
) -> None:
    """Delete a memory at once, from the backups too."""
    with _opened_chats() as chats:
        if not (found := [one for one in chats.memories.listed() if str(one.id) == memory_id]):
            raise UserError(f"There is no memory {memory_id}. `inglenook memory list` shows them.")
        chats.forget(found[0])
        chats.erase_deleted_here()
        _print(found, chats, as_json)
