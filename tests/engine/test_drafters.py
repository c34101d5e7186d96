"""Drafters that come as a file of their own. They may save time, and must change nothing else."""

from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from inglenook.base.tasks import Task
from inglenook.base.units import GIB
from inglenook.engine.decode import speculation
from inglenook.engine.decode.drafter import Drafter, RecentTime
from inglenook.engine.decode.file_drafter import FileDrafter
from inglenook.engine.decode.rejection import DraftToken
from inglenook.engine.decode.speculation import Speculator, StepCosts
from inglenook.engine.kv.saved_states import StateFolder
from inglenook.engine.llama.bridge import BridgeError, NativeDrafter
from inglenook.inference.events import TextDelta
from inglenook.inference.request import Request
from inglenook.planner.params import DRAFTER_WINDOW
from support.asking import GREEDY, Answer, ask, assistant, engine_with, start, user
from support.drafters import KINDS, usual_successor, write_pair
from support.pictures import noise, part
from support.projectors import write_projector

PROMPT = "The keeper climbed the stair and lit the lamp."
CONTEXT = 4096
LONG = {"max_tokens": 60}


@pytest.fixture
def drafts(monkeypatch):
    """Each draft, with the tokens that it was to follow. The drafter is asked at every step, whatever it costs."""
    made, draft = [], FileDrafter.draft

    def recording(drafter, tokens, *more):
        if drafted := draft(drafter, tokens, *more):
            made.append((tuple(tokens), [one.token for one in drafted]))
        return drafted

    monkeypatch.setattr(FileDrafter, "draft", recording)
    monkeypatch.setattr(StepCosts, "of", lambda _, drafted: 1.0)
    monkeypatch.setattr(speculation, "_LEAST_GAIN", 0)
    monkeypatch.setattr(Speculator, "_find", lambda *_: None)
    monkeypatch.setattr(RecentTime, "note", lambda recent, _: setattr(recent, "seconds", 1e-12))
    return made


@contextmanager
def drafting(pair, states=None, **options):
    model, drafter = pair
    with engine_with(model, states, drafter=drafter, rollback_tokens=3 * (drafter.kind == "mtp"), **options) as engine:
        assert engine.info.notices == ()
        yield engine


@pytest.fixture(scope="module", params=KINDS)
def loaded(request, tmp_path_factory):
    """A model with its drafter, and the same model without. Both can see, and serve three requests at once."""
    kind = request.param
    folder = tmp_path_factory.mktemp(kind)
    pair = write_pair(folder, kind)
    projector = write_projector(folder / "mmproj.gguf", "m-rope" if kind == "mtp" else "gemma3")
    options = {"context": CONTEXT, "sequences": 3, "projector": projector}
    states = StateFolder(folder / "states", lambda: GIB, lambda chat: True)
    with drafting(pair, states, **options) as engine, engine_with(pair[0], **options) as alone:
        yield SimpleNamespace(kind=kind, engine=engine, alone=alone)


@pytest.fixture
def engine(loaded):
    return loaded.engine


@pytest.fixture
def plain(loaded):
    return lambda *messages, **options: ask(loaded.alone, *messages, speculate=False, **LONG | options).text


def push_out(engine):
    """Give every slot, and the drafter, something else to hold."""
    for answer in [start(engine, f"{n} " * 200, chat=f"other {n}", max_tokens=30) for n in range(3)]:
        answer.wait()
    ask(engine, "Quite another matter.")


def is_drafted(answer):
    return answer.stats.drafted_tokens > answer.stats.completion_tokens / 2


def test_a_greedy_reply_equals_the_plain_one(loaded, plain, drafts):
    answer = ask(loaded.engine, PROMPT, max_tokens=200)
    assert answer.text == plain(PROMPT, max_tokens=200)
    assert answer.stats.drafted_tokens == sum(len(draft) for _, draft in drafts)
    # The tiny DFlash drafter has random weights, so it is right only by chance.
    assert answer.stats.drafted_tokens > answer.stats.accepted_tokens > (0 if loaded.kind == "dflash" else 40)


@pytest.mark.parametrize("kind", ["mtp", "assistant", "eagle3"])
def test_a_drafter_gets_the_hidden_state_from_which_the_last_token_came(tmp_path, drafts, kind):
    with drafting(write_pair(tmp_path, kind, reads="state"), sequences=2, kv_type="q8_0") as engine:
        ask(engine, "Another chat takes the first slot.", chat="other")
        del drafts[:]
        first = ask(engine, PROMPT, **LONG)
        ask(engine, PROMPT, assistant(first.text), "And?", **LONG)

    def expected(tokens):
        return usual_successor(usual_successor(tokens[-2])) if kind == "eagle3" else tokens[-1]

    answering = [(tokens, draft) for tokens, draft in drafts if tokens[-2] >= 264]
    assert len({tokens[-1] for tokens, _ in answering}) > 5
    assert [draft[0] for _, draft in answering] == [expected(tokens) for tokens, _ in answering]


def test_a_cached_prefix_gives_the_drafts_of_a_fresh_one(engine, plain, drafts):
    def drafts_of(*messages):
        del drafts[:]
        answer = ask(engine, *messages, **LONG)
        return answer, dict(drafts)

    push_out(engine)
    turns = "A chat that is edited.", assistant(plain("A chat that is edited.")), "And?"
    fresh, afresh = drafts_of(*turns)
    ask(engine, *turns[:2], "Something else.")
    cached, after_cache = drafts_of(*turns)
    assert cached.stats.cached_tokens > fresh.stats.cached_tokens + 40
    assert cached.text == fresh.text == plain(*turns)
    shared = after_cache.keys() & afresh.keys()
    assert len({tuple(afresh[tokens]) for tokens in shared}) > 2
    # After an edit, one cell of the drafter's cache pairs a state with the token that followed it before.
    assert sum(after_cache[tokens] == afresh[tokens] for tokens in shared) > 0.8 * len(shared)


def test_drafting_goes_on_from_a_cache_that_was_saved_to_disk(engine, plain, drafts):
    chat, opening = {"chat": "a", "reads_chat_cache": True, **LONG}, "Saved. " * 30
    turns = opening, assistant(ask(engine, opening, **chat).text), "And?"
    push_out(engine)
    assert not any(slot.chat == "a" for slot in engine._model.pool.slots)
    answer = ask(engine, *turns, **chat)
    assert answer.stats.cached_tokens > 150
    assert is_drafted(answer)
    assert answer.text == plain(*turns)


def test_a_reply_takes_up_its_drafter_again_once_the_others_have_ended(engine, plain, drafts):
    asked = {"What then?": 200, PROMPT: 20, "Who?": 10}
    answers = [start(engine, prompt, max_tokens=tokens) for prompt, tokens in asked.items()]
    texts = [answer.wait().text for answer in answers]
    assert texts == [plain(prompt, max_tokens=tokens) for prompt, tokens in asked.items()]
    assert is_drafted(answers[0])


def test_drafting_goes_on_after_an_image(engine, plain, drafts):
    question = user("What is this?", part(noise(1)))
    answer = ask(engine, question, **LONG)
    assert is_drafted(answer)
    assert answer.text == plain(question)


def test_the_reply_after_a_stopped_one_is_whole(engine, plain, drafts):
    stopped = Answer(Task())

    def listen(event):
        stopped(event)
        if isinstance(event, TextDelta) and len(stopped.text) > 40:
            stopped.task.cancel()

    engine.generate(Request((user(PROMPT),), sampling=GREEDY, max_tokens=500), listen, stopped.task)
    assert stopped.wait().reason == "cancelled"
    answer = ask(engine, PROMPT, **LONG)
    assert is_drafted(answer)
    assert answer.text == plain(PROMPT)


def test_drafting_goes_on_in_a_context_that_has_grown(engine, plain, drafts):
    opening = "Grown. " * 30
    turns = opening, assistant(ask(engine, opening, **LONG).text), "And?"
    engine.resize(replace(engine._model.spec.params, context=2 * CONTEXT))
    answer = ask(engine, *turns, **LONG)
    assert answer.stats.cached_tokens > 150
    assert is_drafted(answer)
    assert answer.text == plain(*turns)


def test_a_reply_goes_on_when_its_drafter_fails(engine, plain, drafts, monkeypatch):
    follow = NativeDrafter.follow

    def failing(driver, *arguments):
        if len(drafts) == 3:
            raise BridgeError("it fails")
        follow(driver, *arguments)

    monkeypatch.setattr(NativeDrafter, "follow", failing)
    failed = ask(engine, PROMPT, **LONG)
    assert len(drafts) == 3
    monkeypatch.setattr(NativeDrafter, "follow", follow)
    again = ask(engine, PROMPT, **LONG)
    assert failed.text == again.text == plain(PROMPT)
    assert is_drafted(again)


def test_a_chat_may_be_longer_than_the_drafters_window(tmp_path, drafts, caplog):
    with drafting(write_pair(tmp_path, "eagle3"), context=2 * DRAFTER_WINDOW) as engine:
        answer = ask(engine, "x" * (DRAFTER_WINDOW + 300), **LONG)
    assert is_drafted(answer)
    assert not caplog.records


@pytest.mark.parametrize("fault", ["cut short", "of another kind"])
def test_a_drafter_that_does_not_load_is_left_out_with_a_notice(tmp_path, fault):
    model, drafter = write_pair(tmp_path, "dflash")
    if fault == "cut short":
        Path(drafter.file).write_bytes(Path(drafter.file).read_bytes()[:20_000])
    else:  # the engine's driver throws
        drafter = replace(drafter, kind="eagle3")
    with engine_with(model, drafter=drafter) as engine:
        (notice,) = engine.info.notices
        assert ask(engine, PROMPT).stats.completion_tokens == 12
    assert notice.startswith("The drafter is not used.")
    assert drafter.name in notice


class _AlwaysRight(Drafter):
    """It knows the text, and takes these multiples of a plain step."""

    def __init__(self, draft_s, follow_s):
        super().__init__()
        self.costs = draft_s, follow_s
        self.followed = self.asked = 0

    def follow(self, tokens, step):
        self.followed += 1
        self.follow_time.note(self.costs[1])

    def draft(self, tokens, count, sampling):
        self.asked += 1
        self.draft_time.note(self.costs[0])
        return [DraftToken(len(tokens) + ahead) for ahead in range(count)]


@pytest.mark.parametrize(("draft_s", "follow_s", "pays"), [(0.3, 0.05, True), (9, 0.05, False), (0.3, 9, False)])
def test_a_drafter_rests_while_it_costs_more_than_it_saves(draft_s, follow_s, pays):
    drafter = _AlwaysRight(draft_s, follow_s)
    speculator, tokens, steps = Speculator(StepCosts(), drafter), [0], 600
    for _ in range(steps):
        draft = speculator.propose(tokens, 15)
        sampled = list(range(len(tokens), len(tokens) + len(draft) + 1))
        speculator.note(len(draft), sampled, 1 + 0.1 * len(draft))
        tokens += sampled
        speculator.follow(tokens, None)
    if pays:
        assert drafter.asked > 0.95 * steps
    else:
        assert 0 < drafter.asked < 0.03 * steps
        assert drafter.followed < 0.3 * steps
