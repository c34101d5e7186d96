"""ChatGPT's export: a tree of nodes, with citations as private characters and canvases as calls of a tool."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from inglenook.chats.importers.fields import Json, document_text, joined_text, key_of, text_of, unwrapped
from inglenook.chats.importers.tree_builder import TreeBuilder
from inglenook.chats.tree import WholeChat
from inglenook.conversation.parts import ImagePart, TextPart, parts_of

_REFERENCE = re.compile("\ue200[^\ue200\ue201]*\ue201|【[^【】†\n]{0,40}†[^【】\n]{0,300}】")
_PRIVATE_MARKS = re.compile("[\ue200-\ue206]")
_CANVAS_TOOLS = ("canmore.create_textdoc", "canmore.update_textdoc")


def _link(source: Json) -> str:
    title = re.sub(r"[\[\]]", "", " ".join(text_of(source.get("title") or source.get("name")).split()))
    address = text_of(source.get("url"))
    if not address.startswith(("http://", "https://")):
        return title
    return f"[{title or address}](<{address}>)"


def _links(sources: list[Json]) -> str:
    links = ", ".join(filter(None, map(_link, sources)))
    return f"({links})" if links else ""


def _unexplained(mark: str) -> str:
    """Return the words of a mark that the export says no more about. An entity is [kind, name, description]."""
    if mark.startswith("【"):
        return mark
    entity = unwrapped(mark[1:-1].partition("\ue202")[2])
    return text_of(entity[1]) if isinstance(entity, list) and len(entity) > 1 else ""


def _with_links(text: str, notes: Json) -> str:
    meanings = {}
    for older in notes.get("citations") or ():
        meanings[text[older.get("start_ix") : older.get("end_ix")]] = _links([older.get("metadata") or {}])
    for one in notes.get("content_references") or ():
        meaning = text_of(one.get("alt")) or _links(one.get("items") or [one])
        if meaning:
            meanings[one.get("matched_text")] = meaning
    linked = _REFERENCE.sub(lambda mark: meanings.get(mark[0]) or _unexplained(mark[0]), text)
    return _PRIVATE_MARKS.sub("", linked)


def _canvas(call: str) -> str:
    match unwrapped(call):
        case {"content": str(content)} as canvas:
            kind, _, language = text_of(canvas.get("type")).partition("/")
            return document_text(canvas.get("name"), content, language if kind == "code" else None)
        case {"updates": [_, *_] as updates}:
            return "".join(document_text("Changed in the canvas", one.get("replacement")) for one in updates)
    return document_text("", call) if call else ""


def _files_not_in(pieces: Any, notes: Json) -> int:
    """Count the attached files. A picture is listed among them and among the pieces, where it is counted."""
    pointers = [text_of(piece.get("asset_pointer")) for piece in pieces or () if isinstance(piece, dict)]
    pictures = {pointer.rpartition("/")[2] for pointer in pointers}
    return sum(one.get("id") not in pictures for one in notes.get("attachments") or ())


def _pictures_and_rest(pieces: Any, picture_at: Callable[[str], ImagePart | None]) -> tuple[list[ImagePart], Any]:
    if not isinstance(pieces, list):
        return [], pieces
    pictures = []
    rest = []
    for piece in pieces:
        is_picture = isinstance(piece, dict) and piece.get("content_type") == "image_asset_pointer"
        if is_picture and (picture := picture_at(text_of(piece.get("asset_pointer")))):
            pictures.append(picture)
        else:
            rest.append(piece)
    return pictures, rest


def _with_report(message: Json) -> Json:
    """Deep research leaves its report in the state of a tool's widget. The report takes that message's place."""
    match message.get("metadata"):
        case {"chatgpt_sdk": {"widget_state": state}}:
            match unwrapped(state):
                case {"report_message": {"content": dict()} as report}:
                    return {**report, "author": {"role": "assistant"}, "create_time": message.get("create_time")}
    return message


def chatgpt(
    found: Json, skipped: Counter[str], picture_at: Callable[[str], ImagePart | None] = lambda _: None
) -> WholeChat:
    given = found.get("conversation_id") or found.get("id")
    key = key_of(given, found.get("create_time"), sorted(found["mapping"])[:3])
    chat = TreeBuilder("chatgpt", key, found.get("title"), found.get("create_time"), skipped)
    chat.selected = found.get("current_node")
    for node_id, node in found["mapping"].items():
        parent = node.get("parent")
        if not (message := node.get("message")):
            chat.leave_out(node_id, parent)
            continue
        message = _with_report(message)
        notes = message.get("metadata") or {}
        content = message.get("content") or {}
        recipient = message.get("recipient") or "all"
        if notes.get("is_visually_hidden_from_conversation") or content.get("content_type") == "reasoning_recap":
            chat.leave_out(node_id, parent, "hidden message")
            continue
        if recipient not in ("all", *_CANVAS_TOOLS):
            chat.leave_out(node_id, parent, "tool message")
            continue
        role = (message.get("author") or {}).get("role")
        pictures, pieces = _pictures_and_rest(content.get("parts") or content.get("text"), picture_at)
        text = joined_text(pieces, skipped)
        if role == "tool" and pictures:  # ChatGPT drew them; the text is the tool's note to the model
            role = "assistant"
            text = ""
        skipped["image or file"] += _files_not_in(content.get("parts"), notes)
        thoughts = "\n\n".join(text_of(one.get("content")) for one in content.get("thoughts") or ())
        is_canvas = recipient in _CANVAS_TOOLS and role == "assistant"
        if is_canvas:
            parts = parts_of(_canvas(text))
        elif role == "assistant":
            parts = parts_of(_with_links(text, notes), thoughts)
        else:
            parts = (TextPart(text),)
        made = message.get("create_time")
        chat.add(node_id, parent, role, (*pictures, *parts), made, notes.get("model_slug"), is_opening=is_canvas)
    return chat.finish()
