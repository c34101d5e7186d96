"""`chats`."""

from typing import Annotated

import typer

from inglenook.chats.store import NoSuchChat
from inglenook.chats.tree import ChatSummary
from inglenook.cli.console import AsJson, notice, opened, say, say_json, say_table

commands = typer.Typer(help="Read, search, import and export stored chats.", no_args_is_help=True)
ChatId = Annotated[str, typer.Argument(metavar="ID", help="As `chats list` shows it.")]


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
    with opened() as (app, _):
        _print(app.chats.saved.summaries(), as_json)


@commands.command()
def show(chat_id: ChatId, as_json: AsJson = False) -> None:
    """Print a chat's selected branch."""
    with opened() as (app, _):
        chat = app.chats.saved.chat(_number(chat_id))
        messages = [turn.message for turn in app.chats.saved.branch(chat.id)]
    if as_json:
        fields = ("role", "content", "reasoning", "status", "model", "created", "attachments")
        listed = [{name: getattr(message, name) for name in fields} for message in messages]
        say_json({"id": chat.id, "title": chat.title, "system": chat.options.system, "messages": listed})
        return
    say(f"# {chat.title}")
    if chat.options.system:
        say(f"\n[system]\n{chat.options.system}")
    for message in messages:
        notes = [message.role, *(one.name for one in message.attachments), *({message.status} - {"done"})]
        say(f"\n[{', '.join(notes)}]\n{message.content}")
