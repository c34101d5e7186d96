"""A checkpoint's config.json, as GGUF metadata."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import gguf
import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from inglenook.base.errors import UserError
from inglenook.base.i18n import joined, tr
from inglenook.gguf_format.header import MAX_LAYERS

Size = Annotated[int, Meta(ge=1, le=1 << 24)]

ARCHITECTURES = {
    "LlamaForCausalLM": gguf.MODEL_ARCH.LLAMA,
    "LLaMAForCausalLM": gguf.MODEL_ARCH.LLAMA,
    "MistralForCausalLM": gguf.MODEL_ARCH.LLAMA,
    "SmolLM3ForCausalLM": gguf.MODEL_ARCH.SMOLLM3,
    "Qwen2ForCausalLM": gguf.MODEL_ARCH.QWEN2,
    "Qwen3ForCausalLM": gguf.MODEL_ARCH.QWEN3,
    "Qwen2Model": gguf.MODEL_ARCH.QWEN2,
    "Qwen3Model": gguf.MODEL_ARCH.QWEN3,
    "BertModel": gguf.MODEL_ARCH.BERT,
    "BertForSequenceClassification": gguf.MODEL_ARCH.BERT,
    "Idefics3ForConditionalGeneration": gguf.MODEL_ARCH.LLAMA,
}
_SEEING = ("Idefics3ForConditionalGeneration",)  # their language model is described under `text_config`
_SMOLLM3_NO_ROPE_INTERVAL = 4  # fixed in the engine, which reads no `rope_pattern` for this architecture


class CannotConvert(UserError):
    def __init__(self, cause: str) -> None:
        """`cause` is a whole sentence."""
        super().__init__(
            joined(
                " ", (tr("Inglenook cannot convert this model."), cause, tr("Look for a GGUF version of it instead."))
            )
        )


def read_json[T](path: Path, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UserError(
            tr("{file} is not as expected ({error}). Mend it, or download it again.", file=path.name, error=error)
        ) from None


@dataclass(frozen=True)
class _Kind:
    architectures: list[str] | None = None
    quantization_config: dict[str, Any] | None = None
    text_config: dict[str, Any] | None = None


@dataclass(frozen=True)
class Rope:
    rope_type: str | None = None
    type: str | None = None  # its older name
    rope_theta: float | None = None
    factor: float | None = None
    original_max_position_embeddings: Size | None = None
    low_freq_factor: float = 1.0
    high_freq_factor: float = 4.0
    attention_factor: float | None = None
    beta_fast: float | None = None
    beta_slow: float | None = None

    @property
    def kind(self) -> str:
        return (self.rope_type or self.type or "default").lower()


@dataclass(frozen=True)
class Config:
    architectures: list[str]
    num_hidden_layers: Annotated[int, Meta(ge=1, le=MAX_LAYERS)]
    hidden_size: Size
    intermediate_size: Size
    num_attention_heads: Size
    vocab_size: Annotated[int, Meta(ge=1, le=1 << 21)]
    max_position_embeddings: Size = 2048
    num_key_value_heads: Size | None = None
    head_dim: Size | None = None
    rms_norm_eps: float = 1e-6
    rope_theta: float | None = None
    rope_scaling: Rope | None = None
    rope_parameters: Rope | None = None  # where transformers 5 keeps both of the above
    hidden_act: str = "silu"
    layer_norm_eps: float = 1e-12
    type_vocab_size: Size = 2
    position_embedding_type: str = "absolute"
    id2label: dict[str, str] | None = None
    no_rope_layer_interval: Size = _SMOLLM3_NO_ROPE_INTERVAL
    no_rope_layers: list[int] | None = None  # despite its name, 1 for each layer that does rotate
    use_sliding_window: bool | None = None

    @property
    def is_bert(self) -> bool:
        return self.architecture == gguf.MODEL_ARCH.BERT

    @property
    def reranks(self) -> bool:
        return self.architectures[0] == "BertForSequenceClassification"

    @property
    def sees(self) -> bool:
        return self.architectures[0] in _SEEING

    @property
    def architecture(self) -> gguf.MODEL_ARCH:
        return ARCHITECTURES[self.architectures[0]]

    @property
    def rotates_neighbours(self) -> bool:
        """Say whether the engine's RoPE pairs neighbouring values of a head. transformers pairs its two halves."""
        return self.architecture in (gguf.MODEL_ARCH.LLAMA, gguf.MODEL_ARCH.SMOLLM3)

    @property
    def rope(self) -> Rope:
        return self.rope_parameters or self.rope_scaling or Rope()

    @property
    def rope_base(self) -> float:
        return self.rope.rope_theta or self.rope_theta or 10000.0

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads


def _text_config(kind: _Kind) -> Config:
    text = kind.text_config or {}
    if text.get("model_type", "llama") != "llama":
        raise CannotConvert(tr("Its language model is not a Llama."))
    try:
        return msgspec.convert({"num_attention_heads": 32, **text, "architectures": kind.architectures}, Config)
    except msgspec.ValidationError as error:
        raise CannotConvert(
            tr("The text_config in its config.json is not as expected ({error}).", error=error)
        ) from None


def _check_smollm3(config: Config) -> None:
    """The engine would load any other arrangement of layers too, and answer wrongly."""
    layers = range(1, config.num_hidden_layers + 1)
    stated = config.no_rope_layers or [layer % config.no_rope_layer_interval for layer in layers]
    in_engine = [layer % _SMOLLM3_NO_ROPE_INTERVAL != 0 for layer in layers]
    if [bool(rotates) for rotates in stated[: len(layers)]] != in_engine:
        raise CannotConvert(tr("It leaves positions out of other layers than every fourth."))
    if config.use_sliding_window:
        raise CannotConvert(tr("It has a sliding window, which this architecture lacks."))


def read_config(folder: Path) -> Config:
    kind = read_json(folder / "config.json", _Kind)
    if not kind.architectures:
        raise CannotConvert(tr("Its architecture is not stated."))
    architecture = kind.architectures[0]
    if architecture not in ARCHITECTURES:
        raise CannotConvert(
            tr(
                "Its architecture is {architecture}, and only Llama, Mistral, Qwen2, Qwen3, SmolLM3, SmolVLM and "
                "BERT convert.",
                architecture=architecture[:80],
            )
        )
    if kind.quantization_config:
        raise CannotConvert(tr("Its weights are already quantized in another format."))
    config = _text_config(kind) if architecture in _SEEING else read_json(folder / "config.json", Config)
    if config.position_embedding_type != "absolute":
        raise CannotConvert(tr("Its positions are {kind}.", kind=config.position_embedding_type[:40]))
    if config.reranks and len(config.id2label or ()) != 1:
        raise CannotConvert(tr("It sorts texts into classes, where a reranker gives one score."))
    if config.hidden_act != ("gelu" if config.is_bert else "silu"):
        raise CannotConvert(
            tr("It uses the activation {activation}, which this architecture lacks.", activation=config.hidden_act[:40])
        )
    if config.rope.kind not in ("default", "dynamic", "linear", "yarn", "llama3"):
        raise CannotConvert(tr("It scales positions by {kind}.", kind=config.rope.kind[:40]))
    if config.architecture == gguf.MODEL_ARCH.SMOLLM3:
        _check_smollm3(config)
    return config


def add_config(writer: gguf.GGUFWriter, config: Config) -> None:
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    if config.is_bert:
        return
    writer.add_head_count_kv(config.num_key_value_heads or config.num_attention_heads)
    writer.add_key_length(config.head_size)
    writer.add_value_length(config.head_size)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_vocab_size(config.vocab_size)
    writer.add_rope_dimension_count(config.head_size)
    writer.add_rope_freq_base(config.rope_base)
    rope = config.rope
    if rope.kind in ("linear", "yarn") and rope.factor:
        writer.add_rope_scaling_type(gguf.RopeScalingType(rope.kind))
        writer.add_rope_scaling_factor(rope.factor)
    if rope.kind == "yarn" and rope.factor:
        writer.add_rope_scaling_orig_ctx_len(rope.original_max_position_embeddings or config.max_position_embeddings)
        for value, add in (
            (rope.attention_factor, writer.add_rope_scaling_yarn_attn_factor),
            (rope.beta_fast, writer.add_rope_scaling_yarn_beta_fast),
            (rope.beta_slow, writer.add_rope_scaling_yarn_beta_slow),
        ):
            if value is not None:
                add(value)


def rope_factors(config: Config) -> NDArray[np.float32] | None:
    """Llama 3 stretches long wavelengths, keeps short ones, and blends those between."""
    rope = config.rope
    if rope.kind != "llama3":
        return None
    exponents = np.arange(0, config.head_size, 2, dtype=np.float32) / config.head_size
    wavelengths = 2 * math.pi * config.rope_base**exponents
    turns = (rope.original_max_position_embeddings or 8192) / wavelengths
    kept = np.clip((turns - rope.low_freq_factor) / max(rope.high_freq_factor - rope.low_freq_factor, 1e-9), 0, 1)
    factors: NDArray[np.float32] = (1 / ((1 - kept) / (rope.factor or 8.0) + kept)).astype(np.float32)
    return factors


@dataclass(frozen=True)
class _Generation:
    temperature: float | None = None
    top_k: Annotated[int, Meta(ge=-1, lt=1 << 31)] | None = None
    top_p: float | None = None
    min_p: float | None = None
    repetition_penalty: float | None = None


def add_sampling_defaults(writer: gguf.GGUFWriter, folder: Path) -> None:
    if not (path := folder / "generation_config.json").exists():
        return
    own = read_json(path, _Generation)
    if own.top_k is not None:
        writer.add_sampling_top_k(own.top_k)
    for value, add in (
        (own.temperature, writer.add_sampling_temp),
        (own.top_p, writer.add_sampling_top_p),
        (own.min_p, writer.add_sampling_min_p),
        (own.repetition_penalty, writer.add_sampling_penalty_repeat),
    ):
        if value is not None:
            add(value)
