"""Where a conversation that is too long is cut."""

import itertools
import math
from collections.abc import Iterator, Sequence


def longest_prompt(context: int, max_tokens: int | None) -> int:
    """A chat's prompt leaves room for its reply: a quarter of the context, or less if the reply is limited."""
    return context - min(max_tokens or context, context // 4)


def cuts(sizes: Sequence[int], starts: Sequence[int], room: int) -> Iterator[int]:
    """Yield how many of the oldest messages to leave out, from the fewest that seem to fit `room` to the most.

    `sizes` are the messages' tokens, and a cut is always one of `starts`. Half of the room goes at a time, and the cut
    depends on the conversation alone, so it stays put for many turns, and the KV cache with it.
    """
    before = [0, *itertools.accumulate(sizes)]
    step = max(1, room // 2)
    least = max(0, math.ceil((before[-1] - room) / step)) * step
    for start in starts[:-1]:
        if before[start] >= least:
            yield start
            least = (before[start] // step + 1) * step
    yield starts[-1] if starts else 0
