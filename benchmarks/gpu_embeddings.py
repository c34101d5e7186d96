"""An embedding model or a reranker on a real GPU, beside the CPU: where it goes, its results, speed and memory."""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np

from common import ROOT, open_app, row, scratch
from inglenook.base.tasks import Task
from inglenook.base.units import MIB
from inglenook.gguf_format.header import read_header
from inglenook.models.names import is_reranker
from support.real import real_model

_CHARACTERS = 800  # of a passage


def passages() -> list[str]:
    text = " ".join(file.read_text("utf-8") for file in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))))
    return [text[start : start + _CHARACTERS] for start in range(0, len(text), _CHARACTERS)]


def results(label: str, path: Path, **options: Any) -> np.ndarray:
    """Print a row, and return the vector or the score of each passage."""
    texts, ranks = passages(), is_reranker(read_header(path))
    with scratch() as home, open_app(home, **options) as app:
        model = app.library.find(str(path))

        def compute() -> list[Any]:
            if ranks:
                return app.router.rerank(model, "How much memory does a model need?", texts, Task())
            return app.router.embed(model, texts, Task(), truncate=True)

        def driver_bytes() -> int:
            return sum(card.memory.used_bytes for card in app.computer.nvidia.cards())

        before = driver_bytes()
        compute()
        began = time.perf_counter()
        made = compute()
        tokens_per_s = sum(one.tokens for one in made) / (time.perf_counter() - began)
        instance = app.scheduler.instances[0]
        held = ", ".join(f"{device} {size // MIB}" for device, size in instance.held_bytes.items())
        row(label, instance.place, f"{tokens_per_s:,.0f}", held, (driver_bytes() - before) // MIB)
    return np.array([one.score if ranks else one.vector for one in made])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", type=Path, help="a GGUF file; all-MiniLM-L6-v2 if left out")
    path = parser.parse_args().model or real_model("sentence-transformers/all-MiniLM-L6-v2:Q8_0")
    row("VRAM", "Placed on", "Tokens a second", "Engine, MiB", "NVIDIA's driver, MiB")
    on_cpu = results("Capped at 16 MiB", path, vram_bytes=(16 * MIB,))
    on_gpu = results("All", path)
    if on_cpu.ndim == 1:
        print(f"Scores differ by {np.abs(on_cpu - on_gpu).max():.4f} at most, and span {np.ptp(on_cpu):.4f}.")
    else:
        cosines = (on_cpu * on_gpu).sum(axis=1)
        print(f"Cosines of {len(cosines)} passages: median {np.median(cosines):.5f}, least {cosines.min():.5f}.")


if __name__ == "__main__":
    main()
