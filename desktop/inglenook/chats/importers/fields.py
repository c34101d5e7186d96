"""Values that every program writes in a way of its own: texts, dates, ids and tool calls."""

import json
import math
from collections import Counter
from datetime import datetime
from typing import Any

from inglenook.base.json_files import fingerprint
from inglenook.base.text import well_formed
from inglenook.conversation.parts import ToolCallPart

Json = dict[str, Any]


def text_of(value: Any) -> str:
    return well_formed(value) if isinstance(value, str) else ""


def joined_text(pieces: Any, skipped: Counter[str]) -> str:
    """Join a list of strings, or of {type, text} objects."""
    texts = []
    for piece in pieces if isinstance(pieces, list) else [pieces]:
        text = piece.get("text") if isinstance(piece, dict) else piece
        text = text.get("value") if isinstance(text, dict) else text
        if isinstance(text, str):
            texts.append(text)
        elif piece:
            skipped["image or file"] += 1
    return text_of("\n".join(filter(None, texts)))


def seconds(stamp: Any) -> float:
    """Read seconds, milliseconds or an ISO date; 0 if it is none of these."""
    try:
        value = float(stamp)
    except (TypeError, ValueError, OverflowError):
        try:
            value = datetime.fromisoformat(stamp).timestamp()
        except (TypeError, ValueError, OSError):
            return 0
    value = value / 1000 if value > 1e11 else value
    return value if math.isfinite(value) and 0 < value < 3e10 else 0


def key_of(given: Any, *content: Any) -> Any:
    """A chat with no id is known by how it began, so that importing it twice still adds nothing."""
    return given or fingerprint(ascii(content))


def unwrapped(value: Any) -> Any:
    """Parse JSON that was stored as a string, however many times over. Any other text stays as it is."""
    while isinstance(value, str):
        try:
            parsed = json.loads(value)
        except (ValueError, RecursionError):
            break
        if not isinstance(parsed, str | dict | list):
            break
        value = parsed
    return value


def json_text(value: Any) -> str:
    return text_of(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def tool_call(name: Any, arguments: Any, call_id: Any) -> ToolCallPart:
    found = unwrapped(arguments) or {}
    storable = json.loads(json_text(found if isinstance(found, dict) else {"input": found}))
    return ToolCallPart(text_of(name) or "tool", storable, text_of(call_id))


def document_text(title: Any, content: Any, language: Any = None) -> str:
    """Write a document that stood beside a chat, such as a canvas, as Markdown. Code has a `language`."""
    body = text_of(content)
    if language is not None:
        fence = "~~~~" if "```" in body else "```"
        body = f"{fence}{text_of(language)}\n{body}\n{fence}"
    heading = " ".join(text_of(title).split())
    return f"**{heading}**\n\n{body}\n\n" if heading else f"{body}\n\n"
