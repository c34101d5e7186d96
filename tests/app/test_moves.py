"""A chat that outgrows its GPU, and a GPU that fails. An RPC worker is the GPU; `tests/gpu` has a card."""

from dataclasses import replace

import pytest

from inglenook.app.estimate.longer_chats import faster_plan, grown, longest_plan, moves_weights, replanned
from inglenook.base.tasks import Task
from inglenook.base.units import GIB, MIB
from inglenook.chats.tree import Chat
from inglenook.conversation.options import ChatOptions
from inglenook.engine.llama import bridge, native
from inglenook.engine.llama.gpu_faults import ComputeFailed
from inglenook.engine.llama.warm_up import warm_up
from inglenook.inference.request import Request
from inglenook.planner.expert_cache import with_expert_cache
from inglenook.planner.params import GpuOptions, LoadParams
from inglenook.planner.plans import LoadConstraints
from support.asking import GREEDY, ask, load
from support.cards import FULL_SIZE
from support.chatting import say
from support.moving import CACHE_HEAVY, answer, crowd_to_fit, story
from support.scripted import write_scripted
from support.shapes import header_of, write_model

WORDS = [f"w{number} " for number in range(8)]
ERROR = 4


class Metal:
    """As in ggml-metal-context.m: a failed command buffer is only logged, and that context computes nothing more."""

    def __init__(self, monkeypatch):
        self.computes_to_failure = 0
        self.logs = True
        self._failed = None
        self._compute = bridge.compute
        monkeypatch.setattr(bridge, "compute", self.compute)

    def compute(self, context, batch):
        if batch is self._failed:
            return -3
        self.computes_to_failure -= 1
        if self.computes_to_failure:
            return self._compute(context, batch)
        self._failed = batch
        if self.logs:
            native.log_callback(ERROR, b"ggml_metal_synchronize: error: command buffer 0 failed with status 5\n", None)
        return 0


def test_a_reply_goes_on_after_a_command_buffer_of_metal_fails(worker, start_app, tmp_path, monkeypatch):
    metal, app = Metal(monkeypatch), start_app(rpc=(worker,), context=512, speculate=False)
    speaker = write_scripted(tmp_path / "speaker.gguf", WORDS)
    assert load(app, speaker).place == "GPU"
    metal.computes_to_failure = 4
    reply = say(app, app.chats.create(Chat(options=ChatOptions(sampling=GREEDY))), speaker)
    assert reply.message.text.split() == "".join(WORDS).split()
    assert app.heard[-1].startswith("The GPU ran out of memory.")


def test_a_caller_that_cannot_have_the_model_loaded_again_is_told(worker, start_app, tiny, monkeypatch):
    metal, app = Metal(monkeypatch), start_app(rpc=(worker,))
    instance = load(app, tiny)
    metal.computes_to_failure = 2
    with pytest.raises(ComputeFailed):
        ask(instance.runner, "Hello")
    assert ask(load(app, tiny).runner, "Hello").text


def test_a_load_finds_that_metal_ran_out_even_if_nothing_is_logged(app, tiny, monkeypatch):
    context = load(app, tiny).runner._model.weights.context
    metal = Metal(monkeypatch)
    metal.computes_to_failure, metal.logs = 1, False
    monkeypatch.setattr("inglenook.engine.llama.warm_up.local_cards", lambda *_: [native.cpu_handle()])
    with pytest.raises(Exception, match="Memory ran out while loading"):
        warm_up(context.batch, "tiny", LoadParams(256, batch=16), native.Backends(), Task())


def test_a_chat_outgrows_the_gpu_and_keeps_its_cache_and_its_text(worker, start_app, tmp_path):
    path = write_model(tmp_path / "model.gguf", header_of(CACHE_HEAVY, "f32"), seed=1)
    app = start_app(rpc=(worker,))
    tokens = story(500)
    expected = answer(app, path, raw=tokens, max_tokens=40, speculate=False).text
    app.scheduler.unload()
    instance = crowd_to_fit(app, path, lambda _: None)
    app.settings.set(vram_cap_bytes=instance.plan.devices[1].use.total_bytes * 8 // 7 + MIB // 8)
    assert instance.place == "GPU"
    assert answer(app, path, raw=tokens, max_tokens=40).text == expected
    assert (instance.plan.params.context, "CPU" in instance.place) == (1024, True)
    assert app.heard[-1].startswith("This chat has outgrown the GPU's memory.")
    assert answer(app, path, raw=tokens).stats.cached_tokens == len(tokens) - 1


def test_a_raw_prompt_is_counted_so_that_a_long_one_is_not_taken_for_a_short_chat(app, tiny):
    prompter = load(app, tiny).info.prompter
    assert prompter.count_request(Request((), raw=story(100))) == 100
    text = Request((), raw="Once upon a time " * 5)
    assert prompter.count_request(text) == len(prompter.build(text).tokens)


@pytest.fixture
def on_card(start_app, tmp_path):
    def estimate(name, gib):
        app = start_app(describes_machine=True, vram_bytes=(gib * GIB,), ram_bytes=64 * GIB)
        path = write_model(tmp_path / "model.gguf", header_of(FULL_SIZE[name], "q4_K"))
        return app.estimator.local(app.library.find(str(path)), Task())

    return estimate


def test_a_full_card_no_longer_ends_a_chat_of_a_mixture_of_experts(on_card):
    estimate, free = on_card("Qwen3 30B-A3B", 8), LoadConstraints()
    first = estimate.plan(free)
    assert (
        grown(estimate, first, free, 2 * first.params.context, may_move=False).params.context < 2 * first.params.context
    )
    longest = longest_plan(estimate, first, free)
    assert (longest.params.context, longest.params.kv_type) == (estimate.profile.trained_context, first.params.kv_type)
    assert longest.params.cpu_expert_layers > first.params.cpu_expert_layers
    assert longest.speed.decode_tps < first.speed.decode_tps
    assert longest_plan(estimate, first, LoadConstraints(context=4096)).params == first.params


def test_a_cache_of_experts_is_planned_only_after_a_timing_and_takes_no_more_of_the_card(on_card):
    estimate = on_card("Qwen3 30B-A3B", 12)
    plain = estimate.plan(LoadConstraints())
    cached = replace(estimate, gpu_options=GpuOptions(caches_experts=True)).plan(LoadConstraints())
    assert (plain.params.expert_cache_bytes, cached) == (0, with_expert_cache(plain))
    assert cached.devices[1].use == plain.devices[1].use
    assert cached.devices[0].use.weights_bytes == plain.devices[0].use.weights_bytes + cached.params.expert_cache_bytes
    assert not moves_weights(cached, estimate.resized(cached, cached.params.context))


def test_a_long_chat_of_a_dense_model_keeps_attention_on_the_card(on_card):
    estimate = on_card("Llama 3 8B", 8)
    first = estimate.plan(LoadConstraints(8192, "f16"))
    long = replanned(estimate, first, LoadConstraints(), 32768)
    assert long.params.has_feed_forward_apart
    assert long.params.gpu_layers == first.params.gpu_layers
    by_layers = estimate.plan(LoadConstraints(32768, "f16"))
    assert estimate.speed_at(long, 30000).decode_tps > estimate.speed_at(by_layers, 30000).decode_tps


def test_weights_go_back_for_a_short_chat_only_if_that_wins_its_time_back(on_card):
    estimate, free = on_card("Llama 3 8B", 8), LoadConstraints()
    first = estimate.plan(LoadConstraints(8192, "f16"))
    long = replanned(estimate, first, free, 65536)
    assert faster_plan(estimate, long, free, 8192, 100, load_s=10).params == first.params
    assert not faster_plan(estimate, long, free, 8192, 100, load_s=3600)
    assert not faster_plan(estimate, long, free, 131072, 50000, load_s=10)


def test_fit_gives_the_longest_chat(inglenook, tmp_path):
    path = write_model(tmp_path / "model.gguf", header_of(FULL_SIZE["Llama 3 8B"], "q4_K"))
    planned = inglenook.json("fit", path, "--vram", "8G", "--ram", "32G")
    assert planned["longest_context"] == 131072 > planned["context"]
    assert 0 < planned["decode_tps_longest"] < planned["decode_tps"]
    assert "A chat can grow to 131,072 tokens" in inglenook("fit", path, "--vram", "8G", "--ram", "32G")


def test_fit_shows_the_plan_that_loading_anyway_would_use(inglenook, tmp_path):
    path = write_model(tmp_path / "model.gguf", header_of(FULL_SIZE["Qwen3 1.7B"], "q4_K"))
    planned = inglenook.json("fit", path, "--ram", "512M", "--load-anyway")
    assert (planned["context"], planned["fits"], planned["mapped"]) == (8192, False, True)


def test_the_test_of_this_computer_names_nothing_private(inglenook, tiny, home):
    process = inglenook.start("doctor", "--test", "--model", tiny)
    report = process.communicate()[0].decode()
    outcomes = {line[:12].strip(): line[13:].partition(".")[0] for line in report.splitlines()}
    assert [outcomes[name] for name in ("Memory", "Growth", "Restore", "Crowded card")] == [*["Passed"] * 3, "Skipped"]
    assert "predicted" in report
    assert not any(private in report for private in (tiny.stem, str(home.parent), str(tiny.parent)))
    assert "needs a chat model" in inglenook("doctor", "--test", fails=True)
