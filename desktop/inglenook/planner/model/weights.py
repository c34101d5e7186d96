"""A model's weights by layer, from its table of tensors. The output counts as the last layer."""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from inglenook.base.units import GIB
from inglenook.gguf_format.header import Header, Tensor
from inglenook.gguf_format.quants import QUANTS, TENSOR_TYPES, standard_quant

EXPERTS = r"\.ffn_(up|down|gate|gate_up)_(ch|)exps"
FEED_FORWARD = r"\.ffn_(up|down|gate)\.weight"
_is_expert = re.compile(EXPERTS).search
# Rows of these are looked up, one for each token. The engine keeps them in RAM.
_is_input = re.compile(r"(per_layer_)?token_embd\.|token_types\.|position_embd\.").match
# In these architectures the engine can read per-layer embeddings from disk, a row at a time. Its own rule is
# that only a table over this size is worth the slower reads.
_LAZY_ARCHITECTURES = ("gemma4", "qwen4exp", "deepseek41")
LAZY_ABOVE_BYTES = 4 * GIB

PrefixSums = tuple[float, ...]  # element n is the sum over the layers before n


def running(values: Iterable[float]) -> PrefixSums:
    return (0, *itertools.accumulate(values))


@dataclass(frozen=True)
class Weights:
    layers: int  # with the output
    input_bytes: int
    dense: PrefixSums
    experts: PrefixSums
    # Bytes read for one token, by tensor type. Of the experts, only the active share.
    dense_read: dict[str, PrefixSums]
    experts_read: dict[str, PrefixSums]
    tied: Tensor | None  # the embedding, where it serves as the output too
    on_disk_bytes: int = 0  # per-layer embeddings that are never loaded
    # A dense model can also keep its feed-forward weights in RAM. Planning then treats them as experts, all active.
    feed_forward_apart: "Weights | None" = None
    has_feed_forward_apart: bool = False

    @cached_property
    def expert_layers(self) -> int:
        """Count the layers up to the last one with experts."""
        return self.experts.index(self.experts[-1])

    @cached_property
    def expert_span(self) -> range:
        """Leave out the dense layers that some mixtures of experts begin with."""
        return range(min(self.experts.count(0) - 1, self.expert_layers), self.expert_layers)

    def scaled(self, factor: float) -> "Weights":
        def scale(sums: PrefixSums) -> PrefixSums:
            return tuple(value * factor for value in sums)

        return replace(
            self,
            input_bytes=round(self.input_bytes * factor),
            dense=scale(self.dense),
            experts=scale(self.experts),
            dense_read={kind: scale(sums) for kind, sums in self.dense_read.items()},
            experts_read={kind: scale(sums) for kind, sums in self.experts_read.items()},
            feed_forward_apart=self.feed_forward_apart and self.feed_forward_apart.scaled(factor),
        )


def _stays_on_disk(header: Header, tensor: Tensor) -> bool:
    is_lazy = header.architecture in _LAZY_ARCHITECTURES and tensor.name == "per_layer_token_embd.weight"
    return is_lazy and tensor.size_bytes > LAZY_ABOVE_BYTES


def has_native_experts(header: Header) -> bool:
    """gpt-oss was trained with its experts in MXFP4, so a file that keeps them so has lost nothing of them."""
    experts = (tensor for tensor in header.tensors if _is_expert(tensor.name) and tensor.name.endswith(".weight"))
    return header.architecture == "gpt-oss" and {tensor.type for tensor in experts} == {"mxfp4"}


def weights_of(header: Header, unused: Collection[str] = ()) -> Weights:
    weights = _weights_of(header, unused, EXPERTS)
    if weights.expert_layers or not (apart := _weights_of(header, unused, FEED_FORWARD)).expert_layers:
        return weights
    return replace(weights, feed_forward_apart=replace(apart, has_feed_forward_apart=True))


def _weights_of(header: Header, unused: Collection[str], experts: str) -> Weights:
    is_expert = re.compile(experts).search
    output = header.number("block_count")
    tensors = [tensor for tensor in header.tensors if tensor.name not in unused and not _stays_on_disk(header, tensor)]
    by_name = {tensor.name: tensor for tensor in tensors}
    tied = None if "output.weight" in by_name else by_name.get("token_embd.weight")
    active = header.number("expert_used_count") / max(1, header.number("expert_count")) or 1
    # By whether they are experts, then by type, then by layer.
    sizes: dict[bool, dict[str, list[float]]] = {
        expert: defaultdict(lambda: [0.0] * (output + 1)) for expert in (False, True)
    }
    input_bytes = 0
    for tensor in tensors:
        if _is_input(tensor.name):
            input_bytes += tensor.size_bytes
        if tensor is tied or not _is_input(tensor.name):
            layer = tensor.layer
            at = output if layer is None else min(layer, output)
            sizes[bool(is_expert(tensor.name))][tensor.type][at] += tensor.size_bytes

    def total(by_type: dict[str, list[float]]) -> PrefixSums:
        return running(sum(row[layer] for row in by_type.values()) for layer in range(output + 1))

    return Weights(
        layers=output + 1,
        input_bytes=input_bytes,
        dense=total(sizes[False]),
        experts=total(sizes[True]),
        dense_read={kind: running(row) for kind, row in sizes[False].items()},
        experts_read={kind: running(size * active for size in row) for kind, row in sizes[True].items()},
        tied=tied,
        on_disk_bytes=sum(tensor.size_bytes for tensor in header.tensors if _stays_on_disk(header, tensor)),
    )


def retyped(header: Header, types: dict[str, str]) -> Header:
    tensors = tuple(Tensor(old.name, old.shape, types.get(old.name, old.type)) for old in header.tensors)
    return replace(header, tensors=tensors, file_bytes=header.overhead_bytes + sum(t.size_bytes for t in tensors))


def sibling_weights(header: Header, unused: Collection[str], label: str, file_bytes: int) -> Weights:
    """Size another quantization of the same model from its name and its file's length alone."""
    name = standard_quant(label)
    main = QUANTS[name].tensor_type if name else "q4_K"
    wide = main if _bits(main) > _bits("q6_K") else "q6_K"  # as llama.cpp keeps the output
    has_output = any(tensor.name == "output.weight" for tensor in header.tensors)
    keeps_experts = has_native_experts(header)
    types = {}
    for tensor in header.tensors:
        if tensor.type != "f32" and len(tensor.shape) > 1 and not (keeps_experts and _is_expert(tensor.name)):
            is_output = tensor.name == ("output.weight" if has_output else "token_embd.weight")
            wanted = wide if is_output else main
            types[tensor.name] = _type_that_divides(wanted, tensor.shape[0])
    guess = retyped(header, types)
    factor = (file_bytes - header.overhead_bytes) / max(1, guess.file_bytes - header.overhead_bytes)
    return weights_of(guess, unused).scaled(max(factor, 0.01))


def _type_that_divides(wanted: str, row_values: int) -> str:
    """The engine falls back on a type with small blocks for a row that its blocks do not divide."""
    if row_values % TENSOR_TYPES[wanted].block_values == 0:
        return wanted
    return "q8_0" if _bits(wanted) > 6 else "q5_0"


def _bits(kind: str) -> float:
    return 8 * TENSOR_TYPES[kind].block_bytes / TENSOR_TYPES[kind].block_values
