"""What differs between systems, for tests that run on all of them."""

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

IS_WINDOWS = os.name == "nt"
IS_WINE = IS_WINDOWS and hasattr(ctypes.CDLL("ntdll"), "wine_get_version")
# So that a signal for a command does not reach the tests too.
OWN_GROUP = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP} if IS_WINDOWS else {}

# For what Windows does not have: file modes, FIFOs, resource limits, removing an open file, a fine clock of a thread's
# own time. conftest.py leaves such tests out on the other systems.
posix_only = pytest.mark.only_on("linux", "darwin")
linux_only = pytest.mark.only_on("linux")


def _can_link():
    with tempfile.TemporaryDirectory() as folder:
        try:
            Path(folder, "link").symlink_to(folder)
        except OSError:
            return False
        return Path(folder, "link").is_symlink()


needs_symlinks = pytest.mark.skipif(
    not _can_link(),
    reason="Wine 8: CreateSymbolicLink makes no link" if IS_WINE else "symbolic links need Developer Mode",
)


def _send(process, posix_signal):
    """Windows gets Ctrl+Break, since it can send Ctrl+C only to a whole console."""
    if not IS_WINE:
        process.send_signal(signal.CTRL_BREAK_EVENT if IS_WINDOWS else posix_signal)
        return
    process.kill()
    if not sys.exception():  # a failure on the way here must still be reported
        pytest.skip("Wine 8: GenerateConsoleCtrlEvent fails with 'Invalid access'")


def ask_to_end(process):
    """Send what a service manager would."""
    _send(process, signal.SIGTERM)


def interrupt(process):
    """Send what the keyboard would."""
    _send(process, signal.SIGINT)
