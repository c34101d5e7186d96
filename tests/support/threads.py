"""Running requests side by side, and saying where they wait if they never end."""

import os
import sys
import threading
import traceback
from concurrent.futures import Future, wait
from pathlib import Path

import pytest

from inglenook.base.tasks import Task

# A seed fixes what is asked and when, but not how the threads interleave.
SEEDS = range(int(os.environ.get("SCHEDULER_RUNS", "4")))
PATIENCE_S = 60


def start_thread(work, *arguments):
    """Run on a thread that cannot keep the tests from ending."""
    future = Future()

    def run():
        try:
            future.set_result(work(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _where_threads_wait():
    def calls(frame):
        ours = (one for one in traceback.extract_stack(frame) if "inglenook" in Path(one.filename).parts)
        return " > ".join(f"{Path(one.filename).name}:{one.lineno}" for one in ours)

    return "\n".join(sorted(filter(None, map(calls, sys._current_frames().values()))))


def wait_for_all(futures):
    if wait(futures, PATIENCE_S).not_done:
        pytest.fail(f"Some requests never ended. The threads wait at:\n{_where_threads_wait()}", pytrace=False)


def stages_and_task():
    """Return a task, and the list of the stages that it reports."""
    stages = []
    return stages, Task(lambda progress: stages.append(progress.stage))
