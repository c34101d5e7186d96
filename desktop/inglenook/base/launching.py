"""Starting Inglenook's window, or another program, so that it outlives this process."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

APP_ID = "app.inglenook.Inglenook"
QUICK_OPTION = "--quick"
TRAY_OPTION = "--tray"


def window_command() -> list[str]:
    """On Windows, it names the program that has no console."""
    is_installed = getattr(sys, "frozen", False)
    program = Path(sys.executable)
    if sys.platform == "win32":
        program = program.with_name("inglenook-window.exe" if is_installed else "pythonw.exe")
    return [str(program)] if is_installed else [str(program), "-P", "-m", "inglenook"]


def start_detached(command: Sequence[str]) -> None:
    """Call it only when this process is about to end."""
    if sys.platform == "win32":  # or it would look for libraries among ours, and lock those that it is to replace
        import ctypes

        ctypes.windll.kernel32.SetDllDirectoryW(None)
    nothing = subprocess.DEVNULL
    subprocess.Popen(command, stdin=nothing, stdout=nothing, stderr=nothing, cwd=Path.home(), start_new_session=True)
