"""Predicted memory and speed beside a GPU's own, on a machine that may have no network.

    python benchmarks/gpu.py pack gpu-bundle.tar.xz --python 3.12   # here; the version is the GPU machine's
    tar xf gpu-bundle.tar.xz && cd gpu-bundle                       # there
    python benchmarks/gpu.py build cuda                             # or vulkan, metal, none
    python benchmarks/gpu.py measure                                # or crowded, embeddings

The GPU machine needs Python, CMake, a C++ compiler and the GPU's toolkit. In a checkout whose engine sees the GPU,
the last step works without the others. Without a GPU, `measure` uses an RPC worker on loopback.
"""

import argparse
import importlib.metadata
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SITE = ROOT / "site"  # of a bundle: its Python packages, and the engine once it is built
MOST_BYTES = 50 << 20
_PROJECT = (
    "benchmarks",
    "bridge",
    "desktop",
    "packaging",
    "resources",
    "tests/support",
    "docs",
    "README.md",
    "LICENSE",
)
_TRIALS = {
    "measure": "predicted memory and speed beside the card's own",
    "crowded": "the whole program, beside another that takes the card's memory",
    "embeddings": "an embedding model on the card, beside the CPU",
}
_WHEELS = (
    "filelock",
    "gguf",
    "msgspec",
    "numpy",
    "nvidia-ml-py",
    "platformdirs",
    "psutil",
    "pyyaml",
    "typing-extensions",
)
_ENGINE = ("CMakeLists.txt", "LICENSE", "cmake", "ggml", "common", "include", "licenses", "src", "tools/mtmd", "vendor")
_BACKENDS = ("cuda", "vulkan", "metal")


def run(*command: object, **options: object) -> None:
    if status := subprocess.run(list(map(str, command)), **options).returncode:
        sys.exit(status)


def _is_wanted(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    path = Path(member.name)
    is_backend = member.isdir() and path.parent.name == "src" and path.name.startswith("ggml-")
    is_other_backend = is_backend and path.name.removeprefix("ggml-") not in ("cpu", "rpc", "blas", *_BACKENDS)
    return None if is_other_backend or path.name == "__pycache__" else member


def pack(target: Path, python: str, platforms: list[str]) -> None:
    from engine_source import engine_source

    source = engine_source()
    bindings = Path(importlib.util.find_spec("inglenook_engine").origin).parent
    with tempfile.TemporaryDirectory() as folder, tarfile.open(target, "w:xz", preset=3) as bundle:

        def add(path: Path, name: str) -> None:
            bundle.add(path, f"gpu-bundle/{name}", filter=_is_wanted)

        wheels = Path(folder, "wheels")
        # Compiled packages may lack this version for another Python, so only their major version is held.
        wanted = [f"{name}=={importlib.metadata.version(name).split('.')[0]}.*" for name in _WHEELS if name != "gguf"]
        wanted.append(f"gguf=={importlib.metadata.version('gguf')}")
        options = ["--quiet", "--no-deps", "--only-binary=:all:", f"--python-version={python}", f"--dest={wheels}"]
        run(*_pip(), "download", *options, *(f"--platform={platform}" for platform in platforms), *wanted)
        add(wheels, "wheels")
        for name in _PROJECT:
            add(ROOT / name, name)
        for name in _ENGINE:
            add(source / name, f"llama.cpp/{name}")
        for file in bindings.glob("*.py"):
            add(file, f"site/inglenook_engine/{file.name}")
    size_bytes = target.stat().st_size
    print(f"{target}: {size_bytes / (1 << 20):.1f} MiB")
    if size_bytes > MOST_BYTES:
        sys.exit("The bundle has outgrown 50 MiB. Prune it.")


def _pip() -> list[str]:
    """An environment that uv made has no pip of its own."""
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    return [shutil.which("pip") or shutil.which("pip3") or sys.exit("Packing needs pip.")]


def build(backend: str) -> None:
    if not (ROOT / "wheels").is_dir():
        sys.exit("Run this in an unpacked bundle. In a checkout, ./run --build-engine builds for a GPU.")
    for wheel in (ROOT / "wheels").glob("*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(SITE)
    importlib.invalidate_caches()
    from build_engine import native_options

    options = native_options() | {f"GGML_{name.upper()}": "ON" if name == backend else "OFF" for name in _BACKENDS}
    options |= {"CMAKE_BUILD_TYPE": "Release", "LLAMA_SOURCE": (ROOT / "llama.cpp").as_posix()}
    if backend == "cuda":  # for this card alone, which takes a fraction of the time
        options["CMAKE_CUDA_ARCHITECTURES"] = "native"
    work = ROOT / "work"
    generator = ["-G", "Ninja"] if shutil.which("ninja") and sys.platform != "win32" else []
    defines = [f"-D{name}={value}" for name, value in options.items()]
    run(
        "cmake", "-S", ROOT / "bridge", "-B", work, *generator, *defines, *shlex.split(os.environ.get("CMAKE_ARGS", ""))
    )
    jobs = os.cpu_count() or 2
    run("cmake", "--build", work, "--config", "Release", "--parallel", jobs, "--target", "inglenook-bridge", "mtmd")
    libraries = SITE / "inglenook_engine" / "lib"
    libraries.mkdir(exist_ok=True)
    for library in (work / "bin").rglob("*"):
        if library.suffix in (".so", ".dylib", ".dll"):
            shutil.copy2(library, libraries)


def run_trial(name: str, arguments: list[str]) -> None:
    folders = [ROOT / "desktop", ROOT / "resources", ROOT / "tests", *([SITE] if SITE.is_dir() else [])]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, folders)), "OPENBLAS_NUM_THREADS": "1"}
    run(sys.executable, ROOT / "benchmarks" / f"gpu_{name}.py", *arguments, env=environment)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    steps = parser.add_subparsers(dest="step", required=True)
    packing = steps.add_parser("pack", help="write the bundle")
    packing.add_argument("target", type=Path)
    packing.add_argument("--python", default="{}.{}".format(*sys.version_info), help="the GPU machine's version")
    packing.add_argument("--platform", action="append", default=[], help="its wheel tag, if not this machine's")
    steps.add_parser("build", help="compile the engine in a bundle").add_argument(
        "backend", choices=(*_BACKENDS, "none")
    )
    for name, about in _TRIALS.items():
        steps.add_parser(name, add_help=False, help=f"{about}; it has options of its own")
    arguments, rest = parser.parse_known_args()
    sys.path[:0] = str(ROOT / "packaging"), str(SITE)
    if arguments.step in _TRIALS:
        run_trial(arguments.step, rest)
    elif rest:
        parser.error(f"unknown arguments: {' '.join(rest)}")
    elif arguments.step == "pack":
        pack(arguments.target, arguments.python, arguments.platform)
    else:
        build(arguments.backend)


if __name__ == "__main__":
    main()
