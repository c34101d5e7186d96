"""Chats as Markdown and HTML, which show the selected branch. What a user typed or a model wrote stays text."""

import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from html import escape

from inglenook.chats.tree import Memory, Project, StoredMessage, WholeChat
from inglenook.conversation.citations import linked_sources, listed_sources, split_at_links
from inglenook.conversation.parts import (
    CallNotesPart,
    ChangePart,
    FilePart,
    ImagePart,
    NoticePart,
    OutputFilePart,
    Part,
    Passage,
    ReasoningPart,
    SourcesPart,
    TextPart,
    ToolCallPart,
    ToolResultPart,
    UnknownPart,
    fenced,
)
from inglenook.conversation.reading_lines import table_lines
from inglenook.conversation.sources import check_sentences, source_line, summary_of

# It makes a model's Markdown safe to stand among other text, or gives None.
Contain = Callable[[str], str | None]
# It turns Markdown into safe HTML, and is given what does that for a stretch of prose.
Render = Callable[[str, Callable[[str], str]], str]
_MARKUP = re.compile(r"(?m)[\\`*_\[\]<~|$]|&(?=#?\w+;)|^[#>+=:-]|#(?=#*$)")
_LIST_NUMBER = re.compile(r"(?m)^([0-9]+)([.)])(?!\S)")
_LAID_OUT = re.compile(r"(?m)^(?:[ \t]+\S|```|~~~)")
_PAGE = """<!DOCTYPE html>
<html><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1"><title>TITLE</title>
<style>
:root { color-scheme: light dark; }
body { font: 16px/1.55 system-ui, sans-serif; max-width: 46rem; margin: 2rem auto; padding: 0 1rem; }
h2.speaker, summary { font-size: .8rem; opacity: .65; margin-top: 1.6rem; }
.source summary, .check { font-size: .8rem; opacity: .65; margin: .3rem 0; }
pre, .typed { background: #8882; border-radius: .6rem; padding: .7rem .9rem; white-space: pre-wrap; }
math[display=block] { margin: 1rem 0; overflow-x: auto; } p, li, td, th { unicode-bidi: plaintext; }
img { max-width: 100%; max-height: 30rem; border-radius: .6rem; }
table { border-collapse: collapse; } td, th { border-bottom: 1px solid #8886; padding: .3rem .7rem; }
</style></head><body>
"""


def speaker(message: StoredMessage) -> str:
    if message.role == "user":
        return "You"
    return f"Assistant ({message.model})" if message.model else "Assistant"


def _aside(part: Part) -> FilePart | None:
    """Return the title and the text of a part that stands beside the message's own words."""
    match part:
        case ToolCallPart():
            return FilePart(f"Call of {part.name}", json.dumps(part.arguments, ensure_ascii=False, indent=2))
        case ToolResultPart():
            return FilePart("Result", part.text)
        case ChangePart():
            return FilePart(f"Change of {part.name}", part.diff)
        case OutputFilePart():
            return FilePart("Notice", f"The file {part.name} was written. An export as JSON holds it.")
        case ReasoningPart():
            return FilePart("Reasoning", part.text)
        case NoticePart():
            return FilePart("Notice", part.text)
        case CallNotesPart():
            return FilePart("Notes on the calls so far", part.text)
        case UnknownPart():
            return _aside(part.notice)
        case SourcesPart():
            tables = "\n".join(table_lines(part.reading)) if part.reading else ""
            text = "\n\n".join(filter(None, (summary_of(part), tables)))
            return FilePart("Sources", text) if text else None
    return part if isinstance(part, FilePart) else None


def _escaped(text: str) -> str:
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", text))


def _one_line(text: str) -> str:
    return _escaped(" ".join(text.split()))


def _as_typed(text: str) -> str:
    """Text with indented lines or fences is code, whose layout only a fence keeps."""
    text = re.sub(r"\r\n?", "\n", text)
    if _LAID_OUT.search(text):
        return fenced(text)
    return re.sub(r"(?<=[^\n])\n(?=[^\n])", "  \n", _escaped(text))


def _as_written(text: str, contain: Contain) -> str:
    contained = contain(text)
    return fenced(text) if contained is None else contained


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}" for line in re.split(r"\r\n?|\n", text))


def _part_as_markdown(part: Part, contain: Contain, *, is_typed: bool) -> str:
    match part:
        case TextPart():
            return _as_typed(part.text) if is_typed else _as_written(part.text, contain)
        case ImagePart():
            return f"![{_one_line(part.name)}]({part.data_url})"
        case ReasoningPart():
            return contain(_quoted(part.text)) or _quoted(fenced(part.text))
        case FilePart():
            return f"File {_one_line(part.name)}:\n{fenced(part.text)}"
    aside = _aside(part)
    return f"{_one_line(aside.name)}:\n{fenced(aside.text)}" if aside else ""


def _memory_lines(memories: Sequence[Memory], projects: Sequence[Project]) -> list[str]:
    names = {project.uid: f"{project.name}: " for project in projects}
    return [names.get(memory.project, "") + memory.text for memory in memories]


def as_markdown(
    chats: Iterable[WholeChat], contain: Contain, projects: Sequence[Project] = (), memories: Sequence[Memory] = ()
) -> Iterator[str]:
    for whole in chats:
        yield f"# {_one_line(whole.chat.title)}\n\n"
        if whole.chat.options.system:
            yield f"## System\n\n{_as_typed(whole.chat.options.system)}\n\n"
        for message in whole.selected:
            yield f"## {_one_line(speaker(message))}\n\n"
            for part in message.parts:
                yield f"{_part_as_markdown(part, contain, is_typed=message.role == 'user')}\n\n"
            for sentence in check_sentences(message):
                yield f"{_one_line(sentence)}\n\n"
            for source in listed_sources(message):
                yield f"{_one_line(source_line(source))}:\n{fenced(source.text)}\n\n"
    for project in projects:
        yield f"# Project: {_one_line(project.name)}\n\n{_as_typed(project.instructions)}\n\n"
    if memories:
        yield "# Memories\n\n"
        yield from (f"- {_one_line(line)}\n" for line in _memory_lines(memories, projects))


def _folded(title: str, text: str) -> str:
    return f"<details><summary>{escape(title)}</summary><pre>{escape(text)}</pre></details>\n" if text else ""


def _linked(anchor: str, sources: Sequence[Passage], prose: str) -> str:
    return "".join(
        f'<a href="#{anchor}-{source.number}" title="{escape(source.title)}">{escape(piece)}</a>'
        if source
        else escape(piece, quote=False)
        for piece, source in split_at_links(prose, sources)
    )


def _sources_as_html(message: StoredMessage, anchor: str) -> Iterator[str]:
    for sentence in check_sentences(message):
        yield f'<p class="check">{escape(sentence)}</p>\n'
    for source in listed_sources(message):
        # A browser unfolds the details that a link leads into.
        text = f'<pre id="{anchor}-{source.number}">{escape(source.text)}</pre>'
        yield f'<details class="source"><summary>{escape(source_line(source))}</summary>{text}</details>\n'


def as_html(
    chats: Iterable[WholeChat], render: Render, projects: Sequence[Project] = (), memories: Sequence[Memory] = ()
) -> Iterator[str]:
    anchors = itertools.count(1)
    others = iter(chats)
    first = list(itertools.islice(others, 2))
    yield _PAGE.replace("TITLE", escape(first[0].chat.title) if len(first) == 1 else "Chats from Inglenook")
    for whole in itertools.chain(first, others):
        yield f"<h1>{escape(whole.chat.title)}</h1>\n{_folded('System prompt', whole.chat.options.system)}"
        for message in whole.selected:
            yield f'<h2 class="speaker">{escape(speaker(message))}</h2>\n'
            anchor = f"source-{next(anchors)}"
            prose = partial(_linked, anchor, linked_sources(message))
            for part in message.parts:
                if isinstance(part, TextPart):
                    is_typed = message.role == "user"
                    yield f'<div class="typed">{escape(part.text)}</div>\n' if is_typed else render(part.text, prose)
                elif isinstance(part, ImagePart):
                    yield f'<p><img alt="{escape(part.name)}" src="{part.data_url}"></p>\n'
                elif aside := _aside(part):
                    yield _folded(aside.name, aside.text)
            yield from _sources_as_html(message, anchor)
    for project in projects:
        yield f"<h1>Project: {escape(project.name)}</h1>\n{_folded('Instructions', project.instructions)}"
    if memories:
        items = "".join(f"<li>{escape(line)}</li>" for line in _memory_lines(memories, projects))
        yield f"<h1>Memories</h1>\n<ul>{items}</ul>\n"
    yield "</body></html>\n"
