import threading
import time
from dataclasses import replace

import psutil
import pytest

from inglenook.app.chat import context_usage
from inglenook.app.chat.reply import ReplyOptions
from inglenook.app.chat.tokens import text_with
from inglenook.base.tasks import Task
from inglenook.base.units import MIB
from inglenook.chats.tree import Chat, Draft
from inglenook.config.settings import ModelSettings
from inglenook.conversation.options import ChatOptions, Sampling
from inglenook.inference.events import TextDelta
from support.asking import assistant, until
from support.chatting import BRIEF, ended, say
from support.long_chats import before_any_summary
from support.serving import chunk


def test_twenty_long_turns_in_a_small_context_keep_the_system_prompt_and_the_history(start_app, smol, monkeypatch):
    before_any_summary(monkeypatch)
    app = start_app(context=512)
    chat = app.chats.create(Chat(options=BRIEF))
    replies = [say(app, chat, smol, f"Turn {number}:" + " lamp" * 58) for number in range(20)]
    assert all(reply.stats.cached_tokens >= 8 for reply in replies[1:])  # the system prompt
    assert sum(reply.stats.prompt_tokens - reply.stats.cached_tokens > 100 for reply in replies) <= 7
    history = app.chats.whole(chat.id).selected
    measured = app.draft_reader.read(
        app.scheduler.latest.model.name, replace(chat, draft=Draft("And now?")), history, Task()
    )
    assert len(history) == 40
    assert {message.id for message in history[:28]} <= measured.left_out
    assert measured.larger_context >= 2048
    assert say(app, chat, smol, "And now?").stats.prompt_tokens == measured.tokens


def test_a_reply_is_never_said_to_outrun_the_memory(start_app, tiny):
    app = start_app()
    stats = say(app, app.chats.create(Chat(options=BRIEF)), tiny, "Hello").stats
    limit = app.benchmark.limit(app.scheduler.instances[0], replace(stats, plain_tps=1e6))
    assert (limit.share, limit.bandwidth_tps) == (1, 1e6)


def test_every_branch_is_whole_after_a_restart_and_the_selected_one_is_remembered(start_app, scripted):
    app, asking = start_app(), ReplyOptions(scripted.model)
    app.remotes.connect(scripted.address, "", Task())
    chat = app.chats.create(Chat())
    for text in ("one", "two", "three"):
        say(app, chat, scripted.model, text)
    two = app.chats.whole(chat.id).selected[2]
    edited = ended(app.responder.edit(chat.id, two, "TWO", asking))
    scripted.script = [chunk(content="Stopp"), scripted.closing.wait]
    again = app.responder.answer(chat.id, edited.message.parent_id, asking)
    until(lambda: again.message.text)
    again.stop()
    ended(again)
    app.store.select(chat.id, two.id)
    chats = start_app().chats
    assert [one.text for one in chats.whole(chat.id).selected[::2]] == ["one", "two", "three"]
    chats.select(chat.id, edited.message.parent_id)
    turns = chats.whole(chat.id).turns
    assert [len(turn.versions) for turn in turns] == [1, 1, 2, 2]
    assert (turns[-1].message.text, turns[-1].message.status) == ("Stopp", "stopped")


def test_a_kill_during_the_third_reply_loses_nothing(inglenook, smol):
    story = ("--chat", "Story", "--temperature", 0, "--no-speculation")  # greedy, it runs to over 1,500 tokens
    for text in ("One", "Two"):
        reply = inglenook.json("ask", smol, text, *story, "--max-tokens", 4)
    assert reply["cached_tokens"] > 30  # from the disk, since each `ask` is a new process
    with inglenook.start("ask", smol, "Write a very long story.", *story) as process:
        shown = process.stdout.read(60).decode()
        time.sleep(1)
        process.kill()
    messages = inglenook.json("chats", "show", 1)["messages"]
    assert [one["content"] for one in messages[::2]] == ["One", "Two", "Write a very long story."]
    assert (messages[-1]["content"][:60], messages[-1]["status"]) == (shown, "interrupted")


def traces(home, word):
    return [file.name for file in home.rglob("*") if file.is_file() and word in file.read_bytes().lower()]


def test_a_deleted_chat_can_come_back_until_undo_expires_and_then_leaves_no_trace(app, home, tiny):
    chat, other = (app.chats.create(Chat(options=BRIEF)) for _ in range(2))
    say(app, chat, tiny, "The password is xylophone")
    say(app, other, tiny, "Something else")
    app.store.back_up_if_due()
    app.chats.delete(chat.id)
    app.chats.erase_deleted()
    assert not app.store.search("xylophone")
    app.store.restore(chat.id)
    assert app.store.search("xylophone")
    assert len(traces(home, b"xylophone")) >= 2
    (state,) = (home / "cache" / "chats").glob("*.state")
    app.chats.delete(chat.id)
    app.chats.erase_deleted(0)
    assert (traces(home, b"xylophone"), state.exists()) == ([], False)


def test_a_temporary_chat_leaves_nothing_on_disk(app, home, tiny):
    say(app, app.chats.create(Chat(options=BRIEF), temporary=True), tiny, "The password is xylophone")
    app.scheduler.unload()
    assert (traces(home, b"xylophone"), list(home.glob("cache/chats/*")), app.store.summaries()) == ([], [], [])


def test_a_full_disk_keeps_the_text_and_saves_it_once_there_is_room(endless, app, scripted):
    app.remotes.connect(scripted.address, "", Task())
    chat, go_on, database = app.chats.create(Chat()), threading.Event(), app.store.database
    scripted.script = [go_on.wait, chunk("stop", content="word " * 9000)]
    reply = app.responder.send(chat.id, Draft("Hello"), ReplyOptions(scripted.model))
    database.run(lambda db: db.execute("PRAGMA max_page_count = 1"))
    go_on.set()
    assert "disk is full" in str(ended(reply).save_error)
    assert app.chats.whole(chat.id).selected[-1].text == "word " * 9000
    database.run(lambda db: db.execute("PRAGMA max_page_count = 100000"))
    assert app.chats.save_again()
    assert app.store.whole(chat.id).selected[-1].text == "word " * 9000


def test_the_draft_is_read_ahead_except_on_battery(start_app, tiny, monkeypatch):
    app = start_app(threads=1)  # or reading ahead would wait for a free core
    running, unread = app.scheduler.reload(app.library.find(str(tiny)), Task()), []
    for battery, text in ((True, "One draft " * 30), (False, "Another draft " * 30)):
        monkeypatch.setattr(context_usage, "on_battery", lambda battery=battery: battery)
        chat = app.chats.create(Chat(options=BRIEF))
        app.draft_reader.read(running.model.name, replace(chat, draft=Draft(text)), [], Task())
        running.runner._thread.post((queued := threading.Event()).set)
        until(lambda queued=queued: queued.is_set() and not app.scheduler.busy)
        stats = say(app, chat, tiny, text).stats
        unread.append(stats.prompt_tokens - stats.cached_tokens)
    assert unread[0] > 300 > 30 > unread[1]


def test_an_alternative_token_continues_as_a_new_branch(app, smol):
    chat = app.chats.create(Chat(options=BRIEF))
    reply = say(app, chat, smol, "Describe the sea.").message
    tokens = app.token_inspector.logprobs(str(smol), chat.id, reply, Task())
    assert [token.id for token in tokens] == [
        token.id for token in app.token_inspector.tokens(str(smol), reply, Task())
    ]
    text = text_with(tokens, 1, tokens[1].alternatives[2])
    other = ended(app.responder.answer(chat.id, reply.parent_id, ReplyOptions(str(smol)), assistant(text)))
    assert other.message.text.startswith(text)
    assert not reply.text.startswith(text)
    assert app.chats.whole(chat.id).turns[-1].versions == (reply.id, other.id)


def test_the_gauges_agree_with_psutil_and_a_stopwatch(app, smol):
    times, chat = [], app.chats.create(Chat(options=ChatOptions(sampling=Sampling(0), max_tokens=60)))
    app.scheduler.reload(app.library.find(str(smol)), Task())

    def note(event):
        if isinstance(event, TextDelta):
            times.append(time.perf_counter())

    app.metrics.read()
    began = time.perf_counter()
    stats = say(app, chat, smol, "Write a long story about a lighthouse.", listener=note).stats
    assert stats.decode_tps == pytest.approx((len(times) - 1) / (times[-1] - times[0]), rel=0.1)
    assert stats.prefill_s <= stats.ttft_s <= times[0] - began
    readings = app.metrics.read()
    assert readings.own_ram_bytes == pytest.approx(psutil.Process().memory_info().rss, abs=16 * MIB)
    assert readings.ram.total_bytes <= psutil.virtual_memory().total
    assert 0.5 / psutil.cpu_count() < readings.cpu_load <= 1


def test_the_estimator_counts_a_draft_model(app, smol):
    model = app.library.add_file(smol)
    app.settings.set_model(model.name, ModelSettings(context=1024, draft=model.name))
    running = app.scheduler.reload(model, Task())
    reserved = running.plan.devices[0].budget.reserved_bytes - running.estimate.draft.devices[0].other_bytes
    assert reserved == pytest.approx(running.info.draft_measured["CPU"].total_bytes, rel=0.03)


def test_bench_tunes_once_and_the_next_load_uses_it(unmeasured, inglenook, app, tiny):
    timings = inglenook.json("bench", tiny)
    assert "Tuning" in inglenook.stderr
    assert min(timings["prefill_tps"], timings["decode_tps"], timings["bandwidth_share"]) > 0
    params = app.scheduler.reload(app.library.find(str(tiny)), Task()).plan.params
    assert (params.threads, params.batch) == (timings["threads"], timings["batch"])
    assert "tokens/s" in inglenook("bench", tiny)
    assert "Tuning" not in inglenook.stderr
