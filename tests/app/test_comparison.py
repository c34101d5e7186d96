import pytest

from inglenook.app.chat.comparison import MEMORY, OVERLAPPED
from inglenook.app.chat.reply import ReplyOptions
from inglenook.app.runtime import eviction
from inglenook.chats.tree import Chat, Draft
from inglenook.conversation.options import ChatOptions, Sampling
from support.asking import until
from support.chatting import ended
from support.scripted import write_scripted

pytestmark = pytest.mark.usefixtures("endless")


@pytest.fixture
def app(start_app, tmp_path):
    app = start_app(threads=1)
    for name in ("Ann", "Bob"):
        app.library.add_file(write_scripted(tmp_path / f"{name}.gguf", [name, ", "], loop_to=0))
    return app


def compare(app, rival="Bob", max_tokens=None):
    chat = app.chats.create(Chat(options=ChatOptions(sampling=Sampling(0), max_tokens=max_tokens)))
    question = app.responder.add_question(chat.id, Draft("Who are you?"))
    return app.comparer.compare(chat.id, question.id, ReplyOptions("Ann"), rival)


def last_turn(app, measured):
    until(lambda: sum(MEMORY in message.stats for message in app.chats.whole(1).messages) == measured)
    return app.chats.whole(1).turns[-1]


def test_two_models_that_fit_answer_together_and_both_answers_are_kept(app):
    replies = compare(app)
    until(lambda: all(reply.message.text for reply in replies))
    lengths = [len(reply.message.text) for reply in replies]
    until(lambda: all(len(reply.message.text) > length for reply, length in zip(replies, lengths, strict=True)))
    app.chats.stop(1)
    turn = last_turn(app, 2)
    assert [(one.text[:3], one.stats[OVERLAPPED]) for one in turn.compared] == [("Ann", True), ("Bob", True)]
    assert (turn.message.model, app.chats.chat(1).model, len(turn.versions)) == ("Ann", "Ann", 2)
    held = [app.scheduler.instance_named(one.model).held_bytes.total() for one in turn.compared]
    assert [one.stats[MEMORY] for one in turn.compared] == held


def test_two_models_that_do_not_fit_answer_in_turn(app, monkeypatch):
    monkeypatch.setattr(eviction, "MAX_CHAT_MODELS", 1)
    for reply in compare(app, max_tokens=3):
        ended(reply)
    answers = [(one.text, one.stats[OVERLAPPED], one.stats[MEMORY] > 0) for one in last_turn(app, 2).compared]
    assert answers == [("Ann, Ann", False, True), ("Bob, Bob", False, True)]
    assert len(app.scheduler.instances) == 1


def test_a_model_that_fails_leaves_the_other_answer(app):
    first, second = compare(app, "gone", max_tokens=1)
    assert ended(first).message.text == "Ann"
    assert second.ended.wait(60) and "gone is not on this computer" in str(second.error)
    assert [one.status for one in last_turn(app, 1).compared] == ["length", "failed"]
