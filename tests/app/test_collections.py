import json
import os
import re
import shutil
import sqlite3
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest

from inglenook.app.documents import collections, reading, watcher
from inglenook.app.documents.attached import AttachmentSearch
from inglenook.base.errors import Cancelled, UserError
from inglenook.base.tasks import Task
from inglenook.chats.tree import Chat
from inglenook.conversation.parts import FilePart
from inglenook.documents import extract
from inglenook.documents.index.ranking import Query
from inglenook.engine.embedder import Embedder
from support import real
from support.chatting import BRIEF, Hold, ended, send
from support.documents import SAMPLES, filler, write_locked_pdf, write_pdf, write_texts
from support.threads import stages_and_task, start_thread

NOTES = {
    "car.txt": "The automobile needs new brakes before winter.",
    "cake.md": "Whisk the eggs with sugar, and bake for forty minutes.",
    "deep/rent.txt": "The tenant pays on the first of each month.",
}
FOREIGN = {
    "ru-rent.txt": "Арендатор платит за квартиру первого числа каждого месяца.",
    "ru-car.txt": "Автомобилю нужны новые тормоза до начала зимы.",
    "ru-cake.txt": "Взбейте яйца с сахаром и выпекайте сорок минут.",
    "zh-rent.txt": "租客每月一日支付房租。",
    "zh-car.txt": "汽车在冬天之前需要更换刹车。",
    "zh-cake.txt": "把鸡蛋和糖打匀，烤四十分钟。",
}


@pytest.fixture
def folder(tmp_path):
    return write_texts(tmp_path / "Zoë's 笔记", NOTES)


@pytest.fixture
def embedder(app):
    return app.library.add_file(real.real_model(real.EMBEDDING))


@pytest.fixture
def embedded(monkeypatch):
    """The number of texts in each batch."""
    sizes, compute = [], Embedder.compute
    monkeypatch.setattr(Embedder, "compute", lambda self, texts: sizes.append(len(texts)) or compute(self, texts))
    return sizes


def indexed(app, folder):
    app.collections.add_folder("notes", folder)
    app.collections.update("notes", Task())


def found(app, query):
    return [hit.passage.name for hit in app.collections.search("notes", [(query, 1)], 10, Task()).hits]


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_words_work_alone_and_meaning_joins_them_when_a_model_arrives(app, folder):
    indexed(app, folder)
    assert (found(app, "brake"), found(app, "vehicle repair")) == (["car.txt"], [])
    app.library.add_file(real.real_model(real.RERANKER))
    model = app.library.add_file(real.real_model(real.EMBEDDING))
    app.collections.update("notes", Task())
    assert app.collections.named("notes").embedding_model == model.name
    assert found(app, "vehicle repair")[0] == "car.txt"
    app.library.remove(model)
    result = app.collections.search("notes", [("brake", 1)], 10, Task())
    assert [hit.passage.name for hit in result.hits] == ["car.txt"]
    assert "words alone" in result.notice


def test_an_english_model_leaves_russian_and_chinese_to_the_words(app, embedder, folder):
    indexed(app, write_texts(folder, FOREIGN))
    queries = {"когда платить за квартиру": "ru-rent.txt", "тормоза автомобиля": "ru-car.txt"}
    queries |= {"什么时候付房租": "zh-rent.txt", "蛋糕要烤多少分钟": "zh-cake.txt"}
    with_model = [found(app, query) for query in queries]
    assert [names[0] for names in with_model] == list(queries.values())
    app.collections.set_embedding_model("notes", "")
    assert [found(app, query) for query in queries] == with_model


def test_files_are_followed_as_they_change_move_and_vanish(app, embedder, embedded, folder):
    app.indexer.start()
    app.collections.add_folder("notes", folder)

    def settled(files):
        state = app.indexer.states["notes"]
        return state.contents and (state.contents.files, state.contents.unembedded) == (files, 0) and sum(embedded)

    until(lambda: settled(3))
    assert sum(embedded) == 3
    (folder / "deep" / "rent.txt").rename(folder / "lease.txt")
    (folder / "cake.md").unlink()
    until(lambda: settled(2))
    assert sum(embedded) == 3  # the moved file kept its vector
    (folder / "car.txt").write_text("The bicycle has a puncture.")
    until(lambda: sum(embedded) == 4 and settled(2))
    app.collections.set_embedding_model("notes", "")
    assert [found(app, word) for word in ("tenant", "eggs", "brakes", "puncture")] == [
        ["lease.txt"],
        [],
        [],
        ["car.txt"],
    ]


@pytest.mark.parametrize("leaves_mount_point", [False, True])
def test_an_unplugged_folder_is_named_and_keeps_its_index(app, embedder, embedded, folder, leaves_mount_point):
    indexed(app, folder)
    away = folder.rename(folder.with_name("away"))
    if leaves_mount_point:
        folder.mkdir()
    for _ in range(2):
        app.collections.update("notes", Task())
    contents = app.collections.contents("notes")
    assert (contents.files, contents.unembedded) == (3, 0)
    assert "Plug its disk in" in contents.skipped[0].reason
    if leaves_mount_point:
        folder.rmdir()
    result = app.collections.search("notes", [("brakes", 1)], 1, Task())
    assert result.hits[0].passage.name == "car.txt"
    assert f"{folder} cannot be reached" in result.notice
    away.rename(folder)
    embedded.clear()
    app.collections.update("notes", Task())
    assert (app.collections.contents("notes").skipped, app.collections.notice("notes"), embedded) == ((), "", [])


def test_a_folder_that_was_emptied_or_taken_out_while_unplugged_is_forgotten(app, folder, tmp_path):
    indexed(app, folder)
    indexed(app, other := write_texts(tmp_path / "stick", {"ring.txt": "The ring is in the drawer."}))
    shutil.rmtree(other)
    shutil.rmtree(folder / "deep")
    for file in folder.iterdir():
        file.unlink()
    app.collections.update("notes", Task())
    assert (found(app, "brakes"), found(app, "drawer")) == ([], ["stick/ring.txt"])
    app.collections.remove_folder("notes", str(other))
    app.collections.update("notes", Task())
    assert (found(app, "drawer"), app.collections.notice("notes")) == ([], "")


def test_a_disk_that_is_mounted_within_a_folder_keeps_its_files_too(app, folder, monkeypatch):
    stat = Path.stat

    def on_another_disk(path, **options):
        status = stat(path, **options)
        is_mounted = path.name == "deep" and any(path.iterdir())
        return os.stat_result((*status[:2], status.st_dev + 1, *status[3:])) if is_mounted else status

    monkeypatch.setattr(Path, "stat", on_another_disk)
    indexed(app, folder)
    (folder / "deep" / "rent.txt").unlink()
    app.collections.update("notes", Task())
    assert found(app, "tenant") == ["deep/rent.txt"]
    assert "deep cannot be reached" in app.collections.notice("notes")


@pytest.mark.parametrize("with_vectors", [False, True])
def test_a_file_is_found_by_the_names_of_its_folders(app, tmp_path, with_vectors):
    if with_vectors:
        app.library.add_file(real.real_model(real.EMBEDDING))
    fees = {"Alder Works": 410, "Birch Mill": 520, "Cedar Yard": 630, "St. Elm": 520}
    texts = {f"{name}/contract.txt": f"The monthly fee is {fee} euros." for name, fee in fees.items()}
    indexed(app, write_texts(tmp_path / "clients", texts))
    for name in fees:
        for question in (f"What does {name} pay?", f"What is the monthly fee of {name}?"):
            assert found(app, question)[0] == f"{name}/contract.txt"


@pytest.mark.parametrize("is_unplugged", [False, True])
def test_an_index_of_the_first_version_keeps_its_vectors_and_reads_its_files_again(
    app, folder, embedder, embedded, monkeypatch, is_unplugged
):
    indexed(app, folder)
    (path,) = app.collections.cache_folder.rglob("*.db")
    with closing(sqlite3.connect(path)) as db:
        db.executescript("""
            ALTER TABLE files DROP last_page; ALTER TABLE files DROP characters;
            ALTER TABLE passages DROP line; ALTER TABLE passages DROP header;
            DELETE FROM facts WHERE name IN ('is_read', 'volumes');
            UPDATE facts SET value = '1' || substr(value, 2) WHERE name = 'version';""")
    if is_unplugged:
        folder.rename(folder.with_name("away"))
    embedded.clear()
    read, index_file = [], reading._index_file
    monkeypatch.setattr(reading, "_index_file", lambda *given: read.append(given[2]) or index_file(*given))
    app.collections.update("notes", Task())
    assert (embedded, set(NOTES) <= set(read)) == ([], not is_unplugged)
    assert {file.name: file.characters for file in app.collections.files("notes", Task())} == {
        name: len(text) for name, text in NOTES.items()
    }
    assert found(app, "vehicle repair")[0] == "car.txt"


def test_a_second_folder_renames_the_first_ones_files_without_reading_them(app, folder, tmp_path, monkeypatch):
    indexed(app, folder)
    (empty := tmp_path / "more").mkdir()
    monkeypatch.setattr(reading, "_index_file", pytest.fail)
    indexed(app, empty)
    assert found(app, "笔记 tenant")[0] == f"{folder.name}/deep/rent.txt"
    app.collections.remove_folder("notes", str(empty))
    app.collections.update("notes", Task())
    assert (found(app, "tenant"), found(app, "笔记")) == (["deep/rent.txt"], [])


@pytest.fixture
def followed(app, folder, monkeypatch):
    """Make a change, and wait until the index has that many files."""
    monkeypatch.setattr(watcher, "_LOOK_EVERY_S", 0.1)
    monkeypatch.setattr(watcher, "_QUIET_MS", 20)
    app.indexer.start()
    app.collections.add_folder("notes", folder)

    def until_files(count):
        until(lambda: app.collections.contents("notes").files == count)
        time.sleep(0.5)  # so that no scan that is under way finds the next change

    until_files(3)
    return until_files


@pytest.mark.parametrize("pause_s", [0, 0.5])
def test_a_folder_that_is_deleted_and_made_again_is_still_followed(folder, followed, pause_s):
    shutil.rmtree(folder)
    time.sleep(pause_s)
    write_texts(folder, {"one.txt": "One."})
    followed(1)
    write_texts(folder, {"two.txt": "Two."})
    followed(2)


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such a name")
def test_a_name_that_is_not_utf8_is_indexed_and_the_folder_is_still_followed(app, folder, followed):
    write_texts(folder, {os.fsdecode(b"caf\xe9/men\xfa.txt"): "Soup."})
    followed(4)
    write_texts(folder, {"five.txt": "Five."})
    followed(5)
    (hit,) = app.collections.search("notes", [("soup", 1)], 10, Task()).hits
    assert hit.passage.name == "caf\ufffd/men\ufffd.txt"


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such a name")
def test_a_collections_own_folder_must_have_a_name_that_can_be_stored(app, tmp_path):
    with pytest.raises(UserError, match="Rename it"):
        indexed(app, write_texts(tmp_path / os.fsdecode(b"caf\xe9"), NOTES))


def test_a_question_has_new_files_read_while_another_chat_is_answered(app, folder, tiny):
    reply = send(app, app.chats.create(Chat(options=BRIEF)), tiny, listener=(hold := Hold()))
    assert hold.reached.wait(60)
    app.indexer.start()
    app.collections.add_folder("notes", folder)
    for word, name in (("brakes", "car.txt"), ("puncture", "bike.txt")):
        until(lambda: app.indexer.states["notes"].progress)  # it has the index, and waits for the reply
        result = app.collections.search("notes", [(word, 1)], 10, Task())
        assert [hit.passage.name for hit in result.hits] == [name]
        assert not result.notice or name == "bike.txt"  # the watcher may tell of that file only after it has been read
        until(lambda: not app.indexer.states["notes"].progress)
        write_texts(folder, {"bike.txt": "The bicycle has a puncture."})
    hold.release()
    ended(reply)


def test_a_question_waits_only_so_long_for_a_large_folder_and_is_told(app, folder, monkeypatch):
    monkeypatch.setattr(collections, "PATIENCE_S", 0)
    app.collections.add_folder("notes", folder)
    notices = [app.collections.search("notes", [("the", 1)], 10, Task()).notice for _ in NOTES]
    assert ["not wholly indexed" in notice for notice in notices] == [True, True, False]


def test_a_search_of_attachments_does_not_wait_for_another_that_waits_for_the_embedder():
    waiting, released = threading.Event(), threading.Event()

    class Slow:
        def query(self, texts, model, task):
            return Query(texts)

        def best_at_hand(self):
            if not waiting.is_set():
                waiting.set()
                assert released.wait(60)

    attached = AttachmentSearch(Slow())
    car, cake = ([FilePart(name, NOTES[name])] for name in ("car.txt", "cake.md"))
    first = start_thread(attached.search, car, [("brakes", 1)], 1, Task())
    assert waiting.wait(60)
    (stopped := Task()).cancel()
    assert isinstance(start_thread(attached.search, cake, [("eggs", 1)], 1, stopped).exception(30), Cancelled)
    assert start_thread(attached.search, cake, [("eggs", 1)], 1, Task()).result(30)[0].passage.name == "cake.md"
    released.set()
    assert first.result(60)[0].passage.name == "car.txt"


def test_what_cannot_be_read_is_skipped_with_its_reason_and_the_rest_is_indexed(app, folder):
    (folder / "cut.pdf").write_bytes(write_pdf(folder / "whole.pdf", "The lamp is lit.").read_bytes()[:90])
    write_locked_pdf(folder / "locked.pdf")
    (folder / "film.mp4").touch()
    (folder / "blank.html").write_text("<div>" * 5000)
    (folder / "photo.JPG").write_bytes(b"\xff\xd8\xff")
    write_texts(folder, {".git/config": "secret", "latin.txt": ""})
    (folder / "latin.txt").write_text("Crème brûlée, thé à la menthe", "cp1252")
    shutil.copy(SAMPLES / "prices-cp1252.csv", folder)
    with (folder / "huge.txt").open("wb") as file:
        file.truncate(extract.MAX_FILE_BYTES + 1)
    reasons = {"cut.pdf": "damaged", "locked.pdf": "password", "film.mp4": "video", "blank.html": "no text"}
    reasons |= {"photo.JPG": "damaged", ".git": "hidden", "huge.txt": "the limit", "prices-cp1252.csv": "Tea,£3"}
    if os.name == "posix":
        (folder / "deep" / "up").symlink_to(folder)
        (folder / "self").symlink_to(folder / "self")
        os.mkfifo(folder / "pipe")
        reasons |= {"up": "indexed already", "self": "leads nowhere", "pipe": "not an ordinary file"}
    indexed(app, folder)
    contents = app.collections.contents("notes")
    skipped = {os.path.basename(remark.path): remark.reason for remark in contents.skipped}  # noqa: PTH119
    assert skipped.keys() == reasons.keys()
    assert all(reasons[name] in reason for name, reason in skipped.items()), skipped
    assert (contents.files, found(app, "lamp"), found(app, "secret")) == (5, ["whole.pdf"], [])
    assert ["not Unicode" in remark.reason for remark in contents.partly_read] == [True]


def test_a_file_that_another_program_holds_is_tried_again_and_one_that_hangs_is_not(app, folder, monkeypatch):
    read_in, tried = reading.read_in, []

    def troubled(child, task, read, path):
        tried.append(path.name)
        if path.name == "car.txt" and tried.count("car.txt") == 1:
            raise PermissionError(13, "Permission denied")
        if path.name == "cake.md":
            with reading.Child(0.05) as impatient:
                return read_in(impatient, task, read, path)
        return read_in(child, task, read, path)

    monkeypatch.setattr(reading, "read_in", troubled)
    indexed(app, folder)
    reasons = [remark.reason for remark in app.collections.contents("notes").skipped]
    assert ["no answer within" in reasons[0], "Permission denied" in reasons[1]] == [True, True]
    app.collections.update("notes", Task())
    assert (tried[3:], found(app, "brakes")) == (["car.txt"], ["car.txt"])


def test_indexing_waits_while_a_chat_is_answered(app, embedder, embedded, folder, tiny):
    app.collections.add_folder("notes", folder)
    reply = send(app, app.chats.create(Chat(options=BRIEF)), tiny, listener=(hold := Hold()))
    assert hold.reached.wait(60)
    stages, task = stages_and_task()
    indexing = start_thread(app.collections.update, "notes", task)
    until(lambda: "Reading files" in stages)
    with pytest.raises(TimeoutError):
        indexing.result(0.5)
    task.cancel()
    assert isinstance(indexing.exception(60), Cancelled)
    hold.release()
    ended(reply)
    assert (stages.count("Reading files"), app.collections.contents("notes").files, embedded) == (1, 0, [])


def test_the_commands_resume_after_a_kill_and_rebuild_a_lost_index(inglenook, app, home, folder):
    write_texts(folder, {f"{number}.txt": filler(number, 2) for number in range(300)})
    model = real.real_model(real.EMBEDDING)
    with inglenook.start("documents", "add", "notes", folder, "--embedding-model", model) as process:

        def is_halfway():
            app.settings.refresh()
            contents = app.collections.all and app.collections.contents("notes")
            return contents and contents.files == 303 and 0 < contents.unembedded < 303

        until(lambda: process.poll() is not None or is_halfway())
        process.kill()
    assert inglenook.json("documents", "list")[0]["unembedded"] < 303
    entry = inglenook.json("documents", "update", "notes")
    assert [entry[key] for key in ("name", "files", "passages", "skipped", "unembedded")] == ["notes", 303, 303, [], 0]
    lines = inglenook("documents", "search", "notes", "-", "--limit", 1, stdin="\ufeffvehicle\r\n\r\neggs".encode())
    hits = [json.loads(line) for line in lines.splitlines()]
    assert [[hit["text"] for hit in line] for line in hits] == [[NOTES["car.txt"]], [], [NOTES["cake.md"]]]
    assert hits[0][0].keys() == {"path", "page", "text", "score"}

    (database,) = (home / "cache" / "documents").glob("*.db")
    for lose in (lambda: database.write_bytes(b"garbage" * 999), lambda: shutil.rmtree(database.parent)):
        lose()
        assert inglenook.json("documents", "search", "notes", "eggs")[0]["path"] == str(folder.resolve() / "cake.md")
        assert "not wholly indexed" in inglenook.stderr
    inglenook("documents", "remove", "notes")
    assert not list(database.parent.glob("*.db*"))
    assert "no collection called" in inglenook("documents", "update", "notes", fails=True)


def index_file(home):
    (database,) = (home / "cache" / "documents").glob("*.db")
    return database


@pytest.mark.parametrize("garbled", [b"\xffenant", b"Xenant"], ids=["not UTF-8", "another letter"])
def test_a_damaged_passage_is_read_afresh_at_the_search_that_finds_it(app, home, folder, caplog, garbled):
    indexed(app, folder)
    database = index_file(home)
    database.write_bytes(database.read_bytes().replace(b"The tenant", b"The " + garbled))
    result = app.collections.search("notes", [("pays", 1)], 10, Task())
    assert ([hit.passage.text for hit in result.hits], result.notice) == ([NOTES["deep/rent.txt"]], "")
    assert "first of each month" not in caplog.text


def test_the_indexer_fills_an_index_that_proved_damaged(app, home, folder, monkeypatch):
    """The indexer must be at rest: it would take the file for a new index in the moment when that is empty."""
    indexed(app, folder)
    passes, update = [], app.indexer._update
    monkeypatch.setattr(app.indexer, "_update", lambda name, embeds: passes.append(update(name, embeds=embeds)))
    app.indexer.start()
    until(lambda: len(passes) >= 2)
    with app.collections._writing("notes", Task()):
        index_file(home).write_bytes(b"garbage" * 999)
        assert app.collections.contents("notes").files == 0
    until(lambda: app.collections.contents("notes").files == 3)


def test_extract_prints_what_a_model_would_see(inglenook, tmp_path):
    two_pages = inglenook.json("extract", write_pdf(tmp_path / "a.pdf", "One.", "Two."))
    assert two_pages == {"text": "[Page 1]\nOne.\n\n[Page 2]\nTwo.", "pages": 2, "encoding": None, "left_out": []}
    (path := tmp_path / "a.csv").write_bytes(b"kettle,\xa325")
    assert re.search(r"--encoding cp1252 +kettle,£25", inglenook("extract", path, fails=True))
    inglenook("extract", SAMPLES / "koi8.txt")
    assert "--encoding chooses another" in inglenook.stderr
    assert inglenook("extract", path, "--encoding", "cp1252").strip() == "kettle,£25"


def test_ask_sends_nothing_until_it_is_told_an_encoding_and_leaves_unicode_alone(inglenook, tiny, tmp_path):
    (note := tmp_path / "note.txt").write_text("Café", "utf-8")
    prices = SAMPLES / "prices-cp1252.csv"
    command = "ask", tiny, "-", "--chat", "Tea", "--max-tokens", 1, "--attach", prices, "--attach", note
    assert re.search(r"--encoding cp1252 +Tea,£3", inglenook(*command, stdin=b"How much?", fails=True))
    assert re.search(r"--encoding cp1252 +tea,£3", inglenook(*command, stdin=b"tea,\xa33", fails=True))
    assert inglenook.json("chats", "list") == []
    inglenook(*command, "--encoding", "cp1252", stdin=b"tea,\xa33")
    question = inglenook.json("chats", "show", inglenook.json("chats", "list")[0]["id"])["messages"][0]
    assert {part["text"][-4:] for part in question["parts"]} == {"e,£5", "Café", "a,£3"}
