"""Build llama-bench and llama-server from our engine's own source, for the benchmarks to run beside."""

from engine_source import BUILD, cmake_build

if __name__ == "__main__":
    off = (
        "LLAMA_BUILD_UI",
        "LLAMA_USE_PREBUILT_UI",
        "LLAMA_OPENSSL",
        "LLAMA_BUILD_TESTS",
        "LLAMA_BUILD_EXAMPLES",
    )
    cmake_build(BUILD / "peers", dict.fromkeys(off, "OFF"), "llama-bench", "llama-server")
    print(BUILD / "peers" / "bin")
