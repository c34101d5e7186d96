"""What the benchmarks share. They borrow the tests' made-up models, loopback hub and RPC worker."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the program sets it

from inglenook.app.core import Inglenook  # noqa: E402
from inglenook.app.options import LoadOptions  # noqa: E402
from inglenook.paths import Paths  # noqa: E402
from inglenook.topics import Topic  # noqa: E402
from support.real import real_model  # noqa: E402

PEERS = Path(os.environ.get("INGLENOOK_BUILD", ROOT / "build")) / "peers" / "bin"


def smol(size: str = "360M", quant: str = "Q8_0") -> Path:
    path: Path = real_model(f"HuggingFaceTB/SmolLM2-{size}-Instruct:{quant}")
    return path


def peer(name: str) -> Path:
    if not (PEERS / name).exists():
        sys.exit(f"{name} is not built. Run: python packaging/build_peers.py")
    return PEERS / name


def llama_bench(model: Path, *options: str) -> list[float]:
    """Return tokens a second for each of its tests."""
    command = [peer("llama-bench"), "-m", model, "-r", "1", "-o", "json", *options]
    return [test["avg_ts"] for test in json.loads(subprocess.run(command, capture_output=True, check=True).stdout)]


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def open_app(home: Path, **options: Any) -> Inglenook:
    return Inglenook(Paths.under(home), LoadOptions(**options), Topic())


def spread(values: Sequence[float], digits: int = 2) -> str:
    """Write the median, then the least and the most."""
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f}–{max(values):.{digits}f})"


def ratios(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
    return [a / b for a, b in zip(ours, theirs, strict=True)]


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
