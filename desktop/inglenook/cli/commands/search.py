"""`search`."""

from typing import Annotated, Literal

from typer import Argument, Option

from inglenook.app.load_options import LoadOptions
from inglenook.base.tasks import Task
from inglenook.base.units import count_text
from inglenook.cli.console import AsJson, notice, opened, say_json, say_table
from inglenook.config.network import OfflineError
from inglenook.models.hub_errors import HubError
from inglenook.planner.words import fit_text

_MAX_PAGES = 20


def search(
    options: LoadOptions,
    text: Annotated[str, Argument(metavar="TEXT", help="Words, or a repository's name or address.")],
    sort: Annotated[
        Literal["downloads", "trending", "likes", "updated"], Option(help="The order of the results.")
    ] = "downloads",
    limit: Annotated[int, Option(min=1, max=500, help="The most results to show.")] = 20,
    fits: Annotated[bool, Option("--fits", help="Only what fits this computer.")] = False,
    as_json: AsJson = False,
) -> None:
    """Search Hugging Face for models. Speeds assume a typical 4-bit file; `fit` gives exact figures."""
    results = []
    page = ""
    with opened(options) as (app, progress):
        for _ in range(_MAX_PAGES):
            try:
                found = app.catalogue.search(text, sort, Task(progress), page, only_fitting=fits)
            except (OfflineError, HubError):
                for one in app.catalogue.ranking(Task(progress)).matching(text):
                    notice(f"In the built-in list: {one.entry.name}")
                raise
            results += found.results
            if not (page := found.next_page) or len(results) >= limit:
                break
    del results[limit:]
    if as_json:
        say_json([vars(one.listing) | {"fits": one.plan.fits if one.plan else None} for one in results])
    elif results:
        rows = [
            (
                one.listing.id,
                count_text(one.listing.parameters) if one.listing.parameters else "",
                count_text(one.listing.downloads),
                fit_text(one.plan) if one.plan else "",
            )
            for one in results
        ]
        say_table(("REPOSITORY", "PARAMETERS", "DOWNLOADS", "ESTIMATE"), rows)
    else:
        notice("Nothing was found. Try fewer words.")
