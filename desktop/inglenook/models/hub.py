"""Talking to Hugging Face, or to a mirror of it.

The hub's own client gives the user's token. Requests are ours, since that client has no time
limit on a search, takes 25 seconds to notice a refused connection, and cannot resume or pause a download.
"""

import os
import re
import threading
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import quote

import httpx2
import msgspec

from inglenook import __version__
from inglenook.base.i18n import tr, tr_plural
from inglenook.base.tasks import Stage, Task
from inglenook.base.units import KIB, MIB, size_text
from inglenook.config.credentials import clean_secret, read_secret, store_secret
from inglenook.config.network import Network, hang_up, http_client
from inglenook.gguf_format.header import BadModelFile, Header, ReadAt, join_shards, parse_header
from inglenook.models.hub_errors import HubError, Transient
from inglenook.models.hub_replies import SEARCH, check_response, from_transport, web_page
from inglenook.models.names import is_safe_path
from inglenook.models.repo import HubFile, Listing, Repo, Variant

T = TypeVar("T")

PUBLIC_HUB = "https://huggingface.co"
PAGE_SIZE = 30
_MAX_REPLY_BYTES = 32 * MIB
_MAX_FILES = 50_000
_HEADER_WINDOW = 2 * MIB
_MEDIA_TASK = re.compile(r"-to-(image|video|speech|audio|3d)$|image-generation")
_MEDIA_ARCHITECTURE = re.compile(r"flux|sd(\d|xl)|aura|hidream|cosmos|ltxv|hyvid|wan|lumina|qwen_image|pig$")


@dataclass(frozen=True)
class _Lfs:
    oid: str


@dataclass(frozen=True)
class _Entry:
    type: str
    path: str
    oid: str = ""
    size: int = 0
    lfs: _Lfs | None = None


@dataclass(frozen=True)
class _Facts:
    total: int | None = None
    context_length: int | None = None
    architecture: str | None = None


@dataclass(frozen=True)
class _Info:
    id: str
    sha: str | None = None
    downloads: int | None = None
    likes: int | None = None
    gated: bool | str | None = None
    lastModified: str | None = None
    tags: list[str] = field(default_factory=list)
    gguf: _Facts | None = None
    safetensors: _Facts | None = None
    pipeline_tag: str | None = None

    @property
    def makes_media(self) -> bool:
        """GGUF is a format for image, video and speech generators too."""
        architecture = self.gguf.architecture if self.gguf else ""
        return bool(_MEDIA_TASK.search(self.pipeline_tag or "") or _MEDIA_ARCHITECTURE.match(architecture or ""))

    def listing(self) -> Listing:
        facts = self.gguf or self.safetensors or _Facts()
        return Listing(
            self.id,
            self.downloads or 0,
            self.likes or 0,
            bool(self.gated),
            facts.total or 0,
            facts.context_length or 0,
            next((tag.removeprefix("license:") for tag in self.tags if tag.startswith("license:")), ""),
            (self.lastModified or "")[:10],
        )


@dataclass(frozen=True)
class SearchPage:
    listings: list[Listing]
    next_page: str  # empty on the last


class Hub:
    def __init__(self, network: Network, endpoint: str | None = None, stall_s: float = 30) -> None:
        self.endpoint = (endpoint or os.environ.get("HF_ENDPOINT") or PUBLIC_HUB).rstrip("/")
        self._network = network
        self._stall_s = stall_s
        self._lock = threading.Lock()  # guards the making of the client
        # Where each file's address last led. The hub counts those redirects, and limits them.
        self._locations: dict[str, str] = {}

    @cached_property
    def _token(self) -> str | None:
        from huggingface_hub import get_token

        # The token that `hf auth login` saved is for the public hub, so a mirror never gets it.
        shared = get_token() if self.endpoint == PUBLIC_HUB else os.environ.get("HF_TOKEN")
        token = read_secret(self.endpoint) or shared
        return clean_secret(token) if token else None

    def set_token(self, typed: str) -> None:
        self._token = clean_secret(typed) or None
        store_secret(self.endpoint, self._token or "")

    def _before_request(self, request: httpx2.Request) -> None:
        """This runs again at each redirect."""
        self._network.permit(request.url.host)
        hub = httpx2.URL(self.endpoint)
        url = request.url
        request.headers.pop("authorization", None)
        is_for_hub = (url.scheme, url.host, url.port) == (hub.scheme, hub.host, hub.port)
        if is_for_hub and self._token and not request.extensions.get("anonymous"):
            request.headers["authorization"] = f"Bearer {self._token}"

    @cached_property
    def _client(self) -> httpx2.Client:
        return http_client(
            follow_redirects=True,
            timeout=httpx2.Timeout(self._stall_s, connect=10),
            headers={"user-agent": f"inglenook/{__version__}"},
            event_hooks={"request": [self._before_request]},
        )

    def close(self) -> None:
        if "_client" in self.__dict__:
            self._client.close()

    def _send(self, url: str, **options: Any) -> httpx2.Response:
        """The hub refuses a stale token even for a public model, so that is asked for again without it."""
        with self._lock:
            client = self._client
        response = client.send(client.build_request("GET", url, **options), stream=True)
        if response.status_code != 401 or "authorization" not in response.request.headers:
            return response
        response.close()
        anonymous = client.send(
            client.build_request("GET", url, extensions={"anonymous": True}, **options), stream=True
        )
        if anonymous.status_code != 401:
            return anonymous
        anonymous.close()
        return response

    @contextmanager
    def _get(self, url: str, subject: str, task: Task, **options: Any) -> Iterator[httpx2.Response]:
        task.check()
        try:
            with closing(self._send(url, **options)) as response, task.interrupting(lambda: _hang_up(response)):
                check_response(response, subject, f"{self.endpoint}/{subject}", bool(self._token))
                yield response
        except httpx2.InvalidURL as error:
            raise HubError(
                tr(
                    "{endpoint} is not a valid address ({error}). Check HF_ENDPOINT.",
                    endpoint=self.endpoint,
                    error=error,
                )
            ) from None
        except httpx2.HTTPError as error:
            task.check()
            raise from_transport(error, httpx2.URL(url).host) from error

    def _json(self, url: str, kind: type[T], subject: str, task: Task, **options: Any) -> tuple[T, str]:
        """Return a reply, and the address of its next page."""
        with self._get(url, subject, task, **options) as response:
            body = bytearray()
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > _MAX_REPLY_BYTES:
                    raise HubError(
                        tr("The hub's reply exceeds {size}. Check HF_ENDPOINT.", size=size_text(_MAX_REPLY_BYTES))
                    )
        try:
            return msgspec.json.decode(body, type=kind), response.links.get("next", {}).get("url", "")
        except (msgspec.DecodeError, RecursionError) as error:
            if body.lstrip().startswith(b"<"):
                raise web_page(response.url.host) from None
            raise HubError(tr("The hub's reply makes no sense ({error}). Check HF_ENDPOINT.", error=error)) from None

    def search(self, text: str, sort: str, task: Task, page: str = "") -> SearchPage:
        fields = ["gguf", "gated", "downloads", "likes", "lastModified", "tags", "pipeline_tag"]
        query = {"filter": "gguf", "search": text, "sort": sort, "limit": PAGE_SIZE, "expand": fields}
        url = page or f"{self.endpoint}/api/models"
        found, next_page = self._json(url, list[_Info], SEARCH, task, params=None if page else query)
        return SearchPage([info.listing() for info in found if not info.makes_media], next_page)

    def repo(self, repo_id: str, task: Task) -> Repo:
        info, _ = self._json(f"{self.endpoint}/api/models/{repo_id}", _Info, repo_id, task)
        commit = info.sha if info.sha and info.sha.isalnum() else "main"
        url = f"{self.endpoint}/api/models/{repo_id}/tree/{commit}?recursive=true"
        files: dict[str, HubFile] = {}
        seen = 0
        while url:
            entries, url = self._json(url, list[_Entry], repo_id, task)
            seen += len(entries) or _MAX_FILES // 100
            if seen > _MAX_FILES:
                raise HubError(
                    tr_plural(
                        "{repo} has over {count} file, too many for a model. Choose another.",
                        "{repo} has over {count} files, too many for a model. Choose another.",
                        _MAX_FILES,
                        repo=repo_id,
                    )
                )
            for entry in entries:
                if entry.type == "file" and is_safe_path(entry.path):
                    files[entry.path] = HubFile(entry.path, entry.size, entry.lfs.oid if entry.lfs else entry.oid)
        # The name becomes a folder, so the server may change only its case.
        named = info.id if info.id.isascii() and info.id.lower() == repo_id.lower() else repo_id
        return Repo(replace(info, id=named).listing(), commit, files)

    @contextmanager
    def _get_range(self, repo: Repo, file: HubFile, start: int, end: int, task: Task) -> Iterator[httpx2.Response]:
        url = f"{self.endpoint}/{repo.id}/resolve/{repo.commit}/{quote(file.path)}"
        headers = {"accept-encoding": "identity", "range": f"bytes={start}-{end - 1}"}
        with ExitStack() as stack:
            response = None
            if location := self._locations.get(url):
                try:
                    response = stack.enter_context(self._get(location, repo.id, task, headers=headers))
                except HubError as error:  # a signed address lasts about an hour
                    self._locations.pop(url, None)
                    if isinstance(error, Transient):
                        raise
            if not response:
                is_whole = (start, end) == (0, file.size_bytes)
                location = url if is_whole else self._resolved(url, task)
                response = stack.enter_context(self._get(location, repo.id, task, headers=headers))
            yield response

    def _resolved(self, url: str, task: Task) -> str:
        """Find where a file's address leads. The hub signs that for the Range that was asked for, so none is.

        Any other answer than a redirect is left for the request of the file itself to meet and explain.
        """
        task.check()
        with self._lock:
            client = self._client
        with suppress(httpx2.HTTPError, httpx2.InvalidURL):
            if onward := client.head(url, follow_redirects=False).next_request:
                self._locations[url] = str(onward.url)
        return self._locations.get(url, url)

    def takes_ranges(self, repo: Repo, file: HubFile, task: Task) -> bool:
        with self._get_range(repo, file, 0, 1, task) as response:
            return response.status_code == 206

    def chunks(
        self, repo: Repo, file: HubFile, start: int, task: Task, window: int = 0, end: int = 0
    ) -> Generator[bytes, None, None]:
        """Yield a file's bytes from `start` to `end`, or to its last. With a `window`, ask for so many at a time."""
        end = end or file.size_bytes
        while start < end:
            with self._get_range(repo, file, start, min(start + window, end) if window else end, task) as response:
                # A server that ignores Range sends the whole file, and we stop reading when we have enough.
                offered = response.headers.get("content-range", "").removeprefix("bytes ").partition("-")[0]
                at = int(offered) if response.status_code == 206 and offered.isdecimal() else 0
                began = start
                host = response.url.host
                if at > start:
                    raise Transient(
                        tr("{host} sent the wrong part of {file}.", host=host, file=file.path), tr("Try again.")
                    )
                for chunk in response.iter_bytes():
                    task.check()
                    self._network.permit(host)
                    if at == 0 and file.path.endswith(".gguf") and chunk.lstrip().startswith(b"<"):
                        raise web_page(host)
                    wanted = chunk[max(0, start - at) : max(0, end - at)]
                    at += len(chunk)
                    start += len(wanted)
                    if wanted:
                        yield wanted
                    if at > end:
                        break
            task.check()
            if start == began:
                raise Transient(tr("{host} sent nothing more of {file}.", host=host, file=file.path), tr("Try again."))

    @contextmanager
    def reading(self, repo: Repo, file: HubFile, task: Task, window: int = _HEADER_WINDOW) -> Iterator[ReadAt]:
        """Read the start of a file. Each read must begin where the last one ended."""
        with closing(self.chunks(repo, file, 0, task, window)) as chunks:
            ahead = bytearray()

            def read_at(_: int, length: int) -> bytes:
                while len(ahead) < length and (chunk := next(chunks, b"")):
                    ahead.extend(chunk)
                data = bytes(ahead[:length])
                del ahead[:length]
                return data

            yield read_at

    def header(self, repo: Repo, variant: Variant, task: Task) -> Header:
        parts: list[Header] = []
        for file in variant.files:
            task.report(Stage.READING_HEADER, len(parts), len(variant.files))
            # Only the first shard holds the tokenizer.
            with self.reading(repo, file, task, 256 * KIB if parts else _HEADER_WINDOW) as read_at:
                parts.append(parse_header(read_at, file.path, 64 * KIB))
            if parts[-1].file_bytes > file.size_bytes:
                raise BadModelFile(tr("{file} is incomplete on the hub itself. Choose another file.", file=file.path))
        return join_shards(parts)

    def card(self, repo: Repo, task: Task) -> str:
        if "README.md" not in repo.files:
            return ""
        with self.reading(repo, repo.files["README.md"], task) as read_at:
            return read_at(0, 200 * KIB).decode("utf-8-sig", errors="replace")


def _hang_up(response: httpx2.Response) -> None:
    stream = response.extensions.get("network_stream")
    if stream and not response.is_closed:
        hang_up(stream)
