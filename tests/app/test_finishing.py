"""A reply comes to an answer: loops are left or ended, and thinking is bounded."""

import threading
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inglenook.app.chat.repetition import Repetition
from inglenook.base.tasks import Task
from inglenook.base.text import sentences_of
from inglenook.chats.tree import Chat
from inglenook.conversation.options import ChatOptions
from inglenook.conversation.parts import NoticePart
from inglenook.engine.decode.sequence import Sequence
from inglenook.engine.runner import Runner
from inglenook.inference.events import ReasoningDelta
from support.asking import GREEDY
from support.chatting import ended, say, send
from support.families import FAMILIES
from support.moving import answer
from support.repeating import first_alarm, texts
from support.scripted import write_scripted

START = "Here is what I know. "
REFRAIN = "The sea is wide and the night is long. "
CIRCLE = [f"Wait, {word} may be wrong, so I must check {word} again. " for word in ("this", "that", "it", "all")]


def alarm(text, question="Tell me more.", step=4):
    return first_alarm(Repetition(question), text, step)


@given(st.text(st.sampled_from("ab .!?\n。1")))
def test_sentences_add_up_to_their_text(text):
    assert "".join(sentences_of(text)) == text


@pytest.mark.parametrize("step", [1, 4, 37])
def test_a_loop_is_cut_after_its_first_turn(step):
    text = START + REFRAIN * 100
    written, kept = alarm(text, step=step)
    assert (text[:kept], written < 800) == (START + REFRAIN, True)


def test_a_list_that_only_counts_on_is_a_loop():
    text = "Birds:\n" + "".join(f"{at}. {'Owl' if at == 1 else 'The common wren'}\n" for at in range(1, 200))
    assert text[: alarm(text)[1]] == "Birds:\n1. Owl\n2. The common wren\n"


def test_sentences_that_circle_in_no_order_are_a_loop():
    order = (bin(at * at).count("1") % 4 for at in range(300))
    text = "".join((*CIRCLE, *(CIRCLE[at] for at in order)))
    assert text[: alarm(text)[1]] == "".join(CIRCLE)


def test_tables_code_refrains_and_what_was_asked_for_raise_no_alarm():
    assert not [(question, text[:200]) for question, text in texts(120, seed=1) if alarm(text, question)]


def test_repetition_that_was_asked_for_is_a_loop_once_it_is_far_past_the_count():
    written, _ = alarm(REFRAIN * 1000, f"Write this 150 times: {REFRAIN}")
    assert 150 < written / len(REFRAIN) < 160


@given(st.text(st.sampled_from("ab .\n`1"), max_size=30), st.text(st.sampled_from("ab .\n1)"), min_size=1, max_size=30))
def test_any_endless_stretch_is_found_and_what_is_kept_is_short(start, stretch):
    written, kept = alarm(start + stretch * (40_000 // len(stretch)), step=50)
    assert 0 < kept < written


@pytest.fixture
def requests(monkeypatch):
    """A script cannot tell that its thinking has been closed, so such a request is cut short soon after."""
    seen, generate = [], Runner.generate

    def recording(self, request, *more):
        seen.append(request)
        budget = request.thinking_budget
        generate(self, request if budget is None else replace(request, max_tokens=budget + 15), *more)

    monkeypatch.setattr(Runner, "generate", recording)
    return seen


def chat_in(app, **options):
    return app.chats.create(Chat(options=ChatOptions(sampling=GREEDY, **options)))


def notices(reply):
    return " ".join(part.text for part in reply.message.parts if isinstance(part, NoticePart))


def test_a_looping_reply_goes_back_and_takes_another_way(app, tmp_path, requests):
    model = write_scripted(tmp_path / "m.gguf", ["Once ", "more ", "round ", "again. "], loop_to=0)
    reply = say(app, chat_in(app), model)
    assert requests[1].messages[-1].text == "Once more round again. "
    assert (reply.finish_reason, reply.message.text.count("round") < 5) == ("stop", True)
    assert "began to repeat itself" in notices(reply)
    assert app.chats.whole(reply.chat_id).selected[-1].text == reply.message.text


def test_a_reply_that_loops_again_ends_and_says_so(app, tmp_path):
    model = write_scripted(tmp_path / "m.gguf", ["Once more: round. "], loop_to=0)
    reply = say(app, chat_in(app), model)
    assert (reply.finish_reason, reply.message.status, len(reply.message.text) < 100) == ("loop", "stopped", True)
    assert "kept repeating itself" in notices(reply)


def test_a_programs_reply_is_left_alone_and_so_is_any_once_the_setting_is_off(app, tmp_path):
    model = write_scripted(tmp_path / "m.gguf", ["Once more: round. "], loop_to=0)
    assert answer(app, model, "Hello", max_tokens=100).text.count("round") == 100
    app.settings.set(ends_loops=False)
    assert say(app, chat_in(app, max_tokens=100), model).message.text.count("round") == 100


def test_a_remote_loop_is_ended_without_another_request(app, scripted):
    app.remotes.connect(scripted.address, "", Task())
    scripted.say(START + REFRAIN * 100)
    scripted.script.insert(-1, lambda: scripted.closing.wait(30))
    reply = say(app, chat_in(app), scripted.model)
    assert (reply.finish_reason, reply.message.text, len(scripted.seen)) == ("loop", START + REFRAIN, 1)


@pytest.fixture
def ponderer(tmp_path):
    """It thinks for ever, unless it is made to stop."""
    return FAMILIES["Qwen3"].write(tmp_path / "m.gguf", ["<think>", "Hm, ", "let me see. "], loop_to=1)


def closed_thinking(requests):
    return [(one.resume, one.thinking_budget) for one in requests[:2]] == [(False, None), (True, 0)]


def test_thinking_in_circles_is_closed(app, ponderer, requests):
    reply = say(app, chat_in(app, max_tokens=2000), ponderer)
    assert closed_thinking(requests)
    assert requests[1].messages[-1].reasoning.startswith("Hm, let me see. ...\n\nMy time to think is up")
    assert "time to think" not in reply.message.reasoning
    assert requests[1].max_tokens < 2000
    assert reply.message.text


def test_answer_now_closes_the_thinking_and_keeps_it(app, ponderer, requests):
    app.settings.set(ends_loops=False)
    thinking = threading.Event()
    chat = chat_in(app)
    reply = send(app, chat, ponderer, listener=lambda event: isinstance(event, ReasoningDelta) and thinking.set())
    assert thinking.wait(60)
    reply.answer_now()
    assert ended(reply).message.reasoning.startswith("Hm,")
    assert closed_thinking(requests) and reply.message.text and not reply.can_answer_now


def test_thinking_ends_at_its_time_unless_the_chat_has_a_budget_of_its_own(app, ponderer, requests, monkeypatch):
    stats = Sequence.stats
    monkeypatch.setattr(Sequence, "stats", lambda self: replace(stats(self), reasoning_s=10 * self.generated))
    monkeypatch.setattr("inglenook.engine.decode.sequence._MEASURE_EVERY_S", 0)
    app.settings.set(ends_loops=False)
    reply = say(app, chat_in(app), ponderer)
    assert closed_thinking(requests)
    assert "made to answer after" in notices(reply)
    requests.clear()
    assert not notices(say(app, chat_in(app, thinking_budget=40), ponderer))
    assert [one.thinking_budget for one in requests] == [40]


def test_thinking_leaves_room_for_the_answer(start_app, tmp_path, requests, monkeypatch):
    monkeypatch.setattr("inglenook.engine.decode.sequence._MEASURE_EVERY_S", 0)
    app = start_app(context=512)
    app.settings.set(ends_loops=False)
    reply = say(app, chat_in(app), FAMILIES["Qwen3"].write(tmp_path / "m.gguf", ["<think>", "z", "j"], loop_to=1))
    assert closed_thinking(requests) and reply.message.text and not reply.stats.context_full
    assert "filling its context" in notices(reply)
