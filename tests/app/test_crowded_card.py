"""A card whose memory is taken. The card is made up, and the probe runs in this process so that it sees it."""

from types import SimpleNamespace

import pytest

from inglenook.app.estimate import speeds
from inglenook.app.estimate.verify import checked_by_header, stepped_down
from inglenook.app.runtime.chat_loader import ChatLoader
from inglenook.base.child import Child
from inglenook.base.tasks import Task
from inglenook.base.units import GIB, MIB
from inglenook.engine.llama import native
from inglenook.engine.llama.gpu_faults import OutOfMemory
from inglenook.engine.probe import dry_load
from inglenook.engine.probe.probe import Probe
from inglenook.gguf_format.header import BadModelFile
from inglenook.hardware.devices import Device
from inglenook.hardware.machine import Memory
from inglenook.planner.plans import LoadConstraints
from inglenook.planner.throughput import GpuTiming
from support.asking import ask, load
from support.cards import FULL_SIZE
from support.shapes import header_of, write_model

FULL = Memory(0, 0)  # as the engine reports a card on which CUDA cannot make a context
ROOMY = Memory(8 * GIB, 7 * GIB)


@pytest.fixture
def card(unmeasured, monkeypatch):
    """A dry load never finds room on it. `memory` is what the list of devices says."""
    card = SimpleNamespace(label="RTX 4060", memory=ROOMY)
    describe, call = native.describe_device, Child.call

    def devices(*_):
        return [describe(native.cpu_handle()), Device("CUDA0", card.label, "CUDA", card.memory)]

    def described(handle):
        return Device("CUDA0", card.label, "CUDA", FULL) if handle is card else describe(handle)

    def call_probe_here(child, task, function, *arguments):
        is_probe = function.__module__.startswith("inglenook.engine.probe")
        return function(*arguments) if is_probe else call(child, task, function, *arguments)

    monkeypatch.setattr(Child, "call", call_probe_here)
    monkeypatch.setattr(Probe, "devices", devices)
    monkeypatch.setattr(dry_load, "list_devices", devices)
    monkeypatch.setattr(native, "gpu_handles", lambda _: {"CUDA0": card})
    monkeypatch.setattr(native, "describe_device", described)
    return card


def test_a_full_card_means_the_cpu_and_a_notice_that_names_the_cause(card, app, seer):
    card.memory = FULL
    instance = load(app, seer)
    assert (instance.place, instance.plan.projector.device) == ("CPU", "CPU")
    assert "RTX 4060 is not used, since other programs have all of its memory" in instance.notices[0]
    assert ask(instance.runner, "hi").text


def test_a_card_that_our_own_model_fills_is_still_planned_for(card, app, tiny):
    estimate = app.estimator.local(app.library.find(str(tiny)), Task())
    plan = checked_by_header(app.computer, estimate, LoadConstraints(gpu_layers=3), "", Task())
    assert (plan.params.gpus, plan.fits, plan.approximate) == ((("CUDA0", 3),), True, True)


def test_a_full_card_lets_no_bad_file_past_the_probe(card, app, tiny, for_a_fork):
    estimate = app.estimator.local(app.library.find(str(tiny)), Task())
    params = estimate.plan(LoadConstraints(gpu_layers=3)).params
    with app.computer.probing(Task()) as probe, pytest.raises(BadModelFile, match="not laid out"):
        probe.check_load(for_a_fork, params)


@pytest.fixture
def large(tmp_path):
    return write_model(tmp_path / "m.gguf", header_of(FULL_SIZE["Qwen3 1.7B"], "q4_K"))


def test_a_load_steps_straight_down_to_what_another_program_has_left(card, app, large, monkeypatch):
    tried = []

    def start_runner(_loader, _model, _estimate, plan, _task):
        card.memory = Memory(8 * GIB, 20 * MIB)
        tried.append(plan.params.gpu_layers)
        raise OutOfMemory("Memory ran out.") if plan.params.gpus else InterruptedError

    monkeypatch.setattr(ChatLoader, "_start_runner", start_runner)
    with pytest.raises(InterruptedError):
        load(app, large)
    assert tried == [29, 0]
    assert app.computer.devices[1].memory.free_bytes == 20 * MIB


def test_a_step_down_beside_another_model_keeps_three_quarters_for_the_new_one(card, app, large):
    estimate = app.estimator.local(app.library.find(str(large)), Task()).beside({"CUDA0": 3 * GIB})
    plan = estimate.plan(LoadConstraints(context=8192))
    budget = stepped_down(estimate, plan, {}).machine.gpus[0]
    assert budget.limit_bytes - 3 * GIB == plan.devices[1].use.total_bytes * 3 // 4


def test_a_card_that_was_too_full_to_be_timed_is_timed_later(card, app, monkeypatch):
    card.label = "RTX 4060 Laptop GPU"
    outcomes = [OutOfMemory("Too little memory is free."), GpuTiming(200e9, 1e13)]

    def time_gpu(*_):
        if isinstance(outcome := outcomes.pop(0), OutOfMemory):
            raise outcome
        return outcome

    monkeypatch.setattr(speeds, "time_gpu_in_child", time_gpu)
    monkeypatch.setattr(speeds.Speeds, "_measure_cpu", lambda *_: None)
    rough = []
    for _ in range(2):
        app.computer.measure(Task())
        with app.computer.probing(Task()) as probe:
            rough.append(app.computer.machine(probe).gpus[0].throughput.rough)
    assert rough == [True, False]
