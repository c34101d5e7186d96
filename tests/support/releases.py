"""A server of releases, on loopback."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from inglenook.updates.installing import installer_ending
from inglenook.updates.manifest import Channel, Installer, Manifest, signed

INSTALLER = b"the new program"


class Releases:
    def __init__(self):
        self.files = files = {}
        self.requests = requests = []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                requests.append((self.path, dict(self.headers)))
                self.send_response(200 if self.path in files else 404)
                self.end_headers()
                self.wfile.write(files.get(self.path, b""))

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        self.address = f"http://127.0.0.1:{self._server.server_port}"
        self.key = Ed25519PrivateKey.generate()
        self.channel = Channel(f"{self.address}/manifest.signed", self.key.public_key().public_bytes_raw())

    def publish(self, version="99.0.0", *, issued=100, catalogue="", key=None):
        installer = Installer(f"{self.address}/installer", len(INSTALLER), hashlib.sha256(INSTALLER).hexdigest())
        manifest = Manifest(version, issued, {installer_ending(): installer}, catalogue)
        self.files["/manifest.signed"] = signed(manifest, (key or self.key).private_bytes_raw())
        self.files["/installer"] = INSTALLER

    def close(self):
        self._server.shutdown()
        self._server.server_close()
