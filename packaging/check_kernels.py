"""Run the kernels' property test under sanitizers, and on processors and systems that this computer only emulates.

docs/kernels.md lists what each target needs.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from build_engine import MINGW, mingw_runtime, native_options, portable_options, wine_options
from compiling import BRIDGE, compiled
from engine_source import ROOT, engine_source, run

TEST = ROOT / "tests" / "engine" / "kernels_property_test.cpp"
_SANITIZE = "-g1 -fsanitize=address,undefined -fno-sanitize-recover=all"
_ARM = "aarch64-linux-gnu"
_ARM_ARCHITECTURES = {"neon": "armv8-a", "neon-dot": "armv8.2-a+dotprod"}
# The processor that Bochs emulates, and the back end of the portable engine that runs on it.
_BOCHS = {
    "avx512": ("corei7_skylake_x", "skylakex"),
    "avx512-vnni": ("corei7_icelake_u", "icelake"),
    "avx-vnni": ("arrow_lake", "alderlake"),
}
TARGETS = ("sanitizers", "windows", *_ARM_ARCHITECTURES, *_BOCHS)


def _build_test(folder: Path, kind: str, options: dict[str, str], backend: str, *compiler: str) -> Path:
    """Put the test into a folder, with ggml and one CPU back end."""
    program = folder / ("test.exe" if kind == "wine" else "test")
    with compiled(kind, options, "ggml", backend) as built:
        for library in built.glob("*ggml*"):
            if library.stem.removeprefix("lib") in ("ggml", "ggml-base", "ggml-rpc", backend):
                shutil.copy(library, folder)
    includes = f"-I{engine_source() / 'ggml' / 'include'}", f"-I{BRIDGE / 'kernels'}"
    libraries = f"-L{folder}", "-lggml", "-lggml-base", "-Wl,-rpath,$ORIGIN"
    run(*compiler, "-std=c++17", "-O2", *includes, TEST, *libraries, "-o", program)
    return program


def with_sanitizers(folder: Path, arguments: list[str]) -> None:
    options = native_options() | {"CMAKE_C_FLAGS": _SANITIZE, "CMAKE_CXX_FLAGS": _SANITIZE}
    run(_build_test(folder, "sanitized", options, "ggml-cpu", "c++", *_SANITIZE.split()), *arguments)


def under_wine(folder: Path, arguments: list[str]) -> None:
    program = _build_test(folder, "wine", wine_options(), "ggml-cpu", f"{MINGW}-g++-posix")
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
        _build_test(folder, target, options, "ggml-cpu", f"{_ARM}-g++"),
        *arguments,
    )


def _write_boot_disc(root: Path, linux: Path, arguments: list[str], disc: Path) -> None:
    """Linux starts the test as its first program, and resets the machine when that ends."""
    linked = subprocess.check_output(["ldd", *root.iterdir()], text=True)
    for library in map(Path, set(re.findall(r"\s(/\S+) \(0x", linked))):
        if library.parent != root:
            (root / library.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
            shutil.copy(library, root / library.relative_to("/"))
    files = disc.with_suffix("")
    files.mkdir()
    names = "\n".join(str(file.relative_to(root)) for file in sorted(root.rglob("*")))
    archive = subprocess.check_output(["cpio", "--quiet", "-o", "-H", "newc"], input=names.encode(), cwd=root)
    (files / "initrd").write_bytes(archive)
    shutil.copy(linux, files / "linux")
    shutil.copy("/usr/lib/ISOLINUX/isolinux.bin", files)
    shutil.copy("/usr/lib/syslinux/modules/bios/ldlinux.c32", files)
    # Bochs misreports the size of the compacted register state, for which Linux would switch AVX off.
    options = "console=ttyS0 quiet panic=-1 reboot=t mitigations=off clearcpuid=xsaves,xsavec,pku,fsrm"
    program = f"LD_LIBRARY_PATH=/ OMP_WAIT_POLICY=passive rdinit=/test -- {' '.join(arguments)} /"
    (files / "isolinux.cfg").write_text(f"default linux initrd=initrd {options} {program}\n")
    boot = "-b", "isolinux.bin", "-no-emul-boot", "-boot-load-size", "4", "-boot-info-table"
    run("xorrisofs", "-quiet", *boot, "-o", disc, files)


def under_bochs(folder: Path, arguments: list[str], target: str, linux: Path) -> None:
    processor, variant = _BOCHS[target]
    root, disc, console = folder / "root", folder / "disc.iso", folder / "console.txt"
    root.mkdir()
    _build_test(root, "portable", portable_options(["none"]), f"ggml-cpu-{variant}", "c++")
    _write_boot_disc(root, linux, arguments, disc)
    settings = (
        f"cpu: model={processor}, ips=200000000, reset_on_triple_fault=0",
        "megs: 1024",
        f"ata0-master: type=cdrom, path={disc}, status=inserted",
        "boot: cdrom",
        f"com1: enabled=1, mode=file, dev={console}",
        "display_library: term",
        "sound: driver=dummy",
        "panic: action=fatal",
    )
    (folder / "bochsrc").write_text("\n".join(settings) + "\n")
    # Debian's build starts in its debugger, which `c` tells to continue.
    ran = subprocess.run(["bochs", "-q", "-f", folder / "bochsrc"], input=b"c\n", capture_output=True)
    printed = console.read_text(errors="replace") if console.exists() else ran.stderr.decode(errors="replace")
    results = [line for line in printed.splitlines() if line.startswith("Seed") or "cases failed" in line]
    print("\n".join(results) or printed)
    if not results or not re.match(r"AVX.*: 0 of", results[0]):
        sys.exit(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--linux", type=Path, default=Path("/vmlinuz"), help="the Linux kernel that Bochs starts")
    given = parser.parse_args()
    arguments = [str(given.seed), str(given.cases)]
    os.environ["OMP_WAIT_POLICY"] = "passive"  # some cases have more threads than the computer has cores
    with tempfile.TemporaryDirectory() as name:
        if given.target == "sanitizers":
            with_sanitizers(Path(name), arguments)
        elif given.target == "windows":
            under_wine(Path(name), arguments)
        elif given.target in _BOCHS:
            under_bochs(Path(name), arguments, given.target, given.linux)
        else:
            under_qemu(Path(name), arguments, given.target)


if __name__ == "__main__":
    main()
