"""A child process that runs our functions, so that a crash or a hang in them costs only an error message."""

import importlib
import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Any, ParamSpec, Self, TypeVar

import psutil

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr, tr_plural
from inglenook.base.tasks import Progress, Task
from inglenook.base.units import size_text

CHILD_FLAG = "--engine-child"
_POLL_S = 0.02
# On a busy computer, or past a virus scanner, a child's start and its imports can take far longer than its call may.
_START_S = 60

P = ParamSpec("P")
R = TypeVar("R")
_Spawned = tuple["subprocess.Popen[bytes]", IO[bytes]]  # with the file of its standard error
_spares: list[_Spawned] = []


class ChildFailed(UserError):
    """The child crashed, hung or grew too large. The message is the cause alone."""


def _spawn(*modules: str) -> _Spawned:
    # -P keeps the working folder off the module path: it may be a downloaded repository.
    program = () if getattr(sys, "frozen", False) else ("-P", "-m", "inglenook")
    stderr = tempfile.TemporaryFile()  # noqa: SIM115
    process = subprocess.Popen(
        [sys.executable, *program, CHILD_FLAG, *modules],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        start_new_session=True,  # Ctrl+C is the parent's to handle
    )
    return process, stderr


def start_spare(*modules: str) -> None:
    """Have a process start and import these on another core, for the first `Child` that needs one."""
    _spares.append(_spawn(*modules))


def _take_spare() -> _Spawned | None:
    with suppress(IndexError):
        return _spares.pop()
    return None


class Child:
    """A process that runs one call at a time. After a failure, the next call starts a new process."""

    def __init__(self, timeout_s: float, max_bytes: int = 0, *, takes_spare: bool = True) -> None:
        self._takes_spare = takes_spare
        self._timeout_s = timeout_s
        self._max_bytes = max_bytes
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> subprocess.Popen[bytes]:
        if self._process is None:
            spare = _take_spare() if self._takes_spare else None
            self._process, self._stderr = spare or _spawn()
            self._replies: queue.Queue[tuple[str, Any]] = queue.Queue()
            threading.Thread(target=_relay, args=(self._process.stdout, self._replies), daemon=True).start()
        return self._process

    def call(self, task: Task, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """Run `function` in the child. The time limit starts when it does, and again whenever it reports progress."""
        try:
            kind, value = self._exchange(task, (function, args, kwargs))
        except BaseException:
            self.close()
            raise
        if kind == "raised":
            raise value
        result: R = value
        return result

    def _exchange(self, task: Task, call: object) -> tuple[str, Any]:
        process = self.start()
        assert process.stdin
        with suppress(OSError):  # the child has died, which its reply will show
            pickle.dump(call, process.stdin)
            process.stdin.flush()
        limit_s = max(_START_S, self._timeout_s)
        heard_at = time.monotonic()
        while True:
            task.check()
            try:
                kind, value = self._replies.get(timeout=_POLL_S)
            except queue.Empty:
                if time.monotonic() > heard_at + limit_s:
                    raise ChildFailed(
                        tr_plural("no answer within {count} second", "no answer within {count} seconds", round(limit_s))
                    ) from None
                if self._max_bytes and _resident_bytes(process.pid) > self._max_bytes:
                    raise ChildFailed(tr("it took over {size} of memory", size=size_text(self._max_bytes))) from None
                continue
            if kind == "ended":
                raise ChildFailed(self._crash_reason(process.wait()))
            if kind == "progress":
                task.forward(value)
            elif kind != "started":
                return kind, value
            limit_s = self._timeout_s
            heard_at = time.monotonic()

    def _crash_reason(self, status: int) -> str:
        self._stderr.seek(0)
        lines = self._stderr.read().decode(errors="replace").strip().splitlines()
        return (
            lines[-1].rpartition("/")[2][:300] if lines else tr("it crashed with status {status}", status=str(status))
        )

    def close(self) -> None:
        process = self._process
        self._process = None
        if process:
            process.kill()
            process.wait()
            with suppress(OSError):
                assert process.stdin
                process.stdin.close()
            self._stderr.close()


def _resident_bytes(pid: int) -> int:
    with suppress(psutil.Error):
        return psutil.Process(pid).memory_info().rss
    return 0


def _relay(pipe: IO[bytes] | None, messages: queue.Queue[Any]) -> None:
    assert pipe
    with pipe, suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            messages.put(pickle.load(pipe))
    messages.put(("ended", None))


class Reporting(Task):
    """Given to a function in the child: what it reports reaches the task of the call."""

    def __reduce__(self) -> tuple[type["Reporting"], tuple[()]]:
        return Reporting, ()


def serve(modules: Sequence[str]) -> None:
    """The child's main loop: run each call that the parent sends, until the parent goes."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what drivers print to standard output must not mix with the replies
    # On Windows, loading numpy hangs while a thread reads standard input: https://github.com/numpy/numpy/issues/24290
    requests = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def reply(kind: str, value: object) -> None:
        pickle.dump((kind, value), replies)
        replies.flush()

    def report(progress: Progress) -> None:
        reply("progress", progress)

    def listen() -> None:
        _relay(requests, calls)
        os._exit(0)  # the parent has gone, so whatever runs here is no longer wanted

    calls: queue.Queue[Any] = queue.Queue()
    threading.Thread(target=listen, daemon=True).start()
    for module in modules:
        importlib.import_module(module)
    while len(call := calls.get()) == 3:
        function, args, kwargs = call
        reply("started", None)
        try:
            args = [Task(report) if isinstance(arg, Reporting) else arg for arg in args]
            reply("returned", function(*args, **kwargs))
        except (UserError, OSError) as error:
            reply("raised", error)
