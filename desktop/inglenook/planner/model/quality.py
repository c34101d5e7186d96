"""How much a quantization loses, as KL divergence from the 16-bit model."""

import functools
import itertools
import math

from inglenook.base.i18n import tr
from inglenook.config.settings import KvType
from inglenook.gguf_format.header import Header
from inglenook.gguf_format.quants import standard_quant
from inglenook.planner.model.weights import has_native_experts
from inglenook_resources import table

# q8_0 is the worse of two published measurements (defilantech/LLMKube, on Qwen3.6). No measurement of q4_0
# was at hand, so the planner never picks it by itself; its figure is that of 4-bit weights.
KV_LOSS: dict[KvType, float] = {"f16": 0.0, "q8_0": 0.0067, "q4_0": 0.07}
# Beside native MXFP4 experts, these store the few other weights in eight bits or more.
_KEEP_THE_REST = ("MXFP4_MOE", "Q8_0", "F16", "BF16")
_GRADES = (
    (0, tr("Lossless")),
    (0.002, tr("Near lossless")),
    (0.012, tr("Excellent")),
    (0.045, tr("Good")),
    (0.12, tr("Fair")),
    (math.inf, tr("Poor")),
)


@functools.cache
def _measured() -> dict[str, tuple[float, float]]:
    rows = table("quant-quality.csv")
    return {row["quant"]: (float(row["bits_per_weight"]), float(row["kl_divergence"])) for row in rows}


def bits_per_weight(label: str) -> float | None:
    name = "F16" if label == "BF16" else standard_quant(label)
    return _measured()[name][0] if name in _measured() else None


def weights_loss(label: str, bits: float) -> float:
    """Go by the name where it was measured; otherwise, as for UD- mixes, by the file's bits per weight."""
    measured = _measured()
    if label in measured:
        return measured[label][1]
    best: list[tuple[float, float]] = []  # the least loss that each size was seen to allow
    for size, loss in sorted(measured.values()):
        if not best or loss < best[-1][1]:
            best.append((size, loss))
    (low, worse), (high, better) = next((pair for pair in itertools.pairwise(best) if bits <= pair[1][0]), best[-2:])
    return math.exp(math.log(worse) + math.log(better / worse) * min(1, max(0, (bits - low) / (high - low))))


def file_loss(header: Header, label: str, file_bytes: int) -> float:
    """Judge a file of the model in `header`, which may be the header of another quantization."""
    if has_native_experts(header) and standard_quant(label) in _KEEP_THE_REST:
        return 0
    return weights_loss(label, 8 * file_bytes / max(1, header.parameters))


def grade(loss: float) -> str:
    return next(name for limit, name in _GRADES if loss <= limit)
