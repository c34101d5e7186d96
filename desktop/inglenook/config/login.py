"""Starting at login. The system's own entry is the only record of it, since the user can remove it there too."""

import os
import plistlib
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from inglenook.base.json_files import replacing
from inglenook.base.launching import APP_ID, TRAY_OPTION, window_command


def desktop_entry(command: Sequence[str]) -> bytes:
    """The Desktop Entry Specification escapes an argument within its quotes, and then the whole line again."""
    quoted = " ".join('"' + re.sub(r'["`$\\]', r"\\\g<0>", word) + '"' for word in command)
    line = quoted.replace("\\", "\\\\").replace("\n", "\\n").replace("%", "%%")
    return os.fsencode(f"[Desktop Entry]\nType=Application\nName=Inglenook\nIcon=inglenook\nExec={line}\n")


def launch_agent(command: Sequence[str]) -> bytes:
    # Without the last two, launchd would slow the program down, and end the new version that an update starts.
    return plistlib.dumps(
        {
            "Label": APP_ID,
            "ProgramArguments": list(command),
            "RunAtLoad": True,
            "ProcessType": "Interactive",
            "AbandonProcessGroup": True,
        }
    )


if sys.platform == "win32":
    import winreg

    _RUN_KEY = r"Software\Microsoft\Windows\CurrentVersion\Run"
    _VALUE = "Inglenook"  # the uninstaller removes it by this name

    def starts_at_login() -> bool:
        with suppress(FileNotFoundError), winreg.OpenKey(winreg.HKEY_CURRENT_USER, _RUN_KEY) as key:
            return bool(winreg.QueryValueEx(key, _VALUE)[0])
        return False

    def set_start_at_login(wanted: bool) -> None:
        with winreg.CreateKey(winreg.HKEY_CURRENT_USER, _RUN_KEY) as key, suppress(FileNotFoundError):
            if wanted:
                line = subprocess.list2cmdline([*window_command(), TRAY_OPTION])
                winreg.SetValueEx(key, _VALUE, 0, winreg.REG_SZ, line)
            else:
                winreg.DeleteValue(key, _VALUE)

else:

    def _entry() -> Path:
        if sys.platform == "darwin":
            return Path.home() / "Library" / "LaunchAgents" / f"{APP_ID}.plist"
        return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "autostart" / f"{APP_ID}.desktop"

    def starts_at_login() -> bool:
        return _entry().exists()

    def set_start_at_login(wanted: bool) -> None:
        if not wanted:
            _entry().unlink(missing_ok=True)
            return
        with replacing(_entry()) as file:
            file.write((launch_agent if sys.platform == "darwin" else desktop_entry)([*window_command(), TRAY_OPTION]))
