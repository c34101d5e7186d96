"""Build llama.cpp, libmtmd and the bridge: for this processor, or as a portable engine with GPU back ends."""

import argparse
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from compiling import BRIDGE_FILES, compiled, extra_arguments
from engine_source import BUILD, pinned_version

GPUS = ("vulkan", "cuda", "metal")
# Where `inglenook.engine` looks for a portable engine.
INSTALLED = Path(sys.prefix) / "inglenook-engine"
_LIBRARY = re.compile(r"(lib)?(ggml.*|llama|llama-common|mtmd|inglenook-bridge)\.(so|dylib|dll)")
_ENGINES_KEPT = 6
OLDEST_MACOS = "14.0"  # as Qt 6.12 needs
MINGW = "x86_64-w64-mingw32"
_MINGW_RUNTIME = ("libstdc++-6.dll", "libgcc_s_seh-1.dll", "libwinpthread-1.dll")


def native_options() -> dict[str, str]:
    on = ("LLAMA_BUILD_COMMON", "LLAMA_BUILD_MTMD", "GGML_RPC", "INGLENOOK_KERNELS")
    off = ("LLAMA_BUILD_TOOLS", "LLAMA_BUILD_SERVER", "LLAMA_USE_PREBUILT_UI", "LLAMA_OPENSSL", "LLAMA_ALL_WARNINGS")
    return dict.fromkeys(on, "ON") | dict.fromkeys((*off, "MTMD_VIDEO", "GGML_RPC_RDMA"), "OFF")


def portable_options(gpus: Sequence[str]) -> dict[str, str]:
    """Back ends load at run time, so that one download suits every CPU and GPU."""
    options = native_options() | {"GGML_NATIVE": "OFF", "GGML_BACKEND_DL": "ON"}
    if sys.platform == "darwin":
        options |= {"GGML_METAL_EMBED_LIBRARY": "ON", "GGML_OPENMP": "OFF"}
        options["CMAKE_OSX_DEPLOYMENT_TARGET"] = OLDEST_MACOS  # or it runs only on the builder's version and later
    if sys.platform != "win32" or platform.machine() == "AMD64":
        options |= {"GGML_CPU_ALL_VARIANTS": "ON"}
    return options | {f"GGML_{gpu.upper()}": "ON" if gpu in gpus else "OFF" for gpu in GPUS}


def _one_cpu_options() -> dict[str, str]:
    """One CPU back end, for processors with AVX2, in place of the portable engine's fourteen."""
    features = ("BACKEND_DL", "SSE42", "AVX", "AVX2", "FMA", "F16C", "BMI2")
    return native_options() | {f"GGML_{name}": "ON" for name in features} | {"GGML_NATIVE": "OFF"}


def wine_options() -> dict[str, str]:
    """Cross-compile for tests under Wine. One CPU back end and little optimization keep the build short."""
    # GCC does not align Windows' stack for AVX: https://gcc.gnu.org/bugzilla/show_bug.cgi?id=54412
    flags = "-O1 -DNDEBUG -Wa,-muse-unaligned-vector-move -Wa,-mbig-obj -D_WIN32_WINNT=0x0A00"
    for name in ("STATE", "CURRENT_VERSION", "EXECUTION_SPEED"):  # mingw 10 lacks the threads' names for these
        flags += f" -DTHREAD_POWER_THROTTLING_{name}=PROCESS_POWER_THROTTLING_{name}"
    return (
        _one_cpu_options()
        | {"GGML_OPENMP": "OFF"}
        | {"CMAKE_SYSTEM_NAME": "Windows", "CMAKE_SYSTEM_PROCESSOR": "AMD64"}
        | {"CMAKE_C_COMPILER": f"{MINGW}-gcc-posix", "CMAKE_C_FLAGS_RELEASE": flags}
        | {"CMAKE_CXX_COMPILER": f"{MINGW}-g++-posix", "CMAKE_CXX_FLAGS_RELEASE": flags}
    )


def _vulkan_options(prefix: Path | None) -> dict[str, str]:
    if not prefix:
        return {}
    return {
        "Vulkan_INCLUDE_DIR": str(prefix / "include"),
        "SPIRV-Headers_DIR": str(prefix / "share" / "cmake" / "SPIRV-Headers"),
        "Vulkan_GLSLC_EXECUTABLE": str(prefix / "bin" / "glslc"),
    }


def _backend_of(library: Path) -> str:
    return library.stem.rpartition("-")[2]


def _folder_for(options: dict[str, str]) -> Path:
    """Each recipe has a folder of its own, which exists once its build is complete."""
    sources = [file.read_text("utf-8") for file in BRIDGE_FILES]
    recipe = repr((pinned_version(), sys.platform, platform.machine(), options, extra_arguments(), sources))
    return BUILD / "engines" / hashlib.sha256(recipe.encode()).hexdigest()[:16]


def _keep(built: Path, engine: Path, gpus: Sequence[str] | None, runtime: Sequence[Path] = ()) -> None:
    if engine.exists():  # another build of the same recipe ended first
        return
    unfinished = BUILD / f"unfinished-{engine.name}"
    shutil.rmtree(unfinished, ignore_errors=True)
    (unfinished / "gpu").mkdir(parents=True)
    for library in (file for file in built.rglob("*") if _LIBRARY.fullmatch(file.name)):
        if gpus is None or _backend_of(library) not in GPUS:
            shutil.copy2(library, unfinished)
        elif _backend_of(library) in gpus:
            # The program loads these apart from the rest, and only once the probe has survived their driver.
            shutil.copy2(library, unfinished / "gpu")
    for library in runtime:
        shutil.copy2(library, unfinished)
    engine.parent.mkdir(exist_ok=True)
    for old in sorted(engine.parent.iterdir(), key=os.path.getmtime, reverse=True)[_ENGINES_KEPT:]:
        shutil.rmtree(old, ignore_errors=True)
    unfinished.rename(engine)


def build_native() -> Path:
    engine = _folder_for(native_options())
    if not engine.exists():
        print("Building the engine, llama.cpp. The first time takes about ten minutes on two cores.", file=sys.stderr)
        with compiled("native", native_options(), "inglenook-bridge", "mtmd") as built:
            _keep(built, engine, None)
    return engine


def build_portable(gpus: Sequence[str], vulkan_prefix: Path | None, *, for_own_cards: bool = False) -> Path:
    gpus = gpus or ["metal" if sys.platform == "darwin" else "vulkan"]
    if unknown := set(gpus) - {*GPUS, "none"}:
        sys.exit(f"There is no back end called {unknown.pop()}. Choose from: {', '.join(GPUS)}, none.")
    options = portable_options(gpus)
    if "cuda" in gpus and for_own_cards:  # every architecture would take hours
        options["CMAKE_CUDA_ARCHITECTURES"] = "native"
    engine = _folder_for(options)
    if not engine.exists():
        print("Building the portable engine. The first time takes about twenty minutes on two cores.", file=sys.stderr)
        with compiled("portable", options | _vulkan_options(vulkan_prefix), "inglenook-bridge", "mtmd") as built:
            _keep(built, engine, gpus)
    return engine


def build_for_gpu_checks(vulkan_prefix: Path | None) -> Path:
    """The portable engine with Vulkan, but with one CPU back end, so that it is quick to build and small to carry."""
    options = _one_cpu_options() | {"GGML_VULKAN": "ON"}
    engine = _folder_for(options)
    if not engine.exists():
        print("Building the engine with Vulkan. The first time takes about fifteen minutes.", file=sys.stderr)
        targets = "inglenook-bridge", "mtmd", "ggml-cpu", "ggml-rpc", "ggml-vulkan"
        with compiled("vulkan", options | _vulkan_options(vulkan_prefix), *targets) as built:
            _keep(built, engine, ["vulkan"])
    return engine


def mingw_runtime() -> list[Path]:
    asks = ([f"{MINGW}-g++-posix", f"-print-file-name={name}"] for name in _MINGW_RUNTIME)
    return [Path(subprocess.check_output(ask, text=True).strip()) for ask in asks]


def build_for_wine() -> Path:
    engine = _folder_for(wine_options())
    if not engine.exists():
        print("Building the engine for Windows. The first time takes about ten minutes on two cores.", file=sys.stderr)
        with compiled("wine", wine_options(), "inglenook-bridge", "mtmd", "ggml-cpu", "ggml-rpc") as built:
            _keep(built, engine, None, mingw_runtime())
    return engine


def default_vulkan_prefix() -> Path | None:
    prefix = os.environ.get("INGLENOOK_VULKAN_PREFIX")
    return Path(prefix) if prefix else None


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("gpus", nargs="*", metavar="GPU", help="vulkan, cuda, metal or none; Metal on macOS, else Vulkan")
    made.add_argument(
        "--vulkan-prefix",
        type=Path,
        default=default_vulkan_prefix(),
        help="a folder with newer Vulkan headers and glslc than the system's",
    )
    return made


def _install(engine: Path) -> None:
    shutil.rmtree(INSTALLED, ignore_errors=True)
    shutil.copytree(engine, INSTALLED)
    print(f"Inglenook now uses the engine in {INSTALLED}. Delete that folder to go back.", file=sys.stderr)


def _update(vulkan_prefix: Path | None) -> None:
    """Build what installing the project needs, and keep a portable engine in step with the source."""
    if os.environ.get("INGLENOOK_PORTABLE"):
        build_portable(os.environ["INGLENOOK_PORTABLE"].split(), vulkan_prefix)
        return
    build_native()
    if INSTALLED.is_dir():
        gpus = [_backend_of(library) for library in INSTALLED.glob("gpu/*ggml-*")]
        _install(build_portable(gpus or ["none"], vulkan_prefix, for_own_cards=True))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--install", action="store_true", help="have this Python environment use it")
    options.add_argument("--update", action="store_true", help="build the engines that this environment uses")
    options.add_argument("--for-gpu-checks", action="store_true", help="with Vulkan, and for AVX2 processors alone")
    arguments = options.parse_args()
    if arguments.update:
        _update(arguments.vulkan_prefix)
    elif arguments.for_gpu_checks:
        print(build_for_gpu_checks(arguments.vulkan_prefix))
    elif arguments.install:
        _install(build_portable(arguments.gpus, arguments.vulkan_prefix, for_own_cards=True))
    else:
        print(build_portable(arguments.gpus, arguments.vulkan_prefix))


if __name__ == "__main__":
    main()
