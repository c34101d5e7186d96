"""Requests to a remote server, and each way that they can fail."""

import ipaddress
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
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
from inglenook.remote.dialects import Dialect, dialect_of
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


_ABOUT_A_KEY = re.compile(r"(?i)\bkey\b|\btoken\b|authenticat|no reason")
_RETRIES = 3
_LONGEST_WAIT_S = 60  # that is worth sitting out, when a server says that it is busy
_ANTHROPIC_VERSION = "2023-06-01"


class _Refusal(UserError):
    def __init__(self, message: str, response: httpx2.Response, body: bytes) -> None:
        super().__init__(message)
        self.status = response.status_code
        self.body = body.decode(errors="replace")
        self.retry_after = response.headers.get("retry-after", "")

    @property
    def wait_s(self) -> float | None:
        """None unless the server is busy, and has said that it soon will not be."""
        if self.status not in (429, 503, 529):
            return None
        with suppress(ValueError):
            is_date = not self.retry_after[:1].isdigit()
            asked = (
                parsedate_to_datetime(self.retry_after).timestamp() - time.time()
                if is_date
                else float(self.retry_after)
            )
            return max(0, asked) if asked <= _LONGEST_WAIT_S else None
        return None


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
        self._headers = {"authorization": f"Bearer {key}"} if key else {}

    @contextmanager
    def _open(
        self,
        url: str,
        task: Task,
        body: object = None,
        wait_s: float = _SHORT_ANSWER_S,
        headers: dict[str, str] | None = None,
    ) -> Iterator[httpx2.Response]:
        self._network.permit(self._host)
        timeout = httpx2.Timeout(wait_s, connect=10)
        headers = headers or self._headers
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
        status = response.status_code
        if status < 300:
            return
        body = self._start_of(response, _MAX_ERROR_BYTES)
        reason = complaint(body)
        if status == 401 or (status == 403 and _ABOUT_A_KEY.search(reason)):
            message = tr("{host} did not accept the key. Connect to it again, with a valid key.", host=self._host)
        elif status == 403:
            message = tr("{host} refused this request: {reason}", host=self._host, reason=reason)
        elif status == 429:
            message = tr(
                "{host} takes no more requests for now: {reason} Try again later.", host=self._host, reason=reason
            )
        else:
            message = tr(
                "{host} answered with error {status}: {reason} Check the server.",
                host=self._host,
                status=str(status),
                reason=reason,
            )
        if status in (400, 413, 422) and _TOO_LONG.search(reason):
            raise RefusedAsTooLong(message)
        raise _Refusal(message, response, body)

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
        try:
            with self._open(f"{self._address}/models", task) as response:
                body = self._start_of(response, _MAX_PIECE_BYTES)
        except _Refusal as refusal:
            if not (self._key and refusal.status in (400, 401)):
                raise
            # Anthropic takes OpenAI's header for a chat, but lists its models only for its own.
            headers = {"x-api-key": self._key, "anthropic-version": _ANTHROPIC_VERSION}
            with self._open(f"{self._address}/models?limit=1000", task, headers=headers) as response:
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

    def backend(
        self,
        model: str,
        known: RemoteFacts = RemoteFacts(),
        context: int | None = None,
        learnt: dict[str, Dialect] | None = None,
    ) -> Backend:
        """`context` is one that the user has chosen. Only Ollama can be told of it.

        `learnt` keeps, by model, what is left of a server's dialect once it has refused fields.
        """
        learnt = {} if learnt is None else learnt
        usual = dialect_of(self._address, known.dialect)
        url = f"{self._root}/api/chat" if known.is_ollama else f"{self._address}/chat/completions"

        def body_for(request: Request) -> object:
            if known.is_ollama:
                return ollama_body(request, model, context)
            return body_of(request, model, learnt.get(model, usual), self._host)

        @contextmanager
        def accepted(request: Request, task: Task) -> Iterator[httpx2.Response]:
            waits = 0
            while True:
                body = body_for(request)
                with ExitStack() as stack:
                    try:
                        response = stack.enter_context(self._open(url, task, body, _SILENCE_S))
                    except _Refusal as refusal:
                        if refusal.status in (400, 422):
                            learnt[model] = learnt.get(model, usual).after_refusal(refusal.body)
                        if (wait_s := refusal.wait_s) is not None and (waits := waits + 1) <= _RETRIES:
                            task.report(tr("{host} is busy. Waiting to try again", host=self._host))
                            task.sleep(wait_s)
                        elif body_for(request) == body:
                            raise
                    else:
                        yield response
                        return

        def stream(request: Request, listener: Listener, task: Task) -> None:
            reader = (OllamaStream if known.is_ollama else ReplyStream)(request, listener, self._host)
            listener(self._stream(accepted(request, task), reader, task))

        return _Threaded(stream)

    def _stream(
        self, opening: AbstractContextManager[httpx2.Response], stream: ReplyStream, task: Task
    ) -> Finished | Failed:
        try:
            with opening as response:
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
