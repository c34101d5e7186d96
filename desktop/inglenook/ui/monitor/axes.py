"""Round numbers for a chart's axis."""

import math

_MOST_STEPS = 4


def round_ticks(highest: float, *, binary: bool = False) -> list[float]:
    """Return ticks from 0 to `highest` or just above it. Memory comes in powers of two, and so do `binary` steps."""
    least = highest / _MOST_STEPS
    if binary:
        step = 2.0 ** math.ceil(math.log2(least))
    else:
        power = 10.0 ** math.floor(math.log10(least))
        factors = (1, 2, 2.5, 5, 10) if power >= 10 else (1, 2, 5, 10)
        step = next(power * factor for factor in factors if power * factor >= least)
    return [number * step for number in range(math.ceil(highest / step) + 1)]
