"""Tokens per second, from the bytes that each device goes over for a token."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from inglenook.config.settings import KvType
from inglenook.planner.model.profile import ModelProfile
from inglenook.planner.model.weights import PrefixSums, Weights
from inglenook.planner.params import LoadParams
from inglenook.planner.plans import DevicePlan, Speed
from inglenook.planner.throughput import Attention, Kernel, Throughput

READING_TPS = 8.0  # an answer that comes slower than this keeps its reader waiting
# A speed at some depth is that of a reply and of a prompt this long which start there, as in llama-bench.
REPLY_TOKENS = 128
PROMPT_TOKENS = 512
TYPICAL_DEPTH = 2048  # where a model is judged, whatever its context
# Attention in a prompt also passes over masked cells, and a quantized cache is rotated. Both cost about this many more.
_WASTED_CELLS = 128
_ROTATING = 1.1  # a quantized cache is rotated, which adds to the small operations of each layer
_SPREAD = 0.2
_ROUGH_SPREAD = 0.4

_decoding: Callable[[Kernel], float] = attrgetter("decode_s_per_byte")
_prefilling: Callable[[Kernel], float] = attrgetter("prefill_s_per_byte")


@dataclass(frozen=True)
class Share:
    """One device's part of a model."""

    throughput: Throughput
    layers: range
    experts: range  # the layers whose experts it holds

    @classmethod
    def in_ram(cls, throughput: Throughput, layers: range, cpu_expert_layers: int) -> "Share":
        return cls(throughput, layers, range(max(layers.stop, cpu_expert_layers)))

    @classmethod
    def on_gpu(cls, throughput: Throughput, layers: range, cpu_expert_layers: int) -> "Share":
        return cls(throughput, layers, range(min(layers.stop, max(layers.start, cpu_expert_layers)), layers.stop))


def _within(sums: PrefixSums, layers: range) -> float:
    return sums[layers.stop] - sums[layers.start]


@dataclass(frozen=True)
class Workload:
    """What a token has to go over, at one depth into a chat."""

    weights: Weights
    profile: ModelProfile
    kv_type: KvType
    cache: PrefixSums  # as f16, since the arithmetic is by the number and not by the byte

    @classmethod
    def at(cls, weights: Weights, profile: ModelProfile, kv_type: KvType, depth: int) -> "Workload":
        return cls(weights, profile, kv_type, profile.kv_by_layer("f16", depth, attention_only=True))

    def _weights_s(
        self, throughput: Throughput, layers: range, experts: range, cost: Callable[[Kernel], float]
    ) -> float:
        return sum(
            _within(sums, span) * cost(throughput.kernel_for(kind))
            for read, span in ((self.weights.dense_read, layers), (self.weights.experts_read, experts))
            for kind, sums in read.items()
        )

    def _attention_s(self, share: Share, cost: Callable[[Attention, int, float], float]) -> float:
        attention = share.throughput.attention_for(self.kv_type)
        return _within(self.cache, share.layers) * cost(
            attention, self.profile.head_size, self.profile.heads_per_kv_head
        )

    def decode_s(self, share: Share) -> float:
        throughput = share.throughput
        return (
            len(share.layers) * throughput.layer_s * (1 if self.kv_type == "f16" else _ROTATING)
            + self._weights_s(throughput, share.layers, share.experts, _decoding)
            + _within(self.cache, share.layers) * throughput.kv_s_per_byte
            + self._attention_s(share, Attention.decode_s_per_byte)
        )

    def _prompt_weights_s(self, throughput: Throughput, share: Share) -> float:
        """A prompt needs the output layer for its last token alone."""
        last = self.weights.layers - 1
        layers = range(min(share.layers.start, last), min(share.layers.stop, last))
        return self._weights_s(throughput, layers, share.experts, _prefilling)

    def prefill_s(self, shares: Sequence[Share], batch: int) -> float:
        """Time a token of a prompt. The first share is the CPU's.

        A GPU that is in use also computes on the weights in RAM, which are uploaded to it again for every batch.
        """
        ram, *gpus = shares
        ram_s = self._prompt_weights_s(ram.throughput, ram)
        if helper := next((gpu.throughput for gpu in gpus if gpu.layers and gpu.throughput.upload_s_per_byte), None):
            uploaded = _within(self.weights.dense, ram.layers) + _within(self.weights.experts, ram.experts)
            ram_s = min(ram_s, uploaded * helper.upload_s_per_byte / batch + self._prompt_weights_s(helper, ram))
        gpus_s = sum(self._prompt_weights_s(gpu.throughput, gpu) for gpu in gpus)
        return ram_s + gpus_s + sum(self._attention_s(share, Attention.prefill_s_per_byte) for share in shares)


def _shares(params: LoadParams, devices: Sequence[DevicePlan]) -> list[Share]:
    ram, *gpus = devices
    return [
        Share.in_ram(ram.budget.throughput, ram.layers, params.cpu_expert_layers),
        *(Share.on_gpu(gpu.budget.throughput, gpu.layers, params.cpu_expert_layers) for gpu in gpus),
    ]


def token_s(
    weights: Weights, profile: ModelProfile, params: LoadParams, devices: Sequence[DevicePlan], depth: int
) -> dict[str, float]:
    """Time each device's share of a token that has `depth` tokens before it."""
    work = Workload.at(weights, profile, params.kv_type, depth)
    times = {
        device.budget.name: work.decode_s(share)
        for device, share in zip(devices, _shares(params, devices), strict=True)
    }
    cpu = devices[0].budget
    times[cpu.name] += profile.vocabulary_size * cpu.throughput.sampling_s
    return times


def token_bytes(
    weights: Weights, profile: ModelProfile, params: LoadParams, devices: Sequence[DevicePlan], depth: int
) -> dict[str, float]:
    """Count the bytes that each device reads for such a token."""
    work = Workload(weights, profile, params.kv_type, profile.kv_by_layer(params.kv_type, depth, attention_only=True))
    by_the_byte = Throughput(0, Kernel(1, 0), kv_s_per_byte=1)
    return {
        device.budget.name: work.decode_s(Share(by_the_byte, share.layers, share.experts))
        for device, share in zip(devices, _shares(params, devices), strict=True)
    }


def predict(
    weights: Weights, profile: ModelProfile, params: LoadParams, devices: Sequence[DevicePlan], depth: int = 0
) -> Speed:
    """Predict the speeds once a chat is `depth` tokens long."""

    def decode_tps(start: int) -> float:
        return 1 / sum(token_s(weights, profile, params, devices, start + REPLY_TOKENS // 2).values())

    prompt = Workload.at(weights, profile, params.kv_type, depth + PROMPT_TOKENS // 2 + _WASTED_CELLS)
    prefill_s = prompt.prefill_s(_shares(params, devices), params.batch)
    working = [device for device in devices if device.layers]
    if params.cpu_expert_layers:
        working.append(devices[0])
    rough = any(device.budget.throughput.rough for device in working)
    spread = _ROUGH_SPREAD if rough else _SPREAD
    tps = decode_tps(depth)
    return Speed(
        decode_tps=tps,
        low_tps=tps * (1 - spread),
        high_tps=tps * (1 + spread),
        typical_tps=decode_tps(TYPICAL_DEPTH),
        deep_tps=decode_tps(params.context // 2),
        prefill_tps=1 / prefill_s if prefill_s else 0,
        rough=rough,
    )
