"""Rejection sampling of draft tokens (Leviathan et al. 2023, "Fast Inference from Transformers via Speculative
Decoding"). Every token has the model's own distribution, whatever the drafter's is.

At a temperature, the model's sample equals a drafter's likeliest token only as often as the model gives that token.
A sampled draft token is accepted as often as the two distributions overlap, which for a perfect drafter is always.
"""

import math
import random
from dataclasses import dataclass
from typing import TYPE_CHECKING

from inglenook.conversation.options import Sampling

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# A drafter leaves out what is less likely than this share of its likeliest token, to sort only a few.
_LEAST_SHARE = 0.01
_MAX_CANDIDATES = 40


@dataclass(frozen=True)
class DraftToken:
    token: int
    odds: dict[int, float] | None = None  # what it was sampled from, by token; None for a sure token


class DraftSampling:
    """How a drafter samples for one reply: as much like the model as is quick."""

    def __init__(self, sampling: Sampling, seed: int) -> None:
        self.temperature = sampling.temperature or 1.0
        self.seed = seed
        self._sampling = sampling
        self._random = random.Random(f"drafts {seed}")  # apart from the stream that the model's sampler has from it

    def draw(self, logits: "NDArray[np.float32]") -> DraftToken:
        import numpy as np  # slow to import, and a plain chat needs none of it

        best = float(logits.max())
        if not math.isfinite(best):
            return DraftToken(int(logits.argmax()))
        # As in the model's sampler, the cuts come before the temperature.
        tokens = np.flatnonzero(logits >= best + math.log(max(self._sampling.min_p or 0, _LEAST_SHARE)))
        count = min(self._sampling.top_k or _MAX_CANDIDATES, _MAX_CANDIDATES)
        tokens = tokens[np.argsort(-logits[tokens], kind="stable")[:count]]
        shifted = logits[tokens].astype(np.float64) - best
        mass = np.exp(shifted).cumsum()
        kept = 1 + int(np.searchsorted(mass, (self._sampling.top_p or 1) * mass[-1]))
        weights = np.exp(shifted[:kept] / self.temperature)
        odds = dict(zip(tokens[:kept].tolist(), (weights / weights.sum()).tolist(), strict=True))
        return DraftToken(self._random.choices(list(odds), list(odds.values()))[0], odds)

    def verify(self, draft: DraftToken, tokens: "NDArray[np.int32]", odds: "NDArray[np.float32]") -> int | None:
        """Return the draft token or its replacement. The model gives each of `tokens` its entry in `odds`.

        None says that the odds are no distribution, so that a plain sample has to stand.
        """
        import numpy as np

        assert draft.odds
        ours = odds.astype(np.float64)
        if not (math.isclose(sum(draft.odds.values()), 1, abs_tol=1e-3) and math.isclose(ours.sum(), 1, abs_tol=1e-3)):
            return None
        if self._random.random() * draft.odds.get(draft.token, 0) < ours[tokens == draft.token].sum():
            return draft.token
        for at in np.flatnonzero(np.isin(tokens, list(draft.odds))):
            ours[at] = max(0.0, ours[at] - draft.odds[int(tokens[at])])
        residual = ours.cumsum()
        if residual[-1] <= 0:  # the two are equal but for rounding
            return None
        return int(tokens[np.searchsorted(residual, self._random.random() * residual[-1], side="right")])


def next_draft_token(logits: "NDArray[np.float32]", sampling: DraftSampling | None) -> DraftToken:
    """Without `sampling`, the drafter proposes its likeliest token."""
    return sampling.draw(logits) if sampling else DraftToken(int(logits.argmax()))
