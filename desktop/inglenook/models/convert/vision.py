"""The vision encoder of SmolVLM and other Idefics3 models, as a projector."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import gguf
from msgspec import Meta

from inglenook.base.i18n import tr
from inglenook.gguf_format.header import MAX_LAYERS
from inglenook.models.convert.config import CannotConvert, Config, Size, read_json

PREPROCESSOR = "preprocessor_config.json"
_TEXT_MODEL = "model.text_model."


@dataclass(frozen=True)
class _Encoder:
    """The defaults are those of transformers, which leaves a value out of the file when it is the default."""

    hidden_size: Size = 1152
    intermediate_size: Size = 3072
    num_hidden_layers: Annotated[int, Meta(ge=1, le=MAX_LAYERS)] = 12
    num_attention_heads: Size = 16
    image_size: Size = 224
    patch_size: Size = 32
    layer_norm_eps: float = 1e-6


@dataclass(frozen=True)
class _Whole:
    vision_config: _Encoder
    scale_factor: Size = 2


@dataclass(frozen=True)
class _Edge:
    longest_edge: Size


@dataclass(frozen=True)
class _Preprocessor:
    size: _Edge
    image_mean: tuple[float, float, float] = (0.5, 0.5, 0.5)
    image_std: tuple[float, float, float] = (0.5, 0.5, 0.5)


def is_encoder_tensor(name: str) -> bool:
    return name.startswith(("model.vision_model.", "model.connector."))


def text_tensor_name(name: str) -> str:
    """Return the name that a tensor would have in the language model alone."""
    return "model." + name.removeprefix(_TEXT_MODEL) if name.startswith(_TEXT_MODEL) else name


def projector_metadata(folder: Path, name: str, text: Config) -> dict[str, gguf.GGUFValue]:
    if not (folder / PREPROCESSOR).exists():
        raise CannotConvert(tr("It has no {file}, which says how it takes its images.", file=PREPROCESSOR))
    whole = read_json(folder / "config.json", _Whole)
    encoder = whole.vision_config
    preprocessor = read_json(folder / PREPROCESSOR, _Preprocessor)
    writer = gguf.GGUFWriter(None, "clip")
    writer.add_type("mmproj")
    writer.add_name(name)
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(gguf.VisionProjectorType.IDEFICS3)
    writer.add_vision_projection_dim(text.hidden_size)
    writer.add_vision_image_size(encoder.image_size)
    writer.add_vision_patch_size(encoder.patch_size)
    writer.add_vision_embedding_length(encoder.hidden_size)
    writer.add_vision_feed_forward_length(encoder.intermediate_size)
    writer.add_vision_block_count(encoder.num_hidden_layers)
    writer.add_vision_head_count(encoder.num_attention_heads)
    writer.add_vision_attention_layernorm_eps(encoder.layer_norm_eps)
    writer.add_vision_use_gelu(True)
    writer.add_vision_projector_scale_factor(whole.scale_factor)
    writer.add_vision_image_mean(list(preprocessor.image_mean))
    writer.add_vision_image_std(list(preprocessor.image_std))
    writer.add_vision_preproc_image_size(preprocessor.size.longest_edge)
    metadata: dict[str, gguf.GGUFValue] = writer.kv_data[0]
    return metadata
