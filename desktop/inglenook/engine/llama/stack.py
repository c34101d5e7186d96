"""Native code that recurses ends the process when its thread's stack runs out, and that size differs by system."""

import threading
from collections.abc import Callable
from concurrent.futures import Future

from inglenook.base.units import MIB

LARGE_STACK_BYTES = 64 * MIB
_starting = threading.Lock()  # guards the stack size of new threads, which is one setting for the whole process


def on_stack[R](work: Callable[[], R], size_bytes: int = LARGE_STACK_BYTES) -> R:
    """Run `work` on a thread with a stack of that size, and wait for it."""
    result: Future[R] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    with _starting:
        usual = threading.stack_size(size_bytes)
        try:
            threading.Thread(target=run, name="deep", daemon=True).start()
        finally:
            threading.stack_size(usual)
    return result.result()
