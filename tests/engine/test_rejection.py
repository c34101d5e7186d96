"""Sampled drafts are accepted more often at a temperature, and leave the model's distribution as it is."""

import secrets

import numpy as np
import pytest

from inglenook.conversation.options import Sampling
from inglenook.engine.decode import speculation
from inglenook.engine.decode.drafter import RecentTime
from inglenook.engine.decode.rejection import DraftSampling, DraftToken
from inglenook.engine.decode.speculation import Speculator, StepCosts
from inglenook.inference.events import Token
from inglenook.inference.request import Tool
from support.asking import ask, engine_with
from support.drafters import OVERCONFIDENT, write_pair, write_target

TEMPERATURE, WORDS = 1.5, 4
HOT = Sampling(TEMPERATURE, top_k=WORDS, top_p=1, min_p=0, repeat_penalty=1)
TOOLS = (Tool("look", "", {}),)
# The chi-squared statistic of four outcomes exceeds this once in a thousand.
CHI_SQUARED_LIMIT = 16.3


@pytest.fixture(autouse=True)
def repeatable(monkeypatch):
    """The drafter is asked at every step, and a request without a seed always gets the same one."""
    monkeypatch.setattr(StepCosts, "of", lambda _, drafted: 1.0)
    monkeypatch.setattr(speculation, "_LEAST_GAIN", 0)
    monkeypatch.setattr(Speculator, "_find", lambda *_: None)
    monkeypatch.setattr(RecentTime, "note", lambda *_: None)
    monkeypatch.setattr(secrets, "randbits", lambda _: 11)


def chi_squared(seen, expected):
    return float(((seen - expected) ** 2 / expected).sum())


@pytest.mark.parametrize("drafter", [(0.4, 0.3, 0.2, 0.1), (0.05, 0.05, 0.1, 0.8), (0.5, 0.5), (0.2,) * 5], ids=str)
def test_tokens_have_the_models_distribution_whatever_the_drafters(drafter):
    model = np.array([0.4, 0.3, 0.2, 0.1], np.float32)
    sampling = DraftSampling(Sampling(1, top_k=0, top_p=1, min_p=0), seed=3)
    trials, seen, accepted = 2000, np.zeros(4), 0
    for _ in range(trials):
        draft = sampling.draw(np.log(np.array(drafter, np.float32)))
        token = sampling.verify(draft, np.arange(4, dtype=np.int32), model)
        seen[token] += 1
        accepted += token == draft.token
    assert chi_squared(seen, trials * model) < CHI_SQUARED_LIMIT
    assert accepted / trials == pytest.approx(sum(map(min, model, drafter)), abs=0.03)


def test_a_drafter_whose_logits_are_no_numbers_leaves_the_token_to_the_model():
    sampling = DraftSampling(HOT, seed=3)
    assert sampling.draw(np.full(4, np.nan, np.float32)).odds is None
    assert sampling.verify(DraftToken(0, {0: np.nan}), np.arange(2), np.array([0.5, 0.5])) is None


def drafting(kind, folder, weights=None):
    if kind == "model":
        draft = write_target(folder / "small.gguf", "eagle3", weights)
        return engine_with(write_target(folder / "m.gguf", "eagle3"), draft=draft)
    model, drafter = write_pair(folder, kind, weights=weights)
    return engine_with(model, drafter=drafter, rollback_tokens=3)


@pytest.mark.parametrize(("kind", "tools"), [("mtp", ()), ("model", TOOLS)], ids=["MTP", "draft model and tools"])
def test_a_reply_has_the_models_distribution_beside_an_overconfident_drafter(tmp_path, kind, tools):
    with drafting(kind, tmp_path, OVERCONFIDENT) as engine:
        answer = ask(engine, "Go on.", sampling=HOT, max_tokens=1000, alternatives=WORDS, tools=tools)
    seen, expected = np.zeros(WORDS), np.zeros(WORDS)
    for step in (event for event in answer.events if isinstance(event, Token)):
        weights = np.exp(np.array([one.logprob for one in step.alternatives]) / TEMPERATURE)
        expected += weights / weights.sum()
        seen += [one.id == step.id for one in step.alternatives]
    assert seen.sum() == 1000
    assert answer.stats.drafted_tokens > answer.stats.accepted_tokens > 300
    assert chi_squared(seen, expected) < CHI_SQUARED_LIMIT


@pytest.fixture(scope="module")
def perfect(tmp_path_factory):
    with drafting("model", tmp_path_factory.mktemp("perfect")) as engine:
        yield engine


@pytest.mark.parametrize("tools", [(), TOOLS], ids=["plain", "tools"])
def test_a_perfect_drafter_stays_right_at_a_temperature(perfect, tools):
    stats = ask(perfect, "Go on.", sampling=HOT, max_tokens=200, tools=tools).stats
    assert stats.accepted_tokens > 0.95 * stats.drafted_tokens > 100


def test_a_seed_gives_the_same_text_with_drafts_as_without(perfect):
    seeded = {"sampling": Sampling(seed=5).over(HOT), "max_tokens": 100}
    drafted = ask(perfect, "Go on.", **seeded)
    assert drafted.text == ask(perfect, "Go on.", speculate=False, **seeded).text
    assert 0 < drafted.stats.accepted_tokens < 0.6 * drafted.stats.drafted_tokens
