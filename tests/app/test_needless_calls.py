import pytest

from inglenook.app.chat.reply import ReplyOptions
from inglenook.app.runtime.side_requests import SideAnswer, SideModel
from inglenook.chats.tree import Chat, Draft, StoredMessage
from inglenook.conversation.options import ChatOptions, Sampling
from inglenook.conversation.parts import parts_of
from inglenook.tools.definitions import BUILT_IN, BuiltInTool, text_parameters
from support.chatting import ended
from support.scripted import write_scripted


@pytest.mark.parametrize(
    ("verdict", "needs_approval", "reply_before", "rounds"),
    [("C", True, "", 2), ("A", True, "", 1), ("C", False, "", 1), ("C", True, "Shall I look?", 1)],
)
def test_a_needless_call_is_taken_back_once(app, tmp_path, monkeypatch, verdict, needs_approval, reply_before, rounds):
    """This model makes the same call whatever it is told."""
    call = ["<tool_call>\n", '{"name": "weather", "arguments": {"city": "Oslo"}}', "\n</tool_call>"]
    model = write_scripted(tmp_path / "caller.gguf", call)
    app.tools.add_built_in(
        BuiltInTool("weather", "The forecast.", text_parameters(city=""), lambda *_: "Rain", needs_approval)
    )
    monkeypatch.setattr(SideModel, "ask", lambda *_: SideAnswer(verdict, False))
    questions, ask = [], app.router.answer

    def watched(model, make_request, *more, **options):
        def make(opened):
            questions.append((request := make_request(opened)).messages[-1].text)
            return request

        return ask(model, make, *more, **options)

    monkeypatch.setattr(app.router, "answer", watched)
    earlier = [StoredMessage("assistant", parts_of(reply_before))] if reply_before else []
    chat = app.store.create(Chat(options=ChatOptions(sampling=Sampling(0), tools=(f"{BUILT_IN}/weather",))), earlier)
    options = ReplyOptions(str(model), approve=lambda _: "refuse", max_rounds=1)
    reply = ended(app.responder.send(chat.id, Draft("Thanks!"), options))
    assert ["needs no tool" in text for text in dict.fromkeys(questions)] == [False, True][:rounds]
    assert len(reply.message.tool_calls) == 1
