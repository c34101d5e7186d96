import json
import re
from dataclasses import replace

import pytest

from inglenook.app.chat.reply import ReplyOptions
from inglenook.app.citations import check
from inglenook.base.tasks import Task
from inglenook.chats.tree import Chat, StoredMessage
from inglenook.conversation.citations import linked_sources, listed_sources
from inglenook.conversation.options import ChatOptions
from inglenook.conversation.parts import Passage, SourcesPart, TextPart, ToolCallPart, ToolResultPart
from support.chatting import ended, say
from support.documents import FACT, write_pdf, write_texts
from support.scripted import write_scripted
from support.tooling import Rounds

FERRY = "The island ferry is run by Marrow Lines."
TIDES = "Spring tides flood the slipway twice a month."
INVENTED = "The key is hidden in the red shed by the gate."


@pytest.fixture
def chat(app, scripted, tmp_path):
    folder = write_texts(tmp_path / "harbour", {"key.txt": FACT, "ferry.txt": FERRY, "tides.txt": TIDES})
    app.collections.add_folder("harbour", folder)
    app.remotes.connect(scripted.address, "", Task())
    return app.chats.create(Chat(options=ChatOptions(documents=("harbour",))))


def sources(message):
    return [(source.number, source.name) for source in listed_sources(message)]


def labels_sent(scripted):
    return re.findall(r"File \[(\d+)\] (\w+)", json.dumps(scripted.seen[-1][0]["messages"]))


def test_a_source_has_one_number_across_turns_branches_and_searches(app, chat, scripted):
    first = say(app, chat, scripted.model, "boathouse").message
    question = app.chats.whole(chat.id).selected[0]
    branch = ended(app.responder.edit(chat.id, question, "ferry", ReplyOptions(scripted.model))).message
    assert (sources(first), sources(branch)) == ([(1, "key.txt")], [(2, "ferry.txt")])
    (tool,) = next(status.tools for status in app.tools.statuses() if not status.spec)
    app.tools.allow(tool, always=True)
    scripted.script = Rounds(*(("search_documents", {"query": word}) for word in ("tides", "key")), f'"{TIDES}" [1]')
    options = replace(chat.options, tools=("Inglenook",))
    searched = say(app, chat, scripted.model, "Marrow", options=options).message
    assert sources(searched) == [(2, "ferry.txt"), (3, "tides.txt"), (1, "key.txt")]
    assert labels_sent(scripted) == [("2", "ferry"), ("2", "ferry"), ("3", "tides"), ("1", "key")]
    assert searched.text == f'"{TIDES}" [3]'


def test_two_answers_side_by_side_share_their_numbers(app, chat, scripted, tmp_path):
    question = app.store.add(chat.id, StoredMessage("user", (TextPart("ferry"),)))
    other = replace(chat.options, documents=("notes",))
    app.collections.add_folder("notes", write_texts(tmp_path / "notes", {"n.txt": "A ferry."}))
    each = [ReplyOptions(scripted.model), ReplyOptions(scripted.model, options=other)]
    replies = app.responder.answer_with_each(chat.id, question.id, each, {})
    assert sorted(number for reply in replies for number, _ in sources(ended(reply).message)) == [1, 2]


def test_an_earlier_turns_source_can_be_cited_and_the_model_reads_its_own_words(app, chat, scripted):
    say(app, chat, scripted.model, "boathouse")
    scripted.script = Rounds(written := f'"{FACT}" [2]', "Yes.")
    options = replace(chat.options, documents=())
    reply = say(app, chat, scripted.model, "Quote it.", options=options).message
    assert (reply.text, sources(reply)) == (f'"{FACT}" [1]', [(1, "key.txt")])
    assert app.chats.whole(chat.id).selected[-1].parts == reply.parts
    assert sources(reply.with_text("See [1].")) == [(1, "key.txt")]
    say(app, chat, scripted.model, "Sure?")
    assert scripted.seen[-1][0]["messages"][4]["content"] == written


def test_a_chat_whose_turns_each_counted_from_one_keeps_its_links_and_goes_on_with_new_numbers(app, chat, scripted):
    parent = None
    for name, text in (("old key.txt", FACT), ("old ferry.txt", FERRY)):
        parent = app.store.add(chat.id, StoredMessage("user", (TextPart("Why?"),), parent_id=parent)).id
        parts = SourcesPart((Passage(name, "", text),)), TextPart("So [1].")
        parent = app.store.add(chat.id, StoredMessage("assistant", parts, parent_id=parent)).id
    scripted.script = Rounds(f'"{FACT}" [1] and Marrow Lines runs it [1].')
    reply = say(app, chat, scripted.model, "tides").message
    _, first, _, second, *_ = app.chats.whole(chat.id).selected
    assert (sources(first), sources(second)) == ([(1, "old key.txt")], [(1, "old ferry.txt")])
    assert sources(reply) == [(2, "tides.txt"), (3, "old key.txt"), (4, "old ferry.txt")]
    assert reply.text == f'"{FACT}" [3] and Marrow Lines runs it [4].'


def test_a_stored_number_that_a_search_also_used_is_no_link():
    given = SourcesPart((Passage("a.txt", "", "A"), Passage("b.txt", "", "B")))
    search = ToolCallPart("search_documents", {}), ToolResultPart("File [1] c.txt:\n```\nC\n```")
    message = StoredMessage("assistant", (given, *search, TextPart("[1] and [2]")))
    assert [source.name for source in linked_sources(message)] == ["b.txt"]


def test_a_reply_that_is_continued_is_checked_afresh(app, chat, scripted):
    scripted.script = Rounds(f'"{INVENTED}" [1]', " Or so.")
    first = say(app, chat, scripted.model, "boathouse").message
    whole = ended(app.responder.answer(chat.id, first.parent_id, ReplyOptions(scripted.model), first)).message
    assert (first.text, whole.text) == (f'"{INVENTED}" [?] [1]', f'"{INVENTED}" [?] [1] Or so.')
    assert "[?]" not in json.dumps(scripted.seen[-1][0])


def test_a_fault_in_the_check_leaves_the_reply_as_it_was_written(app, chat, scripted, monkeypatch, caplog):
    monkeypatch.setattr(check._Checker, "result", lambda _: int(FACT))
    scripted.script = Rounds(f'"{FACT}" [7]')
    reply = say(app, chat, scripted.model, "boathouse").message
    assert (reply.text, reply.status) == (f'"{FACT}" [7]', "done")
    assert "ValueError" in caplog.text
    assert "anchor" not in caplog.text


def test_ask_its_json_and_the_exports_agree(inglenook, tmp_path):
    written = f'"{FACT}" (page 1).\n\nAnd "{INVENTED}" (page 1)'
    mended = f'"{FACT}" [1] (page 2).\n\nAnd "{INVENTED}" [?] (page 1)'
    model = write_scripted(tmp_path / "quoting.gguf", [written])
    path = write_pdf(tmp_path / "rules.pdf", FERRY, FACT)
    assert inglenook("ask", model, "Where?", "--attach", path, "--temperature", 0) == f"{mended}\n"
    remarks = ("[1] rules.pdf, page 2", f"No source has these exact words: “{INVENTED}”")
    assert all(remark in inglenook.stderr for remark in remarks)
    answer = inglenook.json("ask", model, "Where?", "--attach", path, "--temperature", 0, "--chat", "Key")
    assert (answer["text"], answer["text_as_written"]) == (mended, written)
    assert answer["citations"] == [{"number": 1, "path": str(path), "page": 2, "text": FACT, "cited": True}]
    assert answer["quotations"] == [{"text": FACT, "number": 1}, {"text": INVENTED, "number": None}]
    for printed in (inglenook("chats", "show", 1), inglenook("chats", "export", 1, "--format", "markdown")):
        assert all(text in printed.replace("\\", "") for text in (mended, *remarks))
    page = inglenook("chats", "export", 1, "--format", "html")
    (anchor,) = re.findall(r'<a href="#([\w-]+)" title="rules.pdf, page 2">\[1\]</a> \(page 2\)', page)
    assert f'<pre id="{anchor}">{FACT}</pre>' in page
    assert remarks[1] in page
