"""The chats of LM Studio, Jan and llama.cpp. Unknown fields are ignored, and what is left out is counted."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from inglenook.chats.importers.fields import Json, joined_text, key_of, seconds, text_of
from inglenook.chats.importers.tree_builder import TreeBuilder
from inglenook.chats.tree import WholeChat
from inglenook.conversation.parts import FilePart, parts_of


def _lm_studio_texts(version: Json, skipped: Counter[str]) -> tuple[list[str], list[str]]:
    """Return the pieces of a message's text, and those of its reasoning."""
    text = [joined_text(version.get("content"), skipped)]
    thought: list[str] = []
    for step in version.get("steps") or ():
        if step.get("type") == "contentBlock":
            is_thought = (step.get("style") or {}).get("type") == "thinking"
            pieces = thought if is_thought else text
            pieces.append(joined_text(step.get("content"), skipped))
        elif step.get("type") != "debugInfoBlock":
            skipped["other step"] += 1
    return text, thought


def _step_time(version: Json) -> float:
    """A step's identifier begins with its time. A question has no steps, and so no time."""
    identifiers = (text_of(step.get("stepIdentifier")) for step in version.get("steps") or ())
    return next(filter(None, (seconds(one.partition("-")[0]) for one in identifiers)), 0)


def _lm_studio_times(found: Json) -> list[float]:
    """Date each turn by its own steps, or by the reply to it, or else by the turn before."""
    entries = found["messages"]
    own = [min(filter(None, map(_step_time, entry["versions"])), default=0) for entry in entries]
    roles = [next((version.get("role") for version in entry["versions"]), None) for entry in entries]
    last_of_role = {role: at for at, role in enumerate(roles) if role in ("user", "assistant")}
    for role, at in last_of_role.items():
        own[at] = own[at] or seconds(found.get(f"{role}LastMessagedAt"))
    times: list[float] = []
    for time, following in zip(own, [*own[1:], 0], strict=False):
        times.append(time or following or (times[-1] if times else 0))
    return times


def lm_studio(found: Json, skipped: Counter[str]) -> WholeChat:
    key = key_of(None, found.get("createdAt"), [one["versions"][:1] for one in found["messages"][:1]])
    chat = TreeBuilder("lmstudio", key, found.get("name"), found.get("createdAt"), skipped)
    fields = (found.get("perChatPredictionConfig") or {}).get("fields") or ()
    prompts = (field.get("value") for field in fields if field.get("key") == "llm.prediction.systemPrompt")
    chat.instruct(next(filter(None, prompts), None) or found.get("systemPrompt"))
    chat.pinned = found.get("pinned") is True
    for entry, time in zip(found["messages"], _lm_studio_times(found), strict=True):
        keys: list[str] = []
        for version in entry["versions"]:
            text, thought = _lm_studio_texts(version, skipped)
            keys.append(key_of(None, chat.selected, len(keys), text, thought))
            sender = (version.get("senderInfo") or {}).get("senderName")
            parts = parts_of("".join(text), "".join(thought))
            chat.add(keys[-1], chat.selected, version.get("role"), parts, _step_time(version) or time, sender)
        if keys:
            chat.selected = keys[min(max(int(entry.get("currentlySelected") or 0), 0), len(keys) - 1)]
    return chat.finish()


def jan(thread: Json, messages: Iterable[Json], skipped: Counter[str]) -> WholeChat:
    listed = list(messages)
    key = key_of(thread.get("id") or listed[0].get("thread_id"), listed[:1])
    chat = TreeBuilder("jan", key, thread.get("title"), thread.get("created"), skipped)
    assistant = (thread.get("assistants") or [{}])[0]
    model = (thread.get("model") or assistant.get("model") or {}).get("id")
    chat.instruct(assistant.get("instructions"))
    active_children: dict[Any, Any] = {}
    previous = last_question = None
    for number, message in enumerate(listed):
        notes = message.get("metadata") or {}
        message_id = message.get("id") or number
        is_reply = message.get("role") == "assistant"
        if notes.get("parentId"):
            parent = notes["parentId"]
        elif is_reply and last_question in active_children:  # Jan 0.8.3 gave replies no parent
            parent = last_question
        elif "parentId" in notes and not is_reply:
            parent = None
        else:  # without branch data, the order of the file is the chat
            parent = previous
        pieces = message.get("content") or ()
        text = joined_text([piece for piece in pieces if piece.get("type") != "reasoning"], skipped)
        thought = joined_text([piece for piece in pieces if piece.get("type") == "reasoning"], skipped)
        stamp = message.get("created_at") or message.get("created")
        chat.add(message_id, parent, message.get("role"), parts_of(text, thought), stamp, model if is_reply else "")
        if "parentId" in notes or "activeChildId" in notes:
            active_children[message_id] = notes.get("activeChildId")
        previous = message_id
        if not is_reply:
            last_question = message_id
    chat.selected = chat.descend(active_children)
    return chat.finish()


def llama_cpp(conversation: Json, messages: Iterable[Json], skipped: Counter[str]) -> WholeChat:
    """Until 2025 a chat was a plain list, and a message's id was its time."""
    listed = list(messages)
    times = [seconds(message.get("timestamp") or message.get("id")) for message in listed]
    began = next(filter(None, times), None) or conversation.get("lastModified")
    chat = TreeBuilder("llamacpp", key_of(conversation.get("id"), listed[:1]), conversation.get("name"), began, skipped)
    chat.selected = conversation.get("currNode")
    previous = None
    for message, time in zip(listed, times, strict=True):
        parent = message.get("parent", previous)
        previous = message["id"]
        extras = message.get("extra") or ()
        files = [FilePart(text_of(x.get("name")), text_of(x["content"])) for x in extras if x.get("content")]
        skipped["image or file"] += len(extras) - len(files)
        text = joined_text(message.get("content"), skipped)
        thought = text_of(message.get("reasoningContent") or message.get("thinking"))
        if message.get("type") == "root":
            chat.instruct(text)
            chat.leave_out(message["id"], parent)
        else:
            parts = parts_of(text, thought, files)
            chat.add(message["id"], parent, message.get("role"), parts, time, message.get("model"))
    return chat.finish()
