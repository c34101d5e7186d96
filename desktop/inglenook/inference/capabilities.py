"""What a model and its chat template can do, so that a control is offered only where it has an effect."""

from dataclasses import dataclass

from inglenook.base.i18n import tr

EFFORT_LEVELS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


@dataclass(frozen=True)
class Capabilities:
    thinks: bool = False
    switches_thinking: bool = False  # thinking can be turned on and off
    takes_budget: bool = False  # the end of its reasoning can be forced
    effort_levels: tuple[str, ...] = ()  # lowest first
    tools: bool = False  # it has a form of its own for calls; any other model is told of one
    sees: bool = False  # it has a projector for images

    @property
    def names(self) -> list[str]:
        """Its abilities in a word each."""
        abilities = (tr("images"), self.sees), (tr("thinking"), self.thinks), (tr("tools"), self.tools)
        return [name for name, has in abilities if has]

    def nearest_effort(self, wanted: str) -> str:
        """Return the template's level that is closest to `wanted`, the higher one of two."""
        levels = [level for level in self.effort_levels if level in EFFORT_LEVELS[1:]]
        if wanted in self.effort_levels or wanted not in EFFORT_LEVELS or not levels:
            return wanted
        rank = EFFORT_LEVELS.index
        return min(reversed(levels), key=lambda level: abs(rank(level) - rank(wanted)))
