"""The servers that other programs on this computer have been set up with."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_config_path

from inglenook.base.errors import UserError
from inglenook.models.peer_folders import jan_home, lm_studio_homes
from inglenook.tools.servers import ServerSpec, read_config
from inglenook.tools.variables import without_secrets


@dataclass(frozen=True)
class PeerServer:
    program: str
    name: str
    spec: ServerSpec

    @property
    def shown(self) -> ServerSpec:
        return without_secrets(self.spec)[0]


def _config_files() -> Iterator[tuple[str, Path]]:
    yield "Claude Desktop", user_config_path("Claude", appauthor=False, roaming=True) / "claude_desktop_config.json"
    if sys.platform == "win32" and (local := os.environ.get("LOCALAPPDATA")):
        # Windows gives a packaged app a roaming folder of its own.
        for folder in Path(local).glob("Packages/Claude_*/LocalCache/Roaming/Claude"):
            yield "Claude Desktop", folder / "claude_desktop_config.json"
    for home in lm_studio_homes():
        yield "LM Studio", home / "mcp.json"
    yield "Jan", jan_home() / "mcp_config.json"
    yield "Cursor", Path.home() / ".cursor/mcp.json"


def peer_servers() -> list[PeerServer]:
    """A server that several programs have is listed once. A file that is missing or damaged gives none."""
    found: list[PeerServer] = []
    for program, path in _config_files():
        with suppress(OSError, UserError):
            for name, spec in read_config(path).servers.items():
                if all(spec != other.spec for other in found):
                    found.append(PeerServer(program, name, spec))
    return found
