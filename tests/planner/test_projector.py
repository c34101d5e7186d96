from dataclasses import replace

import pytest

from inglenook.base.units import GIB, MIB
from inglenook.planner.projector import OWN_LIMIT, ProjectorNeeds, max_image_tokens, with_projector
from support.planning import machine, plan

NEEDS = ProjectorNeeds("mmproj.gguf", 800 * MIB, 1024, False, 1200 * MIB)


def planned(computer, **constraints):
    """Return the plan without a projector, and the plan with one."""

    def beside(taken):
        ram, *gpus = (
            replace(one, cap_bytes=one.limit_bytes - taken.get(one.name, 0)) for one in (computer.ram, *computer.gpus)
        )
        return plan("dense", replace(computer, ram=ram, gpus=tuple(gpus)), **constraints)

    no_vision = beside({})
    return no_vision, with_projector(no_vision, NEEDS, beside)


def test_a_projector_goes_on_a_gpu_that_has_room():
    no_vision, seeing = planned(machine(32, 48))
    assert (seeing.projector.device, seeing.params) == ("GPU0", no_vision.params)
    assert seeing.devices[1].use.total_bytes - no_vision.devices[1].use.total_bytes == NEEDS.ram_bytes


@pytest.mark.parametrize("vram_gib", [2, 4, 6, 8, 10, 12, 16])
def test_a_projector_never_costs_a_gpu_layer(vram_gib):
    no_vision, seeing = planned(machine(32, vram_gib))
    assert seeing.fits
    assert seeing.params.gpu_layers >= no_vision.params.gpu_layers
    assert seeing.candidate == no_vision.candidate
    assert vram_gib > 4 or seeing.projector.device == "CPU"


def test_a_model_with_no_room_for_its_projector_still_chats():
    computer = machine(32)
    smallest = min(gib / 4 for gib in range(4, 64) if plan("dense", machine(gib / 4), context=4096).fits)
    assert planned(computer)[1].projector
    no_vision, seeing = planned(machine(smallest), context=4096)
    assert no_vision.devices[0].spare_bytes < GIB
    assert seeing == no_vision


def test_detail_limits_an_images_tokens():
    limits = [max_image_tokens(detail, 4096, needs_whole_batch=False) for detail in ("low", "standard", "high")]
    assert limits == [256, 1024, 2048]
    assert max_image_tokens("high", 4096, needs_whole_batch=True) == 512
    assert max_image_tokens("high", OWN_LIMIT, needs_whole_batch=False) == OWN_LIMIT
