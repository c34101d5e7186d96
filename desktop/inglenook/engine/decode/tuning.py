"""Finding the threads, batch size and kind of attention that suit one model on this machine."""

import statistics
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from inglenook.base.i18n import tr
from inglenook.base.tasks import Stage, Task
from inglenook.engine.llama import native
from inglenook.engine.llama.batch import Batch
from inglenook.engine.llama.gpu_faults import OutOfMemory
from inglenook.engine.llama.handles import open_context
from inglenook.gguf_format.header import BadModelFile
from inglenook.planner.params import LoadParams, Tuning

_ROUNDS = 3
_DECODED = 12
# Timings wobble by a few hundredths, so a default gives way only to a clear winner.
_CLEARLY_LESS = 0.95


def _time(model: Any, params: LoadParams, prompt_tokens: int, task: Task) -> tuple[float, float]:
    """Return the seconds for a token of a prompt, and for a token of the answer after it."""
    small = replace(params, context=prompt_tokens + _DECODED, sequences=1)
    with (
        native.captured_log() as log,
        open_context(model, tr("The model"), small, log) as context,
        closing(Batch(context)) as batch,
    ):

        def compute(start: int, count: int) -> float:
            batch.clear()
            batch.add(0, start, [(7 * at) % 200 + 10 for at in range(start, start + count)], outputs=1)
            began = time.perf_counter()
            with task.interrupting(batch.abort):
                batch.compute()
            task.check()
            return time.perf_counter() - began

        starts = range(0, prompt_tokens, params.batch)
        prompt_s = sum(compute(start, min(params.batch, prompt_tokens - start)) for start in starts)
        return prompt_s / prompt_tokens, statistics.median(compute(prompt_tokens + n, 1) for n in range(_DECODED))


def _race(
    model: Any, options: Sequence[LoadParams], prompt_tokens: int, task: Task, stage: Stage
) -> dict[LoadParams, tuple[float, float]]:
    """Take turns, so that a busy moment costs each alike. What the engine refuses is left out."""
    times: dict[LoadParams, list[tuple[float, float]]] = {option: [] for option in options}
    for number, option in enumerate(list(times) * _ROUNDS):
        task.report(stage, number, len(times) * _ROUNDS)
        try:
            times[option].append(_time(model, option, prompt_tokens, task))
        except (OutOfMemory, BadModelFile):
            if option == options[0]:
                raise
    return {option: (min(p for p, _ in runs), min(d for _, d in runs)) for option, runs in times.items() if runs}


def _winner(costs: dict[LoadParams, float]) -> LoadParams:
    usual = next(iter(costs))
    best = min(costs, key=costs.__getitem__)
    return best if costs[best] < _CLEARLY_LESS * costs[usual] else usual


def largest_batch(params: LoadParams) -> int:
    return Tuning().batch * 2 if params.gpus else Tuning().batch


def thread_counts(fast_cores: int, all_cores: int) -> tuple[int, ...]:
    """List the numbers of threads that are worth a race, with the default first."""
    fewer = (fast_cores - 1, fast_cores * 3 // 4, fast_cores // 2)
    more = (all_cores, (fast_cores + all_cores) // 2)
    return tuple(dict.fromkeys(count for count in (fast_cores, *more, *fewer) if count))


def tune(model: Any, params: LoadParams, task: Task, counts: Sequence[int]) -> Tuning:
    usual = Tuning()
    base = replace(
        params,
        threads=counts[0] if counts else params.threads,
        prompt_threads=0,
        batch=usual.batch,
        flash_attention=None,
        kv_type="f16",
    )
    threads = prompt_threads = 0
    if len(counts) > 1:
        times = _race(model, [replace(base, threads=count) for count in counts], 32, task, Stage.TUNING_THREADS)
        prompt_threads = _winner({option: prompt_s for option, (prompt_s, _) in times.items()}).threads
        threads = _winner({option: decode_s for option, (_, decode_s) in times.items()}).threads
        base = replace(base, threads=threads, prompt_threads=prompt_threads)
    other_batch = largest_batch(params) if params.gpus else usual.batch // 2
    options = [base, replace(base, batch=other_batch), replace(base, flash_attention=False)]
    times = _race(model, options, largest_batch(params), task, Stage.TUNING_BATCH)
    # A turn of a chat reads about as many new tokens as it writes.
    attention = _winner({option: sum(times[option]) for option in times if option.batch == usual.batch})
    batch = _winner({option: times[option][0] for option in times if option.flash_attention is None})
    return Tuning(threads, prompt_threads, batch.batch, attention.flash_attention)
