"""Deleting single messages."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inglenook.chats.store import ChatStore
from inglenook.chats.tree import Chat, StoredMessage
from inglenook.conversation.parts import FilePart, parts_of
from support.homes import files_holding


@pytest.fixture
def ids(store):
    """Q1, A1 and Q2, and then two versions of its answer. The second goes on to Q3."""
    chat = store.create(Chat("Chat"))
    ids = {None: None}
    for text, parent in (("Q1", None), ("A1", "Q1"), ("Q2", "A1"), ("old", "Q2"), ("new", "Q2"), ("Q3", "new")):
        role = "user" if text.startswith("Q") else "assistant"
        ids[text] = store.add(chat.id, StoredMessage(role, parts_of(text), parent_id=ids[parent])).id
    return ids


@pytest.mark.parametrize(
    ("deleted", "shown"),
    [("Q1", "Q2 new Q3"), ("A1", "Q1 Q2 new Q3"), ("new", "Q1 A1 Q2 old"), ("Q2", "Q1 A1 Q3"), ("Q3", "Q1 A1 Q2 new")],
)
def test_what_stays_when_a_message_is_deleted(store, ids, deleted, shown):
    store.cut(1, ids[deleted])
    assert [message.text for message in store.whole(1).selected] == shown.split()
    assert store.search(deleted) == []


def test_undo_keeps_what_was_written_since(store, ids):
    cut = store.cut(1, ids["Q1"])
    store.add(1, StoredMessage("assistant", parts_of("A3"), parent_id=ids["Q3"]))
    store.put_back(cut)
    assert [message.text for message in store.whole(1).selected] == ["Q1", "A1", "Q2", "new", "Q3", "A3"]


@settings(max_examples=40)
@given(st.lists(st.integers(0, 99), min_size=1, max_size=12), st.lists(st.integers(0, 99), min_size=1, max_size=3))
def test_deleting_leaves_a_sound_tree_and_undo_gives_the_same_chat(parents, victims):
    store = ChatStore(None, pytest.fail)
    store.create(Chat("Chat"))
    for count, pick in enumerate(parents):
        parts = parts_of(f"text {count}", attachments=[FilePart("a.txt", f"file {pick % 2}")])
        store.add(1, StoredMessage(("user", "assistant")[pick % 2], parts, parent_id=pick % (count + 1) or None))
    before = store.whole(1)
    cuts = [store.cut(1, victim % len(parents) + 1) for victim in victims]
    after = store.whole(1)
    present = {message.id for message in after.messages}
    assert len(present) + sum(len(cut.messages) for cut in cuts) == len(parents)
    assert {message.parent_id for message in after.messages} <= present | {None}
    assert all(message.attachments[0].text.startswith("file") for message in after.messages)
    assert bool(after.selected) == bool(present)
    for cut in reversed(cuts):
        store.put_back(cut)
    assert (store.whole(1), store.removed()) == (before, {})
    store.database.close()


def test_a_deleted_message_and_its_file_leave_no_trace_in_a_home_of_the_first_release(released, store):
    diary = store.whole(store.titled("Diary").id)
    question = diary.messages[0]
    assert [file.text for file in question.attachments] == ["port,height\nZürich,0\nSaint-Malo,13", "marzipanic"]
    store.cut(diary.chat.id, question.id)
    store.erase_removed(store.removed())
    assert store.removed() == {}
    store.database.close()
    assert files_holding(released, "quillwort") + files_holding(released, "marzipanic") + store.heard == []
    assert len(files_holding(released, "Saint-Malo,13")) == 3  # another chat has this file, here and in both backups
