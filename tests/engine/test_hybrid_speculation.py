"""Speculation on models with recurrent layers, and with a multi-token-prediction (MTP) layer of their own."""

import pytest

from inglenook.base.units import MIB
from inglenook.conversation.options import Sampling
from inglenook.engine.decode import speculation
from inglenook.engine.decode.speculation import Speculator, StepCosts
from inglenook.inference.events import Token
from inglenook.planner.params import MTP_WINDOW
from support.accuracy import errors
from support.asking import ask, assistant, engine_with, load
from support.shapes import QWEN35, QWEN35_MTP, TINY, header_of, smaller, write_model
from support.speculating import FEW_WORDS, mtp_model

PROMPT = "The keeper climbed the stair and lit the lamp. " * 3


@pytest.fixture(autouse=True)
def always_draft(monkeypatch):
    """Whether drafting pays depends on the clock, which a test must not."""
    monkeypatch.setattr(StepCosts, "of", lambda _, drafted: 1.0)
    monkeypatch.setattr(speculation, "_LEAST_GAIN", 0)


def logprobs(answer):
    return [event.logprob for event in answer.events if isinstance(event, Token)]


@pytest.mark.parametrize("shape", [TINY["hybrid"], QWEN35], ids=["LFM2", "Qwen3.5"])
def test_a_hybrid_model_takes_rejected_tokens_back(tmp_path, shape):
    path = write_model(tmp_path / "m.gguf", header_of(shape, "f32"), seed=1)
    replies = {}
    for speculate in (False, True):
        with engine_with(path, threads=1, rollback_tokens=3) as engine:
            first = ask(engine, PROMPT, speculate=speculate, **FEW_WORDS)
            replies[speculate] = first, ask(engine, PROMPT, assistant(first.text), "And?", **FEW_WORDS)
    for plain, drafted in zip(replies[False], replies[True], strict=True):
        assert drafted.text == plain.text
        assert logprobs(drafted) == pytest.approx(logprobs(plain), abs=0.02)
    assert replies[True][0].stats.drafted_tokens > replies[True][0].stats.accepted_tokens > 0


@pytest.fixture
def no_ngrams(monkeypatch):
    monkeypatch.setattr(Speculator, "_find", lambda *_: None)


@pytest.mark.parametrize("repeats", [1, MTP_WINDOW // 100], ids=["short", "longer than its window"])
def test_the_mtp_layer_drafts_and_changes_nothing(tmp_path, no_ngrams, repeats):
    with engine_with(
        mtp_model(tmp_path / "m.gguf", reads="token"), 4096, threads=1, rollback_tokens=3, mtp=True
    ) as engine:
        plain = ask(engine, PROMPT * repeats, speculate=False, max_tokens=400)
        drafted = ask(engine, PROMPT * repeats, max_tokens=400)
    assert drafted.text == plain.text
    assert drafted.stats.drafted_tokens > drafted.stats.accepted_tokens > 100


def test_the_mtp_layer_gets_the_hidden_state_from_which_the_last_token_came(tmp_path, no_ngrams, monkeypatch):
    """Passed straight to the output, that state gives the last token again."""
    pairs, real_propose = [], Speculator.propose

    def propose(speculator, tokens, *more):
        if draft := real_propose(speculator, tokens, *more):
            pairs.append((tokens[-1], draft[0]))
        return draft

    monkeypatch.setattr(Speculator, "propose", propose)
    with engine_with(mtp_model(tmp_path / "m.gguf", reads="state"), threads=1, rollback_tokens=3, mtp=True) as engine:
        ask(engine, PROMPT, max_tokens=40, sampling=Sampling(0))
    assert len({last for last, _ in pairs}) > 3
    assert [first for _, first in pairs] == [last for last, _ in pairs]


@pytest.fixture
def large(tmp_path):
    more = QWEN35_MTP.more | {"ssm.inner_size": 2048, "ssm.state_size": 128, "ssm.time_step_rank": 16}
    shape = smaller(QWEN35_MTP, width=1024, hidden=3072, heads=8, head_size=128, more=more)
    return write_model(tmp_path / "large.gguf", header_of(shape))


def test_the_estimate_counts_the_rollback_and_the_mtp_layer(app, large):
    weights, kv, total, _ = errors(app, large, context=2048, kv_type="f16")
    params = app.scheduler.latest.plan.params
    assert (params.mtp, params.rollback_tokens) == (True, 15)
    assert max(weights, kv, total) < 0.01


def test_speculation_is_given_up_before_context(start_app, large):
    plain = load(start_app(speculate=False), large).plan
    needed = plain.devices[0].use.total_bytes + plain.devices[0].other_bytes
    tight = load(start_app(ram_bytes=round((needed + MIB) / 0.92)), large).plan.params
    assert (tight.context, tight.mtp, tight.rollback_tokens) == (plain.params.context, False, 0)
