"""The Windows program on Linux, under Wine: run it, test it, or build and try its installer."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import for_windows
from engine_source import ROOT, run
from wine_setup import ENGINE, FOLDER, PYTHON, SYSTEM32, check_tools, environment, set_up, windows_path

_WORK = ROOT / "build" / "package-windows"
_MAX_SHARDS = 4
_NO_TESTS = 5  # pytest's status, for a shard whose share is empty


def _relay(source: IO[bytes], target: IO[bytes]) -> None:
    while chunk := os.read(source.fileno(), 1 << 16):
        target.write(chunk)
        target.flush()


def wine(program: Path, *arguments: str) -> int:
    """Run a Windows program, and return its status. Of the handles that Wine makes, Python takes only pipes."""
    feeder = subprocess.Popen(["cat"], stdout=subprocess.PIPE)
    pipes = {"stdin": feeder.stdout, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # Debian's Wine has no preloader. A heap that is placed at random now and then covers an address that Wine needs,
    # and that process fails to start.
    command = ["setarch", "--addr-no-randomize", "wine", windows_path(program), *arguments]
    process = subprocess.Popen(command, env=environment(), **pipes)
    streams = (process.stdout, sys.stdout.buffer), (process.stderr, sys.stderr.buffer)
    relays = [threading.Thread(target=_relay, args=pair, daemon=True) for pair in streams]
    for relay in relays:
        relay.start()
    try:
        return process.wait()
    except KeyboardInterrupt:  # the program has had it too
        return process.wait()
    finally:
        feeder.kill()
        for relay in relays:
            relay.join(1)  # Wine's own services keep the pipes open


def python(*arguments: str) -> int:
    return wine(PYTHON / "python.exe", *arguments)


@contextmanager
def display() -> Iterator[None]:
    """Wine needs an X display even for a command. Without one, start a virtual one."""
    if os.environ.get("DISPLAY"):
        yield
        return
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1400x900x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        os.environ["DISPLAY"] = f":{server.stdout.readline().strip()}"
        try:
            yield
        finally:
            server.terminate()


def check_shard(arguments: list[str]) -> int:
    os.environ["PYTHONIOENCODING"] = "utf-8"  # a report may name a path that the code page lacks letters for
    # Under Wine, Qt warns that it cannot set the process's DPI awareness.
    return python("-m", "pytest", "--no-qt-log", "-p", "no:cacheprovider", "-rsfE", *arguments)


def check(arguments: list[str]) -> int:
    """Each core runs its share of the tests in a Wine of its own.

    Every file operation is a round trip to Wine's server, which is slow between the cores of a virtual machine.
    """

    def run_shard(number: int) -> int:
        own = {"INGLENOOK_WINE": str(folders[number]), "INGLENOOK_SHARD": f"{number}/{len(cores)}", "DISPLAY": ""}
        command = ["taskset", "--cpu-list", str(cores[number]), sys.executable, __file__, "check-shard", *arguments]
        with subprocess.Popen(command, env=os.environ | own, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as shard:
            for line in shard.stdout:
                print(f"[{number}] {line.decode(errors='replace').rstrip()}", flush=True)
        return shard.returncode

    cores = sorted(os.sched_getaffinity(0))[:_MAX_SHARDS]
    with tempfile.TemporaryDirectory(dir=FOLDER.parent) as copies, ThreadPoolExecutor(len(cores)) as pool:
        folders = [FOLDER, *(Path(copies, str(core)) for core in cores[1:])]
        for folder in folders[1:]:
            run("cp", "--archive", "--reflink=auto", FOLDER, folder)
        statuses = set(pool.map(run_shard, range(len(cores))))
    return max(statuses - {_NO_TESTS}, key=abs, default=_NO_TESTS)


def package() -> int:
    for name in for_windows.RUNTIME:  # Windows has them there, and Wine's own stand-ins cannot be shipped
        shutil.copy(PYTHON / name, SYSTEM32)
    script = windows_path(ROOT / "packaging" / "package.py")
    if status := python(script, "--bundle-only", f"--engine={windows_path(ENGINE)}", f"--work={windows_path(_WORK)}"):
        return status
    # numpy needs a function that Wine's C runtime lacks. Windows 10 and later ignore this copy.
    shutil.copy(PYTHON / "ucrtbase.dll", _WORK / "inglenook")
    version = (_WORK / "version.txt").read_text("utf-8")
    for made in for_windows.make(_WORK, ROOT / "dist", version):
        print(f"{made} ({made.stat().st_size / 1e6:.0f} MB)")
    return 0


def main() -> int:
    action, *arguments = sys.argv[1:]
    check_tools()
    with display():
        set_up()
        if action == "check":
            return check(arguments)
        if action == "check-shard":
            return check_shard(arguments)
        if action == "package":
            return package()
        if action == "python":
            return python(*arguments)
        return python("-P", "-m", "inglenook", *arguments)


if __name__ == "__main__":
    sys.exit(main())
