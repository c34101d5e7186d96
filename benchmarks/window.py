"""The real program on an X display: its start, its decode and its idling. It needs xdotool, and no window manager.

    xvfb-run -s "-screen 0 1400x900x24 -noreset" python benchmarks/window.py [COMMAND]

With an installed Inglenook as the argument, that one takes turns with the one from source.
"""

import ctypes
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from common import PROGRAM, llama_bench, new_chat, open_app, ratios, reply, row, scratch, smol, spread
from inglenook.base.tasks import Task
from inglenook.base.units import MIB
from inglenook.chats.store import ChatStore

ROUNDS = 7
BARE_QT = [
    sys.executable,
    "-c",
    "from PySide6.QtWidgets import *; a = QApplication(); w = QLabel('x'); w.show(); a.exec()",
]
_MAPPED, _CHILDREN = 19, 1 << 19


def until_mapped[T](act: Callable[[], T]) -> tuple[T, float, str]:
    """Return what `act` does, the seconds from then until a window was on the screen, and that window's id."""
    x11 = ctypes.CDLL("libX11.so.6")
    x11.XOpenDisplay.restype = ctypes.c_void_p
    display, event = ctypes.c_void_p(x11.XOpenDisplay(None)), (ctypes.c_long * 24)()
    x11.XSelectInput(display, x11.XDefaultRootWindow(display), _CHILDREN)
    x11.XSync(display, 0)
    began = time.perf_counter()
    result = act()
    while event[0] & 0xFF != _MAPPED:
        x11.XNextEvent(display, event)
    seconds = time.perf_counter() - began
    x11.XCloseDisplay(display)
    return result, seconds, str(event[5])


@contextmanager
def opened(command: list[str], home: Path) -> Iterator[tuple[psutil.Process, float]]:
    """Yield the process, and the seconds until its window was on the screen."""
    environment = {**os.environ, "INGLENOOK_HOME": str(home)}
    process, seconds, window = until_mapped(lambda: subprocess.Popen(command, env=environment))
    with process:
        try:
            subprocess.run(["xdotool", "windowfocus", window], check=True)
            yield psutil.Process(process.pid), seconds
        finally:
            process.terminate()


def prepare(home: Path) -> tuple[int, int]:
    """Leave a chat to regenerate. Return its prompt's tokens, and the bytes of the engine's buffers."""
    with open_app(home) as app:
        model = app.library.add_file(smol())
        app.settings.set(last_model=model.name, speculate=False, tune=False)
        buffers = app.scheduler.reload(model, Task()).info.measured["CPU"].total_bytes
        stats = reply(app, new_chat(app, 128).id, Path(model.name), "Write a long story about a lighthouse.")
        return stats.prompt_tokens, buffers


def regenerate(home: Path) -> float:
    store = ChatStore(home / "chats.db", print)
    before = len(store.whole(1).messages)
    subprocess.run(["xdotool", "key", "ctrl+r"], check=True)
    time.sleep(3.5)
    assert len(store.whole(1).messages) > before, "the window did not take the key"
    while (messages := store.whole(1).messages)[-1].status == "interrupted":
        time.sleep(1)
    store.database.close()
    return messages[-1].stats["decode_tps"]


def decode(command: list[str], home: Path) -> float:
    with opened(command, home):
        time.sleep(5)
        return regenerate(home)


def idle(home: Path, buffers_bytes: int) -> None:
    with opened(PROGRAM, home) as (process, _):
        time.sleep(5)
        regenerate(home)
        time.sleep(20)
        family = [process, *process.children(recursive=True)]
        before = sum(sum(one.cpu_times()[:2]) for one in family)
        time.sleep(30)
        share = (sum(sum(one.cpu_times()[:2]) for one in family) - before) / 30
        resident = process.memory_info().rss + sum(one.memory_full_info().uss for one in family[1:])
        row(
            "Idle",
            f"{share:.2%} of a core",
            f"{(resident - buffers_bytes) / 1e6:.0f} MB beyond the engine's {buffers_bytes / MIB:.0f} MiB",
        )


if __name__ == "__main__":
    programs = {"From source": PROGRAM} | ({"Installed": sys.argv[1:]} if sys.argv[1:] else {})
    with scratch() as home:
        depth, buffers_bytes = prepare(home)
        starts: dict[str, list[float]] = {name: [] for name in (*programs, "An empty Qt window")}
        for name in list(starts) * 5:
            with opened(programs.get(name, BARE_QT), home) as (_, seconds):
                starts[name].append(seconds)
                time.sleep(2 * (name in programs))
        for name, seconds in starts.items():
            row(f"Start, {name}", f"{spread(seconds)} s", spread(ratios(seconds, starts["An empty Qt window"]), 1))
        speeds: dict[str, list[float]] = {name: [] for name in (*programs, "llama-bench")}
        for name in list(speeds) * ROUNDS:
            speeds[name] += (
                [decode(programs[name], home)]
                if name in programs
                else llama_bench(smol(), "-p", "0", "-n", "128", "-d", str(depth))
            )
        for name, tps in speeds.items():
            row(
                f"Decode, {name}",
                spread(tps, 0),
                spread(ratios(tps, speeds["llama-bench"])),
                spread(ratios(tps, speeds["From source"])),
            )
        idle(home, buffers_bytes)
