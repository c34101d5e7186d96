"""Decode and prefill without the window, in turns with llama-bench."""

import random
from collections import defaultdict

from common import llama_bench, open_app, ratios, row, scratch, settle, smol, spread
from inglenook.app.runtime.instance import ChatInstance
from inglenook.base.tasks import Task
from support.asking import ask

ROUNDS = 9
PREFILL, DECODE = "Prefill, 512", "Decode, 128"


def ours(instance: ChatInstance, work: str, turn: int) -> float:
    prompt = tuple(10 + (turn + 7 * at) % 200 for at in range(512))
    if work == PREFILL:
        return ask(instance.runner, raw=prompt, max_tokens=1).stats.prefill_tps
    options = {"max_tokens": 128, "ignore_eos": True, "speculate": False, "sampling": instance.info.sampling}
    return ask(instance.runner, raw=prompt[:1], **options).stats.decode_tps


def theirs(instance: ChatInstance, work: str, _turn: int) -> float:
    prompt, answer = ("512", "0") if work == PREFILL else ("0", "128")
    return llama_bench(smol(), "-t", str(instance.plan.params.threads), "-p", prompt, "-n", answer)[0]


if __name__ == "__main__":
    found = defaultdict(list)
    with scratch() as home, open_app(home) as app:
        instance = app.scheduler.load(app.library.find(str(smol())), Task())
        for turn in range(ROUNDS + 1):
            for work in (PREFILL, DECODE):
                for side in random.Random(turn).sample((ours, theirs), 2):
                    settle()  # before either side, so that both start on a processor that has rested
                    found[work, side].append(side(instance, work, turn))
    row("Tokens/s", "Inglenook", "llama-bench", "Ratio")
    for work in (PREFILL, DECODE):
        own, peers = found[work, ours][1:], found[work, theirs][1:]  # the first round warms up
        row(work, spread(own, 0), spread(peers, 0), spread(ratios(own, peers)))
