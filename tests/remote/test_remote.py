import keyring
import pytest

from inglenook.app.chat.reply import ReplyOptions
from inglenook.base.errors import UserError
from inglenook.base.tasks import Task
from inglenook.chats.tree import Chat, Draft
from inglenook.config.network import OfflineError
from inglenook.conversation.options import ChatOptions, Sampling
from inglenook.remote.client import tidy_address
from support.asking import until
from support.serving import chunk, serving


def send(app, model, text="Hello", wait=True, **options):
    reply = app.responder.send(
        app.chats.create(Chat(options=ChatOptions(**options))).id, Draft(text), ReplyOptions(model)
    )
    assert not wait or reply.ended.wait(60)
    return reply


def test_a_chat_goes_through_another_inglenook(app, smol, inglenook):
    with serving(app, smol, key="sesame") as address:
        with pytest.raises(UserError, match="did not accept the key"):
            app.remotes.connect(address, "wrong", Task())
        (model,) = app.remotes.connect(address, " sesame\n", Task())
        reply = send(app, model.name, "What is the capital of France?", sampling=Sampling(0), max_tokens=5)
        assert reply.message.status == "length"
        assert reply.stats.completion_tokens == 5
        more = app.responder.answer(
            reply.chat_id, reply.message.parent_id, ReplyOptions(model.name), start=reply.message
        )
        more.ended.wait()
    assert more.message.text.startswith("The capital of France is Paris")
    assert keyring.get_password("Inglenook", address) == "sesame"
    assert "sesame" not in (app.paths.config / "settings.json").read_text("utf-8")


@pytest.fixture
def connected(app, scripted):
    app.remotes.connect(scripted.address, "", Task())
    return scripted


@pytest.mark.parametrize(
    "script",
    [
        [chunk(reasoning_content="Hm."), chunk(content="Yes\u2028🦉")],
        [chunk(reasoning="Hm."), b": still here\n\n", chunk(content="Yes\u2028🦉")],
        [chunk(content=piece) for piece in ("<thi", "nk>Hm.</th", "ink>\n\nYes\u2028🦉")],
    ],
)
def test_reasoning_is_kept_apart_however_a_server_sends_it(app, connected, script):
    connected.script = [*script, b"data: [DONE]\n\n"]
    message = send(app, connected.model).message
    assert (message.reasoning, message.text, message.status) == ("Hm.", "Yes\u2028🦉", "done")


@pytest.mark.parametrize(
    ("ending", "said"),
    [([], "was lost"), ([b'data: {"choi'], "broke off"), ([b'data: {"error": {"message": "No room"}}\n\n'], "No room")],
)
def test_a_server_that_fails_in_mid_answer_keeps_the_text(app, connected, ending, said):
    connected.script = [chunk(content="Half an"), *ending]
    reply = send(app, connected.model)
    stored = app.store.whole(reply.chat_id).selected[-1]
    assert (stored.text, stored.status) == ("Half an", "failed")
    assert said in str(reply.error)


@pytest.mark.parametrize(("pieces", "has_speed"), [(["Yes, it is."], False), (["Yes,", " it is."], True)])
def test_a_reply_has_a_speed_only_if_it_came_in_pieces(app, connected, pieces, has_speed):
    connected.script = [*(chunk(content=piece) for piece in pieces), b"data: [DONE]\n\n"]
    assert (send(app, connected.model).stats.decode_tps > 0) == has_speed


def test_a_refusal_gives_the_servers_reason(app, connected):
    connected.status, connected.script = 400, [b'{"error": {"message": "The prompt is too long"}}']
    assert "The prompt is too long" in str(send(app, connected.model).error)


def test_stop_works_while_the_server_is_silent(app, connected):
    connected.script = [chunk(content="So"), connected.closing.wait]
    reply = send(app, connected.model, wait=False)
    until(lambda: reply.message.text)
    reply.stop()
    assert reply.ended.wait(20)
    assert (reply.message.text, reply.message.status) == ("So", "stopped")


def test_the_offline_switch_applies(app):
    app.settings.set(offline=True, servers={"https://server.invalid/v1": ("big",)})
    assert "leaves your computer" in app.remotes.models[0].warning
    assert isinstance(send(app, "big @ server.invalid").error, OfflineError)


@pytest.mark.parametrize(
    ("typed", "address"),
    [
        (" localhost:11434\n", "http://localhost:11434/v1"),
        ("192.168.1.9", "http://192.168.1.9/v1"),
        ("gpu-box.local", "http://gpu-box.local/v1"),
        ("llm.example", "https://llm.example/v1"),
        ("HTTP://Box:8000/v1/chat/completions/", "http://box:8000/v1"),
        ("https://llm.example/team/v1/", "https://llm.example/team/v1"),
    ],
)
def test_an_address_is_taken_as_people_paste_it(typed, address):
    assert tidy_address(typed) == address


@pytest.mark.parametrize("typed", ["", "my server", "ftp://box", "http://me:key@box", "http://box:port"])
def test_what_is_no_address_is_refused(typed):
    with pytest.raises(UserError, match="not a server's address"):
        tidy_address(typed)
