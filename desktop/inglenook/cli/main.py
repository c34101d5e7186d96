"""The commands, and how they end: an expected failure is a message and a status, never a traceback."""

import ctypes
import gc
import importlib
import io
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from inglenook import __version__
from inglenook.app.load_options import LoadOptions
from inglenook.base.errors import Cancelled, explain
from inglenook.base.launching import QUICK_OPTION, TRAY_OPTION
from inglenook.base.logs import start_logging
from inglenook.base.paths import Paths
from inglenook.cli.console import notice, say
from inglenook.cli.load_options import with_load_options

_VIRTUAL_TERMINAL_PROCESSING = 4
OpenWindow = Callable[[LoadOptions, str], None]

# Each command's module in `commands`, and its function or its group of commands there.
_COMMANDS = {
    "ask": ("ask", "ask"),
    "pull": ("pull", "pull"),
    "fit": ("fit", "fit"),
    "suggest": ("suggest", "suggest"),
    "list": ("library", "list_models"),
    "remove": ("library", "remove"),
    "search": ("search", "search"),
    "chats": ("chats", "commands"),
    "memory": ("memory", "commands"),
    "documents": ("documents", "commands"),
    "extract": ("documents", "extract"),
    "transcribe": ("voice", "transcribe"),
    "speak": ("voice", "speak"),
    "serve": ("serve", "serve"),
    "bench": ("bench", "bench"),
    "doctor": ("doctor", "doctor"),
}


def _add_command(program: typer.Typer, name: str) -> None:
    module, attribute = _COMMANDS[name]
    command = getattr(importlib.import_module(f"inglenook.cli.commands.{module}"), attribute)
    if isinstance(command, typer.Typer):
        program.add_typer(command, name=name)
    elif "options" in command.__annotations__:
        program.command(name)(with_load_options(command))
    else:
        program.command(name)(command)


def _program(open_window: OpenWindow, first_argument: str) -> typer.Typer:
    program = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

    @program.callback(invoke_without_command=True)
    @with_load_options
    def window(
        options: LoadOptions,
        invocation: typer.Context,
        file: Annotated[Path | None, typer.Option("--open", help="A model file to open in the window.")] = None,
        quick: Annotated[bool, typer.Option(QUICK_OPTION, help="Open the small window for a quick question.")] = False,
        tray: Annotated[bool, typer.Option(TRAY_OPTION, help="Start without showing the window.")] = False,
        version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    ) -> None:
        """Chat with language models on your own computer. With no command, the window opens."""
        if version:
            say(f"inglenook {__version__}")
            raise typer.Exit
        if not invocation.invoked_subcommand:
            option = QUICK_OPTION if quick else TRAY_OPTION if tray else ""
            open_window(options, str(file.absolute()) if file else option)
        elif options != LoadOptions():
            raise typer.BadParameter("Put load options after the command's name.")

    # Importing and inspecting the other commands would only delay the one that was asked for.
    for name in [first_argument] if first_argument in _COMMANDS else _COMMANDS:
        _add_command(program, name)
    return program


def _allow_escape_codes() -> None:
    """Windows' own console prints the codes that redraw a line of progress, unless it is told to obey them."""
    if sys.platform == "win32":
        import msvcrt

        console = ctypes.c_void_p(msvcrt.get_osfhandle(sys.stderr.fileno()))
        mode = ctypes.c_ulong()
        if ctypes.windll.kernel32.GetConsoleMode(console, ctypes.byref(mode)):
            ctypes.windll.kernel32.SetConsoleMode(console, mode.value | _VIRTUAL_TERMINAL_PROCESSING)


def run(arguments: list[str], open_window: OpenWindow) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    if sys.stderr and sys.stderr.isatty():
        _allow_escape_codes()
    try:
        start_logging(Paths.for_user())
        program = _program(open_window, arguments[0])
        gc.freeze()
        gc.enable()
        # Bytes that are not UTF-8 arrive as lone surrogates, which no file or database takes.
        program([one.encode(errors="replace").decode() for one in arguments], prog_name="inglenook")
    except (Cancelled, KeyboardInterrupt):
        sys.exit(130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except Exception as error:
        notice(explain(error))
        sys.exit(1)
