"""`bench`."""

from typing import Annotated

from typer import Option

from inglenook.app.load_options import LoadOptions
from inglenook.base.tasks import Task
from inglenook.cli.console import AsJson, Model, opened, say, say_json
from inglenook.cli.interrupts import cancelled_by_signals
from inglenook.cli.loading import load


def bench(
    options: LoadOptions,
    model: Model,
    tune: Annotated[bool, Option("--tune", help="Look for the fastest settings again.")] = False,
    as_json: AsJson = False,
) -> None:
    """Measure a model's speed. The first time, also find its fastest settings for this computer."""
    with opened(options) as (app, progress), cancelled_by_signals(Task(progress)) as task:
        instance = load(app.scheduler, app.puller.resolve(model, task), task)
        timings = app.benchmark.run(instance.model, task, tune=tune)
    if as_json:
        say_json(timings)
    else:
        say(timings.text())
