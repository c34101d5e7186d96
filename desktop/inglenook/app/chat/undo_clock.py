"""When a deletion can no longer be undone."""

import time
from collections.abc import Hashable, Mapping


class UndoClock[T: Hashable]:
    """It times each deletion from when this process first saw it, on the monotonic clock, as the offer of Undo is.

    The time of day that is stored with a deletion only tells it from a later one of the same thing: that clock jumps.
    """

    def __init__(self) -> None:
        self._first_seen: dict[tuple[T, float], float] = {}

    def expired(self, deleted: Mapping[T, float], after_s: float) -> list[T]:
        now = time.monotonic()
        self._first_seen = seen = {deletion: self._first_seen.get(deletion, now) for deletion in deleted.items()}
        return [thing for (thing, _), seen_at in seen.items() if now - seen_at >= after_s]
