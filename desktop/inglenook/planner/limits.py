"""What holds a loaded model's speed back."""

from dataclasses import dataclass
from typing import Literal

from inglenook.base.i18n import joined, tr, tr_plural
from inglenook.base.units import percent_text, size_text
from inglenook.planner import speed
from inglenook.planner.model.profile import ModelProfile
from inglenook.planner.plans import DeviceBudget, Plan
from inglenook.planner.throughput import known_bandwidth_gbs

Remedy = Literal["smaller model", "smaller file", "shorter context", "new chat"]
_USUAL_CONTEXT = 4096
_SHRINKABLE_LOSS = 0.012  # a file that is at least this faithful has smaller ones that are still good
_FASTER = {  # by the remedy, and by whether a GPU is in use
    ("smaller file", True): tr("A smaller file would be faster."),
    ("smaller file", False): tr("A smaller file or a GPU would be faster."),
    ("smaller model", True): tr("A smaller model would be faster."),
    ("smaller model", False): tr("A smaller model or a GPU would be faster."),
}


@dataclass(frozen=True)
class Limit:
    bandwidth_tps: float  # if reading the weights and the cache were all that a token took
    share: float  # of that, as measured
    sentence: str
    remedy: Remedy | None = None


def _bytes_per_s(budget: DeviceBudget, ram_bytes_per_s: float) -> float:
    """No kernel outruns the memory, so the fastest one measured is a floor for its bandwidth."""
    kernels = 1 / min(
        kernel.decode_s_per_byte for kernel in (budget.throughput.kernel, *budget.throughput.kernels.values())
    )
    stated = (known_bandwidth_gbs(budget.label) or 0) * 1e9 if budget.is_gpu else ram_bytes_per_s
    return max(stated, kernels * budget.throughput.learnt)


def limit_of(
    plan: Plan, profile: ModelProfile, depth: int, measured_tps: float, ram_bytes_per_s: float, *, swapping: bool
) -> Limit:
    weights = plan.candidate.weights
    params = plan.params
    sizes = speed.token_bytes(weights, profile, params, plan.devices, depth)
    best_tps = 1 / sum(sizes[one.budget.name] / _bytes_per_s(one.budget, ram_bytes_per_s) for one in plan.devices)
    best_tps = max(best_tps, measured_tps)  # a reply is a floor for the bandwidth too
    share = measured_tps / best_tps
    times = speed.token_s(weights, profile, params, plan.devices, depth)
    total_s = sum(times.values())
    context_share = 1 - sum(speed.token_s(weights, profile, params, plan.devices, 0).values()) / total_s
    cpu_share = times[plan.devices[0].budget.name] / total_s
    smaller: Remedy = "smaller file" if plan.candidate.loss <= _SHRINKABLE_LOSS else "smaller model"
    remedy: Remedy | None = None
    if swapping or plan.devices[0].missing_bytes:
        sentence = tr(
            "Memory is full, so the computer is using its disk. Close other programs, or use a smaller model."
        )
        remedy = "smaller model"
    elif params.gpus and cpu_share > 0.25:
        cause = tr(
            "Part of the model does not fit on the GPU, and that part takes {share} of the time.",
            share=percent_text(cpu_share),
        )
        if smaller == "smaller file":
            advice = tr("A shorter context or a smaller file would leave less of it to the CPU.")
        else:
            advice = tr("A shorter context or a smaller model would leave less of it to the CPU.")
        sentence = joined(" ", (cause, advice))
        remedy = "shorter context" if params.context > _USUAL_CONTEXT else smaller
    elif context_share > 0.3:
        sentence = tr_plural(
            "This chat is long: going over its {count} token takes {share} of the time. A new chat would be faster.",
            "This chat is long: going over its {count} tokens takes {share} of the time. A new chat would be faster.",
            depth,
            share=percent_text(context_share),
        )
        remedy = "new chat"
    elif share > 0.6:
        cause = tr(
            "The memory's speed is the limit, since {size} are read for every token.",
            size=size_text(sum(sizes.values())),
        )
        sentence = joined(" ", (cause, _FASTER[smaller, bool(params.gpus)]))
        remedy = smaller
    elif measured_tps * total_s < 0.6:
        sentence = tr("This is well below the prediction. Other programs, heat or power saving may be slowing it.")
    elif params.gpus:
        sentence = tr("The GPU's arithmetic is the limit, not its memory. A larger model would cost little speed.")
    else:
        sentence = tr(
            "The processor is the limit, not the memory. A smaller model, more cores or a GPU would be faster."
        )
        remedy = "smaller model"
    return Limit(best_tps, share, sentence, remedy)
