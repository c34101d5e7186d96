"""Opens the window, or hands over to a command. Each branch imports only what it needs."""

import gc
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from inglenook.base.launching import QUICK_OPTION, TRAY_OPTION

if TYPE_CHECKING:
    from inglenook.app.load_options import LoadOptions

_COMMANDS_THAT_LOAD = ("ask", "serve", "bench")


def main() -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    # numpy's BLAS would start a busy thread for each core, for work that we never give it.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    arguments = sys.argv[1:]
    if arguments[:1] == ["--engine-child"]:
        from inglenook.base.child import serve

        serve(arguments[1:])
    elif len(arguments) == 1 and arguments[0].lower().endswith(".gguf"):  # as a file manager starts us
        _open_window(None, str(Path(arguments[0]).absolute()))
    elif arguments in ([QUICK_OPTION], [TRAY_OPTION]):
        _open_window(None, arguments[0])
    elif arguments:
        gc.disable()  # until the imports are done, which make many objects and no garbage
        if arguments[0] in _COMMANDS_THAT_LOAD:
            from inglenook.base.child import start_spare

            start_spare("inglenook.engine.prompt.traits")  # the chat template's child
        from inglenook.cli.main import run

        run(arguments, _open_window)
    else:
        _open_window(None, "")


def _open_window(options: "LoadOptions | None", request: str) -> None:
    from inglenook.ui.main import open_window

    sys.exit(open_window(options, request))


if __name__ == "__main__":
    main()
