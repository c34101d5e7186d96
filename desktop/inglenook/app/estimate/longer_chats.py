"""The plans that a chat passes through as it grows: its weights stay while the cache fits, and then some go to RAM."""

import bisect
from collections.abc import Callable, Sequence
from dataclasses import replace

from inglenook.app.estimate.estimator import Estimate
from inglenook.hardware.devices import CPU
from inglenook.planner.plans import PROMPT_TOKENS_PER_TOKEN, LoadConstraints, Plan
from inglenook.planner.projector import placing

_STEP = 256  # the engine rounds a context up to a multiple of this
# Each growth copies the cache, so a smaller gain than this is not worth it.
_LEAST_GROWTH = 1.25
_WORTH_MOVING = 1.1  # times the speed
_TOKENS_TO_COME = 3000  # a move back must win its own time back within a chat that writes about so many


def moves_weights(old: Plan, new: Plan) -> bool:
    """If not, opening the context again is enough to go from one to the other."""

    def placement(plan: Plan) -> object:
        params = replace(plan.params, context=0, batch=0, expert_cache_bytes=0, checkpoint_bytes=0)
        return params, plan.projector, plan.drafter

    return placement(old) != placement(new)


def replanned(estimate: Estimate, old: Plan, constraints: LoadConstraints, context: int) -> Plan | None:
    """Place a loaded model afresh. It keeps its type of cache, so that the cache carries over, and its sight.

    With feed-forward weights in RAM in place of whole layers, attention stays on the GPU, which suits a long chat.
    """
    if not old.projector:
        estimate = replace(estimate, projector=None)
    constraints = replace(constraints, context=context, kv_type=old.params.kv_type)
    plans = [estimate.plan(constraints)]
    candidate = plans[0].candidate
    is_split = 0 < plans[0].params.gpu_layers < candidate.weights.layers
    if is_split and constraints.gpu_layers is None and (apart := candidate.weights.feed_forward_apart):
        other = estimate.only(replace(candidate, weights=apart))
        plans.append(other.plan(replace(constraints, cpu_expert_layers=None)))
    if needs := estimate.projector:
        plans = [plan if plan.projector else placing(plan, needs, CPU) for plan in plans]

    def turn_s(plan: Plan) -> float:
        speed = estimate.speed_at(plan, plan.params.context * 3 // 4)
        return 1 / speed.decode_tps + PROMPT_TOKENS_PER_TOKEN / speed.prefill_tps

    return min((plan for plan in plans if plan.fits), key=turn_s, default=None)


def _longest(plan_at: Callable[[int], Plan | None], contexts: Sequence[int]) -> Plan | None:
    """Return the plan for the longest of the contexts that fits; they are in rising order."""
    if plan := plan_at(contexts[-1]):
        return plan
    fitting = bisect.bisect_left(contexts, True, key=lambda context: not plan_at(context))
    return plan_at(contexts[fitting - 1]) if fitting else None


def grown(estimate: Estimate, old: Plan, constraints: LoadConstraints, needed: int, *, may_move: bool) -> Plan | None:
    """Double the context until it holds `needed` with a third to spare, as far as memory and training go."""
    wanted = 2 * old.params.context
    while wanted < needed * 4 // 3:
        wanted *= 2
    wanted = min(wanted, estimate.profile.trained_context)
    least = min(wanted, round(old.params.context * _LEAST_GROWTH))
    contexts = [*range(-(-least // _STEP) * _STEP, wanted, _STEP), wanted]
    in_place = _longest(lambda context: estimate.resized(old, context), contexts)
    reached = in_place.params.context if in_place else 0
    if not may_move or reached >= min(needed, wanted):
        return in_place
    moved = _longest(lambda context: replanned(estimate, old, constraints, context), contexts)
    return moved if moved and moved.params.context > reached else in_place


def faster_plan(
    estimate: Estimate, old: Plan, constraints: LoadConstraints, context: int, tokens: int, load_s: float
) -> Plan | None:
    """Return a plan for `context` that is worth a load of `load_s` to a chat of `tokens`, if there is one."""
    plan = replanned(estimate, old, constraints, min(context, old.params.context))
    if not plan or not moves_weights(old, plan):
        return None
    now_tps, then_tps = (estimate.speed_at(one, tokens).decode_tps for one in (old, plan))
    saved_s = _TOKENS_TO_COME * (1 / now_tps - 1 / then_tps)
    return plan if then_tps > _WORTH_MOVING * now_tps and saved_s > load_s else None


def longest_plan(estimate: Estimate, plan: Plan, constraints: LoadConstraints) -> Plan:
    """Return the plan at which a chat stops growing. Its speed is that of a chat which fills it."""
    may_move = bool(plan.params.gpus)
    while plan.fits and not constraints.context and plan.params.context < estimate.profile.trained_context:
        copy_bytes = sum(device.use.kv_bytes for device in plan.devices)  # the cache waits in RAM while it moves
        longer = grown(
            estimate.beside({CPU: copy_bytes}), plan, constraints, plan.params.context + 1, may_move=may_move
        )
        if not longer:
            break
        plan = longer
    return replace(plan, speed=estimate.speed_at(plan, plan.params.context))
