"""Build llama.cpp with back ends that load at run time, so that one download suits every CPU and GPU."""

import argparse
import os
import platform
import shutil
import sys
from pathlib import Path

from engine_source import BUILD, cmake_build, pinned_version

ENGINE = BUILD / "engine"
_GPUS = ("vulkan", "cuda", "metal")
_UNUSED = ("COMMON", "TOOLS", "TESTS", "EXAMPLES", "SERVER", "APP")


def options(gpus: list[str], vulkan_prefix: Path | None) -> dict[str, str]:
    chosen = {f"LLAMA_BUILD_{part}": "OFF" for part in _UNUSED}
    chosen |= {"BUILD_SHARED_LIBS": "ON", "GGML_NATIVE": "OFF", "GGML_BACKEND_DL": "ON", "GGML_RPC": "ON"}
    chosen |= {"CMAKE_BUILD_RPATH_USE_ORIGIN": "ON", "GGML_RPC_RDMA": "OFF"}
    # Names without a version, so that each library is one file and is loaded once.
    chosen |= {"CMAKE_PLATFORM_NO_VERSIONED_SONAME": "ON"}
    if sys.platform == "darwin":
        chosen |= {
            "GGML_METAL_EMBED_LIBRARY": "ON",
            "GGML_OPENMP": "OFF",
            "CMAKE_BUILD_RPATH": "@loader_path",
        }
    if sys.platform != "win32" or platform.machine() == "AMD64":
        chosen |= {"GGML_CPU_ALL_VARIANTS": "ON"}
    chosen |= {f"GGML_{gpu.upper()}": "ON" if gpu in gpus else "OFF" for gpu in _GPUS}
    if vulkan_prefix:
        chosen |= {
            "Vulkan_INCLUDE_DIR": str(vulkan_prefix / "include"),
            "SPIRV-Headers_DIR": str(vulkan_prefix / "share" / "cmake" / "SPIRV-Headers"),
            "Vulkan_GLSLC_EXECUTABLE": str(vulkan_prefix / "bin" / "glslc"),
        }
    return chosen


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("gpus", nargs="*", metavar="GPU", help="vulkan, cuda, metal or none; Metal on macOS, else Vulkan")
    made.add_argument(
        "--vulkan-prefix",
        type=Path,
        default=os.environ.get("INGLENOOK_VULKAN_PREFIX"),
        help="a folder with newer Vulkan headers and glslc than the system's",
    )
    return made


def build(gpus: list[str], vulkan_prefix: Path | None) -> Path:
    """Nothing is compiled if the last build was of the same source, with the same back ends."""
    gpus = gpus or ["metal" if sys.platform == "darwin" else "vulkan"]
    if unknown := set(gpus) - {*_GPUS, "none"}:
        sys.exit(f"There is no back end called {unknown.pop()}. Choose from: {', '.join(_GPUS)}, none.")
    stamp, recipe = BUILD / "engine.stamp", repr((pinned_version(), options(gpus, None)))
    if ENGINE.is_dir() and stamp.exists() and stamp.read_text("utf-8") == recipe:
        return ENGINE
    print("The engine is compiling: about fifteen minutes on two cores.", file=sys.stderr)
    work = BUILD / "engine-work"
    cmake_build(work, options(gpus, vulkan_prefix))
    shutil.rmtree(ENGINE, ignore_errors=True)
    # The program loads these apart from the rest, and only once the probe has survived their driver.
    (ENGINE / "gpu").mkdir(parents=True)
    for library in (work / "bin").rglob("*"):
        backend = library.stem.rpartition("-")[2]
        is_left_over = backend in _GPUS and backend not in gpus
        if library.suffix in (".so", ".dylib", ".dll") and not is_left_over:
            shutil.copy2(library, ENGINE / "gpu" if backend in _GPUS else ENGINE)
    stamp.write_text(recipe, "utf-8")
    return ENGINE


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--install", action="store_true", help="have this Python environment use it")
    arguments = options.parse_args()
    engine = build(arguments.gpus, arguments.vulkan_prefix)
    if arguments.install:
        shutil.rmtree(target := Path(sys.prefix) / "inglenook-engine", ignore_errors=True)
        print(f"Inglenook now uses the engine in {shutil.copytree(engine, target)}. Delete that folder to go back.")
    else:
        print(engine)


if __name__ == "__main__":
    main()
