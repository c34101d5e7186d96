"""Try an installed Inglenook: smoke.py COMMAND. It fetches five small models, and needs only Python's library."""

import json
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct:Q8_0"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2:F16"
SEEING = "HuggingFaceTB/SmolVLM-256M-Instruct:Q8_0"
SAMPLES = Path(__file__).resolve().parent.parent / "tests" / "fixtures" / "documents"
DIAGRAM = "```mermaid\nflowchart LR\nA --> B\n```"
PROGRAM = sys.argv[1:]
TOOL_SERVER = """
import json, sys
tool = {"name": "shout", "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}}}
for request in map(json.loads, sys.stdin.buffer):
    given = request.get("params", {})
    result = {
        "initialize": {
            "protocolVersion": given.get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "smoke", "version": "1"},
        },
        "tools/list": {"tools": [tool]},
        "tools/call": {"content": [{"type": "text", "text": given.get("arguments", {}).get("text", "").upper()}]},
    }.get(request["method"])
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "Method not found"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def check(name: str, passed: object) -> None:
    print(f"{'ok' if passed else 'FAILED'}: {name}", flush=True)
    if not passed:
        sys.exit(1)


def command(*arguments: str) -> str:
    return subprocess.run([*PROGRAM, *arguments], stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


def soon(attempt: Callable[[], Any]) -> Any:
    for _ in range(600):
        with suppress(OSError):
            if result := attempt():
                return result
        time.sleep(0.1)
    return None


def try_server() -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def post(route: str, **body: object) -> Any:
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/v1/{route}", json.dumps(body).encode(), {"Content-Type": "application/json"}
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return json.load(reply)

    form = {"type": "json_schema", "json_schema": {"name": "answer", "schema": {"enum": ["yes", "no"]}}}
    with subprocess.Popen([*PROGRAM, "serve", MODEL, "--port", str(port)]) as server:
        try:
            asked = [{"role": "user", "content": "Is water wet?"}]
            reply = soon(lambda: post("chat/completions", model=MODEL, messages=asked, response_format=form))
            check(
                "the server, with a schema",
                reply and json.loads(reply["choices"][0]["message"]["content"]) in ("yes", "no"),
            )
            check("embeddings", len(post("embeddings", model=EMBEDDER, input="water")["data"][0]["embedding"]) == 384)
        finally:
            server.terminate()


def try_image(home: Path) -> None:
    side = 64
    header = struct.pack("<2sI4xIIiiHH24x", b"BM", 54 + 3 * side * side, 54, 40, side, side, 1, 24)
    (bitmap := home / "square.bmp").write_bytes(header + b"\0\0\xff" * side * side)
    answer = command("ask", SEEING, "What colour is this?", "--attach", str(bitmap), "--temperature", "0")
    check("an image", "red" in answer.lower().replace(".", " ").split())


def try_documents(home: Path) -> None:
    """Each reader is a library of its own, which the bundle might lack."""
    (folder := home / "papers").mkdir()
    for sample in ("letter.pdf", "letter.docx", "letter.html", "accounts.xlsx", "depots.xls", "koi8.txt"):
        shutil.copy(SAMPLES / sample, folder)
        check(f"reading {sample}", command("extract", str(folder / sample)).strip())
    check("reading a scan", "725 euros" in command("extract", str(SAMPLES / "pdf-scan-long-stamp.pdf")))
    (folder / "key.txt").write_text("The spare key is kept under the green anchor.")
    command("documents", "add", "papers", str(folder), "--embedding-model", EMBEDDER)
    hits = json.loads(command("documents", "search", "papers", "unlocking doors", "--json"))
    check("a search by meaning", "key.txt" in [Path(hit["path"]).name for hit in hits[:3]])


class CallingModel(BaseHTTPRequestHandler):
    """A remote model that calls the tool it has and repeats the result, since the small real ones seldom call one."""

    def log_message(self, *_: object) -> None:
        pass

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        last = body["messages"][-1]
        name = body["tools"][0]["function"]["name"]
        arguments = {"text": "zoë"} if name == "shout" else {"code": f"print({DIAGRAM!r}, 2 ** 80, sep='\\n')"}
        call = {"index": 0, "id": "a", "function": {"name": name, "arguments": json.dumps(arguments)}}
        delta = {"content": last["content"]} if last["role"] == "tool" else {"tool_calls": [call]}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"data: {json.dumps({'choices': [{'delta': delta, 'finish_reason': 'stop'}]})}\n\n".encode())


def try_tools(home: Path) -> None:
    (script := home / "tool server.py").write_text(TOOL_SERVER)
    servers = {"smoke": {"command": sys.executable, "args": [str(script)]}}
    (config := home / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    with HTTPServer(("127.0.0.1", 0), CallingModel) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{model.server_port}"
        settings = home / "settings.json"
        before = json.loads(settings.read_bytes()) if settings.exists() else {}
        settings.write_text(json.dumps(before | {"servers": {f"http://{address}/v1": ["caller"]}}))
        answer = command("ask", f"caller @ {address}", "Shout.", "--mcp-config", str(config), "--allow-tool", "shout")
        computed = command("ask", f"caller @ {address}", "Compute.", "--tool", "python", "--chat", "Python")
        model.shutdown()
        settings.write_text(json.dumps(before))
    check("a tool server over stdio", answer.strip() == "ZOË")
    check("Python in its sandbox", str(2**80) in computed)


def try_printing(home: Path) -> None:
    for form, mark in (("docx", b"word/media/image"), ("pdf", b"/Subtype /Image")):
        command("chats", "export", "all", "--format", form, "--output", str(file := home / f"chats.{form}"))
        check(f"an export as {form}, with its diagram", mark in file.read_bytes())


def try_speech(home: Path) -> None:
    command("speak", "The key is under the green table.", "--voice", "ljspeech", "--output", str(home / "said.mp3"))
    heard = command("transcribe", str(home / "said.mp3"), "--model", "openai/whisper-tiny")
    check("speaking and transcribing", "green table" in heard.lower())


def window_command() -> list[str]:
    """On Windows, the Start menu opens a program of its own, which has no console."""
    windowed = Path(PROGRAM[0]).with_name("inglenook-window.exe")
    return [str(windowed)] if windowed.exists() else PROGRAM


def try_window(home: Path) -> None:
    log = home / "logs" / "inglenook.log"
    log.write_text("")
    model = json.loads(command("pull", MODEL, "--json"))["path"]
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with subprocess.Popen([*window_command(), model]) as window:
        try:
            check("the window loads a model file", soon(lambda: "Loading" in log.read_text("utf-8")))
            time.sleep(3)
            check(
                "the window stays open, without a fault",
                window.poll() is None and "Traceback" not in log.read_text("utf-8"),
            )
        finally:
            window.terminate()


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")  # a pipe on Windows has the code page, which may lack the user's name
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.environ["INGLENOOK_HOME"] = folder
        print(command("doctor"))
        answer = command("ask", MODEL, "What is the capital of France?", "--temperature", "0", "--chat", "Smoke")
        check("download, conversion and an answer", "Paris" in answer)
        check("the estimator", json.loads(command("fit", MODEL, "--json"))["fits"])
        check("stored chats", "Paris" in command("chats", "export", "1", "--format", "html"))
        command("pull", EMBEDDER)
        try_image(Path(folder))
        try_documents(Path(folder))
        try_tools(Path(folder))
        try_printing(Path(folder))
        try_speech(Path(folder))
        try_server()
        try_window(Path(folder))
