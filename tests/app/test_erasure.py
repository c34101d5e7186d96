"""Whatever is made from a user's text is erased with it."""

import json
import logging
import sqlite3
import sys
import threading
import time
from contextlib import closing
from dataclasses import replace

import pytest

from inglenook.app.chat.reply import ReplyOptions
from inglenook.app.chat.service import UNDO_S
from inglenook.app.documents import reading
from inglenook.base.errors import UserError, explain
from inglenook.base.logs import start_logging
from inglenook.base.paths import Paths
from inglenook.base.tasks import Task
from inglenook.chats.tree import Chat, Draft, Project, Summary
from inglenook.conversation.options import ChatOptions
from inglenook.conversation.parts import ImagePart
from inglenook.tools.servers import ServerSpec
from support.asking import load, until
from support.chatting import ended, say, send
from support.documents import write_scan, write_texts
from support.homes import chat_of, copy_released
from support.pictures import noise, saved
from support.scripted import write_scripted
from support.tooling import LocalServer, Rounds, switch_on

SHORT = ChatOptions(max_tokens=4)
FORMS = "utf-8", "utf-32-le"
PADDING = " Then some more words, so that the state is worth saving." * 2


def mark(place):
    """A word that no tokenizer, stemmer or title changes. An index may share its start with the word before it."""
    return f"q{len(place)}zq{place}qz"


def holders(home, place):
    """Name the files that have the mark as text, or as the ids of a scripted model's tokens, which are its bytes."""
    tail = mark(place).partition("z")[2]
    forms = tail.encode(), tail.encode("utf-32-le")
    files = (file for file in home.rglob("*") if file.is_file())
    return [file.name for file in files if any(form in file.read_bytes() for form in forms)]


@pytest.fixture(autouse=True)
def usual_sqlite(monkeypatch):
    """Debian builds SQLite to overwrite what it frees. Windows' and macOS's Pythons do not."""
    connect = sqlite3.connect

    def connect_as_elsewhere(*arguments, **options):
        db = connect(*arguments, **options)
        db.execute("PRAGMA secure_delete = OFF")
        return db

    monkeypatch.setattr(sqlite3, "connect", connect_as_elsewhere)


@pytest.fixture
def model(tmp_path):
    return write_scripted(tmp_path / "scripted.gguf", ["Noted", "."])


@pytest.fixture
def logged(home, monkeypatch):
    for owner, name in ((sys, "excepthook"), (threading, "excepthook"), (logging, "raiseExceptions")):
        monkeypatch.setattr(owner, name, getattr(owner, name))
    monkeypatch.setattr(logging.root, "handlers", [])
    start_logging(Paths.under(home))
    yield Paths.under(home).log_file
    logging.root.handlers[0].close()


class Planter:
    """Each of `WAYS` plants marks, and yields. When it is resumed, it deletes them.

    Most leave their chat in place, so that erasing a chat hides no fault of theirs.
    """

    def __init__(self, start_app, inglenook, folder, model, seer, scripted):
        self.app = start_app(threads=1)  # a fixed number, so that reading ahead does not give way to other tests
        self.chats = self.app.chats
        self.inglenook, self.folder, self.model, self.seer, self.scripted = inglenook, folder, model, seer, scripted
        self.app.remotes.connect(scripted.address, "", Task())
        self.places = set()

    def mark(self, place):
        self.places.add(place)
        return mark(place)

    def chat(self, title="Kept", system="Be brief.", **fields):
        return self.chats.create(Chat(title, options=replace(SHORT, system=system), **fields))

    def say(self, chat, text="Go on."):
        return say(self.app, chat, self.model, text + PADDING).message

    def send(self, chat, draft, model=None):
        asking = ReplyOptions(str(model or self.model))
        return ended(self.app.responder.send(chat.id, draft, asking, from_composer=True)).message

    def file(self, place):
        name = f"{self.mark(place + 'name')}.txt"
        return reading.attach(write_texts(self.folder, {name: self.mark(place)}) / name, Task())

    def image(self, place):
        data = saved(noise(len(self.places))) + self.mark(place).encode()
        return (ImagePart(self.mark(place + "name"), "image/png", 96, 64, data),)

    def read_ahead(self, chat, draft, model):
        instance = load(self.app, model)
        self.chats.change(chat.id, draft=draft)
        whole = self.chats.whole(chat.id)
        self.app.draft_reader.read(instance.model.name, whole.chat, whole.selected, Task())
        instance.runner._thread.post((queued := threading.Event()).set)
        until(lambda: queued.is_set() and not self.app.scheduler.busy)

    def a_whole_chat_and_its_fork(self):
        chat = self.chat(self.mark("title"), self.mark("system"))
        self.send(chat, Draft(self.mark("message"), self.file("file")))
        question = self.chats.whole(chat.id).messages[0]
        edited = ended(self.app.responder.edit(chat.id, question, self.mark("edit"), ReplyOptions(str(self.model))))
        fork = self.chats.fork(chat.id, edited.id)
        self.chats.change(chat.id, draft=Draft(self.mark("unsent"), self.file("unsentfile"), self.image("unsentimage")))
        yield
        self.say(chat)
        self.chats.delete(chat.id, fork.id)

    def a_chat_by_the_command(self):
        self.say(chat := self.chat(""), self.mark("command"))
        yield
        self.say(chat)
        self.inglenook("chats", "delete", chat.id)

    def a_first_message_that_is_the_title(self):
        chat = self.chat("")
        answer = self.send(chat, Draft(self.mark("first") + PADDING, self.file("firstfile")))
        yield
        self.say(chat)
        self.chats.delete_message(chat.id, answer.parent_id)

    def a_message_in_a_summary_and_in_a_models_title(self):
        answer = self.say(chat := self.chat(""), "Hello " + self.mark("summarised"))
        self.say(chat)
        whole, store = self.chats.whole(chat.id), self.app.store
        assert store.give_title(whole.chat, self.mark("modeltitle"), whole.messages[0])
        assert store.add_summary(chat.id, whole.selected, Summary(self.mark("summary"), (self.mark("rule"),)))
        yield
        self.chats.delete_message(chat.id, answer.parent_id)

    def a_summary_that_is_edited(self):
        answer = self.say(chat := self.chat())
        assert self.app.store.add_summary(chat.id, self.chats.whole(chat.id).selected, Summary(self.mark("notes")))
        yield
        assert self.app.store.edit_summary(chat.id, answer.id, Summary("Less."))

    def memories(self):
        project = self.chats.projects.save(Project("Garden"))
        deleted, reworded = (self.chats.memories.add(self.mark(place)) for place in ("memory", "wording"))
        self.chats.memories.add(self.mark("ofproject"), project.uid)
        self.say(self.chat(project=project))
        yield
        self.chats.forget(deleted)
        self.chats.reword(reworded, "Less.")
        self.chats.delete_project(project)

    def an_earlier_version(self):
        answer = self.say(chat := self.chat(""), self.mark("version"))
        self.app.responder.add_version(chat.id, self.chats.whole(chat.id).messages[0].with_text("Another"))
        yield
        self.chats.delete_message(chat.id, answer.parent_id)

    def a_message_with_an_image(self):
        answer = self.send(chat := self.chat(), Draft("Look", images=self.image("image")), self.seer)
        yield
        self.send(chat, Draft("Again"), self.seer)
        self.chats.delete_message(chat.id, answer.parent_id)

    def a_draft_that_is_sent_after_the_backup(self):
        draft = Draft(self.mark("sent"), self.file("sentfile"), self.image("sentimage"))
        chat = self.chat(draft=draft)
        yield
        self.chats.delete_message(chat.id, self.send(chat, draft, self.scripted.model).parent_id)

    def a_draft_that_was_read_ahead_and_cleared(self):
        self.say(chat := self.chat())
        self.read_ahead(chat, Draft(self.mark("cleared") + PADDING), self.model)
        yield
        self.say(chat)
        self.read_ahead(chat, Draft(self.mark("cleared") + PADDING), self.model)
        self.chats.change(chat.id, draft=Draft())

    def an_image_that_was_read_ahead_and_taken_off(self):
        self.read_ahead(chat := self.chat(), draft := Draft(images=self.image("takenoff")), self.seer)
        yield
        self.read_ahead(chat, draft, self.seer)
        self.chats.change(chat.id, draft=Draft())

    def a_title_and_a_system_prompt_that_are_replaced(self):
        self.say(chat := self.chat(self.mark("renamed"), self.mark("replaced")))
        yield
        self.say(chat)
        self.chats.change(chat.id, title="Other", options=SHORT)

    def projects(self):
        projects = self.chats.projects
        deleted = projects.save(Project(self.mark("project"), self.mark("instructions")))
        left = projects.save(Project("Left", self.mark("left")))
        edited = projects.save(Project(self.mark("oldname"), self.mark("rewritten")))
        chats = [self.chat(project=project) for project in (deleted, left, edited)]
        for chat in chats:
            self.say(chat)
        yield
        self.say(chats[2])
        projects.save(replace(edited, name="New", instructions="Other."))
        projects.move([chats[1].id], None)
        self.chats.delete_project(left)
        self.say(chats[0])
        self.chats.delete_project(deleted)
        self.fail(projects.move, [chats[0].id], deleted)

    def presets_and_tool_servers(self):
        self.app.settings.set(presets={self.mark("presetname"): ChatOptions(self.mark("preset"))})
        self.app.tools.save(self.mark("server"), ServerSpec(self.mark("program")))
        yield
        self.app.settings.set(presets={})
        self.app.tools.remove(mark("server"))

    def a_reply_with_calls_of_tools(self):
        switch_on(self.app, "desk", LocalServer(self.folder).spec)
        chat = self.chats.create(Chat("Kept", options=ChatOptions(tools=("desk",))))
        calls = [("echo", {"text": self.mark("call")}), ("fail", {"text": self.mark("failure")})]
        self.scripted.script = Rounds(calls, self.mark("reply"))
        reply = say(self.app, chat, self.scripted.model, approve=lambda _: "once")
        self.scripted.say("Noted.", self.mark("reasoning"))
        thought = say(self.app, chat, self.scripted.model)
        self.scripted.say("Noted.")
        self.say(chat)
        yield
        self.chats.delete_message(chat.id, reply.id)
        self.chats.delete_message(chat.id, thought.id)

    def collections(self):
        collections, name = self.app.collections, self.mark("collection")
        texts = {f"{self.mark('indexedname')}.txt": f"Sow {self.mark('indexed')}", "a.txt": self.mark("changed")}
        kept = write_texts(self.folder / "kept", texts | {"b.txt": "Kept."})
        dropped = write_texts(self.folder / self.mark("folder"), {"a.txt": self.mark("infolder")})
        removed = write_texts(self.folder / "removed", {"a.txt": self.mark("incollection")})
        for collection, folder in (("Kept", kept), ("Kept", dropped), (name, removed)):
            collections.add_folder(collection, folder)
            collections.update(collection, Task())
        chat = self.chats.create(Chat("Kept", options=replace(SHORT, system="Cite.", documents=("Kept",))))
        cited = self.say(chat, "What do I sow?")
        yield
        self.chats.delete_message(chat.id, cited.id)
        (kept / f"{mark('indexedname')}.txt").unlink()
        (kept / "a.txt").write_text("Other words.")
        collections.remove_folder("Kept", str(dropped.resolve()))
        collections.update("Kept", Task())
        collections.remove(name, Task())
        self.fail(collections.update, name, Task())

    def an_import(self):
        parts = [{"type": "text", "text": self.mark("imported")}, {"type": "newer", "text": self.mark("unknown")}]
        chat = {"title": self.mark("importedtitle"), "leaf_id": 1}
        entry = {"inglenook": 1, "chat": chat, "messages": [{"role": "user", "id": 1, "parts": parts}]}
        (path := self.folder / "export.json").write_text(json.dumps(entry))
        self.app.transfers.import_from(path, Task())
        yield
        self.chats.delete(self.chats.titled(mark("importedtitle")).id)

    def fail(self, action, *arguments):
        """Every front end hands its errors to `explain`, which logs them."""
        with pytest.raises((UserError, OSError)) as raised:
            action(*arguments)
        explain(raised.value)

    def what_is_never_stored(self):
        chat = self.chats.create(Chat(options=replace(SHORT, system=mark("never"))), temporary=True)
        self.say(chat, mark("never"))
        damaged = write_texts(self.folder, {f"{mark('never')}.png": "No picture"}) / f"{mark('never')}.png"
        self.fail(reading.attach, damaged, Task())
        self.fail(reading.attach, damaged.with_suffix(".gone"), Task())
        self.fail(self.app.transfers.import_from, damaged, Task())
        self.fail(self.app.transfers.export_to, None, "json", damaged / "chats.json", Task())
        self.scripted.status, self.scripted.script = 400, [json.dumps({"error": {"message": mark("never")}}).encode()]
        (refused := send(self.app, self.chat(), self.scripted.model)).ended.wait()
        assert mark("never") in explain(refused.error)
        self.scripted.status = 200
        self.scripted.say("Noted.")
        yield


WAYS = (
    Planter.what_is_never_stored,
    Planter.a_whole_chat_and_its_fork,
    Planter.a_chat_by_the_command,
    Planter.a_first_message_that_is_the_title,
    Planter.a_message_in_a_summary_and_in_a_models_title,
    Planter.a_summary_that_is_edited,
    Planter.an_earlier_version,
    Planter.a_message_with_an_image,
    Planter.a_draft_that_is_sent_after_the_backup,
    Planter.an_image_that_was_read_ahead_and_taken_off,
    Planter.a_title_and_a_system_prompt_that_are_replaced,
    Planter.projects,
    Planter.presets_and_tool_servers,
    Planter.a_reply_with_calls_of_tools,
    Planter.collections,
    Planter.an_import,
    Planter.a_draft_that_was_read_ahead_and_cleared,
)
IN_THE_CHAT_CACHE = "system edit file command first firstfile version replaced instructions left call indexed"


def test_a_memory_that_is_deleted_or_reworded_is_in_no_file(start_app, inglenook, home, tmp_path, model, scripted):
    """Apart from the rest, since it empties the whole chat cache, which would hide their faults."""
    planter = Planter(start_app, inglenook, tmp_path, model, None, scripted)
    next(way := planter.memories())
    planter.app.scheduler.unload()
    planter.app.chats.back_up_if_due()
    planter.app.store.database.close()
    assert all(word in " ".join(holders(home, place)) for place in planter.places for word in ("chats-", ".state"))
    next(way, None)
    planter.app.close()
    assert [holders(home, place) for place in planter.places] == [[]] * 3


def test_a_backup_that_an_older_release_made_keeps_no_stray_copy(start_app, home):
    with closing(sqlite3.connect(copy_released(home, "format-3") / "chats.db")) as db:
        db.execute("PRAGMA secure_delete = ON")
        first, chat_id = db.execute("SELECT min(id), chat_id FROM messages").fetchone()
        parts = json.dumps([{"type": "text", "text": mark("stray") * 30}])
        db.execute("UPDATE messages SET parts = ? WHERE id = ?", (parts, first))
        # The table outgrows its first page, which keeps a copy of what it held.
        rows = [(chat_id + 1000, str(at) * 100) for at in range(100)]
        db.executemany("INSERT INTO messages VALUES (NULL, ?, NULL, ?, 0, 'user', 'done', '', 0, '{}', '[]')", rows)
        db.commit()
        db.execute("PRAGMA secure_delete = OFF")
        (home / "backups").mkdir(exist_ok=True)
        db.execute("VACUUM INTO ?", (str(home / "backups" / "chats-1700000000.db"),))
    app = start_app()
    app.chats.delete(chat_id)
    app.close()
    assert holders(home, "stray") == []


@pytest.mark.parametrize("waits_for_undo", [True, False], ids=["Undo expires", "quit at once"])
def test_text_that_is_deleted_in_any_way_is_in_no_file(
    start_app, inglenook, home, logged, tmp_path, model, seer, scripted, waits_for_undo
):
    planter = Planter(start_app, inglenook, tmp_path, model, seer, scripted)
    app = planter.app
    bystander = planter.chat(mark("bystander"))
    planter.say(bystander, mark("bystander"))
    ways = [way(planter) for way in WAYS]
    for way in ways:
        next(way)
    app.scheduler.unload()
    app.chats.back_up_if_due()
    app.store.database.close()

    found = {place: " ".join(holders(home, place)) for place in planter.places}
    assert all(found.values()), found
    assert all("chats-" in files for files in found.values() if "chats.db" in files), found
    assert all(".state" in found[place] for place in IN_THE_CHAT_CACHE.split()), found
    assert list(home.glob("cache/chats/*.layout"))

    for way in ways:
        next(way, None)
        if waits_for_undo:
            app.chats.erase_deleted(0)
    app.close()

    assert {place: files for place in (*planter.places, "never") if (files := holders(home, place))} == {}
    assert list(home.glob("cache/chats/*.layout")) == []
    assert logged.read_text("utf-8").count("inglenook.base.errors") >= 7
    assert sorted(name.rpartition(".")[2] for name in holders(home, "bystander")) == ["db", "db", "note", "state"]
    assert app.heard == []


def test_what_ocr_has_read_is_erased_with_its_message_or_its_file(app, home, logged, tmp_path, model):
    """The words are only in pixels until OCR has read them. It is apart from the test above, which runs twice."""
    words = "mongoose", "aardvark", "flamingo", "porpoise", "reindeer", "pangolin"

    def holding():
        files = [file.read_bytes() for file in home.rglob("*") if file.is_file()]
        return [word for word in words if any(word[1:].encode(form) in data for data in files for form in FORMS)]

    chat = app.chats.create(Chat("Kept", options=SHORT))
    scans = write_scan(tmp_path / "a.pdf", *words[:2]), write_scan(tmp_path / "a.png", words[2])
    draft = Draft(PADDING).with_attached([part for scan in scans for part in reading.attach(scan, Task())])
    answer = ended(app.responder.send(chat.id, draft, ReplyOptions(str(model)))).message
    kept, removed = (write_texts(tmp_path / name, {"a.txt": "Kept."}) for name in ("kept", "removed"))
    for path, word in zip((kept / "deleted.png", kept / "changed.pdf", removed / "a.pdf"), words[3:], strict=True):
        write_scan(path, word)
    for folder in (kept, removed):
        app.collections.add_folder(folder.name, folder)
        app.collections.update(folder.name, Task())
    app.scheduler.unload()
    app.chats.back_up_if_due()
    assert holding() == list(words)

    app.chats.delete_message(chat.id, answer.parent_id)
    (kept / "deleted.png").unlink()
    write_scan(kept / "changed.pdf", "other")
    app.collections.update("kept", Task())
    app.collections.remove("removed", Task())
    app.close()
    assert holding() == []


def test_a_default_system_prompt_that_is_taken_back_leaves_every_chats_cache(app, home, model):
    """It is apart from the test above, where it would empty the whole cache and hide the faults of the others."""
    app.settings.set(system_prompt=mark("default"))
    for _ in range(2):
        say(app, app.chats.create(Chat(options=SHORT)), model, PADDING * 3)
        app.scheduler.unload()
    say(app, app.chats.create(Chat(options=SHORT)), model, PADDING)
    assert len(holders(home, "default")) == 5
    app.settings.set(system_prompt="")
    app.close()
    assert holders(home, "default") == []


def test_a_chat_is_cached_again_once_it_goes_on_without_the_deleted_message(app, home, model):
    chat = app.chats.create(Chat("Kept", options=SHORT))
    gone = say(app, chat, model, mark("gone")).message
    app.chats.delete_message(chat.id, gone.parent_id)
    app.chats.erase_deleted()
    say(app, chat, model, mark("next") + PADDING)
    app.close()
    assert (holders(home, "gone"), any(name.endswith(".state") for name in holders(home, "next"))) == ([], True)


def test_a_reply_that_was_asked_before_a_message_was_deleted_leaves_none_of_its_tokens(app, home, model):
    chat = app.chats.create(Chat("Kept", options=SHORT))
    gone = say(app, chat, model, mark("gone") + PADDING).message
    app.scheduler.unload()
    is_deleted = threading.Event()
    reply = send(app, chat, model, PADDING, task=Task(lambda _: is_deleted.wait(60)))  # it waits while its model loads
    app.chats.delete_message(chat.id, gone.parent_id)
    app.chats.erase_deleted(0)
    is_deleted.set()
    ended(reply)
    app.close()
    assert holders(home, "gone") == []


@pytest.mark.parametrize("is_other_process", [False, True])
def test_tokens_in_memory_are_not_saved_after_their_message_is_deleted(start_app, home, model, is_other_process):
    window = start_app()
    command = start_app() if is_other_process else window
    chat = command.chats.create(Chat("Kept", options=SHORT))
    gone = say(command, chat, model, mark("gone") + PADDING).message
    window.chats.delete_message(chat.id, gone.parent_id)
    window.close()
    command.close()
    assert holders(home, "gone") == []


@pytest.mark.parametrize("jump_s", [86400, -86400])
def test_undo_lasts_as_long_whatever_the_clock_does(start_app, monkeypatch, jump_s):
    def move(clock, seconds):
        read = getattr(time, clock)
        monkeypatch.setattr(time, clock, lambda: read() + seconds)

    window, other = start_app(), start_app()
    chat, kept = chat_of(window.store, "one"), chat_of(window.store, "two")
    window.chats.delete(chat.id)
    window.chats.delete_message(kept.id, 2)
    window.chats.delete_project(window.chats.projects.save(Project("Garden")))
    for clock, seconds in (("time", 0), ("time", jump_s), ("monotonic", UNDO_S / 2)):
        move(clock, seconds)
        window.chats.erase_deleted()
        other.chats.erase_deleted()
        assert (len(window.store.deleted()), len(window.store.removed())) == (1, 2)
    window.chats.restore(chat.id)
    window.chats.delete(chat.id)  # its Undo starts again
    move("monotonic", UNDO_S / 2)
    other.chats.erase_deleted()
    assert (len(window.store.deleted()), window.store.removed()) == (1, {})
    window.close()
    assert other.store.uids() == [kept.uid]
