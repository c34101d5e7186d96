"""A hub on loopback, with the real one's reply shapes and its redirect to a second host for files."""

import hashlib
import json
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, quote, unquote, urlencode, urlsplit

COMMIT = "0123456789abcdef0123456789abcdef01234567"
PORTAL = b"<!DOCTYPE html><html><body>Sign in to the guest network</body></html>"


@dataclass
class Fault:
    """Spoils the next `times` requests whose path has `on` in it."""

    on: str = "/cdn/"
    times: int = 1
    status: int = 0
    headers: dict = field(default_factory=dict)
    html: bool = False
    delay_s: float = 0
    drop_at: int | None = None  # these three are offsets in the file
    stall_at: int | None = None
    flip_at: int | None = None
    any_range: bool = False  # otherwise those three spoil only a range that runs to the file's end

    def offset(self):
        return next((at for at in (self.drop_at, self.stall_at, self.flip_at) if at is not None), None)


@dataclass
class Seen:
    path: str
    headers: dict
    at: float = field(default_factory=time.monotonic)


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


class LoopbackHub:
    def __init__(self, folder):
        self.folder, self.repos, self.facts = Path(folder), {}, {}
        self.faults, self.requests = [], []
        self.bytes_sent, self.ignore_range, self.token, self.page_size = 0, False, None, 1000
        self.bytes_per_s = 0  # of each connection; 0 is no limit
        self.sending, self.most_connections = set(), 0
        self.closing = threading.Event()
        handler = type("Handler", (_Handler,), {"hub": self})
        self._servers = [_Server(("127.0.0.1", 0), handler) for _ in range(2)]
        self.url, self.cdn_url = (f"http://127.0.0.1:{server.server_port}" for server in self._servers)
        for server in self._servers:
            server.handle_error = lambda *_: None  # clients hang up on purpose
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closing.set()
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def add(self, repo, files, *, hashed=True, **facts):
        """`files` maps a path in the repository to bytes or to a file. Huge ones need not be `hashed`."""
        self.repos[repo], self.facts[repo] = {}, facts
        for name, content in files.items():
            if isinstance(content, bytes):
                self.folder.mkdir(parents=True, exist_ok=True)
                (path := self.folder / hashlib.sha1(content).hexdigest()).write_bytes(content)
                content = path
            size = content.stat().st_size
            entry = {"type": "file", "oid": "0" * 40, "size": size, "path": name}
            if name.endswith((".gguf", ".safetensors")):
                with content.open("rb") as file:
                    digest = hashlib.file_digest(file, "sha256").hexdigest() if hashed else "0" * 64
                entry["lfs"] = {"oid": digest, "size": size, "pointerSize": 134}
            else:
                entry["oid"] = hashlib.sha1(b"blob %d\0" % size + content.read_bytes()).hexdigest()
            self.repos[repo][name] = content, entry

    def info(self, repo):
        usual = {"downloads": 1000, "likes": 10, "gated": False, "lastModified": "2026-01-02T03:04:05.000Z"}
        return {"id": repo, "sha": COMMIT, "tags": ["gguf", "license:apache-2.0"], **usual, **self.facts[repo]}

    def file_requests(self):
        return [seen for seen in self.requests if seen.path.startswith("/cdn/")]

    def asked_ranges(self):
        spans = (seen.headers["range"].removeprefix("bytes=").split("-") for seen in self.file_requests())
        return [(int(first), int(last) + 1) for first, last in spans]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def _send(self, status, body=b"", headers=None, length=None):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **(headers or {})}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body) if length is None else length))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def _take_fault(self, start=None, end=None, is_last=True):
        for fault in self.hub.faults:
            at = fault.offset()
            applies = at is None if start is None else at is not None and start <= at < end
            applies &= is_last or fault.any_range
            if fault.times and fault.on in self.path and applies:
                fault.times -= 1
                return fault
        return Fault()

    def do_GET(self):
        url = urlsplit(self.path)  # a proxy is sent the whole address
        path, query = unquote(url.path), {name: values[0] for name, values in parse_qs(url.query).items()}
        self.hub.requests.append(Seen(self.path, {name.lower(): value for name, value in self.headers.items()}))
        fault = self._take_fault()
        self.hub.closing.wait(fault.delay_s)
        if fault.html:
            return self._send(200, PORTAL, {"Content-Type": "text/html", **fault.headers})
        if fault.status:
            return self._send(fault.status, b'{"error": "injected"}', fault.headers)
        if self.hub.token and self.headers.get("Authorization") not in (None, f"Bearer {self.hub.token}"):
            return self._send(401, b'{"error": "Invalid credentials in Authorization header"}')
        if path == "/api/models":
            found = [self.hub.info(name) for name in self.hub.repos if query.get("search", "").lower() in name.lower()]
            found.sort(key=lambda info: info.get(query.get("sort"), 0), reverse=True)
            return self._page(found, path, query, int(query.get("limit", 1000)))
        api, cdn, repo, rest = re.fullmatch(r"(/api/models)?(/cdn)?/([^/]+/[^/]+)(.*)", path).groups()
        if repo not in self.hub.repos:
            return self._send(401, b'{"error": "Invalid username or password."}', {"X-Error-Code": "RepoNotFound"})
        files = self.hub.repos[repo]
        if api and rest.startswith("/tree/"):
            return self._page([entry for _, entry in files.values()], path, query, self.hub.page_size)
        if api:
            return self._send(200, json.dumps(self.hub.info(repo)).encode())
        if cdn and query.get("signed_for") not in (None, self.headers.get("Range")):
            return self._send(403, b'{"error": "Invalid range"}')
        if cdn:
            return self._file(*files[rest[1:]])
        return self._resolve(repo, rest.split("/", 3)[3])

    do_HEAD = do_GET

    def _page(self, items, path, query, size):
        start = int(query.get("cursor", 0))
        link = f'<{self.hub.url}{path}?{urlencode({**query, "cursor": start + size})}>; rel="next"'
        more = {"Link": link} if start + size < len(items) else {}
        self._send(200, json.dumps(items[start : start + size]).encode(), more)

    def _resolve(self, repo, name):
        if self.hub.facts[repo].get("gated") and self.headers.get("Authorization") != f"Bearer {self.hub.token}":
            return self._send(401, b'{"error": "Access is restricted."}', {"X-Error-Code": "GatedRepo"})
        if name not in self.hub.repos[repo]:
            return self._send(404, b'{"error": "Entry not found"}', {"X-Error-Code": "EntryNotFound"})
        entry = self.hub.repos[repo][name][1]
        linked = {"X-Linked-Size": entry["size"], "X-Linked-Etag": f'"{entry.get("lfs", entry)["oid"]}"'}
        location = f"{self.hub.cdn_url}/cdn/{repo}/{quote(name)}"
        if asked := self.headers.get("Range"):  # as on the hub, the address is then good for that range alone
            location += f"?signed_for={asked}"
        return self._send(302, headers={"Location": location, "X-Repo-Commit": COMMIT, **linked})

    def _file(self, path, entry):
        at, end, headers = 0, entry["size"], {"Content-Type": "application/octet-stream"}
        wanted = None if self.hub.ignore_range else re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if wanted:
            at, end = int(wanted[1]), min(end, int(wanted[2] or end) + 1)
            headers["Content-Range"] = f"bytes {at}-{end - 1}/{entry['size']}"
        # A fault in the data is meant for the download, not for the reading of a header.
        fault = self._take_fault(at, end, is_last=end == entry["size"])
        self.hub.sending.add(self)
        self.hub.most_connections = max(self.hub.most_connections, len(self.hub.sending))
        self._send(206 if wanted else 200, headers=headers, length=end - at)
        stop = next((offset for offset in (fault.drop_at, fault.stall_at) if offset is not None), end)
        with path.open("rb") as file, suppress(OSError):
            file.seek(at)
            while self.command != "HEAD" and (block := file.read(min(1 << 18, stop - at))):
                if fault.flip_at is not None and 0 <= (spot := fault.flip_at - at) < len(block):
                    block = block[:spot] + bytes([block[spot] ^ 1]) + block[spot + 1 :]
                if self.hub.bytes_per_s:
                    time.sleep(len(block) / self.hub.bytes_per_s)
                at += len(block)
                if at == stop:
                    self.hub.sending.discard(self)
                self.wfile.write(block)
                self.hub.bytes_sent += len(block)
        self.hub.sending.discard(self)
        if fault.stall_at is not None:
            self.hub.closing.wait(60)
        self.close_connection = at < end
