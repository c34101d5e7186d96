"""The command line and the environment that a local server is started with."""

import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

from inglenook.base.errors import UserError
from inglenook.base.i18n import joined, tr
from inglenook.tools.servers import ServerSpec

# The SDK passes on a few variables, such as HOME. A server needs these too, and sees no others, such as our tokens.
_INHERITED = (
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
    *("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "LANG", "LC_ALL", "TZ", "TMPDIR"),
    *("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR"),
)
# A program that was opened from the Dock or a menu lacks the folders that the user's shell adds to the PATH.
_FOLDERS_AT_HOME = (".local/bin", ".cargo/bin", ".volta/bin", ".bun/bin", ".deno/bin", ".asdf/shims", ".docker/bin")
_SYSTEM_FOLDERS = () if sys.platform == "win32" else ("/opt/homebrew/bin", "/usr/local/bin")
_PROVIDERS = {"npx": "Node.js", "node": "Node.js", "uvx": "uv", "uv": "uv", "docker": "Docker", "bunx": "Bun"}
# The server takes this shell's place as the leader of its own process group. A watcher stays behind, and ends that
# group once we or the server have gone, even if we were killed. On Windows the SDK's job object does the same.
_WATCHED = (
    "( (while kill -0 $PPID && kill -0 $$; do sleep 1; done; trap '' TERM; kill -TERM 0; sleep 2; kill -KILL 0)"
    ' </dev/null >/dev/null 2>&1 & ); exec "$@"'
)


def _search_path(spec: ServerSpec) -> str:
    given = next((value for name, value in spec.env.items() if name.upper() == "PATH"), os.environ.get("PATH", ""))
    home = Path.home()
    newest_node = sorted(home.glob(".nvm/versions/node/v*/bin"), key=os.path.getmtime)[-1:]
    usual = [*(home / folder for folder in _FOLDERS_AT_HOME), *newest_node, *map(Path, _SYSTEM_FOLDERS)]
    folders = [*given.split(os.pathsep), *(str(folder) for folder in usual if folder.is_dir())]
    return os.pathsep.join(dict.fromkeys(filter(None, folders)))


def _program(spec: ServerSpec, search_path: str) -> str:
    is_path = Path(spec.command).name != spec.command or spec.command.startswith(".")
    wanted = str(Path(spec.cwd, spec.command)) if is_path else spec.command
    # On Windows, Node.js puts a shell script named npx beside npx.cmd, and only the second can run.
    endings = (".exe", ".cmd", ".bat", "") if sys.platform == "win32" else ("",)
    if found := next(filter(None, (shutil.which(wanted + ending, path=search_path) for ending in endings)), None):
        return str(Path(found).absolute())
    provider = _PROVIDERS.get(spec.command)
    advice = (
        tr("Install {provider}, which provides it.", provider=provider)
        if provider
        else tr("Install it, or give its full path.")
    )
    raise UserError(joined(" ", (tr("The program “{command}” was not found.", command=spec.command), advice)))


def launch_spec(spec: ServerSpec) -> ServerSpec:
    """`spec` has no placeholders left. The watcher's shell passes its arguments on without reading them."""
    if spec.cwd and not Path(spec.cwd).is_dir():
        raise UserError(tr("Its working folder {folder} does not exist. Correct it.", folder=spec.cwd))
    search_path = _search_path(spec)
    words = [_program(spec, search_path), *spec.args]
    if sys.platform != "win32":
        words = ["/bin/sh", "-c", _WATCHED, "sh", *words]
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return replace(spec, command=words[0], args=tuple(words[1:]), env={**inherited, **spec.env, "PATH": search_path})
