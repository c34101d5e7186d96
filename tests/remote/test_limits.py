"""A remote model's context, where its chats really go, and why its replies end."""

import json

import pytest

from inglenook.app.chat.reply import ReplyOptions
from inglenook.app.prompt.documents import sources_of
from inglenook.base.tasks import Task
from inglenook.chats.tree import Chat, Draft
from inglenook.config.network import OfflineError
from inglenook.conversation.parts import FilePart, NoticePart
from inglenook.remote.token_estimate import estimate_tokens
from support.asking import load, until
from support.chatting import ended, say, send
from support.documents import filler
from support.serving import chunk


def listed(**fields):
    return {"/v1/models": {"data": [{"id": "scripted", **fields}]}}


def be_ollama(scripted, *, show=None, loaded=(), **tag):
    info = {"general.architecture": "qwen3", "qwen3.context_length": 40960}
    scripted.routes |= {
        "/api/version": {"version": "0.20.0"},
        "/api/tags": {"models": [{"name": "scripted", **tag}]},
        "/api/show": {"model_info": info, "capabilities": ["completion"], **(show or {})},
        "/api/ps": {"models": [{"name": "scripted", "context_length": context} for context in loaded]},
    }
    scripted.script = [b'{"message": {"content": "Hello."}, "done": true, "done_reason": "stop"}\n']


def connect(app, scripted):
    (model,) = app.remotes.connect(scripted.address, "", Task())
    return app.remotes.refreshed(model, Task())


@pytest.mark.parametrize(
    ("routes", "context"),
    [
        (listed(max_model_len=4096), 4096),
        (listed(context_length=8192), 8192),
        (listed(context_window=131072), 131072),
        (listed(owned_by="llamacpp") | {"/props": {"default_generation_settings": {"n_ctx": 2048}}}, 2048),
        (
            listed(owned_by="organization_owner")
            | {"/api/v0/models": {"data": [{"id": "scripted", "loaded_context_length": 6000}]}},
            6000,
        ),
        (listed() | {"/info": {"max_total_tokens": 3000}}, 3000),
        (listed(max_model_len="many", context_length=-1, meta=[]), 32768),
    ],
)
def test_the_context_is_asked_of_the_server(start_app, scripted, routes, context):
    scripted.routes = routes
    assert connect(start_app(), scripted).context == context
    assert start_app().remotes.find(scripted.model).context == context


@pytest.mark.parametrize(
    ("ollama", "context"),
    [({}, 4096), ({"loaded": [32768]}, 32768), ({"show": {"parameters": "top_k 20\nnum_ctx    8192"}}, 8192)],
)
def test_ollamas_context_is_the_one_that_it_runs_with(app, scripted, ollama, context):
    be_ollama(scripted, **ollama)
    model = connect(app, scripted)
    assert (model.context, model.facts.sees) == (context, False)


def test_a_context_that_the_user_sets_is_kept_to_and_told_to_ollama(app, scripted):
    be_ollama(scripted)
    app.remotes.choose_context(connect(app, scripted).name, 16384)
    reply = ended(app.responder.send(app.chats.create(Chat()).id, long_file(), ReplyOptions(scripted.model)))
    body, _ = scripted.seen[-1]
    assert (body["options"], body["truncate"]) == ({"num_ctx": 16384}, False)
    assert sources_of(reply.message).whole_files == ("long.txt",)


def long_file():
    return Draft("What is this?", (FilePart("long.txt", filler(1, 2000)[:20_000]),))


def test_a_file_that_a_small_remote_context_cannot_hold_is_not_said_to_be_read(app, scripted):
    scripted.routes = listed(max_model_len=4096)
    reply = ended(
        app.responder.send(app.chats.create(Chat()).id, long_file(), ReplyOptions(connect(app, scripted).name))
    )
    assert (sources_of(reply.message).whole_files, sources_of(reply.message).searched_files) == ((), ("long.txt",))
    assert len(json.dumps(scripted.seen[-1][0])) < 8000


@pytest.mark.parametrize("routes", [listed(max_model_len=4096), listed()], ids=["told", "learnt from refusals"])
def test_a_long_remote_chat_has_its_oldest_turns_summarised_and_goes_on(app, scripted, routes):
    scripted.routes = routes
    scripted.refusal = lambda body: len(json.dumps(body["messages"])) > 16000 and "The context is 4096 tokens"
    model, chat = connect(app, scripted), app.chats.create(Chat())
    replies = [say(app, chat, model.name, f"Turn {number}. " + "lamp " * 500) for number in range(12)]
    _, *sent = scripted.seen[-1][0]["messages"]
    assert sent[0]["content"].startswith("Notes on the earlier part")
    assert replies[-1].stats.omitted_messages == 23 - len(sent) > 0
    assert (sent[0]["role"], "Turn 11." in sent[-1]["content"]) == ("user", True)


@pytest.mark.parametrize(
    "text",
    [
        filler(3, 10),
        "SO-7431,2024-03-05,West,19.99,1200\n" * 50,
        "def add(a, b):\n    return {'sum': a + b}  # adds\n" * 30,
    ],
    ids=["prose", "table", "code"],
)
def test_the_estimate_of_tokens_errs_on_the_high_side(app, smol, text):
    real = load(app, smol).info.prompter.count(text)
    assert real <= estimate_tokens(text) < 2 * real


@pytest.mark.parametrize("is_known_at_connect", [True, False])
def test_offline_refuses_a_cloud_model_behind_an_ollama_on_this_computer(app, scripted, is_known_at_connect):
    be_ollama(scripted, remote_host="https://ollama.example:443")
    if is_known_at_connect:
        (model,) = app.remotes.connect(scripted.address, "", Task())
        assert model.warning == f"This chat leaves your computer: {scripted.address} passes it on to ollama.example."
    app.settings.set(offline=True, servers={f"http://{scripted.address}/v1": ("scripted",)})
    reply = send(app, app.chats.create(Chat()), scripted.model)
    assert reply.ended.wait(60)
    assert (type(reply.error), scripted.seen) == (OfflineError, [])


def test_a_cloud_model_is_known_by_its_name_too(app):
    app.settings.set(servers={"http://localhost:1/v1": ("big:120b-cloud", "big:cloud", "cloud:7b")})
    assert [model.destination for model in app.remotes.models] == ["ollama.com", "ollama.com", ""]


def test_the_user_is_asked_once_for_each_chat_and_host_and_told_what_goes(start_app, scripted, tiny):
    def asked(chat):
        reply = send(app, chat, scripted.model, asks_before_sending=True)
        return reply, until(lambda: reply.sending_question)

    app = start_app()
    be_ollama(scripted, remote_host="https://ollama.example")
    connect(app, scripted)
    chat = app.chats.create(Chat())
    app.responder.add_question(chat.id, Draft("Read this.", (FilePart("salaries.txt", "Ann,100"),)))
    reply, question = asked(chat)
    outgoing = question.outgoing
    assert (outgoing.destination, outgoing.messages, outgoing.files) == ("ollama.example", 2, ("salaries.txt",))
    question.answer(False)
    assert reply.ended.wait(60)
    assert (scripted.seen, "Nothing was sent" in str(reply.error)) == ([], True)
    assert reply.message.status == "stopped"

    reply, question = asked(chat)
    question.answer(True)
    ended(reply)
    app = start_app()
    assert say(app, chat, scripted.model, asks_before_sending=True).message.text == "Hello."
    reply, _ = asked(app.chats.create(Chat()))
    reply.stop()
    assert reply.ended.wait(60)
    assert len(scripted.seen) == 2


@pytest.mark.parametrize(
    ("said", "reason", "words"),
    [("content_filter", "content_filter", "filter"), ("abort", "abort", "gave"), ("error", "abort", "gave")],
)
def test_a_reply_that_the_server_cuts_short_says_why(app, scripted, said, reason, words):
    scripted.script = [chunk(content="The dose is"), chunk(said), b"data: [DONE]\n\n"]
    reply = say(app, app.chats.create(Chat()), connect(app, scripted).name)
    stored = app.store.whole(reply.chat_id).selected[-1]
    assert (reply.finish_reason, stored.status, stored.text) == (reason, "stopped", "The dose is")
    assert isinstance(stored.parts[-1], NoticePart)
    assert words in stored.parts[-1].text
