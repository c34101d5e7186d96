"""What tools' definitions cost in tokens."""

from collections.abc import Sequence
from contextlib import suppress

from inglenook.app.prompt.compose import tool_text
from inglenook.app.runtime.router import Router
from inglenook.base.errors import UserError
from inglenook.inference.request import Tool
from inglenook.tools.definitions import ToolDefinition

_BYTES_PER_TOKEN = 3.8  # of a definition, for when no model is loaded to count it


class ToolSizes:
    def __init__(self, router: Router) -> None:
        self._router = router

    def tokens_of(self, tools: Sequence[ToolDefinition], model_name: str) -> list[int]:
        """The model need not be loaded."""
        texts = [tool_text(Tool(one.name, one.description, one.parameters)) for one in tools]
        if model := self._router.at_hand(model_name):
            with suppress(UserError):  # it has just been unloaded
                return list(map(model.count, texts))
        return [round(len(text.encode()) / _BYTES_PER_TOKEN) for text in texts]
