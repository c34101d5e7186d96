"""How far a prompt has been read at any moment. The engine tells only after each batch, which can take many seconds."""

from dataclasses import dataclass, replace

from inglenook.base.i18n import Message
from inglenook.base.tasks import Progress

_LONG_S = 5  # a shorter wait gets no time left


def _eased(share: float) -> float:
    """Follow `share` up to 0.8, and then only approach 1, so that an estimate that was too short never ends early."""
    return share if share < 0.8 else 1 - 0.04 / (share - 0.6)


@dataclass(frozen=True)
class PromptPace:
    stage: Message
    began_at: float
    reported_at: float
    seconds_left: float  # as of `reported_at`
    fraction: float = 0  # what was shown then

    def at(self, now: float) -> Progress:
        passed_s = now - self.reported_at
        share = _eased(passed_s / self.seconds_left) if self.seconds_left else 1
        is_long = self.reported_at - self.began_at + self.seconds_left >= _LONG_S
        left_s = max(1, round(self.seconds_left - passed_s)) if is_long else 0
        # In steps, since each change has the window draw, on a core that the engine wants.
        thousandths = min(990, 5 * round(200 * (self.fraction + (1 - self.fraction) * share)))
        return Progress(self.stage, thousandths, 1000, seconds_left=left_s)

    def after(self, report: Progress, now: float) -> "PromptPace":
        """Go on from what is shown, at the speed that the engine has really had."""
        if not report.done:
            return self
        left_s = (report.total - report.done) * (now - self.began_at) / report.done
        return replace(self, reported_at=now, seconds_left=left_s, fraction=self.at(now).fraction or 0)
