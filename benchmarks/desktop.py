"""The global key, and the API with the window closed. It needs xdotool and openbox.

xvfb-run -s "-screen 0 1400x900x24 -noreset" python benchmarks/desktop.py [COMMAND]
"""

import json
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import closing
from pathlib import Path

from common import PROGRAM, open_app, row, scratch, smol, spread
from inglenook.chats.store import ChatStore
from window import opened, until_mapped

LAUNCHES = 2
PRESSES = 4


def xdotool(*arguments: str) -> str:
    return subprocess.run(["xdotool", *arguments], capture_output=True, text=True).stdout


def press_and_type(word: str) -> float:
    """The word is typed the moment that the window is there, so it arrives only if the box was ready."""
    _, seconds, _ = until_mapped(lambda: xdotool("key", "--delay", "0", "ctrl+alt+space"))
    xdotool("type", word)
    time.sleep(0.3)
    xdotool("key", "Escape")
    time.sleep(0.7)
    return seconds


def drafts(home: Path) -> list[str]:
    store = ChatStore(home / "chats.db", print)
    with closing(store.database):
        return [store.chat(one.id).draft.text for one in store.summaries()]


def api_answer(port: int, model: str) -> str:
    body = {"model": model, "messages": [{"role": "user", "content": "The capital of France is?"}], "temperature": 0}
    address = f"http://127.0.0.1:{port}/v1/chat/completions"
    request = urllib.request.Request(address, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with scratch() as home, subprocess.Popen(["openbox"], stderr=subprocess.DEVNULL) as manager:
        with open_app(home) as app:
            model = app.library.add_file(smol()).name
            app.settings.set(last_model=model, tune=False, stays_in_tray=True, server_on=True, server_port=port)
        timings = []
        for _ in range(LAUNCHES):
            with opened(sys.argv[1:] or PROGRAM, home):
                time.sleep(5)
                xdotool("key", "alt+F4")
                time.sleep(1)
                assert not xdotool("search", "--onlyvisible", "--name", "^Inglenook$"), "the window did not close"
                answer = api_answer(port, model)
                timings.append([press_and_type("word ") for _ in range(PRESSES)])
        manager.terminate()
        row("The API, with the window closed", answer)
        row("The key, at its first press", f"{spread([first for first, *_ in timings], 3)} s")
        row("The key, afterwards", f"{spread([one for _, *later in timings for one in later], 3)} s")
        row("Launches in which every letter arrived", f"{drafts(home).count('word ' * PRESSES)} of {LAUNCHES}")
