"""`pull`."""

from dataclasses import replace
from typing import Annotated

from typer import Option

from inglenook.app.load_options import LoadOptions
from inglenook.base.tasks import Task
from inglenook.base.units import size_text
from inglenook.cli.commands.library import entry
from inglenook.cli.console import AsJson, Model, opened, say, say_json

NoDrafter = Annotated[bool, Option("--no-drafter", help="Leave out the file that guesses ahead for the model.")]


def pull(options: LoadOptions, model: Model, no_drafter: NoDrafter = False, as_json: AsJson = False) -> None:
    """Download a model, or convert a safetensors folder. Without :QUANT, it gets the file that suits this computer."""
    with opened(replace(options, speculate=not no_drafter)) as (app, progress):
        got = app.puller.pull(model, Task(progress))
    if as_json:
        say_json(entry(got))
    else:
        say(f"{got.name} is ready. It takes {size_text(got.size_bytes)}, at {got.path}")
        if got.drafter:
            say(f"It guesses ahead with the drafter at {got.drafter}")
