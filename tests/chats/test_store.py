import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inglenook.chats import json_export
from inglenook.chats.store import ChatStore, NoSuchChat
from inglenook.chats.tree import Chat, Draft, StoredMessage, title_from
from inglenook.conversation.parts import FilePart, ReasoningPart, TextPart, ToolCallPart, ToolResultPart
from support.homes import chat_of, files_holding

PARTS = st.one_of(
    st.builds(TextPart),
    st.builds(ReasoningPart),
    st.builds(FilePart),
    st.builds(ToolCallPart, st.text(), st.dictionaries(st.text(), st.text() | st.integers()), st.text()),
    st.builds(ToolResultPart),
)


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("CREME brul", 0),
        ("猫", 1),
        ("大好き", 1),
        ("c++", 2),
        ('"NOT" (a*b)', 2),
        ("std::vector<int>", 2),
        ("strasse", 3),
        ("ПРИВЕТ", 3),
        ("dog", None),
        ("c#", None),
    ],
)
def test_search_ignores_case_and_accents_and_takes_punctuation_as_text(typed, found):
    store = ChatStore(None, print)
    texts = ["Crème brûlée", "私は猫が大好きです", 'C++ is "not" (a*b) nor std::vector<int>', "Straße, привет"]
    chats = [chat_of(store, text, title="-").id for text in texts]
    assert [hit.chat_id for hit in store.search(typed)] == ([] if found is None else [chats[found]])


@given(st.text(min_size=1).filter(lambda text: any(character.isalnum() and character.isascii() for character in text)))
def test_a_message_is_found_by_its_own_text(text):
    store = ChatStore(None, print)
    chat = chat_of(store, text)
    assert [summary.id for summary in store.matching(text)] == [chat.id]


def test_titles_come_from_the_opening_words():
    assert title_from("Hi! Can you explain how tides work? I never understood.") == "Explain how tides work?"


def test_two_writers_at_once_lose_nothing(home):
    def write(name):
        store = ChatStore(home / "chats.db", print)
        chat_of(store, *map(str, range(30)), title=name)
        store.database.close()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, "abc"))
    assert [summary.messages for summary in ChatStore(home / "chats.db", print).summaries()] == [30, 30, 30]


@settings(max_examples=50)
@given(st.lists(PARTS, max_size=5).map(tuple))
def test_any_parts_come_back_from_the_store_and_from_an_export(parts):
    store = ChatStore(None, print)
    chat = store.create(Chat())
    store.add(chat.id, StoredMessage("assistant", parts))
    (exported,) = json.loads("".join(json_export.as_json([store.whole(chat.id)])))
    assert json_export.from_json(exported).messages[0].parts == parts


def test_a_file_is_stored_once_and_erased_with_the_last_chat_that_uses_it(store, home):
    chats = [store.create(Chat("-")) for _ in range(2)]
    for chat in chats:
        store.add(chat.id, StoredMessage("user", (FilePart(f"{chat.id}.txt", "UPPER CASE"),)))
    store.database.close()
    assert (home / "chats.db").read_bytes().count(b"UPPER CASE") == 1
    store.erase([chats[0].uid])
    assert store.whole(chats[1].id).messages[0].attachments[0].text == "UPPER CASE"
    store.erase([chats[1].uid])
    store.database.close()
    assert files_holding(home, "UPPER CASE") == files_holding(home, "upper") == []


def test_a_chat_that_another_process_erased_refuses_changes(store, open_store):
    chat = chat_of(store, "text")
    open_store().erase([chat.uid])
    assert open_store().create(Chat()).id != chat.id
    with pytest.raises(NoSuchChat):
        store.change(chat.id, draft=Draft("typed"))
    with pytest.raises(NoSuchChat):
        store.add(chat.id, StoredMessage("user"))
