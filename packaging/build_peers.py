"""Build llama-bench and llama-server, with llama.cpp's own kernels alone, for the benchmarks to run beside."""

import shutil
import sys

from build_engine import native_options
from compiling import compiled
from engine_source import BUILD

PEERS = BUILD / "peers" / "bin"


def main() -> None:
    # The peers get libraries of their own. Only the objects that our kernels leave alone are shared with the engine.
    options = native_options() | {"LLAMA_BUILD_TOOLS": "ON", "LLAMA_BUILD_SERVER": "ON", "INGLENOOK_KERNELS": "OFF"}
    with compiled("native", options, "llama-bench", "llama-server") as built:
        if any(b"inglenook_kernels" in library.read_bytes() for library in built.rglob("*ggml*.*")):
            sys.exit("The peers were built with Inglenook's kernels. Leave INGLENOOK_KERNELS out of CMAKE_ARGS.")
        shutil.rmtree(PEERS, ignore_errors=True)
        print(shutil.copytree(built, PEERS, ignore=shutil.ignore_patterns("*inglenook*")))


if __name__ == "__main__":
    main()
