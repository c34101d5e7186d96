"""Long chats: pauses, what is still known of turns that have left the context, and replies that loop.

    python benchmarks/long_chats.py pauses --baseline OLD    # OLD is a checkout of the last release
    python benchmarks/long_chats.py facts --model SmolLM3.gguf
    python benchmarks/long_chats.py asides --model SmolLM3.gguf
    python benchmarks/long_chats.py loops

Set 1 of the facts is for tuning, and set 2 for reporting. Replies are printed, so that they can be read.
"""

import argparse
import gc
import itertools
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from pathlib import Path

from common import ROOT, open_app, row, scratch, smol, timed
from inglenook.app.application import Inglenook
from inglenook.app.chat.reply import Reply, ReplyOptions
from inglenook.base.tasks import Task
from inglenook.chats.tree import Chat, Draft
from inglenook.conversation.options import ChatOptions, Sampling
from inglenook.inference.events import Event, TextDelta

DATA = json.loads((ROOT / "benchmarks/data/long-chats.json").read_text("utf-8"))
CONTEXT = 2048
READING_WORDS_PER_S = 4
TYPING_CHARACTERS_PER_S = 5
BEFORE_SEND_S = 0.6  # the window reads a draft 0.4 s after its last key, so Send comes a second after that key


def questions(forms: list[str]) -> list[str]:
    return [form.format(topic) for form in forms for topic in DATA["topics"]]


def wait_until(is_over: Callable[[], bool], most_s: float) -> None:
    deadline = time.monotonic() + most_s
    while not is_over() and time.monotonic() < deadline:
        time.sleep(0.02)


class Person:
    """Chats through the services as the window does."""

    def __init__(self, app: Inglenook, model: Path, options: ChatOptions) -> None:
        self.app = app
        self._idle = getattr(app, "idle_work", None)  # the baseline has none
        if self._idle:
            self._idle.start()
        self.model = app.scheduler.load(app.library.add_file(model), Task()).model.name
        self.options = options
        self.chat = app.chats.create(Chat(options=options))
        self.first_text_s = 0.0

    def type(self, text: str) -> None:
        whole = self.app.chats.whole(self.chat.id)
        self.app.draft_reader.read(self.model, replace(whole.chat, draft=Draft(text)), whole.selected, Task())

    def pause(self, most_s: float) -> None:
        """It ends early once the program has nothing left to do, since more time could change nothing."""
        time.sleep(0.05)  # for the engine to take up what it has just been given
        wait_until(lambda: not self.app.scheduler.busy and (not self._idle or self._idle.is_done), most_s)

    def say(self, text: str) -> Reply:
        def hear(event: Event) -> None:
            if isinstance(event, TextDelta) and not self.first_text_s:
                self.first_text_s = time.perf_counter() - began

        self.first_text_s = 0.0
        began = time.perf_counter()
        reply = self.app.responder.send(self.chat.id, Draft(text), ReplyOptions(self.model, listener=hear))
        reply.ended.wait()
        time.sleep(0.02)  # its end is published just after
        if reply.error:
            raise reply.error
        return reply


def pauses(arguments: argparse.Namespace) -> None:
    model = arguments.model or smol("135M")
    with scratch() as home, open_app(home, context=CONTEXT, sequences=2) as app:
        person = Person(app, model, ChatOptions(sampling=Sampling(seed=1), max_tokens=80, thinking=False))
        gc.freeze()  # as the program does once it has started
        waits = []
        pause_s = 0.0
        for text in questions(DATA["asking"])[: arguments.turns]:
            person.type("")
            person.pause(pause_s + len(text) / TYPING_CHARACTERS_PER_S)
            if not arguments.hasty:
                person.type(text)
                person.pause(BEFORE_SEND_S - 0.05)
            reply = person.say(text)
            waits.append(person.first_text_s)
            pause_s = len(reply.message.text.split()) / READING_WORDS_PER_S
            if arguments.verbose:
                row(
                    f"{waits[-1]:.3f}",
                    reply.stats.prompt_tokens,
                    reply.stats.cached_tokens,
                    f"{reply.stats.ttft_s:.3f}",
                )
    median = statistics.median(waits)
    slow = sum(wait > 2 * median for wait in waits)
    figures = f"median {median:.3f} s", f"slowest {max(waits):.3f} s", f"{max(waits) / median:.1f} times"
    row("now" if hasattr(app, "idle_work") else "baseline", *figures, f"{slow} of {len(waits)} over twice the median")
    if old := arguments.baseline:
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(str(old / name) for name in ("desktop", "resources"))}
        same = f"--model={model}", f"--turns={arguments.turns}", *["--hasty"] * arguments.hasty
        subprocess.run([sys.executable, __file__, "pauses", *same], env=environment, check=True)


def facts(arguments: argparse.Namespace) -> None:
    chosen = DATA["sets"][arguments.set]
    instruction, sign = chosen["instruction"]
    expected = [answer for _, _, answer in chosen["facts"]]
    for at, _, answer in chosen["corrections"]:
        expected[at] = answer
    told = [instruction, *(fact for fact, _, _ in chosen["facts"]), *(text for _, text, _ in chosen["corrections"])]
    with scratch() as home, open_app(home, context=CONTEXT, sequences=2) as app:
        app.settings.set(writes_titles=False)
        person = Person(app, arguments.model, ChatOptions(sampling=Sampling(0), max_tokens=40, thinking=False))

        def covered() -> int:
            branch = app.chats.whole(person.chat.id).selected
            return max((at + 1 for at, message in enumerate(branch) if message.summary), default=0) // 2

        for text in itertools.chain(
            told, itertools.takewhile(lambda _: covered() < len(told), questions(DATA["asking"]))
        ):
            person.say(text)
            person.pause(600)
        branch = app.chats.whole(person.chat.id).selected
        for summary in filter(None, (message.summary for message in branch)):
            print(summary.text, *summary.instructions, sep="\n", end="\n\n", flush=True)
        person.app.idle_work.close()
        right = followed = 0
        for (_, question, _), answer in zip(chosen["facts"], expected, strict=True):
            app.chats.change(person.chat.id, leaf_id=branch[-1].id)  # so that no answer helps with the next
            reply = person.say(question)
            assert reply.stats.omitted_messages >= 2 * len(told)
            right += (is_right := answer in reply.message.text.lower())
            followed += sign in reply.message.text.lower()
            row("right" if is_right else "WRONG", question, repr(reply.message.text))
    row(f"{len(branch) // 2} turns", f"{right} of {len(expected)} facts", f"the instruction in {followed} replies")


def asides(arguments: argparse.Namespace) -> None:
    """The date, titles, and asking in words for something to be remembered."""
    with scratch() as home, open_app(home, sequences=2) as app:
        person = Person(app, arguments.model, ChatOptions(sampling=Sampling(0), max_tokens=30, thinking=False))

        def first_reply(text: str, max_tokens: int) -> str:
            person.chat = app.chats.create(Chat(options=replace(person.options, max_tokens=max_tokens)))
            return person.say(text).message.text

        row(date.today(), repr(first_reply("What is the date today?", 30)))
        for text in (
            "hi, could you tell me how I get a red wine stain out of a wool carpet",
            "Wie lange muss ein Ei kochen?",
        ):
            first_reply(text, 1)
            person.pause(60)
            row(text, app.chats.chat(person.chat.id).title)
        app.settings.set(writes_titles=False)
        for text, is_asked in DATA["to_remember"]:
            before = app.chats.memories.listed()
            first_reply(text, 1)
            kept = [memory.text for memory in app.chats.memories.listed()[len(before) :]]
            row("right" if bool(kept) == is_asked else "WRONG", text, *kept)
        row(repr(first_reply("Which town do I live in, and may I eat a steak?", 50)))


def loops(arguments: argparse.Namespace) -> None:
    """A prompt loops if, unwatched, its greedy reply is still going at a quarter of the context."""
    from inglenook.app.chat.repetition import Repetition
    from support.repeating import first_alarm, texts

    with scratch() as home, open_app(home, sequences=2) as app:
        app.settings.set(writes_titles=False)
        person = Person(app, arguments.model or smol("135M"), ChatOptions(sampling=Sampling(0)))
        quarter = app.scheduler.latest.plan.params.context // 4

        def answer(text: str, *, is_watched: bool) -> Reply:
            app.settings.set(ends_loops=is_watched)
            person.chat = app.chats.create(Chat(options=replace(person.options, max_tokens=quarter)))
            return person.say(text)

        mixed = (form.format(topic) for topic in DATA["topics"] for form in DATA["endless"])
        looping = (text for text in mixed if answer(text, is_watched=False).finish_reason == "length")
        replies = []
        for text in itertools.islice(looping, arguments.prompts):
            replies.append(reply := answer(text, is_watched=True))
            row(text, reply.finish_reason, reply.stats.completion_tokens, repr(reply.message.text[-120:]))
    ended = [reply for reply in replies if reply.finish_reason != "length"]
    by_itself = sum(reply.finish_reason == "stop" for reply in ended)
    row(f"{len(ended)} of {len(replies)} end within {quarter} tokens", f"{by_itself} by themselves")
    own = sorted([*ROOT.glob("docs/*.md"), *ROOT.glob("bridge/**/*.cpp"), *ROOT.glob("resources/*/*.csv")])
    sound = [*texts(200, arguments.seed), *(("Write it out.", file.read_text("utf-8")) for file in own)]
    alarms = []
    watching_s = timed(lambda: alarms.extend(first_alarm(Repetition(question), text) for question, text in sound))
    row(f"{sum(map(bool, alarms))} false alarms in {len(sound)} texts")
    token_s = 4 * watching_s / sum(len(text) for _, text in sound)
    speed = statistics.median(reply.stats.decode_tps for reply in replies)
    row(f"watching takes {token_s * 1e6:.1f} µs a token", f"{token_s * speed:.2%} of decode at {speed:.0f} tokens/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    trials = {trial.__name__: trial for trial in (pauses, facts, asides, loops)}
    parser.add_argument("trial", choices=trials)
    parser.add_argument("--model", type=Path, help="a GGUF; pauses and loops take SmolLM2-135M without it")
    parser.add_argument("--baseline", type=Path)
    parser.add_argument("--turns", type=int, default=100)
    parser.add_argument("--hasty", action="store_true", help="send each message with no pause after its last key")
    parser.add_argument("--set", choices=DATA["sets"], default="2")
    parser.add_argument("--prompts", type=int, default=20)
    parser.add_argument("--seed", type=int, default=7, help="of the texts that repeat with good reason")
    parser.add_argument("--verbose", action="store_true")
    arguments = parser.parse_args()
    if arguments.trial in ("facts", "asides") and not arguments.model:
        parser.error("this trial needs --model")
    trials[arguments.trial](arguments)


if __name__ == "__main__":
    main()
