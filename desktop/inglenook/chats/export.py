"""Chats as Markdown and HTML, which show the selected branch, and as JSON, which holds everything."""

import itertools
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path
from typing import Any, Literal

import msgspec

from inglenook.base.errors import UserError
from inglenook.base.json_files import replacing
from inglenook.chats.tree import Chat, StoredMessage, WholeChat
from inglenook.conversation.parts import (
    FilePart,
    ImagePart,
    NoticePart,
    Part,
    ReasoningPart,
    SourcesPart,
    TextPart,
    ToolCallPart,
    ToolResultPart,
    parts_of,
)
from inglenook.conversation.sources import summary_of

Format = Literal["markdown", "html", "json"]
ENDINGS: dict[Format, str] = {"markdown": ".md", "html": ".html", "json": ".json"}
# It rises only for a change that an older Inglenook would misread. Added fields are ignored there.
_VERSION = 1
_NAME_CHARACTERS = 60
_PAGE = """<!DOCTYPE html>
<html><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1"><title>TITLE</title>
<style>
:root { color-scheme: light dark; }
body { font: 16px/1.55 system-ui, sans-serif; max-width: 46rem; margin: 2rem auto; padding: 0 1rem; }
h2.speaker, summary { font-size: .8rem; opacity: .65; margin-top: 1.6rem; }
pre, .typed { background: #8882; border-radius: .6rem; padding: .7rem .9rem; white-space: pre-wrap; }
math[display=block] { margin: 1rem 0; overflow-x: auto; } p, li, td, th { unicode-bidi: plaintext; }
img { max-width: 100%; max-height: 30rem; border-radius: .6rem; }
table { border-collapse: collapse; } td, th { border-bottom: 1px solid #8886; padding: .3rem .7rem; }
</style></head><body>
"""


@dataclass(frozen=True)
class _Exported:
    inglenook: int
    chat: Chat
    messages: tuple[StoredMessage, ...]


@dataclass(frozen=True)
class _PlainContent:
    """How version 0.1.0 exported what is now `parts`."""

    content: str
    reasoning: str = ""
    attachments: tuple[FilePart, ...] = ()


def file_name(title: str, form: Format) -> str:
    """Name an export after its chat, in a way that every system accepts."""
    stem = " ".join(re.sub(r'[\\/:*?"<>|\x00-\x1f]', " ", title).split())[:_NAME_CHARACTERS].strip(". …")
    is_reserved = re.match(r"(?i)(con|prn|aux|nul|com\d|lpt\d)($|\.)", stem)
    return (f"Chat {stem}".strip() if is_reserved or not stem else stem) + ENDINGS[form]


def _speaker(message: StoredMessage) -> str:
    if message.role == "user":
        return "You"
    return f"Assistant ({message.model})" if message.model else "Assistant"


def _markdown_image(image: ImagePart) -> str:
    label = re.sub(r"[\\\[\]`<&*_]", r"\\\g<0>", " ".join(image.name.split()))
    return f"![{label}]({image.data_url})\n\n"


def _aside(part: Part) -> FilePart | None:
    """Return the title and the text of a part that stands beside the message's own words."""
    match part:
        case ToolCallPart():
            return FilePart(f"Call of {part.name}", json.dumps(part.arguments, ensure_ascii=False, indent=2))
        case ToolResultPart():
            return FilePart("Result", part.text)
        case ReasoningPart():
            return FilePart("Reasoning", part.text)
        case NoticePart():
            return FilePart("Notice", part.text)
        case SourcesPart():
            cited = (f"[{number}] {one.title}\n{one.text}" for number, one in enumerate(part.passages, 1))
            return FilePart("Sources", "\n\n".join((summary_of(part), *cited)))
    return part if isinstance(part, FilePart) else None


def _part_as_markdown(part: Part) -> str:
    match part:
        case TextPart():
            return f"{part.text}\n\n"
        case ImagePart():
            return _markdown_image(part)
        case ReasoningPart():
            return "".join(f"> {line}\n" for line in part.text.splitlines()) + "\n"
        case FilePart():
            return part.prompt_text
    aside = _aside(part)
    return aside.prompt_text.removeprefix("File ") if aside else ""


def as_markdown(chats: Iterable[WholeChat]) -> Iterator[str]:
    for whole in chats:
        yield f"# {whole.chat.title}\n\n"
        if whole.chat.options.system:
            yield f"## System\n\n{whole.chat.options.system}\n\n"
        for message in whole.selected:
            yield f"## {_speaker(message)}\n\n{''.join(map(_part_as_markdown, message.parts))}"


def _folded(title: str, text: str) -> str:
    return f"<details><summary>{escape(title)}</summary><pre>{escape(text)}</pre></details>\n" if text else ""


def as_html(chats: Iterable[WholeChat], render: Callable[[str], str]) -> Iterator[str]:
    """`render` turns Markdown into safe HTML."""
    others = iter(chats)
    first = list(itertools.islice(others, 2))
    yield _PAGE.replace("TITLE", escape(first[0].chat.title) if len(first) == 1 else "Chats from Inglenook")
    for whole in itertools.chain(first, others):
        yield f"<h1>{escape(whole.chat.title)}</h1>\n{_folded('System prompt', whole.chat.options.system)}"
        for message in whole.selected:
            yield f'<h2 class="speaker">{escape(_speaker(message))}</h2>\n'
            for part in message.parts:
                if isinstance(part, TextPart):
                    is_typed = message.role == "user"
                    yield f'<div class="typed">{escape(part.text)}</div>\n' if is_typed else render(part.text)
                elif isinstance(part, ImagePart):
                    yield f'<p><img alt="{escape(part.name)}" src="{part.data_url}"></p>\n'
                elif aside := _aside(part):
                    yield _folded(aside.name, aside.text)
    yield "</body></html>\n"


def message_json(message: StoredMessage) -> dict[str, Any]:
    """Return a message as plain JSON values. `content`, `reasoning` and `attachments` repeat what `parts` holds."""
    return {
        "role": message.role,
        "content": message.text,
        "reasoning": message.reasoning,
        "status": message.status,
        "model": message.model,
        "created": message.created,
        "attachments": [{"name": file.name, "text": file.text} for file in message.attachments],
        "parts": [msgspec.to_builtins(part) for part in message.parts],
    }


def _chat_json(whole: WholeChat) -> str:
    numbers: dict[int | None, int] = {message.id: number for number, message in enumerate(whole.messages, 1)}
    messages = []
    for message in whole.messages:
        place = {"uid": message.uid, "id": numbers[message.id], "parent_id": numbers.get(message.parent_id)}
        messages.append({**message_json(message), "stats": message.stats, **place})
    chat = replace(whole.chat, id=0, leaf_id=numbers.get(whole.chat.leaf_id))
    return msgspec.json.encode({"inglenook": _VERSION, "chat": chat, "messages": messages}).decode()


def as_json(chats: Iterable[WholeChat]) -> Iterator[str]:
    """Write an array with one chat on each line. Messages are numbered from 1 in each chat."""
    yield "["
    for number, whole in enumerate(chats):
        yield (",\n" if number else "\n") + _chat_json(whole)
    yield "\n]\n"


def _with_parts(message: dict[str, Any]) -> dict[str, Any]:
    if message.get("parts"):
        return message
    plain = msgspec.convert(message, _PlainContent)
    return message | {"parts": parts_of(plain.content, plain.reasoning, plain.attachments)}


def from_json(found: dict[str, Any]) -> WholeChat:
    if found["inglenook"] > _VERSION:
        raise UserError("These chats were exported by a newer Inglenook. Update Inglenook to import them.")
    found = found | {"messages": [_with_parts(message) for message in found["messages"]]}
    # Through bytes, so that text which no database could hold is refused here.
    exported = msgspec.json.decode(msgspec.json.encode(found), type=_Exported, strict=False)
    return WholeChat(exported.chat, exported.messages)


def _is_or_holds(protected: Path, target: Path) -> bool:
    if target.is_relative_to(protected.resolve()):
        return True
    # A hard link, or another spelling on a disk that ignores case.
    return protected.exists() and any(path.exists() and path.samefile(protected) for path in (target, target.parent))


def write_to(path: Path, pieces: Iterable[str], protected: Iterable[Path]) -> None:
    """Write an export whole or not at all, through a symbolic link, and never onto or into a protected path."""
    target = Path(os.path.realpath(path))
    if any(_is_or_holds(one, target) for one in protected):
        raise UserError(f"{path} is where Inglenook keeps its own data, so nothing was written. Choose another file.")
    if path.is_dir():
        raise UserError(f"{path} is a folder. Add a file's name to it.")
    is_pipe_or_device = path.exists() and not path.is_file()
    with path.open("wb") if is_pipe_or_device else replacing(target) as file:
        file.writelines(piece.encode() for piece in pieces)
