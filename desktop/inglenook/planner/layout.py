"""Where the layers of one file go, at one context and KV type, and the memory that this takes."""

import bisect
from dataclasses import dataclass
from functools import cached_property

from inglenook.base.units import MIB
from inglenook.config.settings import KvType
from inglenook.hardware.devices import CPU
from inglenook.planner.model.profile import ON_CPU, ON_GPU, ON_GPUS, SPLIT, ModelProfile, padded, split_placement
from inglenook.planner.model.weights import PrefixSums, Weights
from inglenook.planner.params import CHECKPOINT_BYTES, MAX_CHECKPOINTS, DeviceUse
from inglenook.planner.plans import DeviceBudget, DevicePlan, LoadConstraints, Machine

# Measured by benchmarks/memory.py: the tokenizer's tables, and the engine's graphs and bookkeeping.
_BYTES_PER_VOCABULARY_ENTRY = 400
_ENGINE_BYTES = 16 * MIB


@dataclass(frozen=True)
class Offload:
    gpu_layers: int
    cpu_expert_layers: int = 0


@dataclass(frozen=True)
class Needs:
    """Memory that is the same for every quantization of a model."""

    profile: ModelProfile
    context: int
    kv_type: KvType
    checkpoints: int = 1  # for each sequence; it gets more only from RAM that is left over

    @cached_property
    def kv(self) -> PrefixSums:
        return self.profile.kv_by_layer(self.kv_type, padded(self.context))

    @cached_property
    def _checkpoint_round_bytes(self) -> int:
        """Size one checkpoint for each sequence."""
        return self.profile.sequences * self.profile.moving_state_bytes(self.kv_type, padded(self.context))

    @property
    def checkpoint_bytes(self) -> int:
        return self.checkpoints * self._checkpoint_round_bytes

    def checkpoint_bytes_within(self, spare_bytes: int) -> int:
        """Size as many checkpoints as are of use, with this much RAM to spare."""
        if not (each := self._checkpoint_round_bytes):
            return 0
        useful = max(1, min(MAX_CHECKPOINTS, CHECKPOINT_BYTES // each))
        return each * min(useful, self.checkpoints + spare_bytes // each)

    @property
    def tokenizer_bytes(self) -> int:
        return self.profile.vocabulary_size * _BYTES_PER_VOCABULARY_ENTRY

    @property
    def other_ram_bytes(self) -> int:
        return _ENGINE_BYTES + self.tokenizer_bytes + self.checkpoint_bytes

    @cached_property
    def _compute(self) -> dict[tuple[str, str], int]:
        return {}

    def was_asked(self, gpu: str) -> bool:
        return any(gpu in curves for curves in self.profile.compute[self.kv_type].values())

    def compute_bytes(self, placement: str, device: str) -> int:
        if (placement, device) not in self._compute:
            self._compute[placement, device] = self._interpolated_bytes(placement, device)
        return self._compute[placement, device]

    def _interpolated_bytes(self, placement: str, device: str) -> int:
        """For a GPU that could not be asked, go by the CPU: it runs the same graph."""
        placements = self.profile.compute[self.kv_type]
        is_split = placement.startswith(SPLIT)
        for name in (placement, SPLIT) if is_split else (placement,):
            if curve := placements.get(name, {}).get(device):
                return curve.at(padded(self.context))
        alone = placements[ON_CPU][CPU].at(padded(self.context))
        if device == CPU and not is_split:  # it keeps the attention mask and the embedded batch
            return min(alone, self.profile.batch * 2 * self.context + 16 * MIB)
        return alone


class Layout:
    def __init__(self, weights: Weights, needs: Needs, machine: Machine) -> None:
        self._weights = weights
        self._needs = needs
        self._machine = machine

    def _placement(self, offload: Offload) -> str:
        if not offload.gpu_layers:
            return ON_CPU
        if offload == Offload(self._weights.layers):
            return self._whole_placement
        kinds = self._needs.profile.layer_kinds
        return split_placement(kinds, self._weights.expert_span, offload.gpu_layers, offload.cpu_expert_layers)

    @cached_property
    def _whole_placement(self) -> str:
        first, *others = self._machine.gpus
        alone = self._weights_bytes(0, self._weights.layers, 0) + self._needs.kv[-1]
        fits = round(alone) + 1 + self._needs.compute_bytes(ON_GPU, first.name) <= first.budget_bytes
        return ON_GPU if fits or not others else ON_GPUS

    def _weights_bytes(self, start: int, end: int, cpu_expert_layers: int) -> float:
        dense = self._weights.dense
        experts = self._weights.experts
        return dense[end] - dense[start] + experts[end] - experts[min(end, max(start, cpu_expert_layers))]

    def _gpu_use(self, gpu: DeviceBudget, start: int, end: int, offload: Offload) -> DeviceUse:
        if start == end:
            return DeviceUse()
        return DeviceUse(
            round(self._weights_bytes(start, end, offload.cpu_expert_layers)),
            round(self._needs.kv[end] - self._needs.kv[start]),
            self._needs.compute_bytes(self._placement(offload), gpu.name),
        )

    def _gpu_layers(self, offload: Offload) -> list[range]:
        """Fill the fastest GPU first, from the output backwards. The last takes whatever is left."""
        end = self._weights.layers
        first = end - offload.gpu_layers
        shares = []
        for gpu in self._machine.gpus[:-1]:

            def fits(start: int, gpu: DeviceBudget = gpu, end: int = end) -> bool:
                return self._gpu_use(gpu, start, end, offload).total_bytes <= gpu.budget_bytes

            start = first + bisect.bisect_left(range(first, end), True, key=fits)
            shares.append(range(start, end))
            end = start
        return [*shares, range(first, end)] if self._machine.gpus else []

    def _gpus_hold(self, offload: Offload) -> bool:
        gpu = self._machine.gpus[-1]
        layers = self._gpu_layers(offload)[-1]
        return self._gpu_use(gpu, layers.start, layers.stop, offload).total_bytes <= gpu.budget_bytes

    def devices(self, offload: Offload) -> tuple[DevicePlan, ...]:
        weights = self._weights
        machine = self._machine
        gpus = [
            DevicePlan(gpu, self._gpu_use(gpu, layers.start, layers.stop, offload), layers=layers)
            for gpu, layers in zip(machine.gpus, self._gpu_layers(offload), strict=True)
        ]
        first = weights.layers - offload.gpu_layers
        in_ram = weights.input_bytes + weights.dense[first] + weights.experts[max(first, offload.cpu_expert_layers)]
        if weights.tied and not offload.gpu_layers and weights.tied.type not in machine.repacked_types:
            in_ram -= min(weights.tied.size_bytes, weights.input_bytes)  # one copy serves as both
        use = DeviceUse(
            round(in_ram),
            round(self._needs.kv[first]),
            self._needs.compute_bytes(self._placement(offload), CPU),
        )
        shared = sum(gpu.shared_bytes for gpu in gpus)
        # A model on a GPU has a second tokenizer, which stays while its weights move.
        other_bytes = self._needs.other_ram_bytes + (self._needs.tokenizer_bytes if offload.gpu_layers else 0)
        return (DevicePlan(machine.ram, use, other_bytes + shared, range(first)), *gpus)

    def _fullest_first(self, ladder: "_Ladder") -> list[int]:
        """List the rungs with everything on the GPUs, with the most that they hold short of that, and the least."""
        top = len(ladder) - 1
        if not top:
            return [0]
        # The two ends have compute buffers of their own, so memory grows steadily only between them.
        partial = bisect.bisect_left(range(1, top), True, key=lambda rung: not self._gpus_hold(ladder[rung]))
        return [top, partial, 0]

    def _sparing_slow_gpus(self, ladder: "_Ladder", partial: int) -> list[int]:
        """List the rung that fills only the fast GPUs, and then the lowest above it that the RAM can bear."""

        def needs_slow_gpu(rung: int) -> bool:
            return any(self._gpu_layers(ladder[rung])[self._machine.fast_gpus :])

        def ram_holds(rung: int) -> bool:
            return not self.devices(ladder[rung])[0].missing_bytes

        top = len(ladder) - 1
        if not needs_slow_gpu(top):
            return [top]
        fast = bisect.bisect_left(range(1, partial + 1), True, key=needs_slow_gpu)
        least = fast + 1 + bisect.bisect_left(range(fast + 1, top), True, key=ram_holds)
        return [fast, min(least, top)]

    def most_on_gpus(self, constraints: LoadConstraints) -> Offload:
        """Return the most that the GPUs hold, whatever this leaves for RAM."""
        ladder = _Ladder(self._weights, constraints, bool(self._machine.gpus))
        everything, *less = (ladder[rung] for rung in self._fullest_first(ladder))
        return less[0] if less and not self._gpus_hold(everything) else everything

    def best_offload(self, constraints: LoadConstraints) -> Offload:
        """Return the fastest that fits, or else what comes nearest to fitting."""
        ladder = _Ladder(self._weights, constraints, bool(self._machine.gpus))
        rungs = self._fullest_first(ladder)
        if len(rungs) > 1 and self._machine.fast_gpus < len(self._machine.gpus) and not constraints.gpu_layers:
            rungs = [*self._sparing_slow_gpus(ladder, rungs[1]), *rungs]
        missing_bytes = {}
        for rung in rungs:
            missing_bytes[rung] = sum(device.missing_bytes for device in self.devices(ladder[rung]))
            if not missing_bytes[rung]:
                break
        return ladder[min(missing_bytes, key=missing_bytes.__getitem__)]


class _Ladder:
    """Ever more on the GPUs: first each layer without its experts, from the output back, then the experts.

    Experts come last since a token reads only a few of them, so they gain least from a GPU for their size.
    """

    def __init__(self, weights: Weights, constraints: LoadConstraints, has_gpu: bool) -> None:
        def choices(fixed_value: int | None, most: int) -> range:
            return range(most + 1) if fixed_value is None else range(min(fixed_value, most), min(fixed_value, most) + 1)

        self._all_layers = weights.layers
        self._layers = choices(constraints.gpu_layers, weights.layers if has_gpu else 0)
        self._experts = choices(constraints.cpu_expert_layers, weights.expert_layers)[::-1]
        if constraints.cpu_expert_layers is None:  # those of a layer that is in RAM are there anyway
            self._experts = self._experts[: max(1, len(self._experts) - (weights.layers - self._layers[-1]))]

    def __len__(self) -> int:
        return len(self._layers) + len(self._experts) - 1

    def __getitem__(self, rung: int) -> Offload:
        layers = self._layers[min(rung, len(self._layers) - 1)]
        experts = self._experts[max(0, rung - len(self._layers) + 1)]
        return Offload(layers, experts if experts > self._all_layers - layers else 0)
