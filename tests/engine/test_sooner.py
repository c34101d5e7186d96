"""Caches and speculation save time, and must change nothing else."""

import random
from collections import Counter

import pytest

from inglenook.base.errors import Cancelled
from inglenook.base.tasks import Task
from inglenook.base.units import GIB
from inglenook.conversation.options import Sampling
from inglenook.engine import inference_thread
from inglenook.engine.decode import speculation
from inglenook.engine.decode.speculation import Speculator, StepCosts
from inglenook.engine.decode.tuning import thread_counts, tune
from inglenook.engine.kv.saved_states import StateFolder
from inglenook.engine.llama.prefix import shared_length
from inglenook.inference.events import Token
from inglenook.planner.params import LoadParams, Tuning
from support.asking import ask, assistant, engine_with, start, system, until, user
from support.shapes import TINY, write_tiny

LONG = "The keeper climbed the stair and lit the lamp. " * 12
CODE = "def total(prices):\n    result = 0\n    for price in prices:\n        result += price\n    return result\n"
OF_A = {"chat": "a", "reads_chat_cache": True}


@pytest.fixture
def folder(tmp_path):
    return StateFolder(tmp_path / "states", lambda: GIB, lambda chat: True)


@pytest.fixture(params=TINY)
def each_kind(request, tmp_path):
    return write_tiny(tmp_path / "tiny.gguf", request.param)


@pytest.fixture
def always_draft(monkeypatch):
    """Whether guessing pays depends on the clock, which a test must not."""
    monkeypatch.setattr(StepCosts, "of", lambda _, guesses: 1.0)
    monkeypatch.setattr(speculation, "_LEAST_GAIN", 0)


def test_a_chat_resumes_after_a_restart_with_the_same_reply(each_kind, folder):
    later = [LONG, assistant("Yes."), "And then?"]
    with engine_with(each_kind) as engine:
        plain = ask(engine, *later)
    with engine_with(each_kind, folder) as engine:
        first = ask(engine, LONG, **OF_A)
    with engine_with(each_kind, folder) as engine:
        restored = ask(engine, *later, **OF_A)
    assert restored.stats.cached_tokens > first.stats.prompt_tokens - 16
    assert restored.text == plain.text


def test_the_real_model_gives_the_same_reply_from_a_restored_cache(smol, folder):
    with engine_with(smol, folder) as engine:
        plain = ask(engine, f"{LONG} Who lit the lamp?", **OF_A)
    with engine_with(smol, folder) as engine:
        restored = ask(engine, f"{LONG} Who lit the lamp?", **OF_A)
    assert (plain.stats.cached_tokens, restored.stats.cached_tokens) == (0, plain.stats.prompt_tokens - 1)
    assert restored.text == plain.text


def test_a_chat_is_saved_when_it_is_left_and_when_it_is_idle(tiny, folder, monkeypatch):
    with engine_with(tiny, folder) as engine:
        ask(engine, LONG, **OF_A)
        monkeypatch.setattr(inference_thread, "SAVE_WHEN_IDLE_S", 0.05)
        ask(engine, "Another matter. " * 9, chat="b", reads_chat_cache=True)
        until(lambda: len(list(folder.path.glob("*.note"))) == 2)
        assert ask(engine, LONG, **OF_A).stats.cached_tokens > len(LONG)


def test_a_shared_system_prompt_is_computed_once(each_kind, folder):
    with engine_with(each_kind, folder) as engine:
        ask(engine, system(LONG), "First", **OF_A)
        assert ask(engine, system(LONG), "Second", chat="b", reads_chat_cache=True).stats.cached_tokens > len(LONG)
    with engine_with(each_kind, folder) as engine:
        assert ask(engine, system(LONG), "Third", chat="c", reads_chat_cache=True).stats.cached_tokens > len(LONG)


@pytest.mark.parametrize("ending", ["state", "note", "points"])
@pytest.mark.parametrize("harm", ["flip", "cut", "remove"])
def test_a_damaged_file_is_a_miss(tiny, folder, ending, harm):
    with engine_with(tiny, folder) as engine:
        plain = ask(engine, LONG, **OF_A)
    (file,) = folder.path.glob(f"*.{ending}")
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 0x40
    file.write_bytes(data if harm == "flip" else data[: len(data) // 2])
    if harm == "remove":
        file.unlink()
    with engine_with(tiny, folder) as engine:
        again = ask(engine, LONG, **OF_A)
    assert (again.stats.cached_tokens, again.text) == (0, plain.text)


def test_a_changed_model_or_cache_type_is_a_miss(tmp_path, folder):
    path = write_tiny(tmp_path / "m.gguf")
    for seed, kv_type in ((1, "f16"), (None, "q8_0"), (2, "f16")):
        if seed:
            write_tiny(path, seed=seed)
        with engine_with(path, folder, kv_type=kv_type) as engine:
            assert ask(engine, LONG, **OF_A).stats.cached_tokens == 0


def test_the_folder_keeps_to_its_limit_and_drops_the_oldest(tiny, folder):
    with engine_with(tiny, folder) as engine:
        ask(engine, LONG, **OF_A)
    one = sum(file.stat().st_size for file in folder.path.iterdir())
    folder.limit_bytes = lambda: one * 5 // 2
    with engine_with(tiny, folder) as engine:
        for name in "bcd":
            ask(engine, name + LONG, chat=name, reads_chat_cache=True)
    assert one * 3 // 2 < sum(file.stat().st_size for file in folder.path.iterdir()) <= one * 5 // 2
    with engine_with(tiny, folder) as engine:
        assert ask(engine, f"d{LONG}", chat="d", reads_chat_cache=True).stats.cached_tokens > len(LONG)
        assert ask(engine, LONG, **OF_A).stats.cached_tokens < 20


def test_a_forgotten_chat_is_not_saved_again_from_memory(tiny, folder):
    with engine_with(tiny, folder) as engine:
        ask(engine, LONG, **OF_A)
        folder.forget(["a"])
    assert not list(folder.path.glob("*"))


def test_reading_ahead_leaves_send_a_few_tokens_and_the_same_reply(each_kind):
    with engine_with(each_kind) as engine:
        plain = ask(engine, f"{LONG}Why?")
        ask(engine, "Something else")
        for typed in (LONG[:100], LONG[:333], f"{LONG}Wh"):
            assert ask(engine, typed, purpose="prefill").text == ""
        sent = ask(engine, f"{LONG}Why?")
    assert sent.stats.prompt_tokens - sent.stats.cached_tokens < 32  # this vocabulary has a token for each byte
    assert sent.text == plain.text


def test_reading_ahead_gives_way_to_a_real_request(smol):
    with engine_with(smol, context=8192) as engine:
        ahead = start(engine, LONG * 40, purpose="prefill")
        until(lambda: ahead.events)
        assert "Paris" in ask(engine, "What is the capital of France?").text
        assert ahead.wait().reason == "cancelled"


def test_guessing_gives_the_real_models_plain_reply(smol, always_draft):
    question = f"Repeat this code exactly:\n```python\n{CODE}```"
    with engine_with(smol) as engine:
        plain = ask(engine, question, max_tokens=40, speculate=False)
        drafted = ask(engine, question, max_tokens=40)
    assert (plain.stats.drafted_tokens, drafted.text) == (0, plain.text)
    assert 10 < drafted.stats.accepted_tokens <= drafted.stats.drafted_tokens


def test_wrong_guesses_leave_no_trace_in_any_kind_of_cache(each_kind, always_draft):
    with engine_with(each_kind) as engine:
        few = {"logit_bias": dict.fromkeys(range(110, 114), 60), "sampling": Sampling(2, seed=5), "max_tokens": 150}
        plain = ask(engine, LONG, speculate=False, alternatives=0, **few)
        drafted = ask(engine, LONG, alternatives=0, **few)
        is_recurrent = engine._model._kind.recurrent
    # Rounding can tip a random draw, so the model's odds are compared, as far as the draws agree.
    same = shared_length(plain.text, drafted.text)
    odds = [[event.logprob for event in one.events if isinstance(event, Token)][:same] for one in (plain, drafted)]
    assert same > 60
    assert odds[1] == pytest.approx(odds[0], abs=0.02)
    assert (
        drafted.stats.drafted_tokens == 0
        if is_recurrent
        else drafted.stats.drafted_tokens > drafted.stats.accepted_tokens > 0
    )


def test_a_draft_model_guesses_and_changes_nothing(smol, always_draft):
    with engine_with(smol, draft=smol) as engine:
        plain = ask(engine, "Describe the sea.", max_tokens=24, speculate=False)
        drafted = ask(engine, "Describe the sea.", max_tokens=24)
    assert drafted.text == plain.text
    assert drafted.stats.accepted_tokens > drafted.stats.completion_tokens / 3


def test_a_draft_model_of_another_vocabulary_is_left_out_with_a_notice(smol, tiny):
    with engine_with(smol, draft=tiny) as engine:
        assert "another vocabulary" in engine.info.notices[0]
        assert ask(engine, "Hello").text


def draft_lengths(text, token_cost):
    speculator, at, lengths = Speculator(StepCosts(), None), 1, Counter()
    while at < len(text) - 16:
        guesses = speculator.propose(text[:at], 15)
        right = next((n for n, guess in enumerate(guesses) if guess != text[at + n]), len(guesses))
        speculator.note(len(guesses), text[at : at + right + 1], 1 + token_cost * len(guesses))
        at += right + 1
        lengths[len(guesses)] += 1
    return lengths


def test_the_length_of_a_guess_follows_what_it_gains():
    chance = random.Random(1)
    copied, noise = chance.sample(range(9000), 200) * 4, chance.choices(range(12), k=2000)
    assert min(draft_lengths(copied, cost)[15] for cost in (0.02, 0.1, 0.3)) > 20
    for text, cost in ((noise, 0.4), (copied, 1.0)):  # where drafts gain nothing, trying them costs next to nothing
        lengths = draft_lengths(text, cost)
        assert lengths[0] > 0.8 * lengths.total()
        assert sum(steps * (1 + cost * length) for length, steps in lengths.items()) < 1.02 * (len(text) - 16)


def test_scoring_a_reply_gives_the_odds_that_it_was_sampled_with(smol):
    with engine_with(smol) as engine:
        made = ask(engine, "Describe the sea.", max_tokens=20, alternatives=3)
        scored = ask(
            engine, user("Describe the sea."), assistant(made.text), resume=True, purpose="score", alternatives=3
        )
    first, second = ([event for event in one.events if isinstance(event, Token)] for one in (made, scored))
    assert [token.id for token in second] == [token.id for token in first]
    assert [token.logprob for token in second] == pytest.approx([token.logprob for token in first], abs=0.25)
    assert all(token.alternatives[0].id == token.id for token in first)


def test_the_person_goes_before_other_programs(tiny):
    with engine_with(tiny, context=32768, sequences=2) as engine:
        plain = ask(engine, "Count to 1", max_tokens=60, ignore_eos=True)
        others = [start(engine, f"Count to {n}", max_tokens=15_000, ignore_eos=True) for n in (5, 1, 6)]
        until(lambda: others[1].text)
        assert ask(engine, "Hello", priority="person", max_tokens=4).text
        assert not others[0].ended.is_set()
        assert not others[2].text
        interrupted_at = len(others[1].text)
        until(lambda: len(others[1].text) > interrupted_at + 40)
        assert others[1].text[:40] == plain.text[:40]


def test_tuning_gives_settings_that_load(tiny):
    with engine_with(tiny) as engine:
        tuning = engine.tune(Task(), (2, 1))
        assert tuning.threads in (1, 2)
        assert engine.tune(Task(), ()).threads == Tuning().threads
    with engine_with(tiny, **vars(tuning)) as engine:
        assert ask(engine, "Hello").stats.completion_tokens


@pytest.mark.parametrize(
    ("fast", "every", "counts"), [(2, 10, (2, 10, 6, 1)), (8, 8, (8, 7, 6, 4)), (1, 1, (1,)), (1, 4, (1, 4, 2))]
)
def test_fast_cores_race_all_cores_and_fewer(fast, every, counts):
    assert thread_counts(fast, every) == counts


@pytest.mark.parametrize(("slow_core", "threads"), [(0.5, 10), (0.005, 2)])
def test_slow_cores_are_used_only_where_they_clearly_win(monkeypatch, slow_core, threads):
    def seconds(_model, params, _tokens, _task):
        return (1 / (min(params.threads, 2) + slow_core * max(0, params.threads - 2)),) * 2

    monkeypatch.setattr("inglenook.engine.decode.tuning._time", seconds)
    found = tune(None, LoadParams(512), Task(), thread_counts(2, 10))
    assert (found.threads, found.prompt_threads) == (threads, threads)


def test_tuning_gives_way_to_a_request(tiny):
    asked = []
    with engine_with(tiny) as engine:
        with pytest.raises(Cancelled):
            engine.tune(Task(lambda _: asked.append(start(engine, "Hello"))), (2, 1))
        assert asked[0].wait().reason != "cancelled"


def test_a_costly_single_guess_does_not_rule_out_long_ones():
    costs = StepCosts()
    costs.note(0, 0.018)
    costs.note(1, 0.044)
    assert costs.best([0.95])[0] == 0
    assert costs.best([0.95] * 15)[0] > 5
