"""A request never exceeds its context, and its account says what is in it."""

from dataclasses import replace

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from inglenook.app.chat.reply import ReplyOptions
from inglenook.app.prompt.compose import Conversation, compose
from inglenook.app.runtime.chat_models import RemoteChatModel
from inglenook.app.runtime.remotes import RemoteModel
from inglenook.base.tasks import Task
from inglenook.chats.tree import Chat, StoredMessage
from inglenook.config.settings import RemoteFacts
from inglenook.conversation.options import ChatOptions, Sampling
from inglenook.conversation.parts import (
    FilePart,
    Passage,
    ReasoningPart,
    SourcesPart,
    TextPart,
    ToolCallPart,
    ToolResultPart,
)
from inglenook.conversation.readings import Note, Query, Reading
from inglenook.conversation.sources import summary_of
from inglenook.engine.runner import Runner
from inglenook.inference.trimming import longest_prompt
from inglenook.remote.dialects import dialect_of
from inglenook.remote.wire import body_of
from inglenook.tools.definitions import BuiltInTool
from support import pictures
from support.asking import load
from support.chatting import ended, say
from support.families import WEATHER

IMAGE = pictures.part(pictures.noise(1, (32, 32)))
LENGTHS = st.sampled_from([0, 1, 3, 10, 30, 100, 400])
WORDS = st.sampled_from(["lamp ", "4711,", "灯 ", "<|im_end|>"])


@st.composite
def conversations(draw):
    """Each text starts with a mark of its own, and a file or a passage ends with one too."""
    numbers = iter(range(10_000))

    def text(kind):
        number = next(numbers)
        return f"({kind}{number}) {draw(WORDS) * draw(LENGTHS)}(end{number})"

    def some(make, most):
        return tuple(make() for _ in range(draw(st.integers(0, most))))

    def passages():
        return some(lambda: Passage("notes.txt", "", text("passage")), 3)

    def sources():
        method = draw(st.sampled_from(["search", "pages", "files", "query", "summary"]))
        found = passages() if method in ("search", "pages") else ()
        items = (text("item"), *some(lambda: text("item"), 6))
        fields = {
            "pages": {"pages": (1,), "passages": len(found), "files": ("notes.txt",)},
            "files": {"files": items},
            "query": {"queries": (Query("SELECT 1", ("a",), tuple((one,) for one in items), len(items)),)},
            "summary": {"notes": tuple(Note("", one) for one in items), "parts": len(items), "files": ("notes.txt",)},
        }
        return SourcesPart(found, reading=Reading(method, **fields.get(method, {})))

    def question():
        name = f"{draw(st.integers(0, 5))}.{draw(st.sampled_from(['txt', 'csv']))}"
        files = some(lambda: FilePart(name, text("file")), 2)
        return StoredMessage("user", (*some(lambda: IMAGE, 1), *files, TextPart(text("said"))))

    def tool_round():
        call = ToolCallPart("weather", {"city": text("city")}, f"call{next(numbers):05}")
        return ReasoningPart(text("thought")), call, ToolResultPart(text("result"), call.id), *some(lambda: IMAGE, 1)

    def reply():
        return StoredMessage("assistant", (sources(), *sum(some(tool_round, 1), ()), TextPart(text("said"))))

    history = [*sum(some(lambda: (question(), reply()), 4), ()), question()]
    options = ChatOptions(
        draw(st.sampled_from(["", "Be brief."])),
        max_tokens=draw(st.sampled_from([None, 10])),
        documents=some(lambda: "notes", 1),
    )
    reply_so_far = sum(some(tool_round, 1), ())
    return Conversation(history, options, "", some(lambda: WEATHER, 1), reply=reply_so_far), sources()


def mark_of(text):
    return text.partition(" ")[0]


def check(conversation, found, model, context, as_sent):
    """`as_sent` gives a request's text and its count of tokens, by the way that sending takes."""
    searched = compose(conversation, model, context).account.partial_files
    if searched or conversation.options.documents:
        retrieved = msgspec.structs.replace(found, searched_files=tuple(file.name for file in searched))
        conversation = replace(conversation, retrieved=retrieved)
    prompt = compose(conversation, model, context)
    account, history = prompt.account, conversation.history
    text, tokens = as_sent(prompt.request)
    sources = account.sources or SourcesPart()
    assert tokens == account.tokens
    if tokens > (context - 1 if conversation.reply else longest_prompt(context, conversation.options.max_tokens)):
        assert (account.left_out, account.whole_files, sources.passages) == (tuple(range(len(history) - 1)), (), ())
    assert account.overflows == (tokens >= context)

    assert [at for at, one in enumerate(history) if mark_of(one.text) not in text] == list(account.left_out)
    files = [file for message in history for file in message.attachments]
    assert [file for file in files if file.text in text] == list(account.whole_files)
    assert [file for file in files if mark_of(file.text) not in text] == list(account.partial_files)
    assert sources.whole_files == tuple(file.name for file in history[-1].attachments if file.text in text)
    for file in account.partial_files:
        assert file.name in sources.searched_files or file.name in " ".join(sources.notices)
    assert all(f"[{number}] notes.txt:\n```\n{one.text}\n" in text for number, one in enumerate(sources.passages, 1))
    assert not any(mark_of(one.text) in text for one in found.passages[len(sources.passages) :])
    if conversation.retrieved:
        check_reading(found, sources, text)


def check_reading(found, sources, text):
    """The model has the items that the account says, and both it and the user are told if that is not all."""
    reading, line = found.reading, summary_of(sources)
    rows = (row[0] for query in reading.queries for row in query.rows)
    items = [*rows, *(note.text for note in reading.notes), *reading.files * (reading.method == "files")]
    given = items[: sources.reading.limit] if sources.reading else []
    assert [one for one in items if mark_of(one) in text] == given
    if not sources.reading:
        assert "did not fit" in line
    elif len(given) < len(items):
        assert f"only the first {len(given)} of {len(items)} " in text
        assert f" {len(given)} of " in line
    elif reading.passages:
        assert ("Read page 1" in line) == all(one.text in text for one in found.passages)


CONTEXTS = st.sampled_from([512, 1024, 2048, 4096, 8192])


@given(conversations(), CONTEXTS, st.sampled_from([True, False, None]))
def test_a_remote_request_fits_and_its_account_is_true(drawn, context, sees):
    model = RemoteChatModel(RemoteModel("http://box/v1", "big", RemoteFacts(context, sees)))

    def as_sent(request):
        contents = [
            turn["content"] for turn in body_of(request, "big", dialect_of("http://127.0.0.1/v1", ""), "")["messages"]
        ]
        assert sees is not False or all(isinstance(content, str) for content in contents)
        texts = (one if isinstance(one, str) else one[-1].get("text", "") for one in contents)
        return "".join(texts), model.count_request(request)

    check(*drawn, model, context, as_sent)


@pytest.mark.parametrize("kind", ["tiny", "seer"])
def test_a_local_request_fits_and_its_account_is_true(start_app, request, kind):
    app = start_app(context=4096, threads=1)
    instance = load(app, request.getfixturevalue(kind))
    model, prompter = app.router.at_hand(instance.model.name), instance.info.prompter

    def as_sent(request):
        tokens = prompter.build(request, check=False).tokens
        text = b"".join(prompter._vocabulary.piece(token) for token in tokens if token >= 0)
        return text.decode(), len(tokens)

    @settings(max_examples=60, suppress_health_check=list(HealthCheck))
    @given(conversations(), CONTEXTS)
    def holds(drawn, context):
        check(*drawn, model, context, as_sent)

    holds()


def test_the_token_view_scores_the_prompt_that_was_used(start_app, tiny, monkeypatch):
    app, requests, generate = start_app(context=2048, threads=1), [], Runner.generate
    monkeypatch.setattr(Runner, "generate", lambda *given: requests.append(given[1]) or generate(*given))
    app.tools.add_built_in(BuiltInTool("page", "Fetch.", {"type": "object"}, lambda *_: "Text."))
    chat = app.chats.create(Chat(options=ChatOptions(sampling=Sampling(0), max_tokens=8, tools=("Inglenook",))))
    for _ in range(3):
        say(app, chat, tiny, "lamp " * 100)
    question = app.chats.whole(chat.id).selected[-2]
    start = StoredMessage(
        "assistant", (TextPart("I will look."), ToolCallPart("page", {}, "a"), ToolResultPart("Text.", "a"))
    )
    reply = ended(app.responder.answer(chat.id, question.id, ReplyOptions(str(tiny)), start))
    assert reply.stats.omitted_messages
    assert app.token_inspector.logprobs(str(tiny), chat.id, reply.message, Task())
    used, scored = requests[-2:]
    assert (scored.messages[:-1], scored.tools) == (used.messages, used.tools)


def test_a_tools_image_is_a_note_for_a_model_whose_projector_did_not_fit(start_app, seer):
    app = start_app(threads=1)
    instance = load(app, seer)
    instance.runner._model.info = replace(instance.info, capabilities=replace(instance.info.capabilities, sees=False))
    reply = ToolCallPart("picture", {}, "a"), ToolResultPart("Here.", "a"), IMAGE
    conversation = Conversation([StoredMessage("user", (TextPart("Look"),))], ChatOptions(), reply=reply)
    result = compose(conversation, app.router.at_hand(instance.model.name), 2048).request.messages[-1]
    assert (result.images, result.prompt_text) == ((), "Here.\n[An image that you cannot see.]")
