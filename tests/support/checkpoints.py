"""Tiny safetensors checkpoints of each family that converts, with weights that are the same on every run."""

import json
import zlib

import numpy as np

from inglenook.engine.prompt.template import CHATML

LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 32.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 8192,
}
FAMILIES = {
    "llama": {"architectures": ["LlamaForCausalLM"], "rope_theta": 500000.0, "rope_scaling": LLAMA3_ROPE},
    "mistral": {"architectures": ["MistralForCausalLM"], "rope_theta": 1000000.0, "head_dim": 32},
    "qwen2": {"architectures": ["Qwen2ForCausalLM"], "rope_theta": 1000000.0, "tie_word_embeddings": True},
    "qwen3": {"architectures": ["Qwen3ForCausalLM"], "rope_theta": 1000000.0, "head_dim": 32},
    "smollm3": {"architectures": ["SmolLM3ForCausalLM"], "rope_theta": 5000000.0, "tie_word_embeddings": True},
}
DTYPES = {"llama": "BF16", "mistral": "F16", "qwen2": "F32", "qwen3": "BF16", "smollm3": "BF16"}
QWEN_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def _shapes(family, config):
    width, head = 64, config.get("head_dim", 16)
    shapes = {"model.embed_tokens.weight": (config["vocab_size"], width), "model.norm.weight": (width,)}
    if not config.get("tie_word_embeddings"):
        shapes["lm_head.weight"] = (config["vocab_size"], width)
    layer = {"input_layernorm.weight": (width,), "post_attention_layernorm.weight": (width,)}
    layer |= {"self_attn.o_proj.weight": (width, 4 * head), "mlp.down_proj.weight": (width, 96)}
    layer |= {"mlp.gate_proj.weight": (96, width), "mlp.up_proj.weight": (96, width)}
    for name, heads in (("q", 4), ("k", 2), ("v", 2)):
        layer[f"self_attn.{name}_proj.weight"] = (heads * head, width)
        if family == "qwen2":
            layer[f"self_attn.{name}_proj.bias"] = (heads * head,)
        if family == "qwen3" and name != "v":
            layer[f"self_attn.{name}_norm.weight"] = (head,)
    return shapes | {f"model.layers.{n}.{name}": shape for n in range(2) for name, shape in layer.items()}


def _safetensors(shapes, dtype):
    table, data = {"__metadata__": {"format": "pt"}}, b""
    for name, shape in shapes.items():
        values = np.random.RandomState(zlib.crc32(name.encode())).normal(0, 0.1, shape).astype(np.float32)
        stored = {
            "F32": values,
            "F16": values.astype(np.float16),
            "BF16": (values.view(np.uint32) >> 16).astype(np.uint16),
        }
        raw = stored[dtype].tobytes()
        table[name] = {"dtype": dtype, "shape": shape, "data_offsets": [len(data), len(data) + len(raw)]}
        data += raw
    head = json.dumps(table).encode()
    return len(head).to_bytes(8, "little") + head + data


def byte_level_tokenizer(pattern=QWEN_SPLIT):
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    letters = [*map(chr, printable), *(chr(256 + n) for n in range(256 - len(printable)))]
    words = [*letters, "he", "ll", "hell", "hello", "12"]
    added = [("<|im_start|>", True), ("<|im_end|>", True), ("<think>", False)]
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
    return {
        "added_tokens": [{"id": len(words) + n, "content": text, "special": on} for n, (text, on) in enumerate(added)],
        "normalizer": {"type": "NFC"},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, {"type": "ByteLevel", "use_regex": False}]},
        "model": {
            "type": "BPE",
            "vocab": {word: n for n, word in enumerate(words)},
            "merges": [["h", "e"], ["l", "l"], ["he", "ll"], ["hell", "o"], ["1", "2"]],
        },
    }


def checkpoint_files(family, shards=1, tokenizer=None, prefix="model.", **changes):
    config = {
        "model_type": family,
        "num_hidden_layers": 2,
        "hidden_size": 64,
        "intermediate_size": 96,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 16384,
        "rms_norm_eps": 1e-5,
        "vocab_size": 288,
        **FAMILIES[family],
        **changes,
    }
    described = {
        "config.json": config,
        "tokenizer.json": tokenizer or byte_level_tokenizer(),
        "tokenizer_config.json": {"chat_template": CHATML, "eos_token": "<|im_end|>"},
        "generation_config.json": {"temperature": 0.6, "top_k": 20},
    }
    shapes = [(name.replace("model.", prefix), shape) for name, shape in _shapes(family, config).items()]
    names = (
        [f"model-{n + 1:05d}-of-{shards:05d}.safetensors" for n in range(shards)]
        if shards > 1
        else ["model.safetensors"]
    )
    if shards > 1:
        places = {tensor: names[n % shards] for n, (tensor, _) in enumerate(shapes)}
        described["model.safetensors.index.json"] = {"metadata": {}, "weight_map": places}
    weights = {name: _safetensors(dict(shapes[n::shards]), DTYPES[family]) for n, name in enumerate(names)}
    return weights | {name: json.dumps(value).encode() for name, value in described.items()}


def write_files(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    return folder
