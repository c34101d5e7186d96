"""Building a tree of messages from another program's nodes, which may be hidden, unordered or in a circle.

Every message that is handed in is either kept, or counted in `skipped` under a reason that ends in "message".
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from inglenook.chats.importers.fields import seconds, text_of
from inglenook.chats.tree import Chat, StoredMessage, WholeChat, title_from
from inglenook.conversation.options import ChatOptions
from inglenook.conversation.parts import Part, ReasoningPart, TextPart

_INLINE_REASONING = re.compile(r"\s*<think>(.*?)</think>\s*", re.DOTALL)


@dataclass(frozen=True)
class _Node:
    parent: str | None
    message: StoredMessage | None  # None for one that is left out; its children move up
    is_opening: bool = False  # the message is only the start of the replies below it, such as their reasoning


def _tidied(parts: Sequence[Part]) -> tuple[Part, ...]:
    """Take reasoning out of the text that it opens, and join neighbouring pieces of reasoning."""
    tidy: list[Part] = []
    for part in parts:
        pieces = [part]
        if isinstance(part, TextPart) and (inline := _INLINE_REASONING.match(part.text)):
            thought = inline[1].strip()
            is_repeated = tidy[-1:] == [ReasoningPart(thought)]
            pieces = [ReasoningPart("" if is_repeated else thought), TextPart(part.text[inline.end() :])]
        for piece in pieces:
            if isinstance(piece, TextPart | ReasoningPart) and not piece.text:
                continue
            if isinstance(piece, ReasoningPart) and tidy and isinstance(before := tidy[-1], ReasoningPart):
                tidy[-1] = ReasoningPart(f"{before.text}\n\n{piece.text}")
            else:
                tidy.append(piece)
    return tuple(tidy)


class TreeBuilder:
    def __init__(self, program: str, key: object, title: Any, created: Any, skipped: Counter[str]) -> None:
        self._uid = text_of(f"{program}:{key}")
        self._title = text_of(title)
        self._created = seconds(created)
        self._nodes: dict[str, _Node] = {}
        self._instructions: list[str] = []
        self.skipped = skipped
        self.pinned = False
        self.selected: object = None

    def _put(self, key: object, parent: object, message: StoredMessage | None, is_opening: bool = False) -> None:
        name = text_of(str(key))
        if name in self._nodes and self._nodes[name].message:
            self.skipped["repeated message"] += 1
        self._nodes[name] = _Node(None if parent is None else text_of(str(parent)), message, is_opening)

    def instruct(self, text: Any) -> None:
        """Add to the chat's system prompt."""
        self._instructions.append(text_of(text))

    def leave_out(self, key: object, parent: object, why: str = "") -> None:
        """Without a reason, the node is no message at all."""
        self._put(key, parent, None)
        if why:
            self.skipped[why] += 1

    def add(
        self,
        key: object,
        parent: object,
        role: Any,
        parts: Sequence[Part],
        stamp: Any = 0,
        model: Any = "",
        *,
        is_opening: bool = False,
    ) -> None:
        kept = _tidied(parts) if role == "assistant" else tuple(part for part in parts if part != TextPart(""))
        made = seconds(stamp) or self._created
        message = StoredMessage(role, kept, "done", text_of(model), made, uid=text_of(str(key)))
        if role in ("tool", "function"):
            self.leave_out(key, parent, "tool message")
        elif role in ("system", "developer") and message.text:
            self.instruct(message.text)
            self.leave_out(key, parent)
        elif role not in ("user", "assistant") or not kept:
            self.leave_out(key, parent, "empty or unreadable message")
        else:
            only_reasons = role == "assistant" and all(isinstance(part, ReasoningPart) for part in kept)
            self._put(key, parent, message, is_opening or only_reasons)

    def descend(self, chosen: dict[Any, Any]) -> str | None:
        """Walk down from the newest root, taking each node's chosen child, or else its newest."""
        newest = {node.parent if node.parent in self._nodes else None: key for key, node in self._nodes.items()}
        chosen = {str(parent): str(child) for parent, child in chosen.items() if str(child) in self._nodes}
        at = None
        for _ in self._nodes:
            at = chosen.get(at or "") or newest.get(at, at)
        return at

    def _messages(self) -> tuple[list[StoredMessage], dict[str, int | None]]:
        """Return the messages, parents first, and for each node its message's id, or the nearest one above it."""
        children = defaultdict(list)
        for key, node in self._nodes.items():
            children[node.parent if node.parent in self._nodes else None].append(key)
        messages: list[StoredMessage] = []
        nearest: dict[str, int | None] = {}

        def keep(message: StoredMessage, parent: int | None) -> int:
            messages.append(replace(message, id=len(messages) + 1, parent_id=parent))
            return len(messages)

        # Roots first; whatever is left after them hangs in a circle of parents, which is cut open.
        for root in (*children[None], *self._nodes):
            pending: list[tuple[str, int | None, StoredMessage | None]] = [(root, None, None)]
            while pending:
                key, parent, opening = pending.pop()
                if key in nearest:
                    continue
                node = self._nodes[key]
                message = node.message
                if message and opening and message.role == "assistant":
                    message = replace(message, parts=_tidied((*opening.parts, *message.parts)))
                elif message and opening:  # the reply was stopped, and the user wrote again
                    parent = keep(replace(opening, status="stopped", uid=f"before {key}"), parent)
                if message and node.is_opening:
                    opening = message
                elif message:
                    parent = keep(message, parent)
                    opening = None
                below = [child for child in children[key] if child not in nearest and child != key]
                if opening and not below:
                    parent = keep(replace(opening, status="stopped", uid=key), parent)
                nearest[key] = parent
                pending += [(child, parent, opening) for child in reversed(below)]
        return messages, nearest

    def finish(self) -> WholeChat:
        messages, nearest = self._messages()
        newest = max(messages, key=lambda message: (message.created, message.id), default=None)
        first = messages[0] if messages else StoredMessage("user")
        chat = Chat(
            title=" ".join(self._title.split()) or title_from(first.text, first.attachments),
            options=ChatOptions("\n\n".join(dict.fromkeys(filter(None, self._instructions)))),
            pinned=self.pinned,
            created=self._created or first.created,
            updated=newest.created if newest else self._created,
            uid=self._uid,
            leaf_id=nearest.get(str(self.selected)) or (newest.id if newest else None),
        )
        return WholeChat(chat, tuple(messages))
