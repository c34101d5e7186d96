"""Measuring a loaded model: tuning it once, timing it, and saying what limits it."""

import random
import statistics
from dataclasses import dataclass, replace

from inglenook.app.estimate.computer import Computer
from inglenook.app.load_options import LoadOptions
from inglenook.app.runtime.gpu_races import GpuRaces
from inglenook.app.runtime.instance import ChatInstance
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.base.errors import Cancelled
from inglenook.base.i18n import joined, tr, tr_plural
from inglenook.base.tasks import Stage, Task
from inglenook.base.units import number_text
from inglenook.conversation.options import Sampling
from inglenook.engine.decode.governor import Throttling
from inglenook.engine.decode.tuning import largest_batch, thread_counts
from inglenook.hardware.load import OtherPrograms
from inglenook.hardware.machine import usable_cores
from inglenook.inference.backend import wait_for
from inglenook.inference.events import Stats
from inglenook.inference.request import Request
from inglenook.models.library import LocalModel
from inglenook.planner import speed
from inglenook.planner.choose import has_room_to_tune
from inglenook.planner.limits import Limit, Remedy, limit_of
from inglenook.planner.params import Tuning
from inglenook.planner.words import pace_in_words

PROMPT_TOKENS = 512
ANSWER_TOKENS = 128
ROUNDS = 3


@dataclass(frozen=True)
class Timings:
    model: str
    place: str
    threads: int
    prompt_threads: int
    batch: int
    flash_attention: bool | None
    prefill_tps: float
    decode_tps: float
    predicted_decode_tps: float
    bandwidth_share: float
    limit: str
    remedy: Remedy | None

    def _threads_text(self) -> str:
        if self.prompt_threads == self.threads:
            return tr_plural("It uses {count} thread.", "It uses {count} threads.", self.threads)
        return tr_plural(
            "It uses {count} thread to answer and {reading} to read.",
            "It uses {count} threads to answer and {reading} to read.",
            self.threads,
            reading=self.prompt_threads,
        )

    def details(self) -> str:
        sentences = (
            tr("It reads what you send at {speed} tokens/s.", speed=number_text(self.prefill_tps)),
            self._threads_text(),
            tr_plural("It reads {count} token at a time.", "It reads {count} tokens at a time.", self.batch),
            tr("Flash attention is off.") if self.flash_attention is False else "",
        )
        return joined(" ", sentences)

    def text(self) -> str:
        """For the command, and so in English."""
        return (
            f"It answers at {self.decode_tps:,.1f} tokens/s, {pace_in_words(self.decode_tps)}. "
            f"The prediction was {self.predicted_decode_tps:,.1f} tokens/s.\n{self.details()}\n"
            f"It reaches {self.bandwidth_share:.0%} of the speed that the memory allows. {self.limit}"
        )


def _mean_depth(stats: Stats) -> int:
    return stats.prompt_tokens + stats.completion_tokens // 2


def learn_from_reply(computer: Computer, instance: ChatInstance, stats: Stats, others: OtherPrograms) -> None:
    """Let a real reply correct the throughput of the device that took the longest over it.

    `others` has watched since the reply began. A reply that other programs slowed says nothing of the device.
    """
    plan = instance.plan
    if not stats.plain_tps or not plan.fits or others.were_busy():
        return
    weights = plan.candidate.weights
    profile = instance.estimate.profile
    times = speed.token_s(weights, profile, plan.params, plan.devices, _mean_depth(stats))
    slowest = max(plan.devices, key=lambda device: times[device.budget.name]).budget
    others_s = sum(times.values()) - times[slowest.name]
    computer.learn(slowest, max(1 / stats.plain_tps - others_s, 1e-6) / times[slowest.name])


def can_tune(instance: ChatInstance) -> bool:
    """Tuning opens a second context beside the model's own, which the plan's spare memory must hold."""
    batch = largest_batch(instance.plan.params)
    return has_room_to_tune(instance.plan, instance.estimate.profile, batch)


def _time(instance: ChatInstance, prompt_tokens: int, answer_tokens: int, task: Task) -> Stats:
    prompt = tuple(random.choices(range(10, 250), k=prompt_tokens))  # new each time, so that no cache helps
    request = Request((), Sampling(0), answer_tokens, raw=prompt, speculate=False, ignore_eos=True)
    silent = Task()
    with task.interrupting(silent.cancel):
        ending = wait_for(instance.runner, request, lambda _: None, silent)
    if ending.reason == "cancelled":
        raise Cancelled
    return ending.stats


class Benchmark:
    def __init__(self, scheduler: Scheduler, computer: Computer, races: GpuRaces, options: LoadOptions) -> None:
        self.races = races
        self._scheduler = scheduler
        self._computer = computer
        self._options = options

    def is_tuned(self, instance: ChatInstance) -> bool:
        return self._computer.tuning(instance.estimate.header) is not None

    def tune(self, instance: ChatInstance, task: Task, *, only_if_quiet: bool = False) -> Tuning:
        """The result applies from the next load, since memory must be planned again with it."""
        if not can_tune(instance):
            return self._computer.tuning(instance.estimate.header) or Tuning()
        others = OtherPrograms()
        counts = () if self._options.threads else thread_counts(self._computer.threads, usable_cores(slow_too=True))
        tuning = instance.runner.tune(task, counts)
        if only_if_quiet and others.were_busy():
            raise Cancelled  # a busy computer favours fewer threads, and that result would be kept for good
        self._computer.keep_tuning(instance.estimate.header, tuning)
        return tuning

    def limit(
        self, instance: ChatInstance, stats: Stats, *, swapping: bool = False, throttling: Throttling | None = None
    ) -> Limit:
        decode_tps = stats.plain_tps or stats.decode_tps
        bandwidth = self._computer.ram_bytes_per_s()
        profile = instance.estimate.profile
        limit = limit_of(instance.plan, profile, _mean_depth(stats), decode_tps, bandwidth, swapping=swapping)
        if not throttling or swapping:
            return limit
        sentence = tr_plural(
            "Other work was using the processor, so this reply ran on {threads} of {count} thread. "
            "Close other busy programs, and the full speed comes back by itself.",
            "Other work was using the processor, so this reply ran on {threads} of {count} threads. "
            "Close other busy programs, and the full speed comes back by itself.",
            throttling.planned,
            threads=throttling.threads,
        )
        return replace(limit, sentence=sentence, remedy=None)

    def run(self, model: LocalModel, task: Task, *, tune: bool = False) -> Timings:
        """Tune the model if it never was, or if `tune` says so. Then time it as llama-bench does."""
        with self._scheduler.acquire(model, task) as instance:
            before = self._computer.tuning(instance.estimate.header)
            changed = (tune or not before) and self.tune(instance, task) != (before or Tuning())
        if changed:
            self._scheduler.reload(model, task)
        with self._scheduler.acquire(model, task) as instance:
            if self.races.are_due(instance) or (tune and instance.runner.can_move):
                self.races.run(instance, task)
            params = instance.plan.params
            prompts = []
            answers = []
            others = OtherPrograms()
            for done in range(ROUNDS):
                task.report(Stage.TIMING, done, ROUNDS)
                prompts.append(_time(instance, min(PROMPT_TOKENS, params.context - 1), 1, task))
                answers.append(_time(instance, 1, ANSWER_TOKENS, task))
        answer = sorted(answers, key=lambda stats: stats.decode_tps)[ROUNDS // 2]
        limit = self.limit(instance, answer)
        learn_from_reply(self._computer, instance, answer, others)
        return Timings(
            model.name,
            instance.place,
            params.threads,
            params.prompt_threads or params.threads,
            params.batch,
            params.flash_attention,
            statistics.median(stats.prefill_tps for stats in prompts),
            answer.decode_tps,
            instance.plan.speed.decode_tps,
            limit.share,
            limit.sentence,
            limit.remedy,
        )
