"""A Windows user under Wine, with Python, the project's libraries and a cross-compiled engine."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from build_engine import MINGW, build_for_wine
from engine_source import BUILD, ROOT, run

FOLDER = Path(os.environ.get("INGLENOOK_WINE") or BUILD / "wine")
# Users' names have spaces, and letters that the system's code page lacks.
USER = "Zoë Łukasz 李"
PREFIX = FOLDER / "prefix"
USER_FOLDER = PREFIX / "drive_c" / "users" / USER
SYSTEM32 = PREFIX / "drive_c" / "windows" / "system32"
PYTHON = USER_FOLDER / "python"
ENGINE = PYTHON / "inglenook-engine"
_SITE = PYTHON / "Lib" / "site-packages"
_PYTHON_VERSION = "3.12"
_TOOLS = {
    "wine": "wine wine64",
    f"{MINGW}-g++-posix": "g++-mingw-w64-x86-64-posix",
    "makensis": "nsis",
    "Xvfb": "xvfb",
}
# Without stored bytecode, each start would compile for seconds.
_LEFT_OUT = ("XDG_", "PYTHONPATH", "PYTHONHOME", "PYTHONDONTWRITEBYTECODE")
# Every library that is written in Rust imports ProcessPrng, the Python sandbox among them. So the same file mends
# Wine 8's MapViewOfFile, which drops FILE_MAP_COPY when FILE_MAP_READ comes with it, as it does from wasmtime.
_FOR_RUST_SOURCE = """
#include <windows.h>

char SystemFunction036(void *, unsigned long);
__declspec(dllexport) int ProcessPrng(void *buffer, SIZE_T size) { return SystemFunction036(buffer, size); }

static void *WINAPI map_view(HANDLE mapping, DWORD access, DWORD high, DWORD low, SIZE_T size) {
    if ((access & (FILE_MAP_COPY | FILE_MAP_WRITE)) == FILE_MAP_COPY) access &= ~FILE_MAP_READ;
    return MapViewOfFileEx(mapping, access, high, low, size, NULL);
}

BOOL WINAPI DllMain(HINSTANCE self, DWORD reason, void *reserved) {
    struct __attribute__((packed)) { WORD mov_rax; void *target; WORD jmp_rax; } jump = {0xB848, map_view, 0xE0FF};
    void *entry = GetProcAddress(GetModuleHandleA("kernel32"), "MapViewOfFile");
    DWORD protection;
    if (reason != DLL_PROCESS_ATTACH) return TRUE;
    GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_PIN, "bcryptprimitives", &self);
    VirtualProtect(entry, sizeof jump, PAGE_EXECUTE_READWRITE, &protection);
    memcpy(entry, &jump, sizeof jump);
    return VirtualProtect(entry, sizeof jump, protection, &protection);
}
"""


def windows_path(path: Path) -> str:
    drive = PREFIX / "drive_c"
    text = f"C:/{path.relative_to(drive)}" if path.is_relative_to(drive) else f"Z:{path}"
    return text.replace("/", "\\")


def environment() -> dict[str, str]:
    # Wine hides these variables from Windows programs, unless their names begin with WINE.
    passed_on = {f"WINE{name}": value for name, value in os.environ.items() if name.startswith("QT_")}
    own = {name: value for name, value in os.environ.items() if not name.startswith(_LEFT_OUT)}
    return (
        own
        | passed_on
        | {
            "USER": USER,
            "HOME": str(FOLDER / "home"),  # Wine would link Documents and Desktop to the real ones
            "LANG": "C.UTF-8",
            "WINEPREFIX": str(PREFIX),
            "WINEDEBUG": os.environ.get("WINEDEBUG", "-all"),
            # numpy needs Microsoft's C runtime, which Python brings along.
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=;ucrtbase,mscms=n,b",
            "WINEPATH": windows_path(PYTHON / "Library" / "bin"),
        }
    )


def check_tools() -> None:
    if packages := [package for tool, package in _TOOLS.items() if not shutil.which(tool)]:
        sys.exit(f"Install these first: sudo apt-get install --no-install-recommends {' '.join(packages)}")
    if not (PYTHON.exists() or shutil.which("micromamba")):
        sys.exit("micromamba is not installed. It fetches Python for Windows: see https://mamba.readthedocs.io.")


def _make_prefix() -> None:
    (FOLDER / "home").mkdir(parents=True, exist_ok=True)
    for command in (["wineboot", "--init"], ["wineserver", "--wait"]):
        subprocess.run(command, env=environment(), check=True, capture_output=True)


def _fetch_python() -> None:
    fetched = FOLDER / "fetched-python"
    for folder in (fetched, PYTHON):
        shutil.rmtree(folder, ignore_errors=True)
    options = "--quiet", "--yes", "--platform=win-64", "--channel=conda-forge", f"--prefix={fetched}"
    run("micromamba", "create", *options, f"python={_PYTHON_VERSION}")
    shutil.rmtree(fetched / "lib", ignore_errors=True)  # Windows could not tell it from Lib
    (fetched / "DLLs" / "_wmi.pyd").unlink()  # Wine 8 aborts in it, and Python does without
    fetched.rename(PYTHON)


def _install_libraries() -> None:
    """Install the project's wheel for its bindings and licences. The code itself is then read from the checkout."""
    shutil.rmtree(_SITE, ignore_errors=True)
    with tempfile.TemporaryDirectory() as folder:
        run("env", "INGLENOOK_PORTABLE=wine", "uv", "build", "--quiet", "--wheel", "--out-dir", folder, ROOT)
        groups = (f"--group={ROOT / 'pyproject.toml'}:{name}" for name in ("test", "bundler"))
        target = "--python-platform=windows", f"--python-version={_PYTHON_VERSION}", f"--target={_SITE}"
        run("uv", "pip", "install", "--quiet", *target, *groups, *Path(folder).glob("*.whl"))
    for package in ("inglenook", "inglenook_resources"):
        shutil.rmtree(_SITE / package)
    shutil.rmtree(ENGINE, ignore_errors=True)
    (_SITE / ENGINE.name).rename(ENGINE)


def _compile_library(name: str, source: str) -> None:
    command = [f"{MINGW}-gcc-posix", "-shared", "-xc", "-", "-o", SYSTEM32 / f"{name}.dll", "-ladvapi32"]
    subprocess.run(command, input=source, text=True, check=True)


def _stub_library(name: str, importer: Path) -> None:
    """Give `importer` the functions that it takes from that library. Each does nothing."""
    imports = subprocess.check_output([f"{MINGW}-objdump", "-p", importer], text=True, errors="replace")
    table = imports.partition(f"DLL Name: {name}.dll")[2].partition("\n\n")[0]
    functions = re.findall(r"^\s+[0-9a-f]+\s+\d+\s+(\w+)", table, re.MULTILINE)
    _compile_library(name, "".join(f"void *{function}() {{ return 0; }}\n" for function in functions))


def _add_missing_libraries() -> None:
    """Windows has these, and Wine 8 lacks them or some of their functions. They are never shipped."""
    _stub_library("icuuc", _SITE / "PySide6" / "Qt6Core.dll")
    _stub_library("mscms", _SITE / "PySide6" / "plugins" / "platforms" / "qwindows.dll")
    _compile_library("bcryptprimitives", _FOR_RUST_SOURCE)


def set_up() -> None:
    """Do whatever has not been done for this version of the engine and of the project's libraries."""
    engine = build_for_wine()
    stamp = FOLDER / "ready"
    recipe = hashlib.sha256(engine.name.encode() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if not (stamp.exists() and stamp.read_text("utf-8") == recipe):
        print(f"Setting up Windows under Wine, in {FOLDER}.", file=sys.stderr)
        if not (PYTHON / f"python{_PYTHON_VERSION.replace('.', '')}.dll").exists():
            _make_prefix()
            _fetch_python()
        _install_libraries()
        _add_missing_libraries()
        stamp.write_text(recipe, "utf-8")
    sources = [windows_path(ROOT / folder) for folder in ("desktop", "resources")]
    # Wine 8 aborts in CopyFile2, which shutil uses only if it is there.
    start = f"import sys, _winapi; sys.path += {sources!a}; vars(_winapi).pop('CopyFile2', None)"
    (_SITE / "inglenook.pth").write_text(start, "ascii")
