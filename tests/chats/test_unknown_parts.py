"""What a newer Inglenook has put in a message."""

import base64
import hashlib
import json
from dataclasses import replace

import pytest

from inglenook.app.chat.reply import ReplyOptions
from inglenook.base.tasks import Task
from inglenook.chats import blobs
from inglenook.chats.tree import Draft
from inglenook.conversation.parts import ImagePart, SourcesPart, TextPart, UnknownPart
from support.chatting import ended
from support.homes import chat_of, files_holding

SOUND = b"RIFFsounding" * 500
PASSAGE = {"name": "a.txt", "path": "", "text": "Blue.", "page": None, "unit": None}
PASSAGE |= {"line": None, "header": "", "number": 4, "a_newer_field": 0.5}
IMAGE = {"type": "image", "name": "a", "media_type": "image/png", "width": 1, "height": 1}
STORED = [
    {"type": "query", "sql": "SELECT quillwort", "rows": [[1, None, 2.5]]},
    {"type": "audio", "seconds": 3, "blob": hashlib.sha256(SOUND).hexdigest()},
    IMAGE | {"media_type": "image/jxl", "blob": hashlib.sha256(SOUND).hexdigest()},
    IMAGE | {"caption": "A newer field", "blob": hashlib.sha256(SOUND).hexdigest()},
    {"type": "sources", "passages": [PASSAGE], "partly_read": ["a.txt"]},
    {"type": "text", "text": "Listen", "language": "en"},
]
EXPORTED = [
    {name: value for name, value in part.items() if name != "blob"}
    | ({"data": base64.b64encode(SOUND).decode()} if "blob" in part else {})
    for part in STORED
]


@pytest.fixture
def chat(app):
    chat = chat_of(app.store, "Listen")

    def write(db):
        blobs.use(db, chat.id, blobs.put(db, SOUND))
        db.execute("UPDATE messages SET parts = ?", (json.dumps(STORED),))

    app.store.database.write(write)
    return chat


def exported_parts(app, chat_id, message=0):
    (entry,) = json.loads("".join(app.transfers.export([chat_id], "json")))
    return entry["messages"][message]["parts"]


def assert_whole(parts, expected=EXPORTED):
    """Known parts gain the fields that have defaults."""
    assert [{name: part[name] for name in old} for part, old in zip(parts, expected, strict=True)] == expected


def test_they_are_read_and_saved_again_and_are_no_damage(app, chat):
    (message,) = app.chats.whole(chat.id).messages
    assert list(map(type, message.parts)) == [UnknownPart] * 3 + [ImagePart, SourcesPart, TextPart]
    assert (message.text, message.prompt_text, app.heard) == ("Listen", "Listen", [])
    app.store.save(message)
    stored = app.store.database.read(lambda db: db.execute("SELECT parts FROM messages").fetchone()[0])
    assert_whole(json.loads(stored), STORED)


def test_a_fork_keeps_them_when_its_original_is_erased(app, chat, home):
    fork = app.chats.fork(chat.id, 1)
    app.chats.erase([chat.uid])
    assert_whole(exported_parts(app, fork.id))
    app.chats.erase([fork.uid])
    app.close()
    assert files_holding(home, "sounding") == files_holding(home, "quillwort") == []


def test_an_edit_keeps_them_and_no_model_gets_them(app, chat, scripted):
    app.remotes.connect(scripted.address, "", Task())
    (message,) = app.chats.whole(chat.id).messages
    from_editor = replace(message, parts=Draft("Hear").parts)
    ended(app.responder.edit(chat.id, from_editor, "Hear", ReplyOptions(scripted.model)))
    assert_whole(exported_parts(app, chat.id, 1), [*EXPORTED[:3], {"type": "text", "text": "Hear"}])
    assert scripted.seen[-1][0]["messages"][1:] == [{"role": "user", "content": "Hear"}]
    app.responder.add_version(chat.id, message.with_text("Hark"))
    assert_whole(exported_parts(app, chat.id, -1), [*EXPORTED[:-1], {"type": "text", "text": "Hark"}])


def test_undo_brings_them_back(app, chat):
    app.chats.restore_message(app.chats.delete_message(chat.id, 1))
    assert_whole(exported_parts(app, chat.id))


def test_they_come_back_from_a_backup(app, chat, home, start_app):
    app.chats.back_up_if_due()
    app.close()
    (home / "chats.db").unlink()
    assert_whole(exported_parts(start_app(), chat.id))


def test_they_survive_an_export_and_its_import(app, chat, tmp_path):
    app.transfers.export_to(None, "json", tmp_path / "chats.json", Task())
    app.chats.erase([chat.uid])
    summary = app.transfers.import_from(tmp_path / "chats.json", Task()).summary()
    assert "3 parts of messages are of an unknown type" in summary
    assert_whole(exported_parts(app, app.chats.summaries()[0].id))


@pytest.mark.parametrize("form", ["markdown", "html"])
def test_an_export_for_people_says_that_something_is_not_shown(app, chat, form):
    assert "".join(app.transfers.export(None, form)).count("needs a newer Inglenook") == 3
