"""Models with real shapes, made up on the spot: weightless, or tiny with random weights."""

import os
from dataclasses import dataclass, field, replace

import gguf
import numpy as np

from inglenook.engine.probe.stub_gguf import allow_holes
from inglenook.engine.prompt.template import CHATML
from inglenook.gguf_format.header import Header, Tensor
from inglenook.gguf_format.quants import QUANTS, TENSOR_TYPES


@dataclass(frozen=True)
class Shape:
    architecture: str
    layers: int
    width: int
    hidden: int
    heads: int
    kv_heads: int | list
    head_size: int
    vocabulary: int
    tied: bool = False
    trained: int = 32768
    experts: tuple = ()  # how many, how many are used, and their width
    more: dict = field(default_factory=dict)


MLA = {
    "leading_dense_block_count": 1,
    "attention.q_lora_rank": 768,
    "attention.kv_lora_rank": 512,
    "attention.key_length": 576,
    "attention.value_length": 512,
    "attention.key_length_mla": 192,
    "attention.value_length_mla": 128,
    "rope.dimension_count": 64,
    "expert_shared_count": 1,
}
SSM = {"ssm.conv_kernel": 4, "ssm.inner_size": 2048, "ssm.state_size": 16, "ssm.time_step_rank": 64}

# Real widths, with fewer layers and experts than the originals so that loading them is quick.
ARCHITECTURES = {
    "dense (Llama 2)": Shape("llama", 6, 2048, 5632, 16, 16, 128, 32000),
    "grouped-query, tied (Qwen3)": Shape("qwen3", 12, 1024, 3072, 16, 8, 128, 151936, tied=True),
    "sliding window (Gemma 3)": Shape(
        "gemma3", 12, 1152, 6912, 4, 1, 256, 262144, tied=True, more={"attention.sliding_window": 512}
    ),
    "MLA (DeepSeek)": Shape("deepseek2", 6, 2048, 5632, 16, 1, 192, 102400, experts=(16, 4, 1024), more=MLA),
    "hybrid (LFM2)": Shape(
        "lfm2", 10, 1024, 4608, 16, [0, 0, 8, 0, 0, 8, 0, 0, 8, 0], 64, 65536, True, more={"shortconv.l_cache": 3}
    ),
    "recurrent (Mamba)": Shape("mamba", 12, 1024, 0, 0, 0, 0, 50280, tied=True, more=SSM),
    "mixture of experts (Qwen3)": Shape("qwen3moe", 6, 2048, 6144, 32, 4, 128, 151936, experts=(16, 4, 768)),
}

_SMALL_SSM = {"ssm.conv_kernel": 4, "ssm.inner_size": 128, "ssm.state_size": 16, "ssm.time_step_rank": 32}
TINY = {
    "plain": Shape("llama", 2, 64, 128, 2, 1, 32, 320),
    "window": Shape("gemma3", 6, 64, 128, 2, 1, 32, 320, more={"attention.sliding_window": 32}),
    "hybrid": Shape("lfm2", 3, 64, 128, 2, [0, 1, 0], 32, 320, more={"shortconv.l_cache": 3}),
    "recurrent": Shape("mamba", 2, 64, 0, 0, 0, 0, 320, more=_SMALL_SSM),
}
_DELTA_NET = {"ssm.conv_kernel": 4, "ssm.inner_size": 64, "ssm.state_size": 32, "ssm.time_step_rank": 2}
_DELTA_NET |= {"ssm.group_count": 1, "full_attention_interval": 2}
_DELTA_NET |= {"rope.dimension_count": 16, "rope.dimension_sections": [3, 3, 2, 0]}
QWEN35 = Shape("qwen35", 4, 64, 128, 2, 1, 32, 320, more=_DELTA_NET)
QWEN35_MTP = replace(QWEN35, layers=5, more=_DELTA_NET | {"nextn_predict_layers": 1})


def _attention(shape, kv_heads):
    width, q, kv, more = shape.width, shape.heads * shape.head_size, kv_heads * shape.head_size, shape.more
    if shape.architecture == "deepseek2":
        q_rank, kv_rank = more["attention.q_lora_rank"], more["attention.kv_lora_rank"]
        tensors = {"attn_q_a_norm": (q_rank,), "attn_kv_a_norm": (kv_rank,), "attn_q_a": (width, q_rank)}
        tensors |= {"attn_q_b": (q_rank, q), "attn_kv_a_mqa": (width, kv_rank + 64)}
        tensors |= {"attn_output": (shape.heads * 128, width)}
        if "attention.key_length_mla" not in more:
            return tensors | {"attn_kv_b": (kv_rank, shape.heads * 256)}
        return tensors | {"attn_k_b": (128, kv_rank, shape.heads), "attn_v_b": (kv_rank, 128, shape.heads)}
    if not kv_heads:
        return {
            "shortconv.conv": (3, width),
            "shortconv.in_proj": (width, 3 * width),
            "shortconv.out_proj": (width, width),
        }
    tensors = {"attn_q": (width, q), "attn_k": (width, kv), "attn_v": (width, kv), "attn_output": (q, width)}
    if shape.architecture not in ("llama", "glm4"):
        tensors |= {"attn_q_norm": (shape.head_size,), "attn_k_norm": (shape.head_size,)}
    return tensors


def _feed_forward(shape, layer):
    width = shape.width

    def block(ending, hidden, *count):
        up = (width, hidden, *count)
        return {f"ffn_gate{ending}": up, f"ffn_up{ending}": up, f"ffn_down{ending}": (hidden, width, *count)}

    if shape.architecture == "glm4":
        return {"ffn_up": (width, 2 * shape.hidden), "ffn_down": (shape.hidden, width)}
    if not shape.experts or layer < shape.more.get("leading_dense_block_count", 0):
        return block("", shape.hidden)
    count, _, hidden = shape.experts
    shared = block("_shexp", hidden) if "expert_shared_count" in shape.more else {}
    return {"ffn_gate_inp": (width, count), **block("_exps", hidden, count), **shared}


def _qwen35_layer(shape, layer):
    """Every second layer is a gated delta net. A last one for multi-token prediction, if any, attends."""
    width, more = shape.width, shape.more
    weights = {"attn_norm": (width,), "post_attention_norm": (width,), **_feed_forward(shape, layer)}
    is_mtp = layer >= shape.layers - more.get("nextn_predict_layers", 0)
    if is_mtp:
        weights |= {"nextn.eh_proj": (2 * width, width), "nextn.enorm": (width,), "nextn.hnorm": (width,)}
    if is_mtp or layer % 2:
        weights |= _attention(shape, shape.kv_heads) | {"attn_q": (width, 2 * shape.heads * shape.head_size)}
        return {f"{name}.weight": size for name, size in weights.items()}
    state, heads, values = more["ssm.state_size"], more["ssm.time_step_rank"], more["ssm.inner_size"]
    mixed = 2 * state * more["ssm.group_count"] + values
    weights |= {"attn_qkv": (width, mixed), "attn_gate": (width, values), "ssm_conv1d": (4, mixed)}
    weights |= {
        "ssm_beta": (width, heads),
        "ssm_alpha": (width, heads),
        "ssm_norm": (state,),
        "ssm_out": (values, width),
    }
    return {f"{name}.weight": size for name, size in weights.items()} | {"ssm_dt.bias": (heads,), "ssm_a": (heads,)}


def _layer(shape, layer):
    width = shape.width
    if shape.architecture == "qwen35":
        return _qwen35_layer(shape, layer)
    if shape.architecture == "mamba":
        inner, rank = shape.more["ssm.inner_size"], shape.more["ssm.time_step_rank"]
        weights = {"attn_norm": (width,), "ssm_in": (width, 2 * inner), "ssm_conv1d": (4, inner)}
        weights |= {"ssm_x": (inner, rank + 32), "ssm_dt": (rank, inner), "ssm_out": (inner, width)}
        bare = {"ssm_conv1d.bias": (inner,), "ssm_dt.bias": (inner,), "ssm_a": (16, inner), "ssm_d": (inner,)}
        return {f"{name}.weight": size for name, size in weights.items()} | bare
    kv_heads = shape.kv_heads[layer] if isinstance(shape.kv_heads, list) else shape.kv_heads
    weights = {
        "attn_norm": (width,),
        "ffn_norm": (width,),
        **_attention(shape, kv_heads),
        **_feed_forward(shape, layer),
    }
    if shape.architecture in ("gemma3", "glm4"):
        weights |= {"post_attention_norm": (width,), "post_ffw_norm": (width,)}
    return {f"{name}.weight": size for name, size in weights.items()}


def header_of(shape, tensor_type="q8_0"):
    norm = "token_embd_norm" if shape.architecture == "lfm2" else "output_norm"
    sizes = {"token_embd.weight": (shape.width, shape.vocabulary), f"{norm}.weight": (shape.width,)}
    if not shape.tied:
        sizes["output.weight"] = (shape.width, shape.vocabulary)
    for layer in range(shape.layers):
        sizes |= {f"blk.{layer}.{name}": size for name, size in _layer(shape, layer).items()}

    def kind(name, size):
        if len(size) == 1 or size[0] % 32 or "gate_inp" in name:
            return "f32"
        return tensor_type if size[0] % TENSOR_TYPES[tensor_type].block_values == 0 else "q8_0"

    numbers = {
        "block_count": shape.layers,
        "context_length": shape.trained,
        "embedding_length": shape.width,
        "feed_forward_length": shape.hidden,
        "vocab_size": shape.vocabulary,
        "attention.head_count": shape.heads,
        "attention.layer_norm_rms_epsilon": 1e-5,
    }
    if shape.heads:
        numbers["attention.head_count_kv"] = shape.kv_heads
        numbers |= dict.fromkeys(("attention.key_length", "attention.value_length"), shape.head_size)
    names = ("expert_count", "expert_used_count", "expert_feed_forward_length")
    numbers |= dict(zip(names, shape.experts, strict=False)) | shape.more
    metadata = {"general.architecture": shape.architecture}
    metadata |= {f"{shape.architecture}.{name}": value for name, value in numbers.items()}
    tensors = tuple(Tensor(name, size, kind(name, size)) for name, size in sizes.items())
    return Header(metadata, tensors, file_bytes=sum(tensor.size_bytes for tensor in tensors))


CONTROLS = ["<unk>", "<s>", "</s>", "<|im_start|>", "<|im_end|>"]
USER_DEFINED = ["<think>", "</think>"]


def _add_tokenizer(writer, size):
    """Bytes, a few markers, and filler words."""
    words = ["▁", *(f"▁w{n}" for n in range(size - 264))]
    writer.add_tokenizer_model("llama")
    writer.add_token_list([*CONTROLS, *USER_DEFINED, *(f"<0x{byte:02X}>" for byte in range(256)), *words])
    writer.add_token_types([2, 3, 3, 3, 3, 4, 4] + [6] * 256 + [1] * len(words))
    writer.add_token_scores([0.0] * size)
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(4)


def _random_weights(tensor, random):
    if tensor.name.endswith("norm.weight"):
        return np.ones(tensor.shape, np.float32)
    values = random.standard_normal(tensor.shape[::-1], np.float32) * (1.5 / np.sqrt(tensor.shape[0]))
    if tensor.name == "output.weight":
        values[:263] = 0  # only whole words are ever likeliest, so a reply neither ends early nor breaks a character
    values = -np.abs(values) if tensor.name.endswith("ssm_a") else values
    return values.astype(np.float16 if tensor.type == "f16" else np.float32)


def write_model(path, header, *, seed=None, template=CHATML, metadata=None, shard_tensors=0, adjust=None):
    """Write a loadable file, and return its first shard. Without a seed, the weights are a hole of zeros.

    `adjust` is given each tensor's name and random values, and returns those to write.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    metadata = header.metadata | (metadata or {})
    writer = gguf.GGUFWriter(path, metadata.pop("general.architecture"), split_max_tensors=shard_tensors)
    for key, value in metadata.items():
        kind = gguf.GGUFValueType.UINT32 if type(value) is int else gguf.GGUFValueType.get_type(value)
        writer.add_key_value(key, value, kind)
    _add_tokenizer(writer, header.vocabulary_size)
    if template:
        writer.add_chat_template(template)
    for tensor in header.tensors:
        kind = TENSOR_TYPES[tensor.type].code
        writer.add_tensor_info(tensor.name, tensor.shape[::-1], np.float32, tensor.size_bytes, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    if seed is None:
        for file, tensors in zip(writer.fout, writer.tensors, strict=True):
            writer.write_padding(file, file.tell())
            allow_holes(file)  # Windows' `truncate` would write every zero
            if size := sum(-(-info.nbytes // 32) * 32 for info in tensors.values()):
                file.seek(size - 1, os.SEEK_CUR)
                file.write(b"\0")
    else:
        random = np.random.default_rng(seed)
        for tensor in header.tensors:
            values = _random_weights(tensor, random)
            writer.write_tensor_data(adjust(tensor.name, values) if adjust else values)
    first = writer.format_shard_names(path)[0]
    writer.close()
    return first


def write_tiny(path, kind="plain", seed=1, **options):
    return write_model(path, header_of(TINY[kind], "f32"), seed=seed, **options)


def write_quants(folder, shape, quants):
    """Write one weightless file for each quantization, and return them by name."""
    files = {}
    for quant in quants:
        name, header = f"model-{quant}.gguf", header_of(shape, QUANTS[quant].tensor_type)
        files[name] = write_model(folder / name, header, metadata={"general.file_type": QUANTS[quant].file_type})
    return files


def smaller(shape, **changes):
    return replace(shape, **{"vocabulary": 4096, **changes})
