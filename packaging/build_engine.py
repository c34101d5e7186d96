"""Build llama.cpp with back ends that load at run time, so that one download suits every CPU and GPU."""

import argparse
import os
import platform
import shutil
import sys
from pathlib import Path

from engine_source import BUILD, cmake_build

ENGINE = BUILD / "engine"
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
    chosen |= {f"GGML_{gpu.upper()}": "ON" if gpu in gpus else "OFF" for gpu in ("vulkan", "cuda", "metal")}
    if vulkan_prefix:
        chosen |= {
            "Vulkan_INCLUDE_DIR": str(vulkan_prefix / "include"),
            "SPIRV-Headers_DIR": str(vulkan_prefix / "share" / "cmake" / "SPIRV-Headers"),
            "Vulkan_GLSLC_EXECUTABLE": str(vulkan_prefix / "bin" / "glslc"),
        }
    return chosen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="append", choices=["vulkan", "cuda", "metal", "none"])
    parser.add_argument(
        "--vulkan-prefix",
        type=Path,
        default=os.environ.get("INGLENOOK_VULKAN_PREFIX"),
        help="a folder with newer Vulkan headers and glslc than the system's",
    )
    arguments = parser.parse_args()
    gpus = arguments.gpu or ["metal" if sys.platform == "darwin" else "vulkan"]
    work = BUILD / "engine-work"
    cmake_build(work, options(gpus, arguments.vulkan_prefix))

    shutil.rmtree(ENGINE, ignore_errors=True)
    ENGINE.mkdir()
    left_out = {"vulkan", "cuda", "metal"}.difference(gpus)  # an earlier build may have made them
    for library in (work / "bin").rglob("*"):
        if library.suffix in (".so", ".dylib", ".dll") and library.stem.rpartition("-")[2] not in left_out:
            shutil.copy2(library, ENGINE)
    print(ENGINE)


if __name__ == "__main__":
    main()
