"""What a tool is, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.conversation.message import Message
from inglenook.conversation.parts import Passage, ToolFile
from inglenook.tools.forms import Form, Values

# The built-in providers. A chat chooses them as it does servers, so no server may have these names.
BUILT_IN = "Inglenook"  # the search of documents
PYTHON = "Inglenook Python"
WEB = "Inglenook Web"
FOLDER = "Inglenook Folder"
SWITCHES: dict[str, str] = {PYTHON: tr("Python"), WEB: tr("Web"), FOLDER: tr("Folder")}  # with their titles


def is_built_in(server: str) -> bool:
    return server == BUILT_IN or server in SWITCHES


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
    files: tuple[ToolFile, ...] = ()


@dataclass(frozen=True)
class Caution:
    """What one call is about to do that only the user may allow, whatever they allowed before."""

    title: str
    reason: str = ""
    diff: str = ""  # shown in place of the arguments


class Refused(Exception):
    """The user did not allow what a `Caution` described."""


def _refuse(_: Caution) -> None:
    raise Refused


@dataclass(frozen=True)
class CallContext:
    """What a call knows of its chat, and how it asks the user. Its clock stops while they think."""

    task: Task
    collections: tuple[str, ...] = ()  # those that the user chose for the chat
    granted: tuple[str, ...] = ()  # what the tool `reaches`, once the user has allowed it
    numbered: Callable[[Passage], Passage] = lambda passage: passage  # gives a source its number in the chat
    folder: str = ""
    messages: Callable[[], Sequence[Message]] = tuple  # the branch, with the reply so far
    confirm: Callable[[Caution], None] = _refuse
    fill_in: Callable[[Form], Values | None] = lambda _: None

    @property
    def question(self) -> str:
        return next((message.text for message in reversed(self.messages()) if message.role == "user"), "")


@dataclass(frozen=True)
class BuiltInTool:
    """A tool in plain Python. `run` gets arguments that fit `parameters`, and raises `UserError` if it fails."""

    name: str
    description: str
    parameters: dict[str, Any]
    run: Callable[[dict[str, Any], CallContext], str | ToolOutput]
    needs_approval: bool = True
    # Names the user's data that a call would read although the chat was not given it. Each reply must ask for that.
    reaches: Callable[[CallContext], tuple[str, ...]] = lambda _: ()
    server: str = BUILT_IN

    @property
    def definition(self) -> ToolDefinition:
        return ToolDefinition(self.server, self.name, self.description, self.parameters)


def text_parameters(*, optional: Sequence[str] = (), **described: str) -> dict[str, Any]:
    properties = {name: {"type": "string", "description": about} for name, about in described.items()}
    return {"type": "object", "properties": properties, "required": [one for one in described if one not in optional]}
