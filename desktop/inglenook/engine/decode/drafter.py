"""What the drafters that compute have in common: a draft model, a model's own MTP layer, and a drafter's file."""

import statistics
from abc import ABC, abstractmethod
from collections import deque
from dataclasses import dataclass

from inglenook.engine.decode.rejection import DraftSampling, DraftToken
from inglenook.engine.kv.slots import Slot


class RecentTime:
    """How long something has taken lately. One timing that another program held up does not count."""

    def __init__(self) -> None:
        self._times: deque[float] = deque(maxlen=5)
        self.seconds = 0.0  # until it is known

    def note(self, seconds: float) -> None:
        self._times.append(seconds)
        self.seconds = statistics.median_low(self._times)


@dataclass(frozen=True)
class Step:
    """The model's last batch, which held one reply's tokens. Rejected draft tokens have been taken back."""

    slot: Slot
    start: int  # the batch's tokens are those of the slot from here on
    outputs: int  # the model gave logits for this many of the last of them


class Drafter(ABC):
    max_tokens = 6  # of one draft

    def __init__(self) -> None:
        self.token_time = RecentTime()  # for each token of a draft
        self.draft_time = RecentTime()  # for a draft of any length
        self.follow_time = RecentTime()  # for a step of an answer

    @abstractmethod
    def follow(self, tokens: list[int], step: Step) -> None:
        """Take what is needed of the model's hidden states. `tokens` is the reply's own list, which only grows."""

    @abstractmethod
    def draft(self, tokens: list[int], count: int, sampling: DraftSampling | None) -> list[DraftToken]:
        """Guess up to `count` tokens. A drafter that is not up to date with `tokens` returns none."""
