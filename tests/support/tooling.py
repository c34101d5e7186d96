"""Tool servers to call, and a scripted model that calls them."""

import importlib
import json
import socket
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import psutil

from inglenook.app.chat.reply import ReplyOptions
from inglenook.base.tasks import Task
from inglenook.chats.tree import Chat, Draft
from inglenook.conversation.options import ChatOptions
from inglenook.conversation.rounds import tool_uses
from inglenook.tools.servers import ServerSpec
from support.asking import until
from support.chatting import ended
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
def serving_asgi(make_routes):
    """Yield the address of an SDK server, whose routes are made from its origin."""
    # The SDK's imports are circular, so this thread must wait for a connection's that is in the midst of them.
    importlib.import_module("inglenook.tools.mcp.session")
    import uvicorn

    with socket.create_server(("127.0.0.1", 0)) as listening:
        origin = f"http://127.0.0.1:{listening.getsockname()[1]}"
        server = uvicorn.Server(uvicorn.Config(make_routes(origin), log_config=None, timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=([listening],), daemon=True)
        thread.start()
        until(lambda: server.started)
        try:
            yield f"{origin}/mcp"
        finally:
            server.should_exit = True
            thread.join()


def sdk_server(key="", *more_tools):
    """The SDK's own server over streamable HTTP, with the tool `add`."""

    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    def make_routes(_):
        from mcp.server.mcpserver import MCPServer

        tools = MCPServer("sums", log_level="CRITICAL")
        for tool in (add, *more_tools):
            tools.tool()(tool)
        routes = tools.streamable_http_app()

        async def guarded(scope, receive, send):
            if key and scope["type"] == "http" and (b"authorization", f"Bearer {key}".encode()) not in scope["headers"]:
                await send({"type": "http.response.start", "status": 401, "headers": []})
                await send({"type": "http.response.body"})
            else:
                await routes(scope, receive, send)

        return guarded

    return serving_asgi(make_routes)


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


def reply_to_calls(app, scripted, calls, tools, text="Go", *, answer="refuse", attached=(), **options):
    """Have the scripted model make these calls, a round each. Return what came of them, and what the user was asked."""
    questions = []

    def approve(question):
        questions.append(question)
        return answer() if callable(answer) else answer

    app.remotes.connect(scripted.address, "", Task())
    scripted.script = Rounds(*calls, "Done.")
    chat = app.chats.create(Chat(options=ChatOptions(tools=tools, **options)))
    draft = Draft(text).with_attached(attached)
    ended(app.responder.send(chat.id, draft, ReplyOptions(scripted.model, approve=approve)))
    return tool_uses(app.store.whole(chat.id).selected[-1].parts), questions
