"""From launch to the first token, in turns with starting llama-server and asking it. The model is in the disk cache."""

import http.client
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from common import PROGRAM, open_app, peer, ratios, row, scratch, smol, spread
from support.worker import free_port

ROUNDS = 7
QUESTION = "What is the capital of France?"


def ours(model: Path, home: Path) -> float:
    command = [*PROGRAM, "ask", model, QUESTION, "--temperature", "0", "--max-tokens", "4"]
    began = time.perf_counter()
    with subprocess.Popen(
        command, env={**os.environ, "INGLENOOK_HOME": str(home)}, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        assert process.stdout.read(1)
        seconds = time.perf_counter() - began
        process.communicate()
    return seconds


def _first_token_came(port: int) -> bool:
    body = {"messages": [{"role": "user", "content": QUESTION}], "temperature": 0, "max_tokens": 4, "stream": True}
    with suppress(ConnectionError):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("POST", "/v1/chat/completions", json.dumps(body))
        response = connection.getresponse()
        return response.status == 200 and any(b'"content":"' in line for line in response)
    return False


def theirs(model: Path) -> float:
    port = free_port()
    command = [peer("llama-server"), "-m", model, "--port", str(port)]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while not _first_token_came(port):
            assert process.poll() is None
            time.sleep(0.01)
        seconds = time.perf_counter() - began
        process.kill()
    return seconds


if __name__ == "__main__":
    row("Launch to first token, s", "Inglenook", "llama-server", "Ratio")
    with scratch() as home:
        for model in map(Path, sys.argv[1:] or (smol(), smol(quant="Q4_0"))):
            with open_app(home) as app:
                app.library.add_file(model)
            _warm_up, *pairs = [(ours(model, home), theirs(model)) for _ in range(ROUNDS + 1)]
            own, peers = zip(*pairs, strict=True)
            row(model.stem, spread(own), spread(peers), spread(ratios(own, peers)))
