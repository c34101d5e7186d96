"""`fit`."""

from dataclasses import replace
from typing import Annotated

from typer import Option

from inglenook.app.estimate.computer import COMMAND_PATIENCE_S
from inglenook.app.estimate.longer_chats import longest_plan
from inglenook.app.estimate.verify import checked_by_header
from inglenook.app.load_options import LoadOptions
from inglenook.base.errors import UserError
from inglenook.base.tasks import Task
from inglenook.base.units import parse_size, size_text
from inglenook.cli.console import AsJson, Model, notice, opened, say, say_json, say_table
from inglenook.cli.load_options import MAX_CONTEXT
from inglenook.planner.model.profile import padded
from inglenook.planner.model.quality import grade
from inglenook.planner.plans import Plan
from inglenook.planner.speed import PROMPT_TOKENS
from inglenook.planner.words import depth_speed_text, longest_chat_text, place_text, speed_text

_BANDWIDTH_HELP = "The memory's speed in that computer: its GPU's, or its RAM's if it has no GPU."
Bandwidth = Annotated[float | None, Option(metavar="GB_PER_S", min=1, max=100_000, help=_BANDWIDTH_HELP)]
Unified = Annotated[str | None, Option(metavar="SIZE", help="Describe a Mac with this much memory.")]
MeasureAgain = Annotated[bool, Option("--measure-again", help="Measure this computer's speed again.")]
ROUGH_NOTE = "The speeds are rough, because this computer was not timed, or was busy then. Try --measure-again."


def described(options: LoadOptions, unified: str | None, bandwidth: float | None) -> LoadOptions:
    """Let the budgets in `options` describe a machine, which need not be this one."""
    unified_bytes = None if unified is None else parse_size(unified)
    if unified_bytes == 0:
        raise UserError("--unified needs a size above zero, such as --unified 16G.")
    if unified_bytes and (options.ram_bytes is not None or options.vram_bytes or options.rpc):
        raise UserError("--unified describes all of a Mac's memory, so leave out --ram, --vram and --rpc.")
    return replace(options, describes_machine=True, bandwidth_gbs=bandwidth, unified_bytes=unified_bytes)


def _as_json(plan: Plan) -> dict[str, object]:
    return {
        "fits": plan.fits,
        "file": plan.candidate.file,
        "quant": plan.candidate.quant,
        "size": plan.candidate.size_bytes,
        "context": plan.params.context,
        "kv_type": plan.params.kv_type,
        "gpu_layers": plan.params.gpu_layers,
        "cpu_expert_layers": plan.params.cpu_expert_layers,
        "decode_tps": round(plan.speed.decode_tps, 2),
        "decode_tps_range": [round(plan.speed.low_tps, 2), round(plan.speed.high_tps, 2)],
        "decode_tps_half_full": round(plan.speed.deep_tps, 2),
        "prefill_tps": round(plan.speed.prefill_tps, 1),
        "rough": plan.speed.rough,
        "batch": plan.params.batch,
        "mapped": plan.params.mapped,
        "projector": plan.projector and {"file": plan.projector.file, "device": plan.projector.device},
        "drafter": plan.drafter and {"file": plan.drafter.file, "device": plan.drafter.device},
        "missing": plan.missing_bytes,
        "approximate": plan.approximate,
        "devices": [
            {
                "name": device.budget.name,
                "kind": "gpu" if device.budget.is_gpu else "cpu",
                "weights": device.use.weights_bytes,
                "kv": device.use.kv_bytes,
                "compute": device.use.compute_bytes,
                "projector": device.use.projector_bytes,
                "drafter": device.use.drafter_bytes,
                "other": device.other_bytes,
                "margin": device.budget.margin_bytes,
                "budget": device.budget.budget_bytes,
            }
            for device in plan.devices
        ],
    }


def _print(chosen: Plan, longest: Plan, plans: list[Plan], reason: str, depth: int) -> None:
    say_table(
        ("", "QUANT", "SIZE", "QUALITY", "FIT", "CONTEXT", "TOKENS/S"),
        [
            (
                "*" if plan.candidate == chosen.candidate else "",
                plan.candidate.quant,
                size_text(plan.candidate.size_bytes),
                grade(plan.candidate.loss),
                f"on {place_text(plan)}" if plan.fits else f"needs {size_text(plan.missing_bytes)} more",
                f"{plan.params.context:,}" + ("" if plan.params.kv_type == "f16" else f" ({plan.params.kv_type})"),
                speed_text(plan.speed) if plan.fits else "",
            )
            for plan in plans
        ],
    )
    say(f"\n{reason}\n")
    rows = []
    for device in chosen.devices:
        use = device.use
        budget = device.budget
        sizes = (
            use.weights_bytes,
            use.kv_bytes,
            use.compute_bytes,
            *([use.projector_bytes] if chosen.projector else []),
            *([use.drafter_bytes] if chosen.drafter else []),
            device.other_bytes,
            budget.budget_bytes,
            budget.margin_bytes,
        )
        rows.append((budget.label if budget.is_gpu else "RAM", *map(size_text, sizes)))
    companions = [*(["IMAGES"] if chosen.projector else []), *(["DRAFTER"] if chosen.drafter else [])]
    say_table(("DEVICE", "WEIGHTS", "CHAT MEMORY", "WORK SPACE", *companions, "EXTRAS", "CAN USE", "KEPT FREE"), rows)
    say(f"\n{depth_speed_text(chosen)}")
    if longest.params.context > chosen.params.context:
        say(longest_chat_text(longest))
    if depth:
        say(f"The speeds above are for a chat of {depth:,} tokens.")
    if chosen.speed.rough:
        say(ROUGH_NOTE)
    if chosen.approximate:
        say("Figures for a GPU that is not present are approximate.")


def fit(
    options: LoadOptions,
    model: Model,
    unified: Unified = None,
    bandwidth: Bandwidth = None,
    depth: Annotated[
        int, Option(metavar="TOKENS", min=0, max=MAX_CONTEXT, help="Give the speeds for a chat of this length.")
    ] = 0,
    measure_again: MeasureAgain = False,
    parallel: Annotated[int, Option(min=1, max=32, help="How many requests to plan for at once.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Show what fits and how fast it runs, before any download. --ram and --vram may describe another machine."""
    with opened(replace(described(options, unified, bandwidth), sequences=parallel)) as (app, progress):
        if not unified:
            app.computer.measure(Task(progress), COMMAND_PATIENCE_S, again=measure_again)
        estimate, constraints, quant = app.puller.estimate(model, Task(progress))
        given = constraints
        if constraints.context and depth > constraints.context:
            raise UserError(
                f"A context of {constraints.context:,} tokens cannot hold a chat of {depth:,}. Raise --context."
            )
        if depth > estimate.plan(constraints, quant).params.context:  # the context would have grown by then
            constraints = replace(constraints, context=padded(depth + PROMPT_TOKENS))
        chosen = checked_by_header(app.computer, estimate, constraints, quant, Task(progress), anyway=options.anyway)
        longest = longest_plan(estimate.only(chosen.candidate), chosen, given)
        for line in (*app.computer.unused_cards(), *estimate.notices):
            notice(line)
    chosen, *others = (
        replace(one, speed=estimate.speed_at(one, depth)) for one in (chosen, *estimate.plans(constraints))
    )
    plans = [chosen if plan.candidate == chosen.candidate else plan for plan in others]
    reason = estimate.reason(chosen, constraints)
    if as_json:
        at_longest = {
            "longest_context": longest.params.context,
            "decode_tps_longest": round(longest.speed.decode_tps, 2),
        }
        say_json(_as_json(chosen) | at_longest | {"reason": reason, "quants": [_as_json(plan) for plan in plans]})
    else:
        _print(chosen, longest, plans, reason, depth)
