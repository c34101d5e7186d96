"""Failures of a GPU that the engine only logs: Metal's, and Vulkan's, which `bridge/vulkan` keeps from being thrown.

Whatever was computed or copied by a call that logged one is void.
"""

import threading

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr

_LOST = "inglenook: the GPU was lost"
_FAILED = (_LOST, "inglenook: the GPU failed", "ggml_metal_synchronize: error: command buffer")
_noticed = threading.local()
_losses = 0


class OutOfMemory(UserError):
    pass


class ComputeFailed(OutOfMemory):
    """The context cannot be used again. A load treats it as a lack of memory, which is the usual cause."""

    def __init__(self, *, is_lost: bool = False) -> None:
        lost = tr("The graphics driver stopped answering. Try again. If it recurs, update the driver.")
        failed = tr("The engine failed to compute. Memory may have run out: close other programs, and try again.")
        super().__init__(lost if is_lost else failed)
        self.is_lost = is_lost


def note_error(line: str) -> None:
    """Hear an error that the engine has logged on this thread."""
    global _losses
    if line.startswith(_FAILED):
        is_lost = line.startswith(_LOST)
        _losses += is_lost
        earlier = take()
        _noticed.failure = ComputeFailed(is_lost=is_lost or bool(earlier and earlier.is_lost))


def losses() -> int:
    """It rises whenever a device is lost. What was loaded on a GPU before that must be loaded again."""
    return _losses


def take() -> ComputeFailed | None:
    """Return this thread's failure since the last call, if there was one."""
    failure: ComputeFailed | None = getattr(_noticed, "failure", None)
    _noticed.failure = None
    return failure


def check() -> None:
    if failure := take():
        raise failure
