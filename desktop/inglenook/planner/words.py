"""A plan in plain words."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from inglenook.base.units import plural, size_text
from inglenook.planner.choose import Planner
from inglenook.planner.model.profile import ModelProfile
from inglenook.planner.plans import Candidate, LoadConstraints, Machine, Plan, Speed
from inglenook.planner.score import COMFORT, wanted_context
from inglenook.planner.speed import READING_TPS

_TOKENS_PER_PAGE = 670  # 500 words of English
_PACES = (
    (READING_TPS / 2, "too slow for a chat"),
    (READING_TPS, "slower than you read"),
    (15, "about as fast as you read"),
    (45, "faster than you read"),
    (math.inf, "much faster than you read"),
)


def _rounded(tps: float) -> str:
    if tps < 3:
        return f"{tps:.1f}"
    return f"{tps:.0f}" if tps < 30 else f"{5 * round(tps / 5)}"


def speed_text(speed: Speed) -> str:
    """Give the range of tokens a second, without the unit."""
    return "under 1" if speed.high_tps < 1 else f"{_rounded(speed.low_tps)}–{_rounded(speed.high_tps)}"


def pace_in_words(decode_tps: float) -> str:
    return next(words for limit, words in _PACES if decode_tps < limit)


def speed_in_words(speed: Speed) -> str:
    return pace_in_words(speed.decode_tps)


def context_in_words(tokens: int) -> str:
    pages = float(f"{tokens / _TOKENS_PER_PAGE:.2g}")
    return f"{tokens:,} tokens, about {plural(max(1, round(pages)), 'page')}"


def is_comfortable(plan: Plan) -> bool:
    """Only such a plan may be recommended, or be shown in green."""
    return plan.fits and plan.speed.decode_tps >= READING_TPS


def fit_tone(plan: Plan) -> Literal["good", "muted", "bad"]:
    if not plan.fits:
        return "bad"
    return "good" if is_comfortable(plan) else "muted"


def depth_speed_text(plan: Plan) -> str:
    deep, prefill = (float(f"{tps:.2g}") for tps in (plan.speed.deep_tps, plan.speed.prefill_tps))
    return (
        f"The model reads what you send at about {prefill:,g} tokens a second. "
        f"In a chat of {plan.params.context // 2:,} tokens, it answers at about {deep:,g} tokens a second."
    )


def place_text(plan: Plan) -> str:
    """Say where the model runs, briefly."""
    params = plan.params
    layers = plan.candidate.weights.layers
    if not params.gpus:
        return "CPU"
    gpus = "GPU" if len(params.gpus) == 1 else f"{len(params.gpus)} GPUs"
    if params.gpu_layers < layers:
        return f"{gpus} + CPU ({params.gpu_layers}/{layers} layers)"
    return f"{gpus} + CPU (for some experts)" if params.cpu_expert_layers else gpus


def fit_text(plan: Plan) -> str:
    if not plan.fits:
        return f"Needs {size_text(plan.missing_bytes)} more memory"
    place = "GPU + CPU" if plan.params.streams_experts else place_text(plan).partition(" (")[0]
    return f"{speed_text(plan.speed)} tokens/s on {place}"


def room_text(machine: Machine) -> str:
    """Say what memory a model may have."""
    if any(gpu.is_metal for gpu in machine.gpus):
        return f"{size_text(machine.ram.budget_bytes)} of unified memory"
    gpus = (f"{size_text(gpu.budget_bytes)} on {gpu.label}" for gpu in machine.gpus)
    return " and ".join((*gpus, f"{size_text(machine.ram.budget_bytes)} of RAM"))


def _place_phrase(plan: Plan) -> str:
    params = plan.params
    layers = plan.candidate.weights.layers
    gpus = " and ".join(device.budget.label for device in plan.devices[1:] if device.layers)
    if not gpus:
        return "on the CPU"
    if params.gpu_layers < layers:
        return f"with {params.gpu_layers} of {layers} layers on {gpus}"
    if params.cpu_expert_layers:
        return f"on {gpus} with the experts of {params.cpu_expert_layers} layers in RAM"
    return f"wholly on {gpus}"


def _shortfall(
    plan: Plan, profile: ModelProfile, machine: Machine, constraints: LoadConstraints, others: Sequence[Candidate]
) -> str:
    lacks = " and ".join(
        f"{size_text(device.missing_bytes)} more {'VRAM' if device.budget.is_gpu else 'RAM'}"
        for device in plan.devices
        if device.missing_bytes
    )
    free = LoadConstraints(preference=constraints.preference)
    for looser, files in (
        (replace(constraints, context=None), [plan.candidate]),
        (free, [plan.candidate]),
        (free, others),
    ):
        if (other := Planner(profile, machine, looser).best(files)).fits:
            way_out = f"{other.candidate.quant} would fit {_place_phrase(other)} at {other.params.context:,} tokens"
            break
    else:
        room = other.candidate.size_bytes - other.missing_bytes
        way_out = f"a model file of up to {size_text(room)} would fit" if room > 0 else "free some memory first"
    return f"{plan.candidate.quant} needs {lacks} at {plan.params.context:,} tokens of context; {way_out}."


def reason(
    plan: Plan, profile: ModelProfile, machine: Machine, constraints: LoadConstraints, candidates: Sequence[Candidate]
) -> str:
    """Explain the plan in a sentence or two. `candidates` are all the files on offer."""
    if not plan.fits:
        return _shortfall(plan, profile, machine, constraints, candidates)
    params = plan.params
    context = f"{params.context:,} tokens of context"
    if not constraints.context and params.context < wanted_context(profile):
        context = f"the context cut to {params.context:,} tokens to make room"
    if params.kv_type != "f16":
        context += f", stored compactly ({params.kv_type})"
    pace = f"{speed_text(plan.speed)} tokens a second, {speed_in_words(plan.speed)}"
    runs = f"{_place_phrase(plan)}, with {context}, at {pace}"
    if len(candidates) == 1 or Planner(profile, machine, constraints).best(candidates).candidate != plan.candidate:
        return f"{plan.candidate.quant} runs {runs}."
    if plan.speed.decode_tps >= COMFORT[constraints.preference][0]:
        return f"{plan.candidate.quant} is the best file for its size that stays fast here. It runs {runs}."
    return f"{plan.candidate.quant} balances quality and speed best here. It runs {runs}."
