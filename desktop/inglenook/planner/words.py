"""A plan in plain words."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from inglenook.base.i18n import joined, tr, tr_plural
from inglenook.base.units import list_text, number_text, size_text
from inglenook.planner.choose import Planner
from inglenook.planner.model.profile import ModelProfile
from inglenook.planner.plans import Candidate, DevicePlan, LoadConstraints, Machine, Plan, Speed
from inglenook.planner.score import COMFORT, wanted_context
from inglenook.planner.speed import READING_TPS

_TOKENS_PER_PAGE = 670  # 500 words of English
# The speed that each pace lies below, its words after a figure, and its words alone.
_PACES = (
    # Translators: this and the like follow a speed, as in "2 tokens a second, too slow for a chat".
    (READING_TPS / 2, tr("too slow for a chat"), tr("Too slow for a chat")),
    (READING_TPS, tr("slower than you read"), tr("Slower than you read")),
    (15, tr("about as fast as you read"), tr("About as fast as you read")),
    (45, tr("faster than you read"), tr("Faster than you read")),
    (math.inf, tr("much faster than you read"), tr("Much faster than you read")),
)


def _rounded(tps: float) -> str:
    if tps < 3:
        return number_text(tps, 1)
    return number_text(tps if tps < 30 else 5 * round(tps / 5), grouped=False)


def speed_text(speed: Speed) -> str:
    """Give the range of tokens a second, without the unit."""
    if speed.high_tps < 1:
        return tr("under 1")
    return tr("{low}–{high}", low=_rounded(speed.low_tps), high=_rounded(speed.high_tps))


def pace_in_words(decode_tps: float) -> str:
    return next(words for limit, words, _ in _PACES if decode_tps < limit)


def pace_heading(speed: Speed) -> str:
    return next(heading for limit, _, heading in _PACES if speed.decode_tps < limit)


def context_in_words(tokens: int) -> str:
    pages = max(1, round(float(f"{tokens / _TOKENS_PER_PAGE:.2g}")))
    return joined(
        ", ",
        (
            tr_plural("{count} token", "{count} tokens", tokens),
            tr_plural("about {count} page", "about {count} pages", pages),
        ),
    )


def is_comfortable(plan: Plan) -> bool:
    """Only such a plan may be recommended, or be shown in green."""
    return plan.fits and plan.speed.decode_tps >= READING_TPS


def fit_tone(plan: Plan) -> Literal["good", "muted", "bad"]:
    if not plan.fits:
        return "bad"
    return "good" if is_comfortable(plan) else "muted"


def depth_speed_text(plan: Plan) -> str:
    deep, prefill = (number_text(float(f"{tps:.2g}"), None) for tps in (plan.speed.deep_tps, plan.speed.prefill_tps))
    reading = tr("The model reads what you send at about {speed} tokens a second.", speed=prefill)
    answering = tr_plural(
        "In a chat of {count} token, it answers at about {speed} tokens a second.",
        "In a chat of {count} tokens, it answers at about {speed} tokens a second.",
        plan.params.context // 2,
        speed=deep,
    )
    return joined(" ", (reading, answering))


def _gpus_text(plan: Plan) -> str:
    count = len(plan.params.gpus)
    return tr("GPU") if count == 1 else tr_plural("{count} GPU", "{count} GPUs", count)


def place_text(plan: Plan) -> str:
    """Name the devices that the model runs on."""
    params = plan.params
    layers = plan.candidate.weights.layers
    if not params.gpus:
        return tr("CPU")
    gpus = _gpus_text(plan)
    if params.gpu_layers < layers:
        return tr_plural(
            "{gpus} + CPU ({on_gpus}/{count} layer)",
            "{gpus} + CPU ({on_gpus}/{count} layers)",
            layers,
            gpus=gpus,
            on_gpus=params.gpu_layers,
        )
    if params.cpu_expert_layers and params.has_feed_forward_apart:
        return tr("{gpus} + CPU (for some weights)", gpus=gpus)
    return tr("{gpus} + CPU (for some experts)", gpus=gpus) if params.cpu_expert_layers else gpus


def move_text(old: Plan, new: Plan) -> str:
    """Say where a model is after a move, and what that has done to its speed."""
    before, after = _rounded(old.speed.deep_tps), _rounded(new.speed.deep_tps)
    if (old.params.gpus, old.params.cpu_expert_layers) == (new.params.gpus, new.params.cpu_expert_layers):
        return tr("The model was loaded again, and nothing was lost.")
    return tr(
        "The model now runs on {place}. In a long chat, expect about {after} tokens a second instead of {before}.",
        place=place_text(new),
        after=after,
        before=before,
    )


def longest_chat_text(longest: Plan) -> str:
    """`longest` has the speed of a chat that fills it."""
    return tr(
        "A chat can grow to {length}. It then runs on {place}, at about {speed} tokens a second.",
        length=context_in_words(longest.params.context),
        place=place_text(longest),
        speed=_rounded(longest.speed.decode_tps),
    )


def fit_text(plan: Plan) -> str:
    if not plan.fits:
        return tr("Needs {size} more memory", size=size_text(plan.missing_bytes))
    params = plan.params
    speed = speed_text(plan.speed)
    if not params.gpus:
        return tr("{speed} tokens/s on CPU", speed=speed)
    if params.gpu_layers < plan.candidate.weights.layers or params.cpu_expert_layers:
        return tr("{speed} tokens/s on {gpus} + CPU", speed=speed, gpus=_gpus_text(plan))
    return tr("{speed} tokens/s on {gpus}", speed=speed, gpus=_gpus_text(plan))


def room_text(machine: Machine) -> str:
    """Say what memory a model may have."""
    ram = size_text(machine.ram.budget_bytes)
    if any(gpu.is_metal for gpu in machine.gpus):
        return tr("A model can use {size} of unified memory.", size=ram)
    gpus = (tr("{size} on {gpu}", size=size_text(gpu.budget_bytes), gpu=gpu.label) for gpu in machine.gpus)
    # Translators: the amounts are a list, such as "7 GiB on RTX 4060 and 12 GiB of RAM".
    return tr("A model can use {amounts}.", amounts=list_text((*gpus, tr("{size} of RAM", size=ram))))


def _gpu_names(plan: Plan) -> str:
    return list_text(device.budget.label for device in plan.devices[1:] if device.layers)


def _where_it_runs(plan: Plan) -> str:
    params = plan.params
    quant = plan.candidate.quant
    layers = plan.candidate.weights.layers
    if not (gpus := _gpu_names(plan)):
        return tr("{quant} runs on the CPU.", quant=quant)
    if params.gpu_layers < layers:
        return tr_plural(
            "{quant} runs with {on_gpus} of {count} layer on {gpus}.",
            "{quant} runs with {on_gpus} of {count} layers on {gpus}.",
            layers,
            quant=quant,
            on_gpus=params.gpu_layers,
            gpus=gpus,
        )
    if params.cpu_expert_layers and params.has_feed_forward_apart:
        return tr_plural(
            "{quant} runs on {gpus} with the feed-forward weights of {count} layer in RAM.",
            "{quant} runs on {gpus} with the feed-forward weights of {count} layers in RAM.",
            params.cpu_expert_layers,
            quant=quant,
            gpus=gpus,
        )
    if params.expert_cache_bytes:
        return tr("{quant} runs on {gpus}, which holds the experts that are used most.", quant=quant, gpus=gpus)
    if params.cpu_expert_layers:
        return tr_plural(
            "{quant} runs on {gpus} with the experts of {count} layer in RAM.",
            "{quant} runs on {gpus} with the experts of {count} layers in RAM.",
            params.cpu_expert_layers,
            quant=quant,
            gpus=gpus,
        )
    return tr("{quant} runs wholly on {gpus}.", quant=quant, gpus=gpus)


def _where_it_would_fit(plan: Plan) -> str:
    params = plan.params
    quant = plan.candidate.quant
    if not (gpus := _gpu_names(plan)):
        return tr_plural(
            "{quant} would fit on the CPU at {count} token.",
            "{quant} would fit on the CPU at {count} tokens.",
            params.context,
            quant=quant,
        )
    if params.gpu_layers < plan.candidate.weights.layers or params.cpu_expert_layers:
        return tr_plural(
            "{quant} would fit partly on {gpus} at {count} token.",
            "{quant} would fit partly on {gpus} at {count} tokens.",
            params.context,
            quant=quant,
            gpus=gpus,
        )
    return tr_plural(
        "{quant} would fit wholly on {gpus} at {count} token.",
        "{quant} would fit wholly on {gpus} at {count} tokens.",
        params.context,
        quant=quant,
        gpus=gpus,
    )


def _lack(device: DevicePlan) -> str:
    size = size_text(device.missing_bytes)
    return tr("{size} more VRAM", size=size) if device.budget.is_gpu else tr("{size} more RAM", size=size)


def _way_out(
    plan: Plan, profile: ModelProfile, machine: Machine, constraints: LoadConstraints, others: Sequence[Candidate]
) -> str:
    free = LoadConstraints(preference=constraints.preference)
    for looser, files in (
        (replace(constraints, context=None), [plan.candidate]),
        (free, [plan.candidate]),
        (free, others),
    ):
        if (other := Planner(profile, machine, looser).best(files)).fits:
            return _where_it_would_fit(other)
    room = other.candidate.size_bytes - other.missing_bytes
    if room > 0:
        return tr("A model file of up to {size} would fit.", size=size_text(room))
    return tr("Free some memory first.")


def _shortfall(plan: Plan) -> str:
    # Translators: the amounts are a list, such as "1 GiB more RAM and 2 GiB more VRAM".
    return tr_plural(
        "{quant} needs {amounts} at {count} token of context.",
        "{quant} needs {amounts} at {count} tokens of context.",
        plan.params.context,
        quant=plan.candidate.quant,
        amounts=list_text(_lack(device) for device in plan.devices if device.missing_bytes),
    )


def _context_sentences(plan: Plan, *, is_cut: bool) -> str:
    params = plan.params
    if is_cut:
        length = tr_plural(
            "Its context is cut to {count} token to make room.",
            "Its context is cut to {count} tokens to make room.",
            params.context,
        )
    else:
        length = tr_plural("It has {count} token of context.", "It has {count} tokens of context.", params.context)
    if params.kv_type == "f16":
        return length
    return joined(" ", (length, tr("The chat is stored compactly ({kv_type}).", kv_type=params.kv_type)))


def reason(
    plan: Plan, profile: ModelProfile, machine: Machine, constraints: LoadConstraints, candidates: Sequence[Candidate]
) -> str:
    """Explain the plan in a few sentences. `candidates` are all the files on offer."""
    if not plan.fits:
        return joined(" ", (_shortfall(plan), _way_out(plan, profile, machine, constraints, candidates)))
    context = _context_sentences(plan, is_cut=not constraints.context and plan.params.context < wanted_context(profile))
    speed = tr(
        "Expect {speed} tokens a second, {pace}.",
        speed=speed_text(plan.speed),
        pace=pace_in_words(plan.speed.decode_tps),
    )
    if len(candidates) == 1 or Planner(profile, machine, constraints).best(candidates).candidate != plan.candidate:
        verdict = ""
    elif plan.speed.decode_tps >= COMFORT[constraints.preference][0]:
        verdict = tr("It is the best file for its size that stays fast here.")
    else:
        verdict = tr("It balances quality and speed best here.")
    return joined(" ", (_where_it_runs(plan), verdict, context, speed))
