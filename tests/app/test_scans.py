import json
import shutil
import threading

import pytest

from inglenook.app.chat.reply import ReplyOptions
from inglenook.app.documents.reading import CitedFile, attach
from inglenook.base.child import Child
from inglenook.base.errors import Cancelled
from inglenook.base.tasks import Stage, Task
from inglenook.chats.tree import Chat, Draft
from inglenook.conversation.options import ChatOptions
from inglenook.conversation.parts import OCR_MARK, NoticePart, Passage
from inglenook.documents.cited_page import PagePicture
from inglenook.documents.ocr import worker
from inglenook.inference.no_vision import CannotSee
from support.asking import until
from support.chatting import Hold, ended, say, send
from support.documents import SAMPLES, write_scan
from support.scripted import write_scripted

WORDS = "Anchor", "Bridge", "Candle", "Desert", "Engine", "Forest", "Garden", "Harbour"


@pytest.fixture
def pages_read(monkeypatch):
    """The key of each page that the OCR model was asked to read. `hook` is called as each begins."""
    keys, call = type("Keys", (list,), {"hook": staticmethod(lambda task: None)})(), Child.call

    def counting(self, task, function, *arguments):
        if function is worker.read:
            keys.append(arguments[0])
            keys.hook(task)
        return call(self, task, function, *arguments)

    monkeypatch.setattr(Child, "call", counting)
    return keys


@pytest.fixture
def folder(tmp_path):
    (made := tmp_path / "scans").mkdir()
    return made


def ask_about(app, model, *paths, text="What is it?"):
    chat = app.chats.create(Chat("Scans"))
    draft = Draft(text).with_attached([part for path in paths for part in attach(path, Task())])
    return chat, app.responder.send(chat.id, draft, ReplyOptions(str(model)))


def last_prompt(scripted):
    return json.dumps(scripted.seen[-1][0]["messages"], ensure_ascii=False)


def found(app, words):
    return [hit.passage for hit in app.collections.search("Scans", [(words, 1)], 5, Task()).hits]


def test_extract_reads_a_scan_from_an_empty_home_and_marks_it(inglenook, tmp_path):
    result = json.loads(inglenook("extract", SAMPLES / "pdf-scan-long-stamp.pdf", "--json"))
    assert result["text"].endswith(f"Page 1 of 1\n\n{OCR_MARK}\nThe deposit is 725 euros.")
    assert result["left_out"] == []
    assert "has no text in it" in inglenook("extract", write_scan(tmp_path / "blank.png", ""), fails=True)


def test_a_long_scan_is_asked_about_at_once_and_read_to_its_end_afterwards(app, scripted, tmp_path, pages_read):
    app.remotes.connect(scripted.address, "", Task())
    chat, reply = ask_about(app, scripted.model, write_scan(tmp_path / "a.tif", *WORDS), text="And on page 7?")
    notices = [part.text for part in ended(reply).message.parts if isinstance(part, NoticePart)]
    assert [word for word in WORDS if word in last_prompt(scripted)] == [*WORDS[:3], "Garden"]
    assert "have not been read yet: 4]" in last_prompt(scripted)
    assert "had not been read yet: pages 4–6, 8" in notices[1]
    assert "a.tif was read by OCR" in notices[0]

    until(lambda: not app.chats.whole(chat.id).messages[0].attachments[0].scans)
    say(app, chat, scripted.model)
    assert all(f"{OCR_MARK}\\n{word}" in last_prompt(scripted) for word in WORDS)
    assert "not been read" not in last_prompt(scripted)
    assert len(pages_read) == len(WORDS)
    assert app.store.database.read(lambda db: db.execute("SELECT count(*) FROM blobs").fetchone()[0]) == 1


def test_a_scan_that_changed_after_it_was_attached_is_not_read(app, scripted, tmp_path, pages_read):
    app.remotes.connect(scripted.address, "", Task())
    draft = Draft("Well?", attach(path := write_scan(tmp_path / "a.pdf", "Anchor"), Task()))
    write_scan(path, "Secret")
    chat = app.chats.create(Chat("Scans"))
    ended(app.responder.send(chat.id, draft, ReplyOptions(scripted.model)))
    (note,) = app.chats.whole(chat.id).messages[0].attachments[0].left_out
    assert (note.startswith("The file was moved or changed"), pages_read) == (True, [])


def test_a_model_that_cannot_see_gets_a_pictures_text_or_else_says_that_it_cannot(app, tmp_path, pages_read):
    model = write_scripted(tmp_path / "scripted.gguf", ["Noted", "."])
    chat, reply = ask_about(app, model, write_scan(tmp_path / "sign.png", "Closed"))
    assert "got only the text that OCR read in sign.png" in ended(reply).message.parts[0].text
    whole = app.chats.whole(chat.id)
    request = app.draft_reader.read(app.scheduler.latest.model.name, whole.chat, whole.selected, Task()).request
    assert f"{OCR_MARK}\nClosed" in request.messages[-3].prompt_text
    say(app, chat, model)
    assert len(pages_read) == 1
    app.chats.delete(chat.id)
    ended(ask_about(app, model, tmp_path / "sign.png")[1])
    assert len(pages_read) == 2, "the deleted chat's page was still in memory"

    _, reply = ask_about(app, model, write_scan(tmp_path / "blank.png", ""))
    assert reply.ended.wait(60)
    assert isinstance(reply.error, CannotSee)


def test_a_collection_reads_no_page_twice(start_app, folder, tmp_path, pages_read):
    write_scan(folder / "a.pdf", *WORDS[:3])
    write_scan(folder / "photo.jpg", "Harbour")
    write_scan(folder / "blank.png", "")
    app = start_app()
    app.collections.add_folder("Scans", folder)
    stopped = Task(lambda now: stopped.cancel() if now.stage is Stage.READING_SCANS and now.done == 3 else None)
    with pytest.raises(Cancelled):
        app.collections.update("Scans", stopped)
    assert "not wholly indexed" in app.collections.notice("Scans")
    app.close()

    app = start_app()
    app.collections.update("Scans", Task())
    assert len(pages_read) == 5
    (skipped,) = app.collections.contents("Scans").skipped
    assert (skipped.path, skipped.reason) == (str(folder / "blank.png"), "It has no text in it.")
    app.close()

    app = start_app()
    (folder / "a.pdf").rename(folder / "moved.pdf")
    app.collections.update("Scans", Task())
    write_scan(folder / "moved.pdf", *WORDS[:4])
    app.collections.add_folder("Copy", shutil.copytree(folder, tmp_path / "copy"))
    for name in ("Scans", "Copy"):
        app.collections.update(name, Task())
    (passage,), (photo,) = found(app, "bridge"), found(app, "harbour")
    assert (passage.title, passage.text) == ("moved.pdf, page 2", f"{OCR_MARK}\nBridge")
    for cited in (passage, photo):
        file = CitedFile(cited, [], app.scans)
        page = file.cited_page(Task())
        file.close()
        assert isinstance(page, PagePicture)
        assert page.top == pytest.approx(0.33, abs=0.05)
    assert len(pages_read) == 6


def test_a_question_waits_for_a_few_scans_of_a_new_collection(app, folder):
    write_scan(folder / "a.pdf", "Anchor")
    app.collections.add_folder("Scans", folder)
    assert found(app, "anchor") == [Passage("a.pdf", str(folder / "a.pdf"), f"{OCR_MARK}\nAnchor", 1, "page")]


def test_indexing_scans_gives_way_to_a_chat(app, folder, tmp_path, pages_read):
    model = write_scripted(tmp_path / "scripted.gguf", ["Noted", "."])
    write_scan(folder / "a.pdf", "Anchor")
    app.collections.add_folder("Scans", folder)
    chat, hold, attempts = app.chats.create(Chat(options=ChatOptions(max_tokens=4))), Hold(), []

    def wait_for_the_chat(attempt):
        attempts.append(attempt)
        if len(attempts) == 1:
            until(lambda: attempt.cancelled)

    pages_read.hook = wait_for_the_chat
    indexing = threading.Thread(target=app.collections.update, args=("Scans", Task()))
    indexing.start()
    until(lambda: attempts)
    reply = send(app, chat, model, listener=hold)
    assert hold.reached.wait(60)
    assert [attempt.cancelled for attempt in attempts] == [True]
    hold.release()
    ended(reply)
    indexing.join()
    assert app.collections.contents("Scans").passages == 1
    assert [model.role for model in app.resolver.at_hand()] == ["chat"]
