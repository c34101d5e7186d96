"""Threads that follow the computer's load."""

import subprocess
import sys
import threading
import time

import pytest

from inglenook.base.tasks import Task
from inglenook.chats.tree import Chat
from inglenook.config.settings import ModelSettings
from inglenook.engine import embedder, inference_thread, loaded_model
from inglenook.engine.decode import governor
from inglenook.engine.decode.governor import threads_for
from inglenook.engine.llama.native import llama
from inglenook.hardware.contention import ContentionMeter, CoreUse
from support import real
from support.asking import ask, engine_with, load, until
from support.chatting import BRIEF, say


@pytest.mark.parametrize(
    ("cores", "planned", "taken", "answering", "reading_ahead"),
    [
        (2, 2, 0.15, 2, 2),  # the window draws
        (2, 2, 0.5, 1, 1),  # a busy program, while we compete with it
        (2, 2, 1.0, 1, 1),
        (2, 2, 1.4, 1, 0),  # two of them
        (16, 8, 4, 8, 8),  # each of eight cores has two hardware threads
        (16, 8, 11, 5, 5),
    ],
)
def test_threads_take_the_cores_that_are_free(cores, planned, taken, answering, reading_ahead):
    found = [threads_for(CoreUse(cores, taken), planned, in_background=background) for background in (False, True)]
    assert found == [answering, reading_ahead]


class GivenLoad:
    elapsed_s, taken = 1.0, 0.0

    def restart(self):
        pass

    def read(self, _=0):
        return CoreUse(2, self.taken)


@pytest.fixture
def computer(monkeypatch):
    for module in (loaded_model, embedder):
        monkeypatch.setattr(module, "ContentionMeter", lambda _: given)
    given = GivenLoad()
    return given


def test_the_engine_gives_a_core_up_and_takes_it_back(tiny, computer):
    threads, texts = [], set()
    with engine_with(tiny, threads=2, follows_load=True) as engine:
        for computer.taken in (0, 1, 0):
            engine._model.governor.read_afresh()
            texts.add(ask(engine, "Hello").text)
            threads.append(llama.llama_n_threads(engine._model.weights.context.handle))
    assert (threads, len(texts)) == ([2, 1, 2], 1)


def test_an_idle_engine_keeps_up_with_the_load(tiny, computer, monkeypatch):
    monkeypatch.setattr(inference_thread, "WATCH_EVERY_S", 0.01)
    with engine_with(tiny, threads=2, follows_load=True) as engine:
        computer.taken = 1
        until(lambda: engine._model.governor._use == CoreUse(2, 1))
        computer.elapsed_s = 0  # the reply comes too soon for a reading of its own
        ask(engine, "Hello")
        assert engine.throttling.threads == 1


def test_a_long_prompt_keeps_its_threads_if_the_load_before_it_has_ended(tiny, computer, monkeypatch):
    monkeypatch.setattr(governor, "_LONG_STEP", 1)
    with engine_with(tiny, threads=2, follows_load=True) as engine:
        computer.elapsed_s = 0
        for taken_since in (0, 1):
            computer.taken = 1
            engine._model.governor.read_afresh()
            computer.taken = taken_since
            ask(engine, f"{taken_since} word " * 20, max_tokens=1)
            assert bool(engine.throttling) == bool(taken_since)


def test_reading_ahead_computes_nothing_while_every_core_is_wanted(tiny, computer):
    computer.taken = 2
    with engine_with(tiny, threads=2, follows_load=True) as engine:
        assert ask(engine, "word " * 50, purpose="prefill").reason == "cancelled"
        assert ask(engine, "word " * 50).stats.cached_tokens == 0


def test_a_reply_says_that_it_ran_on_fewer_threads_unless_they_are_fixed(app, tiny, computer):
    computer.taken = 1
    app.computer.threads = 2
    load(app, tiny).runner._model.governor.read_afresh()
    say(app, app.chats.create(Chat(options=BRIEF)), tiny)
    assert (app.activity.latest.throttling.threads, app.activity.latest.throttling.planned) == (1, 2)
    app.scheduler.unload()
    app.settings.set_model(str(tiny), ModelSettings(threads=2))
    assert load(app, tiny).plan.params.threads == 2
    say(app, app.chats.create(Chat(options=BRIEF)), tiny)
    assert app.activity.latest.throttling is None


def test_an_embedding_model_gives_a_core_up_and_takes_it_back(app, computer):
    app.computer.threads = 2
    model = app.library.add_file(real.real_model(real.EMBEDDING))
    threads = []
    app.router.embed(model, ["A short passage."], Task())
    for computer.taken in (0, 1, 0):
        app.scheduler.instances[0].runner._embedder._governor.read_afresh()
        app.router.embed(model, ["A short passage."], Task())
        threads.append(llama.llama_n_threads_batch(app.scheduler.instances[0].runner._embedder._context))
    assert threads == [2, 1, 2]


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def test_the_meter_counts_another_program():
    meter = ContentionMeter(64)
    subprocess.run([sys.executable, "-c", "import time\nwhile time.process_time() < 0.3: pass"], check=True)
    assert meter.elapsed_s * meter.read().taken > 0.25


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS does not tell which thread is which")
def test_the_meter_counts_our_other_threads():
    meter, spun, done = ContentionMeter(64), threading.Event(), threading.Event()
    threading.Thread(target=lambda: (spin(0.3), spun.set(), done.wait())).start()
    spun.wait()
    seconds = meter.elapsed_s * meter.read().taken
    done.set()
    assert seconds > 0.25


def test_the_inference_thread_takes_no_reading_itself(tiny, computer):
    readers = []
    computer.read = lambda _: readers.append(threading.current_thread().name) or CoreUse(2, 0)
    with engine_with(tiny, threads=2, follows_load=True) as engine:
        ask(engine, "Hello")
        until(lambda: readers)
    assert all(name.startswith("governor") for name in readers)
