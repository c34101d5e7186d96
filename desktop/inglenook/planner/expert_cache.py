"""The engine's cache of experts: a card holds the experts that are used most, in place of those of whole layers."""

from dataclasses import replace

from inglenook.planner.choose import with_uses
from inglenook.planner.params import DeviceUse
from inglenook.planner.plans import Plan

# The engine refuses a cache that cannot hold one token's experts, and one that holds only a few is never hit.
_LEAST_TOKENS_HELD = 4


def holding_cache(plan: Plan, size_bytes: int) -> Plan:
    """Add a cache to a plan that has one GPU, whether or not that fits."""
    cache = DeviceUse(weights_bytes=size_bytes)
    uses = [one.use + cache if one.budget.name in dict(plan.params.gpus) else one.use for one in plan.devices]
    return replace(with_uses(plan, uses), params=replace(plan.params, expert_cache_bytes=size_bytes))


def with_expert_cache(plan: Plan) -> Plan | None:
    """Trade the experts on the card for a cache of their size. None where that cannot be done.

    The predicted speed stays, since how often the cache is hit is known only from a timing.
    """
    params = plan.params
    weights = plan.candidate.weights
    cards = [one.budget for one in plan.devices[1:] if one.layers]
    if len(cards) != 1 or cards[0].shares_ram or cards[0].is_remote or params.gpu_layers < weights.layers:
        return None
    size_bytes = round(weights.experts[-1] - weights.experts[params.cpu_expert_layers])
    token_bytes = sum(sums[-1] for sums in weights.experts_read.values())
    if not params.cpu_expert_layers or size_bytes < _LEAST_TOKENS_HELD * token_bytes:
        return None
    ram, *gpus = plan.devices
    uses = [ram.use + DeviceUse(weights_bytes=size_bytes), *(gpu.use for gpu in gpus)]
    params = replace(params, cpu_expert_layers=weights.expert_layers, expert_cache_bytes=size_bytes)
    cached = replace(with_uses(plan, uses), params=params)
    return cached if cached.fits else None
