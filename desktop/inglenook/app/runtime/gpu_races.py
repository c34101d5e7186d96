"""The engine's cache of experts and its sampling on the back end. Each is on only where a timing here shows a gain."""

import statistics
from dataclasses import replace

from inglenook.app.estimate.computer import Computer
from inglenook.app.runtime.eviction import reserved_by
from inglenook.app.runtime.instance import ChatInstance
from inglenook.app.runtime.moves import Mover
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.base.errors import Cancelled
from inglenook.base.tasks import Stage, Task
from inglenook.conversation.message import Message
from inglenook.conversation.parts import parts_of
from inglenook.engine.llama.gpu_faults import OutOfMemory
from inglenook.hardware.load import OtherPrograms
from inglenook.inference.backend import wait_for
from inglenook.inference.request import Request
from inglenook.planner.expert_cache import with_expert_cache
from inglenook.planner.params import GpuOptions

# Real text, since how often an expert is in the cache depends on what is written.
_PROMPTS = (
    "Explain how a heat pump works.",
    "Write a Python function that merges two sorted lists.",
    "Schreibe einen kurzen Brief an deinen Vermieter.",
)
ANSWER_TOKENS = 128
_CLEARLY_LESS = 0.97


def _reply_s(instance: ChatInstance, prompt: str, task: Task, *, samples_on_back_end: bool) -> float:
    """With the first token, which pays for handing a sampler to the back end."""
    request = Request(
        (Message("user", parts_of(prompt)),),
        max_tokens=ANSWER_TOKENS,
        speculate=False,
        ignore_eos=True,
        is_aside=True,
        samples_on_back_end=samples_on_back_end,
    )
    silent = Task()
    with task.interrupting(silent.cancel):
        ending = wait_for(instance.runner, request, lambda _: None, silent)
    if ending.reason == "cancelled":
        raise Cancelled
    return ending.stats.ttft_s + ending.stats.decode_s


def _typical_s(instance: ChatInstance, task: Task, *, samples_on_back_end: bool) -> float:
    """The first reply is not timed: it compiles pipelines, and fills the cache of experts."""
    times = [
        _reply_s(instance, one, task, samples_on_back_end=samples_on_back_end) for one in (_PROMPTS[-1], *_PROMPTS)
    ]
    return statistics.median(times[1:])


class GpuRaces:
    def __init__(self, scheduler: Scheduler, computer: Computer, mover: Mover) -> None:
        self._scheduler = scheduler
        self._computer = computer
        self._mover = mover

    def are_due(self, instance: ChatInstance) -> bool:
        is_local = any(not gpu.startswith("RPC") for gpu, _ in instance.plan.params.gpus)
        return is_local and self._computer.gpu_options(instance.estimate.header) is None

    def _cache_gains(self, instance: ChatInstance, plain_s: float, samples_on_back_end: bool, task: Task) -> bool:
        """The model is left as it is faster. Both placements need the same memory on the card."""
        plain = instance.plan
        with self._scheduler.resizing(instance, task):
            others = reserved_by(one for one in self._scheduler.instances if one is not instance)
            estimate = self._mover.estimate_now(instance, task).beside(others)
            current = estimate.resized(plain, plain.params.context)
            if plain.params.expert_cache_bytes or not (cached := current and with_expert_cache(current)):
                return bool(plain.params.expert_cache_bytes)
            try:
                self._mover.move(instance, cached, estimate, task)
            except OutOfMemory:
                return False
        if _typical_s(instance, task, samples_on_back_end=samples_on_back_end) < _CLEARLY_LESS * plain_s:
            return True
        with self._scheduler.resizing(instance, task):
            self._mover.move(instance, plain, estimate, task)
        return False

    def run(self, instance: ChatInstance, task: Task, *, only_if_quiet: bool = False) -> GpuOptions:
        """The caller holds a lease. The result applies at once, and to later loads."""
        task.report(Stage.TUNING_GPU)
        others = OtherPrograms()
        on_cpu_s = _typical_s(instance, task, samples_on_back_end=False)
        on_back_end_s = _typical_s(instance, task, samples_on_back_end=True)
        samples = on_back_end_s < _CLEARLY_LESS * on_cpu_s
        caches = self._cache_gains(instance, on_back_end_s if samples else on_cpu_s, samples, task)
        if only_if_quiet and others.were_busy():
            raise Cancelled
        options = GpuOptions(caches_experts=caches, samples_on_back_end=samples)
        self._computer.keep_gpu_options(instance.estimate.header, options)
        instance.estimate = replace(instance.estimate, gpu_options=options)
        return options
