"""A context that grows with the chat."""

from contextlib import ExitStack
from dataclasses import replace

import pytest

from inglenook.base.tasks import Task
from inglenook.base.units import MIB
from inglenook.chats.tree import Chat, Draft
from inglenook.conversation.options import ChatOptions, Sampling
from inglenook.engine.kv.context import Context
from inglenook.engine.llama.gpu_faults import OutOfMemory
from inglenook.inference import backend
from inglenook.inference.request import PromptTooLong, Request
from inglenook.planner import score
from support.asking import load, user
from support.chatting import ended, say, send
from support.shapes import QWEN35, TINY, Shape, header_of, write_model

KINDS = TINY | {"hybrid": QWEN35}
GREEDY = ChatOptions(sampling=Sampling(0), max_tokens=20)
# This vocabulary has a token for each byte.
TURNS = ["abc " * 60, "def " * 60, "ghi " * 150]


@pytest.fixture(autouse=True)
def small_start(monkeypatch):
    monkeypatch.setattr(score, "DEFAULT_CONTEXT", 512)
    monkeypatch.setattr(backend, "WAKE_EVERY_S", 0.02)


def context_of(app):
    return app.scheduler.latest.plan.params.context


def converse(app, model, turns, options=GREEDY):
    chat = app.chats.create(Chat(options=options), temporary=True)
    return [say(app, chat, model, text) for text in turns]


@pytest.mark.parametrize("shape", KINDS.values(), ids=KINDS)
def test_a_chat_that_outgrows_its_context_keeps_its_cache_and_its_replies(start_app, tmp_path, shape):
    model = write_model(tmp_path / "m.gguf", header_of(shape, "f32"), seed=1)
    app = start_app(threads=1)
    assert load(app, model).plan.params.context == 512
    grown = converse(app, model, TURNS)
    large = converse(start_app(threads=1, context=4096), model, TURNS)
    assert context_of(app) > grown[-1].stats.prompt_tokens > 1024
    assert [reply.message.text for reply in grown] == [reply.message.text for reply in large]
    # A sliding window is copied without the tokens that have left it, so the reply's opening marker is read again.
    cached = [[reply.stats.cached_tokens for reply in replies] for replies in (grown, large)]
    assert cached[0] == pytest.approx(cached[1], abs=12 if shape is TINY["window"] else 0)
    assert grown[-1].stats.cached_tokens > 512
    assert not grown[-1].stats.omitted_messages
    assert app.ledger.held == app.scheduler.latest.held_bytes


def test_the_real_models_reply_goes_on_through_a_growth_as_if_there_were_none(start_app, smol, monkeypatch):
    monkeypatch.setattr(score, "DEFAULT_CONTEXT", 128)
    turns = ["Count from 1 to 100: " + ", ".join(map(str, range(1, 16))), "Go on."]
    options = replace(GREEDY, max_tokens=50)
    app = start_app(speculate=False)
    grown = converse(app, smol, turns, options)
    large = converse(start_app(speculate=False, context=1024), smol, turns, options)
    assert context_of(app) > 128
    assert [reply.message.text for reply in grown] == [reply.message.text for reply in large]
    assert grown[1].stats.cached_tokens == large[1].stats.cached_tokens > 90


def test_replies_that_fill_the_context_together_go_on(start_app, tiny):
    options = replace(GREEDY, max_tokens=700)
    app = start_app(threads=1, sequences=2)
    replies = [send(app, app.chats.create(Chat(options=options)), tiny, text) for text in ("One", "Two")]
    assert [ended(reply).stats.completion_tokens for reply in replies] == [700, 700]
    assert context_of(app) == 1024


def test_an_api_request_makes_it_grow_unless_no_context_could_hold_it(start_app, tiny):
    app = start_app(threads=1)
    model = load(app, tiny).model

    def ask(text):
        return app.router.ask(model, Request((user(text),), max_tokens=1), lambda _: None, Task())

    with pytest.raises(PromptTooLong, match="holds 32768"):
        ask("a" * 40_000)
    assert context_of(app) == 512
    assert ask("a" * 900).stats.prompt_tokens > 900


def test_a_long_draft_makes_it_grow_before_send(start_app, tiny):
    app = start_app(threads=1)
    usage = app.draft_reader.read(load(app, tiny).model.name, Chat(draft=Draft("a" * 900)), [], Task())
    assert (usage.overflows, usage.context) == (False, 2048)


def test_a_context_that_the_user_fixed_stays_fixed(start_app, tiny):
    app = start_app(threads=1, context=1024)
    assert converse(app, tiny, TURNS)[-1].stats.omitted_messages
    assert context_of(app) == 1024


@pytest.fixture
def wide(tmp_path):
    """Each 512 tokens of its cache take 16 MiB."""
    return write_model(tmp_path / "wide.gguf", header_of(Shape("llama", 2, 64, 64, 32, 32, 128, 320), "q8_0"))


def test_old_turns_are_left_out_only_when_memory_allows_no_more(start_app, wide):
    app = start_app(threads=1, kv_type="f16", ram_bytes=130 * MIB)
    instance = load(app, wide)
    replies = converse(app, wide, TURNS * 3, replace(GREEDY, max_tokens=1))
    assert 512 < context_of(app) < 4096
    assert (replies[1].stats.omitted_messages, replies[-1].stats.omitted_messages > 0) == (0, True)
    assert instance.plan.fits


def test_an_idle_model_is_unloaded_before_any_turn_is_left_out(start_app, wide, tmp_path):
    app = start_app(threads=1, kv_type="f16", ram_bytes=170 * MIB)
    (other := tmp_path / "other.gguf").write_bytes(wide.read_bytes())
    assert len({load(app, other), load(app, wide)} & set(app.scheduler.instances)) == 2
    assert not converse(app, wide, ["a" * 1200], replace(GREEDY, max_tokens=1))[0].stats.omitted_messages
    assert [instance.model.path for instance in app.scheduler.instances] == [str(wide)]


def test_a_model_that_is_leased_while_a_growth_is_planned_keeps_its_memory(start_app, wide, tmp_path):
    app = start_app(threads=1, kv_type="f16", ram_bytes=170 * MIB)
    (other := tmp_path / "other.gguf").write_bytes(wide.read_bytes())
    neighbour, instance = load(app, other), load(app, wide)
    with ExitStack() as leases:
        task = Task(lambda _: leases.enter_context(app.scheduler.acquire(neighbour.model, Task())))
        app.grower.grow(instance, 1200, task)
        assert neighbour in app.scheduler.instances
    assert instance.plan.params.context < 1200


@pytest.mark.parametrize("failures", [1, 2])
def test_a_growth_that_runs_out_of_memory_loses_nothing(start_app, tiny, monkeypatch, failures):
    app, real_open, left = start_app(threads=1), Context.open, list(range(failures))
    load(app, tiny)

    def fail(context, *given):
        if not left:
            return real_open(context, *given)
        left.pop()
        context.close()
        raise OutOfMemory("Memory ran out.")

    monkeypatch.setattr(Context, "open", fail)
    (cut,) = converse(app, tiny, ["Hi"], replace(GREEDY, max_tokens=700))
    assert (cut.stats.prompt_tokens + cut.stats.completion_tokens, bool(cut.message.text)) == (512, True)
    assert cut.message.status == ("length" if failures == 1 else "stopped")
    assert converse(app, tiny, ["Hi"])[0].stats.completion_tokens == 20
