"""Plans for the kinds of computer that people own."""

from dataclasses import replace

import pytest

from inglenook.base.units import GIB, MIB
from inglenook.gguf_format.header import Tensor
from inglenook.hardware.machine import Memory
from inglenook.planner import machines, words
from inglenook.planner.choose import Planner
from inglenook.planner.cpu_speed import described_timing, throughput_of_cpu
from inglenook.planner.model.profile import CacheProfile, Curve
from inglenook.planner.model.quality import file_loss, grade
from inglenook.planner.model.weights import sibling_weights
from inglenook.planner.plans import DeviceBudget, LoadConstraints, Machine
from inglenook.planner.throughput import Kernel, throughput_from_bandwidth
from support.planning import EXPERTS, MODELS, line, machine
from support.shapes import header_of


def one_file(model, computer, quant="Q4_K_M", **constraints):
    profile, candidates = MODELS[model]
    chosen = [one for one in candidates if one.quant == quant]
    return Planner(profile, computer, LoadConstraints(**constraints)).best(chosen)


def with_cpu(computer, bandwidth_gbs=64, cores=8):
    throughput = throughput_of_cpu(described_timing(bandwidth_gbs), cores)
    return replace(computer, ram=replace(computer.ram, throughput=throughput))


def ram_bytes(plan):
    return plan.devices[0].use.total_bytes + plan.devices[0].other_bytes


def test_a_large_card_gets_a_long_context_and_keeps_room_for_another_model():
    plan = one_file("dense", machine(32, 23))
    assert (plan.params.gpu_layers, plan.params.kv_type) == (33, "f16")
    assert plan.params.context > 32768
    assert plan.devices[1].spare_bytes > 4 * GIB


@pytest.mark.parametrize("vram_gib", [3, 4.5, 6, 7, 8, 10])
def test_a_longer_context_never_costs_a_layer(vram_gib):
    computer = with_cpu(machine(32, vram_gib))
    params = one_file("dense", computer).params
    modest = one_file("dense", computer, context=min(8192, params.context), kv_type=params.kv_type).params
    assert params.gpu_layers == modest.gpu_layers


def test_in_ram_the_context_starts_modestly_and_can_be_asked_to_grow():
    assert one_file("dense", machine(128)).params.context == 8192
    grown = one_file("dense", machine(128), context=65536, kv_type="f16", gpu_layers=0, cpu_expert_layers=0)
    assert (grown.fits, grown.params.context) == (True, 65536)


@pytest.mark.parametrize(("vram_gib", "margin_mib"), [(4, 512), (8, 1024), (24, 1024)])
def test_a_card_keeps_a_margin_for_the_drivers_scratch_pool(vram_gib, margin_mib):
    assert machine(16, vram_gib).gpus[0].margin_bytes == margin_mib * MIB


def test_a_slow_integrated_gpu_is_passed_over_unless_it_is_asked_for():
    computer = with_cpu(machine(32, 16, bandwidths=(12,), shared=True))
    chosen, asked = one_file("dense", computer), one_file("dense", computer, gpu_layers=99)
    assert (chosen.params.gpu_layers, asked.params.gpu_layers) == (0, 33)
    assert chosen.speed.decode_tps > 3 * asked.speed.decode_tps


def test_a_slow_card_takes_only_what_the_ram_cannot_hold():
    plan = one_file("dense", with_cpu(machine(5, 16, bandwidths=(12,))), context=4096)
    assert plan.fits
    assert 0 < plan.params.gpu_layers < 10


def test_memory_set_aside_for_an_apu_is_not_taken_from_the_ram():
    def plan(own_bytes):
        computer = machine(14, 111, bandwidths=(256,), shared=True)
        return one_file("dense", replace(computer, gpus=(replace(computer.gpus[0], own_bytes=own_bytes),)), "F16")

    assert not plan(0).fits
    fitting = plan(machines.set_aside_bytes(Memory(111 * GIB, 111 * GIB), Memory(14 * GIB, 12 * GIB), 0))
    assert (fitting.fits, fitting.params.gpu_layers) == (True, 33)


def mac(working_set_gib, available_gib=2, compressible_gib=12):
    working_set = Memory(int(working_set_gib * GIB), int(working_set_gib * GIB))
    gpu = DeviceBudget("MTL0", "Apple M4", working_set, throughput_from_bandwidth(120, "Apple M4"), shares_ram=True)
    memory = machines.with_working_set(Memory(16 * GIB, available_gib * GIB, True, compressible_gib * GIB), (gpu,))
    return Machine(DeviceBudget("CPU", "Apple M4", memory, machines.described_cpu(120)), (gpu,))


def test_a_mac_with_a_browser_open_goes_by_metals_working_set_and_maps_its_weights():
    plan = one_file("dense", mac(10.7))
    assert (plan.fits, plan.params.gpu_layers, plan.params.mapped) == (True, 33, True)
    assert plan.params.context == 32768


def test_a_mac_whose_other_programs_cannot_be_compressed_further_has_less_than_the_working_set():
    crowded = mac(10.7, available_gib=2, compressible_gib=3)
    assert crowded.ram.memory.free_bytes == 3.5 * GIB
    assert not one_file("dense", crowded).fits


@pytest.mark.parametrize(("computer", "gpu_layers"), [(machine(4.8), 0), (mac(4.9), 25)])
def test_load_anyway_gives_the_normal_plan_mapped(computer, gpu_layers):
    profile, candidates = MODELS["dense"]
    planner, file = Planner(profile, computer, LoadConstraints()), candidates[3:4]
    assert 0 < planner.best(file).missing_bytes < GIB / 2
    params = planner.forced(file).params
    assert (params.context, params.mapped) == (8192, True)
    assert params.gpu_layers >= gpu_layers


def test_checkpoints_are_given_up_before_a_model_is_refused():
    profile, candidates = MODELS["tied"]
    state = CacheProfile((0,), Curve((0, 1), (200 * MIB, 200 * MIB)), "recurrent")
    hybrid = replace(profile, caches={"f16": (*profile.caches["f16"], state)})

    def plan(budget_bytes):
        computer = machine(budget_bytes / 0.92 / GIB)
        return Planner(hybrid, computer, LoadConstraints(context=4096)).best(candidates[3:4])

    roomy = plan(8 * GIB)
    plans = [plan(ram_bytes(roomy) - less_mib * MIB) for less_mib in (100, 300, 500)]
    assert [one.params.checkpoint_bytes // MIB for one in (roomy, *plans)] == [400, 200, 0, 0]
    assert [one.fits for one in plans] == [True, True, False]


def test_experts_in_ram_are_read_in_large_batches_which_is_faster():
    profile, candidates = MODELS["experts"]
    buffers = {"cpu": {"CPU": line(400 * MIB, 4096)}}
    large = replace(profile, batch=2048, compute=dict.fromkeys(profile.caches, buffers))

    def plan(profile, vram_gib):
        return Planner(profile, with_cpu(machine(32, vram_gib)), LoadConstraints()).best(candidates[3:4])

    both = replace(profile, large_batch=large)
    assert [plan(both, vram_gib).params.batch for vram_gib in (6, 24)] == [2048, 512]
    assert plan(both, 6).speed.prefill_tps > 1.5 * plan(profile, 6).speed.prefill_tps


def test_a_cpu_takes_a_quantized_cache_only_for_lack_of_room_and_where_its_kernels_are_quick_with_it():
    computer = with_cpu(machine(16), cores=2)
    assert one_file("tied", computer).params.kv_type == "f16"

    compact = one_file("tied", computer, kv_type="q8_0")
    tight = with_cpu(machine((ram_bytes(compact) + 50 * MIB) / 0.92 / GIB), cores=2)
    params = one_file("tied", tight).params
    assert (params.context, params.kv_type) == (8192, "q8_0")

    cpu = tight.ram.throughput
    like_ggml = replace(cpu, attention=cpu.attention | {"q8_0": cpu.attention["q8_0"].scaled(4, 8)})
    params = one_file("tied", replace(tight, ram=replace(tight.ram, throughput=like_ggml))).params
    assert (params.context, params.kv_type) == (4096, "f16")


def test_a_type_that_reads_prompts_slowly_loses_to_one_that_is_quick_at_it():
    profile, candidates = MODELS["tied"]

    def chosen(q8_0_slowness):
        computer = with_cpu(machine(16), 100)
        cpu = computer.ram.throughput
        kernels = cpu.kernels | {"q8_0": Kernel.scaled(cpu.kernels["q8_0"], 1, q8_0_slowness)}
        computer = replace(computer, ram=replace(computer.ram, throughput=replace(cpu, kernels=kernels)))
        return Planner(profile, computer, LoadConstraints()).best(candidates[1:]).candidate.quant

    assert chosen(1) == "Q8_0" != chosen(15)


def test_a_crawl_is_never_shown_in_green_or_as_zero():
    plan = one_file("dense", with_cpu(machine(32), bandwidth_gbs=0.1))
    assert plan.fits
    assert (words.fit_tone(plan), words.speed_text(plan.speed)) == ("muted", "under 1")


def test_gpt_oss_in_its_native_mxfp4_is_lossless_and_keeps_its_experts_in_every_file():
    header = header_of(EXPERTS)
    tensors = tuple(Tensor(t.name, t.shape, "mxfp4" if "_exps" in t.name else t.type) for t in header.tensors)
    requantized = replace(header, tensors=tensors)
    metadata = {key.replace("qwen3moe", "gpt-oss"): value for key, value in header.metadata.items()}
    native = replace(requantized, metadata=metadata | {"general.architecture": "gpt-oss"})
    size = sum(tensor.size_bytes for tensor in tensors)
    assert grade(file_loss(native, "MXFP4", size)) == "Lossless"
    assert file_loss(requantized, "MXFP4", size) > 0.02
    assert set(sibling_weights(native, (), "Q4_K_M", size).experts_read) == {"mxfp4"}


def test_a_gpu_known_by_its_bandwidth_has_a_speed_for_each_tensor_type():
    gpu = throughput_from_bandwidth(500)
    assert gpu.kernel_for("q8_0") != gpu.kernel_for("q4_K")


def test_heads_that_share_a_cache_are_nearly_free_until_their_arithmetic_outlasts_the_reading():
    attention = throughput_of_cpu(described_timing(100), 4).attention_for("f16")
    one, two, sixteen, thirty_two = (attention.decode_s_per_byte(128, heads) for heads in (1, 2, 16, 32))
    assert one < two < 1.2 * one
    assert 1.8 * sixteen < thirty_two < 2 * sixteen
