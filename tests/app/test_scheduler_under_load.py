"""Replies, growths, indexing and evictions at once, in too little memory for all the models."""

import random
import threading
import time
from collections import Counter
from contextlib import nullcontext

import pytest

from inglenook.app.runtime import claims, eviction
from inglenook.base.errors import Cancelled
from inglenook.base.tasks import Task
from inglenook.base.units import MIB
from inglenook.conversation.options import Sampling
from inglenook.engine.embedder import Embedder
from inglenook.engine.prompt import sandbox
from inglenook.engine.runner import Runner
from inglenook.inference import backend
from inglenook.inference.events import Failed, Finished, TextDelta
from inglenook.inference.request import Request
from inglenook.planner import score
from support.asking import load, until, user
from support.chatting import Hold
from support.indexing import index_of, write_embedder
from support.scripted import write_scripted
from support.threads import SEEDS, stages_and_task, start_thread, wait_for_all

pytestmark = pytest.mark.usefixtures("endless")

CONTEXT = 256
RAM_BYTES = 72 * MIB  # for two chat models and one embedding model


class InThisProcess:
    """It stands in for the template's child, whose start would take most of each load."""

    def call(self, _task, function, *arguments, **options):
        return function(*arguments, **options)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    chatting = [write_scripted(folder / f"{name}.gguf", [name, ", "], loop_to=0) for name in ("Ann", "Bob", "Cyd")]
    return [*chatting, *(write_embedder(folder / f"{name}.gguf") for name in ("one", "two"))]


@pytest.fixture
def app(start_app, monkeypatch):
    monkeypatch.setattr(eviction, "MAX_CHAT_MODELS", 2)
    monkeypatch.setattr(score, "DEFAULT_CONTEXT", CONTEXT)
    monkeypatch.setattr(backend, "WAKE_EVERY_S", 0.005)
    monkeypatch.setattr(sandbox, "new_child", lambda: nullcontext(InThisProcess()))
    return start_app(threads=1, sequences=2, ram_bytes=RAM_BYTES, speculate=False)


@pytest.fixture
def models(app, files):
    return [app.library.find(str(file)) for file in files]


def slowly(event):
    if isinstance(event, TextDelta):
        time.sleep(0.0005)


def ask(app, model, prompt_tokens, max_tokens, task, listener=slowly, priority="program"):
    request = Request((user("a" * prompt_tokens),), Sampling(0), max_tokens, priority=priority)
    return start_thread(app.router.ask, model, request, listener, task)


def test_two_replies_grow_while_a_load_waits_for_one_of_them(app, models):
    x, y, z = models[:3]
    load(app, y)
    load(app, x)
    hold, (stages, task) = Hold(), stages_and_task()
    replies = [ask(app, y, 1, 300, Task(), lambda event: (hold(event), slowly(event)))]
    assert hold.reached.wait(60)
    replies.append(ask(app, x, 150, 300, Task()))
    until(lambda: app.scheduler.latest.model == x)
    replies.append(ask(app, z, 1, 300, task))
    until(lambda: "Waiting for another reply to end" in stages)
    hold.release()
    wait_for_all(replies)
    assert [reply.result().stats.completion_tokens for reply in replies] == [300] * 3


def test_a_reply_grows_without_waiting_for_the_reply_that_a_load_waits_for(app, models):
    x, y, z = models[:3]
    stages, task = stages_and_task()
    with app.scheduler.acquire(y, Task()):
        hold = Hold()
        reply = ask(app, x, 1, 300, Task(), hold)
        assert hold.reached.wait(60)
        loading = start_thread(app.scheduler.load, z, task)
        until(lambda: "Waiting for another reply to end" in stages)
        hold.release()
        assert (reply.result(60).stats.completion_tokens, loading.done()) == (300, False)
    assert loading.result(60).model == z


def test_a_reply_that_waits_to_grow_until_a_load_has_ended_can_be_stopped(app, models):
    hold, (stages, task), is_loading, may_load = Hold(), stages_and_task(), threading.Event(), threading.Event()
    reply = ask(app, models[0], 1, 300, task, hold)
    assert hold.reached.wait(60)
    slow_disk = Task(lambda progress: progress.stage == "Loading" and (is_loading.set(), may_load.wait(60)))
    loading = start_thread(app.scheduler.load, models[1], slow_disk)
    assert is_loading.wait(60)
    hold.release()
    until(lambda: "Waiting for a model to load" in stages)
    task.cancel()
    assert (reply.result(30).reason, loading.done()) == ("cancelled", False)
    may_load.set()
    assert loading.result(60).model == models[1]


def test_a_reply_grows_while_a_load_evicts_the_model_that_is_indexing(app, models, monkeypatch):
    embedder, other = models[3:]
    index, is_indexing, compute = index_of(64), threading.Event(), Embedder.compute
    may_go_on, hold = threading.Event(), Hold()

    def compute_when_told(*arguments):
        is_indexing.set()
        assert may_go_on.wait(60)
        return compute(*arguments)

    monkeypatch.setattr(Embedder, "compute", compute_when_told)
    indexing = start_thread(app.embeddings.fill, index, embedder, Task())
    assert is_indexing.wait(60)
    generating, generate = threading.Event(), Runner.generate
    monkeypatch.setattr(Runner, "generate", lambda *arguments: (generate(*arguments), generating.set()))
    reply = ask(app, models[0], 1, 300, Task(), lambda event: (hold(event), slowly(event)))
    assert generating.wait(60)
    stages, task = stages_and_task()
    search = start_thread(app.router.embed, other, ["tea"], task)
    until(lambda: "Waiting for another reply to end" in stages)
    may_go_on.set()
    hold.release()
    wait_for_all([reply, search, indexing])
    assert (reply.result().stats.completion_tokens, len(search.result())) == (300, 1)
    assert (indexing.result(), index.count_unembedded()) == (None, 0)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_request_ends_exactly_once_whatever_happens_around_it(app, models, monkeypatch, seed):
    chance, heard, generate, compute = random.Random(seed), [], Runner.generate, Embedder.compute

    def generate_and_listen(runner, request, listener, task):
        heard.append(events := [])
        generate(runner, request, lambda event: (events.append(event), listener(event)), task)

    monkeypatch.setattr(Runner, "generate", generate_and_listen)
    monkeypatch.setattr(Embedder, "compute", lambda *arguments: time.sleep(0.003) or compute(*arguments))
    monkeypatch.setattr(claims, "BACKGROUND_REST_S", 0)  # so that indexing starts in every lull
    grower, chatting, embedding = app.grower, models[:3], models[3:]
    tasks, replies, others = [], [], []

    def type_a_long_draft(task):
        if instance := app.scheduler.latest:
            grower.grow(instance, instance.plan.params.context + 1, task)

    def index(model, task):
        app.embeddings.fill(filled := index_of(40), model, task)
        assert filled.count_unembedded() == 0

    actions = {"ask": 12, "index": 2, "embed": 3, "type": 1, "stop": 2, "load": 1, "reload": 1, "unload": 1}
    for action in ["index", *chance.choices(list(actions), list(actions.values()), k=14)]:
        tasks.append(task := Task())
        model, embedder = chance.choice(chatting), chance.choice(embedding)
        if action == "ask":
            sizes = chance.choice(((1, 1), (1, 300), (120, 200), (200, 100), (300, 5)))  # all but the first must grow
            replies.append(ask(app, model, *sizes, task, priority=chance.choice(("person", "program"))))
        elif action == "index":
            others.append(start_thread(index, embedder, task))
        elif action == "embed":
            others.append(start_thread(app.router.embed, embedder, ["tea " * 20] * 8, task))
        elif action == "type":
            others.append(start_thread(type_a_long_draft, task))
        elif action == "stop":
            chance.choice(tasks).cancel()
        elif action == "unload":
            others.append(start_thread(app.scheduler.unload, chance.choice(models)))
        else:
            others.append(start_thread(getattr(app.scheduler, action), model, task))
        time.sleep(chance.random() * 0.06)

    # Stopping and quitting would also end a deadlock, so most runs do neither.
    ending = chance.choice(("wait", "wait", "wait", "stop", "quit"))
    for task in tasks if ending == "stop" else ():
        task.cancel()
    if ending == "quit":
        others.append(start_thread(app.close))
    wait_for_all(replies + others)
    assert {reply.result().reason for reply in replies} <= {"length", "cancelled"}
    assert [error for one in others if not isinstance(error := one.exception(), Cancelled | None)] == []
    assert app.ledger.held == sum((one.held_bytes for one in app.scheduler.instances), Counter())
    assert app.ledger.held["CPU"] <= RAM_BYTES
    app.close()
    assert (app.scheduler.instances, app.ledger.held) == ([], Counter())
    endings = [[event for event in events if isinstance(event, Finished | Failed)] for events in heard]
    assert endings == [[events[-1]] for events in heard]
