"""`chats`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from inglenook.app.chat.service import ChatService
from inglenook.app.chat.transfers import Transfers
from inglenook.base.errors import UserError
from inglenook.base.tasks import Task
from inglenook.chats.export import Format
from inglenook.chats.json_export import message_json
from inglenook.chats.store import NoSuchChat
from inglenook.chats.tree import ChatSummary
from inglenook.cli.console import AsJson, notice, opened, say, say_json, say_table
from inglenook.conversation.parts import SourcesPart, UnknownPart
from inglenook.conversation.sources import closing_lines, source_lines

commands = typer.Typer(help="Read, search, import and export stored chats.", no_args_is_help=True)
ChatId = Annotated[str, typer.Argument(metavar="ID", help="A chat's number, from `chats list`.")]


@contextmanager
def _opened_chats() -> Iterator[tuple[ChatService, Transfers, Task]]:
    with opened() as (app, progress):
        task = Task(progress)
        app.chats.open(task)
        progress.clear()
        yield app.chats, app.transfers, task


def _number(chat_id: str) -> int:
    if not (chat_id.isdecimal() and len(chat_id) < 15):
        raise NoSuchChat(chat_id)
    return int(chat_id)


def _print(chats: list[ChatSummary], as_json: bool) -> None:
    if as_json:
        say_json([{"id": chat.id, "title": chat.title, "messages": chat.messages} for chat in chats])
    elif chats:
        say_table(("ID", "MESSAGES", "TITLE"), [(str(chat.id), str(chat.messages), chat.title) for chat in chats])
    else:
        notice("No chats found.")


@commands.command("list")
def list_chats(as_json: AsJson = False) -> None:
    """List the chats, pinned and newest first."""
    with _opened_chats() as (chats, _, _):
        _print(chats.summaries(), as_json)


@commands.command()
def show(chat_id: ChatId, as_json: AsJson = False) -> None:
    """Print a chat. Where a message has several versions, the selected one is shown."""
    with _opened_chats() as (chats, _, _):
        whole = chats.whole(_number(chat_id))
        chat = whole.chat
        messages = whole.selected
        if as_json:  # while the chats are open, since it reads their images
            listed = [message_json(message) | {"content": message.text} for message in messages]
            say_json({"id": chat.id, "title": chat.title, "system": chat.options.system, "messages": listed})
            return
    say(f"# {chat.title}")
    if chat.options.system:
        say(f"\n[system]\n{chat.options.system}")
    for message in messages:
        notes = [
            message.role,
            *(image.name for image in message.images),
            *(file.name for file in message.attachments),
            *({message.status} - {"done"}),
        ]
        say(f"\n[{', '.join(notes)}]\n{message.text}")
        for part in message.parts:
            if isinstance(part, SourcesPart):
                say("\n".join(source_lines(part)))
            elif isinstance(part, UnknownPart):
                say(part.notice.text)
        for line in closing_lines(message):
            say(line)


@commands.command()
def search(text: Annotated[str, typer.Argument(metavar="TEXT")], as_json: AsJson = False) -> None:
    """List the chats that hold all of these words in one message, or in their title."""
    with _opened_chats() as (chats, _, _):
        _print(chats.matching(text), as_json)


@commands.command("import")
def import_file(
    path: Annotated[Path, typer.Argument(metavar="FILE", exists=True, help="A file, an archive or a folder.")],
    as_json: AsJson = False,
) -> None:
    """Import chats from ChatGPT, Claude, Qwen Chat, LM Studio, Jan, llama.cpp, Open WebUI or Inglenook."""
    with _opened_chats() as (_, transfers, task):
        result = transfers.import_from(path, task)
    if as_json:
        say_json(vars(result) | {"skipped": dict(+result.skipped)})
    else:
        say(replace(result, problems=[]).summary())
    if result.problems:
        raise UserError("\n".join(result.problems))


@commands.command()
def export(
    chat_id: Annotated[str, typer.Argument(metavar="ID", help="A chat's number, or `all`.")],
    form: Annotated[
        Literal["markdown", "md", "html", "json", "docx", "pdf"],
        typer.Option("--format", case_sensitive=False, help="The kind of file."),
    ] = "markdown",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write to this file, not to the screen.")
    ] = None,
) -> None:
    """Export chats. JSON keeps every version of a message, and can be imported again."""
    chosen: Format = "markdown" if form == "md" else form
    with _opened_chats() as (chats, transfers, task):
        ids = None if chat_id == "all" else [chats.chat(_number(chat_id)).id]
        if output:
            transfers.export_to(ids, chosen, output, task)
        elif chosen == "docx" or chosen == "pdf":
            raise UserError(f"Word and PDF cannot be shown here. Name a file, as in --output chat.{chosen}.")
        else:
            for piece in transfers.export(ids, chosen):
                say(piece, end="")


@commands.command()
def delete(chat_id: ChatId) -> None:
    """Delete a chat at once, from the backups too."""
    with _opened_chats() as (chats, _, _):
        chats.erase([chats.chat(_number(chat_id)).uid])
