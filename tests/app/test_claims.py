"""The queue's rules, shown with a kind of model that the scheduler has never heard of."""

import random
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import pytest

from inglenook.app.runtime import claims, scheduler
from inglenook.app.runtime.eviction import evictions_for_ram
from inglenook.app.runtime.loader import DoesNotFit, Loader, PendingLoad
from inglenook.base.errors import Cancelled
from inglenook.base.tasks import Task
from inglenook.base.units import MIB
from inglenook.inference.request import Request
from inglenook.models.library import LocalModel
from support.asking import load, until, user
from support.chatting import Hold
from support.threads import SEEDS, stages_and_task, start_thread, wait_for_all

ALTO, BASS, TENOR = (LocalModel(name, f"{name}.onnx", "Folder") for name in ("Alto", "Bass", "Tenor"))
VOICE_BYTES = 100 * MIB


@dataclass(eq=False)
class Voice:
    model: LocalModel
    is_usable: bool = True
    is_closed: bool = False

    place = "CPU"
    sequences = 1

    @property
    def held_bytes(self):
        return Counter(CPU=VOICE_BYTES)

    reserved_bytes = held_bytes

    def close(self):
        self.is_closed = True


class VoiceLoader(Loader):
    def __init__(self):
        self.room_for = 1
        self.while_loading = lambda model, task: None
        self.loaded = []

    def checked(self, model):
        return model

    def plan(self, model, loaded, task, *, anyway):
        def start():
            self.while_loading(model, task)
            self.loaded.append(Voice(model))
            return self.loaded[-1]

        return PendingLoad(evictions_for_ram((self.room_for - 1) * VOICE_BYTES, loaded), start)


@pytest.fixture(autouse=True)
def short_rests(monkeypatch):
    monkeypatch.setattr(claims, "BACKGROUND_REST_S", 0)
    monkeypatch.setattr(scheduler, "_QUIET_POLL_S", 0.005)


@pytest.fixture
def voices():
    return VoiceLoader()


@pytest.fixture
def use(app, voices):
    def use(model, task=None):
        with app.scheduler.lease(voices, model, task or Task()) as voice:
            return voice

    return use


def test_a_new_kind_shares_the_ledger_and_goes_when_a_chat_model_needs_the_room(start_app, voices, tiny):
    app = start_app(threads=1, context=512, ram_bytes=VOICE_BYTES + 10 * MIB)
    with app.scheduler.lease(voices, ALTO, Task()) as voice:
        assert (app.scheduler.instances, app.ledger.held) == ([voice], voice.held_bytes)
        assert (app.scheduler.latest, app.scheduler.busy) == (None, False)
    chat = load(app, tiny)
    assert (app.scheduler.instances, app.ledger.held, voice.is_closed) == ([chat], chat.held_bytes, True)


def test_a_model_whose_child_has_died_is_loaded_again(use):
    first = use(ALTO)
    assert use(ALTO) is first
    first.is_usable = False
    assert (use(ALTO) is not first, first.is_closed) == (True, True)


def test_a_lease_within_another_passes_the_load_that_waits_for_the_outer_one(app, voices, use):
    stages, task = stages_and_task()
    with app.scheduler.lease(voices, ALTO, Task()) as alto:
        waiting = start_thread(use, BASS, task)
        until(lambda: "Waiting for another reply to end" in stages)
        assert use(ALTO) is alto
        with pytest.raises(DoesNotFit, match="Tenor does not fit beside Alto, which is in use"):
            use(TENOR)
        voices.room_for = 2
        assert use(TENOR).model == TENOR
    assert waiting.result(60).model == BASS


def test_background_work_gives_way_at_once_and_is_called_again_afterwards(app, voices):
    history = []

    def work(_voice, task):
        history.append("background")
        if len(history) == 1:
            with suppress(Cancelled):  # as a reply does, which ends as "cancelled"
                task.sleep(600)
            return "half"
        return "whole"

    background = start_thread(app.scheduler.run_in_background, voices, ALTO, work, Task())
    until(lambda: history)
    with app.scheduler.lease(voices, BASS, Task(), "program"):
        time.sleep(0.05)
        history.append("program")
    assert (background.result(60), history) == ("whole", ["background", "program", "background"])


def test_a_lease_within_background_work_does_not_make_it_give_way_to_itself(app, voices, use):
    background = start_thread(app.scheduler.run_in_background, voices, ALTO, lambda _, task: use(ALTO, task), Task())
    assert background.result(60).model == ALTO


@pytest.mark.parametrize(("wanted", "loads"), [(BASS, [ALTO, BASS, ALTO]), (ALTO, [ALTO])])
def test_a_background_load_stops_unless_it_is_of_the_model_that_is_wanted(app, voices, use, wanted, loads):
    begun, (stages, task) = [], stages_and_task()

    def while_loading(model, load_task):
        begun.append(model)
        if len(begun) == 1:
            until(lambda: stages)
            load_task.check()

    voices.while_loading = while_loading
    background = start_thread(app.scheduler.run_in_background, voices, ALTO, lambda *_: "done", Task())
    until(lambda: begun)
    use(wanted, task)
    assert (background.result(60), begun) == ("done", loads)


def test_background_work_waits_for_an_engine_that_holds_no_lease_and_can_be_stopped_meanwhile(app, voices, tiny):
    runner, hold, task = load(app, tiny).runner, Hold(), Task()
    runner.generate(Request((user("Hi"),), max_tokens=4), hold, Task())
    assert hold.reached.wait(60)
    stopped = start_thread(app.scheduler.run_in_background, voices, ALTO, lambda *_: None, task)
    reading = start_thread(app.scheduler.give_way, Task())
    time.sleep(0.05)
    task.cancel()
    assert (type(stopped.exception(60)), reading.done(), voices.loaded) == (Cancelled, False, [])
    hold.release()
    assert reading.result(60) is None


@pytest.mark.parametrize("seed", SEEDS)
def test_nested_leases_growths_and_background_work_all_end_and_keep_to_the_memory(app, voices, seed):
    chance, changing = random.Random(seed), threading.Lock()
    voices.room_for = 2

    @contextmanager
    def changing_memory():
        assert changing.acquire(blocking=False)
        time.sleep(0.001)
        yield
        changing.release()

    def while_loading(_model, _task):
        with changing_memory():
            assert sum(not voice.is_closed for voice in voices.loaded) < voices.room_for

    def hold(voice, task, steps):
        for step, model in steps:
            task.sleep(0.001)
            if step == "grow":
                with app.scheduler.resizing(voice, task), changing_memory():
                    pass
            elif step == "lease":
                with suppress(DoesNotFit), app.scheduler.lease(voices, model, task):
                    task.sleep(0.001)
            assert not voice.is_closed

    def claim(model, rank, task, steps):
        if rank == "background":
            return app.scheduler.run_in_background(voices, model, lambda *given: hold(*given, steps), task)
        with app.scheduler.lease(voices, model, task, rank) as voice:
            return hold(voice, task, steps)

    voices.while_loading = while_loading
    models, tasks, claimed = (ALTO, BASS, TENOR), [], []
    for _ in range(30):
        steps = [(chance.choice(("grow", "lease", "rest")), chance.choice(models)) for _ in range(chance.randrange(4))]
        rank = chance.choice(("person", "program", "background"))
        tasks.append(Task())
        claimed.append(start_thread(claim, chance.choice(models), rank, tasks[-1], steps))
        if chance.random() < 0.15:
            chance.choice(tasks).cancel()
        time.sleep(chance.random() * 0.01)
    wait_for_all(claimed)
    for future, task in zip(claimed, tasks, strict=True):
        with suppress(Cancelled if task.cancelled else ()):
            future.result()
