"""One full batch within a load, so that a GPU runs out of memory while the load can still step down."""

from inglenook.base.i18n import tr
from inglenook.base.tasks import Stage, Task
from inglenook.base.units import MIB
from inglenook.engine.llama import gpu_faults, native
from inglenook.engine.llama.batch import Batch
from inglenook.engine.llama.gpu_faults import ComputeFailed, OutOfMemory
from inglenook.engine.llama.native import Backends, llama
from inglenook.planner.params import LoadParams

# CUDA takes a scratch pool at its first computation, and aborts the process if it cannot have one.
_SCRATCH_BYTES = 128 * MIB


def local_cards(params: LoadParams, backends: Backends) -> list[int]:
    """Find the GPUs in use, but for RPC workers: a worker that runs out of memory takes the process with it."""
    names = [name for name, _ in params.gpus if not name.startswith("RPC")]
    handles = native.gpu_handles(backends.needed_for(names)) if names else {}
    return [handles[name] for name in names]


def warm_up(batch: Batch, name: str, params: LoadParams, backends: Backends, task: Task) -> None:
    if not (cards := local_cards(params, backends)):
        return
    ran_out = OutOfMemory(
        tr("Memory ran out while loading {name}. Close other programs, or use a smaller file.", name=name)
    )
    devices = map(native.describe_device, cards)
    if any(device.memory.free_bytes < _SCRATCH_BYTES and not device.shares_ram for device in devices):
        raise ran_out
    task.report(Stage.WARMING_UP)
    # Different tokens reach different experts.
    tokens = [10 + (7 * position) % 200 for position in range(min(params.batch, params.context))]
    # Metal reports a failed batch for certain only by refusing the next. One token also takes other kernels.
    for some in (tokens, tokens[:1]):
        batch.clear()
        batch.add(0, 0, some, outputs=1)
        try:
            batch.compute()
        except ComputeFailed as failure:
            raise failure if failure.is_lost else ran_out from None
        llama.llama_memory_clear(llama.llama_get_memory(batch.context), True)
    batch.clear()
    gpu_faults.check()
