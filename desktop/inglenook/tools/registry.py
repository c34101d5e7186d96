"""Which tools a chat has chosen, and the name that the model calls each by.

A choice is a tuple of entries: a server's name for all of its tools, or SERVER/TOOL.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.json_files import fingerprint
from inglenook.tools.definitions import ToolDefinition

Choice = tuple[str, ...]
# Hosted models refuse other names, and several families' call syntax cannot hold them.
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]+")
_MAX_NAME = 64


def server_of(entry: str) -> str:
    return entry.partition("/")[0]


def servers_in(choice: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(map(server_of, choice)))


def is_chosen(choice: Choice, tool: ToolDefinition) -> bool:
    return tool.server in choice or tool.path in choice


def with_server(choice: Choice, server: str, *, chosen: bool) -> Choice:
    others = tuple(entry for entry in choice if server_of(entry) != server)
    return (*others, server) if chosen else others


def with_tool(choice: Choice, tool: ToolDefinition, siblings: Sequence[ToolDefinition], *, chosen: bool) -> Choice:
    """`siblings` are all the tools of its server."""
    paths = [one.path for one in siblings if (chosen if one.name == tool.name else is_chosen(choice, one))]
    if len(paths) == len(siblings):
        return with_server(choice, tool.server, chosen=True)
    return (*with_server(choice, tool.server, chosen=False), *paths)


def by_called_name(tools: Sequence[ToolDefinition]) -> dict[str, ToolDefinition]:
    """A tool keeps its own name, unless another has it too. Then both get their server's name in front."""

    def spelt(name: str) -> str:
        plain = _NOT_IN_A_NAME.sub("_", name)[:_MAX_NAME]
        return plain if plain.strip("_") else "tool"

    uses = Counter(spelt(tool.name) for tool in tools)
    names = [spelt(tool.name if uses[spelt(tool.name)] == 1 else f"{tool.server}_{tool.name}") for tool in tools]
    uses = Counter(names)
    return {
        name if uses[name] == 1 else f"{name[: _MAX_NAME - 9]}_{fingerprint(tool.path)[:8]}": tool
        for name, tool in zip(names, tools, strict=True)
    }


def described(tool: ToolDefinition) -> str:
    """A name in another script cannot be called, so it opens the description."""
    return tool.description if tool.name.isascii() else f"{tool.name}: {tool.description}"


def tools_named(typed: str, tools: Sequence[ToolDefinition]) -> list[ToolDefinition]:
    """Find SERVER/TOOL, all of SERVER/*, or TOOL alone if just one server has it."""
    if found := [tool for tool in tools if typed in (tool.path, f"{tool.server}/*")]:
        return found
    found = [tool for tool in tools if tool.name == typed]
    if len(found) > 1:
        paths = " or ".join(tool.path for tool in found)
        raise UserError(
            tr("Several servers have a tool named {typed}. Say which one: {paths}.", typed=typed, paths=paths)
        )
    return found
