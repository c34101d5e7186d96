"""Facts that are kept across chats."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inglenook.app.application import Inglenook
from inglenook.app.chat.reply import ReplyOptions
from inglenook.app.load_options import LoadOptions
from inglenook.app.memory.remembering import possible_fact
from inglenook.base.errors import UserError
from inglenook.base.paths import Paths
from inglenook.base.tasks import Task
from inglenook.base.topics import Topic
from inglenook.chats.tree import Chat, Project, Summary
from support.chatting import ended, say
from support.long_chats import DOG, NoteTaker, add_turns


@pytest.mark.parametrize(
    ("message", "fact"),
    [
        ("Remember that I am vegetarian. What should I cook?", "I am vegetarian."),
        ("please remember: my bike is red", "My bike is red"),
        ("Can you remember that I use Linux?", "I use Linux"),
        ("I live in Graz. Remember that.", "I live in Graz."),
        ("I live in Graz, remember that", "I live in Graz"),
        ("Remember this.\nThe gate code is 4711", "The gate code is 4711"),
        ("Remember that this house is old.", "This house is old."),
        ("Merk dir, dass ich keine Nüsse esse.", "Ich keine Nüsse esse."),
        ("请记住我住在成都。", "我住在成都。"),
        ("Remember this!", ""),
        ("Do you remember my name?", None),
        ("I can't remember the word.", None),
        ("Remember when we spoke of owls?", None),
        ("Remember, it must be fast.", None),
        ("Translate this: " + "Words. " * 100 + "Remember that I love you.", None),
    ],
)
def test_the_words_that_may_ask_for_a_memory(message, fact):
    assert possible_fact(message) == fact


@given(
    st.lists(st.sampled_from(["remember", "that", "please", " ", ",", ". ", "\n", "?", "owls", "记住"])).map("".join)
)
def test_a_fact_is_in_the_users_own_words(message):
    assert all(word in message.lower() for word in (possible_fact(message) or "").lower().split())


@pytest.fixture
def model(app, scripted):
    app.remotes.connect(scripted.address, "", Task())
    return scripted.model


def remembered(app):
    return [memory.text for memory in app.chats.memories.listed()]


def test_a_fact_is_kept_only_if_the_words_and_the_model_both_say_so(app, model, monkeypatch):
    notes = NoteTaker(monkeypatch)
    for text in (DOG, "Remember the Titans is a film. Who made it?"):
        say(app, app.chats.create(Chat()), model, text)
    say(app, app.chats.create(Chat(), temporary=True), model, "Remember that I am hiding.")
    assert (remembered(app), len(notes.asked)) == ([], 2)
    reply = say(app, app.chats.create(Chat()), model, "Remember that I am vegetarian.")
    assert remembered(app) == ["I am vegetarian."]
    assert reply.message.parts[0].text.startswith("Remembered: “I am vegetarian.”")
    app.chats.forget(app.chats.memories.listed()[0])
    ended(app.responder.answer(reply.chat_id, reply.message.parent_id, ReplyOptions(model)))
    assert remembered(app) == []


def test_who_gets_which_memories(app, model, scripted, monkeypatch):
    garden, other = (app.chats.projects.save(Project(name)) for name in ("Garden", "Other"))
    app.chats.memories.add("Everywhere")
    app.chats.memories.add("Roses", garden.uid)

    def sent(chat, **options):
        say(app, app.chats.create(chat, **options), model)
        return [word for word in ("Everywhere", "Roses") if word in json.dumps(scripted.seen[-1][0])]

    assert sent(Chat()) == sent(Chat(project=other)) == ["Everywhere"]
    assert sent(Chat(project=garden)) == ["Everywhere", "Roses"]
    assert sent(Chat(project=garden), temporary=True) == []
    monkeypatch.setattr("inglenook.app.runtime.remotes.is_loopback", lambda _: False)
    assert sent(Chat()) == []
    app.settings.set(memory_destinations=(scripted.address,))
    assert sent(Chat()) == ["Everywhere"]


def test_a_deleted_projects_memories_go_with_it_and_come_back_with_undo(app):
    garden = app.chats.projects.save(Project("Garden"))
    app.chats.memories.add("Roses", garden.uid)
    chat_ids = app.chats.delete_project(garden)
    assert remembered(app) == []
    app.chats.projects.restore(garden, chat_ids)
    app.chats.erase_deleted(0)
    assert remembered(app) == ["Roses"]


def test_memories_that_do_not_fit_are_named_and_the_newest_go_in(app, model, scripted):
    app.remotes.choose_context(model, 1024)
    for number in range(40):
        app.chats.memories.add(f"Fact number {number} is this one.")
    reply = say(app, app.chats.create(Chat()), model)
    system = scripted.seen[-1][0]["messages"][0]["content"]
    assert ("number 39 " in system, "number 0 " in system) == (True, False)
    assert reply.message.parts[0].notices == (f"{40 - system.count('Fact number')} memories did not fit.",)


def test_memories_summaries_and_pins_are_exported_and_imported(app, tmp_path):
    garden = app.chats.projects.save(Project("Garden"))
    app.chats.memories.add("<b>Roses</b>", garden.uid)
    (question,) = add_turns(app, chat := app.chats.create(Chat()), DOG)
    app.store.pin_message(question.id, pinned=True)
    app.store.add_summary(chat.id, app.chats.whole(chat.id).selected, summary := Summary("- A dog", ("Be curt.",)))
    assert "<li>Garden: &lt;b&gt;Roses&lt;/b&gt;</li>" in "".join(app.transfers.export(None, "html"))
    assert "Roses" in "".join(app.transfers.export(None, "markdown"))
    assert "Roses" not in "".join(app.transfers.export([chat.id], "json"))
    app.transfers.export_to(None, "json", export := tmp_path / "all.json", Task())
    with Inglenook(Paths.under(tmp_path / "new"), LoadOptions(), Topic()) as new:
        assert [new.transfers.import_from(export, Task()).memories for _ in range(2)] == [1, 0]
        assert [(one.text, one.project) for one in new.chats.memories.listed()] == [("<b>Roses</b>", garden.uid)]
        (whole,) = (new.chats.whole(one.id) for one in new.chats.summaries())
        assert [(one.pinned, one.summary) for one in whole.messages] == [(True, None), (False, summary)]


def test_memories_come_back_from_a_backup(start_app, home):
    first = start_app()
    first.chats.memories.add(DOG)
    first.chats.back_up_if_due()
    first.chats.close()
    (home / "chats.db").write_bytes(b"damaged" * 1000)
    assert remembered(start_app()) == [DOG]


def test_a_memory_that_is_empty_or_too_long_is_refused(app):
    for text, cause in ((" \n", "nothing to remember"), ("word " * 300, "1,499 characters")):
        with pytest.raises(UserError, match=cause):
            app.chats.memories.add(text)


def test_the_commands(inglenook):
    (added,) = inglenook.json("memory", "add", "Zoë  likes\nowls")
    assert inglenook.json("memory", "list") == [{"id": added["id"], "text": "Zoë likes owls", "project": None}]
    assert "Zoë likes owls" in inglenook("memory", "remove", added["id"])
    assert "no memory" in inglenook("memory", "remove", added["id"], fails=True)
