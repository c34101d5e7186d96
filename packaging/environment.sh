# Sourced by ./run and ./check: makes .venv on first use, and keeps it in step with pyproject.toml.
# shellcheck shell=sh

find_uv() {
    PATH="$PATH:$root/.tools/bin:$HOME/.local/bin"
    uv --version >/dev/null 2>&1 && return
    echo "Installing uv, which manages Inglenook's Python environment, into .tools." >&2
    if python3 -m venv "$root/.tools" >/dev/null 2>&1; then
        "$root/.tools/bin/pip" install --quiet uv >&2
    else
        curl -LsSf https://astral.sh/uv/install.sh | UV_UNMANAGED_INSTALL="$root/.tools/bin" sh >&2
    fi
    PATH="$root/.tools/bin:$PATH"
    uv --version >/dev/null 2>&1 && return
    echo "uv could not be installed. Install it from https://docs.astral.sh/uv/ and try again." >&2
    exit 1
}

need_compiler() {
    "${CXX:-c++}" --version >/dev/null 2>&1 && "${CC:-cc}" --version >/dev/null 2>&1 && return
    echo "The engine is compiled on this computer, and there is no C++ compiler. Install one, then try again:
  Debian, Ubuntu:  sudo apt-get install build-essential
  Fedora:          sudo dnf install gcc gcc-c++ make
  Arch:            sudo pacman -S base-devel
  macOS:           xcode-select --install" >&2
    exit 1
}

# prepare NAME [options of uv sync]
prepare() {
    stamp="$root/.venv/.ready-$1"
    shift
    cmp -s "$root/pyproject.toml" "$stamp" && return
    find_uv
    if ! ls -d "$root"/.venv/lib/*/site-packages/llama_cpp >/dev/null 2>&1; then
        need_compiler
        echo "Setting up. The engine, llama.cpp, is compiling: about ten minutes, this once." >&2
    fi
    UV_PROJECT_ENVIRONMENT="$root/.venv" uv sync --project "$root" --inexact --compile-bytecode --quiet "$@"
    "$root/.venv/bin/python" -m compileall -q "$root/desktop" "$root/resources"
    cp "$root/pyproject.toml" "$stamp"
}
