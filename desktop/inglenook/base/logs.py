"""The log file. It holds the kinds and places of errors, and the engine's notices, but never a user's text."""

import io
import logging
import os
import re
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

from inglenook.base.errors import explain
from inglenook.base.paths import PRIVATE_FILE, Paths
from inglenook.base.units import MIB

# Codes that move a terminal's cursor, start a new line or reverse the direction of text.
_CONTROL_CODE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# Version 0.1.0 logged a remote server's complaint, which may quote a chat. It runs up to the next entry's date.
_REMOTE_COMPLAINT = re.compile(
    rb"( answered with error \d+| failed while it answered): .*?(?=\n\d{4}-\d\d-\d\d \d|\n?\Z)", re.DOTALL
)


def _escaped(text: str) -> str:
    return _CONTROL_CODE.sub(lambda code: code[0].encode("unicode_escape").decode(), text)


def _traceback_lines(error: BaseException, seen: set[int]) -> Iterator[str]:
    seen.add(id(error))
    grouped = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for cause in (error.__cause__ or error.__context__, *grouped):
        if cause and id(cause) not in seen:
            yield from _traceback_lines(cause, seen)
    yield from traceback.format_tb(error.__traceback__)
    code = f" (errno {error.errno})" if isinstance(error, OSError) else ""
    yield f"{type(error).__qualname__}{code}\n"


class _PrivateFormatter(logging.Formatter):
    """An exception's message may quote a user, and so may a library's entry. Both are left out, and their places kept.

    What is left can neither drive the terminal that shows the log, nor pass for an entry of its own.
    """

    def formatMessage(self, record: logging.LogRecord) -> str:
        if record.name.partition(".")[0] != "inglenook":
            record.message = f"An entry from {record.filename}:{record.lineno}"
        return _escaped(super().formatMessage(record))

    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info[1] if record.exc_info else None
        bare = logging.makeLogRecord(vars(record) | {"exc_info": None, "exc_text": None, "stack_info": None})
        lines = "".join(_traceback_lines(error, set())).splitlines() if error else []
        return "\n  ".join([super().format(bare), *map(_escaped, lines)])


class _PrivateLog(RotatingFileHandler):
    def _open(self) -> io.TextIOWrapper:
        descriptor = os.open(self.baseFilename, os.O_WRONLY | os.O_APPEND | os.O_CREAT, PRIVATE_FILE)
        return os.fdopen(descriptor, "a", encoding="utf-8", errors="backslashreplace")


def _erase_remote_complaints(log_file: Path) -> None:
    entries = log_file.read_bytes()
    if b" answered with error " in entries or b" failed while it answered: " in entries:
        cleaned, found = _REMOTE_COMPLAINT.subn(rb"\1.", entries)
        if found:
            log_file.write_bytes(cleaned)


def start_logging(paths: Paths) -> None:
    """Every start passes here. If the log cannot be written, Inglenook runs without one."""
    paths.make_private()
    handler: logging.Handler = logging.NullHandler()
    with suppress(OSError):
        handler = _PrivateLog(paths.log_file, maxBytes=2 * MIB, backupCount=2)
        for log_file in paths.logs.glob(f"{paths.log_file.name}*"):
            _erase_remote_complaints(log_file)
    handler.setFormatter(_PrivateFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(handlers=[handler], force=True)
    # On a full disk, logging would otherwise print a traceback for each line that it cannot write.
    logging.raiseExceptions = False
    log = logging.getLogger("inglenook")
    log.setLevel(logging.INFO)
    sys.excepthook = lambda _, error, __: print(explain(error), file=sys.stderr)
    threading.excepthook = lambda failure: log.critical("Uncaught in a thread", exc_info=failure.exc_value)
