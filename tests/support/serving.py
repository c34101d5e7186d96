"""Our own API on loopback, and a scripted server for exact text and faults."""

import json
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from inglenook.base.tasks import Task
from inglenook.server.http import HttpServer
from inglenook.server.routes import Api
from inglenook.server.served import ServedModels


@contextmanager
def serving(app, *paths, key=""):
    """Yield the address."""
    app.resolver.serve([app.puller.resolve(str(path), Task()) for path in paths])
    api = Api(ServedModels(app.resolver, app.router, app.scheduler, app.library, app.settings, app.voice))
    with closing(HttpServer(api, app.network, "127.0.0.1", 0, key)) as server:
        app.request_log = server.log
        server.start()
        yield server.address


def chunk(reason=None, **delta):
    return b"data: %s\r\n\r\n" % json.dumps({"choices": [{"delta": delta, "finish_reason": reason}]}).encode()


class ScriptedServer:
    """It answers each chat request with `script`: bytes to send, or a function to call.

    `routes` has the JSON of every other path. `refusal` may turn a chat request's body into the text of an error.
    Asked how to read a chat's files, it takes the first choice, a search, unless `scripts_routing` is set.
    """

    def __init__(self):
        self.script, self.status, self.seen = [chunk("stop", content="Hello.")], 200, []
        self.routes = {"/v1/models": {"data": [{"id": "scripted"}]}}
        self.refusal = lambda _: ""
        self.scripts_routing = False
        self.closing = threading.Event()
        scripted = self

        class Handler(BaseHTTPRequestHandler):
            def log_message(self, *_):
                pass

            def do_GET(self):
                is_known = self.path in scripted.routes
                self.reply(200 if is_known else 404, [json.dumps(scripted.routes.get(self.path)).encode()])

            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["content-length"])))
                if self.path in scripted.routes:
                    return self.do_GET()
                scripted.seen.append((body, self.headers.get("authorization")))
                if refusal := scripted.refusal(body):
                    return self.reply(400, [json.dumps({"error": {"message": refusal}}).encode()])
                if "You route requests" in str(body.get("messages", ())[:1]) and not scripted.scripts_routing:
                    return self.reply(scripted.status, [chunk("stop", content="A")])
                return self.reply(scripted.status, scripted.script)

            def reply(self, status, script):
                self.send_response(status)
                self.end_headers()
                for step in script:
                    step() if callable(step) else self.wfile.write(step)

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # clients hang up on purpose
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.model = f"scripted @ {self.address}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def say(self, text, reasoning=""):
        self.script = [chunk(reasoning_content=reasoning), chunk(content=text), chunk("stop")]

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()
