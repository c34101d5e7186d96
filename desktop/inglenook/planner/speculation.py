"""The memory that speculation takes: for a drafter, an MTP layer, or a hybrid model. Only spare memory is spent."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from inglenook.base.units import MIB
from inglenook.planner.choose import runs_as_well, with_uses
from inglenook.planner.drafter import DrafterNeeds, with_drafter
from inglenook.planner.model.profile import ModelProfile
from inglenook.planner.params import MAX_DRAFT_TOKENS, DeviceUse
from inglenook.planner.plans import Plan

# Each token that can be taken back costs one more copy of the recurrent state, which in a large model is over 100 MiB.
_ROLLBACK_BYTES = 128 * MIB
_FEWEST_ROLLBACK_TOKENS = 3


@dataclass(frozen=True)
class SpeculationSupport:
    """What a dry load showed that the engine can do with a model."""

    state_bytes: float = 0  # one sequence's recurrent state, if the engine can roll that back
    mtp: DeviceUse | None = None  # the weights, cache and buffers of its own multi-token-prediction layer
    drafter: DrafterNeeds | None = None  # a file of its own, which is preferred to that layer


def _recurrent_layers(profile: ModelProfile) -> set[int]:
    return {layer for cache in profile.caches["f16"] if cache.kind == "recurrent" for layer in cache.layers}


def adding(
    plan: Plan, profile: ModelProfile, support: SpeculationSupport, rollback_tokens: int, *, mtp: bool, drafter: bool
) -> Plan:
    """Return the plan with this speculation and its memory, whether or not that fits."""
    recurrent = _recurrent_layers(profile)
    layer_bytes = rollback_tokens * profile.sequences * support.state_bytes / max(1, len(recurrent))
    last_block = profile.layers - 2
    uses = []
    for device in plan.devices:
        use = device.use + DeviceUse(kv_bytes=round(layer_bytes * len(recurrent.intersection(device.layers))))
        uses.append(use + support.mtp if mtp and support.mtp and last_block in device.layers else use)
    plan = replace(with_uses(plan, uses), params=replace(plan.params, rollback_tokens=rollback_tokens, mtp=mtp))
    return with_drafter(plan, support.drafter, last_block) if drafter and support.drafter else plan


def with_speculation(
    plan: Plan, profile: ModelProfile, support: SpeculationSupport, plan_beside: Callable[[Mapping[str, int]], Plan]
) -> Plan:
    """Add what speculation fits without costing a layer. `plan_beside` plans again with some memory set aside."""
    state_bytes = profile.sequences * support.state_bytes
    if not plan.fits or support == SpeculationSupport() or (_recurrent_layers(profile) and not state_bytes):
        return plan
    rollback_tokens = 0
    if state_bytes:
        rollback_tokens = min(max(int(_ROLLBACK_BYTES // state_bytes), _FEWEST_ROLLBACK_TOKENS), MAX_DRAFT_TOKENS)
    add = partial(adding, profile=profile, support=support, rollback_tokens=rollback_tokens, mtp=False, drafter=False)
    choices = [partial(add, drafter=True)] if support.drafter else []
    choices += [partial(add, mtp=True)] if support.mtp else []
    for added_to in (*choices, add):
        speculating = added_to(plan)
        if speculating.fits:
            return speculating
        pairs = list(zip(speculating.devices, plan.devices, strict=True))
        shorter = plan_beside({old.budget.name: old.spare_bytes - new.spare_bytes for new, old in pairs})
        # The memory that was set aside is now the plan's own.
        devices = (replace(new, budget=old.budget) for new, old in zip(shorter.devices, plan.devices, strict=True))
        speculating = added_to(replace(shorter, devices=tuple(devices)))
        if runs_as_well(speculating, plan) and speculating.candidate.file == plan.candidate.file:
            return speculating
    return plan
