"""The estimate and the engine on a real GPU, on a Linux machine that may have no network and no compiler.

    python benchmarks/gpu.py pack gpu-bundle.tar.xz --python 3.12         # here; the version is the GPU machine's
    tar xf gpu-bundle.tar.xz && python3 gpu-bundle/benchmarks/gpu.py run  # there

The bundle has the Vulkan engine, for x86-64 processors with AVX2, and the first layers of SmolLM2-135M. The GPU machine
needs Python and the card's Vulkan driver. In a checkout whose engine sees a GPU, the trials work without a bundle.
"""

import argparse
import ctypes.util
import importlib.metadata
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MOST_BYTES = 54 << 20  # with a checkout beside it, that is under 64 MiB
_PROJECT = "benchmarks", "desktop", "packaging", "resources", "tests/support", "docs", "README.md", "LICENSE"
_TRIALS = {
    "measure": "predicted memory and speed beside the card's own",
    "crowded": "the whole program, beside another that takes the card's memory",
    "embeddings": "an embedding model on the card, beside the CPU",
}
_PACKAGES = "filelock gguf httpx2 keyring llguidance markdown-it-py msgspec nvidia-ml-py platformdirs psutil rich typer"
_SYSTEM_LIBRARIES = "vulkan", "gomp"  # a bare machine may lack these
_LAYERS = 6
_MEASURING_S = 360


def _is_wanted(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    path = Path(member.name)
    return None if path.name in ("__pycache__", "images") or (path.name == "tests" and "site" in path.parts) else member


def _write_first_layers(target: Path) -> None:
    """The whole model would not fit. What is left has a real tokenizer and real weights, but talks nonsense."""
    import gguf

    from support.real import SMALL, real_model

    reader = gguf.GGUFReader(real_model(f"{SMALL}:Q4_0"))
    writer = gguf.GGUFWriter(target, "llama")
    for name, field in reader.fields.items():
        if not name.startswith(("GGUF.", "general.architecture")):
            value = _LAYERS if name == "llama.block_count" else field.contents()
            writer.add_key_value(name, value, field.types[0], field.types[-1] if len(field.types) > 1 else None)
    for tensor in reader.tensors:
        if tensor.name == "token_embd.weight":
            values = gguf.dequantize(tensor.data, tensor.tensor_type)
            kind = gguf.GGMLQuantizationType.Q4_0
            writer.add_tensor(tensor.name, gguf.quantize(values, kind), raw_dtype=kind)
        elif not tensor.name.startswith("blk.") or int(tensor.name.split(".")[1]) < _LAYERS:
            writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _install_packages(site: Path, python: str) -> None:
    uv = shutil.which("uv", path=os.pathsep.join((os.environ["PATH"], str(ROOT / ".tools" / "bin"))))
    wanted = (f"{name}=={importlib.metadata.version(name)}" for name in _PACKAGES.split())
    target = f"--python-version={python}", "--python-platform=x86_64-manylinux_2_34", f"--target={site}"
    subprocess.run([uv or sys.exit("Packing needs uv."), "pip", "install", "--quiet", *target, *wanted], check=True)
    bindings = Path(importlib.util.find_spec("inglenook_engine").origin).parent
    shutil.copytree(bindings, site / bindings.name, ignore=shutil.ignore_patterns("lib"))


def pack(target: Path, python: str) -> None:
    sys.path[:0] = str(ROOT / "packaging"), str(ROOT / "tests")
    from build_engine import build_for_gpu_checks, default_vulkan_prefix

    engine = build_for_gpu_checks(default_vulkan_prefix())
    with tempfile.TemporaryDirectory() as folder, tarfile.open(target, "w:xz", preset=6, dereference=True) as bundle:

        def add(path: Path, name: str) -> None:
            bundle.add(path, f"gpu-bundle/{name}", filter=_is_wanted)

        _install_packages(Path(folder, "site"), python)
        _write_first_layers(Path(folder, "model.gguf"))
        for path in (*Path(folder).iterdir(), *(ROOT / name for name in _PROJECT)):
            add(path, path.relative_to(ROOT if path.is_relative_to(ROOT) else folder).as_posix())
        add(engine, "engine")
        for name in map(ctypes.util.find_library, _SYSTEM_LIBRARIES):
            add(
                Path(subprocess.check_output(["cc", f"-print-file-name={name}"], text=True).strip()),
                f"spare/{name}/{name}",
            )
    size_bytes = target.stat().st_size
    print(f"{target}: {size_bytes / (1 << 20):.1f} MiB")
    if size_bytes > MOST_BYTES:
        sys.exit(f"The bundle has outgrown {MOST_BYTES >> 20} MiB. Prune it.")


def _environment() -> dict[str, str]:
    folders = ROOT / "desktop", ROOT / "resources", ROOT / "tests", ROOT / "site"
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, folders)), "OPENBLAS_NUM_THREADS": "1"}
    if (ROOT / "engine").is_dir():
        lacking = (name for name in _SYSTEM_LIBRARIES if not ctypes.util.find_library(name))
        spares = [str(folder) for name in lacking for folder in ROOT.glob(f"spare/lib{name}*")]
        environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, (os.environ.get("LD_LIBRARY_PATH"), *spares)))
        environment["INGLENOOK_ENGINE"] = str(ROOT / "engine")
    return environment


def run_trial(name: str, arguments: list[str]) -> int:
    command = [sys.executable, ROOT / "benchmarks" / f"gpu_{name}.py", *arguments]
    return subprocess.run(command, env=_environment()).returncode


def run(model: Path, seconds: int) -> int:
    """The users' own test, and then weightless models of the sizes that they run."""
    with tempfile.TemporaryDirectory() as home:
        environment = _environment() | {"INGLENOOK_HOME": home}
        doctor = [sys.executable, "-m", "inglenook", "doctor"]
        found = json.loads(subprocess.check_output([*doctor, "--json"], env=environment))
        if len(found["devices"]) < 2:
            sys.exit(f"The engine sees no GPU, so nothing was measured. {' '.join(found['problems'])}".strip())
        status = subprocess.run([*doctor, "--test", "--model", model], env=environment).returncode
    return (seconds and run_trial("measure", ["--full-size", f"--seconds={seconds}"])) or status


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    steps = parser.add_subparsers(dest="step", required=True)
    packing = steps.add_parser("pack", help="write the bundle")
    packing.add_argument("target", type=Path)
    packing.add_argument("--python", default="{}.{}".format(*sys.version_info), help="the GPU machine's version")
    running = steps.add_parser("run", help="memory, speed, growth, restore, speculation and a crowded card")
    running.add_argument("--model", type=Path, default=ROOT / "model.gguf")
    running.add_argument("--seconds", type=int, default=_MEASURING_S, help="for full-size models; 0 leaves them out")
    for name, about in _TRIALS.items():
        steps.add_parser(name, add_help=False, help=f"{about}; it has options of its own")
    arguments, rest = parser.parse_known_args()
    if arguments.step in _TRIALS:
        sys.exit(run_trial(arguments.step, rest))
    if rest:
        parser.error(f"unknown arguments: {' '.join(rest)}")
    if arguments.step == "run":
        sys.exit(run(arguments.model.resolve(), arguments.seconds))
    pack(arguments.target, arguments.python)


if __name__ == "__main__":
    main()
