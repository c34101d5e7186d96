"""The models of the bundled catalogue, and how able each is."""

import functools
import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from inglenook.base.i18n import tr_data
from inglenook.base.units import GIB, KIB, MIB
from inglenook.planner.suggest.rough import Outline
from inglenook_resources import rows_of, table

STARTER = "HuggingFaceTB/SmolLM2-360M-Instruct:Q8_0"
# An index of exam results understates how much more a larger model knows, so size counts a little besides.
_SIZE_WEIGHT = 0.35
# The index has a floor, which hides how often the very smallest models are simply wrong.
_TOY_PARAMETERS = 1.5e9
_TOY_PENALTY = 0.6

_Row = dict[str, str]


@dataclass(frozen=True)
class Entry:
    name: str  # owner/repo:QUANT
    title: str
    maker: str
    description: str
    licence: str
    uses: tuple[str, ...]  # chat, code, reasoning, images
    can: tuple[str, ...]  # images, thinking, tools
    download_bytes: int
    disk_bytes: int  # less than the download, for a model that is converted here
    outline: Outline
    ability: float  # a logarithm that only orders the models, and is never shown


def _outline(row: _Row) -> Outline:
    parameters = float(row["parameters_b"]) * 1e9
    return Outline(
        size_bytes=round(float(row["size_gib"]) * GIB),
        parameters=parameters,
        active_parameters=float(row["active_b"] or 0) * 1e9 or parameters,
        quant=row["quant"],
        layers=int(row["layers"]),
        cache_bytes_per_token=int(row["cache_kib"]) * KIB,
        state_bytes=int(row["state_mib"] or 0) * MIB,
        lookup_bytes=round(float(row["lookup_gib"] or 0) * GIB),
        heads_per_kv_head=float(row["heads_per_kv_head"]),
        trained_context=int(row["context"]),
        projector_bytes=round(float(row["projector_gib"] or 0) * GIB),
    )


def _log_size(row: _Row) -> float:
    """A mixture of experts is about as able as a dense model midway between its two sizes."""
    return math.log(float(row["parameters_b"]) * float(row["active_b"] or row["parameters_b"])) / 2


def _year(row: _Row) -> float:
    year, month = row["released"].split("-")
    return int(year) + int(month) / 12


def _trend(scored: Sequence[_Row]) -> Callable[[_Row], float]:
    """Fit the index's logarithm to size, and what is left to the date, so as to place models that have no score.

    Such a model is put two standard deviations below the fit, so that a guess seldom outranks a score.
    """
    indexes = [math.log(float(row["index"])) for row in scored]
    by_size = statistics.linear_regression(list(map(_log_size, scored)), indexes)

    def from_size(row: _Row) -> float:
        return by_size.intercept + by_size.slope * _log_size(row)

    rest = [index - from_size(row) for index, row in zip(indexes, scored, strict=True)]
    by_date = statistics.linear_regression(list(map(_year, scored)), rest)

    def fitted(row: _Row) -> float:
        return from_size(row) + by_date.intercept + by_date.slope * _year(row)

    doubt = 2 * statistics.stdev(index - fitted(row) for index, row in zip(indexes, scored, strict=True))
    return lambda row: fitted(row) - doubt


@functools.cache
def entries(renewed: str = "") -> tuple[Entry, ...]:
    """`renewed` is the text of a catalogue that takes the bundled one's place."""
    rows = rows_of(renewed) if renewed else table("catalogue.csv")
    trend = _trend([row for row in rows if row["index"]])

    def entry(row: _Row) -> Entry:
        outline = _outline(row)
        disk_bytes = outline.size_bytes + outline.projector_bytes
        standing = math.log(float(row["index"])) if row["index"] else trend(row)
        if outline.parameters < _TOY_PARAMETERS:
            standing -= _TOY_PENALTY
        return Entry(
            name=f"{row['repo']}:{row['quant']}",
            title=row["title"],
            maker=row["maker"],
            description=tr_data(row["description"]),
            licence=row["licence"],
            uses=tuple(row["uses"].split()),
            can=tuple(row["can"].split()),
            download_bytes=round(float(row["download_gib"] or 0) * GIB) or disk_bytes,
            disk_bytes=disk_bytes,
            outline=outline,
            ability=standing + _SIZE_WEIGHT * _log_size(row) - outline.loss,
        )

    return tuple(map(entry, rows))
