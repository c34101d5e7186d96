"""From a double click to the window, and back out."""

import gc
import sys
from typing import TYPE_CHECKING

from inglenook.ui.preflight import obstacle

if TYPE_CHECKING:
    from inglenook.app.load_options import LoadOptions


def open_window(options: "LoadOptions | None", request: str) -> int:
    """`request` is the path of a model's file, an option such as --quick, or empty."""
    if problem := obstacle():
        print(problem, file=sys.stderr)
        return 1
    gc.disable()  # before Qt's import makes its many objects; the program collects on a timer of its own
    from inglenook.ui.program import run

    return run(options, request)
