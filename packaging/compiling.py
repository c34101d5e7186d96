"""Run CMake on llama.cpp and the bridge, and show how far it is."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from engine_source import BUILD, NEEDS, ROOT, engine_source, pinned_version

BRIDGE = ROOT / "bridge"
BRIDGE_FILES = sorted(file for file in BRIDGE.rglob("*") if file.suffix in (".txt", ".cmake", ".cpp", ".h"))
# Ninja counts its steps. MSBuild only names each file.
_STEP = re.compile(r"\[(\d+)/(\d+)\]|\s*[\w.-]+\.(?:c|cpp|cxx|cu)\s*$")
_LINE_EVERY_S = 15


def extra_arguments() -> list[str]:
    """CMAKE_ARGS is where users of llama-cpp-python know to put their own options."""
    return shlex.split(os.environ.get("CMAKE_ARGS", ""), posix=os.name == "posix")


class Progress:
    """One line that is rewritten on a terminal, or a new line now and then in a log."""

    def __init__(self) -> None:
        self._began = time.monotonic()
        self._shown_at = self._began - _LINE_EVERY_S
        self._steps = 0

    def read(self, line: str) -> None:
        if not (step := _STEP.match(line)):
            return
        self._steps += 1
        now = time.monotonic()
        count = f"{step[1]} of {step[2]} steps" if step[1] else f"{self._steps} files"
        minutes, seconds = divmod(int(now - self._began), 60)
        text = f"Compiling the engine: {count}, {minutes}:{seconds:02} so far"
        if sys.stderr.isatty():
            print(f"\r{text}", end="", file=sys.stderr, flush=True)
        elif now - self._shown_at >= _LINE_EVERY_S:
            self._shown_at = now
            print(text, file=sys.stderr, flush=True)

    def end(self) -> None:
        if self._steps and sys.stderr.isatty():
            print(file=sys.stderr)


def _cmake(*arguments: str | Path) -> None:
    if not shutil.which("cmake"):
        sys.exit(f"cmake is not installed. {NEEDS}")
    progress = Progress()
    last_lines: deque[str] = deque(maxlen=60)
    command = ["cmake", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        assert process.stdout
        for raw in process.stdout:
            last_lines.append(raw.decode(errors="replace"))
            progress.read(last_lines[-1])
    progress.end()
    if process.returncode:
        sys.exit(f"{''.join(last_lines)}\nThe engine did not compile, for the reason above. {NEEDS}")


def _stage_bridge() -> Path:
    """CMake ties a work folder to one source folder, so every checkout's bridge is copied to the same place."""
    staged = BUILD / "bridge"
    for file in BRIDGE_FILES:
        copy = staged / file.relative_to(BRIDGE)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if not copy.exists() or copy.read_bytes() != file.read_bytes():
            shutil.copyfile(file, copy)
    return staged


def _forget_other_settings(work: Path) -> None:
    """CMake would keep an option that CMAKE_ARGS has stopped giving."""
    note = work / "extra-arguments.txt"
    given = " ".join(extra_arguments())
    if note.exists() and note.read_text("utf-8") != given:
        shutil.rmtree(work)
    work.mkdir(exist_ok=True)
    note.write_text(given, "utf-8")


@contextmanager
def compiled(kind: str, options: dict[str, str], *targets: str) -> Iterator[Path]:
    """Yield the folder of what was built. No other build changes it during the block."""
    options = {"CMAKE_BUILD_TYPE": "Release", "LLAMA_SOURCE": engine_source().as_posix(), **options}
    # On Windows, Ninja would need a developer's prompt, and Visual Studio's generator finds the compiler itself.
    ninja = None if sys.platform == "win32" else shutil.which("ninja")
    generator = ("-G", "Ninja", f"-DCMAKE_MAKE_PROGRAM={ninja}") if ninja else ()
    defines = [f"-D{name}={value}" for name, value in options.items()]
    work = BUILD / f"work-{kind}-{pinned_version()}"
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(os.cpu_count() or 2)
    with FileLock(BUILD / f"{work.name}.lock"):
        _forget_other_settings(work)
        _cmake("-S", _stage_bridge(), "-B", work, *generator, *defines, *extra_arguments())
        _cmake("--build", work, "--config", "Release", "--parallel", jobs, "--target", *targets)
        yield work / "bin"
