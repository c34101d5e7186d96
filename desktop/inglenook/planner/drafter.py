"""The memory of a drafter that comes as a file. It goes where the model's last layer is, whose states it reads."""

from collections import Counter
from dataclasses import dataclass, replace

from inglenook.gguf_format.drafters import DrafterKind
from inglenook.hardware.devices import CPU
from inglenook.planner.choose import with_uses
from inglenook.planner.params import DRAFTER_BATCH, DRAFTER_WINDOW, DeviceUse, DrafterParams, LoadParams
from inglenook.planner.plans import Plan


@dataclass(frozen=True)
class DrafterNeeds:
    """What a dry load beside its model showed that a drafter takes."""

    file: str
    kind: DrafterKind
    size_bytes: int
    weights_bytes: int
    embeddings_bytes: int  # the part of the weights that stays in RAM
    is_tied: bool  # its embeddings are its output too, so a GPU gets a copy
    work_bytes: int  # its cache and compute buffers, beside a context of `DRAFTER_WINDOW`
    logits_bytes: int  # in RAM
    state_bytes: int  # the model's hidden states that it reads, for one token

    def bytes_on(self, device: str, model: LoadParams) -> Counter[str]:
        # The model keeps a batch's states in its graph and hands out a copy. The driver may gather two more in RAM.
        states_bytes = 2 * model.batch * self.state_bytes
        sizes = Counter({CPU: self.embeddings_bytes + self.logits_bytes + states_bytes})
        is_copied = self.is_tied and device != CPU
        sizes[device] += self.weights_bytes - (0 if is_copied else self.embeddings_bytes)
        sizes[device] += self.work_bytes + states_bytes
        if self.kind == "assistant":  # its mask, of 16-bit numbers, spans the model's whole cache
            sizes[device] += 2 * DRAFTER_BATCH * max(0, model.context - DRAFTER_WINDOW)
        return sizes


def with_drafter(plan: Plan, needs: DrafterNeeds, last_layer: int) -> Plan:
    """Return the plan with the drafter, whether or not that fits."""
    device = next((one.budget.name for one in plan.devices if last_layer in one.layers), CPU)
    sizes = needs.bytes_on(device, plan.params)
    uses = [one.use + DeviceUse(drafter_bytes=sizes[one.budget.name]) for one in plan.devices]
    return replace(with_uses(plan, uses), drafter=DrafterParams(needs.file, needs.kind, device))
