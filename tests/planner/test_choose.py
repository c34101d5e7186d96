import itertools
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inglenook.base.errors import UserError
from inglenook.base.units import GIB
from inglenook.planner import words
from inglenook.planner.choose import Planner
from inglenook.planner.plans import LoadConstraints
from inglenook.planner.throughput import known_bandwidth_gbs
from support.planning import MODELS, machine, plan

EVERY_CONTEXT = (512, 1024, 2048, 4096, 8192, 12288, 16384, 24576, 32768, 65536)

models = st.sampled_from(list(MODELS))
sizes = st.floats(0.2, 24)
memories = st.lists(sizes, min_size=1, max_size=3)
kinds = st.fixed_dictionaries(
    {"bandwidths": st.sampled_from([(900, 300), (20, 10), (900, 10)]), "shared": st.booleans()}
)
constraints = st.fixed_dictionaries(
    {"preference": st.sampled_from(["faster", "balanced", "better"])},
    optional={"context": st.integers(100, 70000), "kv_type": st.sampled_from(["f16", "q8_0"])},
)


@given(models, memories, kinds, constraints)
def test_a_plan_that_fits_stays_within_every_budget(model, memory, kind, wished):
    chosen = plan(model, machine(*memory, **kind), **wished)
    used = [device.use.total_bytes for device in chosen.devices]
    used[0] += sum(used[1:]) if kind["shared"] else 0
    if chosen.fits:
        assert all(size <= gib * GIB for size, gib in zip(used, memory, strict=True))
        assert all(size <= device.budget.budget_bytes for size, device in zip(used, chosen.devices, strict=True))
    assert sum(device.use.weights_bytes for device in chosen.devices) >= chosen.candidate.size_bytes * 0.999
    assert sum(len(device.layers) for device in chosen.devices) == chosen.candidate.weights.layers
    assert chosen.params.context == wished.get("context", chosen.params.context)
    assert chosen.params.kv_type == wished.get("kv_type", chosen.params.kv_type)


@given(models, sizes, st.lists(st.floats(0.2, 8), min_size=1, max_size=2), constraints)
def test_one_more_layer_would_not_have_fitted(model, ram, vram, wished):
    computer = machine(ram, *vram)
    chosen = plan(model, computer, **wished)
    params = chosen.params
    fixed = LoadConstraints(params.context, params.kv_type, params.gpu_layers + 1)
    if params.gpu_layers == chosen.candidate.weights.layers:
        fixed = replace(fixed, cpu_expert_layers=params.cpu_expert_layers - 1) if params.cpu_expert_layers else None
    if chosen.fits and fixed:
        assert not Planner(MODELS[model][0], computer, fixed).best([chosen.candidate]).fits


@given(models, memories, kinds, constraints, st.integers(0, 2), st.floats(0, 8))
def test_more_memory_never_lowers_the_score(model, memory, kind, wished, which, more):
    larger = [gib + more * (n == which % len(memory)) for n, gib in enumerate(memory)]
    before, after = (plan(model, machine(*gib, **kind), **wished) for gib in (memory, larger))
    if before.fits:
        assert after.fits
        assert after.score >= before.score - 1e-9


@settings(max_examples=60)
@given(models, memories, kinds, constraints)
def test_the_search_finds_what_trying_everything_would(model, memory, kind, wished):
    (profile, candidates), computer = MODELS[model], machine(*memory, **kind)
    chosen = plan(model, computer, **wished)
    contexts = [wished["context"]] if "context" in wished else EVERY_CONTEXT
    kv_types = [wished["kv_type"]] if "kv_type" in wished else ["f16", "q8_0"]
    for candidate, context, kv_type in itertools.product(candidates, contexts, kv_types):
        fixed = LoadConstraints(context, kv_type, preference=wished["preference"])
        other = Planner(profile, computer, fixed).best([candidate])
        assert not other.fits or (chosen.fits and other.score <= chosen.score + 1e-9)


@pytest.mark.parametrize(
    ("computer", "preference", "quant", "place"),
    [
        (machine(32, 24), "balanced", "Q8_0", "GPU"),
        (machine(32, 8), "faster", "Q6_K", "GPU"),
        (machine(16), "balanced", "Q4_K_M", "CPU"),
        (machine(16), "better", "Q8_0", "CPU"),
        (machine(32, 6, 6), "balanced", "Q8_0", "2 GPUs"),
    ],
)
def test_an_8b_model_gets_the_quantization_that_an_expert_would_pick(computer, preference, quant, place):
    chosen = plan("dense", computer, preference=preference)
    assert (chosen.candidate.quant, words.place_text(chosen)) == (quant, place)
    assert chosen.params.context >= 8192


@pytest.mark.parametrize("preference", ["balanced", "better"])
def test_twice_the_download_is_not_recommended_for_being_nearly_as_fast(preference):
    profile, (full, eight_bit, *_) = MODELS["tied"]
    nearly_as_fast = replace(full, weights=eight_bit.weights.scaled(1.05))
    chosen = Planner(profile, machine(32), LoadConstraints(preference=preference)).best([nearly_as_fast, eight_bit])
    assert chosen.candidate.quant == "Q8_0"


def test_a_small_gpu_takes_every_layer_and_leaves_experts_in_ram():
    params = plan("experts", machine(32, 4)).params
    assert params.gpu_layers == 25
    assert 0 < params.cpu_expert_layers < 24


def test_when_nothing_fits_it_says_how_much_is_missing_and_what_would():
    (profile, candidates), computer = MODELS["dense"], machine(8)
    too_long = LoadConstraints(context=131072)
    chosen = Planner(profile, computer, too_long).best(candidates)
    reason = words.reason(chosen, profile, computer, too_long, candidates)
    assert f"needs {chosen.missing_bytes / GIB:.1f} GiB more RAM" in reason
    assert "would fit on the CPU at 8,192 tokens" in reason
    tiny = machine(1)
    assert "A model file of up to" in words.reason(plan("dense", tiny), profile, tiny, LoadConstraints(), candidates)


def test_a_kv_type_that_the_model_cannot_use_is_refused():
    with pytest.raises(UserError, match="cannot keep its cache as q4_0"):
        plan("dense", machine(16), kv_type="q4_0")


@pytest.mark.parametrize(
    ("label", "bandwidth"),
    [("NVIDIA GeForce RTX 3080 Ti", 912), ("Apple M2 Max", 400), ("NVIDIA GeForce RTX 4090 Laptop GPU", None)],
)
def test_a_gpu_is_found_in_the_table_by_its_longest_name(label, bandwidth):
    assert known_bandwidth_gbs(label) == bandwidth
