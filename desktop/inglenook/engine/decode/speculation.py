"""Speculative decoding: drafting the next few tokens, so that one step of the model verifies them all.

A sure draft token is accepted only where it equals the model's own sample, and a sampled one by rejection. So greedy
text is that of plain decoding, and sampled text has its distribution.
"""

import bisect
import itertools
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from inglenook.engine.decode.drafter import Drafter, Step
from inglenook.engine.decode.rejection import DraftSampling
from inglenook.planner.params import MAX_DRAFT_TOKENS

# Lengths of a repeated run, and for each a prior of how often the token after it repeats too.
_RUNS = (2, 3, 4, 6, 10, 20)
_PRIOR_ACCEPTANCE = (0.3, 0.45, 0.7, 0.85, 0.93, 0.97)
# After an edit, a rewrite takes up its source again within this many tokens.
_EDIT_TOKENS = 12
_LEAST_GAIN = 1.04
_RETRY_EVERY = 64
_FOLLOWED_BEFORE_RETRY = 8  # steps that a resting drafter reads before it is tried again
_FREE_TO_FOLLOW = 0.01  # of a plain step; a drafter that takes less to follow one never rests
_HOPED_ACCEPTANCE = 0.85  # a drafter reads a prompt only if its drafts would pay at this rate
_HOPED_COST = 0.25  # of one more draft token, unless those tried have cost less, as on a GPU
_FADING = 0.9995  # at each plain step, so that one unlucky timing does not end speculation for good


class AcceptanceRate:
    """How often draft tokens of one kind have been accepted lately."""

    def __init__(self, prior: float) -> None:
        self._right = 4 * prior
        self._tried = 4.0

    def note(self, right: bool) -> None:
        self._right = 0.96 * self._right + right
        self._tried = 0.96 * self._tried + 1

    @property
    def value(self) -> float:
        return self._right / self._tried


class StepCosts:
    """How long a step with so many draft tokens takes on this model and machine, as a multiple of a plain one."""

    def __init__(self, *, compiles_at_first_use: bool = False) -> None:
        """A GPU compiles a pipeline at the first batch of each width, so there that timing is discarded."""
        self.plain_s = 0.0
        self._uncompiled = set(range(MAX_DRAFT_TOKENS + 1) if compiles_at_first_use else ())
        self._seen: dict[int, float] = {}

    def forget_plain_step(self) -> None:
        """The number of threads has changed. The costs of drafts, being multiples, stay a fair first guess."""
        self.plain_s = 0.0

    def of(self, drafted: int) -> float:
        if drafted in self._seen:
            return self._seen[drafted]
        # An untried length is assumed to be cheap, so that it gets tried. On a CPU the first draft token can double a
        # step's time while the tenth adds little, so the cost of a few says nothing against many.
        fewer = max((count for count in self._seen if count < drafted), default=0)
        each = min(_HOPED_COST, (self._seen[fewer] - 1) / fewer) if fewer else _HOPED_COST
        return self._seen.get(fewer, 1) + each * (drafted - fewer)

    def note(self, drafted: int, seconds: float) -> None:
        """A step that another program held up counts as only a little slow."""
        if drafted in self._uncompiled:
            self._uncompiled.remove(drafted)
        elif not drafted:
            old = self.plain_s or seconds
            self.plain_s = old + 0.2 * (min(seconds, 1.3 * old) - old)
            self._seen = {count: max(1, cost * _FADING) for count, cost in self._seen.items()}
        elif self.plain_s:
            cost = min(max(1, seconds / self.plain_s), 2 + drafted)
            old = self._seen.get(drafted, cost)
            self._seen[drafted] = old + 0.3 * (min(cost, 1.3 * old) - old)

    def best(self, rates: Sequence[float], each_cost: float = 0, fixed_cost: float = 0) -> tuple[int, float]:
        """Return the best draft length at these acceptance rates, and its gain.

        Making a draft costs `fixed_cost`, and `each_cost` for each of its tokens.
        """
        count = 0
        gain = _LEAST_GAIN
        tokens = 1.0
        all_right = 1.0
        for drafted, chance in enumerate(rates, 1):
            all_right *= chance
            tokens += all_right
            if (rate := tokens / (self.of(drafted) + fixed_cost + drafted * each_cost)) > gain:
                count = drafted
                gain = rate
        return count, gain


@dataclass(frozen=True)
class _Match:
    """An earlier occurrence of the last few tokens."""

    length: int
    following: list[int]
    source: int  # where those tokens stand


class Speculator:
    """One reply's draft tokens: what followed its last few tokens before, or else what a drafter would write."""

    def __init__(self, costs: StepCosts, drafter: Drafter | None, max_tokens: int = MAX_DRAFT_TOKENS) -> None:
        self._costs = costs
        self._drafter = drafter
        self._max_tokens = max_tokens
        self._text = ""  # a character for each token, so that searching runs at the speed of C
        self._run_acceptance = [AcceptanceRate(prior) for prior in _PRIOR_ACCEPTANCE]
        self._drafter_acceptance = AcceptanceRate(0.7)
        self._match: _Match | None = None
        self._drafted: list[int] = []
        self._copied: tuple[int, int] | None = None  # where a long run was last followed: in its source, and here
        self._since_drafter = 0  # steps since it was last asked
        self._has_proposed = False
        self._since_best = 0  # steps since it last promised the most gain
        self.odds: list[dict[int, float] | None] = []  # what the last draft's tokens were sampled from, if they were

    def _acceptance_after(self, length: int) -> AcceptanceRate:
        return self._run_acceptance[bisect.bisect_right(_RUNS, length) - 1]

    def _find(self, tokens: list[int], limit: int) -> _Match | None:
        self._text += "".join(chr(token % sys.maxunicode) for token in tokens[len(self._text) :])
        length = 0
        source = 0
        end = len(self._text) - 1
        for run in _RUNS:
            if (start := self._text.rfind(self._text[-run:], 0, end)) < 0:
                break
            length = run
            source = start + run
        if length < _RUNS[-2] and self._copied and len(tokens) - self._copied[1] <= _EDIT_TOKENS:
            # A short run that picks up where the copying left off is as good as a long one.
            low = self._copied[0] - 1
            for run, worth in ((2, _RUNS[-2]), (1, _RUNS[-3])):
                if (
                    start := self._text.find(self._text[-run:], low, min(end, low + _EDIT_TOKENS))
                ) >= 0 and worth >= length:
                    length = worth
                    source = start + run
                    break
        text = itertools.takewhile(lambda token: token >= 0, tokens[source : source + limit])  # up to an image
        return _Match(length, list(text), source) if length else None

    def _drafter_gain(self, drafter: Drafter, acceptance: float, limit: int) -> tuple[int, float]:
        """All that the drafter takes counts against it, since a resting one would take nothing."""
        plain_s = self._costs.plain_s
        fixed_s = drafter.draft_time.seconds + drafter.follow_time.seconds
        rates = [acceptance] * min(limit, drafter.max_tokens)
        return self._costs.best(rates, drafter.token_time.seconds / plain_s, fixed_s / plain_s)

    def _is_worth_following(self, drafter: Drafter) -> bool:
        plain_s = self._costs.plain_s
        if not plain_s or drafter.follow_time.seconds < _FREE_TO_FOLLOW * plain_s:
            return True
        if not self._has_proposed:  # the prompt is being read
            return self._drafter_gain(drafter, _HOPED_ACCEPTANCE, self._max_tokens)[0] > 0
        is_near_retry = abs(_RETRY_EVERY - self._since_drafter) < _FOLLOWED_BEFORE_RETRY
        return self._since_best <= _RETRY_EVERY or is_near_retry

    def follow(self, tokens: list[int], step: Step) -> None:
        """Let the drafter read the model's last step, unless it rests because its drafts have not paid."""
        if self._drafter and self._is_worth_following(self._drafter):
            self._drafter.follow(tokens, step)

    def _from_drafter(self, drafter: Drafter, tokens: list[int], count: int, sampling: DraftSampling | None) -> None:
        is_timed = drafter.token_time.seconds or drafter.draft_time.seconds
        drafted = drafter.draft(tokens, count if is_timed else min(count, 2), sampling)
        self._drafted = [one.token for one in drafted]
        self.odds = [one.odds for one in drafted]

    def propose(self, tokens: list[int], limit: int, sampling: DraftSampling | None = None) -> list[int]:
        """With `sampling`, a drafter may sample its tokens, which then have `odds`."""
        limit = min(limit, self._max_tokens)
        costs = self._costs
        self._match = self._find(tokens, limit)
        self._drafted = []
        self.odds = []
        self._has_proposed = True
        if not costs.plain_s:
            return []
        match = self._match or _Match(0, [], 0)
        count, gain = costs.best([self._acceptance_after(match.length + n).value for n in range(len(match.following))])
        if self._drafter and limit:
            own, own_gain = self._drafter_gain(self._drafter, self._drafter_acceptance.value, limit)
            self._since_drafter += 1
            self._since_best = 0 if own_gain > gain else self._since_best + 1
            if own_gain > gain or (not count and self._since_drafter > _RETRY_EVERY):
                self._since_drafter = 0
                self._from_drafter(self._drafter, tokens, max(own, 1), sampling)
        return self._drafted or match.following[:count]

    def note(self, drafted: int, sampled: list[int], seconds: float) -> None:
        """Learn from a step. A match that was not drafted is compared with the sampled tokens too, at no cost."""
        self._costs.note(drafted, seconds)
        if self._match:
            for offset, (proposed, token) in enumerate(zip(self._match.following, sampled, strict=False)):
                self._acceptance_after(self._match.length + offset).note(proposed == token)
                if proposed != token:
                    break
                if self._match.length + offset >= _RUNS[-3]:
                    self._copied = self._match.source + offset + 1, len(self._text) + offset + 1
        for proposed, token in zip(self._drafted, sampled, strict=False):
            self._drafter_acceptance.note(proposed == token)
