"""Fetching from the web, within limits of size and time. No cookie is kept, and no script is run."""

import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import httpx2

from inglenook import __version__
from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.base.units import MIB, size_text
from inglenook.config.network import Network, hang_up, http_client, is_loopback
from inglenook.tools.web import addresses

MAX_PAGE_BYTES = 30 * MIB
PAGE_S = 30
_CONNECT_S = 8
_MAX_REDIRECTS = 8
_USER_AGENT = f"Mozilla/5.0 (compatible; Inglenook/{__version__})"


class Unreachable(UserError):
    pass


@dataclass(frozen=True)
class Fetched:
    address: str
    status: int
    data: bytes = b""
    media_type: str = ""
    charset: str = ""
    location: str = ""  # where it redirects to


def _url(address: str, base: str = "") -> httpx2.URL:
    try:
        url = httpx2.URL(base).join(address)
    except (httpx2.InvalidURL, ValueError):
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo:
        raise UserError(tr("That is not the address of a web page. Give one that starts with https://."))
    if len(address) > addresses.MAX_ADDRESS_CHARACTERS:
        raise UserError(tr("An address may have {limit} characters.", limit=addresses.MAX_ADDRESS_CHARACTERS))
    return url.copy_with(fragment=None)


class Fetcher:
    def __init__(self, network: Network, own_networks: Callable[[], addresses.Networks]) -> None:
        self._network = network
        self._own_networks = own_networks

    def _body(self, response: httpx2.Response, host: str, deadline: float, task: Task) -> bytes:
        body = bytearray()
        for chunk in response.iter_bytes():
            task.check()
            self._network.permit(host)
            body += chunk
            if len(body) > MAX_PAGE_BYTES:
                raise UserError(
                    tr("{host} sent over {limit}, which is the limit.", host=host, limit=size_text(MAX_PAGE_BYTES))
                )
            if time.monotonic() > deadline:
                raise httpx2.ReadTimeout("")
        return bytes(body)

    def _get(self, url: httpx2.URL, at: str, headers: Mapping[str, str], deadline: float, task: Task) -> Fetched:
        """Connect to `at`, and ask it for `url`."""
        host = url.raw_host.decode()
        sent = {"user-agent": _USER_AGENT, "host": url.netloc.decode(), **headers}
        left_s = max(0.1, deadline - time.monotonic())
        timeout = httpx2.Timeout(left_s, connect=min(left_s, _CONNECT_S))
        try:
            with ExitStack() as stack:

                def trace(event: str, info: dict[str, Any]) -> None:
                    if event.endswith(("connect_tcp.complete", "start_tls.complete")):
                        stack.enter_context(task.interrupting(lambda: hang_up(info["return_value"])))

                client = stack.enter_context(http_client(timeout=timeout, trust_env=not is_loopback(at)))
                extensions = {"trace": trace, "sni_hostname": host}
                with client.stream("GET", url.copy_with(host=at), headers=sent, extensions=extensions) as response:
                    if not response.is_success:
                        return Fetched(str(url), response.status_code, location=response.headers.get("location", ""))
                    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
                    body = self._body(response, host, deadline, task)
                    return Fetched(str(url), response.status_code, body, media_type, response.charset_encoding or "")
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            task.check()
            reason = tr("it took too long") if isinstance(error, httpx2.TimeoutException) else str(error)[:200]
            raise Unreachable(tr("{host} cannot be reached ({reason}).", host=url.host, reason=reason)) from None

    def from_provider(self, address: str, headers: Mapping[str, str], task: Task) -> Fetched:
        """The user chose this address, so it may be on their own network. A redirect is not followed."""
        url = _url(address)
        self._network.permit(url.host)
        return self._get(url, url.host, headers, time.monotonic() + PAGE_S, task)

    def _from_internet(self, url: httpx2.URL, deadline: float, task: Task) -> Fetched:
        self._network.permit(url.host)
        *others, last = addresses.public_addresses(url.raw_host.decode(), self._own_networks())[:3]
        for at in others:
            try:
                return self._get(url, at, {}, deadline, task)
            except Unreachable:  # as an IPv6 address is from many homes
                continue
        return self._get(url, last, {}, deadline, task)

    def page(self, address: str, task: Task, limit_s: float = PAGE_S) -> Fetched:
        url = _url(addresses.with_scheme(address))
        deadline = time.monotonic() + limit_s
        for _ in range(_MAX_REDIRECTS):
            task.check()
            fetched = self._from_internet(url, deadline, task)
            if fetched.status < 300:
                return fetched
            if not fetched.location or fetched.status >= 400:
                raise UserError(
                    tr(
                        "{host} answered with HTTP {status}. Try another page.",
                        host=url.host,
                        status=str(fetched.status),
                    )
                )
            url = _url(fetched.location, str(url))
        raise UserError(tr("{host} redirects without end. Try another page.", host=url.host))
