import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from inglenook.base.errors import Cancelled, UserError
from inglenook.base.tasks import Task
from inglenook.chats import migrations
from inglenook.chats.importers.run import import_chats
from inglenook.chats.tree import Chat
from inglenook.conversation.options import ChatOptions, Sampling
from inglenook.conversation.parts import FilePart, ReasoningPart, TextPart
from support.asking import until
from support.homes import RELEASED, as_released, files_holding, released_export

KILLED_IN_STAGE = """
import os, sys
from pathlib import Path
from inglenook.base.tasks import Task
from inglenook.chats.store import ChatStore
ChatStore(Path(sys.argv[1]), print).open(Task(lambda progress: progress.stage.startswith(sys.argv[2]) and os._exit(9)))
"""


def ask(path, query):
    with closing(sqlite3.connect(path)) as db, db:
        return next(iter(db.execute(query).fetchone() or ()), None)


def test_a_home_of_the_first_release_opens_whole(released, hub, app):
    assert as_released(app.store) == released_export()
    question, answer, _ = app.store.whole(1).selected
    assert [type(part) for part in (*question.parts, *answer.parts)] == [FilePart, TextPart, ReasoningPart, TextPart]
    assert [hit.title for hit in app.store.search("marzipan")] == ["Diary"]
    poet = ChatOptions("Answer in rhyme.", Sampling(temperature=1.2, seed=7), max_tokens=200, stop=("END",))
    assert app.settings.current.presets == {"Poet": poet}
    assert app.settings.of_model("m").context == 2048
    assert app.heard == []


def test_a_download_that_the_first_release_began_is_finished(released, hub, app):
    name = "maker/model:Q8_0"
    whole = (RELEASED / "model.gguf").read_bytes()
    hub.add("maker/model", {"model-Q8_0.gguf": whole})
    app.downloads.start()
    assert app.downloads.items[name].state == "paused"
    app.downloads.add(name)
    until(lambda: app.downloads.items[name].state in ("done", "failed"))
    assert (released / "models/maker/model/model-Q8_0.gguf").read_bytes() == whole
    assert hub.file_requests()[-1].headers["range"].startswith(f"bytes={len(whole) // 2}-")


def test_an_export_of_the_first_release_imports_whole(store):
    import_chats(store.database, RELEASED / "export.json", Task())
    assert as_released(store) == released_export()


def test_an_upgrade_makes_a_copy_first_and_shows_progress(released, store):
    progress = []
    store.open(Task(progress.append))
    assert [(step.stage.split()[0], step.fraction) for step in progress] == [("Copying", 1), ("Upgrading", 1)]
    copy = released / "backups/before-format-4.db"
    assert ask(copy, "PRAGMA user_version") == 1
    assert ask(copy, "SELECT count(content) FROM messages") == 7


def test_an_upgrade_does_not_free_the_id_of_an_erased_chat(released, store):
    store.open(Task())
    assert store.create(Chat()).id == 5
    assert ask(released / "chats.db", "SELECT seq FROM sqlite_sequence WHERE name = 'messages'") == 8


@pytest.mark.parametrize("stage", ["Copying", "Upgrading"])
def test_a_killed_upgrade_loses_nothing(released, store, stage):
    assert subprocess.run([sys.executable, "-c", KILLED_IN_STAGE, released / "chats.db", stage]).returncode == 9
    assert ask(released / "chats.db", "PRAGMA user_version") == 1
    assert as_released(store) == released_export()
    assert store.heard == []
    assert not list(released.glob("backups/unfinished*"))


def test_a_cancelled_upgrade_is_done_the_next_time(released, store):
    task = Task(lambda _: task.cancel())
    with pytest.raises(Cancelled):
        store.open(task)
    assert as_released(store) == released_export()


def test_erasing_a_chat_reaches_the_older_backups_and_keeps_them(released, store):
    store.erase([store.titled("Diary").uid])
    store.database.close()
    assert files_holding(released, "quillwort") == files_holding(released, "marzipanic") == []
    copies = list(released.glob("backups/*"))
    assert [ask(copy, "PRAGMA user_version") for copy in copies] == [migrations.CURRENT] * 2
    assert files_holding(released, "Saint-Malo,13") == sorted(["chats.db", *(copy.name for copy in copies)])
    assert store.heard == []


def test_recovery_reads_the_rows_of_an_older_format(released, store):
    data = bytearray((released / "chats.db").read_bytes())
    start = data.index(b"It is Saint") // 4096 * 4096
    data[start : start + 4096] = b"\xff" * 4096
    (released / "chats.db").write_bytes(data)
    tides, unsent, _ = released_export()
    assert as_released(store)[:2] == [tides, unsent]
    assert "3 chats were recovered. 6 messages were recovered." in store.heard[0]


def test_a_garbled_attachment_does_not_stop_the_upgrade(released, store):
    ask(released / "chats.db", """UPDATE messages SET attachments = '[{"name": "cut' WHERE id = 1""")
    question = store.whole(1).messages[0]
    assert question.text == "Which port has the highest tide?"
    assert question.attachments[0].text == '[{"name": "cut'


def test_a_newer_database_is_refused_untouched(store, home):
    ask(home / "chats.db", "PRAGMA user_version = 99")
    before = (home / "chats.db").read_bytes()
    with pytest.raises(UserError, match="newer Inglenook"):
        store.summaries()
    assert (home / "chats.db").read_bytes() == before
