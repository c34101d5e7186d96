"""Which web pages may use the API, and by which names this computer may be called."""

import re
from collections.abc import Collection
from urllib.parse import urlsplit

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.config.network import is_loopback

# Desktop programs that are built on a browser send an origin of their own scheme, which no page can.
_DESKTOP_SCHEMES = ("app", "capacitor", "tauri", "vscode-file", "vscode-webview")
# How a container calls the computer that it runs on. Not all of .internal, whose other names a network can hand out.
_CONTAINER_HOSTS = (
    "host.docker.internal", "gateway.docker.internal", "host.containers.internal", "host.lima.internal",
    "host.orb.internal", "host.rancher-desktop.internal", "host.minikube.internal",
)  # fmt: skip
_ORIGIN = re.compile(r"([a-z][a-z0-9+.-]*)://([a-z0-9._-]+|\[[0-9a-f:.]+\])(?::\d{1,5})?")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def _is_local(name: str) -> bool:
    return is_loopback(name) or name.endswith(".localhost")


def names_this_computer(host_header: str) -> bool:
    name = re.sub(r":\d+$", "", host_header).lower()
    return _is_local(name) or name in _CONTAINER_HOSTS


def is_allowed(origin: str, listed: Collection[str]) -> bool:
    scheme = origin.partition("://")[0]
    if origin.lower() in listed or scheme in _DESKTOP_SCHEMES:
        return True
    parts = _ORIGIN.fullmatch(origin)
    return bool(parts and scheme in _DEFAULT_PORTS and _is_local(parts[2]))


def tidy_origin(typed: str) -> str:
    """Turn an address as people paste it into the origin that a browser sends for it."""
    text = typed.strip().lower()
    try:
        url = urlsplit(text if "://" in text else f"https://{text}")
        place = url.netloc.encode("idna").decode().removesuffix(_DEFAULT_PORTS.get(url.scheme, ""))
        if _ORIGIN.fullmatch(origin := f"{url.scheme}://{place}"):
            return origin
    except ValueError:
        pass
    raise UserError(
        tr("“{typed}” is not one site's address. Write it like https://chat.example.com.", typed=typed.strip()[:80])
    )
