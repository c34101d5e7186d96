"""Loading a model for a command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from inglenook.app.runtime.instance import ChatInstance
from inglenook.app.runtime.loader import LoadRefused
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.base.errors import UserError
from inglenook.base.tasks import Task
from inglenook.cli.console import notice
from inglenook.cli.interrupts import explain_lost_weights
from inglenook.models.library import LocalModel

NoSpeculation = Annotated[bool, Option("--no-speculation", help="Decode one token at a time, without guessing ahead.")]


def load(scheduler: Scheduler, model: LocalModel, task: Task) -> ChatInstance:
    """Load a model, and say where it runs."""
    explain_lost_weights(Path(model.path))
    try:
        instance = scheduler.load(model, task)
    except LoadRefused as error:
        raise UserError(f"{error} To try regardless, add --load-anyway.") from None
    for line in (instance.reason, *instance.notices):
        notice(line)
    return instance
