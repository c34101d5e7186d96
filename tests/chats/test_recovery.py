import shutil
from contextlib import closing
from pathlib import Path

import pytest

from inglenook.chats import connections, migrations, stored_parts
from inglenook.chats.store import ChatStore, NoSuchChat
from inglenook.chats.tree import Chat, Draft, StoredMessage
from inglenook.conversation.parts import FilePart, parts_of
from support.homes import as_released, chat_of, released_export
from support.platforms import posix_only


def spoil_page(path, holding):
    data = path.read_bytes()
    with path.open("r+b") as file:
        file.seek(data.index(holding) // 4096 * 4096)
        file.write(b"\xff" * 4096)
    return path.read_bytes()


def long_chat(store):
    chat = chat_of(store, *(f"message {number} " * 200 for number in range(20)), title="Kept")
    store.back_up_if_due()
    store.database.close()
    return chat


def texts(store, chat):
    return [message.text for message in store.whole(chat.id).selected]


def start_afresh(path):
    """What version 0.1.0 did on finding no database."""
    path.write_bytes(b"")
    with closing(connections.for_writing(path)) as db:
        migrations.migrate(db, up_to=1)


@pytest.mark.parametrize("holding", [b"SQLite format 3", b'"text":"message 6 '], ids=["header", "page"])
def test_a_damaged_database_is_set_aside_and_what_was_recovered_is_told(store, home, holding):
    chat = long_chat(store)
    damaged = spoil_page(home / "chats.db", holding)
    assert len(texts(store, chat)) == 20
    assert "1 chat was recovered. 20 messages were recovered." in store.heard[0]
    assert [file.read_bytes() for file in home.glob("chats.db.damaged-*-1")] == [damaged]


@pytest.mark.parametrize(
    ("sound", "garbled"),
    [
        (b'"text":"message 6 ', b'"text"."message 6 '),
        (b'{"system"', b'{.system"'),
        (b"title TEXT", b"titly TEXT"),
        (b"title TEXT", b"titl\xff TEXT"),
        (b"CREATE TABLE blobs", b"CREATE \xffABLE blobs"),
    ],
)
def test_one_changed_byte_is_repaired(store, home, sound, garbled):
    chat = long_chat(store)
    (home / "chats.db").write_bytes((home / "chats.db").read_bytes().replace(sound, garbled))
    assert len(texts(store, chat)) == 20
    assert store.chat(chat.id).title == "Kept"
    assert "was damaged" in store.heard[0]


def test_an_infinite_speed_is_not_taken_for_damage(store):
    chat = store.create(Chat())
    store.add(chat.id, StoredMessage("assistant", stats={"decode_tps": float("inf"), "ttft_s": 0.5}))
    assert store.whole(chat.id).messages[0].stats == {"ttft_s": 0.5}
    assert store.heard == []


@pytest.mark.parametrize("lose", [Path.unlink, lambda path: path.write_bytes(b""), start_afresh])
def test_an_empty_or_deleted_database_is_restored_with_a_notice(released, open_store, lose):
    lose(released / "chats.db")
    store = open_store()
    assert as_released(store)[0] == released_export()[0]
    assert [hit.title for hit in store.search("quillwort")] == ["Diary"]
    (notice,) = store.heard
    assert "restored. 2 chats were recovered. 6 messages" in notice


def test_erasing_the_last_chat_restores_nothing(store, open_store):
    store.erase([long_chat(store).uid])
    later = open_store()
    assert later.summaries() == later.heard == []


@posix_only
def test_deleting_the_database_under_the_window_loses_nothing(store, open_store, home):
    chat = chat_of(store, "never backed up")
    connections.remove(home / "chats.db")
    store.change(chat.id, title="Still here")
    assert texts(open_store(), chat) == ["never backed up"]
    assert "restored" in store.heard[0]


@pytest.mark.parametrize("can_rename", [True, False], ids=["renamed", "held open as on Windows"])
def test_the_window_follows_a_repair_by_a_command(open_store, home, monkeypatch, can_rename):
    def refuse(*_):
        raise PermissionError

    window = open_store()
    chat = long_chat(window)
    spoil_page(home / "chats.db", b'"text":"message 6 ')
    before = chat_of(window, "before the repair")
    if not can_rename:
        monkeypatch.setattr(Path, "rename", refuse)
    command = open_store()
    assert len(texts(command, chat)) == 20
    assert "damaged" in command.heard[0]
    after = chat_of(window, "after the repair")
    window.database.close()
    command.database.close()
    later = open_store()
    assert texts(later, before) + texts(later, after) == ["before the repair", "after the repair"]
    assert window.heard == later.heard == []


def test_no_id_is_given_to_another_chat_after_a_restore(store, open_store, home):
    long_chat(store)
    lost = chat_of(store, "newer than the backup")
    lost_message = store.whole(lost.id).messages[0]
    store.database.close()
    (home / "chats.db").unlink()
    new = chat_of(open_store(), "another")
    with pytest.raises(NoSuchChat):
        store.change(lost.id, draft=Draft("typed in the window"))
    store.save(lost_message.with_text("a late reply"))
    assert texts(store, new) == ["another"]


def test_backups_that_gave_one_id_to_different_chats_are_both_restored(released, store, tmp_path):
    other = ChatStore(tmp_path / "chats.db", print)
    chat_of(other, "one", "two", title="Same ids")
    other.database.close()
    shutil.copy(tmp_path / "chats.db", released / "backups/chats-1600000000.db")
    (released / "chats.db").unlink()
    assert texts(store, store.titled("Same ids")) == ["one", "two"]
    assert released_export()[0] in as_released(store)


def test_a_message_outlives_the_loss_of_its_file(store, home):
    chat = store.create(Chat())
    store.add(chat.id, StoredMessage("user", parts_of("Read this", "", [FilePart("a.txt", "UPPER CASE")])))
    store.database.run(lambda db: db.execute("DELETE FROM search"))
    store.database.close()
    spoil_page(home / "chats.db", b"UPPER CASE")
    (message,) = store.whole(chat.id).messages
    assert message.parts == parts_of("Read this", "", [FilePart("a.txt", stored_parts.LOST_FILE)])
