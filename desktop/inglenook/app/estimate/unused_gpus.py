"""GPUs that this computer has and the engine cannot use: why, and how to enable them."""

import sys
from collections.abc import Sequence

from inglenook.base.i18n import tr
from inglenook.base.units import GIB, size_text
from inglenook.hardware.adapters import Adapter
from inglenook.hardware.devices import Device
from inglenook.hardware.nvidia import NvidiaCard

_WORTH_NAMING_BYTES = 2 * GIB  # less is an integrated GPU's frame buffer


def _advice(backends: Sequence[str], wanted: str) -> str:
    """`wanted` is the back end that suits the GPU best. Vulkan serves every card of a PC."""
    usable = {wanted} if wanted == "metal" else {wanted, "vulkan"}
    if usable & set(backends):
        return tr("Its driver does not offer it to the engine. Update the graphics driver, then restart Inglenook.")
    if getattr(sys, "frozen", False):
        return tr("This copy of Inglenook has no support for it. Install the newest release for this system.")
    command = f"./run --build-engine {wanted}"
    return tr(
        "This engine was built without support for it. Run {command} once, then restart.",
        command=command,
    )


def _unused(gpu: str, memory_bytes: int, advice: str) -> str:
    return tr("{gpu} ({size}) is not used. {advice}", gpu=gpu, size=size_text(memory_bytes), advice=advice)


def unused_gpus(
    seen: Sequence[Device],
    backends: Sequence[str],
    nvidia: Sequence[NvidiaCard],
    adapters: Sequence[Adapter],
    *,
    apple_silicon: bool,
    cuda_problem: str = "",
) -> list[str]:
    """`seen` are the engine's GPUs, and `backends` those that it was built with."""
    lacks_library = tr(
        "The engine's CUDA back end does not load ({problem}). Put the CUDA toolkit's libraries on the path.",
        problem=cuda_problem,
    )
    local = [gpu for gpu in seen if not gpu.is_remote]
    known = {text for gpu in local for text in (gpu.bus_id, gpu.label)}
    found = [
        _unused(card.name, card.memory.total_bytes, lacks_library if cuda_problem else _advice(backends, "cuda"))
        for card in nvidia
        if not {card.bus_id, card.name} & known
    ]
    found += [
        tr(
            "{gpu} is not used, since other programs have all of its memory. Close them, then load the model again.",
            gpu=gpu.label,
        )
        for gpu in local
        if gpu.is_full
    ]
    if local:  # the system and the engine name other makers' cards differently, so they cannot be matched
        return found
    if apple_silicon:
        return [tr("This Mac's GPU is not used. {advice}", advice=_advice(backends, "metal"))]
    return found + [
        _unused(adapter.name, adapter.own_bytes, _advice(backends, "vulkan"))
        for adapter in adapters
        if adapter.own_bytes >= _WORTH_NAMING_BYTES and adapter.name not in {card.name for card in nvidia}
    ]
