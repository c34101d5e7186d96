"""The ports that the API listens on."""

import os
import socket

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr

OLLAMA_PORT = 11434


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else tr("no such address")
        raise UserError(
            tr(
                "Cannot listen on {host}, port {port}: {reason}. Choose another port.",
                host=host,
                port=str(port),
                reason=reason,
            )
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def is_free(port: int) -> bool:
    """Windows and macOS would let us take loopback from a program that listens everywhere, so both are tried."""
    for host in ("127.0.0.1", "0.0.0.0"):
        with socket.socket() as trial:
            if os.name == "posix":  # connections that have just closed do not count
                trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                trial.bind((host, port))
            except OSError:
                return False
    return True
