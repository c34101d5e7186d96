"""How good a plan is: its quality, its context and its speed. docs/estimator.md explains the terms."""

import math
from collections.abc import Sequence
from dataclasses import replace

from inglenook.config.settings import KvType, Preference
from inglenook.planner.layout import Needs, Offload
from inglenook.planner.model.profile import ModelProfile
from inglenook.planner.model.quality import KV_LOSS, weights_loss
from inglenook.planner.plans import PROMPT_TOKENS_PER_TOKEN, Candidate, DevicePlan, Machine
from inglenook.planner.speed import TYPICAL_DEPTH, Share, Workload

DEFAULT_CONTEXT = 8192
LONG_CONTEXT = 32768
# Tokens per second that feel comfortable, and how much falling short of them weighs.
COMFORT: dict[Preference, tuple[float, float]] = {
    "faster": (50, 4.4),
    "balanced": (12, 3.3),
    "better": (4, 1.5),
}


def wanted_context(profile: ModelProfile) -> int:
    return min(profile.trained_context or DEFAULT_CONTEXT, DEFAULT_CONTEXT)


class Scorer:
    def __init__(self, profile: ModelProfile, machine: Machine, preference: Preference) -> None:
        self._profile = profile
        self._machine = machine
        self._preference = preference
        self._cache = profile.kv_by_layer("f16", TYPICAL_DEPTH, attention_only=True)
        # Every GPU that is worth using counts as the best of all devices, so that more memory never lowers a score.
        self._best = machine.gpus[0].throughput.at_least(machine.ram.throughput) if machine.gpus else None

    def is_whole_on_gpus(self, offload: Offload, devices: Sequence[DevicePlan]) -> bool:
        on_slow_gpus = any(gpu.layers for gpu in devices[1 + self._machine.fast_gpus :])
        return not (devices[0].layers or offload.cpu_expert_layers or on_slow_gpus)

    def score(self, candidate: Candidate, needs: Needs, offload: Offload, devices: Sequence[DevicePlan]) -> float:
        experts = offload.cpu_expert_layers
        shares = [Share.in_ram(self._machine.ram.throughput, devices[0].layers, experts)]
        for number, gpu in enumerate(devices[1:]):
            throughput = self._best if number < self._machine.fast_gpus else None
            shares.append(Share.on_gpu(throughput or gpu.budget.throughput, gpu.layers, experts))
        return (
            self._quality(candidate, needs.kv_type)
            + self._context(needs.context, self.is_whole_on_gpus(offload, devices))
            + self._speed(candidate, needs.kv_type, shares)
        )

    def bounds(self, candidate: Candidate, all_needs: Sequence[Needs], most: Offload) -> list[float]:
        """Return for each of `all_needs` a score that nothing beats, if the GPUs hold `most` at best."""
        layers = candidate.weights.layers
        experts = most.cpu_expert_layers
        first = layers - most.gpu_layers
        shares = [Share.in_ram(self._machine.ram.throughput, range(first), experts)]
        if self._best:
            streaming = replace(self._best, upload_s_per_byte=self._least_upload_s_per_byte())
            shares.append(Share.on_gpu(streaming, range(first, layers), experts))
        by_type = {
            kv_type: self._quality(candidate, kv_type) + self._speed(candidate, kv_type, shares)
            for kv_type in {needs.kv_type for needs in all_needs}
        }
        return [by_type[needs.kv_type] + self._context(needs.context, most == Offload(layers)) for needs in all_needs]

    def _least_upload_s_per_byte(self) -> float:
        uploads = (gpu.throughput.upload_s_per_byte for gpu in self._machine.gpus)
        return min(filter(None, uploads), default=0)

    @staticmethod
    def _quality(candidate: Candidate, kv_type: KvType) -> float:
        loss = max(candidate.loss, weights_loss("Q8_0", 0))  # nobody can tell a larger file from this one
        return -math.log1p((loss + KV_LOSS[kv_type]) / 0.02)

    def _context(self, context: int, is_whole_on_gpus: bool) -> float:
        doublings = math.log2(min(context, LONG_CONTEXT) / wanted_context(self._profile))
        if doublings < 0:
            return -0.4 * doublings**2
        return 0.15 * math.floor(doublings) if is_whole_on_gpus else 0

    def _speed(self, candidate: Candidate, kv_type: KvType, shares: Sequence[Share]) -> float:
        """A quantized cache is for saving memory. A timing's noise must not buy its loss with a little speed."""
        kv_types: set[KvType] = {kv_type, "f16"}
        works = (Workload(candidate.weights, self._profile, one, self._cache) for one in kv_types)
        seconds = max(
            sum(map(work.decode_s, shares)) + PROMPT_TOKENS_PER_TOKEN * work.prefill_s(shares, self._profile.batch)
            for work in works
        )
        comfortable_tps, weight = COMFORT[self._preference]
        ratio = math.log(1 / seconds / comfortable_tps)
        return 0.15 * ratio + weight * min(0, ratio)
