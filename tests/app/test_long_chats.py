"""A chat that outgrows its context: summaries, pinned messages, recall, titles and the date."""

import threading
from dataclasses import replace
from datetime import date, datetime

import pytest

from inglenook.app.chat import long_chats
from inglenook.app.chat.reply import ReplyOptions
from inglenook.app.prompt.compose import Conversation, compose
from inglenook.app.prompt.earlier_turns import recall_in
from inglenook.base.tasks import Stage, Task
from inglenook.chats.tree import Chat, Memory, StoredMessage, Summary
from inglenook.conversation.dates import day_text
from inglenook.conversation.options import ChatOptions
from inglenook.conversation.parts import CallNotesPart, parts_of
from inglenook.engine.prompt.template import CHATML
from inglenook.engine.runner import Runner
from inglenook.tools.definitions import BuiltInTool
from support.asking import GREEDY, load, until
from support.chatting import ended, say
from support.long_chats import DOG, RULE, NoteTaker, add_turns, fillers
from support.moving import answer
from support.scripted import write_scripted
from support.tooling import Rounds, results_sent

NEW_YEARS_EVE = datetime(2026, 12, 31, 23, 59).timestamp()


@pytest.fixture
def app(start_app):
    return start_app(context=2048, sequences=2, threads=1)  # a fixed number, so that reading ahead is not given up


@pytest.fixture
def model(app, tmp_path):
    return app.library.add_file(write_scripted(tmp_path / "m.gguf", ["Noted", "."])).name


@pytest.fixture
def notes(monkeypatch):
    return NoteTaker(monkeypatch)


@pytest.fixture
def prompts(monkeypatch):
    """The text of each request for a reply."""
    seen, generate = [], Runner.generate

    def recording(self, request, *more):
        if request.purpose == "answer":
            seen.append("\n".join(f"{one.role}: {one.prompt_text}" for one in request.messages))
        generate(self, request, *more)

    monkeypatch.setattr(Runner, "generate", recording)
    return seen


@pytest.fixture
def chat(app):
    return app.chats.create(Chat(options=ChatOptions(sampling=GREEDY)))


def summaries(app, chat):
    return [message.summary for message in app.chats.whole(chat.id).selected if message.summary]


def rest(app, chat, model):
    app.idle_work.note(chat.id, model)
    until(lambda: app.idle_work.is_done)


def test_without_idle_time_a_summary_is_written_when_it_is_needed(app, chat, model, notes, prompts):
    add_turns(app, chat, RULE, DOG, *fillers(20))
    before, stages = app.chats.whole(chat.id).selected, []
    say(app, chat, model, "And now?", task=Task(lambda progress: stages.append(progress.stage)))
    system, _, turns = prompts[0].partition("\nuser: ")
    assert (RULE in system, "The dog is Biscuit" in turns, DOG in turns) == (True, True, False)
    assert Stage.SUMMARISING in stages
    assert [one.parts for one in app.chats.whole(chat.id).selected[:-2]] == [one.parts for one in before]
    asked = len(notes.asked)
    again = say(app, chat, model, "Go on.")
    assert (len(notes.asked), again.stats.prompt_tokens - again.stats.cached_tokens < 80) == (asked, True)


def test_idle_time_leaves_the_next_reply_nothing_but_its_question_to_read(app, chat, model, notes, monkeypatch):
    monkeypatch.setattr("inglenook.app.runtime.claims.BACKGROUND_REST_S", 0)
    app.idle_work.start()
    for at, text in enumerate(fillers(30)):
        stats = say(app, chat, model, text).stats
        assert not at or stats.prompt_tokens - stats.cached_tokens < len(text) + 50
        rest(app, chat, model)
    assert len(summaries(app, chat)) >= 2
    assert set(summaries(app, chat)[-1].text.split("\n")) == {"- Asked about topics"}  # with nothing of the example


def test_idle_work_gives_way_to_a_message_and_then_goes_on_where_it_was(app, chat, model, notes, monkeypatch):
    monkeypatch.setattr(long_chats, "_PATIENCE_S", 0)
    reached = threading.Event()

    def hold_once(side, text):
        if "Write notes" in text and not reached.is_set():
            reached.set()
            side.task.sleep(60)

    notes.before = hold_once
    add_turns(app, chat, DOG, *fillers(20))
    app.idle_work.start()
    assert say(app, chat, model).stats.omitted_messages
    assert reached.wait(60)
    assert say(app, chat, model).message.text == "Noted."
    rest(app, chat, model)
    assert summaries(app, chat)
    assert len(notes.asked) == len(set(notes.asked))


def test_a_message_that_is_deleted_while_it_is_summarised_stays_out(app, chat, model, notes):
    dog, *_ = add_turns(app, chat, DOG, *fillers(20))
    notes.before = lambda _, text: "Write notes" in text and app.chats.delete_message(chat.id, dog.id)
    say(app, chat, model)
    assert not summaries(app, chat)


def test_summaries_follow_deletions_undo_edits_and_forks(app, chat, model, notes, prompts):
    dog, first, *_ = add_turns(app, chat, DOG, *fillers(20))
    reply = say(app, chat, model)
    (summary,) = summaries(app, chat)
    assert summaries(app, app.chats.fork(chat.id, reply.id)) == [summary]
    first_cut, second_cut = (app.chats.delete_message(chat.id, one.id) for one in (first, dog))
    assert not summaries(app, chat)
    app.chats.restore_message(first_cut)
    assert not summaries(app, chat)
    app.chats.restore_message(second_cut)
    say(app, chat, model)
    (summary,) = summaries(app, chat)
    app.chats.restore_message(app.chats.delete_message(chat.id, dog.id))
    assert summaries(app, chat) == [summary]
    ended(app.responder.edit(chat.id, dog, "I have a cat.", ReplyOptions(model)))
    assert "Biscuit" not in prompts[-1]
    app.chats.select(chat.id, dog.id)
    assert summaries(app, chat) == [summary]


def test_the_model_reads_an_edited_summary_and_a_pinned_message_word_for_word(app, chat, model, notes, prompts):
    pinned, *_ = add_turns(app, chat, "The code is ``` 4711.", *fillers(20))
    app.store.pin_message(pinned.id, pinned=True)
    say(app, chat, model)
    holder = next(one for one in app.chats.whole(chat.id).selected if one.summary)
    assert app.store.edit_summary(chat.id, holder.id, Summary("- My own notes", ("Be curt.",)))
    say(app, chat, model)
    assert all(text in prompts[-1] for text in ("- My own notes", "- Be curt.", "````\nUser: The code is ``` 4711."))


def test_a_question_in_other_words_recalls_a_fact_and_its_correction(app, chat, model, notes, prompts):
    dog, _, newer, *_ = add_turns(app, chat, DOG, *fillers(1), "Sorry, the dog is Crumpet.", *fillers(20, 1))
    assert not recall_in(say(app, chat, model, "And then, tell me once more?").message.parts)
    reply = say(app, chat, model, "Name of pet?")
    assert [one.uid for one in recall_in(reply.message.parts).excerpts] == [dog.uid, newer.uid]
    assert f"User: {DOG}\nUser: Sorry, the dog is Crumpet." in prompts[-1]
    app.chats.delete_message(chat.id, newer.id)
    say(app, chat, model, "Go on.")
    assert "Crumpet" not in prompts[-1]


def test_a_kill_during_compaction_loses_nothing(app, chat, model, inglenook, tmp_path):
    app.chats.change(chat.id, title="Long")
    add_turns(app, chat, *fillers(200))
    before = app.chats.whole(chat.id).selected
    with inglenook.start("ask", tmp_path / "m.gguf", "Last", "--chat", "Long", "--context", 2048) as process:
        assert any(b"Summarising" in line for line in process.stderr)
        process.kill()
    *kept, question, _ = app.chats.whole(chat.id).selected
    assert ([one.parts for one in kept], question.text) == ([one.parts for one in before], "Last")


def test_a_real_model_keeps_to_the_form_of_notes_and_keywords(start_app, smol):
    app = start_app(context=512)
    chat = app.chats.create(Chat(options=ChatOptions(sampling=GREEDY, max_tokens=1)))
    dog, *_ = add_turns(app, chat, DOG + " He is brown." * 60, "What should he eat?" + " He is old." * 70)
    say(app, chat, smol)
    (summary,) = summaries(app, chat)
    assert all(line.startswith("- ") for line in summary.text.split("\n"))
    assert summary.keywords[dog.uid]


def test_a_long_run_of_calls_goes_on_with_notes_and_uncut_results(app, chat, scripted, notes):
    app.remotes.connect(scripted.address, "", Task())
    app.remotes.choose_context(scripted.model, 4096)
    read = lambda arguments, _: f"key{arguments['page']} " + "word " * 300  # noqa: E731
    app.tools.add_built_in(BuiltInTool("read", "Reads a page.", {"type": "object"}, read))
    scripted.script = Rounds(*(("read", {"page": page}) for page in range(15)), "Done.")
    reply = say(app, chat, scripted.model, options=ChatOptions(tools=("Inglenook/read",)), approve=lambda _: "once")
    assert reply.message.text == "Done."
    assert [one.uncut_characters for one in reply.message.tool_results] == [0] * 15
    assert any(isinstance(part, CallNotesPart) for part in reply.message.parts)
    assert all(f"key{page}" in " ".join(results_sent(scripted)) for page in range(15))


def test_the_model_writes_a_title_but_never_over_the_users(app, model, notes):
    app.idle_work.start()
    titled, renamed, own, unrelated = (app.chats.create(Chat(title)) for title in ("", "", "Mine", ""))
    add_turns(app, renamed, DOG)
    app.chats.change(renamed.id, title=app.chats.chat(renamed.id).title)
    for one, text in ((titled, DOG), (renamed, DOG), (own, DOG), (unrelated, "Wie geht es dir?")):
        say(app, one, model, text)
        rest(app, one, model)
    titles = [app.chats.chat(one.id).title for one in (titled, renamed, own, unrelated)]
    assert titles == ["All about Biscuit", DOG[:-1], "Mine", "Wie geht es dir?"]
    cut = app.chats.delete_message(titled.id, app.chats.whole(titled.id).messages[0].id)
    assert app.chats.chat(titled.id).title == "New chat"
    app.chats.restore_message(cut)
    assert app.chats.chat(titled.id).title == "All about Biscuit"


def test_a_remote_model_gets_no_idle_work(app, chat, scripted):
    app.remotes.connect(scripted.address, "", Task())
    app.idle_work.start()
    say(app, chat, scripted.model, DOG)
    rest(app, chat, scripted.model)
    assert len(scripted.seen) == 1


def test_neither_midnight_nor_a_new_memory_changes_what_has_been_read(app, tmp_path):
    template = "Date: {{ strftime_now('%d %B %Y') + '.' }} {{ date_string }}\n" + CHATML
    instance = load(app, write_scripted(tmp_path / "dated.gguf", ["Noted."], template))
    model, prompter = app.router.at_hand(instance.model.name), instance.info.prompter
    first = [StoredMessage(role, parts_of("Hello"), created=NEW_YEARS_EVE) for role in ("user", "assistant")]

    def text(history, asked_at, *memories):
        conversation = Conversation(history, ChatOptions(), asked_at=asked_at, memories=memories)
        tokens = prompter.build(compose(conversation, model, 2048).request).tokens
        return b"".join(map(prompter._vocabulary.piece, tokens)).decode()

    before = text(first[:1], NEW_YEARS_EVE)
    after = text([*first, StoredMessage("user")], NEW_YEARS_EVE + 120, Memory(DOG, created=NEW_YEARS_EVE + 30))
    assert before.startswith("Date: 31 December 2026. 31 Dec 2026\n")
    assert "Today is Thursday, 31 December 2026." in before
    assert after.startswith(before)
    assert all(news in after[len(before) :] for news in ("today is Friday, 1 January 2027.", DOG))


def test_a_chat_is_told_the_date_and_a_program_is_not(app, chat, model, prompts):
    before = day_text(date.today())
    say(app, chat, model)
    answer(app, model, "Hello")
    assert any(f"Today is {day}." in prompts[0] for day in (before, day_text(date.today())))
    assert prompts[1] == "user: Hello"


def test_the_thinking_switch_of_a_model_applies_unless_a_chat_has_its_own(app, chat):
    app.settings.set(model_thinking={"small": False})
    own = replace(chat, options=ChatOptions(thinking=True))
    asked = (chat, "small"), (chat, "large"), (own, "small")
    assert [app.chats.options_for(*one).thinking for one in asked] == [False, None, True]
