"""The estimator against the real engine."""

import os
from dataclasses import replace

import pytest

from inglenook.app.runtime.benchmark import can_tune
from inglenook.app.runtime.loader import DoesNotFit
from inglenook.base.errors import UserError
from inglenook.base.tasks import Task
from inglenook.base.units import GIB, MIB
from inglenook.engine.llama import native, warm_up
from inglenook.engine.llama.batch import Batch
from inglenook.engine.llama.gpu_faults import ComputeFailed
from inglenook.engine.llama.native import Backends
from inglenook.engine.probe.probe import Probe, probing
from inglenook.gguf_format.header import Tensor
from inglenook.hardware.machine import Memory, resident_bytes
from inglenook.planner.choose import Planner
from inglenook.planner.model.weights import retyped, weights_of
from inglenook.planner.params import LoadParams, Tuning
from inglenook.planner.plans import Candidate, DeviceBudget, LoadConstraints, Machine
from inglenook.planner.throughput import throughput_from_bandwidth
from support.accuracy import errors, placements
from support.asking import ask
from support.platforms import linux_only
from support.shapes import ARCHITECTURES, MLA, Shape, header_of, smaller, write_model, write_quants, write_tiny
from support.worker import free_port, rpc_worker

SMALL = Shape("llama", 8, 512, 1536, 8, 2, 64, 8192)


def gemma_4_with_a_table_of(size_bytes):
    layers, width, vocabulary = 2, 64, 262144
    each = size_bytes // (4 * layers * vocabulary)
    more = {"embedding_length_per_layer_input": each, "attention.sliding_window": 32}
    more |= {"attention.key_length_swa": 32, "attention.value_length_swa": 32}
    plain = header_of(Shape("gemma3", layers, width, 128, 2, 1, 32, vocabulary, tied=True, more=more))
    metadata = {key.replace("gemma3", "gemma4"): value for key, value in plain.metadata.items()}
    metadata |= {"general.architecture": "gemma4", "gemma4.attention.sliding_window_pattern": [True, False]}
    shapes = {"per_layer_token_embd": (layers * each, vocabulary), "per_layer_model_proj": (width, layers * each)}
    shapes |= {"per_layer_proj_norm": (each,), "rope_freqs": (16,)}
    for layer in range(layers):
        shapes |= {f"blk.{layer}.inp_gate": (width, each), f"blk.{layer}.proj": (each, width)}
        shapes[f"blk.{layer}.post_norm"] = (width,)
    tensors = (*plain.tensors, *(Tensor(f"{name}.weight", shape, "f32") for name, shape in shapes.items()))
    return replace(plain, metadata=metadata, tensors=tensors)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_predicted_memory_is_what_a_real_load_takes(worker, start_app, tmp_path, name):
    shape = smaller(ARCHITECTURES[name], vocabulary=16384)
    path, app = write_model(tmp_path / "m.gguf", header_of(shape, "q4_0")), start_app(rpc=(worker,))
    for placed, kv_type in zip(placements(shape).values(), ("f16", "q8_0") * 2, strict=False):
        weights, kv, total, while_sliding = errors(app, path, context=3000, kv_type=kv_type, **placed)
        assert max(weights, kv) < 0.01, placed
        assert max(total, while_sliding) < 0.02, placed


def test_a_hybrid_model_keeps_its_small_buffers_wherever_it_is_split(worker, start_app, tmp_path):
    shape = smaller(ARCHITECTURES["hybrid (LFM2)"], vocabulary=16384)
    path, app = write_model(tmp_path / "m.gguf", header_of(shape, "q4_0")), start_app(rpc=(worker,))
    for gpu_layers in (5, 6):  # with 5, the last layer on the CPU is one of attention
        *_, while_sliding = errors(app, path, context=12000, kv_type="f16", gpu_layers=gpu_layers)
        assert while_sliding < 0.02
        assert max(use.compute_bytes for use in app.scheduler.instances[0].info.measured.values()) < 64 * MIB


def test_shards_split_over_two_gpus_are_predicted_too(worker, second_worker, start_app, tmp_path):
    path = write_model(tmp_path / "m.gguf", header_of(SMALL), shard_tensors=30)
    app = start_app(rpc=(worker, second_worker), vram_bytes=(56 * MIB, 200 * MIB))
    weights, kv, *_ = errors(app, path, context=2048, kv_type="f16")
    assert max(weights, kv) < 0.01
    running = app.scheduler.instances[0]
    assert len(running.plan.params.gpus) == 2
    # With two GPUs in a pipeline, the engine's dry load counts 4 MiB more on the second than its real load takes.
    spare = [one.use.total_bytes - running.info.measured[one.budget.name].total_bytes for one in running.plan.devices]
    assert [size / MIB for size in sorted(spare)] == pytest.approx([0, 0, 4], abs=0.1)


LLAMA_8B = Shape("llama", 32, 4096, 14336, 32, 8, 128, 128256)
QWEN_30B = Shape("qwen3moe", 48, 2048, 6144, 32, 4, 128, 151936, experts=(128, 8, 768))
QWEN_235B = Shape("qwen3moe", 94, 4096, 12288, 64, 4, 128, 151936, experts=(128, 8, 1536))
GLM_32B = Shape("glm4", 61, 6144, 23040, 48, 2, 128, 151552, more={"rope.dimension_count": 64})
_LEGACY = {key: value for key, value in MLA.items() if "length" not in key} | {"attention.value_length": 128}
_LEGACY |= {"attention.q_lora_rank": 1536, "leading_dense_block_count": 3}
DEEPSEEK = Shape("deepseek2", 61, 7168, 18432, 128, 128, 192, 129280, experts=(256, 8, 2048), more=_LEGACY)

# MiB of weights and of KV cache, in RAM and then on the GPU. docs/estimator.md credits each log.
PUBLISHED = {
    "llama3-8b-cuda": (LLAMA_8B, "Q4_K_M", LoadConstraints(8192, "f16", 33), [(281.81, 0), (4403.49, 1024)]),
    "llama3-8b-metal": (LLAMA_8B, "Q4_K_M", LoadConstraints(8192, "f16", 33), [(281.81, 0), (4403.50, 1024)]),
    "qwen3-30b-a3b-cpu": (QWEN_30B, "Q5_K_M", LoadConstraints(4096, "f16", 0), [(20713.44, 384), (0, 0)]),
    "qwen3-235b-ngl0-q8kv": (QWEN_235B, "Q6_K", LoadConstraints(16384, "q8_0", 0), [(184068.19, 1598), (0, 0)]),
    "glm4-32b-cuda-fa": (GLM_32B, "IQ4_XS", LoadConstraints(32768, "f16", 62), [(471.75, 0), (16303.48, 1952)]),
    "glm4-32b-cpu-q8kv": (GLM_32B, "IQ4_XS", LoadConstraints(5120, "q8_0", 0), [(16775.23, 162.03), (0, 0)]),
    "deepseek-r1-legacy-no-mla": (DEEPSEEK, "Q8_0", LoadConstraints(2048, "f16", 0), [(680237.93, 9760), (0, 0)]),
}


@pytest.mark.parametrize("log", PUBLISHED)
def test_weights_and_cache_agree_with_a_published_load_log(probe_cache, log):
    shape, quant, constraints, expected = PUBLISHED[log]
    header = header_of(shape, "f16")
    with probing(probe_cache, Backends(), Task()) as probe:
        profile = probe.profile(header, log, LoadParams(0), [])
        header = retyped(header, probe.quantized_types(header, log, quant))
    ram, gpu = (
        DeviceBudget(name, name, Memory(999 * GIB, 999 * GIB), throughput_from_bandwidth(500))
        for name in ("CPU", "GPU0")
    )
    plan = Planner(profile, Machine(ram, (gpu,)), constraints).best([Candidate(log, quant, 0, weights_of(header), 0)])
    found = [size / MIB for device in plan.devices for size in (device.use.weights_bytes, device.use.kv_bytes)]
    assert found == pytest.approx([size for pair in expected for size in pair], rel=0.01)


def test_a_hub_repository_is_sized_from_one_header_and_its_choice_from_its_own(app, hub, tmp_path):
    files = write_quants(tmp_path, replace(SMALL, layers=40), ["F16", "Q8_0", "Q4_K_M", "Q4_0"])
    hub.add("maker/model", files, hashed=False)
    estimate, constraints, quant = app.puller.estimate("maker/model", Task())
    assert len({seen.path for seen in hub.file_requests()}) <= 2
    assert hub.bytes_sent <= 4 * MIB
    assert not estimate.plan(constraints, quant).candidate.approximate
    for plan in estimate.plans(constraints):
        local = app.estimator.local(app.library.find(str(files[plan.candidate.file])), Task()).plan(constraints)
        assert plan.devices[0].use.total_bytes == pytest.approx(local.devices[0].use.total_bytes, rel=0.01)


def test_a_server_that_ignores_range_is_not_read_to_the_end(app, hub, tmp_path):
    hub.add("maker/model", write_quants(tmp_path, smaller(LLAMA_8B), ["Q8_0"]), hashed=False)
    hub.ignore_range = True
    assert app.puller.estimate("maker/model", Task())[2] == "Q8_0"
    assert hub.bytes_sent < 40 * MIB


def test_a_model_that_does_not_fit_is_refused_with_numbers_and_loads_anyway(start_app, smol):
    app = start_app(ram_bytes=100 * MIB)
    with pytest.raises(DoesNotFit, match=r"needs \d+ MiB more RAM"):
        app.scheduler.reload(app.library.find(str(smol)), Task())
    assert app.scheduler.reload(app.library.find(str(smol)), Task(), anyway=True).plan.params.mapped
    assert "Paris" in ask(app.scheduler.instances[0].runner, "What is the capital of France?").text


def test_per_layer_embeddings_that_stay_on_disk_are_not_counted(app, tmp_path):
    path = write_model(tmp_path / "m.gguf", gemma_4_with_a_table_of(5 * GIB))
    before = resident_bytes()
    instance = app.scheduler.load(app.library.find(str(path)), Task())
    predicted = instance.plan.devices[0].use.weights_bytes
    assert predicted < 100 * MIB
    assert instance.info.measured["CPU"].weights_bytes == pytest.approx(predicted, abs=2 * MIB)
    assert resident_bytes() - before < GIB


def test_experts_in_ram_beside_a_gpu_are_loaded_with_large_batches(worker, start_app, tmp_path):
    shape = Shape("qwen3moe", 4, 256, 512, 4, 2, 64, 512, experts=(8, 2, 256))
    app = start_app(rpc=(worker,), cpu_expert_layers=2, context=4096)
    instance = app.scheduler.load(app.library.find(str(write_model(tmp_path / "m.gguf", header_of(shape)))), Task())
    assert instance.plan.params.batch == 2048
    for device in instance.plan.devices:
        assert device.use.total_bytes == pytest.approx(instance.info.measured[device.budget.name].total_bytes, rel=0.02)


def test_tuning_is_skipped_where_its_second_context_would_not_fit(start_app, tiny, monkeypatch):
    app = start_app(context=1024)
    ram = app.scheduler.load(app.library.find(str(tiny)), Task()).plan.devices[0]
    assert can_tune(app.scheduler.latest)
    app = start_app(context=1024, ram_bytes=round((ram.use.total_bytes + ram.other_bytes) / 0.91))
    instance = app.scheduler.load(app.library.find(str(tiny)), Task())
    monkeypatch.setattr(instance.runner, "tune", lambda *_: pytest.fail("a second context was opened"))
    assert app.benchmark.tune(instance, Task()) == Tuning()


def test_the_loaded_models_memory_counts_as_free_for_the_next(app, smol, monkeypatch):
    model = app.library.find(str(smol))
    first = app.scheduler.reload(model, Task()).plan
    monkeypatch.setattr("inglenook.app.estimate.computer.read_ram", lambda: Memory(GIB, 100 * MIB))
    assert app.scheduler.reload(model, Task()).plan.params == first.params


@pytest.fixture
def cramped_worker():
    with rpc_worker(room_bytes=250 * MIB) as (address, _):
        yield address


@linux_only
def test_a_failed_allocation_steps_down_and_says_so(cramped_worker, start_app, smol):
    app = start_app(rpc=(cramped_worker,), context=8192, kv_type="f16")
    running = app.scheduler.reload(app.library.find(str(smol)), Task())
    assert 0 < running.plan.params.gpu_layers < 31
    assert any("stepped down" in notice for notice in running.notices)
    assert "Paris" in ask(running.runner, "What is the capital of France?").text


@pytest.fixture
def warmed_batches(monkeypatch):
    """The sizes of the batches that are computed, with a worker taken for a card of this computer."""
    sizes, compute = [], Batch.compute

    def recorded(batch):
        sizes.append(batch.size)
        if sizes.count(None):
            sizes.remove(None)
            raise ComputeFailed
        compute(batch)

    monkeypatch.setattr(warm_up, "local_cards", lambda params, _: [native.cpu_handle()] if params.gpus else [])
    monkeypatch.setattr(Batch, "compute", recorded)
    return sizes


def test_a_gpu_computes_a_full_batch_within_the_load_and_keeps_none_of_it(worker, warmed_batches, start_app, tiny):
    on_gpu, on_cpu = start_app(rpc=(worker,)), start_app()
    runners = [app.scheduler.load(app.library.find(str(tiny)), Task()).runner for app in (on_gpu, on_cpu)]
    assert warmed_batches == [512, 1]
    assert ask(runners[0], "hi", max_tokens=3).text == ask(runners[1], "hi", max_tokens=3).text


def test_a_warm_up_that_fails_steps_the_load_down(worker, warmed_batches, start_app, tiny):
    warmed_batches.append(None)  # the next computation fails
    app = start_app(rpc=(worker,))
    instance = app.scheduler.load(app.library.find(str(tiny)), Task())
    assert any("stepped down" in notice for notice in instance.notices)
    assert ask(instance.runner, "hi").text


def test_a_worker_that_is_not_there_is_named(start_app, tiny):
    app = start_app(rpc=(f"127.0.0.1:{free_port()}",))
    with pytest.raises(UserError, match="No RPC worker answers at 127"):
        app.scheduler.reload(app.library.find(str(tiny)), Task())


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        ({"general.architecture": "martian", "martian.block_count": 2}, "architecture “martian”"),
        ({"llama.block_count": 9999}, "claims 9,999 layers"),
        ({"llama.block_count": 0}, "claims 0 layers"),
        ({"llama.block_count": 3}, "blk.2"),
        ({"llama.expert_count": 99999}, r"m\.gguf"),
        ({"llama.attention.head_count": "many"}, r"m\.gguf"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause_and_the_loaded_model_lives_on(app, tiny, tmp_path, metadata, cause):
    app.scheduler.reload(app.library.find(str(tiny)), Task())
    with pytest.raises(UserError, match=cause):
        app.scheduler.reload(app.library.find(str(write_tiny(tmp_path / "m.gguf", metadata=metadata))), Task())
    assert ask(app.scheduler.instances[0].runner, "hi").text


def test_a_driver_that_crashes_the_probe_means_the_cpu_and_a_notice(app, tiny, monkeypatch):
    real_devices = Probe.devices

    def devices(probe, backends):
        return probe._ask(lambda cause: cause, os.abort) if backends.local_gpus else real_devices(probe, backends)

    monkeypatch.setattr(Probe, "devices", devices)
    assert app.scheduler.reload(app.library.find(str(tiny)), Task()).place == "CPU"
    assert "Models run on the CPU for now" in app.heard[0]
