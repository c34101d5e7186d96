"""`doctor`."""

from typing import Annotated

from typer import Option

from inglenook.app.load_options import LoadOptions
from inglenook.base.errors import UserError
from inglenook.base.tasks import Task
from inglenook.cli.console import AsJson, opened, say, say_json
from inglenook.cli.interrupts import cancelled_by_signals


def _test(options: LoadOptions, model: str, as_json: bool) -> None:
    from inglenook.app.self_test.running import run_self_test

    with opened(options) as (app, progress), cancelled_by_signals(Task(progress)) as task:
        report = run_self_test(app, model, task)
    if as_json:
        say_json(report)
    else:
        say(report.text())
    if not report.has_passed:
        raise UserError("A check failed. Close other programs and test again. If it still fails, report it.")


def doctor(
    options: LoadOptions,
    test: Annotated[bool, Option("--test", help="Try the estimate and the engine with a model.")] = False,
    model: Annotated[str, Option(help="The model to test with; the one used last if left out.")] = "",
    as_json: AsJson = False,
) -> None:
    """Show the engine, the devices and the folders in use, and anything that is wrong."""
    if test or model:
        _test(options, model, as_json)
        return
    with opened(options) as (app, progress):
        report = app.doctor.examine(Task(progress))
    if as_json:
        say_json(report)
    else:
        say(report.text())
