"""The question whether a call may run. Only the user answers it: nothing that a model or a server writes can."""

import json
import re
import threading
from typing import Any, Literal

from inglenook.base.tasks import Task
from inglenook.conversation.parts import ToolCallPart
from inglenook.tools.definitions import ToolDefinition

Decision = Literal["once", "always", "refuse"]


def visible(text: str) -> str:
    """Spell out the characters that take no room or turn text around, so that the user sees all that they approve."""
    return re.sub(r"[^\n -~]", lambda one: one[0] if one[0].isprintable() else json.dumps(one[0])[1:-1], text)


def arguments_text(arguments: dict[str, Any], indent: int | None = 2) -> str:
    return visible(json.dumps(arguments, indent=indent, ensure_ascii=False))


class Question:
    """The reply's thread waits on it, and any other thread answers. The first answer counts."""

    def __init__(self, call: ToolCallPart, tool: ToolDefinition, *, has_changed: bool = False) -> None:
        self.call = call
        self.tool = tool
        self.has_changed = has_changed  # the user had allowed it always, as it was then
        self._decisions: list[Decision] = []
        self._settled = threading.Event()

    @property
    def is_open(self) -> bool:
        return not self._settled.is_set()

    def answer(self, decision: Decision) -> None:
        self._decisions.append(decision)
        self._settled.set()

    def wait(self, task: Task) -> Decision:
        with task.interrupting(self._settled.set):
            self._settled.wait()
        task.check()
        return self._decisions[0]
