"""Open WebUI's export, and Qwen Chat's, which grew from it. A reply is HTML in a string, or a list of items."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from inglenook.chats.importers.fields import Json, joined_text, json_text, key_of, text_of, tool_call, unwrapped
from inglenook.chats.importers.tree_builder import TreeBuilder
from inglenook.chats.tree import WholeChat
from inglenook.conversation.parts import Part, ReasoningPart, TextPart, ToolResultPart, parts_of

_DETAILS = re.compile(r'<details type="(reasoning|tool_calls|code_interpreter)"((?:\s+\w+="[^"]*")*)\s*>')
_ATTRIBUTE = re.compile(r'\s(\w+)="([^"]*)"')
_SUMMARY = re.compile(r"\A\s*<summary>[^<]*</summary>")


def _details(kind: str, attributes: dict[str, str], body: str, call_id: str) -> list[Part]:
    if kind == "reasoning":
        is_escaped = body.startswith("&gt;")  # older versions wrote it as it was
        return [ReasoningPart(re.sub(r"(?m)^> ?", "", html.unescape(body) if is_escaped else body))]
    call_id = attributes.get("id") or call_id
    if kind == "code_interpreter":
        call = tool_call(kind, {"code": body}, call_id)
        result = attributes.get("output", "")
    else:
        call = tool_call(attributes.get("name"), attributes.get("arguments"), call_id)
        result = attributes.get("result") or html.unescape(body)
    return [call, ToolResultPart(json_text(unwrapped(result)), call_id)]


def _from_html(content: str, key: str) -> Iterator[Part]:
    at = 0
    while opening := _DETAILS.search(content, at):
        yield TextPart(content[at : opening.start()].strip("\n"))
        end = content.find("</details>", opening.end())
        end = len(content) if end < 0 else end
        attributes = {name: html.unescape(value) for name, value in _ATTRIBUTE.findall(opening[2])}
        body = _SUMMARY.sub("", content[opening.end() : end]).strip()
        yield from _details(opening[1], attributes, body, f"{key}-{at}")
        at = end + len("</details>")
    yield TextPart(content[at:].lstrip("\n") if at else content)


def _from_items(items: Any, skipped: Counter[str]) -> Iterator[Part]:
    for item in items if isinstance(items, list) else ():
        match item:
            case {"type": "reasoning"} | {"phase": "think"}:
                yield ReasoningPart(joined_text(item.get("content") or item.get("summary"), skipped))
            case {"type": "message"} | {"phase": "answer"}:
                yield TextPart(joined_text(item.get("content"), skipped))
            case {"type": "function_call"}:
                yield tool_call(item.get("name"), item.get("arguments"), item.get("call_id"))
            case {"type": "function_call_output"}:
                yield ToolResultPart(joined_text(item.get("output"), skipped), text_of(item.get("call_id")))
            case _:
                skipped["other step"] += 1


def _reply(message: Json, key: str, skipped: Counter[str]) -> list[Part]:
    """Where a reply is stored both ways, the list is the original, unless it lacks the answer."""
    listed = list(_from_items(message.get("output") or message.get("content_list"), skipped))
    content = joined_text(message.get("content"), skipped)
    if listed and (not content or any(isinstance(part, TextPart) and part.text for part in listed)):
        return listed
    written = list(_from_html(content, key))
    has_details = len(written) > 1
    opening = listed or parts_of("", text_of(message.get("reasoning_content")))
    return written if has_details else [*opening, *written]


def open_webui(found: Json, skipped: Counter[str]) -> WholeChat:
    inner = found.get("chat") or found
    messages = inner["history"]["messages"]
    created = found.get("created_at") or inner.get("timestamp")
    key = key_of(found.get("id") or inner.get("id"), created, list(messages)[:1])
    chat = TreeBuilder("openwebui", key, found.get("title") or inner.get("title"), created, skipped)
    chat.selected = inner["history"].get("currentId")
    chat.pinned = found.get("pinned") is True
    chat.instruct((inner.get("params") or {}).get("system"))
    for own, message in messages.items():
        skipped["image or file"] += len(message.get("files") or ())
        role = message.get("role")
        if role == "assistant":
            parts = _reply(message, text_of(own), skipped)
        else:
            parts = [TextPart(joined_text(message.get("content"), skipped))]
        chat.add(own, message.get("parentId"), role, parts, message.get("timestamp"), message.get("model"))
    return chat.finish()
