"""A per-user installer, made by NSIS. It is signed if WINDOWS_SIGN_COMMAND is set."""

import os
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from engine_source import ROOT, run

# Microsoft's C++ and OpenMP libraries, which the engine needs and a new Windows lacks.
RUNTIME = ("vcomp140.dll", "msvcp140.dll")


def _tool(name: str, pattern: str) -> str | Path:
    return shutil.which(name) or max(Path(os.environ.get("PROGRAMFILES(X86)", "/")).glob(pattern), default=name)


def _sign(*files: Path) -> None:
    """Keys now live in a token or a signing service, so the publisher gives the command. Each file is added to it."""
    if command := os.environ.get("WINDOWS_SIGN_COMMAND"):
        for file in files:
            run(*(word.strip('"') for word in shlex.split(command, posix=False)), file)


def binaries(bundle: Path) -> list[Path]:
    """Smart App Control refuses any library that is not signed, and not only the program."""
    return sorted(file for file in bundle.rglob("*") if file.suffix.lower() in (".exe", ".dll", ".pyd"))


def make(work: Path, dist: Path, version: str) -> Iterator[Path]:
    _sign(*binaries(work / "inglenook"))
    made = dist / f"Inglenook-{version}-setup.exe"
    values = {
        "VERSION": version,
        "BUNDLE": work / "inglenook",
        "ICON": work / "icon.ico",
        "SIDE_PICTURE": work / "side.bmp",
        "OUTPUT": made,
    }
    defines = (f"-D{name}={value}" for name, value in values.items())
    run(_tool("makensis", "NSIS/makensis.exe"), "-V2", "-WX", *defines, ROOT / "packaging" / "inglenook.nsi")
    _sign(made)
    yield made
