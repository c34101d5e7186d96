"""What a prompt keeps of turns that have left the context: a summary, pinned messages, and what is recalled."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from inglenook.chats.tree import StoredMessage, Summary
from inglenook.conversation.message import Message
from inglenook.conversation.parts import Part, RecallPart, TextPart, fenced
from inglenook.inference.chat_model import ChatModel

_STANDING = "The user has given these instructions earlier in this chat. Follow them in every reply:"
_SUMMARY = "Notes on the earlier part of this chat:"
_PINNED = "Earlier messages of this chat that the user has pinned:"
_RECALLED = "Earlier in this chat, oldest first:"
_USE_RECALLED = "Use that only if it helps with the message below. A later line corrects an earlier one."


def spoken(role: str, text: str) -> str:
    return f"{'User' if role == 'user' else 'Assistant'}: {text}"


def recall_in(parts: Iterable[Part]) -> RecallPart | None:
    return next((part for part in parts if isinstance(part, RecallPart)), None)


def recalled_texts(recall: RecallPart, by_uid: Mapping[str, StoredMessage]) -> list[tuple[StoredMessage, str]]:
    """An excerpt of a message that has been deleted is gone with it."""
    excerpts = (one for one in recall.excerpts if one.uid in by_uid)
    return [(by_uid[one.uid], by_uid[one.uid].text[one.start : one.end]) for one in excerpts]


def recalled_paragraphs(recall: RecallPart | None, by_uid: Mapping[str, StoredMessage]) -> list[str]:
    lines = "\n".join(spoken(one.role, text) for one, text in recalled_texts(recall, by_uid)) if recall else ""
    return [f"{_RECALLED}\n{fenced(lines)}\n{_USE_RECALLED}"] if lines else []


def standing_paragraphs(summary: Summary | None) -> list[str]:
    """These are the user's own words, so they may stand in the system prompt. The notes are a model's, and may not."""
    instructions = summary.instructions if summary else ()
    return ["\n".join((_STANDING, *(f"- {text}" for text in instructions)))] if instructions else []


def pinned_within(messages: Sequence[StoredMessage], tokens: int, model: ChatModel) -> list[StoredMessage]:
    """The newest go first, and none is cut short."""
    kept = []
    for message in reversed(messages):
        if message.pinned and (size := model.count(message.prompt_text)) <= tokens:
            kept.append(message)
            tokens -= size
    return kept[::-1]


def carried_paragraphs(summary: Summary | None, pinned: Sequence[StoredMessage]) -> list[str]:
    notes = summary.text if summary else ""
    messages = "\n\n".join(spoken(one.role, one.prompt_text) for one in pinned)
    return [f"{title}\n{fenced(text)}" for title, text in ((_SUMMARY, notes), (_PINNED, messages)) if text]


def preceded_by(question: Message, paragraphs: Sequence[str]) -> Message:
    if not paragraphs:
        return question
    at = next((at for at, part in enumerate(question.parts) if isinstance(part, TextPart)), len(question.parts))
    opening = TextPart("".join(f"{paragraph}\n\n" for paragraph in paragraphs))
    return replace(question, parts=(*question.parts[:at], opening, *question.parts[at:]))
