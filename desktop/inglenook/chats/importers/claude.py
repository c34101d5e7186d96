"""Claude's export: a list of messages, each with typed blocks."""

import html
import re
from collections import Counter

from inglenook.chats.importers.fields import Json, document_text, joined_text, key_of, seconds, text_of, tool_call
from inglenook.chats.importers.tree_builder import TreeBuilder
from inglenook.chats.tree import WholeChat
from inglenook.conversation.parts import FilePart, Part, ReasoningPart, TextPart, ToolResultPart

# Exports of 2024 have these tags in a reply's text. A reply that was stopped leaves the last one open.
_TAGGED = re.compile(r'<(antThinking|antArtifact)((?:\s+\w+="[^"]*")*)\s*>(.*?)(?:</\1>|\Z)', re.DOTALL)
_ATTRIBUTE = re.compile(r'\s(\w+)="([^"]*)"')
_LANGUAGES = {"text/html": "html", "image/svg+xml": "svg", "application/vnd.ant.react": "jsx"}


def _artifact(about: Json, text: str) -> TextPart:
    kind = text_of(about.get("type"))
    is_prose = kind in ("text/markdown", "text/plain")
    language = None if is_prose else about.get("language") or _LANGUAGES.get(kind, "")
    return TextPart("\n\n" + document_text(about.get("title"), text, language))


def _untagged(text: str) -> list[Part]:
    parts: list[Part] = []
    at = 0
    for tagged in _TAGGED.finditer(text):
        tag, attributes, inside = tagged.groups()
        if (before := text[at : tagged.start()]).strip():
            parts.append(TextPart(before))
        about = {name: html.unescape(value) for name, value in _ATTRIBUTE.findall(attributes)}
        parts.append(ReasoningPart(inside.strip()) if tag == "antThinking" else _artifact(about, inside.strip("\n")))
        at = tagged.end()
    return [*parts, TextPart(text[at:])]


def _content(message: Json, key: str, skipped: Counter[str]) -> list[Part]:
    def written(text: object) -> list[Part]:
        return _untagged(text_of(text)) if message.get("sender") == "assistant" else [TextPart(text_of(text))]

    parts: list[Part] = []
    open_call = ""  # older exports give a call no id, and put its result right after it
    for block in message.get("content") or ():
        match block:
            case {"type": "text", "text": str(text)} | {"type": "voice_note", "text": str(text)}:
                parts += written(text)
            case {"type": "thinking", "thinking": str(text)}:
                parts.append(ReasoningPart(text_of(text)))
            case {"type": "tool_use", "name": "artifacts", "input": {"content": str(text)} as artifact}:
                parts.append(_artifact(artifact, text))
                open_call = ""
            case {"type": "tool_use"}:
                open_call = text_of(block.get("id")) or f"{key}-{len(parts)}"
                parts.append(tool_call(block.get("name"), block.get("input"), open_call))
            case {"type": "tool_result"} if open_call:
                call_id = text_of(block.get("tool_use_id")) or open_call
                parts.append(ToolResultPart(joined_text(block.get("content"), skipped), call_id))
            case {"type": "image" | "document"}:
                skipped["image or file"] += 1
    if not any(isinstance(part, TextPart) and part.text for part in parts):
        parts += written(message.get("text"))
    return parts


def _files(message: Json, skipped: Counter[str]) -> list[Part]:
    """Only an attachment's text is in the export. `files` names the rest, and may name those again."""
    with_text = [one for one in message.get("attachments") or () if one.get("extracted_content")]
    names = {one.get("file_name") for one in with_text}
    others = (*(message.get("attachments") or ()), *(message.get("files") or ()))
    skipped["image or file"] += sum(one.get("file_name") not in names for one in others)
    return [FilePart(text_of(one.get("file_name")) or "Pasted", text_of(one["extracted_content"])) for one in with_text]


def _in_order(messages: list[Json]) -> list[int]:
    """Return the messages' places in the file, by time. A question and its answer may have the same time."""
    times = [seconds(message.get("created_at")) for message in messages]
    places = list(range(len(messages)))
    if all(times) and times != sorted(times):
        places.sort(key=lambda at: (times[at], messages[at].get("sender") != "human"))
    return places


def claude(found: Json, skipped: Counter[str]) -> WholeChat:
    messages = found["chat_messages"]
    key = key_of(found.get("uuid"), found.get("created_at"), messages[:1])
    chat = TreeBuilder("claude", key, found.get("name"), found.get("created_at"), skipped)
    previous = None
    for number in _in_order(messages):
        message = messages[number]
        own = str(message.get("uuid") or number)
        role = "user" if message.get("sender") == "human" else message.get("sender")
        parts = [*_files(message, skipped), *_content(message, own, skipped)]
        chat.add(own, message.get("parent_message_uuid") or previous, role, parts, message.get("created_at"))
        previous = own
    chat.selected = found.get("current_leaf_message_uuid") or previous
    return chat.finish()
