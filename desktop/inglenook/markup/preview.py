"""A model's web page, shown to the browser with its network shut off.

It is served on loopback for a short while, so no copy is left on the disk, and the rules come as headers.
"""

import secrets
import socketserver
import threading
from html import escape
from http.server import BaseHTTPRequestHandler

from inglenook.base.text import well_formed

_SERVED_S = 300  # long enough for a browser to start
_HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    # The frame inherits this. `frame-src`, which defaults to none, also stops it from going to another address.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; "
        "img-src data: blob:; media-src data: blob:; font-src data:; form-action 'none'; base-uri 'none'; "
        "webrtc 'block'; sandbox allow-scripts allow-forms allow-modals"
    ),
    # The policy above does not cover `preconnect` or, in most browsers, WebRTC.
    "Connection-Allowlist": "()",
    "X-DNS-Prefetch-Control": "off",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
# A sandboxed page has no storage, and most small programs would stop at their first use of it.
_PRELUDE = """<!DOCTYPE html><script>
delete window.RTCPeerConnection; delete window.webkitRTCPeerConnection;
for (const name of ["localStorage", "sessionStorage"]) {
  const kept = new Map();
  Object.defineProperty(window, name, {value: {
    getItem: key => kept.get(key) ?? null, setItem: (key, value) => { kept.set(key, String(value)); },
    removeItem: key => { kept.delete(key); }, clear: () => kept.clear(),
  }});
}
</script>"""
_FRAME = """<!DOCTYPE html><title>Inglenook</title>
<iframe style="position:fixed;inset:0;width:100%;height:100%;border:0" srcdoc="{page}" onload="focus()"></iframe>"""


def serve_preview(page: str) -> str:
    """Return the address to open."""
    path = f"/{secrets.token_urlsafe()}"
    body = _FRAME.format(page=escape(_PRELUDE + well_formed(page))).encode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if self.path != path:
                self.send_error(404)
                return
            self.send_response(200)
            for name, value in _HEADERS.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            """A window has no console to write to."""

    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
    server.daemon_threads = True

    def serve() -> None:
        with server:
            server.serve_forever()

    ending = threading.Timer(_SERVED_S, server.shutdown)
    ending.daemon = True
    ending.start()
    threading.Thread(target=serve, name="preview", daemon=True).start()
    return f"http://127.0.0.1:{server.server_address[1]}{path}"
