"""The Python tool, and the Run button: what the code is given of a chat, and what the model hears back."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.conversation.message import Message
from inglenook.conversation.parts import FilePart, OutputFilePart
from inglenook.documents.tables.grid import grids_of
from inglenook.tools.definitions import PYTHON, BuiltInTool, ToolOutput, text_parameters
from inglenook.tools.python.sandbox import Run, run_python

_ABOUT = tr(
    "Run a Python program, and get what it prints. Use it for all arithmetic, dates, counting and data, "
    "instead of working them out yourself. Only the standard library is there. "
    "Attached files are in the current folder."
)
# Given the number of a weekday, a small model names the wrong day. It also garbles loops that count.
_CODE = (
    "A whole program, with its imports. It must print() the result. Print a weekday by its name. "
    "Count in a text with text.count(part)."
)
_ADVICE = "[From the sandbox: "
_NOT_TEXT = (
    ".pdf",
    ".doc",
    ".docx",
    ".odt",
    ".rtf",
    ".ppt",
    ".pptx",
    ".odp",
    ".epub",
    ".msg",
    ".eml",
    ".ipynb",
    ".html",
)
_NOT_IN_A_NAME = re.compile(r'[\x00-\x1f/\\:*?"<>|]')
_FENCED = re.compile(r"(?s)\A\s*```\w*\n(.*?)\n?```\s*\Z")


def _file_name(name: str) -> str:
    return _NOT_IN_A_NAME.sub("_", name)[-120:].strip(". ") or "file"


def _as_files(file: FilePart) -> Iterator[tuple[str, str]]:
    name = PurePosixPath(_file_name(file.name))
    if file.unit != "sheet":
        yield f"{name}.txt" if name.suffix.lower() in _NOT_TEXT else str(name), file.text
        return
    for grid in grids_of(file):
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(grid.rows)
        yield _file_name(f"{name.stem}-{grid.sheet}.csv" if grid.sheet else f"{name.stem}.csv"), text.getvalue()


def files_of(messages: Iterable[Message]) -> dict[str, str]:
    """The code gets the text that the chat holds. A path is never opened, since an imported chat could name any."""
    return dict(one for message in messages for file in message.attachments for one in _as_files(file))


def _advice(run: Run, files: dict[str, str]) -> str:
    if "ModuleNotFoundError" in run.error:
        return "Only the standard library is there. Call again, with modules such as csv, math and datetime."
    if "FileNotFoundError" in run.error:
        return f"The files here are: {', '.join(files) or 'none'}."
    if run.error:
        return "That failed. Call again with a new program in short, plain lines, and with its own imports."
    return "" if run.printed or run.files else "It printed nothing. Call again, and print() the result."


def without_advice(result: str) -> str:
    return result.rpartition(_ADVICE)[0].rstrip() if _ADVICE in result else result


def _summary(run: Run) -> str:
    left_out = tr("These files are over the limit, and were not kept: {names}", names=", ".join(run.left_out)[:500])
    return "\n".join(filter(None, (run.printed, run.error, left_out if run.left_out else "")))


class Python:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch

    def run(self, code: str, messages: Iterable[Message], task: Task, *, advises: bool = False) -> ToolOutput:
        """`advises` adds what a model should do next."""
        files = files_of(messages)
        run = run_python(_FENCED.sub(r"\1", code), files, self._scratch, task)
        written = tuple(OutputFilePart(_file_name(name), len(data), data) for name, data in run.files.items())
        lines = [_summary(run)]
        if advises:
            advice = " ".join(
                (*(f"The user can save the file {one.name}." for one in written), _advice(run, files))
            ).strip()
            lines.append(f"{_ADVICE}{advice}]" if advice else "")
        return ToolOutput("\n".join(filter(None, lines)), is_error=bool(run.error), files=written)

    @property
    def tool(self) -> BuiltInTool:
        return BuiltInTool(
            "run_python",
            _ABOUT,
            text_parameters(code=_CODE),
            lambda arguments, context: self.run(arguments["code"], context.messages(), context.task, advises=True),
            needs_approval=False,
            server=PYTHON,
        )
