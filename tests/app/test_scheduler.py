import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from inglenook.app.runtime import eviction
from inglenook.base.errors import Cancelled
from inglenook.base.tasks import Task
from inglenook.base.units import MIB
from inglenook.chats.tree import Chat
from inglenook.conversation.options import ChatOptions, Sampling
from inglenook.inference.request import Request
from support.asking import ask, load, until, user
from support.chatting import BRIEF, Hold, ended, say, send
from support.scripted import write_scripted
from support.shapes import Shape, header_of, write_model
from support.threads import start_thread

pytestmark = pytest.mark.usefixtures("endless")

ENDLESS = ChatOptions(sampling=Sampling(0))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Models that say their own name, again and again."""
    folder = tmp_path_factory.mktemp("models")
    return [write_scripted(folder / f"{name}.gguf", [name, ", "], loop_to=0) for name in ("Ann", "Bob", "Cyd")]


@pytest.fixture
def app(start_app):
    return start_app(threads=1, sequences=2)


@pytest.fixture
def models(app, files):
    return [app.library.add_file(file) for file in files]


@pytest.fixture
def room_for_one(monkeypatch):
    monkeypatch.setattr(eviction, "MAX_CHAT_MODELS", 1)


def titles(app):
    return sorted(instance.model.title for instance in app.scheduler.instances)


def request(max_tokens=4, **options):
    return Request((user("Hi"),), Sampling(0), max_tokens, **options)


def test_models_that_fit_together_stay_loaded_and_share_one_ledger(app, models):
    ann, bob = (load(app, model) for model in models[:2])
    assert titles(app) == ["Ann", "Bob"]
    assert app.ledger.held == ann.held_bytes + bob.held_bytes
    assert (ask(ann.runner, "Hi", max_tokens=1).text, ask(bob.runner, "Hi", max_tokens=1).text) == ("Ann", "Bob")
    app.scheduler.unload(ann.model)
    assert (titles(app), app.ledger.held) == (["Bob"], bob.held_bytes)


def test_the_least_recently_used_model_makes_room(start_app, tmp_path):
    header = header_of(Shape("llama", 8, 1024, 3072, 16, 4, 64, 4096), "q8_0")  # about 170 MiB once it is loaded
    first, second, third = (write_model(tmp_path / f"{name}.gguf", header) for name in "abc")
    app = start_app(ram_bytes=450 * MIB, context=512, kv_type="f16")
    for file in (first, second, first, third):
        load(app, file)
    assert [instance.model.path for instance in app.scheduler.instances] == [str(third), str(first)]
    assert app.ledger.held["CPU"] <= 450 * MIB


def test_two_chats_answer_at_once_on_one_model_or_on_two(app, models):
    chats = [app.chats.create(Chat(options=ENDLESS)) for _ in range(3)]
    replies = [send(app, chat, models[number // 2].name) for number, chat in enumerate(chats)]
    until(lambda: all(reply.message.text for reply in replies))
    so_far = [len(reply.message.text) for reply in replies]
    until(lambda: all(len(reply.message.text) > length for reply, length in zip(replies, so_far, strict=True)))
    assert [reply.message.text[:3] for reply in replies] == ["Ann", "Ann", "Bob"]


def test_a_chat_that_finds_no_free_sequence_says_what_it_waits_for_and_then_answers(start_app, tiny):
    app, stages, hold = start_app(), [], Hold()
    first, second = (app.chats.create(Chat(options=BRIEF)) for _ in range(2))
    slow = send(app, first, tiny, listener=hold)
    assert hold.reached.wait(60)
    waiting = send(app, second, tiny, task=Task(lambda progress: stages.append(progress.stage)))
    until(lambda: "Waiting for the answer in another chat" in stages)
    hold.release()
    assert ended(waiting).message.text == ended(slow).message.text != ""


@pytest.mark.parametrize("priority", ["person", "program"])
def test_three_clients_that_loop_on_one_model_keep_nobody_from_another(app, models, room_for_one, priority):
    """Replies are counted from the moment that the other model's load has been planned."""
    stop, history = threading.Event(), []

    def loop(client):
        while not stop.is_set():
            assert app.router.ask(models[0], request(300), lambda _: None, Task()).reason == "length"
            history.append(client)

    def note(progress):
        if progress.stage == "Waiting for another reply to end":
            history.append("asked")

    with ThreadPoolExecutor(3) as clients:
        loops = [clients.submit(loop, client) for client in range(3)]
        try:
            until(lambda: len(set(history)) == 3)
            with app.scheduler.acquire(models[1], Task(note), generates_for=priority) as instance:
                meanwhile = history[history.index("asked") + 1 :]
                assert ask(instance.runner, "Hi", max_tokens=1).text == "Bob"
            served = len(history)
            until(lambda: len(set(history[served:])) == 3)
        finally:
            stop.set()
    assert [one.result() for one in loops] == [None] * 3
    assert max(Counter(meanwhile).values(), default=0) <= 1


def test_a_person_loads_before_a_program_that_came_first(app, models, room_for_one):
    order, stages = [], []

    def use(model, priority):
        with app.scheduler.acquire(model, Task(stages.append), generates_for=priority):
            order.append(priority)

    with ThreadPoolExecutor(2) as threads, app.scheduler.acquire(models[0], Task()):
        for model, priority in ((models[1], "program"), (models[2], "person")):
            stages.clear()
            threads.submit(use, model, priority)
            until(lambda: any(progress.stage.startswith("Waiting") for progress in stages))
    assert order == ["person", "program"]


def test_stopping_a_wait_lets_the_loaded_model_serve_again(app, models, room_for_one):
    task = Task(lambda progress: progress.stage.startswith("Waiting") and task.cancel())
    with app.scheduler.acquire(models[0], Task()) as instance:
        assert isinstance(start_thread(app.scheduler.load, models[1], task).exception(60), Cancelled)
        assert start_thread(load, app, models[0]).result(60) is instance


def test_a_replaced_file_is_loaded_again(app, tmp_path):
    path, chat = tmp_path / "m.gguf", app.chats.create(Chat(options=BRIEF))
    for word in ("Old", "Newer"):
        write_scripted(path, [word])
        assert say(app, chat, path).message.text == word
    assert len(app.scheduler.instances) == 1


def test_a_model_whose_disk_has_gone_goes_on_answering(app, tmp_path):
    instance = load(app, path := write_scripted(tmp_path / "m.gguf", ["Here"]))
    path.unlink()
    assert say(app, app.chats.create(Chat()), instance.model.name).message.text == "Here"


def test_removing_a_model_unloads_it_first(app, models):
    reply = send(app, app.chats.create(Chat(options=ENDLESS)), models[0].name)
    until(lambda: reply.message.text)
    app.library.remove(models[0])
    assert (app.scheduler.instances, ended(reply).message.status) == ([], "stopped")


def test_a_model_is_loaded_again_when_more_requests_must_share_it(app, models):
    first = load(app, models[0])
    app.scheduler.plan_for_sequences(4)
    second = load(app, models[0])
    app.scheduler.plan_for_sequences(2)
    assert (first.sequences, second.sequences) == (2, 4)
    assert load(app, models[0]) is second


def test_quitting_stops_a_load_instead_of_waiting_for_it(app, smol):
    fractions, loading = [], threading.Event()

    def slow_down(progress):
        if progress.stage == "Loading":
            fractions.append(progress.fraction)
            loading.set()
            time.sleep(0.05)

    with ThreadPoolExecutor(1) as thread:
        result = thread.submit(app.scheduler.load, app.library.find(str(smol)), Task(slow_down))
        assert loading.wait(60)
        app.close()
        assert isinstance(result.exception(), Cancelled)
    assert fractions[-1] < 0.9
