import base64
import json
from contextlib import closing

import pytest

from inglenook.base.errors import UserError
from inglenook.base.tasks import Task
from inglenook.chats import blobs, json_export, readable_export
from inglenook.chats.importers.run import import_chats
from inglenook.chats.store import ChatStore
from inglenook.chats.tree import Chat, Draft, StoredMessage
from inglenook.conversation.parts import FilePart, ImagePart, parts_of
from inglenook.markup.contained import contained
from inglenook.markup.html import to_html
from support.homes import files_holding
from support.pictures import noise, part

SENT, DRAFTED = part(noise(1), "a <b> ](x).png"), part(noise(2))


def chat_with(store, sent=SENT, drafted=DRAFTED):
    chat = store.create(Chat("Pictures"))
    store.add(chat.id, StoredMessage("user", parts_of("Look", attachments=[sent])))
    store.change(chat.id, draft=Draft("And", images=(drafted,)))
    return chat


def images_in(store):
    (summary,) = store.summaries()
    whole = store.whole(summary.id)
    return [*whole.messages[0].images, *whole.chat.draft.images]


def test_sent_and_drafted_images_survive_a_restart(store, open_store):
    chat_with(store)
    assert images_in(open_store()) == [SENT, DRAFTED]


def test_images_come_back_from_a_backup(store, open_store, home):
    chat_with(store)
    store.back_up_if_due()
    store.database.close()
    (home / "chats.db").unlink()
    assert images_in(open_store()) == [SENT, DRAFTED]


def test_images_survive_an_export_and_its_import(store, tmp_path):
    exported = "".join(json_export.as_json([store.whole(chat_with(store).id)]))
    (path := tmp_path / "chats.json").write_text(exported, "utf-8")
    other = ChatStore(None, pytest.fail)
    with closing(other.database):
        import_chats(other.database, path, Task())
        assert images_in(other) == [SENT, DRAFTED]


def test_an_imported_image_cannot_claim_to_be_a_page(store):
    chats = json.loads("".join(json_export.as_json([store.whole(chat_with(store).id)])))
    next(one for one in chats[0]["messages"][0]["parts"] if one["type"] == "image")["media_type"] = 'text/html"><'
    assert "text/html" not in "".join(readable_export.as_html([json_export.from_json(chats[0])], to_html))


def test_opening_searching_and_forking_a_chat_read_no_image_until_it_is_used(store, monkeypatch):
    chat = store.create(Chat("Pictures"))
    for image in (SENT, DRAFTED):
        store.add(chat.id, StoredMessage("user", parts_of("Look", attachments=[image])))
    read, get = [], blobs.get
    monkeypatch.setattr(blobs, "get", lambda db, digest: read.append(digest) or get(db, digest))
    whole = store.whole(chat.id)
    assert (whole, len(store.search("look"))) == (store.whole(chat.id), 2)
    assert [message.images for message in whole.messages] == [(SENT,), (DRAFTED,)]
    assert len({SENT, *whole.messages[0].images}) == 1
    store.create(Chat(), whole.selected)
    assert read == []
    assert (whole.selected[0].images[0].data_url, read) == (DRAFTED.data_url, [DRAFTED.digest])


def test_refreshing_a_chat_does_not_read_its_files_again(store, monkeypatch):
    chat = store.create(Chat())
    store.add(chat.id, StoredMessage("user", (FilePart("a.txt", "A long text"),)))
    shown = store.whole(chat.id)
    monkeypatch.setattr(blobs, "get", lambda *_: pytest.fail("it was read again"))
    assert store.whole(chat.id) == shown


def test_undo_brings_back_an_image_that_was_never_loaded(store):
    chat = chat_with(store)
    store.put_back(store.cut(chat.id, 1))
    assert images_in(store)[0].data == SENT.data


@pytest.mark.parametrize("is_temporary", [False, True])
def test_an_edit_outlives_the_erasure_of_its_image(store, is_temporary):
    store = ChatStore(None, pytest.fail) if is_temporary else store
    chat = chat_with(store)
    images = store.whole(chat.id).messages[0].images
    store.erase([chat.uid])
    with pytest.raises(UserError, match="has been deleted"):
        _ = images[0].data
    assert store.chat(store.create(Chat(draft=Draft("Edited", images=images))).id).draft.text == "Edited"


def test_pages_and_markdown_hold_the_image_and_its_name_stays_text(store):
    whole = store.whole(chat_with(store).id)
    page, markdown = (
        "".join(readable_export.as_html([whole], to_html)),
        "".join(readable_export.as_markdown([whole], contained)),
    )
    source = f"data:image/png;base64,{base64.b64encode(SENT.data).decode()}"
    assert f'src="{source}"' in page
    assert "<b>" not in page
    assert f"]({source})" in markdown
    assert " ](x)" not in markdown


def test_images_are_erased_with_the_last_chat_that_has_them(store, home):
    shared, sent, drafted = (ImagePart("a", "image/png", 1, 1, word * 3000) for word in (b"kept", b"sent", b"draft"))
    kept, erased = chat_with(store, shared, shared), chat_with(store, sent, drafted)
    store.add(erased.id, StoredMessage("user", parts_of("Again", attachments=[shared])))
    store.back_up_if_due()
    store.erase([erased.uid])
    assert images_in(store) == [shared, shared]
    store.database.close()
    assert files_holding(home, "sentsent") == files_holding(home, "draftdraft") == []
    assert files_holding(home, "keptkept")
    store.erase([kept.uid])
    store.database.close()
    assert files_holding(home, "keptkept") == []
