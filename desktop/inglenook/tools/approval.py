"""The question whether a call may run. Only the user answers it: nothing that a model or a server writes can."""

import json
import re
from typing import Any, Literal

from inglenook.base.questions import PendingAnswer
from inglenook.conversation.parts import ToolCallPart
from inglenook.tools.definitions import Caution, ToolDefinition

Decision = Literal["once", "always", "refuse"]


def visible(text: str) -> str:
    """Spell out the characters that take no room or turn text around, so that the user sees all that they approve."""
    return re.sub(r"[^\n -~]", lambda one: one[0] if one[0].isprintable() else json.dumps(one[0])[1:-1], text)


def arguments_text(arguments: dict[str, Any], indent: int | None = 2) -> str:
    return visible(json.dumps(arguments, indent=indent, ensure_ascii=False))


class Question(PendingAnswer[Decision]):
    def __init__(
        self,
        call: ToolCallPart,
        tool: ToolDefinition,
        *,
        has_changed: bool = False,
        reaches: tuple[str, ...] = (),
        caution: Caution | None = None,
    ) -> None:
        super().__init__()
        self.call = call
        self.tool = tool
        self.has_changed = has_changed  # the user had allowed it always, as it was then
        self.reaches = reaches  # collections that the chat was not given. Such a call cannot be allowed always.
        self.caution = caution  # nor can a call that has one
