"""A drafter's way from the hub or a folder into the estimate and a load."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
import pytest

from inglenook.base.tasks import Task
from inglenook.base.units import MIB
from inglenook.models.drafters import candidates
from inglenook.models.names import Reference
from support.asking import ask, load
from support.drafters import write_drafter, write_pair, write_target
from support.shapes import write_tiny

REPO = "maker/Tiny-GGUF"


@pytest.mark.parametrize(
    ("model", "others", "best"),
    [
        ("gemma-4-12B-it-Q4_K_M", "mtp-gemma-4-12B-it-BF16 mtp-gemma-4-12B-it-Q8_0", "mtp-gemma-4-12B-it-Q8_0"),
        ("gemma-4-12B-it-Q4_K_M", "gemma-4-12B-it-assistant-F16 mmproj-F16", "gemma-4-12B-it-assistant-F16"),
        ("Q8_0/Lamp-27B-Q8_0-00001-of-00002", "MTP/mtp-Lamp-27B-BF16", "mtp-Lamp-27B-BF16"),
        ("Lamp-8B-Q8_0", "eagle3-Lamp-8B-F16 dflash-Lamp-8B-F16", "dflash-Lamp-8B-F16"),
        ("Lamp-8B-Q8_0", "Lamp-4B-DFlash-F16 Lamp-4B-Q8_0", None),
        ("Lamp-27B-MTP-Q8_0", "Lamp-27B-MTP-Q4_K_M", None),
        ("one/Lamp-Q8_0", "two/mtp-Lamp-F16", None),
    ],
)
def test_a_drafter_is_paired_by_its_name(model, others, best):
    files = [PurePosixPath(f"{name}.gguf") for name in (model, *others.split())]
    assert next((file.stem for file in candidates(files[0], files)), None) == best


@pytest.mark.parametrize("kind", ["mtp", "assistant"])
def test_the_drafter_beside_a_model_is_loaded_and_counted(app, tmp_path, kind):
    model, drafter = write_pair(tmp_path, kind)
    instance = load(app, model)
    assert (instance.plan.drafter, instance.notices) == (drafter, ())
    planned, measured = instance.plan.devices[0].use.drafter_bytes, instance.measured["CPU"].drafter_bytes
    # The plan also counts the copies of the model's hidden states, which the engine does not report.
    states_bytes = 4 * instance.plan.params.batch * instance.estimate.speculation.drafter.state_bytes
    assert planned - states_bytes == pytest.approx(measured, rel=0.1)
    assert ask(instance.runner, "Hello", max_tokens=30).stats.drafted_tokens > 0


def test_a_drafter_goes_on_the_gpu_that_has_the_models_last_layer(worker, start_app, tmp_path):
    model, _ = write_pair(tmp_path, "dflash")
    instance = load(start_app(rpc=(worker,), gpu_layers=99), model)
    gpu = instance.plan.devices[1]
    assert (instance.plan.drafter.device, instance.notices) == (gpu.budget.name, ())
    assert gpu.use.drafter_bytes >= instance.measured[gpu.budget.name].drafter_bytes > 0
    assert ask(instance.runner, "Hello", max_tokens=30).stats.drafted_tokens > 0


def _cut_short(folder):
    model, drafter = write_pair(folder, "eagle3")
    Path(drafter.file).write_bytes(Path(drafter.file).read_bytes()[:50_000])
    return model


UNFIT = {
    "is incomplete": _cut_short,
    "was made for another model": lambda folder: write_pair(
        folder, "dflash", metadata={"dflash.target_layers": [0, 9]}
    )[0],
    "names tokens that do not exist": lambda folder: write_pair(folder, "eagle3", weights={"d2t": np.arange(900, 956)})[
        0
    ],
}


@pytest.mark.parametrize("cause", UNFIT)
def test_a_drafter_that_is_unfit_is_left_out_with_its_cause(app, tmp_path, cause):
    estimate = app.estimator.local(app.library.find(str(UNFIT[cause](tmp_path))), Task())
    (notice,) = estimate.notices
    assert notice.startswith("The drafter is not used.")
    assert cause in notice
    assert not estimate.plan(app.estimator.constraints()).drafter


def test_a_model_answers_beside_a_drafter_on_which_the_engine_aborts(app, tmp_path):
    """Only the engine knows that Gemma 3 hands out no hidden states."""
    write_drafter(tmp_path / "eagle3-tiny.gguf", "eagle3")
    instance = load(app, write_tiny(tmp_path / "tiny.gguf", "window"))
    (notice,) = instance.notices
    assert "cannot run eagle3-tiny.gguf beside this model" in notice
    assert ask(instance.runner, "Hello").text


def test_a_drafter_may_be_named_as_the_draft_model(start_app, tmp_path):
    drafter = write_drafter(tmp_path / "elsewhere" / "head.gguf", "eagle3")
    app = start_app(draft=str(drafter))
    estimate = app.estimator.local(app.library.find(str(write_target(tmp_path / "tiny.gguf", "eagle3"))), Task())
    assert (estimate.plan(app.estimator.constraints()).drafter.file, estimate.notices) == (str(drafter), ())


def test_a_drafter_is_given_up_before_context(app, tmp_path):
    estimate = app.estimator.local(app.library.find(str(write_pair(tmp_path, "eagle3")[0])), Task())
    assert estimate.notices == ()
    constraints = replace(app.estimator.constraints(), context=2048)
    ram = estimate.plan(constraints).devices[0]
    assert ram.use.drafter_bytes > 2 * MIB
    tight = estimate.beside({"CPU": ram.spare_bytes + MIB}).plan(constraints)
    assert (tight.fits, tight.drafter, tight.params.context) == (True, None, 2048)


@pytest.fixture
def offered(hub, tmp_path):
    model, drafter = write_pair(tmp_path / "made", "assistant")
    files = {"tiny-F32.gguf": model, "tiny-F16.gguf": model, "MTP/mtp-tiny-F32.gguf": Path(drafter.file)}
    hub.add(REPO, files | {"dflash-tiny-F32.gguf": write_drafter(tmp_path / "made" / "other.gguf", "dflash")})
    return Path(drafter.file)


def test_a_drafter_is_offered_with_its_model_and_never_as_one(offered, app):
    estimate, _ = app.puller.offered(app.puller.contents(Reference(REPO), Task()), Task())
    assert sorted(one.quant for one in estimate.candidates) == ["F16", "F32"]
    assert estimate.speculation.drafter.size_bytes == offered.stat().st_size
    assert estimate.plan(app.estimator.constraints()).drafter.file == "MTP/mtp-tiny-F32.gguf"


def test_a_drafter_is_downloaded_once_and_deleted_with_its_last_model(offered, app):
    first = app.puller.pull(f"{REPO}:F32", Task())
    here = Path(first.drafter)
    assert here.read_bytes() == offered.read_bytes()
    changed = here.stat().st_mtime_ns
    second = app.puller.pull(f"{REPO}:F16", Task())
    assert (second.drafter, here.stat().st_mtime_ns) == (str(here), changed)
    assert sorted(model.name for model in app.library.scan()) == [f"{REPO}:F16", f"{REPO}:F32"]
    app.library.remove(first)
    assert here.exists()
    app.library.remove(second)
    assert not (app.library.folder / "maker").exists()


def test_a_drafter_that_was_left_out_or_damaged_comes_with_the_next_pull(offered, start_app):
    assert not start_app(speculate=False).puller.pull(f"{REPO}:F32", Task()).drafter
    puller = start_app().puller
    here = Path(puller.pull(f"{REPO}:F32", Task()).drafter)
    here.write_bytes(offered.read_bytes()[:50_000])
    puller.pull(f"{REPO}:F32", Task())
    assert here.read_bytes() == offered.read_bytes()
