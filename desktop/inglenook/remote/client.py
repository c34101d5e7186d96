"""Requests to a remote server, and each way that they can fail."""

import ipaddress
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import httpx2
import msgspec

from inglenook.base.errors import Cancelled, UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.base.units import KIB, MIB, size_text
from inglenook.config.network import Network, hang_up, http_client, is_loopback
from inglenook.config.settings import RemoteFacts
from inglenook.inference.backend import Backend
from inglenook.inference.events import Failed, Finished, Listener
from inglenook.inference.request import RefusedAsTooLong, Request
from inglenook.remote import facts
from inglenook.remote.ollama import OllamaStream, ollama_body
from inglenook.remote.reply import ReplyStream
from inglenook.remote.wire import body_of, complaint

_MAX_PIECE_BYTES = 8 * MIB
# A server may load a model, or read a long prompt, before it says anything.
_SILENCE_S = 600
_MAX_ERROR_BYTES = 64 * KIB
_SHORT_ANSWER_S = 15  # for anything but a reply
# Names that only a home's or an office's own network knows, where a server seldom has a certificate.
_LOCAL_ENDINGS = (".local", ".localhost", ".localdomain", ".lan", ".home", ".home.arpa", ".internal")
_TOO_LONG = re.compile(r"context|too long|too many tokens|max_model_len|tokens.*must be <=", re.IGNORECASE)


class _Models(msgspec.Struct):
    data: list[dict[str, Any]] | None


def tidy_address(typed: str) -> str:
    """Accept what people paste: with or without the scheme, /v1, or the route itself."""
    text = typed.strip()
    try:
        url = httpx2.URL(text if "://" in text else f"http://{text}")
        if "://" not in text and not url.port and _is_public_name(url.host):
            url = url.copy_with(scheme="https")  # a key must not cross the internet in the clear by default
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or "%" in url.host or url.userinfo or url.query:
        raise UserError(
            tr("That is not a server's address. Write it like http://192.168.1.20:8000/v1, with no key in it.")
        )
    path = re.sub(r"/(chat/completions|completions|models)$", "", url.path.rstrip("/"))
    return str(url.copy_with(path=path or "/v1", fragment=None))


def _is_public_name(host: str) -> bool:
    with suppress(ValueError):
        ipaddress.ip_address(host)
        return False
    return "." in host and not host.rstrip(".").endswith(_LOCAL_ENDINGS)


class RemoteServer:
    def __init__(self, address: str, key: str, network: Network) -> None:
        self._address = address
        self._root = address.removesuffix("/v1")
        self._key = key
        self._network = network
        self._host = httpx2.URL(address).host

    @contextmanager
    def _open(
        self, url: str, task: Task, body: object = None, wait_s: float = _SHORT_ANSWER_S
    ) -> Iterator[httpx2.Response]:
        self._network.permit(self._host)
        timeout = httpx2.Timeout(wait_s, connect=10)
        headers = {"authorization": f"Bearer {self._key}"} if self._key else {}
        try:
            with ExitStack() as stack:

                def trace(event: str, info: dict[str, Any]) -> None:
                    """This gives the socket before any reply has begun, so Stop works from the start."""
                    if event.endswith(("connect_tcp.complete", "start_tls.complete")):
                        stack.enter_context(task.interrupting(lambda: hang_up(info["return_value"])))

                client = stack.enter_context(http_client(timeout=timeout, trust_env=not is_loopback(self._host)))
                method = "POST" if body else "GET"
                with client.stream(method, url, json=body, headers=headers, extensions={"trace": trace}) as response:
                    self._check(response)
                    yield response
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            task.check()
            raise UserError(
                tr(
                    "Cannot reach {address} ({error}). Check that the server is running.",
                    address=self._address,
                    error=error,
                )
            ) from None
        except httpx2.HTTPError:
            task.check()
            raise self._dropped() from None

    def _dropped(self) -> UserError:
        return UserError(
            tr("The connection to {host} was lost. What had arrived is kept: continue, or try again.", host=self._host)
        )

    def _check(self, response: httpx2.Response) -> None:
        if response.status_code in (401, 403):
            raise UserError(
                tr("{host} did not accept the key. Connect to it again, with a valid key.", host=self._host)
            )
        if response.status_code >= 300:
            reason = complaint(self._start_of(response, _MAX_ERROR_BYTES))
            is_too_long = response.status_code in (400, 413, 422) and _TOO_LONG.search(reason)
            kind = RefusedAsTooLong if is_too_long else UserError
            raise kind(
                tr(
                    "{host} answered with error {status}: {reason} Check the server.",
                    host=self._host,
                    status=str(response.status_code),
                    reason=reason,
                )
            )

    def _start_of(self, response: httpx2.Response, limit_bytes: int) -> bytes:
        """Read a body that should be short, and give up on one that goes on."""
        body = bytearray()
        deadline = time.monotonic() + _SHORT_ANSWER_S
        for chunk in response.iter_bytes():
            self._network.permit(self._host)
            body += chunk
            if len(body) > limit_bytes or time.monotonic() > deadline:
                break
        return bytes(body)

    def _lines(self, response: httpx2.Response) -> Iterator[bytes]:
        rest = bytearray()
        for chunk in response.iter_bytes():
            self._network.permit(self._host)
            first, *others = chunk.split(b"\n")
            rest += first
            for piece in others:
                yield bytes(rest)
                rest = bytearray(piece)
            if len(rest) > _MAX_PIECE_BYTES:
                raise UserError(
                    tr(
                        "{host} sent over {limit} at once. Check the address.",
                        host=self._host,
                        limit=size_text(_MAX_PIECE_BYTES),
                    )
                )
        yield bytes(rest)

    def _listing(self, task: Task) -> dict[str, dict[str, Any]]:
        with self._open(f"{self._address}/models", task) as response:
            body = self._start_of(response, _MAX_PIECE_BYTES)
        try:
            entries = msgspec.json.decode(body, type=_Models).data or ()
            return {msgspec.convert(entry.get("id"), str): entry for entry in entries}
        except (msgspec.DecodeError, RecursionError):
            raise UserError(
                tr("{address} is not an OpenAI-compatible API. It usually ends in /v1.", address=self._address)
            ) from None

    def _fetch(self, task: Task, path: str, body: object) -> Any:
        with suppress(UserError, msgspec.DecodeError, RecursionError), self._open(self._root + path, task, body) as got:
            return msgspec.json.decode(self._start_of(got, _MAX_PIECE_BYTES))
        return None

    def models(self, task: Task) -> dict[str, RemoteFacts]:
        listing = self._listing(task)
        tags = facts.ollama_tags(partial(self._fetch, task))
        return {model: facts.listed_facts(entry, tags) for model, entry in listing.items()}

    def facts_of(self, model: str, task: Task) -> RemoteFacts:
        return facts.model_facts(self._listing(task).get(model, {"id": model}), partial(self._fetch, task))

    def backend(self, model: str, *, is_ollama: bool = False, context: int | None = None) -> Backend:
        """`context` is one that the user has chosen. Only Ollama can be told of it."""

        def stream(request: Request, listener: Listener, task: Task) -> None:
            reader = (OllamaStream if is_ollama else ReplyStream)(request, listener, self._host)
            url = f"{self._root}/api/chat" if is_ollama else f"{self._address}/chat/completions"
            body = partial(ollama_body, request, model, context) if is_ollama else partial(body_of, request, model)
            listener(self._stream(url, body, reader, task))

        return _Threaded(stream)

    def _stream(self, url: str, body: Callable[[], object], stream: ReplyStream, task: Task) -> Finished | Failed:
        try:
            with self._open(url, task, body(), _SILENCE_S) as response:
                for line in self._lines(response):
                    task.check()
                    stream.read(line)
                    if stream.is_over:
                        break
            task.check()
            if not stream.reason:
                raise self._dropped()
            ending: Finished | Failed = Finished(stream.reason, stream.stats())
        except Cancelled:
            ending = Finished("cancelled", stream.stats())
        except Exception as error:
            ending = Failed(error)
        stream.flush()
        return ending


@dataclass(frozen=True)
class _Threaded:
    """A backend that streams each reply on a thread of its own."""

    stream: Callable[[Request, Listener, Task], None]

    def generate(self, request: Request, listener: Listener, task: Task) -> None:
        threading.Thread(target=self.stream, args=(request, listener, task), name="remote", daemon=True).start()
