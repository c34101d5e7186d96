"""What ends a command while it calls into the engine: Ctrl+C, SIGTERM, or the loss of a mapped model file."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from inglenook.base.signals import ENDING_SIGNALS, on_bus_error
from inglenook.base.tasks import Task
from inglenook.cli.console import notice
from inglenook.gguf_format.header import shard_names
from inglenook.inference.backend import WAKE_EVERY_S

_TIME_TO_SAVE_S = 5 * WAKE_EVERY_S  # a reply's own thread saves it each time it wakes


@contextmanager
def cancelled_by_signals(task: Task) -> Iterator[Task]:
    """Let the first signal cancel the task, and a second have its usual effect.

    A KeyboardInterrupt that was raised in one of the engine's callbacks would be lost. And a SIGTERM that ended the
    process in mid-load would be taken for a crash.
    """

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def cancel(*_: object) -> None:
        restore()
        task.cancel()

    usual = {number: signal.signal(number, cancel) for number in ENDING_SIGNALS}
    try:
        yield task
    finally:
        restore()


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None


def explain_lost_weights(model_file: Path) -> None:
    """From now on, end with a message if the engine reads a mapped page that the model's file no longer has.

    The engine cannot go on from such a read, nor be closed. So its threads wait while the reply is saved.
    """
    stamps = {path: _stamp(path) for path in map(model_file.with_name, shard_names(model_file.name))}
    one_thread_speaks = threading.Lock()

    def last_words() -> None:
        changed = next((path for path, stamp in stamps.items() if _stamp(path) != stamp), None)
        if not changed:
            return
        with one_thread_speaks:
            time.sleep(_TIME_TO_SAVE_S)
            print(file=sys.stderr)  # on a terminal, a notice would overwrite the reply's last line
            notice(
                f"{changed} was cut short, overwritten or disconnected while the model was in use. "
                "Restore the file or download it again, and then try again."
            )
            os._exit(1)

    on_bus_error(last_words)
