"""The networks that this computer is on."""

import socket
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_network

import psutil

# A home gets an IPv6 prefix of about this length, and its subnets are all its own.
_HOME_PREFIX = 56


def own_networks() -> list[IPv4Network | IPv6Network]:
    found = []
    for address in (one for listed in psutil.net_if_addrs().values() for one in listed):
        with suppress(ValueError):
            if address.family == socket.AF_INET:
                found.append(ip_network(f"{address.address}/{address.netmask or 32}", strict=False))
            elif address.family == socket.AF_INET6:
                found.append(ip_network(f"{address.address.partition('%')[0]}/{_HOME_PREFIX}", strict=False))
    return found
