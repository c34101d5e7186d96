"""Run the kernels' property test under sanitizers, and on processors and systems that this computer only emulates.

docs/kernels.md lists what each target needs.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from build_engine import MINGW, mingw_runtime, native_options, wine_options
from compiling import BRIDGE, compiled
from engine_source import ROOT, engine_source, run

TEST = ROOT / "tests" / "engine" / "kernels_property_test.cpp"
_SANITIZE = "-g1 -fsanitize=address,undefined -fno-sanitize-recover=all"
_ARM = "aarch64-linux-gnu"
_ARM_ARCHITECTURES = {"neon": "armv8-a", "neon-dot": "armv8.2-a+dotprod"}
TARGETS = ("sanitizers", "windows", *_ARM_ARCHITECTURES)


def _build_test(folder: Path, kind: str, options: dict[str, str], *compiler: str) -> Path:
    """Put the test into a folder, with ggml and its CPU back end."""
    program = folder / ("test.exe" if kind == "wine" else "test")
    with compiled(kind, options, "ggml", "ggml-cpu") as built:
        for library in built.glob("*ggml*"):
            if library.stem.removeprefix("lib") in ("ggml", "ggml-base", "ggml-rpc", "ggml-cpu"):
                shutil.copy(library, folder)
    includes = f"-I{engine_source() / 'ggml' / 'include'}", f"-I{BRIDGE / 'kernels'}"
    libraries = f"-L{folder}", "-lggml", "-lggml-base", "-Wl,-rpath,$ORIGIN"
    run(*compiler, "-std=c++17", "-O2", *includes, TEST, *libraries, "-o", program)
    return program


def with_sanitizers(folder: Path, arguments: list[str]) -> None:
    options = native_options() | {"CMAKE_C_FLAGS": _SANITIZE, "CMAKE_CXX_FLAGS": _SANITIZE}
    run(_build_test(folder, "sanitized", options, "c++", *_SANITIZE.split()), *arguments)


def under_wine(folder: Path, arguments: list[str]) -> None:
    program = _build_test(folder, "wine", wine_options(), f"{MINGW}-g++-posix")
    for library in mingw_runtime():
        shutil.copy(library, folder)
    os.environ |= {"WINEPREFIX": str(folder / "wine"), "WINEDEBUG": "-all"}
    try:
        run("wine", program, *arguments, folder)
    finally:
        subprocess.run(["wineserver", "--wait"])


def under_qemu(folder: Path, arguments: list[str], target: str) -> None:
    options = native_options() | {"GGML_NATIVE": "OFF", "GGML_CPU_ARM_ARCH": _ARM_ARCHITECTURES[target]}
    options |= {"CMAKE_SYSTEM_NAME": "Linux", "CMAKE_SYSTEM_PROCESSOR": "aarch64"}
    options |= {"CMAKE_C_COMPILER": f"{_ARM}-gcc", "CMAKE_CXX_COMPILER": f"{_ARM}-g++"}
    run(
        "qemu-aarch64",
        "-L",
        f"/usr/{_ARM}",
        _build_test(folder, target, options, f"{_ARM}-g++"),
        *arguments,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=200)
    given = parser.parse_args()
    arguments = [str(given.seed), str(given.cases)]
    os.environ["OMP_WAIT_POLICY"] = "passive"  # some cases have more threads than the computer has cores
    with tempfile.TemporaryDirectory() as name:
        if given.target == "sanitizers":
            with_sanitizers(Path(name), arguments)
        elif given.target == "windows":
            under_wine(Path(name), arguments)
        else:
            under_qemu(Path(name), arguments, given.target)


if __name__ == "__main__":
    main()
