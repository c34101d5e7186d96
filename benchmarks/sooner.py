"""What the caches gain, or with --speculation what drafts gain, each in turns with the same work done plainly."""

import statistics
import sys
import time
from dataclasses import replace
from pathlib import Path

from common import PROMPTS, new_chat, open_app, ratios, reply, row, scratch, smol, spread, story
from inglenook.base.tasks import Task
from inglenook.chats.tree import Draft
from inglenook.conversation.options import Sampling
from support.asking import ask

ROUNDS = 3


def _compare(name: str, pairs: list[tuple[float, float]]) -> None:
    plain, quick = zip(*pairs, strict=True)
    row(name, f"{spread(plain)} s", f"{spread(quick, 3)} s", spread(ratios(plain, quick), 0))


def restart(home: Path) -> None:
    pairs = []
    for turn in range(ROUNDS):
        with open_app(home) as app:
            chat = new_chat(app, 8)
            cold = reply(app, chat.id, smol(), story(1880, turn))
        with open_app(home) as app:
            pairs.append((cold.ttft_s, reply(app, chat.id, smol(), "What happened next?").ttft_s))
    _compare(f"First token in a chat of {cold.prompt_tokens:,} tokens, after a restart", pairs)


def typing(home: Path) -> None:
    pairs = []
    with open_app(home) as app:
        instance = app.scheduler.load(app.library.find(str(smol())), Task())
        for turn in range(ROUNDS):
            plain = reply(app, new_chat(app, 1).id, smol(), story(285, 100 + turn))
            chat, text = new_chat(app, 1), story(285, 200 + turn)
            app.draft_reader.read(instance.model.name, replace(chat, draft=Draft(text)), [], Task())
            time.sleep(4.6)  # the window waits 0.4 s for typing to settle
            pairs.append((plain.ttft_s, reply(app, chat.id, smol(), text).ttft_s))
    _compare(f"First token after {plain.prompt_tokens - plain.cached_tokens} tokens were left for five seconds", pairs)


def speculation(home: Path, draft: Path | None, sampling: Sampling, rounds: int) -> None:
    with open_app(home, draft=draft and str(draft)) as app:
        instance = app.scheduler.load(app.library.find(str(smol())), Task())
        for kind, prompts in PROMPTS.items():
            gains = []
            for prompt in prompts:
                turns = [
                    ask(instance.runner, prompt, max_tokens=128, sampling=sampling, speculate=on)
                    for on in (False, True) * rounds
                ]
                speeds = [one.stats.decode_tps for one in turns]
                gains.append(statistics.median(ratios(speeds[1::2], speeds[::2])))
            row(
                f"{kind.capitalize()}, temperature {sampling.temperature}, {'135M draft' if draft else 'n-grams'}",
                spread(gains),
            )


if __name__ == "__main__":
    with scratch() as home:
        if "--speculation" in sys.argv:
            speculation(home, None, Sampling(0), 1)
            speculation(home, None, Sampling(0.7, seed=1), 1)
            speculation(home, smol("135M"), Sampling(0.7, seed=1), 1)
        else:
            restart(home)
            typing(home)
