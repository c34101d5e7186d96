import os
import shutil
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from inglenook.chats import connections, erasure
from inglenook.chats.backup import Backups
from support.homes import chat_of, files_holding
from support.platforms import posix_only

DAY_S = 86400


@pytest.fixture
def backups(home):
    return Backups(home / "chats.db")


@pytest.fixture
def next_day(monkeypatch):
    def advance():
        tomorrow = time.time() + DAY_S
        monkeypatch.setattr(time, "time", lambda: tomorrow)

    return advance


def test_one_backup_is_made_each_day_and_three_are_kept(store, backups, next_day):
    for day in range(5):
        chat_of(store, "text")
        store.back_up_if_due()
        store.back_up_if_due()
        assert len(backups.daily()) == min(day + 1, 3)
        next_day()


def test_processes_at_once_make_one_backup(open_store, backups):
    stores = [open_store() for _ in range(4)]
    chat_of(stores[0], "text")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda store: store.back_up_if_due(), stores))
    assert list(backups.folder.iterdir()) == backups.daily()
    assert len(backups.daily()) == 1
    assert not any(store.heard for store in stores)


def test_smaller_backups_never_push_out_the_last_good_one(store, backups, next_day):
    chat_of(store, *"abcdef")
    store.back_up_if_due()
    (good,) = backups.daily()
    store.database.write(lambda db: db.execute("DELETE FROM messages WHERE id > 1"))
    for _ in range(5):
        next_day()
        store.back_up_if_due()
    assert backups.daily()[3:] == [good]


def test_backups_go_on_beside_a_future_date_and_hand_named_copies(store, backups, next_day):
    chat_of(store, "text")
    store.back_up_if_due()
    ahead = backups.daily()[0].rename(backups.folder / f"chats-{int(time.time()) + 365 * DAY_S}.db")
    by_hand = [backups.folder / name for name in ("chats-before-trip.db", "chats-2024.db", "chats-1700000000 copy.db")]
    for copy in by_hand:
        shutil.copy(ahead, copy)
    for _ in range(4):
        next_day()
        store.back_up_if_due()
        assert backups.daily()[0].name == f"chats-{int(time.time())}.db"
    assert len(backups.daily()) == 3
    assert all(copy.exists() for copy in by_hand)


def test_a_failed_backup_is_told_once(store, backups):
    chat_of(store, "text")
    backups.folder.touch()
    store.back_up_if_due()
    store.back_up_if_due()
    (notice,) = store.heard
    assert "could not be backed up" in notice


def test_erasing_reaches_an_unfinished_backup(store, backups, home):
    chat = chat_of(store, "quillwort")
    store.back_up_if_due()
    shutil.copy(backups.daily()[0], backups.folder / "unfinished")
    shutil.copy(backups.daily()[0], home / ".chats.db.rebuilding")
    store.erase([chat.uid])
    store.database.close()
    assert files_holding(home, "quillwort") == []
    assert store.heard == []


def test_the_user_is_told_of_each_copy_where_erased_text_remains(store, backups, home):
    chat_of(store, "harmless")
    store.back_up_if_due()
    backups.daily()[0].rename(backups.folder / "without the secret.db")
    chat = chat_of(store, "quillwort")
    store.back_up_if_due()
    sound = backups.daily()[0].read_bytes()
    (backups.folder / "mine.db").write_bytes(sound)
    for damaged in (backups.folder / "chats-1700000000.db", home / "chats.db.damaged-20260101-120000-1"):
        damaged.write_bytes(b"\xff" * 100 + sound[100:])
    store.erase([chat.uid])
    store.database.close()
    (notice,) = store.heard
    holding = files_holding(home, "quillwort")
    assert len(holding) == 3
    assert all(name in notice for name in holding)
    assert "without the secret" not in notice


def test_the_user_is_told_when_another_reader_keeps_erased_text_on_disk(store, home, monkeypatch):
    chat = chat_of(store, "quillwort")
    monkeypatch.setattr(erasure, "READER_PATIENCE_S", 0)
    with closing(connections.for_reading(home / "chats.db")) as reader, connections.transaction(reader, "DEFERRED"):
        reader.execute("SELECT * FROM messages").fetchall()
        store.erase([chat.uid])
    assert "chats.db-wal" in store.heard[0]


@posix_only
def test_the_database_and_its_backups_are_private_from_the_start(store, backups, home):
    umask = os.umask(0o022)
    try:
        chat_of(store, "text")
        store.back_up_if_due()
    finally:
        os.umask(umask)
    files = [*home.glob("chats.db*"), *backups.daily()]
    assert [stat.S_IMODE(file.stat().st_mode) for file in files] == [0o600] * 4
