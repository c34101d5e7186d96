"""Which loaded models must go to make room for another."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from inglenook.app.estimate.estimator import Estimate
from inglenook.app.runtime.instance import ChatInstance, Instance
from inglenook.hardware.devices import CPU
from inglenook.planner.choose import runs_as_well
from inglenook.planner.plans import LoadConstraints

# Even where more would fit: other programs need memory too, and a fourth model is rarely one that is still wanted.
MAX_CHAT_MODELS = 3


def reserved_by(instances: Iterable[Instance]) -> Counter[str]:
    return sum((instance.reserved_bytes for instance in instances), Counter())


def fewest_evictions(loaded: Sequence[Instance], fits_beside: Callable[[Sequence[Instance]], bool]) -> list[Instance]:
    """Return the shortest start of `loaded` whose going leaves room; all of them if none does."""
    count = next((count for count in range(len(loaded)) if fits_beside(loaded[count:])), len(loaded))
    return list(loaded[:count])


def evictions_for_ram(spare_bytes: int, loaded: Sequence[Instance]) -> list[Instance]:
    """Make room for a model of fixed size, which leaves `spare_bytes` of the RAM budget to the others."""
    return fewest_evictions(loaded, lambda staying: reserved_by(staying)[CPU] <= spare_bytes)


def _is_on_gpu(instance: Instance) -> bool:
    return instance.held_bytes.total() > instance.held_bytes[CPU]


def evictions_for(estimate: Estimate, constraints: LoadConstraints, loaded: Sequence[Instance]) -> list[Instance]:
    """A chat model stays beside the new one only if that runs no worse for it. `loaded` is in order of eviction.

    A model of another kind in RAM is small and is used in turns with a chat model, so it stays as long as the new one
    fits at all. One on a GPU must not cost the chat model its layers there, and comes back in RAM.
    """
    if not loaded:
        return []
    rivals = [one for one in loaded if isinstance(one, ChatInstance) or _is_on_gpu(one)]
    companions = [one for one in loaded if one not in rivals]
    best = estimate.beside(reserved_by(companions)).plan(constraints)

    def fits_beside(staying: Sequence[Instance]) -> bool:
        neighbours = sum(isinstance(one, ChatInstance) for one in staying)
        plan = estimate.beside(reserved_by(staying)).plan(constraints)
        if not any(one in rivals for one in staying):
            return plan.fits
        return neighbours < MAX_CHAT_MODELS and runs_as_well(plan, best)

    return fewest_evictions([*rivals, *companions], fits_beside)
