"""A plan from a model's outline, for lists of models whose headers have not been read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from inglenook.base.units import KIB, MIB
from inglenook.config.settings import Preference
from inglenook.gguf_format.quants import QUANTS, standard_quant
from inglenook.hardware.devices import CPU
from inglenook.planner.choose import Planner
from inglenook.planner.model.profile import ON_CPU, CacheProfile, Curve, ModelProfile
from inglenook.planner.model.quality import weights_loss
from inglenook.planner.model.weights import LAZY_ABOVE_BYTES, PrefixSums, Weights, running
from inglenook.planner.params import BATCH_TOKENS, LARGE_BATCH_TOKENS
from inglenook.planner.plans import Candidate, LoadConstraints, Machine, Plan
from inglenook.planner.projector import ProjectorNeeds, with_projector

_PROJECTOR_WORK_BYTES = 128 * MIB  # a guess at the buffers for one image


@dataclass(frozen=True)
class Outline:
    """The few figures of a model that decide most of its memory and speed."""

    size_bytes: int
    parameters: float
    active_parameters: float
    quant: str
    layers: int
    cache_bytes_per_token: int
    state_bytes: int = 0  # sliding windows and recurrent state
    lookup_bytes: int = 0  # embeddings, of which a token reads one row
    heads_per_kv_head: float = 4
    trained_context: int = 32768
    projector_bytes: int = 0  # of the file that it sees with

    @classmethod
    def from_size(cls, size_bytes: int, parameters: float, active_parameters: float, quant: str) -> "Outline":
        """Assume the proportions of Llama 3 8B: 32 layers and 128 KiB of cache a token, growing slowly with size."""
        scale = (active_parameters / 8e9) ** (1 / 4)
        return cls(
            size_bytes, parameters, active_parameters, quant, max(1, round(32 * scale)), round(128 * KIB * scale)
        )

    @property
    def loss(self) -> float:
        """Only a model that was trained in MXFP4 is published under that plain name."""
        return 0 if self.quant == "MXFP4" else weights_loss(self.quant, 8 * self.size_bytes / self.parameters)


def _weights(outline: Outline) -> Weights:
    def spread(size_bytes: float, output_bytes: float) -> PrefixSums:
        return running([(size_bytes - output_bytes) / outline.layers] * outline.layers + [output_bytes])

    body_bytes = outline.size_bytes - outline.lookup_bytes
    read_bytes = outline.size_bytes * min(1, outline.active_parameters / outline.parameters)
    # In a mixture of experts, about half of what a token reads is not an expert, and is kept in more bits.
    # Any other model reads it all.
    has_experts = read_bytes < 0.8 * body_bytes
    dense_bytes = max(read_bytes, 0.9 * outline.active_parameters) / 2 if has_experts else body_bytes
    dense_bytes = min(dense_bytes, body_bytes)
    dense = spread(dense_bytes, dense_bytes / (outline.layers + 1))
    kind = QUANTS[standard_quant(outline.quant) or "Q4_K_M"].tensor_type
    on_disk_bytes = outline.lookup_bytes if outline.lookup_bytes > LAZY_ABOVE_BYTES else 0
    return Weights(
        layers=outline.layers + 1,
        input_bytes=outline.lookup_bytes - on_disk_bytes,
        dense=dense,
        experts=spread(body_bytes - dense_bytes, 0),
        dense_read={"q8_0" if has_experts else kind: dense},
        experts_read={kind: spread(read_bytes / 2, 0)} if has_experts else {},
        tied=None,
        on_disk_bytes=on_disk_bytes,
    )


def _profile(outline: Outline, batch: int) -> ModelProfile:
    layers = tuple(range(outline.layers))
    caches = (
        CacheProfile(layers, Curve((0, 1), (0, outline.cache_bytes_per_token)), "full"),
        CacheProfile(layers, Curve((0, 1), (outline.state_bytes,) * 2), "recurrent"),
    )
    # The attention mask takes two bytes for each cell and each token of a batch.
    buffers_bytes = round(120 * MIB * (outline.active_parameters / 8e9) ** (1 / 4) * batch / BATCH_TOKENS)
    compute = Curve((0, 1), (buffers_bytes, buffers_bytes + 2 * batch))
    return ModelProfile(
        layers=outline.layers + 1,
        trained_context=outline.trained_context,
        vocabulary_size=150_000,
        heads_per_kv_head=outline.heads_per_kv_head,
        sequences=1,
        caches={"f16": caches},
        compute={"f16": {ON_CPU: {CPU: compute}}},
        batch=batch,
    )


def rough_plan(outline: Outline, machine: Machine, preference: Preference) -> Plan:
    profile = replace(_profile(outline, BATCH_TOKENS), large_batch=_profile(outline, LARGE_BATCH_TOKENS))
    candidate = Candidate("", outline.quant, outline.size_bytes, _weights(outline), outline.loss, approximate=True)

    def plan_beside(reserved_bytes: Mapping[str, int]) -> Plan:
        ram, *gpus = (
            replace(budget, reserved_bytes=budget.reserved_bytes + reserved_bytes.get(budget.name, 0))
            for budget in (machine.ram, *machine.gpus)
        )
        smaller = replace(machine, ram=ram, gpus=tuple(gpus))
        return Planner(profile, smaller, LoadConstraints(preference=preference)).best([candidate])

    if not outline.projector_bytes:
        return plan_beside({})
    needs = ProjectorNeeds("", outline.projector_bytes, 0, False, outline.projector_bytes + _PROJECTOR_WORK_BYTES)
    return with_projector(plan_beside({}), needs, plan_beside)
