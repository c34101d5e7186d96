"""The catalogue ranked for one machine, with its quick, balanced and most able model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from inglenook.base.i18n import tr
from inglenook.base.units import GIB
from inglenook.config.settings import Preference
from inglenook.models.titles import matches
from inglenook.planner.plans import PROMPT_TOKENS_PER_TOKEN, Machine, Plan
from inglenook.planner.speed import READING_TPS
from inglenook.planner.suggest.entries import STARTER, Entry, entries
from inglenook.planner.suggest.rough import rough_plan

Role = Literal["quick", "balanced", "most able"]
ROLES: tuple[Role, ...] = ("quick", "balanced", "most able")
_FLAGS = {"quick": tr("Quick"), "balanced": tr("Balanced"), "most able": tr("Most able")}
_LEAST_CONTEXT = 4096  # a model that thinks needs this much for one exchange


@dataclass(frozen=True)
class _Taste:
    comfortable_tps: float  # of a whole turn, prompt included; more is worth nothing
    speed_weight: float  # how much falling short of it weighs against ability
    small_bytes: int  # a download beyond this counts against a model


_TASTES: dict[Preference, _Taste] = {
    "faster": _Taste(45, 1.2, 6 * GIB),
    "balanced": _Taste(15, 0.8, 24 * GIB),
    "better": _Taste(8, 0.4, 200 * GIB),
}
_DOWNLOAD_WEIGHT = 0.7
# A model that takes nearly all free RAM leaves none for a longer chat, or for opening another program.
_TIGHT_RAM_SHARE = 0.7
_TIGHT_RAM_PENALTY = 1.2
_SPLIT_PENALTY = 0.3  # a model whose layers fill the GPU and spill over has no room for a long context
# The most able model is the balanced pick too, unless another comes this close to it in merit.
_CLOSE_SECOND = 0.6


@dataclass(frozen=True)
class Suggestion:
    entry: Entry
    plan: Plan
    role: Role | None = None

    @property
    def is_usable(self) -> bool:
        return self.plan.fits and self.plan.params.context >= _LEAST_CONTEXT

    @property
    def is_good(self) -> bool:
        """It has room for a chat, and still runs at reading speed some way into it."""
        return self.is_usable and self.plan.speed.typical_tps >= READING_TPS


@dataclass(frozen=True)
class Ranking:
    machine: Machine
    suggestions: tuple[Suggestion, ...]  # the best first
    kept_picks: tuple[str, ...] = ()  # by name, if they are those of an earlier ranking
    is_outdated: bool = False  # today's figures would give other picks

    def with_picks_of(self, earlier: "Ranking") -> "Ranking":
        """Return this ranking's figures, with the picks and the order of an earlier one."""
        plans = {one.entry.name: one.plan for one in self.suggestions}
        suggestions = tuple(replace(one, plan=plans[one.entry.name]) for one in earlier.suggestions)
        names = [(one.entry.name, one.role) for one in earlier.picks]
        is_same = names == [(one.entry.name, one.role) for one in self.picks]
        return Ranking(self.machine, suggestions, tuple(name for name, _ in names), is_outdated=not is_same)

    @property
    def picks(self) -> list[Suggestion]:
        """List them from the quick one to the most able. Where one model has two roles, a runner-up is the third."""
        if self.kept_picks:
            return [one for name in self.kept_picks for one in self.suggestions if one.entry.name == name]
        picks = [one for role in ROLES for one in self.suggestions if one.role == role]
        others = [one for one in self.suggestions if _is_worth_picking(one) and not one.role]
        return [*picks, *others][: len(ROLES)]

    def matching(self, text: str) -> list[Suggestion]:
        return [one for one in self.suggestions if matches(text, one.entry.name, one.entry.title, one.entry.maker)]

    def flag(self, one: Suggestion) -> str:
        """Say in a word why a model is picked."""
        if self.is_outdated and not one.is_good:
            return ""
        if one.role == "balanced" and not one.is_good:
            return tr("The fastest that fits")
        if one.role:
            return _FLAGS[one.role]
        return tr("Also good") if any(one is pick for pick in self.picks) else ""

    @property
    def rough(self) -> bool:
        return any(device.throughput.rough for device in (self.machine.ram, *self.machine.gpus))


def _is_worth_picking(one: Suggestion) -> bool:
    return one.is_good and "chat" in one.entry.uses and one.entry.name != STARTER


def _turn_tps(one: Suggestion) -> float:
    speed = one.plan.speed
    return 1 / (1 / speed.typical_tps + PROMPT_TOKENS_PER_TOKEN / speed.prefill_tps)


def _merit(one: Suggestion, taste: _Taste) -> float:
    merit = one.entry.ability + taste.speed_weight * min(0, math.log(_turn_tps(one) / taste.comfortable_tps))
    merit -= _DOWNLOAD_WEIGHT * max(0, math.log(one.entry.download_bytes / taste.small_bytes))
    ram = one.plan.devices[0]
    if ram.use.total_bytes + ram.other_bytes > _TIGHT_RAM_SHARE * ram.budget.budget_bytes:
        merit -= _TIGHT_RAM_PENALTY
    if ram.layers and one.plan.params.gpus:
        merit -= _SPLIT_PENALTY
    return merit


def _picks(chat: Sequence[Suggestion], preference: Preference) -> dict[Role, Suggestion]:
    good = list(filter(_is_worth_picking, chat))
    if not good:
        fitting = [one for one in chat if one.plan.fits]
        return {"balanced": max(fitting, key=lambda one: one.plan.speed.decode_tps)} if fitting else {}

    def merit(one: Suggestion) -> float:
        return _merit(one, _TASTES[preference])

    ablest = max(good, key=lambda one: one.entry.ability)
    balanced = max(good, key=merit)
    if balanced is ablest and preference != "better":
        quicker = (one for one in good if _is_lighter(one, ablest) or _is_twice_as_fast(one, ablest))
        balanced = max(
            (one for one in quicker if merit(one) > merit(ablest) - _CLOSE_SECOND), key=merit, default=ablest
        )
    picks: dict[Role, Suggestion] = {"balanced": balanced}
    if ablest is not balanced:
        picks["most able"] = ablest
    if quick := [one for one in good if _is_lighter(one, balanced) and one is not ablest]:
        # On a slow computer, half as fast again is quick enough: the very fastest models are toys.
        faster = _TASTES["faster"]
        taste = replace(faster, comfortable_tps=min(faster.comfortable_tps, 1.5 * _turn_tps(balanced)))
        picks["quick"] = max(quick, key=lambda one: _merit(one, taste))
    return picks


def _is_lighter(one: Suggestion, than: Suggestion) -> bool:
    """Say whether it is smaller and clearly faster. Where both are fast already, any gain will do."""
    other_tps = than.plan.speed.decode_tps
    least_gain = 1 if other_tps >= _TASTES["faster"].comfortable_tps else 1.15
    is_faster = one.plan.speed.decode_tps > least_gain * other_tps
    return is_faster and one.entry.download_bytes < than.entry.download_bytes


def _is_twice_as_fast(one: Suggestion, as_other: Suggestion) -> bool:
    return one.plan.speed.decode_tps > 2 * as_other.plan.speed.decode_tps


def rank(machine: Machine, preference: Preference, listed: Sequence[Entry] = ()) -> Ranking:
    """Put the picks first, led by the balanced one; then what runs at reading speed, and then the rest."""
    found = [Suggestion(entry, rough_plan(entry.outline, machine, preference)) for entry in listed or entries()]
    picks = _picks([one for one in found if "chat" in one.entry.uses], preference)
    roles = {one.entry.name: role for role, one in picks.items()}

    def order(one: Suggestion) -> tuple[bool, bool, bool, int, float]:
        merit = _merit(one, _TASTES[preference]) if one.is_good else one.plan.speed.decode_tps
        return one.role != "balanced", not one.role, not one.is_good, one.plan.missing_bytes, -merit

    named = (replace(one, role=roles.get(one.entry.name)) for one in found)
    return Ranking(machine, tuple(sorted(named, key=order)))
