"""Upgrading the chats of version 0.1.0: how long 100,000 messages take, and what a kill at any moment leaves."""

import json
import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from functools import partial
from pathlib import Path

from common import ROOT, row, scratch, spread, timed
from inglenook.base.tasks import Progress, Task
from inglenook.chats import connections, rows
from inglenook.chats.store import ChatStore
from support.homes import as_released, copy_released

WORDS = sorted(set((ROOT / "resources/inglenook_resources/licences/GPL-3.0.txt").read_text("utf-8").split()))
UPGRADE = """
import sys
from pathlib import Path
from inglenook.base.tasks import Task
from inglenook.chats.store import ChatStore
print(flush=True)
ChatStore(Path(sys.argv[1]), print).open(Task())
print(flush=True)
"""
Content = tuple[str, str, list[dict[str, str]]]


def write_old_home(home: Path, messages: int) -> dict[str, Content]:
    """Add chats of 40 messages, of 225 words each, to the released home. Return every message's content by uid."""
    dice = random.Random(1)
    texts = [" ".join(dice.choices(WORDS, k=225)) for _ in range(500)]
    with closing(connections.for_writing(copy_released(home) / "chats.db")) as db, connections.transaction(db):
        chat = dict(db.execute("SELECT * FROM chats").fetchone())
        message = dict(db.execute("SELECT * FROM messages").fetchone())
        for number in range(messages):
            if number % 40 == 0:
                chat_id = rows.insert(db, "chats", chat | {"id": None, "uid": f"c{number}"})
                parent_id = None
            text = f"{number} {dice.choice(texts)}"
            content = {
                "content": text,
                "reasoning": dice.choice(texts) if number % 10 == 1 else "",
                "attachments": [{"name": "notes.txt", "text": dice.choice(texts)}] if number % 20 == 0 else [],
            }
            place = {"id": None, "chat_id": chat_id, "parent_id": parent_id, "uid": f"m{number}"}
            parent_id = rows.insert(db, "messages", message | place | content)
            rows.index(db, parent_id, text)
        stored = db.execute("SELECT uid, content, reasoning, attachments FROM messages")
        return {uid: (text, reasoning, json.loads(files)) for uid, text, reasoning, files in stored}


def check_whole(home: Path, expected: dict[str, Content]) -> None:
    notices: list[str] = []
    store = ChatStore(home / "chats.db", notices.append)
    with closing(store.database):
        messages = (message for chat in as_released(store) for message in chat["messages"])
        assert {one["uid"]: (one["content"], one["reasoning"], one["attachments"]) for one in messages} == expected
        assert store.database.run(lambda db: db.execute("PRAGMA integrity_check").fetchone()[0]) == "ok"
    assert not notices
    assert (home / "backups/before-format-3.db").exists()


def upgrade_time(folder: Path) -> None:
    expected = write_old_home(folder / "old", 100_000)
    times = []
    for _ in range(3):
        shutil.rmtree(folder / "home", ignore_errors=True)
        home = shutil.copytree(folder / "old", folder / "home")
        reports: list[Progress] = []
        store = ChatStore(home / "chats.db", print)
        with closing(store.database):
            times.append(timed(partial(store.open, Task(reports.append))))
    check_whole(home, expected)
    size_mb = (folder / "old/chats.db").stat().st_size / 1e6
    row(f"Upgrade 100,000 messages ({size_mb:.0f} MB)", f"{spread(times, 1)} s", f"{len(reports)} progress reports")


def upgrade_in_child(folder: Path, kill_after_s: float | None) -> float:
    shutil.rmtree(folder / "home", ignore_errors=True)
    home = shutil.copytree(folder / "old", folder / "home")
    with subprocess.Popen([sys.executable, "-c", UPGRADE, home / "chats.db"], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        if kill_after_s is None:
            return timed(process.stdout.readline)
        time.sleep(kill_after_s)
        process.kill()
    return kill_after_s


def stage_reached(home: Path) -> str:
    with closing(connections.for_reading(home / "chats.db")) as db:
        if db.execute("PRAGMA user_version").fetchone()[0] > 1:
            return "after the commit"
    return "in the transaction" if (home / "backups/before-format-3.db").exists() else "before the copy was whole"


def kills(folder: Path) -> None:
    expected = write_old_home(folder / "old", 5000)
    duration_s = min(upgrade_in_child(folder, None) for _ in range(3))
    dice = random.Random(1)
    stages = Counter[str]()
    for _ in range(50):
        upgrade_in_child(folder, dice.uniform(0, duration_s))
        stages[stage_reached(folder / "home")] += 1
        check_whole(folder / "home", expected)
    row("Fifty kills of an upgrade", ", ".join(f"{count} {stage}" for stage, count in stages.items()), "all whole")


if __name__ == "__main__":
    for benchmark in (upgrade_time, kills):
        if sys.argv[1:] in ([], [benchmark.__name__]):
            with scratch() as folder:
                benchmark(folder)
