"""A plan that follows the chat and the computer, with real computation on the card."""

import json
import math
import os
from dataclasses import replace

import pytest

from inglenook.app.estimate import longer_chats
from inglenook.app.runtime import giving_way, gpu_races
from inglenook.base.tasks import Task
from inglenook.base.units import GIB, MIB
from inglenook.chats.tree import Chat
from inglenook.inference.events import Token
from inglenook.planner.expert_cache import with_expert_cache
from support import breakable_card, real
from support.asking import ask, load
from support.chatting import BRIEF, say
from support.moving import CACHE_HEAVY, answer, crowd_to_fit, story
from support.shapes import TINY, header_of, write_model


def odds(events):
    first = next(event for event in events if isinstance(event, Token))
    return {token.id: math.exp(token.logprob) for token in first.alternatives}


def difference(one, other):
    likeliest = list(odds(one.events).items())[:10]
    return max(abs(share - odds(other.events).get(token, 0)) for token, share in likeliest)


def test_a_chat_grows_fourfold_with_its_cache_and_a_short_one_moves_the_weights_back(
    card, app, start_app, tmp_path, monkeypatch
):
    path = write_model(tmp_path / "model.gguf", header_of(CACHE_HEAVY, "f16"), seed=1)
    instance = crowd_to_fit(app, path, card.leave)
    first = instance.plan
    assert instance.place == "GPU"
    tokens = story(4 * first.params.context)
    answer(app, path, raw=tokens[: first.params.context - 9])
    grown = answer(app, path, raw=tokens, alternatives=20)
    assert app.scheduler.latest is instance
    assert instance.plan.params.context >= 4 * first.params.context
    assert "GPU + CPU" in instance.place
    assert grown.stats.cached_tokens == first.params.context - 9
    assert "tokens a second instead of" in app.heard[-1]
    assert not card.refused_allocations

    monkeypatch.setattr(longer_chats, "_WORTH_MOVING", 0)  # a model this small gains nothing from a GPU
    instance.load_s = -math.inf
    answer(app, path, "Hello")
    assert instance.place == "GPU"

    app.scheduler.unload()
    card.others_bytes = 0
    fresh = answer(app, path, raw=tokens, alternatives=20)
    assert (fresh.stats.cached_tokens, app.scheduler.latest.place) == (0, "GPU")
    app.scheduler.unload()
    # The card and the CPU round differently, so two fresh loads show what counts as the same.
    on_cpu = start_app(gpu_layers=0)
    rounding = difference(fresh, answer(on_cpu, path, raw=tokens, alternatives=20))
    carried = first.params.context - 9
    wrong = difference(fresh, answer(on_cpu, path, raw=(270,) * carried + tokens[carried:], alternatives=20))
    moved = difference(fresh, grown)
    print(f"The likeliest ten differ by {moved:.4f}; on the CPU by {rounding:.4f}; with a wrong start by {wrong:.4f}")
    assert moved < min(2 * rounding, wrong / 5)


def test_an_idle_model_gives_way_to_a_game_and_returns_with_its_chat(card, app, tiny, monkeypatch):
    monkeypatch.setattr(giving_way, "IDLE_S", 1e-9)
    chat = app.chats.create(Chat(options=BRIEF))
    read = say(app, chat, tiny, "word " * 60).stats.prompt_tokens
    app.card_watcher.look()
    card.leave(GIB)
    app.card_watcher.look()
    assert app.scheduler.instances
    card.leave(20 * MIB)
    app.card_watcher.look()
    assert (app.scheduler.instances, card.own_bytes) == ([], 0)
    assert "Another program needs the GPU" in app.heard[-1]
    card.others_bytes = 0
    assert say(app, chat, tiny).stats.cached_tokens >= read
    assert app.scheduler.latest.place == "GPU"


def test_the_back_end_samples_the_same_greedy_text_and_gives_the_logits_back_afterwards(app, tiny):
    instance = load(app, tiny)
    plain = ask(instance.runner, "Hello", max_tokens=8).text
    assert ask(instance.runner, "Hello", max_tokens=8, samples_on_back_end=True).text == plain
    assert ask(instance.runner, "Hello", max_tokens=8, alternatives=1).text == plain


def test_the_cache_of_experts_takes_the_planned_memory_and_is_kept_only_if_it_wins(
    card, start_app, tmp_path, monkeypatch
):
    shape = replace(TINY["plain"], architecture="qwen3moe", layers=4, experts=(32, 2, 64))
    path = write_model(tmp_path / "experts.gguf", header_of(shape, "f16"), seed=1)
    app = start_app(context=256)
    instance = load(app, path)
    with app.scheduler.resizing(instance, Task()):
        split = instance.estimate.plan(replace(instance.constraints, cpu_expert_layers=1))
        app.mover.move(instance, split, instance.estimate, Task())
    text, held = ask(instance.runner, "Hello", max_tokens=4).text, instance.measured["Vulkan0"].weights_bytes
    for cached_s, wins in ((2, False), (0.5, True)):
        monkeypatch.setattr(
            gpu_races, "_reply_s", lambda one, *_, s=cached_s, **__: s if one.plan.params.expert_cache_bytes else 1
        )
        options = app.benchmark.races.run(instance, Task())
        assert (options.caches_experts, options.samples_on_back_end) == (wins, False)
        assert bool(instance.plan.params.expert_cache_bytes) == wins
        assert ask(instance.runner, "Hello", max_tokens=4).text == text
    assert instance.plan.params == with_expert_cache(split).params
    assert instance.measured["Vulkan0"].weights_bytes == pytest.approx(held, rel=0.1)


def test_the_races_run(app, tiny, monkeypatch):
    monkeypatch.setattr(gpu_races, "ANSWER_TOKENS", 4)
    instance = load(app, tiny)
    assert app.benchmark.races.are_due(instance)
    assert not app.benchmark.races.run(instance, Task()).caches_experts
    assert not app.benchmark.races.are_due(instance)


def test_an_embedding_model_goes_on_in_ram_when_its_card_is_lost(card, app):
    model = app.library.add_file(real.real_model(real.EMBEDDING))
    card.is_hollow = True
    app.router.embed(model, ["A ferry."], Task())
    assert app.scheduler.instances[0].place == "GPU"
    card.submissions_to_loss = 1
    ferry, boat, tax = (one.vector for one in app.router.embed(model, ["A ferry.", "A boat.", "Income tax."], Task()))
    assert (card.losses, app.scheduler.instances[0].place) == (1, "CPU")
    assert ferry @ boat > ferry @ tax + 0.2


def test_an_unused_integrated_gpu_is_never_started(card, inglenook, tiny, tmp_path):
    environment = os.environ | breakable_card.with_integrated_gpu(tmp_path)
    devices = inglenook.json("doctor", env=environment)["devices"]
    assert [(one["name"], one["label"]) for one in devices[1:]] == [
        ("Vulkan0", "Test GPU as Radeon 780M"),
        ("Vulkan1", "Test card as RTX 4060"),
    ]
    with inglenook.start("ask", tiny, "Hello", "--max-tokens", 3, "--json", env=environment) as process:
        card.victim = process.pid
        card.submissions_to_loss = 1 << 40
        assert json.loads(process.communicate()[0])["completion_tokens"] == 3
    assert card.submissions_to_loss < 1 << 40
    assert not card.integrated_devices
