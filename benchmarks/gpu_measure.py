"""The measuring step of gpu.py. It uses the planner and the engine alone, so that a bundle needs few packages."""

import argparse
import math
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path

from inglenook.app.estimate.computer import Computer
from inglenook.app.estimate.ledger import MemoryLedger
from inglenook.app.load_options import LoadOptions
from inglenook.base.errors import UserError
from inglenook.base.tasks import Task
from inglenook.base.units import MIB
from inglenook.config.network import Network
from inglenook.config.settings import SettingsFile
from inglenook.engine.llama import load_log, native
from inglenook.engine.llama.batch import Batch
from inglenook.engine.llama.handles import open_context, open_model
from inglenook.engine.llama.native import Backends
from inglenook.engine.llama.warm_up import warm_up
from inglenook.engine.probe.probe import time_gpu_in_child
from inglenook.engine.probe.stub_gguf import stub_gguf
from inglenook.gguf_format.header import Header
from inglenook.hardware.machine import resident_bytes
from inglenook.hardware.nvidia import NvidiaDriver
from inglenook.planner.choose import Planner, with_compute
from inglenook.planner.model.profile import ModelProfile
from inglenook.planner.model.weights import weights_of
from inglenook.planner.params import LARGE_BATCH_TOKENS, LoadParams
from inglenook.planner.plans import Candidate, LoadConstraints, Plan
from inglenook.planner.speed import REPLY_TOKENS, predict
from support.cards import FULL_SIZE, four_bit_header, spread_over_experts
from support.shapes import ARCHITECTURES, Shape

CONTEXT = 8192
LONG_CONTEXT = 32768


@dataclass(frozen=True)
class Measured:
    buffers_bytes: int  # by the engine's count
    driver_bytes: int
    ram_bytes: int  # what the process grew by
    decode_tps: float
    prefill_tps: float


def _driver_count(name: str, backends: Backends) -> Callable[[], int]:
    """Return a function that reads the memory in use on the device, as something other than the engine counts it."""
    handle, nvidia = native.gpu_handles(backends)[name], NvidiaDriver()
    bus_id = native.describe_device(handle).bus_id  # this also makes CUDA's context, which a plan's budget excludes

    def used_bytes() -> int:
        card = next((card for card in nvidia.cards() if card.bus_id == bus_id), None)
        return (card or native.describe_device(handle)).memory.used_bytes

    return used_bytes


def depth_of(params: LoadParams) -> int:
    """A long context is measured nearly full, since a driver's scratch memory may grow with it."""
    return LONG_CONTEXT - 2048 if params.context == LONG_CONTEXT else 0


def load_and_run(path: Path, params: LoadParams, backends: Backends, decoded: int) -> Measured:
    name = params.gpus[-1][0]
    ram_before = resident_bytes()
    used_bytes = _driver_count(name, backends)
    before = used_bytes()
    with (
        native.captured_log() as log,
        open_model(path, "The model", params, backends, log, Task(), dry=False) as model,
        open_context(model, "The model", params, log) as context,
        closing(Batch(context)) as batch,
    ):

        def seconds(position: int, count: int) -> float:
            batch.clear()
            batch.add(0, position, [10 + 7 * at % 500 for at in range(count)], outputs=1)
            began = time.perf_counter()
            batch.compute()
            return time.perf_counter() - began

        warm_up(batch, "The model", params, backends, Task())
        depth = depth_of(params)
        for position in range(0, depth, params.batch):
            seconds(position, params.batch)
        token_s = statistics.median(seconds(depth + position, 1) for position in range(decoded))
        prompt_tokens = params.batch
        prompt_s = min(seconds(depth + decoded + n * prompt_tokens, prompt_tokens) for n in range(2))
        buffers = load_log.buffers(log.text, dict(params.gpus))[name]
        return Measured(
            buffers.total_bytes,
            used_bytes() - before,
            resident_bytes() - ram_before,
            1 / token_s,
            prompt_tokens / prompt_s,
        )


def deeper(shape: Shape, times: int) -> Shape:
    kv_heads = shape.kv_heads * times if isinstance(shape.kv_heads, list) else shape.kv_heads
    return replace(shape, layers=shape.layers * times, kv_heads=kv_heads)


def plans(computer: Computer, header: Header, wanted: Collection[str]) -> Iterator[tuple[str, Plan]]:
    with computer.probing(Task()) as probe:

        def profile_for(batch: int) -> ModelProfile:
            base = LoadParams(0, batch=batch)
            return probe.profile(header, "The model", base, computer.gpus, experts_in_ram=batch == LARGE_BATCH_TOKENS)

        machine, profile = computer.machine(probe), profile_for(LoadParams(0).batch)
        weights = weights_of(header, profile.unused_tensors)
        placements = {
            "whole": LoadConstraints(CONTEXT, "f16", weights.layers, 0),
            "split": LoadConstraints(CONTEXT, "f16", weights.layers // 2 + 1, 0),
            "deep": LoadConstraints(LONG_CONTEXT, "q8_0", weights.layers, 0),
        }
        if weights.expert_layers:
            placements["experts in RAM"] = LoadConstraints(CONTEXT, "f16", weights.layers, weights.expert_layers)
            profile = replace(profile, large_batch=profile_for(LARGE_BATCH_TOKENS))
        for name in (name for name in placements if name in wanted):
            planner = Planner(profile, machine, placements[name])
            plan = planner.best([Candidate("", "Q4_K_M", header.file_bytes, weights, 0)])
            plan = replace(plan, speed=predict(weights, profile, plan.params, plan.devices, depth_of(plan.params)))
            yield name, with_compute(plan, probe.check_header(header, plan.params))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def compare(
    computer: Computer, name: str, header: Header, placements: Collection[str], folder: Path, deadline: float
) -> list[float]:
    """Print a row for each placement. Return how far the driver's count exceeded each prediction, in MiB."""
    excesses = []
    if time.monotonic() > deadline:
        row(name, "left out for lack of time")
        return excesses
    with stub_gguf(header, folder) as path:
        spread_over_experts(path)
        for placement, plan in list(plans(computer, header, placements)):
            if time.monotonic() > deadline:
                row(name, placement, "left out for lack of time")
                continue
            if not plan.fits:
                row(name, placement, "does not fit")
                continue
            arguments = path, plan.params, computer.backends, REPLY_TOKENS // 2
            # A process for each load, so that the driver starts from nothing, and an abort costs only its row.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                try:
                    real = pool.submit(load_and_run, *arguments).result()
                except (BrokenProcessPool, UserError) as error:
                    row(name, placement, f"failed: {error}")
                    continue
            predicted_bytes = plan.devices[1].use.total_bytes
            excesses.append((real.driver_bytes - predicted_bytes) / MIB)
            sizes = (f"{size / MIB:,.0f}" for size in (predicted_bytes, real.buffers_bytes, real.driver_bytes))
            decode = f"{plan.speed.decode_tps:,.0f} / {real.decode_tps:,.0f}"
            ram = f"{plan.devices[0].use.total_bytes / MIB:,.0f} / {real.ram_bytes / MIB:,.0f}"
            row(name, placement, *sizes, ram, decode, f"{plan.speed.prefill_tps:,.0f} / {real.prefill_tps:,.0f}")
    return excesses


def computer_with_a_gpu(folder: Path) -> Computer:
    settings, network = SettingsFile(folder, print), Network(lambda: False)
    computer = Computer(folder / "probe", settings, LoadOptions(), network, MemoryLedger(), lambda: False, print)
    computer.measure(Task())
    if not computer.gpus:
        sys.exit("The engine sees no GPU, so nothing was measured. `inglenook doctor` says why.")
    return computer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deeper", type=int, default=5, help="multiply each small model's layers")
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no load after this long")
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the models' names")
    parser.add_argument("--placements", nargs="+", default=["whole", "split", "experts in RAM"], help="also: deep")
    parser.add_argument("--full-size", action="store_true", help="models of 1 to 17 GiB, in place of small ones")
    arguments = parser.parse_args()
    deadline = time.monotonic() + arguments.seconds
    with tempfile.TemporaryDirectory() as folder:
        computer = computer_with_a_gpu(Path(folder))
        with computer.probing(Task()) as probe:
            gpu = computer.machine(probe).gpus[0]
        print(
            f"{gpu.name}, {gpu.label}; {native.version()}. Pairs are predicted / measured, speeds in tokens a second."
        )
        timing = time_gpu_in_child(gpu.name, computer.backends, 60, Task())
        print(
            f"Timed as a card that the table lacks: {timing.read_bytes_per_s / 1e9:,.0f} GB/s, and "
            f"{timing.multiplications_per_s / 1e12:,.2f} trillion multiplications a second."
        )
        row(
            "Architecture", "Placement", "Predicted, MiB", "Engine, MiB", "Driver, MiB", "RAM, MiB", "Decode", "Prefill"
        )
        times, excesses = arguments.deeper, []
        small = {name: deeper(shape, times) for name, shape in ARCHITECTURES.items()}
        for name, shape in (FULL_SIZE if arguments.full_size else small).items():
            if any(part.lower() in name.lower() for part in arguments.only):
                header = four_bit_header(shape)
                excesses += compare(computer, name, header, arguments.placements, Path(folder), deadline)
        margin = gpu.margin_bytes / MIB
        excess = max(excesses, default=math.nan)
        print(f"The driver counted up to {excess:+,.0f} MiB against a plan. The margin is {margin:,.0f} MiB.")


if __name__ == "__main__":
    main()
