"""For checks on a real GPU: models of the sizes that people run, and another program that takes the card's memory."""

from contextlib import contextmanager
from dataclasses import replace

import gguf
import numpy as np

from inglenook.base.child import Child
from inglenook.base.tasks import Task
from inglenook.engine.probe.graphs import take_all_but
from inglenook.gguf_format.header import read_header
from support.shapes import QWEN35, Shape, header_of

_DELTA_NET = {"ssm.inner_size": 4096, "ssm.state_size": 128, "ssm.time_step_rank": 32, "ssm.group_count": 16}
_DELTA_NET |= {"rope.dimension_count": 64, "rope.dimension_sections": [11, 11, 10, 0]}
FULL_SIZE = {
    "Qwen3 1.7B": Shape("qwen3", 28, 2048, 6144, 16, 8, 128, 151936, tied=True),
    "Llama 3 8B": Shape("llama", 32, 4096, 14336, 32, 8, 128, 128256, trained=131072),
    # Every second layer attends here, and every fourth in the original.
    "Qwen3.5 9B": Shape("qwen35", 32, 4096, 12288, 16, 4, 256, 248320, more=QWEN35.more | _DELTA_NET),
    "Gemma 3 12B": Shape("gemma3", 48, 3840, 15360, 16, 8, 256, 262144, True, more={"attention.sliding_window": 1024}),
    "Qwen3 30B-A3B": Shape("qwen3moe", 48, 2048, 6144, 32, 4, 128, 151936, experts=(128, 8, 768)),
}
_ROUTED_TOKENS = 512


def four_bit_header(shape):
    """The embeddings of a mixture of experts are f16, so that `spread_over_experts` can write them."""
    header = header_of(shape, "q4_K")
    if not shape.experts:
        return header
    tensors = tuple(replace(one, type="f16") if one.name == "token_embd.weight" else one for one in header.tensors)
    return replace(header, tensors=tensors, file_bytes=sum(one.size_bytes for one in tensors))


def spread_over_experts(path):
    """With weights of zero, every token would go to the same few experts, and a prompt would be read far too fast."""
    if not read_header(path).number("expert_count"):
        return
    random = np.random.default_rng(1)
    for tensor in gguf.GGUFReader(path, "r+").tensors:
        if tensor.name.endswith(("token_embd.weight", "ffn_gate_inp.weight", "ffn_norm.weight")):
            rows = tensor.data[:_ROUTED_TOKENS] if tensor.data.ndim > 1 else tensor.data
            rows[:] = random.standard_normal(rows.shape) / 8


@contextmanager
def another_program():
    """Yield a function that has another process take all of the first GPU's memory but so many bytes."""
    with Child(timeout_s=60) as child:
        yield lambda free_bytes: child.call(Task(), take_all_but, "", int(free_bytes))
