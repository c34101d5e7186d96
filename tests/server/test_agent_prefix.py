"""An agent's instructions and tools are read once."""

import itertools

import pytest

from inglenook.app.runtime.chat_loader import ChatLoader
from inglenook.app.runtime.loader import DoesNotFit
from inglenook.engine.kv.saved_states import _read_note
from support.api import served
from support.asking import load
from support.families import PARAMETERS
from support.shapes import QWEN35, TINY, header_of, write_model

# The tiny models have a token for each letter.
INSTRUCTIONS = "The keeper climbs the stair and lights the lamp. " * 14
BILLS = itertools.count()


def turn(server, *texts, instructions=INSTRUCTIONS, model="tiny"):
    """Return how many tokens were read, and the reply."""
    system = [f"x-anthropic-billing-header: cc_version=2; cch={next(BILLS)};", instructions]
    reply = server.anthropic.messages.create(
        model=model,
        system=[{"type": "text", "text": text} for text in system],
        tools=[{"name": "weather", "input_schema": PARAMETERS}],
        messages=[{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)],
        max_tokens=6,
        extra_body={"temperature": 0},
    )
    return reply.usage.input_tokens, reply.content


@pytest.fixture(params=[TINY["plain"], TINY["window"], QWEN35], ids=["plain", "window", "hybrid"])
def each_kind(request, tmp_path):
    return write_model(tmp_path / "tiny.gguf", header_of(request.param, "f32"), seed=1)


def test_only_new_tokens_are_read_after_another_turn_request_session_or_model(api, each_kind):
    server = api(each_kind, "counter", sequences=1)
    task = "Mend the lamp. " * 40
    whole, first_reply = turn(server, task)
    assert whole > len(INSTRUCTIONS + task)
    assert turn(server, task, "Done.", "Thanks.")[0] < 80
    server.chat(model="tiny", max_tokens=1)  # it takes the only slot
    read, reply = turn(server, task, "Done.", "Thanks.")
    assert read < 40
    assert turn(server, "Another session")[0] < 60

    server.app.scheduler.unload()
    server.chat(model="counter")
    read, again = turn(server, task, "Done.", "Thanks.")
    assert (read < 40, again) == (True, reply)
    server.app.scheduler.unload()
    assert turn(server, task)[1] == first_reply
    server.app.scheduler.unload()
    assert turn(server, "A third session")[0] < 60
    assert list(server.app.paths.cache.rglob("*.state")) == []


def test_instructions_that_end_with_the_date_are_still_shared(api, each_kind):
    server = api(each_kind, sequences=1)
    read = [turn(server, "Hi", instructions=f"{INSTRUCTIONS}It is day {day}.")[0] for day in (1, 2, 3)]
    assert read[2] < read[0] - len(INSTRUCTIONS)


def test_the_prefix_alone_is_kept_on_disk_and_only_while_the_user_wants_it(start_app, tmp_path, each_kind):
    def session(text, *, before, meanwhile):
        app = start_app(context=2048, threads=1)
        app.settings.set(server_saves_prompts=before)
        with served(app, tmp_path, each_kind) as server:
            result = turn(server, text)
        app.settings.set(server_saves_prompts=meanwhile)
        app.close()
        return app, result

    app, (whole, reply) = session("A secret", before=False, meanwhile=True)
    (note,) = app.paths.cache.glob("prompts/*.note")
    assert len(_read_note(note).tokens) < whole - len("A secret")
    app, (read, again) = session("A secret", before=True, meanwhile=False)
    assert (read < 60, again) == (True, reply)
    app.maintenance.run_once()
    assert list(app.paths.cache.glob("prompts/*")) == []


def test_the_copies_give_way_to_other_programs_and_to_a_model(api, tiny, monkeypatch):
    server = api(tiny)
    store = server.app.snapshots
    turn(server, "Hi")
    prefix_bytes = store.size_bytes
    server.app.scheduler.unload()
    assert store.size_bytes > 2 * prefix_bytes > 0
    monkeypatch.setattr(store, "_free_bytes", lambda: 4 * prefix_bytes)
    store.tidy()
    assert store.size_bytes == prefix_bytes

    plan = ChatLoader.plan

    def short_of_memory(*arguments, **options):
        if store.size_bytes:
            raise DoesNotFit
        return plan(*arguments, **options)

    monkeypatch.setattr(ChatLoader, "plan", short_of_memory)
    assert load(server.app, tiny)
