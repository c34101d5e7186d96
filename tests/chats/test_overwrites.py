"""Titles that were taken from a message, and what the backups keep of text that was written over."""

import shutil

import pytest

from inglenook.chats.backup import Backups
from inglenook.chats.tree import Chat, Draft, StoredMessage
from inglenook.conversation.parts import FilePart, parts_of
from support.homes import chat_of, copy_released, files_holding


def title(store, chat):
    return store.chat(chat.id).title


def test_a_title_follows_the_first_question_that_is_left_and_comes_back_with_undo(store):
    chat = chat_of(store, "my word is quillwort", "and the weather?")
    first = store.cut(chat.id, 1)
    assert (title(store, chat), store.search("quillwort")) == ("And the weather?", [])
    second = store.cut(chat.id, 2)
    assert title(store, chat) == "New chat"
    store.put_back(second)
    store.put_back(first)
    assert title(store, chat) == "My word is quillwort"


def test_a_chat_that_lost_all_its_messages_is_titled_by_the_next(store):
    chat = chat_of(store, "one")
    store.cut(chat.id, 1)
    store.add(chat.id, StoredMessage("user", parts_of("two")))
    assert title(store, chat) == "Two"


@pytest.mark.parametrize(("given", "left"), [("Tax", "Next"), ("Tax (fork) (fork)", "Next"), ("Tax law", "Tax law")])
def test_only_a_title_that_was_taken_from_the_message_goes_with_it(store, given, left):
    chat = chat_of(store, "tax", "next", title=given)
    store.cut(chat.id, 1)
    assert title(store, chat) == left


def test_a_title_that_was_taken_from_a_file_goes_with_it(store):
    chat = store.create(Chat())
    store.add(chat.id, StoredMessage("user", (FilePart("quillwort.txt", "Text"),)))
    store.cut(chat.id, 1)
    assert title(store, chat) == "New chat"


def test_a_corrected_draft_is_still_in_the_backup(store, open_store, home):
    chat = store.create(Chat("Letter", draft=Draft("Dear Quillwort")))
    store.back_up_if_due()
    store.change(chat.id, draft=Draft("Dear Sir"))
    store.database.close()  # as after a crash, the next run erases it
    (later := open_store()).erase_overwritten()
    later.database.close()
    assert files_holding(home, "Quillwort") == []
    (home / "chats.db").unlink()
    assert open_store().chat(chat.id).draft == Draft("Dear Sir")


def test_a_backup_that_holds_nothing_stale_is_left_as_it_is(released, store):
    store.change(store.titled("Diary").id, draft=Draft("typed"))
    before = [file.read_bytes() for file in sorted(released.glob("backups/*"))]
    store.change(store.titled("Diary").id, draft=Draft())
    store.erase_overwritten()
    assert [file.read_bytes() for file in sorted(released.glob("backups/*"))] == before


@pytest.mark.parametrize("release", ["format-2", "format-3"])
def test_a_draft_in_a_releases_backup_goes_when_it_is_sent_and_deleted(home, release, open_store):
    copy_released(home, release)
    store = open_store()
    chat = next(chat for chat in map(store.chat, (one.id for one in store.summaries())) if chat.draft.text)
    shutil.copy(Backups(home / "chats.db").daily()[0], home / "backups" / "mine.db")
    sent = store.add(chat.id, StoredMessage("user", chat.draft.parts, parent_id=chat.leaf_id), sent_draft=True)
    store.cut(chat.id, sent.id)
    store.erase_removed(store.removed())
    store.database.close()
    assert files_holding(home, "Not sent yet") == files_holding(home, "sketch.png") == ["mine.db"]
    assert [file.name for file in home.rglob("*.db") if chat.draft.images[0].data in file.read_bytes()] == ["mine.db"]
    assert "mine.db" in store.heard[0]
