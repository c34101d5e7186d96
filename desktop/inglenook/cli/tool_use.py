"""Tools at the terminal. A call runs only if `--allow-tool` names its tool, or the user agrees there and then."""

import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from inglenook.app.tools.built_in.folder import READING_TOOLS, FolderTools
from inglenook.app.tools.built_in.web import Web
from inglenook.app.tools.service import OFFLINE_CAVEAT, ToolService
from inglenook.app.tools.toolbox import Toolbox
from inglenook.base.errors import UserError
from inglenook.base.signals import ENDING_SIGNALS
from inglenook.base.tasks import Task
from inglenook.cli.console import ProgressLine, notice
from inglenook.conversation.message import Message
from inglenook.conversation.options import ChatOptions
from inglenook.conversation.rounds import tool_uses
from inglenook.tools.approval import Decision, Question, arguments_text, visible
from inglenook.tools.definitions import FOLDER, PYTHON, SWITCHES, WEB, ToolDefinition
from inglenook.tools.forms import Form, FormField, Values
from inglenook.tools.registry import server_of, tools_named, with_server
from inglenook.tools.servers import Config

McpConfig = Annotated[
    Path | None, Option(metavar="FILE", help="Start the servers of this mcpServers file, and offer their tools.")
]
AllowTool = Annotated[
    list[str] | None,
    Option(metavar="SERVER/NAME", help="Run this tool without asking; may be repeated. SERVER/* is all of a server's."),
]


class BuiltIn(StrEnum):
    python = "python"
    web = "web"


BuiltInTools = Annotated[
    list[BuiltIn] | None, Option("--tool", help="Offer and allow a built-in tool; may be repeated.")
]
ReadFolder = Annotated[Path | None, Option(metavar="PATH", help="Let the model list, search and read this folder.")]
MaxToolRounds = Annotated[int | None, Option(min=1, help="End the reply after this many rounds of tool calls.")]

_ANSWERS: dict[str, Decision] = {"y": "once", "yes": "once", "a": "always", "always": "always"}


def with_built_in(
    options: ChatOptions, named: Sequence[BuiltIn], folder: Path | None, web: Web, folders: FolderTools
) -> ChatOptions:
    choice = (*options.tools, *({BuiltIn.python: PYTHON, BuiltIn.web: WEB}[name] for name in named))
    if BuiltIn.web in named:
        notice(web.allow_for_this_run().disclosure)
    if not folder:
        return replace(options, tools=choice)
    reading = (f"{FOLDER}/{name}" for name in READING_TOOLS)
    choice = (*with_server(choice, FOLDER, chosen=False), *reading)
    return replace(options, tools=choice, folder=folders.grant(folder, for_good=False))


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
    if service.is_offline and (typed or not SWITCHES.keys() >= set(map(server_of, choice))):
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


def _has_terminal() -> bool:
    return bool(sys.stdin and (sys.stdin.isatty() or sys.stderr.isatty()))


def _asked(prompt: str) -> str:
    print(prompt, end="", file=sys.stderr, flush=True)
    return _typed_line().strip()


def _typed_value(field: FormField) -> object:
    hint = "y/n" if field.kind == "boolean" else ", ".join(field.choices)
    typed = _asked(visible(f"{field.title} ({hint}): " if hint else f"{field.title}: "))
    if field.kind == "boolean":
        return typed.lower() in ("y", "yes")
    return [one.strip() for one in typed.split(",") if one.strip()] if field.kind == "array" else field.value_of(typed)


def _typed_values(form: Form) -> Values | None:
    notice(visible(f"The tool server “{form.server}” asks: {form.message}"))
    if _asked("Answer it? [y]es, [N]o: ").lower() not in ("y", "yes"):
        return None
    try:
        return {field.name: value for field in form.fields if (value := _typed_value(field)) is not None}
    except UserError as error:
        notice(str(error))
        return _typed_values(form)


def _typed_decision(question: Question) -> Decision:
    caution = question.caution
    shown = visible(caution.diff) if caution and caution.diff else arguments_text(question.call.arguments)
    if caution:
        notice("\n".join(filter(None, (visible(caution.title), caution.reason, shown))))
    else:
        notice(f"The model wants to run {visible(question.tool.path)} with:\n{shown}")
    if question.reaches:
        notice(f"It would search these collections: {visible(', '.join(question.reaches))}")
    typed = _asked("Allow it? [y]es, [N]o: " if caution else "Allow it? [y]es, [a]lways in this reply, [N]o: ")
    return _ANSWERS.get(typed.lower(), "refuse")


class TerminalTools:
    """The reply's thread calls `decide`. The main thread, which alone hears Ctrl+C, puts the question in `ask_user`."""

    def __init__(self, allowed: Sequence[ToolDefinition], progress: ProgressLine, task: Task) -> None:
        self._named = {tool.path for tool in allowed}
        self._agreed: list[ToolDefinition] = []  # for the rest of this reply, as they were defined then
        self._progress = progress
        self._task = task
        self._question: Question | Form | None = None

    def decide(self, question: Question) -> Decision:
        tool = question.tool
        if not question.caution and (tool.path in self._named or tool in self._agreed):
            return "once"
        if not _has_terminal():
            caution = question.caution
            advice = caution.reason if caution else f"To allow it, add --allow-tool {visible(tool.path)}"
            notice(f"  Not run: there is no terminal to ask at. {advice}")
            return "refuse"
        self._question = question
        decision = question.wait(self._task)
        if decision == "always":
            self._agreed.append(tool)
        return decision

    def fill_in(self, form: Form) -> Values | None:
        if not _has_terminal():
            notice(visible(f"  “{form.server}” asked a question, but there is no terminal to answer at."))
            return None
        self._question = form
        return form.wait(self._task)

    def ask_user(self) -> None:
        question = self._question
        if not (question and question.is_open):
            return
        self._progress.clear()
        try:
            with _interruptible():
                if isinstance(question, Form):
                    question.answer(_typed_values(question))
                else:
                    question.answer(_typed_decision(question))
        except KeyboardInterrupt:
            self._task.cancel()
