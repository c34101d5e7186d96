import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from inglenook.base.tasks import Task
from inglenook.engine.llama import kernels, native
from inglenook.engine.llama.location import PORTABLE
from inglenook.engine.llama.native import Backends
from inglenook.engine.probe.graphs import repacked_types
from inglenook.engine.probe.probe import probing
from support.logits import bare_model, own_kernels
from support.platforms import linux_only, posix_only
from support.real import SMALL, real_model
from support.shapes import TINY, header_of, write_model, write_tiny

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "packaging"))
from engine_source import engine_source  # noqa: E402

TOKENS = [264 + at * at % 53 for at in range(600)]

pytestmark = pytest.mark.skipif(not kernels.instructions(), reason="our kernels are off, or not for this processor")


@posix_only
def test_random_operations_agree_with_a_float64_reference(tmp_path):
    program, engine = tmp_path / "property_test", native.library_folder()
    includes = f"-I{engine_source() / 'ggml' / 'include'}", f"-I{ROOT / 'bridge' / 'kernels'}"
    libraries = f"-L{engine}", f"-Wl,-rpath,{engine}", "-lggml", "-lggml-base"
    source = Path(__file__).with_name("kernels_property_test.cpp")
    subprocess.run(["c++", "-std=c++17", "-O1", *includes, source, *libraries, "-o", program], check=True)

    # Some cases have more threads than the computer has cores.
    patient = os.environ | {"OMP_WAIT_POLICY": "passive"}
    ran = subprocess.run([program, "0", "200", *filter(None, [PORTABLE])], capture_output=True, text=True, env=patient)

    assert ran.stdout == f"{kernels.instructions()}: 0 of 200 cases failed\n", ran.stderr


@pytest.mark.parametrize("kind", ["plain", "window"])
def test_a_model_gives_ggmls_logits_but_for_rounding(tmp_path, kind):
    with bare_model(write_tiny(tmp_path / "tiny.gguf", kind), 1024) as model:

        def deep_logits():
            model.logits(TOKENS[:500], outputs=0)
            return np.concatenate([model.logits(TOKENS[500:510], 500), model.logits(TOKENS[510:511], 510)])

        ours = deep_logits()
        with own_kernels(False):
            ggmls = deep_logits()

    assert 0 < np.abs(ours - ggmls).max() < 0.03


@pytest.mark.skipif(not kernels.replace_repacking(), reason="ggml's kernels multiply the weights")
@pytest.mark.parametrize("kv_type", ["f16", "q8_0"])
def test_logits_are_the_same_to_the_bit_whether_tokens_were_read_drafted_or_written(kv_type):
    with bare_model(real_model(f"{SMALL}:Q8_0"), 512, kv_type=kv_type) as model:
        read = model.logits(TOKENS[:264], outputs=12)
        model.logits(TOKENS[200:252], 200, outputs=0)
        drafted = [model.logits(TOKENS[start:end], start) for start, end in ((252, 255), (255, 262), (262, 264))]
        written = [model.logits([TOKENS[at]], at) for at in range(252, 264)]

    assert np.array_equal(read, np.concatenate(drafted))
    assert np.array_equal(read, np.concatenate(written))


def test_the_switch_may_move_while_threads_compute(tmp_path):
    done = threading.Event()

    def flip():
        while not done.wait(0.0001):
            kernels.enable(not native.own_kernels_enabled())

    with own_kernels(True), bare_model(write_tiny(tmp_path / "tiny.gguf"), 512, threads=2) as model:
        model.logits(TOKENS[:300], outputs=0)
        expected = model.logits(TOKENS[300:304], 300)
        flipping = threading.Thread(target=flip)
        flipping.start()
        try:
            found = [model.logits(TOKENS[300:304], 300) for _ in range(30)]
        finally:
            done.set()
            flipping.join()

    assert np.abs(np.array(found) - expected).max() < 0.03


@pytest.mark.skipif(not kernels.replace_repacking(), reason="ggml repacks the weights either way")
def test_weights_are_repacked_only_for_ggmls_kernels_and_the_planner_is_told(tmp_path):
    path = write_model(tmp_path / "model.gguf", header_of(TINY["plain"], "q4_0"))
    for enabled in (True, False):
        with own_kernels(enabled), bare_model(path, 256) as model:
            assert ("CPU_REPACK model buffer" in model.load_log) == ("q4_0" in repacked_types()) == (not enabled)


def test_the_probe_follows_the_switch_and_keeps_its_answers_apart(tmp_path):
    ours = native.build_id()
    with own_kernels(False), probing(tmp_path, Backends(), Task()) as probe:
        assert probe._ask(RuntimeError, kernels.instructions) == ""
        assert native.build_id() != ours


def test_the_setting_turns_them_off_from_the_next_start(start_app):
    with own_kernels(True):
        start_app().settings.set(own_kernels=False)
        assert kernels.instructions()
        start_app()
        assert not kernels.instructions()


def test_the_environment_variable_overrules_the_switch():
    code = "from inglenook.engine.llama import kernels; kernels.enable(True); print(repr(kernels.instructions()))"
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"INGLENOOK_KERNELS": "0"})
    assert printed.strip() == b"''"


@linux_only
def test_the_build_refuses_an_engine_that_no_longer_calls_a_hook(tmp_path):
    backend = tmp_path / "ggml" / "src" / "ggml-cpu"
    backend.mkdir(parents=True)
    (tmp_path / "CMakeLists.txt").write_text("add_subdirectory(ggml/src)")
    (backend.parent / "CMakeLists.txt").touch()
    for name in ("ggml-cpu.c", "ggml-cpu.cpp"):
        source = (engine_source() / backend.relative_to(tmp_path) / name).read_text("utf-8")
        (backend / name).write_text(source.replace("ggml_cpu_extra_compute_forward", "ggml_cpu_compute_extra"), "utf-8")

    cmake = shutil.which("cmake", path=Path(sys.executable).parent) or "cmake"
    command = [cmake, "-S", ROOT / "bridge", "-B", tmp_path / "build", f"-DLLAMA_SOURCE={tmp_path}"]
    configured = subprocess.run(command, capture_output=True, text=True)

    assert configured.returncode
    assert "ggml-cpu.c no longer calls ggml_cpu_extra_compute_forward" in " ".join(configured.stderr.split())
