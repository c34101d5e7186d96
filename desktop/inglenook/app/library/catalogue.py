"""Finding a model: the bundled catalogue and the hub's search, both judged against this computer."""

import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from inglenook.app.estimate.computer import Computer
from inglenook.base.tasks import Task
from inglenook.config.settings import SettingsFile
from inglenook.models.hub_errors import HubError, Transient
from inglenook.models.library import LocalModel
from inglenook.models.names import Reference, parse_reference
from inglenook.models.repo import Listing
from inglenook.planner.machines import OtherMachine
from inglenook.planner.model.quality import bits_per_weight
from inglenook.planner.plans import Machine, Plan
from inglenook.planner.suggest.entries import Entry, entries
from inglenook.planner.suggest.picks import Ranking, rank
from inglenook.planner.suggest.rough import Outline, rough_plan

if TYPE_CHECKING:
    from inglenook.models.hub import Hub

SORTS = {"downloads": "downloads", "trending": "trendingScore", "likes": "likes", "updated": "lastModified"}
_USUAL_QUANT = "Q4_K_M"


@dataclass(frozen=True)
class Result:
    listing: Listing
    plan: Plan | None  # at about four bits; None if the hub does not give the model's size
    quant: str = ""  # if a pasted address named one


@dataclass(frozen=True)
class Results:
    results: list[Result]
    next_page: str


def _active(name: str, parameters: float) -> float:
    """Read the active parameters of a mixture of experts off its name, as in 30B-A3B."""
    stated = re.search(r"(?i)\dB[-_]A(\d{1,3}(?:\.\d+)?)B", name)
    return min(parameters, float(stated[1]) * 1e9 or parameters) if stated else parameters


class Catalogue:
    def __init__(
        self, computer: Computer, settings: SettingsFile, hub: Callable[[], "Hub"], renewed: Callable[[], str]
    ) -> None:
        """`renewed` gives the catalogue that has come since this version's own, if any."""
        self._renewed = renewed
        self._computer = computer
        self._settings = settings
        self._hub = hub
        self._ranking = threading.Lock()  # guards `_first`, and is held while this computer is ranked
        self._first: dict[object, Ranking] = {}  # by the settings that picks depend on
        computer.measured.subscribe(self._measured)

    def _measured(self, was_asked_for: bool) -> None:
        if was_asked_for:
            with self._ranking:
                self._first.clear()

    def _machine(self, task: Task, other: OtherMachine | None = None) -> Machine:
        with self._computer.probing(task) as probe:
            return self._computer.machine(probe, other)

    def _rough_plan(self, name: str, size_bytes: int, parameters: float, quant: str, machine: Machine) -> Plan:
        outline = Outline.from_size(size_bytes, parameters, _active(name, parameters), quant)
        return rough_plan(outline, machine, self._settings.current.preference)

    def _entries(self) -> tuple[Entry, ...]:
        try:
            return entries(self._renewed())
        except (LookupError, ValueError, TypeError, ArithmeticError):  # it was written for other columns than ours
            return entries()

    def ranking(self, task: Task, other: OtherMachine | None = None) -> Ranking:
        """Rank the catalogue for this computer, or for another. It needs no network, and waits for no timing.

        This computer's first picks stay, whatever a timing or the free memory says later, until the user has it
        measured again, changes a setting, or the catalogue is renewed.
        """
        settings = self._settings.current
        listed = self._entries()
        if other:
            return rank(self._machine(task, other), settings.preference, listed)
        key = (
            listed,
            settings.preference,
            settings.ram_cap_bytes,
            settings.vram_cap_bytes,
            frozenset(settings.unused_gpus),
        )
        with self._ranking:
            fresh = rank(self._machine(task), settings.preference, listed)
            if first := self._first.get(key):
                return fresh.with_picks_of(first)
            if fresh.picks:
                self._first[key] = fresh
            return fresh

    def search(
        self,
        text: str,
        sort: str,
        task: Task,
        page: str = "",
        *,
        only_fitting: bool = False,
        other: OtherMachine | None = None,
    ) -> Results:
        """A repository's name or address gives that repository, unless it is only the start of a name."""
        reference = parse_reference(text)
        is_pasted = reference and str(reference) != text.strip()
        found = None
        try:
            if not is_pasted:
                found = self._hub().search(reference.repo if reference else text.strip(), SORTS[sort], task, page)
        except HubError as error:
            if not reference or isinstance(error, Transient):  # some mirrors serve files but no search
                raise
        listings = found.listings if found else []
        if reference and not listings and not page:
            listings = [self._hub().repo(reference.repo, task).listing]
        machine = self._machine(task, other)
        results = []
        for listing in listings:
            if parse_reference(listing.id) != Reference(listing.id):
                continue
            plan = None
            if 1e6 <= listing.parameters <= 1e14:
                size = round(listing.parameters * (bits_per_weight(_USUAL_QUANT) or 0) / 8)
                plan = self._rough_plan(listing.id, size, listing.parameters, _USUAL_QUANT, machine)
            if not only_fitting or not plan or plan.fits:
                results.append(Result(listing, plan, reference.quant if reference else ""))
        return Results(results, found.next_page if found else "")

    def rough_fits(self, models: list[LocalModel], task: Task) -> dict[str, Plan]:
        """Judge a whole library at once, by path, without a dry load of each file."""
        machine = self._machine(task)
        return {
            model.path: self._rough_plan(model.name, model.size_bytes, model.parameters, model.quant, machine)
            for model in models
            if model.can_chat and model.parameters
        }
