import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inglenook.base.units import GIB
from inglenook.planner.machines import OtherMachine, described_mac, described_machine, known_gpus
from inglenook.planner.suggest.entries import STARTER, entries
from inglenook.planner.suggest.picks import rank


def ranking(other, preference="balanced"):
    return rank(described_machine(other, described_mac(8 * GIB)), preference)


gpus = st.sampled_from([("", 0), *((name, size) for name, sizes in known_gpus().items() for size in sizes)])


@st.composite
def computers(draw):
    gpu, size = draw(gpus | st.just(("", 0)))
    if gpu.startswith("Apple"):
        return OtherMachine(size, gpu)
    ram_gib = draw(st.floats(3.5, 8) | st.floats(8, 256))
    return OtherMachine(int(ram_gib * GIB), gpu, size, draw(st.floats(0.5, 15) | st.floats(15, 200)))


@given(computers(), st.sampled_from(["faster", "balanced", "better"]))
@settings(max_examples=100)
def test_no_pick_is_under_reading_speed_while_a_faster_model_fits(other, preference):
    ranked = ranking(other, preference)
    fitting = [one for one in ranked.suggestions if one.plan.fits and "chat" in one.entry.uses]
    assert bool(ranked.picks) == bool(fitting)
    for pick in ranked.picks:
        tps = pick.plan.speed.decode_tps
        assert pick.plan.fits
        assert tps >= 8 or all(one.plan.speed.decode_tps <= tps for one in fitting)
        assert pick.entry.name != STARTER or not any(one.is_good for one in fitting if one is not pick)
    assert not fitting or ranked.suggestions[0].role == "balanced"
    assert len(ranked.suggestions) == len(entries())


@pytest.mark.parametrize(
    ("other", "balanced"),
    [
        (OtherMachine(4 * GIB + GIB // 4, ram_bandwidth_gbs=30), "SmolLM2 360M"),
        (OtherMachine(16 * GIB, ram_bandwidth_gbs=77), "Qwen3.5 4B"),
        (OtherMachine(16 * GIB, "RTX 4060", 8 * GIB, 51), "Qwen3.5 9B"),
        (OtherMachine(64 * GIB, "RTX 4090", 24 * GIB, 90), "Qwen3.8 27B"),
        (OtherMachine(48 * GIB, "Apple M4 Pro"), "Qwen3.6 35B A3B"),
    ],
)
def test_the_balanced_pick_suits_the_computer(other, balanced):
    assert ranking(other).suggestions[0].entry.title == balanced


def test_the_picks_run_from_the_quickest_to_the_ablest():
    quick, balanced, ablest = ranking(OtherMachine(16 * GIB, "Apple M4")).picks
    assert quick.plan.speed.decode_tps > balanced.plan.speed.decode_tps > ablest.plan.speed.decode_tps
    assert quick.entry.ability < balanced.entry.ability < ablest.entry.ability


def test_the_preference_moves_the_first_pick():
    other = OtherMachine(48 * GIB, "Apple M4 Pro")
    faster, better = (ranking(other, preference).suggestions[0] for preference in ("faster", "better"))
    assert faster.plan.speed.decode_tps > better.plan.speed.decode_tps
    assert faster.entry.ability < better.entry.ability


def test_a_model_without_a_score_is_placed_by_its_size_and_date():
    ability = {entry.title: entry.ability for entry in entries()}
    assert ability["Llama 3.2 1B"] < ability["LFM2.5 1.2B"]
    assert ability["Llama 3.2 1B"] < ability["Llama 3.2 3B"] < ability["Qwen3 14B"]


def test_a_model_that_sees_is_planned_with_its_projector():
    for one in ranking(OtherMachine(256 * GIB)).suggestions:
        planned = sum(device.use.projector_bytes for device in one.plan.devices)
        assert (planned > one.entry.outline.projector_bytes > 0) == ("images" in one.entry.can), one.entry.name
