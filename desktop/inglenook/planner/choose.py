"""The search for the best plan: the placement first, and then the longest context that it has room for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.config.settings import KvType
from inglenook.hardware.machine import Memory
from inglenook.planner import speed
from inglenook.planner.layout import Layout, Needs, Offload
from inglenook.planner.model.profile import ModelProfile, padded
from inglenook.planner.params import DeviceUse, LoadParams
from inglenook.planner.plans import Candidate, DevicePlan, LoadConstraints, Machine, Plan
from inglenook.planner.score import LONG_CONTEXT, Scorer, wanted_context

SMALLEST_CONTEXT = 512
_LONGER_CONTEXTS = (12288, 16384, 24576, LONG_CONTEXT, 49152, 65536, 98304, 131072)
# A longer context may take this much more of the RAM's budget, for the layers that stay on the CPU.
_RAM_FOR_A_LONGER_CONTEXT = 0.1
_AMPLE_CONTEXT = 8192
_ENDLESS_BYTES = 1 << 50


@dataclass(frozen=True)
class _Option:
    candidate: Candidate
    needs: Needs
    offload: Offload
    devices: tuple[DevicePlan, ...]
    score: float

    @property
    def missing_bytes(self) -> int:
        return sum(device.missing_bytes for device in self.devices)

    @property
    def rank(self) -> tuple[int, float]:
        return -self.missing_bytes, self.score


class _Least(Needs):
    """The smallest cache and no buffers: what fits beside these bounds what fits beside any."""

    def compute_bytes(self, placement: str, device: str) -> int:
        return 0


def _contexts(profile: ModelProfile, machine: Machine) -> list[int]:
    """List those that compete in the score, the longest first."""
    wanted = wanted_context(profile)
    longer = [c for c in (LONG_CONTEXT, LONG_CONTEXT // 2) if machine.gpus and c <= profile.trained_context]
    halved = [wanted >> n for n in range(1, 8) if wanted >> n >= SMALLEST_CONTEXT]
    return [*longer, wanted, *halved]


class Planner:
    def __init__(self, profile: ModelProfile, machine: Machine, constraints: LoadConstraints) -> None:
        if constraints.kv_type and constraints.kv_type not in profile.caches:
            raise UserError(tr("This model cannot keep its cache as {kv_type}. Use f16.", kv_type=constraints.kv_type))
        self._profile = profile
        self._machine = machine
        self._constraints = constraints
        self._scorer = Scorer(profile, machine, constraints.preference)
        contexts = [constraints.context] if constraints.context else _contexts(profile, machine)
        kv_types: list[KvType] = [constraints.kv_type] if constraints.kv_type else ["f16", "q8_0"]
        self._needs = [Needs(profile, c, kv) for c in contexts for kv in kv_types if kv in profile.caches]

    def best(self, candidates: Sequence[Candidate]) -> Plan:
        """Return the plan with the highest score of those that fit, or else the one that lacks least."""
        best = self._search(candidates, self._needs)
        if best.missing_bytes and best.needs.checkpoint_bytes:
            best = self._search(candidates, [replace(needs, checkpoints=0) for needs in self._needs])
        if not best.missing_bytes:
            best = self._with_longer_context(self._with_large_batch(best))
        return self._plan(best)

    def forced(self, candidates: Sequence[Candidate]) -> Plan:
        """Return the plan that enough RAM would give, for a load that pages its weights from disk."""
        machine = self._machine
        endless = replace(machine.ram, memory=Memory(_ENDLESS_BYTES, _ENDLESS_BYTES), cap_bytes=None)
        constraints = replace(self._constraints, context=self._constraints.context or wanted_context(self._profile))
        roomy = Planner(self._profile, replace(machine, ram=endless), constraints)
        option = roomy._search(candidates, roomy._needs)
        return self._plan(self._placed(option, option.needs, option.offload))

    def _option(self, candidate: Candidate, needs: Needs) -> _Option:
        layout = Layout(candidate.weights, needs, self._machine)
        offload = layout.best_offload(self._constraints)
        devices = layout.devices(offload)
        return _Option(candidate, needs, offload, devices, self._scorer.score(candidate, needs, offload, devices))

    def _placed(self, option: _Option, needs: Needs, offload: Offload) -> _Option:
        devices = Layout(option.candidate.weights, needs, self._machine).devices(offload)
        return replace(option, needs=needs, offload=offload, devices=devices)

    def _search(self, candidates: Sequence[Candidate], all_needs: Sequence[Needs]) -> _Option:
        """Try the options from the highest bound on their score down, until no other could win."""
        least = _Least(self._profile, all_needs[-1].context, all_needs[-1].kv_type)
        bounded = []
        for candidate in candidates:
            most = Layout(candidate.weights, least, self._machine).most_on_gpus(self._constraints)
            bounds = self._scorer.bounds(candidate, all_needs, most)
            bounded += [(bound, candidate, needs) for bound, needs in zip(bounds, all_needs, strict=True)]
        # The smallest plan settles at once whether anything fits, and is the answer if nothing does.
        smallest = min(candidates, key=lambda candidate: candidate.size_bytes)
        shortest = [needs for needs in all_needs if needs.context == least.context]
        best = max((self._option(smallest, needs) for needs in shortest), key=lambda option: option.rank)
        room = self._machine.ram.budget_bytes + sum(gpu.budget_bytes for gpu in self._machine.gpus)
        for bound, candidate, needs in sorted(bounded, key=lambda entry: -entry[0]):
            if (0, bound) <= best.rank:
                break
            if candidate.weights.dense[-1] + candidate.weights.experts[-1] + needs.kv[-1] > room:
                continue
            option = self._option(candidate, needs)
            if option.rank > best.rank and not self._is_needlessly_long(option):
                best = option
        return best

    def _is_needlessly_long(self, option: _Option) -> bool:
        """Off the GPU, a long context wins nothing in the score, and must not win a tie."""
        is_long = option.needs.context > wanted_context(self._profile) and not self._constraints.context
        return is_long and not self._scorer.is_whole_on_gpus(option.offload, option.devices)

    def _with_large_batch(self, option: _Option) -> _Option:
        """Experts in RAM are uploaded again for each batch of a prompt, so fewer batches are worth their buffers."""
        if not (option.offload.cpu_expert_layers and self._profile.large_batch):
            return option
        needs = replace(option.needs, profile=self._profile.large_batch)
        same_layers = replace(self._constraints, gpu_layers=option.offload.gpu_layers)
        offload = Layout(option.candidate.weights, needs, self._machine).best_offload(same_layers)
        large = self._placed(option, needs, offload)
        return option if large.missing_bytes else large

    def _with_longer_context(self, option: _Option) -> _Option:
        """Take the longest context that moves no layer off the GPUs. In RAM it starts modestly, and grows later."""
        if self._constraints.context or not option.offload.gpu_layers:
            return option
        trained = self._profile.trained_context
        longest = at_long = option
        for context in sorted({min(context, trained) for context in _LONGER_CONTEXTS}):
            if context <= option.needs.context:
                continue
            longer = self._placed(option, replace(option.needs, context=context), option.offload)
            ram = longer.devices[0]
            ram_before = option.devices[0]
            if ram.use.kv_bytes - ram_before.use.kv_bytes > _RAM_FOR_A_LONGER_CONTEXT * ram.budget.budget_bytes:
                break
            if longer.missing_bytes or (context > LONG_CONTEXT and not _leaves_room(at_long, longer)):
                break
            longest = longer
            if context <= LONG_CONTEXT:
                at_long = longer
        return longest

    def _plan(self, option: _Option) -> Plan:
        needs = option.needs
        weights = option.candidate.weights
        ram, *gpus = option.devices
        checkpoint_bytes = needs.checkpoint_bytes_within(max(0, ram.spare_bytes))
        ram = replace(ram, other_bytes=ram.other_bytes + checkpoint_bytes - needs.checkpoint_bytes)
        used = [gpu for gpu in gpus if gpu.layers]
        params = LoadParams(
            context=needs.context,
            kv_type=needs.kv_type,
            gpus=tuple((gpu.budget.name, len(gpu.layers)) for gpu in reversed(used)),
            cpu_expert_layers=option.offload.cpu_expert_layers,
            has_feed_forward_apart=weights.has_feed_forward_apart,
            threads=self._machine.threads,
            prompt_threads=self._machine.prompt_threads,
            sequences=needs.profile.sequences,
            batch=needs.profile.batch,
            flash_attention=needs.profile.flash_attention if needs.kv_type == "f16" else None,
            mapped=is_mapped(option.devices),
            checkpoint_bytes=checkpoint_bytes,
            lazy_embeddings=bool(weights.on_disk_bytes),
        )
        devices = (ram, *gpus)
        return Plan(
            option.candidate,
            params,
            devices,
            speed.predict(weights, self._profile, params, devices),
            option.score,
            option.candidate.approximate or not all(needs.was_asked(gpu.budget.name) for gpu in used),
        )


def _leaves_room(before: _Option, after: _Option) -> bool:
    """Beyond a long context, half of a card's spare memory is left for another model, and all of shared memory."""
    return all(
        new.spare_bytes >= old.spare_bytes / 2 and not new.shared_bytes
        for old, new in zip(before.devices[1:], after.devices[1:], strict=True)
    )


def is_mapped(devices: Sequence[DevicePlan]) -> bool:
    """Metal computes on a mapped file in place, where reading would copy it. Elsewhere only paging needs a map."""
    return bool(devices[0].missing_bytes) or any(gpu.layers and gpu.budget.is_metal for gpu in devices[1:])


def with_uses(plan: Plan, uses: Sequence[DeviceUse]) -> Plan:
    """Give each device another use. What a GPU takes out of the RAM counts there too."""
    ram, *gpus = (replace(device, use=use) for device, use in zip(plan.devices, uses, strict=True))
    grown = sum(new.shared_bytes - old.shared_bytes for new, old in zip(gpus, plan.devices[1:], strict=True))
    return replace(plan, devices=(replace(ram, other_bytes=ram.other_bytes + grown), *gpus))


def with_compute(plan: Plan, buffers: dict[str, DeviceUse]) -> Plan:
    """Put the compute buffers of a dry load of this very plan in place of the interpolated ones."""
    uses = [
        replace(device.use, compute_bytes=buffers.get(device.budget.name, DeviceUse()).compute_bytes)
        for device in plan.devices
    ]
    return replace(with_uses(plan, uses), approximate=plan.candidate.approximate)


def runs_as_well(plan: Plan, best: Plan) -> bool:
    """Say whether a plan with less memory gives up nothing but context beyond an ample one."""
    ours = plan.params
    theirs = best.params
    return (
        plan.fits
        and ours.gpu_layers >= theirs.gpu_layers
        and ours.cpu_expert_layers <= theirs.cpu_expert_layers
        and ours.kv_type == theirs.kv_type
        and best.projector in (None, plan.projector)
        and ours.context >= min(theirs.context, _AMPLE_CONTEXT)
    )


def has_room_to_tune(plan: Plan, profile: ModelProfile, batch: int) -> bool:
    """Tuning opens a second context for one such batch, and tries it without flash attention too."""
    kv = profile.kv_by_layer("f16", padded(batch + 1))
    score_bytes = 4 * profile.heads * batch * padded(batch + 1)
    wanted = [
        kv[one.layers.stop] - kv[one.layers.start] + one.use.compute_bytes * max(1, batch / plan.params.batch)
        for one in plan.devices
    ]
    wanted = [size + score_bytes if size else 0 for size in wanted]
    wanted[0] += sum(size for size, gpu in zip(wanted[1:], plan.devices[1:], strict=True) if gpu.shared_bytes)
    return all(size <= max(0, device.spare_bytes) for size, device in zip(wanted, plan.devices, strict=True))
