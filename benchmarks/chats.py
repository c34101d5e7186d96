"""Opening, streaming, searching and importing, at sizes beyond most people's. `--store` ends after the images."""

import json
import os
import random
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QApplication, QTextBrowser

from common import PROGRAM, ROOT, open_app, row, scratch, spread, timed
from inglenook.base.units import MIB
from inglenook.chats.store import ChatStore
from inglenook.chats.tree import Chat, StoredMessage
from inglenook.conversation.parts import ImagePart, parts_of
from inglenook.ui.state.process import Process
from inglenook.ui.window import Window

WORDS = sorted(set((ROOT / "resources/inglenook_resources/licences/GPL-3.0.txt").read_text("utf-8").split()))
ANSWER = "Here is **one way**, in two steps:\n\n1. Read the file.\n2. Count.\n\n"
ANSWER += "```python\nprint(len(open(name).read()))\n```"
# Each is about 4,000 tokens.
STREAMS = {
    "code": "```python\n"
    + "".join(f"def step_{n}(value):\n    return value * {n} + len('text')\n\n" for n in range(200)),
    "list": "".join(f"- Item {n} has **bold** words and some `code` in it\n" for n in range(250)),
    "table": "| Name | Size | Note |\n|---|--:|---|\n"
    + "".join(f"| row {n} | {n * 37} | a few words |\n" for n in range(250)),
    "prose": ("A sentence of plain words that goes on for a while, with one *stress*. " * 5 + "\n\n") * 50,
    "one paragraph": "A sentence of plain words that goes on for a while, with one *stress*. " * 250,
}


def until(condition: Callable[[], object]) -> None:
    while not condition():
        QApplication.processEvents()
        time.sleep(0.0005)
    QApplication.processEvents()


def stored(store: ChatStore, texts: list[str]) -> int:
    parent = None
    chat = store.create(Chat())
    for number, text in enumerate(texts):
        parent = store.add(
            chat.id, StoredMessage(("user", "assistant")[number % 2], parts_of(text), parent_id=parent)
        ).id
    return chat.id


def open_chat(window: Window, chat_id: int) -> None:
    window.chat.session.open(chat_id)
    until(lambda: window.chat.session.chat.id == chat_id)
    window.repaint()


def opening(window: Window, store: ChatStore) -> None:
    huge = (ANSWER + "\n\n") * (1_200_000 // len(ANSWER))
    for title, texts in (
        ("2,000 messages", ["How do I count?", ANSWER] * 1000),
        ("a reply of 1.2 MB", ["Go on", huge]),
    ):
        chat_id, times = stored(store, texts), []
        for _ in range(7):
            window.chat.session.new()
            until(lambda: not window.chat.transcript.views)
            times.append(timed(partial(open_chat, window, chat_id)))
        row(f"Open a chat with {title}", f"{spread(times)} s")


def streaming(window: Window, store: ChatStore) -> None:
    for kind, text in STREAMS.items():
        open_chat(window, stored(store, ["Go", text[:-600]]))
        view, peer = list(window.chat.transcript.views.values())[-1].parts.texts[0], QTextBrowser()
        peer.show()

        def draw(show: Callable[[str], None], part: str) -> None:
            show(part)
            for _ in range(3):  # the layout, then the scrolling, then the painting
                QApplication.processEvents()

        parts = [text[:end] for end in range(len(text) - 600, len(text), 12)]
        ours, theirs = (
            [1000 * timed(partial(draw, show, part)) for part in parts]
            for show in (view.show_markdown, peer.setMarkdown)
        )
        row(
            f"An update at the end of 4,000 tokens of {kind}",
            f"{spread(ours, 1)} ms",
            f"Qt's setMarkdown: {spread(theirs, 0)} ms",
        )


def write_export(path: Path, chats: int, turns: int) -> None:
    dice = random.Random(1)
    with path.open("w", encoding="utf-8") as file:
        for number in range(chats):
            nodes = {}
            for turn in range(turns):
                content = {"content_type": "text", "parts": [" ".join(dice.choices(WORDS, k=225))]}
                message = {
                    "author": {"role": ("user", "assistant")[turn % 2]},
                    "create_time": 1.7e9 + turn,
                    "content": content,
                }
                nodes[f"n{turn}"] = {
                    "id": f"n{turn}",
                    "message": message,
                    "parent": f"n{turn - 1}" if turn else None,
                    "children": [f"n{turn + 1}"][: turns - turn - 1],
                }
            chat = {
                "id": f"c{number}",
                "title": f"Chat {number}",
                "create_time": 1.7e9,
                "mapping": nodes,
                "current_node": f"n{turns - 1}",
            }
            file.write(("," if number else "[") + json.dumps(chat))
        file.write("]")


def import_and_search(home: Path) -> None:
    home.mkdir()
    write_export(export := home / "conversations.json", 2500, 40)
    began = time.perf_counter()
    process = subprocess.Popen([*PROGRAM, "chats", "import", export], env={**os.environ, "INGLENOOK_HOME": str(home)})
    peak_kib = os.wait4(process.pid, 0)[2].ru_maxrss
    row(
        f"Import a ChatGPT export of {export.stat().st_size / 1e6:.0f} MB",
        f"{time.perf_counter() - began:.0f} s",
        f"peak {peak_kib * 1024 / 1e6:.0f} MB",
    )
    with open_app(home) as app:
        count = sum(one.messages for one in app.store.summaries())
        for query in ("a", "co", "the", "copyright holder", "warranty patent convey", "absent", "(1)"):
            row(
                f"Search {count:,} messages for “{query}”",
                f"{spread([timed(partial(app.store.search, query)) for _ in range(5)], 3)} s",
            )


def many_images(home: Path) -> None:
    """A chat with 300 MiB of images, and its backup."""
    home.mkdir()
    store = ChatStore(home / "chats.db", print)
    chat, other, dice = store.create(Chat()), store.create(Chat()), random.Random(1)
    for _ in range(100):
        image = ImagePart("photo.jpg", "image/jpeg", 4000, 3000, dice.randbytes(3 * MIB))
        store.add(chat.id, StoredMessage("user", parts_of("Look", attachments=[image])))
    row(
        "Read a chat with 100 images of 3 MiB",
        f"{spread([timed(partial(store.whole, chat.id)) for _ in range(5)], 3)} s",
    )

    def send() -> None:
        store.add(other.id, StoredMessage("user", parts_of("Hello")))

    longest, backups = [], []
    for _ in range(5):
        shutil.rmtree(home / "backups", ignore_errors=True)
        os.sync()  # so that the disk has nothing else to do
        backup = threading.Thread(target=lambda: backups.append(timed(store.back_up_if_due)))
        backup.start()
        waits = []
        while backup.is_alive():
            time.sleep(0.02)
            waits.append(timed(send))
        longest.append(max(waits))
    row("Store a message", f"{spread([timed(send) for _ in range(20)], 3)} s")
    row("The slowest of those sent during a backup", f"{spread(longest, 3)} s", f"the backup: {spread(backups)} s")
    store.database.close()


if __name__ == "__main__":
    with scratch() as folder:
        many_images(folder / "images")
        if "--store" in sys.argv:
            sys.exit()
        import_and_search(folder / "imported")
        program, app = QApplication(), open_app(folder / "home")
        process = Process(app)
        window = Window(process)
        window.show()
        process.start()
        until(lambda: process.library.models is not None)
        opening(window, app.store)
        streaming(window, app.store)
        process.close()
