"""The whole program on a real GPU that is capped, or whose memory another program takes. Close other programs first.

Each case loads a weightless model in a process of its own and has it answer. The status is 1 if any could not.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from common import ROOT, open_app, row, scratch
from inglenook.app.application import Inglenook
from inglenook.app.estimate import devices
from inglenook.base.errors import UserError
from inglenook.base.tasks import Task
from inglenook.base.units import GIB, MIB
from inglenook.hardware.machine import resident_bytes
from inglenook.planner.plans import Plan
from support.asking import ask, load
from support.cards import FULL_SIZE, another_program, four_bit_header, spread_over_experts
from support.shapes import write_model

SMALL, DENSE, EXPERTS = "Qwen3 1.7B", "Llama 3 8B", "Qwen3 30B-A3B"
# Weights of zero make every token as likely as the next, so one whole word is favoured.
WORDS = {"logit_bias": {300: 50}, "ignore_eos": True, "speculate": False}
Case = Callable[[Path, Path], str]  # given the models' folder and a home


def answer(app: Inglenook, model: Path, tokens: int = 4) -> str:
    began = time.perf_counter()
    instance = load(app, model)
    load_s = time.perf_counter() - began
    stats = ask(instance.runner, "hi", max_tokens=tokens, **WORDS).stats
    params = instance.plan.params
    text = (
        f"{instance.place}, {params.gpu_layers} layers, {params.context:,} {params.kv_type}, loaded in {load_s:.1f} s"
    )
    if tokens > 4:
        text += f", {instance.plan.speed.decode_tps:.0f} / {stats.decode_tps:.0f} tokens a second"
    return " ".join((f"{text}.", *instance.notices))


def plan_of(app: Inglenook, model: Path) -> Plan:
    return app.estimator.local(app.library.find(str(model)), Task()).plan(app.estimator.constraints())


def driver_bytes(app: Inglenook) -> int:
    """Only NVIDIA's driver tells."""
    return sum(card.memory.used_bytes for card in app.computer.nvidia.cards())


def capped(name: str, cap_bytes: int, models: Path, home: Path) -> str:
    with open_app(home, vram_bytes=(cap_bytes,)) as app:
        app.computer.measure(Task())
        card_before, ram_before = driver_bytes(app), resident_bytes()
        text = answer(app, models / f"{name}.gguf", 64)
        ram, card, *_ = app.scheduler.latest.plan.devices
        return (
            f"{text} MiB planned / taken: {card.use.total_bytes // MIB} / {(driver_bytes(app) - card_before) // MIB} "
            f"on the card, {(ram.use.total_bytes + ram.other_bytes) // MIB} / {(resident_bytes() - ram_before) // MIB} "
            "in RAM."
        )


def steady(models: Path, home: Path) -> str:
    devices._READING_LASTS_S = -1  # so that every plan reads the card afresh
    model = models / f"{DENSE}.gguf"
    with another_program() as leave, open_app(home) as app:
        leave(8 * GIB)
        plans = [plan_of(app, model)]
        text = answer(app, model)
        plans.append(plan_of(app, model))
        app.scheduler.unload()
        plans.append(plan_of(app, model))
    budgets = ", ".join(f"{plan.devices[1].budget.budget_bytes // MIB} MiB: {plan.params.context}" for plan in plans)
    return f"{text} Budget and context before, during and after: {budgets}."


def taken_before(free_bytes: int, models: Path, home: Path) -> str:
    with another_program() as leave, open_app(home) as app:
        leave(free_bytes)
        return " ".join((answer(app, models / f"{SMALL}.gguf"), *app.computer.unused_cards()))


def taken_after(spare_bytes: int, models: Path, home: Path) -> str:
    """The memory goes between the plan and the load, but for the plan's buffers and `spare_bytes`."""
    with another_program() as leave, open_app(home, context=8192) as app:
        model = models / f"{SMALL}.gguf"
        leave(8 * GIB)
        planned_bytes = plan_of(app, model).devices[1].use.total_bytes
        start_runner = app.scheduler.chat_loader._start_runner

        def crowded(*arguments: object) -> object:
            del app.scheduler.chat_loader._start_runner
            leave(planned_bytes + spare_bytes)
            return start_runner(*arguments)

        app.scheduler.chat_loader._start_runner = crowded
        return answer(app, model)


def second_model(models: Path, home: Path) -> str:
    """The first model fills the card, and the second has yet to be sized."""
    with another_program() as leave, open_app(home) as app:
        leave(7 * GIB)
        first = answer(app, models / f"{DENSE}.gguf")
        free_mib = sum(card.memory.free_bytes for card in app.computer.nvidia.cards()) // MIB
        return f"{first} {free_mib} MiB free. Then: {answer(app, models / f'{SMALL}.gguf')}"


def cases() -> Iterator[tuple[str, Case]]:
    for name, cap_gib in ((DENSE, 8), (DENSE, 4), (EXPERTS, 8)):
        yield f"{name}, capped at {cap_gib} GiB", partial(capped, name, cap_gib * GIB)
    yield "The same plan again", steady
    yield "A second model", second_model
    for free_mib in (2300, 700, 200):
        yield f"{free_mib} MiB free", partial(taken_before, free_mib * MIB)
    for spare_mib in (-1600, 0, 650, 750, 850):
        yield f"{spare_mib:+} MiB beside the plan", partial(taken_after, spare_mib * MIB)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="parts of the cases' names")
    only = parser.parse_args().only or [""]
    os.environ["PYTHONPATH"] = os.pathsep.join((str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")))
    failures = 0
    with scratch() as folder:
        for name in (SMALL, DENSE, EXPERTS):
            spread_over_experts(write_model(folder / f"{name}.gguf", four_bit_header(FULL_SIZE[name])))
        for number, (name, case) in enumerate(cases()):
            if not any(part in name for part in only):
                continue
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                try:
                    row(name, pool.submit(case, folder, folder / f"home-{number}").result())
                except (BrokenProcessPool, UserError) as error:
                    row(name, f"FAILED: {error}")
                    failures += 1
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
