"""Decode and prefill beside busy programs, in turns with llama-server and Ollama on their defaults.

Ollama must be on the PATH. --release gives the command of the last release, which then takes its turns too.
With --tries, it times llama-bench with other threads, wait policies and priorities.
"""

import argparse
import itertools
import os
import shlex
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

from common import (
    CORES,
    PROMPTS,
    busy_programs,
    llama_bench,
    open_app,
    ratios,
    row,
    scratch,
    settle,
    smol,
    spread,
    story,
)
from inglenook.base.tasks import Task
from inglenook.inference.events import TextDelta
from inglenook.inference.request import Request
from peers import Server, serving

ROUNDS = 3
PATIENCE_S = 3
NAMES = ("Inglenook", "llama-server", "Ollama")


def decode_tps(server: Server, prompt: str) -> float:
    """Time 48 tokens, or those that come within the patience: a stalled server takes seconds for each."""
    moments: list[float] = []
    messages = [{"role": "user", "content": prompt}]
    options = {"temperature": 0, "stream": True, "max_tokens": 48, "stream_options": {"include_usage": True}}
    with server.client.chat.completions.create(model=server.model, messages=messages, **options) as chunks:
        for chunk in chunks:
            if chunk.choices and chunk.choices[0].delta.content:
                moments.append(time.perf_counter())
                if moments[-1] - moments[0] > PATIENCE_S:
                    break
    tokens = chunk.usage.completion_tokens if chunk.usage else len(moments)  # a quick server's chunks hold several
    return (tokens - 1) / (moments[-1] - moments[0])


def beside_peers(home: Path, release: list[str]) -> None:
    decode, prefill = (defaultdict(lambda: defaultdict(list)) for _ in range(2))
    with ExitStack() as stack:
        servers = {name: stack.enter_context(serving(name, home)) for name in NAMES}
        if release:
            servers["The last release"] = stack.enter_context(serving("Inglenook", home / "release", release))
        for turn, count in itertools.product(range(ROUNDS), (0, 1, CORES)):
            with busy_programs(count):
                settle()
                for name, server in servers.items():
                    decode[count][name].append(decode_tps(server, PROMPTS["prose"][turn]))
                    prefill[count][name].append(server.ask(story(128, 10 * turn + count), 1)[0])
    rivals = list(servers)[1:]
    row("Busy programs", *servers, *(f"÷ {name}" for name in rivals), "÷ our own when quiet")
    for title, table, digits in (("decode, tokens/s", decode, 1), ("first token of 128 new ones, s", prefill, 2)):
        for count, values in table.items():
            ours = values["Inglenook"]
            others = (*(values[name] for name in rivals), table[0]["Inglenook"])
            shares = (spread(ratios(ours, other)) for other in others)
            row(f"{count}: {title}", *(spread(values[name], digits) for name in servers), *shares)


def recovery(home: Path) -> None:
    """Within one reply, time the second that ends two seconds after the load, and the same tokens when quiet."""
    with open_app(home) as app:
        runner = app.scheduler.load(app.library.find(str(smol())), Task()).runner

        def moments(load_s: float, seed: int) -> tuple[list[float], float]:
            found: list[float] = []
            task = Task()
            request = Request(
                (), app.scheduler.latest.info.sampling, raw=story(8, seed), speculate=False, ignore_eos=True
            )
            with busy_programs(bool(load_s)):
                runner.generate(
                    request, lambda e: found.append(time.perf_counter()) if isinstance(e, TextDelta) else None, task
                )
                time.sleep(load_s)
            ended = time.perf_counter()
            time.sleep(2 if load_s else 4.5)
            task.cancel()
            return found, ended

        shares = []
        for turn in range(5):
            loaded, ended = moments(2, turn)
            quiet, _ = moments(0, turn)
            first, *_, last = (at for at, moment in enumerate(loaded) if 1 <= moment - ended <= 2)
            shares.append((quiet[last] - quiet[first]) / (loaded[last] - loaded[first]))
    row("The second second after the load has ended ÷ quiet", spread(shares))


def tries() -> None:
    """What else could help, tried on llama-bench beside one busy program and alone."""
    ways = {
        "All threads": ({}, ()),
        "One thread fewer": ({}, ("-t", str(CORES - 1))),
        "OMP_WAIT_POLICY=passive": ({"OMP_WAIT_POLICY": "passive"}, ()),
        "Higher priority, which needs privileges": ({}, ("--prio", "1")),
    }
    found = defaultdict(list)
    for _, count, (name, (variables, options)) in itertools.product(range(3), (0, 1), ways.items()):
        os.environ.update(variables)
        with busy_programs(count):
            found[name, count] += llama_bench(smol(), "-p", "0", "-n", "32", *options)
        for variable in variables:
            del os.environ[variable]
    row("Decode, tokens/s", "Quiet", "Beside one busy program")
    for name in ways:
        row(name, spread(found[name, 0], 1), spread(found[name, 1], 1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tries", action="store_true")
    parser.add_argument("--release", type=shlex.split, default=[], metavar="COMMAND")
    given = parser.parse_args()
    with scratch() as home:
        if given.tries:
            tries()
        else:
            beside_peers(home, given.release)
            recovery(home)
