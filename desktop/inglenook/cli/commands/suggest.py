"""`suggest`."""

from inglenook.app.estimate.computer import COMMAND_PATIENCE_S
from inglenook.app.load_options import LoadOptions
from inglenook.base.tasks import Task
from inglenook.base.units import size_text
from inglenook.cli.commands.fit import ROUGH_NOTE, Bandwidth, MeasureAgain, Unified, described
from inglenook.cli.console import AsJson, notice, opened, say, say_json, say_table
from inglenook.planner.suggest.picks import Suggestion
from inglenook.planner.words import place_text, speed_text


def _as_json(one: Suggestion) -> dict[str, object]:
    entry = one.entry
    plan = one.plan
    return {
        "name": entry.name,
        "title": entry.title,
        "size": entry.outline.size_bytes,
        "download": entry.download_bytes,
        "fits": plan.fits,
        "context": plan.params.context,
        "decode_tps": round(plan.speed.decode_tps, 2),
        "prefill_tps": round(plan.speed.prefill_tps, 1),
        "rough": plan.speed.rough,
        "pick": one.role,
        "can": entry.can,
    }


def _row(one: Suggestion) -> tuple[str, ...]:
    plan = one.plan
    if plan.fits:
        running = f"on {place_text(plan)}", f"{plan.params.context:,}", speed_text(plan.speed)
    else:
        running = f"needs {size_text(plan.missing_bytes)} more", "", ""
    return one.role or "", one.entry.name, size_text(one.entry.download_bytes), *running


def suggest(
    options: LoadOptions,
    unified: Unified = None,
    bandwidth: Bandwidth = None,
    measure_again: MeasureAgain = False,
    as_json: AsJson = False,
) -> None:
    """List the models that suit this computer, the best first. --ram and --vram may describe another machine."""
    with opened(described(options, unified, bandwidth)) as (app, progress):
        if not unified:
            app.computer.measure(Task(progress), COMMAND_PATIENCE_S, again=measure_again)
        ranking = app.catalogue.ranking(Task(progress))
        for line in app.computer.unused_cards():
            notice(line)
    if as_json:
        say_json(list(map(_as_json, ranking.suggestions)))
        return
    say_table(("PICK", "MODEL", "DOWNLOAD", "FIT", "CONTEXT", "TOKENS/S"), list(map(_row, ranking.suggestions)))
    say("\nThese figures are estimated from each model's size. For exact ones, run: inglenook fit MODEL")
    if ranking.rough:
        say(ROUGH_NOTE)
