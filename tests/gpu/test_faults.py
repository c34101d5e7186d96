"""Failed allocations, a shrinking budget and a lost device, at any moment of a load or a reply."""

import os
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from inglenook.app.chat.reply import ReplyOptions
from inglenook.app.runtime import moves
from inglenook.base.tasks import Task
from inglenook.base.units import MIB
from inglenook.chats.tree import Chat, Draft
from inglenook.conversation.options import ChatOptions
from inglenook.engine.decode.sequence import Job
from inglenook.inference import backend
from inglenook.inference.events import Failed, Finished, TextDelta
from support.asking import GREEDY, load
from support.chatting import ended
from support.moving import answer
from support.scripted import write_scripted
from support.shapes import TINY, header_of, write_model

WORDS = [f"w{number} " for number in range(12)]
RUNS = range(int(os.environ.get("INGLENOOK_FIRST_SEED", "0")), int(os.environ.get("INGLENOOK_SEEDS", "200")))


@pytest.fixture
def speaker(tmp_path, monkeypatch):
    monkeypatch.setattr(backend, "WAKE_EVERY_S", 0.02)
    return write_scripted(tmp_path / "speaker.gguf", WORDS)


def send(app, speaker, on_word, text="Hello"):
    chat = app.chats.create(Chat(options=ChatOptions(sampling=GREEDY)))

    def hear(event):
        if isinstance(event, TextDelta):
            on_word(event.text)

    return app.responder.send(chat.id, Draft(text), ReplyOptions(str(speaker), listener=hear))


def test_a_reply_goes_on_on_the_card_after_its_device_is_lost(card, start_app, speaker):
    app = start_app(context=512)
    reply = ended(send(app, speaker, lambda word: word == WORDS[4] and setattr(card, "submissions_to_loss", 1)))
    assert (reply.message.text.split(), card.losses) == ("".join(WORDS).split(), 1)
    assert app.scheduler.latest.place == "GPU"
    assert app.heard == ["The graphics driver restarted. The model was loaded again, and nothing was lost."]


def test_a_card_that_is_lost_again_and_again_is_given_up_for_the_cpu(card, start_app, speaker, monkeypatch):
    app = start_app(context=512)
    load(app, speaker)
    move = moves.Mover.move

    def move_and_break(*arguments):
        move(*arguments)
        card.submissions_to_loss = 1

    monkeypatch.setattr(moves.Mover, "move", move_and_break)
    card.submissions_to_loss = 1
    assert ended(send(app, speaker, lambda _: None)).message.text.split() == "".join(WORDS).split()
    assert (app.scheduler.latest.place, card.losses > 1) == ("CPU", True)


def test_a_loss_between_the_card_and_experts_in_ram_changes_no_token(card, start_app, speaker, tmp_path):
    """The CPU reads from the card which experts to compute, and aborts on a number that is none."""
    shape = replace(TINY["plain"], architecture="qwen3moe", experts=(8, 2, 64))
    path = write_model(tmp_path / "experts.gguf", header_of(shape, "f16"), seed=1)
    app = start_app(context=256, cpu_expert_layers=2, speculate=False)
    expected = answer(app, path, "Hi", max_tokens=6).text
    for card.submissions_to_loss in range(1, 9):
        assert answer(app, path, "Hi", max_tokens=6).text == expected
    assert (card.losses, app.scheduler.latest.plan.params.cpu_expert_layers) == (8, 2)


def break_card(card, chance):
    fault = chance.choice(("allocation", "allocation", "budget", "budget", "loss"))
    if fault == "allocation":
        card.allocations_to_failure = chance.choice((1, 1, 2, 3, 5, 8))
    elif fault == "budget":
        card.leave(chance.choice((0, MIB // 4, 4 * MIB, 200 * MIB)))
    if fault == "loss" or chance.random() < 0.15:
        card.submissions_to_loss = chance.randint(1, 12)


@pytest.mark.timeout(3600)
def test_no_fault_ends_the_process_or_loses_text_and_each_request_ends_once(card, start_app, speaker, monkeypatch):
    endings, jobs, tell = Counter(), [], Job.tell

    def count(job, event):
        jobs.append(job)
        endings[id(job)] += isinstance(event, Finished | Failed)
        tell(job, event)

    monkeypatch.setattr(Job, "tell", count)
    app = start_app(sequences=2)
    load(app, speaker)
    seen = Counter()
    for seed in RUNS:
        chance = random.Random(seed)
        app.scheduler.unload()
        card.reset()
        app.computer.free_on_cards()
        moment = chance.choice(("load", "load", "prompt", "growth", *WORDS[:: len(WORDS) // 3]))
        if moment != "load":
            instance = load(app, speaker)
            assert instance.place == "GPU", seed
            with app.scheduler.resizing(instance, Task()):
                app.mover.move(instance, instance.estimate.resized(instance.plan, 256), instance.estimate, Task())
        if moment not in WORDS:
            break_card(card, chance)
        heard = []

        def on_word(word, moment=moment, chance=chance, heard=heard):
            heard.append(word)
            if word == moment:
                break_card(card, chance)

        reply = send(app, speaker, on_word, "x" * (40 if moment in ("load", "prompt") else 198))
        with ThreadPoolExecutor(1) as pool:
            beside = chance.random() < 0.4 and pool.submit(
                answer, app, speaker, "Hi", max_tokens=30, priority="program"
            )
            ended(reply)
            assert not beside or beside.result(120).text.split() == "".join(WORDS).split(), seed
        stored = app.chats.whole(reply.chat_id).selected[-1]
        assert stored.text.split() == "".join(heard).split() == "".join(WORDS).split(), seed
        assert (stored.status, set(endings.values())) == ("done", {1}), seed
        seen.update(
            losses=card.losses,
            refusals=card.refused_allocations,
            runs_hit=bool(card.losses or card.refused_allocations),
        )
        seen[app.scheduler.latest.place] += 1
    print(f"{len(RUNS)} runs, {len(endings)} requests: {dict(seen)}")
    assert min(seen["losses"], seen["refusals"]) >= len(RUNS) // 10
