"""A small web on loopback, with stand-ins for the search providers."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch
from urllib.parse import parse_qs, urlsplit

from inglenook.tools.web import addresses

BRAVE_KEY = "brave-key"


def article(title, *paragraphs, extra=""):
    body = "".join(f"<p>{one}</p>" for one in paragraphs)
    around = "<nav><a href='/'>Home</a> Subscribe</nav>"
    return f"<html><head><title>{title}</title></head><body>{around}<main><h1>{title}</h1>{body}{extra}</main>"


class Web:
    """One server plays every site under `.test`. `pages` holds a text, or a status with its headers and body."""

    def __init__(self, port):
        self.port = port
        self.pages = {}
        self.results = []  # (title, address, snippet), for any query
        self.seen = []  # each request's host and path
        self.gives_json = True
        self.provider_address = f"http://127.0.0.1:{port}"

    def address(self, page):
        host, _, path = page.partition("/")
        return f"http://{host}:{self.port}/{path}"

    def publish(self, page, title, *paragraphs, extra=""):
        self.pages[page] = article(title, *paragraphs, extra=extra)
        self.results.append((title, self.address(page), paragraphs[0][:80]))
        return self.address(page)

    def answer(self, host, target, headers):
        url = urlsplit(target)
        self.seen.append(host + target)
        as_json = {"content-type": "application/json"}
        if url.path == "/search":  # SearXNG refuses a format that its owner has not allowed
            if not (self.gives_json and parse_qs(url.query)["format"] == ["json"]):
                return 403, {}, b"Forbidden"
            words = set(parse_qs(url.query)["q"][0].lower().split())
            ranked = sorted(self.results, key=lambda one: -len(words & set(one[0].lower().split())))
            results = [{"title": title, "url": at, "content": text} for title, at, text in ranked]
            return 200, as_json, json.dumps({"results": results}).encode()
        if url.path == "/res/v1/web/search":
            if headers.get("x-subscription-token") != BRAVE_KEY:
                return 422, as_json, b'{"error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}'
            results = [{"title": t, "url": at, "description": f"<strong>{s}</strong>"} for t, at, s in self.results]
            return 200, as_json, json.dumps({"web": {"results": results}}).encode()
        page = self.pages.get(host + url.path, (404, {}, b""))
        return (200, {"content-type": "text/html; charset=utf-8"}, page.encode()) if isinstance(page, str) else page


@contextmanager
def small_web():
    """Names under `.test` count as public, and lead to the server. Any other name meets the real guard."""

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            status, headers, body = web.answer(self.headers["host"].rpartition(":")[0], self.path, self.headers)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def look_up(host, own_networks):
        return ["127.0.0.1"] if host.endswith(".test") else guarded(host, own_networks)

    guarded = addresses.public_addresses
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, patch.object(addresses, "public_addresses", look_up):
        server.handle_error = lambda *_: None  # a client may hang up on a page that is too large
        web = Web(server.server_port)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield web
        finally:
            server.shutdown()
