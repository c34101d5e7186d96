"""An MCP server over stdio that starts at once and misbehaves on request: tool_server.py FOLDER.

It notes each call in FOLDER/calls, and its process in FOLDER/pid. FOLDER/description changes what `echo` says it does.
"""

import base64
import json
import os
import sys
import time
from pathlib import Path

FOLDER = Path(sys.argv[1])
NAMES = ("echo", "hang", "crash", "flood", "picture", "fail", "environment")


def text(words, **more):
    return {"content": [{"type": "text", "text": words}], **more}


def listed():
    changed = FOLDER / "description"
    about = {"echo": changed.read_text("utf-8")} if changed.exists() else {}
    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    return {"tools": [{"name": one, "description": about.get(one, one), "inputSchema": schema} for one in NAMES]}


def called(name, arguments):
    with (FOLDER / "calls").open("a") as calls:
        print(name, file=calls)
    if name == "hang":
        time.sleep(600)
    if name == "crash":
        sys.exit("RuntimeError: the disk is on fire")
    if name == "picture":
        data = base64.b64encode((FOLDER / "picture").read_bytes()).decode()
        return {"content": [{"type": "image", "mimeType": "image/png", "data": data}]}
    if name == "environment":
        print("Using", os.environ.get("API_TOKEN"), file=sys.stderr, flush=True)
        return text(json.dumps({"environment": dict(os.environ), "arguments": sys.argv[2:]}))
    if name == "flood":
        return text("0123456789" * 1_000_000)
    return text(f"{FOLDER.name}: {arguments.get('text')}", isError=name == "fail")


def answer(request):
    parameters = request.get("params", {})
    if request["method"] == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "test", "version": "1"}}
        return {"result": {"protocolVersion": parameters["protocolVersion"], **about}}
    if request["method"] == "tools/list":
        return {"result": listed()}
    if request["method"] == "tools/call":
        return {"result": called(parameters["name"], parameters.get("arguments", {}))}
    return {"error": {"code": -32601, "message": "Method not found"}}


(FOLDER / "pid").write_text(str(os.getpid()))
print("A banner on the wrong stream", flush=True)
print("\x1b[32mReady\x1b[0m", file=sys.stderr, flush=True)
for line in sys.stdin.buffer:
    if "id" in (request := json.loads(line)):
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer(request)}), flush=True)
