"""Reads and backups beside writes. Each holds one of them still, and does the other meanwhile."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from inglenook.chats.backup import Backups
from support.asking import until
from support.homes import chat_of, files_holding


@contextmanager
def held(start):
    """Run `start(pause)` on another thread, and keep it at its call of `pause` for the block."""
    reached, released = threading.Event(), threading.Event()

    def pause(*_):
        reached.set()
        assert released.wait(20), "the other thread was held up"

    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(start, pause)
        assert reached.wait(20)
        try:
            yield
        finally:
            released.set()
        done.result()


def reading(store):
    return held(lambda pause: store.database.read(lambda db: pause(db.execute("SELECT * FROM chats").fetchall())))


def test_a_message_is_sent_and_read_in_the_middle_of_a_backup(store, home, monkeypatch):
    chat_of(store, "before", title="Before")
    make_daily = Backups.make_daily

    def back_up(pause):
        def pausing(self, db):
            scratch = self.folder / "unfinished"
            db.set_progress_handler(lambda: pause() if db.in_transaction and scratch.exists() else None, 50)
            make_daily(self, db)
            db.set_progress_handler(None, 0)

        monkeypatch.setattr(Backups, "make_daily", pausing)
        store.back_up_if_due()

    with held(back_up):
        chat = chat_of(store, "meanwhile")
        assert store.whole(chat.id).messages[0].text == "meanwhile"
        assert Backups(home / "chats.db").daily() == []
    assert (len(Backups(home / "chats.db").daily()), store.heard) == (1, [])


def test_a_long_read_holds_up_no_write_and_no_other_read(store):
    chat_of(store, "before")
    with reading(store):
        chat_of(store, "meanwhile")
        assert len(store.uids()) == 2


def test_a_long_write_holds_up_no_read(store):
    chat = chat_of(store, "before")
    with held(lambda pause: store.database.write(lambda db: pause(db.execute("DELETE FROM chats")))):
        assert store.uids() == [chat.uid]


def test_an_erasure_that_waits_for_a_reader_holds_up_no_write(store, home):
    chat = chat_of(store, "quillwort")
    with ThreadPoolExecutor(1) as pool:
        with reading(store):
            erasing = pool.submit(store.erase, [chat.uid])
            until(lambda: not store.uids())
            chat_of(store, "meanwhile", "and again")
            assert not erasing.done()
        erasing.result()
    assert (files_holding(home, "quillwort"), store.heard) == ([], [])


def test_closing_leaves_one_file(store, home):
    store.whole(chat_of(store, "text").id)
    store.database.close()
    assert [file.name for file in home.glob("chats.db*")] == ["chats.db"]
