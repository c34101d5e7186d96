"""The API under strain, and an agent's start. Run it with `soak`, `stalls` or `agent`; with nothing, all three."""

import json
import random
import socket
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

import httpx2
import psutil

from common import open_app, row, scratch, smol, story, timed
from inglenook.base.units import MIB
from inglenook.server import connections
from support.api import ASKED, FUNCTION, QWEN, Served, events_of, served
from support.asking import until

REQUESTS = 1000
ROUNDS = 3
TOOLS = {
    "/v1/chat/completions": {"type": "function", "function": FUNCTION},
    "/v1/responses": {"type": "function", **FUNCTION},
    "/v1/messages": {"name": "weather", "input_schema": FUNCTION["parameters"]},
    "/api/chat": {"type": "function", "function": FUNCTION},
}
# What the end of a sound reply holds in each dialect, streamed or whole.
ENDINGS = {
    "/v1/chat/completions": '"finish_reason":"',
    "/v1/responses": '"status":"completed","store"',
    "/v1/messages": '"stop_reason":"',
    "/api/chat": '"done":true',
}


def body_for(path: str, model: str, seed: int, *, stream: bool) -> dict[str, Any]:
    """Half of the requests open with one of six agents' instructions."""
    system = [{"role": "system", "content": story(150, seed % 6)}] if seed % 2 else []
    messages = [*system, {"role": "user", "content": story(8, seed)}]
    body = {"model": model, "stream": stream, "tools": [TOOLS[path]], "temperature": 0, "options": {"temperature": 0}}
    return body | {"input" if path == "/v1/responses" else "messages": messages}


def upload(server: Served, path: str, body: bytes, length: int) -> socket.socket:
    line = socket.create_connection(("127.0.0.1", server.port), 300)
    line.sendall(f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode() + body)
    return line


def one_request(server: Served, seed: int) -> str:
    """Return what kind of request it was, with "wrong" in front if it did not end as it should."""
    chance = random.Random(seed)
    path = chance.choice(list(TOOLS))
    kind = chance.choices(["whole", "streamed", "hang-up", "stalled", "refused"], [35, 40, 15, 5, 5])[0]
    model = {"hang-up": "endless", "refused": "nothing"}.get(kind) or chance.choice(["thinker", "caller"])
    body = body_for(path, model, seed, stream=kind == "streamed" or (kind != "whole" and chance.random() < 0.5))
    data = json.dumps(body).encode()
    if kind == "hang-up":
        with upload(server, path, data, len(data)) as line:
            is_right = not body["stream"] or line.recv(100).startswith(b"HTTP/1.1 200")
            time.sleep(chance.random() / 20)
    elif kind == "stalled":
        with upload(server, path, data[:50], len(data)) as line:
            is_right = line.recv(100).startswith(b"HTTP/1.1 408")
    else:
        reply = server.http.post(path, content=data)
        if kind == "refused":
            is_right = reply.status_code == 404 and "error" in reply.json()
        else:
            said = "Yes." if model == "thinker" else "0150"
            is_right = ENDINGS[path] in reply.text and said in json.dumps(events_of(reply))
    return kind if is_right else f"wrong {kind}"


def soak() -> None:
    connections.SILENCE_S = 3
    with scratch() as folder, open_app(folder, context=4096, sequences=4, threads=1) as app:
        endless = QWEN.write(folder / "endless.gguf", ["On", " and", " on"], loop_to=1)
        with served(app, folder, "thinker", "caller", endless) as server, ThreadPoolExecutor(12) as pool:
            process = psutil.Process()
            row("Requests", "Resident, MiB", "Threads", "Connections", "Endings")
            for number in range(ROUNDS):
                seeds = range(number * REQUESTS, (number + 1) * REQUESTS)
                kinds = Counter(pool.map(lambda seed: one_request(server, seed), seeds))
                until(lambda: not (app.scheduler.busy or any(one.is_live for one in app.request_log.entries)))
                server.asked.clear()
                resident = round(process.memory_info().rss / MIB)
                row(seeds.stop, resident, threading.active_count(), len(process.net_connections()), dict(kinds))


def stalls() -> None:
    with scratch() as folder, open_app(folder, threads=1) as app, served(app, folder, "thinker") as server:
        server.chat()
        row("Beside", "A short request, ms")
        row("Nothing", round(1000 * timed(server.chat)))
        with ExitStack() as stack:
            lines = [stack.enter_context(socket.create_connection(("127.0.0.1", server.port))) for _ in range(1100)]
            lines += [stack.enter_context(upload(server, "/v1/messages", b"{", 1000)) for _ in range(64)]
            with httpx2.Client(base_url=server.root, trust_env=False) as new:
                seconds = timed(lambda: new.post("/api/chat", json={"messages": ASKED}).raise_for_status())
            row("1,100 silent connections and 64 stalled uploads", round(1000 * seconds))
        turns = [{"role": role, "content": "a"} for role in ("user", "assistant")] * 10_000
        row("20,000 messages, until they are refused", round(1000 * timed(lambda: server.chat(messages=turns))))


def agent() -> None:
    instructions = story(3000, 1)
    texts = ["Name a colour.", "Red.", "Name another."]

    def turn(server: Served, title: str, count: int) -> None:
        system = [f"x-anthropic-billing-header: cch={time.time()};", instructions]
        body = {
            "system": [{"type": "text", "text": text} for text in system],
            "messages": [{"role": ("user", "assistant")[n % 2], "content": texts[n]} for n in range(count)],
            "max_tokens": 1,
        }
        began = time.perf_counter()
        usage = server.http.post("/v1/messages", json=body, timeout=900).json()["usage"]
        row(title, usage["input_tokens"], usage["cache_read_input_tokens"], f"{time.perf_counter() - began:.2f}")

    row("Request", "Tokens read", "Tokens cached", "Seconds, with any load")
    with scratch() as folder:
        with open_app(folder) as app, served(app, folder, smol("135M"), "thinker") as server:
            app.settings.set(server_saves_prompts=True)
            turn(server, "The first", 1)
            turn(server, "One more turn", 3)
            app.scheduler.unload()
            server.chat(model="thinker")
            turn(server, "After another model", 3)
        with open_app(folder) as app, served(app, folder, smol("135M")) as server:
            turn(server, "After a restart, from disk", 3)


if __name__ == "__main__":
    for name in sys.argv[1:] or ("soak", "stalls", "agent"):
        {"soak": soak, "stalls": stalls, "agent": agent}[name]()
