"""Tool servers to call, and a scripted model that calls them."""

import importlib
import json
import socket
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import psutil

from inglenook.tools.servers import ServerSpec
from support.asking import until
from support.serving import chunk


class LocalServer:
    """One set-up of tool_server.py."""

    def __init__(self, parent, name="desk", *arguments, **environment):
        self.name, self.folder = name, parent / name
        self.folder.mkdir()
        script = Path(__file__).with_name("tool_server.py")
        self.spec = ServerSpec(sys.executable, ("-I", str(script), str(self.folder), *arguments), environment)
        self.entry = {"command": self.spec.command, "args": self.spec.args, "env": environment}

    @property
    def calls(self):
        calls = self.folder / "calls"
        return calls.read_text().split() if calls.exists() else []

    @property
    def has_started(self):
        return (self.folder / "pid").exists()

    @property
    def is_running(self):
        try:
            return psutil.Process(int((self.folder / "pid").read_text())).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False


def added_servers(app):
    """All but the built-in one."""
    return [status for status in app.tools.statuses() if status.spec]


def status_of(app, name):
    return next(status for status in app.tools.statuses() if status.name == name)


def switch_on(app, name, spec):
    app.tools.save(name, spec)
    app.tools.switch(name, status_of(app, name).spec, on=True)


@contextmanager
def sdk_server(key=""):
    """Yield the address of the SDK's own server over streamable HTTP, whose one tool is `add`."""
    # The SDK's imports are circular, so this thread must wait for a connection's that is in the midst of them.
    importlib.import_module("inglenook.tools.mcp_client")
    import uvicorn
    from mcp.server.mcpserver import MCPServer

    tools = MCPServer("sums", log_level="CRITICAL")

    @tools.tool()
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    routes = tools.streamable_http_app()

    async def guarded(scope, receive, send):
        if key and scope["type"] == "http" and (b"authorization", f"Bearer {key}".encode()) not in scope["headers"]:
            await send({"type": "http.response.start", "status": 401, "headers": []})
            await send({"type": "http.response.body"})
        else:
            await routes(scope, receive, send)

    with socket.create_server(("127.0.0.1", 0)) as listening:
        server = uvicorn.Server(uvicorn.Config(guarded, log_config=None, timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=([listening],), daemon=True)
        thread.start()
        until(lambda: server.started)
        try:
            yield f"http://127.0.0.1:{listening.getsockname()[1]}/mcp"
        finally:
            server.should_exit = True
            thread.join()


class Rounds:
    """A script for `ScriptedServer`. Each request gets the next round, and the last one repeats.

    A round is a text, a call as (name, arguments), or a list of those.
    """

    def __init__(self, *rounds):
        self._rounds = list(rounds)

    def __iter__(self):
        steps = self._rounds.pop(0) if len(self._rounds) > 1 else self._rounds[0]
        for index, step in enumerate(steps if isinstance(steps, list) else [steps]):
            if isinstance(step, str):
                yield chunk(content=step)
            else:
                function = {"name": step[0], "arguments": json.dumps(step[1])}
                yield chunk(tool_calls=[{"index": index, "id": f"call{index}", "function": function}])
        yield chunk("stop")


def results_sent(scripted):
    """The results of tools in the latest request."""
    return [message["content"] for message in scripted.seen[-1][0]["messages"] if message["role"] == "tool"]


def tools_offered(scripted):
    return [tool["function"]["name"] for tool in scripted.seen[-1][0].get("tools", ())]
