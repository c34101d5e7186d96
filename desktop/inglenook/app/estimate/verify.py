"""A plan follows a slider by interpolating. Before it is acted on, the engine checks it with a dry load."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from inglenook.app.estimate.computer import Computer
from inglenook.app.estimate.estimator import Estimate
from inglenook.base.tasks import Task
from inglenook.engine.llama.handles import CardFull
from inglenook.planner.choose import is_mapped, with_compute
from inglenook.planner.params import DeviceUse, LoadParams
from inglenook.planner.plans import LoadConstraints, Plan

_ROUNDS = 5


def _tightened(estimate: Estimate, cuts_bytes: dict[str, int]) -> Estimate:
    machine = estimate.machine
    ram, *gpus = (
        replace(budget, cap_bytes=max(0, budget.limit_bytes - cuts_bytes.get(budget.name, 0)))
        for budget in (machine.ram, *machine.gpus)
    )
    return replace(estimate, machine=replace(machine, ram=ram, gpus=tuple(gpus)))


def capped(estimate: Estimate, caps_bytes: Mapping[str, int]) -> Estimate:
    """Allow each of these GPUs no more than this. One that is allowed nothing is left out."""
    gpus = (
        replace(gpu, cap_bytes=min(gpu.limit_bytes, caps_bytes[gpu.name])) if gpu.name in caps_bytes else gpu
        for gpu in estimate.machine.gpus
    )
    return replace(estimate, machine=replace(estimate.machine, gpus=tuple(gpu for gpu in gpus if gpu.limit_bytes)))


def on_machine(plan: Plan, estimate: Estimate) -> Plan:
    """Measure a plan that was made for tightened budgets against the true ones."""
    budgets = (estimate.machine.ram, *estimate.machine.gpus)
    devices = tuple(replace(one, budget=budget) for one, budget in zip(plan.devices, budgets, strict=True))
    return replace(plan, devices=devices, params=replace(plan.params, mapped=is_mapped(devices)))


def stepped_down(estimate: Estimate, plan: Plan, free_bytes: Mapping[str, int]) -> Estimate:
    """Allow three quarters of what failed: on the GPUs if it used any, since they run out without warning.

    `free_bytes` is what each card has left now, which is far less if another program has just taken it.
    """
    failed = [device for device in plan.devices[1:] if device.layers] or plan.devices[:1]
    allowed_bytes = {device.budget.name: device.use.total_bytes * 3 // 4 for device in failed}
    cuts_bytes = {}
    for budget in (estimate.machine.ram, *estimate.machine.gpus):
        if known := [sizes[budget.name] for sizes in (allowed_bytes, free_bytes) if budget.name in sizes]:
            cuts_bytes[budget.name] = max(0, budget.limit_bytes - budget.reserved_bytes - min(known))
    return _tightened(estimate, cuts_bytes)


def _planned(estimate: Estimate, constraints: LoadConstraints, quant: str, *, anyway: bool) -> Plan:
    plan = estimate.plan(constraints, quant)
    return estimate.only(plan.candidate).forced_plan(constraints) if anyway and not plan.fits else plan


def checked_plan(
    estimate: Estimate,
    constraints: LoadConstraints,
    dry_load: Callable[[LoadParams], dict[str, DeviceUse]],
    quant: str = "",
    *,
    anyway: bool = False,
    within: Estimate | None = None,
) -> Plan:
    """If the engine wants more than was interpolated, plan again with that set aside.

    `within` has smaller budgets to plan for, after a load has run out of memory. Paging cannot help such a load.
    """
    tight = within or estimate
    for _ in range(_ROUNDS):
        draft = _planned(tight, constraints, quant, anyway=anyway and not within)
        plan = on_machine(draft, estimate)
        if not (plan.fits or anyway):
            break
        with suppress(CardFull):  # a model that is about to be unloaded may leave no room for the probe
            plan = with_compute(plan, dry_load(plan.params))
        if plan.fits or not draft.fits:
            break
        tight = _tightened(tight, {device.budget.name: 2 * device.missing_bytes for device in plan.devices})
    return plan


def checked_by_header(
    computer: Computer,
    estimate: Estimate,
    constraints: LoadConstraints,
    quant: str,
    task: Task,
    *,
    anyway: bool = False,
) -> Plan:
    """This needs no file. A GPU that is only described cannot be asked, so its plan stays approximate."""
    with computer.probing(task) as probe:
        present = {gpu.name for gpu in computer.askable_gpus(probe)}
        if any(gpu.name not in present for gpu in estimate.machine.gpus):
            return _planned(estimate, constraints, quant, anyway=anyway)
        return checked_plan(estimate, constraints, partial(probe.check_header, estimate.header), quant, anyway=anyway)
