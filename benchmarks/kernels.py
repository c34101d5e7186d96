"""Our CPU kernels in turns with ggml's: each type of weights, whole models, and perplexity.

python benchmarks/kernels.py types
python benchmarks/kernels.py speed [MODEL] [--depth TOKENS] [--kv q8_0]
python benchmarks/kernels.py perplexity [MODEL] [--tokens COUNT]
"""

import argparse
import math
import statistics
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

from common import CORES, ratios, row, smol, spread, timed
from inglenook.base.units import MIB
from inglenook.engine.llama import kernels, native
from inglenook.engine.probe.graphs import Workbench, repacked_types, repacking_buffer_type
from inglenook.hardware.stopwatch import own_seconds
from support.logits import BareModel, bare_model, own_kernels

TYPES = "q4_0 q4_1 q5_0 q5_1 q8_0 mxfp4 iq4_nl q2_K q3_K q4_K q5_K q6_K iq4_xs".split()  # noqa: SIM905
BATCH = 512
SIDES = (True, False)  # whether our kernels are on


def compare_types(rounds: int) -> None:
    """One core multiplies weights that come from RAM. ggml has whichever of its two layouts is faster each time."""
    sizes = (1, 2, 4, 8, 32, 256)
    row("Our speed ÷ ggml's, by tokens in the batch", *sizes)
    with ExitStack() as stack, own_kernels(False):
        bench = Workbench(stack, native.cpu_handle())
        bench.clear_activations()
        backend = bench.backend()
        plain = bench.arena(bench.own_buffer_type, 256 * MIB).fill()
        repacked = bench.arena(repacking_buffer_type() or bench.own_buffer_type, 256 * MIB).fill()
        types_repacked = repacked_types()

        def gain(kind: str, tokens: int) -> float:
            def seconds(arena: object, enabled: bool) -> float:
                kernels.enable(enabled)
                product = bench.matmul(arena, kind, 2048, 4096 if tokens < 32 else 1024, tokens)
                return own_seconds(bench.runner(backend, product))

            layouts = (plain, repacked) if kind in types_repacked else (plain,)
            turns = [[seconds(plain, True), *(seconds(arena, False) for arena in layouts)] for _ in range(rounds)]
            ours, *theirs = zip(*turns, strict=True)
            return min(statistics.median(ratios(one, ours)) for one in theirs)

        for kind in TYPES:
            row(kind, *(f"{gain(kind, tokens):.1f}" for tokens in sizes))


@contextmanager
def both_models(path: Path, context: int, **params: object) -> Iterator[dict[bool, BareModel]]:
    """Each side loads the model for itself, since ggml's kernels have their own layout of the weights."""
    with ExitStack() as stack:
        models = {}
        for side in SIDES:
            with own_kernels(side):
                models[side] = stack.enter_context(bare_model(path, context, **params))
        yield models


def real_text(model: BareModel, count: int) -> list[int]:
    """Python's language reference, which comes with Python."""
    tokens = model.vocabulary.tokenize("\n".join(topics.values())[: 8 * count])
    return tokens[:count]


def compare_speed(path: Path, depth: int, kv_type: str, threads: int, rounds: int) -> None:
    sizes = (1, 2, 4, 8, 128)
    rates = defaultdict(list)
    with both_models(path, depth + BATCH, kv_type=kv_type, threads=threads) as models:
        tokens = real_text(models[True], depth + BATCH)
        # The cache is filled once, by the faster side.
        for start in range(0, depth, BATCH):
            models[True].logits(tokens[start : min(depth, start + BATCH)], start, outputs=0)
        models[False].copy_cache(models[True])
        for _ in range(rounds + 1):
            for size in sizes:
                for side, model in models.items():
                    batch = tokens[depth : depth + size]
                    with own_kernels(side):
                        seconds = timed(lambda: model.logits(batch, depth, size if size <= 8 else 1))  # noqa: B023
                    rates[size, side].append(size / seconds)
    row(f"{path.stem}, {kv_type} cache, {depth:,} tokens in: tokens/s", "Ours", "ggml's", "Ratio")
    for size in sizes:
        ours, theirs = (rates[size, side][1:] for side in SIDES)  # the first round warms up
        row(f"A batch of {size}", spread(ours, 1), spread(theirs, 1), spread(ratios(ours, theirs)))


def surprises(model: BareModel, tokens: list[int]) -> Iterator[float]:
    """Yield the negative log probability of each token but the first."""
    for start in range(0, len(tokens) - 1, 128):
        following = tokens[start + 1 : start + 129]
        logits = model.logits(tokens[start : start + len(following)], start)
        for one, token in zip(logits.astype(np.float64), following, strict=True):
            yield math.log(np.exp(one - one.max()).sum()) + one.max() - one[token]


def compare_perplexity(path: Path, count: int, kv_type: str, threads: int) -> None:
    context = 2048
    found: dict[bool, list[float]] = defaultdict(list)
    with both_models(path, context, kv_type=kv_type, threads=threads, sequences=8) as models:  # for 128 outputs
        tokens = real_text(models[True], count)
        for side, model in models.items():
            with own_kernels(side):
                for start in range(0, count, context):
                    found[side] += surprises(model, tokens[start : start + context])
    differences = np.subtract(found[True], found[False])
    error = differences.std() / math.sqrt(len(differences))
    row("Perplexity", "Tokens", "Ours", "ggml's", "Difference, and its standard error")
    perplexities = (f"{math.exp(np.mean(found[side])):.3f}" for side in SIDES)
    row(f"{path.stem}, {kv_type} cache", count, *perplexities, f"{math.expm1(differences.mean()):+.3%} ± {error:.3%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=("types", "speed", "perplexity"))
    parser.add_argument("model", nargs="?", type=Path)
    parser.add_argument("--depth", type=int, default=0)
    parser.add_argument("--tokens", type=int, default=8192)
    parser.add_argument("--kv", default="f16")
    parser.add_argument("--threads", type=int, default=CORES)
    parser.add_argument("--rounds", type=int, default=7)
    given = parser.parse_args()
    print(f"Our kernels use {kernels.instructions() or 'nothing here'}.")
    if given.what == "types":
        compare_types(given.rounds)
    elif given.what == "speed":
        compare_speed(given.model or smol("360M", "Q4_0"), given.depth, given.kv, given.threads, given.rounds)
    else:
        compare_perplexity(given.model or smol("360M", "Q4_0"), given.tokens, given.kv, given.threads)
