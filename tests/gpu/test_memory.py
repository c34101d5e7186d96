"""Plans against the card's own count, for weightless models of the sizes that people run."""

import pytest

from inglenook.base.units import GIB, MIB
from support.asking import ask, load
from support.cards import FULL_SIZE
from support.shapes import header_of, write_model

WORDS = {"logit_bias": {300: 50}, "ignore_eos": True, "speculate": False}


@pytest.mark.parametrize(
    ("gib", "name"),
    [
        (4, "Qwen3 1.7B"),
        (4, "Llama 3 8B"),
        (8, "Qwen3.5 9B"),
        (8, "Qwen3 30B-A3B"),
        (12, "Gemma 3 12B"),
        (12, "Llama 3 8B"),
    ],
)
def test_a_plan_is_within_a_hundredth_of_what_the_card_counts_after_a_full_batch(card, app, tmp_path, gib, name):
    card.size_bytes, card.is_hollow = gib * GIB, True
    instance = load(app, write_model(tmp_path / "model.gguf", header_of(FULL_SIZE[name], "q4_K")))
    params, gpu = instance.plan.params, instance.plan.devices[1]
    prompt = tuple(300 + at % 200 for at in range(params.batch))
    assert ask(instance.runner, raw=prompt, max_tokens=2, **WORDS).stats.completion_tokens == 2
    planned = gpu.use.total_bytes
    print(
        f"{name} on {gib} GiB, {instance.place}: {planned / MIB:,.0f} MiB planned, {card.own_bytes / MIB:,.0f} counted"
    )
    assert params.gpus
    assert not card.refused_allocations
    assert planned == pytest.approx(card.own_bytes, rel=0.01)
