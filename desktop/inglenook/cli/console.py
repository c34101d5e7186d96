"""What every command shares: results on stdout, progress and notices on stderr."""

import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from inglenook.app.load_options import LoadOptions
from inglenook.base.paths import Paths
from inglenook.base.tasks import Progress
from inglenook.base.topics import Topic
from inglenook.base.units import duration_text, size_text

if TYPE_CHECKING:
    from inglenook.app.application import Inglenook

Model = Annotated[str, typer.Argument(metavar="MODEL", help="A path, a library name, or owner/repo[:QUANT].")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_RAW_IN_JSON = re.compile(r"[\x7f-\x9f\u2028\u2029]")


def for_terminal(text: str) -> str:
    """An escape code in a model's answer or a file's name must not drive the terminal."""
    return _CONTROLS.sub("", text)


def say(text: str, end: str = "\n") -> None:
    print(for_terminal(text) if sys.stdout.isatty() else text, end=end, flush=True)


def notice(text: str) -> None:
    print(("\r\x1b[K" if sys.stderr.isatty() else "") + for_terminal(text), file=sys.stderr, flush=True)


def say_json(value: object, *, one_line: bool = False) -> None:
    """JSON's own rules leave raw some codes that a terminal obeys, and some at which a reader would split the line."""
    text = msgspec.json.format(msgspec.json.encode(value).decode(), indent=0 if one_line else 2)
    print(_RAW_IN_JSON.sub(lambda control: f"\\u{ord(control[0]):04x}", text), flush=True)


def say_table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    from rich.cells import cell_len

    lines = [[" ".join(cell.split()) for cell in row] for row in (titles, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)).rstrip())


class ProgressLine:
    """On a terminal, one line that is redrawn. Elsewhere, a line for each stage and each few seconds."""

    def __init__(self) -> None:
        self._stage = ""
        self._began = self._began_with = self._shown_at = 0.0
        self._live = sys.stderr.isatty()
        self._drawn = False

    def __call__(self, progress: Progress) -> None:
        now = time.monotonic()
        if progress.stage != self._stage:
            self._stage = progress.stage
            self._began = now
            self._began_with = progress.done
        elif now - self._shown_at < (0.1 if self._live else 5):
            return
        self._shown_at = now
        text: str = progress.stage
        if progress.in_bytes:
            text += f"  {size_text(progress.done)} of {size_text(progress.total)}"
        elif progress.fraction:
            text += f"  {progress.fraction:.0%}"
        if progress.seconds_left:
            text += f"  {duration_text(max(1, progress.seconds_left))} left"
        elif now - self._began > 1 and (rate := (progress.done - self._began_with) / (now - self._began)) > 0:
            text += f"  {size_text(rate)}/s" if progress.in_bytes else ""
            text += f"  {duration_text(max(1, (progress.total - progress.done) / rate))} left"
        if self._live and not progress.is_remark:  # a remark is worth keeping
            print(f"\r\x1b[K{for_terminal(text)[:78]}", end="", file=sys.stderr, flush=True)
            self._drawn = True
        else:
            notice(text)

    def clear(self) -> None:
        if self._drawn:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            self._drawn = False


@contextmanager
def opened(options: LoadOptions | None = None) -> Iterator[tuple["Inglenook", ProgressLine]]:
    """Start the services for one command, which takes those that it uses from the application."""
    from inglenook.app.application import Inglenook

    notices = Topic[str]()
    line = ProgressLine()
    notices.subscribe(notice)
    with Inglenook(Paths.for_user(), options or LoadOptions(), notices) as app:
        try:
            yield app, line
        finally:
            line.clear()
