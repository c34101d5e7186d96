# Sourced by ./run and ./check: makes .venv on first use, and keeps it in step with pyproject.toml.
# shellcheck shell=sh

find_uv() {
    PATH="$PATH:$root/.tools/bin:$HOME/.local/bin"
    # uv would download a Python, although pyenv has one that is new enough but not switched on.
    for folder in "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.*/bin; do
        [ -d "$folder" ] && PATH="$PATH:$folder"
    done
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

# An environment is current while these files are unchanged.
recipe() {
    cat "$root/pyproject.toml" "$root"/bridge/*.* "$root"/bridge/*/*.* \
        "$root"/packaging/build_engine.py "$root"/packaging/wheel_hook.py "$root"/packaging/bundled-models.txt
}

# windows ACTION [arguments]: hands over to packaging/wine.py, which needs no engine for this system.
windows() {
    find_uv
    [ -x "$root/.venv/bin/cmake" ] ||
        UV_PROJECT_ENVIRONMENT="$root/.venv" uv sync --project "$root" --inexact --quiet --only-group engine
    PATH="$root/.venv/bin:$PATH"
    exec python "$root/packaging/wine.py" "$@"
}

# prepare NAME [options of uv sync]
prepare() {
    stamp="$root/.venv/.ready-$1"
    shift
    recipe | cmp -s - "$stamp" && return
    find_uv
    need_compiler
    echo "Setting up Inglenook's environment." >&2
    export UV_PROJECT_ENVIRONMENT="$root/.venv"
    # Installing the project would build the engine too, but uv would hide its progress.
    uv sync --project "$root" --inexact --quiet --only-group engine
    PATH="$root/.venv/bin:$PATH" python "$root/packaging/build_engine.py" --update
    echo "Installing the Python libraries." >&2
    uv sync --project "$root" --inexact --compile-bytecode --quiet "$@"
    unset UV_PROJECT_ENVIRONMENT
    "$root/.venv/bin/python" -m compileall -q "$root/desktop" "$root/resources"
    recipe >"$stamp"
}
