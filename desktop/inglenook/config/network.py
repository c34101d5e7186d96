"""The offline switch. Every connection that Inglenook opens asks here first."""

import ipaddress
import os
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr

if TYPE_CHECKING:
    import httpx2


class OfflineError(UserError):
    pass


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def http_client(**options: Any) -> "httpx2.Client":
    """Make a client that follows the user's proxy settings."""
    import httpx2  # slow to import, and most runs make no request

    for name, value in list(os.environ.items()):
        if name.lower().endswith("_proxy") and value.startswith("socks://"):  # as GNOME writes it
            os.environ[name] = value.replace("socks://", "socks5h://", 1)
    try:
        return httpx2.Client(**options)
    except (ValueError, httpx2.InvalidURL):  # its message may hold the proxy's password
        raise UserError(
            tr("The proxy's address cannot be used. Give one that starts with http:// or socks5://.")
        ) from None


def hang_up(stream: Any) -> None:
    """Wake a thread that waits on one of httpx's connections."""
    connection = stream.get_extra_info("socket")
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    if sys.platform == "win32":  # there a read goes on waiting until the other side answers, or the socket is closed
        with suppress(OSError):
            connection.close()


class Network:
    """Decides whether a host may be contacted. Loopback always may."""

    def __init__(self, is_offline: Callable[[], bool]) -> None:
        self._is_offline = is_offline

    def permit(self, host: str) -> None:
        if self._is_offline() and not is_loopback(host):
            raise OfflineError(
                tr("Inglenook is offline, so it did not contact {host}. Switch Offline off first.", host=host)
            )
