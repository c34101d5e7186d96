"""Decode speed as predicted before any reply, against the replies that follow."""

import statistics
from pathlib import Path

from common import open_app, row, scratch, smol
from inglenook.engine.probe import quantize_in_child
from inglenook.planner.plans import Wishes
from inglenook.tasks import Task
from support.asking import ask
from support.shapes import Shape, header_of, write_model

QUANTS = ("Q8_0", "Q4_K_M", "Q4_0")
WIDE = Shape("llama", 12, 1536, 4096, 12, 4, 128, 32000)


def models(folder: Path) -> dict[str, Path]:
    found = {f"SmolLM2-{size} {quant}": smol(size, quant) for size in ("135M", "360M") for quant in QUANTS}
    source = write_model(folder / "wide.gguf", header_of(WIDE, "f16"), seed=1)
    for quant in QUANTS:
        found[f"Random 400M {quant}"] = target = folder / f"wide-{quant}.gguf"
        quantize_in_child(source, target, quant, 2, Task())
    return found


if __name__ == "__main__":
    with scratch() as folder:
        paths = models(folder)
        with open_app(folder / "home") as app:
            found = {name: app.getter.resolve(str(path), Task()) for name, path in paths.items()}
            plans = {name: app.estimator.local(model, Task()).plan(Wishes()) for name, model in found.items()}
            speeds: dict[str, list[float]] = {name: [] for name in found}
            for _ in range(3):
                for name, model in found.items():
                    app.loader.load(model, Task())
                    speeds[name].append(
                        ask(app.engine, "Write a long story about a lighthouse.", max_tokens=128).stats.decode_tps
                    )
    row("Model", "Predicted", "Measured", "Error")
    for name, plan in plans.items():
        predicted, measured = plan.speed.decode_tps, statistics.median(speeds[name])
        row(name, f"{predicted:.0f}", f"{measured:.0f}", f"{predicted / measured - 1:+.0%}")
