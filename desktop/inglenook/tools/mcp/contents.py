"""The SDK's types as ours. A link is named, and never followed."""

import base64
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from mcp import types
from mcp.shared.uri_template import UriTemplate

from inglenook.base.errors import UserError
from inglenook.base.text import decode_text
from inglenook.tools.definitions import ToolOutput
from inglenook.tools.forms import FormField
from inglenook.tools.offers import Download, Offer, Taken

_TEXT_TYPE = re.compile(r"text/|application/(octet-stream|.*(json|xml|yaml|toml|csv|javascript|sql))|$")
Contents = types.TextResourceContents | types.BlobResourceContents


def usable_tool(listed: Any) -> dict[str, Any] | None:
    """Keep what we use of a tool, in the shape that the SDK insists on. It refuses a whole list for one odd tool."""
    if not (isinstance(listed, dict) and isinstance(listed.get("name"), str)):
        return None
    given = listed.get("inputSchema")
    # Templates expect `properties`, which a tool without arguments often lacks. `$schema` only costs tokens.
    schema = {key: value for key, value in given.items() if key != "$schema"} if isinstance(given, dict) else {}
    properties = schema["properties"] if isinstance(schema.get("properties"), dict) else {}
    schema["type"] = "object"
    schema["properties"] = {name: one if isinstance(one, dict) else {} for name, one in properties.items()}
    required = schema.get("required", [])
    if not (isinstance(required, list) and all(isinstance(name, str) for name in required)):
        del schema["required"]
    described = next(
        (text for key in ("description", "title") if (text := listed.get(key)) and isinstance(text, str)), ""
    )
    return {"name": listed["name"], "description": described, "inputSchema": schema}


def _decoded(encoded: str) -> bytes:
    with suppress(ValueError):
        return base64.b64decode(encoded)
    return b""


def download_of(contents: Contents) -> Download:
    name = str(contents.uri).rstrip("/").rpartition("/")[2]
    content = contents.text if isinstance(contents, types.TextResourceContents) else _decoded(contents.blob)
    return Download(name, contents.mime_type or "", content)


def _piece(block: types.ContentBlock) -> str | Download:
    match block:
        case types.TextContent():
            return block.text
        case types.ResourceLink():
            return f"{block.name}: {block.uri}"
        case types.EmbeddedResource():
            return download_of(block.resource)
    return Download(block.type, block.mime_type, _decoded(block.data))


def _text_of(file: Download) -> str:
    if isinstance(file.content, str):
        return file.content
    with suppress(UserError):
        if file.content and _TEXT_TYPE.match(file.media_type):
            return decode_text(file.content, file.name)
    return f"[A file of the type {file.media_type or 'unknown'}, which cannot be shown.]"


def _says_the_same(texts: list[str], data: Any) -> bool:
    """Servers should repeat their data as text. The SDK's own put a plain value or a list under `result`."""
    values = []
    for text in texts:
        try:
            values.append(json.loads(text))
        except (ValueError, RecursionError):
            values.append(text)
    inner = next(iter(data.values())) if isinstance(data, dict) and len(data) == 1 else data
    return data in values or inner in (*values, *texts, values, texts)


def output_of(result: types.CallToolResult) -> ToolOutput:
    texts = []
    images = []
    for piece in map(_piece, result.content):
        if isinstance(piece, str):
            texts.append(piece)
        elif piece.media_type.startswith("image/") and isinstance(piece.content, bytes) and piece.content:
            images.append(piece.content)
        else:
            texts.append(_text_of(piece))
    if result.structured_content is not None and not _says_the_same(texts, result.structured_content):
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return ToolOutput("\n".join(texts), tuple(images), result.is_error)


def taken_from(messages: Iterable[types.PromptMessage]) -> Taken:
    pieces = [_piece(message.content) for message in messages]
    text = "\n\n".join(piece for piece in pieces if isinstance(piece, str))
    return Taken(text, tuple(piece for piece in pieces if isinstance(piece, Download)))


def offer_of(listed: types.Prompt | types.Resource | types.ResourceTemplate) -> Offer:
    uri = ""
    fields: list[FormField] = []
    match listed:
        case types.Prompt():
            for one in listed.arguments or ():
                fields.append(
                    FormField(one.name, one.title or one.name, one.description or "", is_required=bool(one.required))
                )
        case types.Resource():
            uri = str(listed.uri)
        case types.ResourceTemplate():
            uri = listed.uri_template
            with suppress(ValueError):
                fields += (FormField(name, name, is_required=True) for name in UriTemplate.parse(uri).variable_names)
    return Offer(listed.name, listed.title or listed.name, listed.description or "", uri, tuple(fields))
