"""Tokens and keys. They live in the system's keyring, filed under the address that they are for."""

import logging
from contextlib import suppress
from itertools import count, takewhile

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr

log = logging.getLogger(__name__)

_SERVICE = "Inglenook"
# Windows refuses a credential of over 1,280 characters, and a signed token can be longer. So one is kept in pieces.
_PIECE = 1200


class NoKeyring(UserError):
    """The secret could not be stored, so the caller keeps it in memory."""


def _entry(address: str, number: int) -> str:
    return f"{address} ({number + 1})" if number else address


def read_secret(address: str) -> str | None:
    """Return None if there is no such secret, or if the keyring fails.

    Its back ends let their own errors through: Windows' when there is no logon session, as over SSH, and D-Bus's.
    """
    import keyring  # slow to import, and most runs need no secret

    try:
        pieces = takewhile(bool, (keyring.get_password(_SERVICE, _entry(address, number)) for number in count()))
        return "".join(map(str, pieces)) or None
    except Exception as error:
        log.debug("The keyring cannot be read: %s", type(error).__name__)
        return None


def store_secret(address: str, secret: str) -> None:
    """Keep `secret` for `address`; an empty one removes it."""
    import keyring

    try:
        pieces = [secret[at : at + _PIECE] for at in range(0, len(secret), _PIECE)]
        for number, piece in enumerate(pieces):
            keyring.set_password(_SERVICE, _entry(address, number), piece)
        for entry in (_entry(address, number) for number in count(len(pieces))):
            if not keyring.get_password(_SERVICE, entry):
                break
            with suppress(keyring.errors.PasswordDeleteError):
                keyring.delete_password(_SERVICE, entry)
    except Exception as error:
        raise NoKeyring(
            tr(
                "The system's keyring is missing or locked, so the token is kept only until you quit. "
                "Unlock the keyring, or install one such as GNOME Keyring."
            )
        ) from error


def clean_secret(typed: str) -> str:
    secret = typed.strip()
    if not (secret.isascii() and secret.isprintable()) or " " in secret:
        raise UserError(tr("A token has no spaces or special characters. Copy it again, whole."))
    return secret
