"""Who is served, and clients that stall."""

import socket
from contextlib import ExitStack

import pytest

from inglenook.base.errors import UserError
from inglenook.server import connections, routes
from inglenook.server.origins import tidy_origin
from inglenook.server.request_log import RequestLog, RequestRecord
from support.asking import until

HEAD = b"POST /v1/messages HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000\r\n\r\n"


def preflight(server, origin):
    asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization, x-stainless-os"}
    return server.http.options("/v1/chat/completions", headers={"Origin": origin, **asked})


def test_local_pages_and_desktop_programs_get_cors_and_a_strangers_page_gets_nothing(api):
    server = api("counter", key="sesame")
    key = {"Authorization": "Bearer sesame"}
    server.app.settings.set(server_origins=(tidy_origin("Chat.Example/rooms"),))
    for origin in ("app://obsidian.md", "http://localhost:3000", "http://tauri.localhost", "https://chat.example"):
        allowed = preflight(server, origin)
        assert (allowed.status_code, allowed.headers["access-control-allow-origin"]) == (200, origin)
        assert "x-stainless-os" in allowed.headers["access-control-allow-headers"]
        for headers, status in ((key, 200), ({}, 401)):
            reply = server.chat({"Origin": origin, **headers}, stream=True)
            assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (status, origin)
    strangers = ("null", "https://page.invalid", "http://localhost.page.invalid", "http://chat.example", "file://")
    for origin in (*strangers, "http://localhost@page.invalid", "chrome-extension://abc"):
        for reply in (preflight(server, origin), server.chat({"Origin": origin, **key})):
            assert (reply.status_code, [name for name in reply.headers if "access-control" in name]) == (403, [])
            assert (server.last.state, origin in server.last.reason) == ("failed", True)
    for host, status in {"host.docker.internal:11535": 200, "app.localhost": 200, "page.internal": 403}.items():
        assert server.chat({"Host": host, **key}).status_code == status


@pytest.mark.parametrize(
    ("typed", "origin"),
    [
        (" https://Chat.Example:443/a?b ", "https://chat.example"),
        ("http://192.168.1.9:3000/", "http://192.168.1.9:3000"),
        ("bücher.example", "https://xn--bcher-kva.example"),
        ("chrome-extension://abcdef/page.html", "chrome-extension://abcdef"),
    ],
)
def test_a_site_is_taken_as_people_paste_it(typed, origin):
    assert tidy_origin(typed) == origin


@pytest.mark.parametrize("typed", ["", "*", "https://*.example", "my site", "http://[", "https://me@site.example"])
def test_what_is_not_one_site_is_refused(typed):
    with pytest.raises(UserError, match="not one site"):
        tidy_origin(typed)


def is_closed(line):
    try:
        return line.recv(100) == b""
    except ConnectionError:
        return True


def test_silent_connections_and_stalled_uploads_shut_nobody_out(api, monkeypatch, caplog):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 20)
    monkeypatch.setattr(connections, "SILENCE_S", 600)
    monkeypatch.setattr(routes, "MAX_REQUESTS", 4)
    server = api("counter")
    with ExitStack() as stack:
        lines = [stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 60)) for _ in range(110)]
        assert all(map(is_closed, lines[:90]))
        for line in lines[-8:]:
            line.sendall(HEAD + b"{")
        until(lambda: len(server.app.request_log.entries) == 8)
        assert server.chat().status_code == 200
    until(lambda: [one.reason for one in server.app.request_log.entries[:8]] == ["The client hung up."] * 8)
    assert [one.message for one in caplog.records if one.name.startswith(("uvicorn", "asyncio"))] == []


def test_they_time_out(api, monkeypatch):
    monkeypatch.setattr(connections, "SILENCE_S", 0.2)
    server = api("counter")

    def opened(start):
        line = socket.create_connection(("127.0.0.1", server.port), 60)
        line.sendall(start)
        return line

    with opened(b"") as silent, opened(HEAD[:20]) as in_headers, opened(HEAD + b"{") as in_body:
        assert (is_closed(silent), is_closed(in_headers)) == (True, True)
        assert in_body.recv(100).startswith(b"HTTP/1.1 408")
    assert "stopped arriving" in server.last.reason


def test_polling_pushes_no_request_out_of_the_list():
    log = RequestLog()
    for method, ending in [("POST", None), ("GET", "failed"), *[("GET", "done")] * 500]:
        log.add(RequestRecord(method, "/api/tags", ending=ending))
    assert [one.state for one in log.entries] == ["waiting", "failed", "done"]
    for _ in range(500):
        log.add(RequestRecord("POST", "/api/chat", ending="done"))
    assert (log.entries[0].state, len(log.entries) < 300) == ("waiting", True)
