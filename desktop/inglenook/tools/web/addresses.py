"""Web addresses: finding them in a text, comparing them, and telling the internet from this computer's network."""

import re
import socket
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from urllib.parse import unquote, urlsplit

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr

Networks = Sequence[IPv4Network | IPv6Network]
MAX_ADDRESS_CHARACTERS = 4000
_ADDRESS = re.compile(
    r"(?i)(?<![a-z0-9@./-])(?:https?://[^\s<>\"`]+|(?:[a-z0-9-]{1,63}\.){1,8}[a-z]{2,24}\b(?:[/?:][^\s<>\"`]*)?)"
)
_AFTER_AN_ADDRESS = re.compile(r"[。，、；！？）」』].*")
_NAT64 = IPv6Network("64:ff9b::/96")


def with_scheme(address: str) -> str:
    address = address.strip()
    return address if re.match(r"(?i)[a-z][a-z0-9+.-]*:(?!\d)", address) else f"https://{address}"


def addresses_in(text: str) -> list[str]:
    """The punctuation of the sentence around an address is no part of it."""
    found = []
    for match in _ADDRESS.finditer(text):
        address = _AFTER_AN_ADDRESS.sub("", match[0][:MAX_ADDRESS_CHARACTERS]).rstrip(".,;:!?'’”*")
        for opener, closer in ("()", "[]"):
            if address.count(closer) > address.count(opener):
                address = address.removesuffix(closer).rstrip(".,;:!?")
        found.append(address)
    return found


def comparable(address: str) -> str:
    """Leave out what two spellings of one page differ in: the scheme, the host's case, escapes and the fragment."""
    try:
        parts = urlsplit(with_scheme(address))
    except ValueError:
        return address
    return f"{parts.netloc.lower()}{unquote(parts.path).removesuffix('/')}?{unquote(parts.query)}"


def is_public(address: IPv4Address | IPv6Address, own_networks: Networks) -> bool:
    """A computer and its neighbours may have public addresses, and usually do in IPv6. Those are in `own_networks`."""
    if isinstance(address, IPv6Address):
        translated = IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
        if inner := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(inner, own_networks)
        if address.is_site_local or address.is_reserved:
            return False
    return address.is_global and not address.is_multicast and not any(address in one for one in own_networks)


def public_addresses(host: str, own_networks: Networks) -> list[str]:
    """Look a host up. The caller connects to one of these, since a second lookup could give another."""
    try:
        found = [str(info[4][0]) for info in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]
    except (OSError, UnicodeError):
        raise UserError(tr("{host} cannot be found. Check the address, and the connection.", host=host)) from None
    if not all(is_public(ip_address(one), own_networks) for one in found):
        raise UserError(
            tr("{host} is on this computer or its network, which is never opened. Attach a saved copy.", host=host)
        )
    return list(dict.fromkeys(found))
