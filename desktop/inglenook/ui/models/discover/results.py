"""The rows of a search: what is in the library, then the catalogue, then Hugging Face."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from inglenook.app.library.catalogue import Result
from inglenook.base.i18n import dotted, tr, tr_plural
from inglenook.base.units import count_text, date_text, size_text
from inglenook.models.library import LocalModel
from inglenook.models.titles import matches, title_of
from inglenook.planner.suggest.picks import Ranking
from inglenook.planner.words import fit_text, fit_tone
from inglenook.ui.models.badges import parameters_text
from inglenook.ui.widgets.rows import Row


@dataclass(frozen=True)
class InLibrary:
    """The key of a row that opens a chat. Any other row's key is a repository."""

    name: str


def known_rows(text: str, models: Sequence[LocalModel], ranking: Ranking | None) -> list[Row]:
    """List the matches that need no network."""
    here = [model for model in models if matches(text, model.name, model.title)]
    rows = [
        Row(
            InLibrary(model.name),
            model.title,
            dotted(tr("In your library"), size_text(model.size_bytes)),
            tr("Start a chat"),
        )
        for model in here
    ]
    names = {model.name for model in here}
    for one in ranking.matching(text) if ranking else ():
        entry = one.entry
        if entry.name not in names:
            detail = dotted(entry.maker, tr("{size} download", size=size_text(entry.download_bytes)), entry.description)
            rows.append(Row(entry.name, entry.title, detail, fit_text(one.plan), fit_tone(one.plan)))
    return rows


def unlisted(hub_rows: Sequence[Row], known: Sequence[Row]) -> list[Row]:
    """Leave out a repository that the catalogue's rows, or an earlier page, have listed already."""
    keys = [one.key.lower() for one in known if isinstance(one.key, str)]
    listed = {*keys, *(key.partition(":")[0] for key in keys)}
    by_key = {str(one.key).lower(): one for one in hub_rows}
    return [one for key, one in by_key.items() if key not in listed]


def _day_text(timestamp: str) -> str:
    try:
        return date_text(date.fromisoformat(timestamp[:10]))
    except ValueError:
        return ""


def hub_row(result: Result) -> Row:
    one = result.listing
    plan = result.plan
    facts = (
        one.id,
        parameters_text(one.parameters) if one.parameters else "",
        tr_plural("{number} download", "{number} downloads", one.downloads, number=count_text(one.downloads)),
        one.licence,
        _day_text(one.updated),
    )
    return Row(
        f"{one.id}:{result.quant}".rstrip(":"),
        title_of(one.id),
        dotted(*facts),
        fit_text(plan) if plan else "",
        fit_tone(plan) if plan else "muted",
        "lock" if one.gated else "",
    )
