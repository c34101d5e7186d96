"""What a tool is, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from inglenook.base.tasks import Task
from inglenook.conversation.parts import Passage

BUILT_IN = "Inglenook"  # the server that built-in tools are listed under


@dataclass(frozen=True)
class ToolDefinition:
    """A server wrote all of it but `server`, so it is untrusted text."""

    server: str
    name: str
    description: str
    parameters: dict[str, Any]  # a JSON Schema of its arguments

    @property
    def path(self) -> str:
        """How a chat's options and `--allow-tool` name it."""
        return f"{self.server}/{self.name}"


@dataclass(frozen=True)
class ToolOutput:
    text: str
    images: tuple[bytes, ...] = ()  # files, not yet decoded
    is_error: bool = False
    passages: tuple[Passage, ...] = ()  # those in `text`, which the reply may cite


@dataclass(frozen=True)
class CallContext:
    """What a built-in tool knows of the chat that calls it."""

    task: Task
    collections: tuple[str, ...] = ()  # those that the user chose for the chat
    granted: tuple[str, ...] = ()  # what the tool `reaches`, once the user has allowed it
    numbered: Callable[[Passage], Passage] = lambda passage: passage  # gives a source its number in the chat


@dataclass(frozen=True)
class BuiltInTool:
    """A tool in plain Python. `run` gets arguments that fit `parameters`, and raises `UserError` if it fails."""

    name: str
    description: str
    parameters: dict[str, Any]
    run: Callable[[dict[str, Any], CallContext], str | ToolOutput]
    needs_approval: bool = True  # in the window. `ask` runs no tool without approval.
    # Names the user's data that a call would read although the chat was not given it. Each reply must ask for that.
    reaches: Callable[[CallContext], tuple[str, ...]] = lambda _: ()

    @property
    def definition(self) -> ToolDefinition:
        return ToolDefinition(BUILT_IN, self.name, self.description, self.parameters)
