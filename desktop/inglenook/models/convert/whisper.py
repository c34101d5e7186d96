"""Whisper, as transformers saves it."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from inglenook.models.convert.speech import Json, SpeechLayout, prefixed, vocabulary

FILES = ("config.json", "generation_config.json", "preprocessor_config.json", "tokenizer.json")
_RENAMES = (
    (r"^proj_out\..*", ""),  # it is the embedding again
    (r"^model\.(enc|dec)oder", r"\1"),
    (r"\.layers\.", ".blocks."),
    (r"conv1", "conv.0"),
    (r"conv2", "conv.1"),
    (r"embed_positions", "pos_emb"),
    (r"embed_tokens", "token_embd"),
    (r"final_layer_norm", "norm_ffn"),
    (r"^(enc.*)self_attn_layer_norm", r"\1norm_attn"),
    (r"^(enc.*)self_attn", r"\1attn"),
    (r"self_attn_layer_norm", "norm_self"),
    (r"encoder_attn_layer_norm", "norm_cross"),
    (r"encoder_attn", "cross_attn"),
    (r"layer_norm", "final_norm"),
    (r"_proj", ""),
    (r"\.fc", ".ffn.fc"),
)


def _stack(config: Json, side: str) -> Json:
    return {
        "n_layers": config[f"{side}_layers"],
        "d_model": config["d_model"],
        "n_heads": config[f"{side}_attention_heads"],
        "ffn_dim": config[f"{side}_ffn_dim"],
        "activation": config["activation_function"],
    }


def _front_end(features: Json) -> Json:
    same = ("n_fft", "hop_length", "chunk_length", "n_samples", "nb_max_frames")
    return prefixed(
        "stt.frontend",
        **{name: features[name] for name in same},
        type="mel",
        num_mels=features["feature_size"],
        sample_rate=features["sampling_rate"],
        win_length=features["n_fft"],
        window="hann_periodic",
        normalize="whisper_logmel",
        dither=0.0,
        pre_emphasis=0.0,
        f_min=0.0,
        f_max=features["sampling_rate"] / 2,
        pad_mode="reflect",
        center=True,
        mel_norm="slaney",
    )


def mel_filters(count: int, fft_size: int, rate: int) -> NDArray[np.float32]:
    """Slaney's triangles of equal area. His scale is linear up to 15 mel, which is 1 kHz, and logarithmic above."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(rate / 2000) / step, count + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(step * (mels - 15)))
    frequencies = np.fft.rfftfreq(fft_size, 1 / rate)
    triangles = (edges[at : at + 3] for at in range(count))
    return np.array([np.interp(frequencies, one, [0, 2 / (one[2] - one[0]), 0]) for one in triangles], np.float32)


def layout(files: Mapping[str, Json]) -> SpeechLayout:
    config, generation, features, tokenizer = (files[name] for name in FILES)
    metadata = vocabulary(tokenizer, config["vocab_size"])
    id_of = metadata["tokenizer.ggml.tokens"].index
    languages = [token.strip("<|>") for token in generation.get("lang_to_id", ())] or ["en"]
    metadata["general.languages"] = languages
    metadata |= prefixed("stt.capability", lang_detect=len(languages) > 1, timestamps=True)
    metadata |= prefixed(
        "tokenizer.ggml",
        model="gpt2",
        pre="gpt2",
        merges=[merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]],
        bos_token_id=id_of("<|endoftext|>"),
        eos_token_id=id_of("<|endoftext|>"),
    )
    metadata |= prefixed(
        "stt.whisper.encoder",
        **_stack(config, "encoder"),
        num_mel_bins=config["num_mel_bins"],
        max_source_positions=config["max_source_positions"],
    )
    metadata |= prefixed(
        "stt.whisper.decoder",
        **_stack(config, "decoder"),
        max_target_positions=config["max_target_positions"],
        vocab_size=config["vocab_size"],
        tie_word_embeddings=True,
    )
    metadata |= prefixed(
        "stt.whisper",
        **{name: generation[name] for name in ("suppress_tokens", "begin_suppress_tokens") if generation.get(name)},
        decoder_start_token_id=id_of("<|startoftranscript|>"),
        sot_token_id=id_of("<|startoftranscript|>"),
        no_timestamps_token_id=id_of("<|notimestamps|>"),
        transcribe_token_id=id_of("<|transcribe|>"),
        translate_token_id=id_of("<|translate|>"),
        prev_sot_token_id=id_of("<|startofprev|>"),
    )
    computed = {
        "frontend.mel_filterbank": mel_filters(features["feature_size"], features["n_fft"], features["sampling_rate"]),
        "frontend.window": np.hanning(features["n_fft"] + 1)[:-1].astype(np.float32),
    }
    return SpeechLayout("whisper", metadata | _front_end(features), _RENAMES, computed)
