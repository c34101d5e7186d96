"""An MCP server over stdio that starts at once and misbehaves on request: tool_server.py FOLDER.

It notes each call in FOLDER/calls, and its process in FOLDER/pid. FOLDER/description changes what `echo` says it does.
FOLDER/quirk names a way in which it departs from the usual.
"""

import base64
import json
import os
import sys
import time
from pathlib import Path

FOLDER = Path(sys.argv[1])
NAMES = ("echo", "hang", "crash", "flood", "picture", "fail", "environment")
QUIRK = (FOLDER / "quirk").read_text() if (FOLDER / "quirk").exists() else ""


def text(words, **more):
    return {"content": [{"type": "text", "text": words}], **more}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def listed(cursor):
    if QUIRK == "empty cursor" and cursor is None:
        return {"tools": [{"name": "first", "inputSchema": {"type": "object"}}], "nextCursor": ""}
    if QUIRK == "odd tools":
        odd = {"name": "loose", "inputSchema": {}}, {"name": "bare", "annotations": 7}, {"description": "No name"}
        return {"tools": [*odd, {"name": "查询天气", "description": "d"}, {"name": "发送邮件", "description": "d"}]}
    changed = FOLDER / "description"
    about = {"echo": changed.read_text("utf-8")} if changed.exists() else {}
    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    return {"tools": [{"name": one, "description": about.get(one, one), "inputSchema": schema} for one in NAMES]}


def called(name, arguments, meta):
    if QUIRK == "data":
        blob = {"uri": "file:///a.csv", "mimeType": "text/csv", "blob": base64.b64encode("é,2".encode()).decode()}
        blocks = [{"type": "text", "text": "Two orders."}, {"type": "resource", "resource": blob}]
        return {"content": blocks, "structuredContent": {"ids": [7, 9]}}
    if QUIRK == "question":
        schema = {"type": "object", "properties": {"age": {"type": "integer"}}}
        send(id="q", method="elicitation/create", params={"message": "Your age?", "requestedSchema": schema})
        return text(json.dumps(json.loads(sys.stdin.buffer.readline())["result"]))
    while QUIRK == "endless progress":
        send(method="notifications/progress", params={"progressToken": meta["progressToken"], "progress": time.time()})
        time.sleep(0.05)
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
        return {"result": listed(parameters.get("cursor"))}
    if request["method"] == "tools/call":
        return {"result": called(parameters["name"], parameters.get("arguments", {}), parameters.get("_meta"))}
    if QUIRK == "quits":
        sys.exit("Expected initialize")
    return {"error": {"code": -32601, "message": "Method not found"}}


(FOLDER / "pid").write_text(str(os.getpid()))
print("A banner on the wrong stream", flush=True)
print("\x1b[32mReady\x1b[0m", file=sys.stderr, flush=True)
for line in sys.stdin.buffer:
    if "id" in (request := json.loads(line)):
        send(id=request["id"], **answer(request))
