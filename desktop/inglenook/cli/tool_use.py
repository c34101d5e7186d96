"""Tools at the terminal. A call runs only if `--allow-tool` names its tool, or the user agrees there and then."""

import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from inglenook.app.tools.service import OFFLINE_CAVEAT, ToolService
from inglenook.app.tools.toolbox import Toolbox
from inglenook.base.errors import UserError
from inglenook.base.signals import ENDING_SIGNALS
from inglenook.base.tasks import Task
from inglenook.cli.console import ProgressLine, notice
from inglenook.conversation.message import Message
from inglenook.conversation.rounds import tool_uses
from inglenook.tools.approval import Decision, Question, arguments_text, visible
from inglenook.tools.definitions import ToolDefinition
from inglenook.tools.registry import server_of, tools_named
from inglenook.tools.servers import Config

McpConfig = Annotated[
    Path | None, Option(metavar="FILE", help="Start the servers of this mcpServers file, and offer their tools.")
]
AllowTool = Annotated[
    list[str] | None,
    Option(metavar="SERVER/NAME", help="Run this tool without asking; may be repeated. SERVER/* is all of a server's."),
]
MaxToolRounds = Annotated[int | None, Option(min=1, help="End the reply after this many rounds of tool calls.")]

_ANSWERS: dict[str, Decision] = {"y": "once", "yes": "once", "a": "always", "always": "always"}


def chosen_tools(
    service: ToolService, chat_choice: tuple[str, ...], config: Config | None, typed: Sequence[str], task: Task
) -> tuple[tuple[str, ...], list[ToolDefinition]]:
    """Return what to offer the model, and the tools that `typed` allows.

    It is offered the chat's own choice, all that `config` has, and each allowed tool of the servers that are on.
    """
    guests = {name: spec for name, spec in config.servers.items() if name not in config.inactive} if config else {}
    for skipped in config.skipped if config else ():
        notice(skipped)
    service.add_guests(guests)
    choice = (*chat_choice, *guests)
    service.start(guests)  # while the model loads
    if service.is_offline and (choice or typed):
        notice(OFFLINE_CAVEAT)
    if not typed:
        return choice, []
    service.read()
    on = [status.name for status in service.statuses() if status.state != "off"]
    allowed: list[ToolDefinition] = []
    for name in typed:
        servers = [server_of(name)] if server_of(name) in on and "/" in name else list(guests) or on
        toolbox = Toolbox(service, tuple(servers), task, afresh=False)
        tools = list(toolbox.tools.values())
        if not (found := tools_named(name, tools)):
            if not toolbox.problems:
                known = ", ".join(tool.path for tool in tools[:40]) or "none; give --mcp-config, or switch a server on"
                raise UserError(f"--allow-tool names {name}, but there is no such tool. There are: {known}.")
            choice += tuple(servers)  # it may belong to a server that has failed, which the reply will tell of
        allowed += found
    return (*choice, *(tool.path for tool in allowed)), allowed


def calls_json(reply: Message) -> list[dict[str, Any]]:
    calls = []
    for use in tool_uses(reply.parts):
        call = {"name": use.call.tool or use.call.name, "server": use.call.server, "arguments": use.call.arguments}
        text = use.result.text if use.result else ""
        is_done = use.result and use.result.status == "done"
        calls.append(call | {"result": text if is_done else None, "error": None if is_done else text})
    return calls


@contextmanager
def _interruptible() -> Iterator[None]:
    """A handler that only cancels a task would leave a read of the keyboard waiting."""
    usual = {number: signal.signal(number, signal.default_int_handler) for number in ENDING_SIGNALS}
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


def _typed_line() -> str:
    """The prompt may have been piped in, and then the keyboard is not standard input."""
    device = Path("CON" if sys.platform == "win32" else "/dev/tty")
    with suppress(OSError), nullcontext(sys.stdin) if sys.stdin.isatty() else device.open() as keyboard:
        return keyboard.readline()
    return ""


class TerminalTools:
    """The reply's thread calls `decide`. The main thread, which alone hears Ctrl+C, puts the question in `ask_user`."""

    def __init__(self, allowed: Sequence[ToolDefinition], progress: ProgressLine, task: Task) -> None:
        self._named = {tool.path for tool in allowed}
        self._agreed: list[ToolDefinition] = []  # for the rest of this reply, as they were defined then
        self._progress = progress
        self._task = task
        self._question: Question | None = None

    def decide(self, question: Question) -> Decision:
        tool = question.tool
        if tool.path in self._named or tool in self._agreed:
            return "once"
        if not (sys.stdin and (sys.stdin.isatty() or sys.stderr.isatty())):
            notice(f"  Not run: there is no terminal to ask at. To allow it, add --allow-tool {visible(tool.path)}")
            return "refuse"
        self._question = question
        decision = question.wait(self._task)
        if decision == "always":
            self._agreed.append(tool)
        return decision

    def ask_user(self) -> None:
        question = self._question
        if not (question and question.is_open):
            return
        self._progress.clear()
        notice(f"The model wants to run {visible(question.tool.path)} with:\n{arguments_text(question.call.arguments)}")
        if question.reaches:
            notice(f"It would search these collections: {visible(', '.join(question.reaches))}")
        try:
            with _interruptible():
                print("Allow it? [y]es, [a]lways in this reply, [N]o: ", end="", file=sys.stderr, flush=True)
                question.answer(_ANSWERS.get(_typed_line().strip().lower(), "refuse"))
        except KeyboardInterrupt:
            self._task.cancel()
