"""Parts as the window gets them from the store."""

import threading

from inglenook.chats import blobs
from inglenook.chats.tree import Chat, StoredMessage
from inglenook.conversation.parts import TextPart, ToolCallPart, UnknownPart, parts_of
from support.pictures import noise, part


def test_only_the_images_on_show_are_read_and_never_by_the_windows_thread(user, monkeypatch):
    store = user.app.store
    chat, hidden, shown = store.create(Chat()), part(noise(1)), part(noise(2))
    for image in (hidden, shown):
        store.add(chat.id, StoredMessage("user", parts_of("Look", attachments=[image])))
    read, get = [], blobs.get

    def watched(db, digest):
        read.append((digest, threading.current_thread() is threading.main_thread()))
        return get(db, digest)

    monkeypatch.setattr(blobs, "get", watched)
    user.session.open(chat.id)
    user.until(lambda: user.views and user.views[0].parts.images.pictures[0].drawn)
    user.session.refresh()
    user.settle()
    assert read == [(shown.digest, False)]


def test_an_unknown_part_is_named_and_the_rest_of_its_message_is_shown(user):
    chat = user.app.store.create(Chat())
    user.app.store.add(chat.id, StoredMessage("assistant", (UnknownPart({"type": "chart"}), TextPart("See above."))))
    user.session.open(chat.id)
    user.until_seen("needs a newer Inglenook")
    assert user.texts == ["See above."]


def test_a_call_that_is_taken_back_leaves_no_view(user):
    user.ask("Hi")
    parts = user.views[-1].parts
    for shown in (ToolCallPart("weather", {}, "a"), TextPart("You are welcome.")):
        parts.show_message(StoredMessage("assistant", (shown,)), is_live=True)
    assert (len(parts.views), user.texts[-1]) == (1, "You are welcome.")
