"""Before the window opens: name the system libraries that Qt lacks. Qt's own message blames the wrong one."""

import ctypes
import os
import sys

# Each library, with its package on Debian and on Fedora.
ALWAYS = {
    "libEGL.so.1": ("libegl1", "libglvnd-egl"),
    "libGL.so.1": ("libgl1", "libglvnd-glx"),
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus-libs"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig"),
    "libxkbcommon.so.0": ("libxkbcommon0", "libxkbcommon"),
}
FOR_X11 = {
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11"),
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms"),
    "libxcb-shape.so.0": ("libxcb-shape0", "libxcb"),
}


def _loads(library: str) -> bool:
    try:
        return bool(ctypes.CDLL(library))
    except OSError:
        return False


def obstacle() -> str:
    """Say what keeps the window from opening, if anything."""
    if not sys.platform.startswith("linux"):
        return ""
    has = os.environ.get
    platform = has("QT_QPA_PLATFORM") or ("wayland" if has("WAYLAND_DISPLAY") else "xcb")
    needed = ALWAYS | (FOR_X11 if platform == "xcb" else {})
    if missing := [packages for library, packages in needed.items() if not _loads(library)]:
        debian, fedora = (" ".join(names) for names in zip(*missing, strict=True))
        return (
            "The window needs libraries that this system lacks. Install them, then try again:\n"
            f"  Debian, Ubuntu:  sudo apt-get install {debian}\n  Fedora:          sudo dnf install {fedora}"
        )
    if platform == "xcb" and not has("DISPLAY"):
        return "There is no screen to open the window on. Start it from a desktop; `--help` lists the commands."
    return ""


if __name__ == "__main__":
    sys.exit(obstacle() or None)
