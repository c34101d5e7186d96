"""Parakeet TDT, as transformers saves it."""

from collections.abc import Mapping

from inglenook.models.convert.speech import Json, SpeechLayout, prefixed, vocabulary
from inglenook.models.speech_catalogue import PARAKEET

FILES = ("config.json", "processor_config.json", "tokenizer.json")
_ENGLISH_ONLY_TOKENS = 1025  # no file names the languages, but the English models have this small vocabulary
_RENAMES = (
    (r".*num_batches_tracked", ""),
    (r"^encoder\.subsampling\.layers", "enc.pre_encode.conv"),
    (r"^encoder\.subsampling\.linear", "enc.pre_encode.out"),
    (r"^encoder\.layers", "enc.blocks"),
    (r"feed_forward", "ff"),
    (r"norm_self_att", "norm_attn"),
    (r"self_attn\.relative_k_proj", "attn.linear_pos"),
    (r"self_attn\.o_proj", "attn.linear_out"),
    (r"self_attn\.([qkv])_proj", r"attn.linear_\1"),
    (r"self_attn\.bias", "attn.pos_bias"),
    (r"wise_conv", "wise"),
    (r"conv\.norm", "conv.bn"),
    (r"^decoder\.embedding", "pred.embed"),
    (r"^decoder\.lstm\.weight_ih_l(\d+)", r"pred.lstm.\1.Wx"),
    (r"^decoder\.lstm\.weight_hh_l(\d+)", r"pred.lstm.\1.Wh"),
    (r"^decoder\.lstm\.bias_[ih]h_l(\d+)", r"pred.lstm.\1.bias"),
    (r"^decoder\.decoder_projector", "joint.pred"),
    (r"^encoder_projector", "joint.enc"),
    (r"^joint\.head", "joint.out"),
)


def layout(files: Mapping[str, Json]) -> SpeechLayout:
    config, processor, tokenizer = (files[name] for name in FILES)
    encoder, features = config["encoder_config"], processor["feature_extractor"]
    metadata = vocabulary(tokenizer, config["vocab_size"])
    metadata["general.languages"] = list(PARAKEET.languages) if config["vocab_size"] > _ENGLISH_ONLY_TOKENS else ["en"]
    metadata |= prefixed("tokenizer.ggml", model="bpe", blank_token_id=config["blank_token_id"], unknown_token_id=0)
    metadata |= prefixed(
        "stt.parakeet.encoder",
        n_layers=encoder["num_hidden_layers"],
        d_model=encoder["hidden_size"],
        n_heads=encoder["num_attention_heads"],
        d_ff=encoder["intermediate_size"],
        conv_kernel=encoder["conv_kernel_size"],
        subsampling_factor=encoder["subsampling_factor"],
        subsampling_channels=encoder["subsampling_conv_channels"],
        pos_emb_max_len=encoder["max_position_embeddings"],
        use_bias=encoder["attention_bias"],
        xscaling=encoder["scale_input"],
    )
    width, durations = config["decoder_hidden_size"], config["durations"]
    metadata |= prefixed(
        "stt.parakeet.predictor", hidden=width, n_layers=config["num_decoder_layers"], vocab=config["vocab_size"]
    )
    metadata |= prefixed(
        "stt.parakeet.joint", hidden=width, num_extra_outputs=len(durations), activation=config["hidden_act"]
    )
    metadata |= prefixed("stt.parakeet.tdt", durations=durations, max_symbols=config["max_symbols_per_step"])
    metadata |= prefixed(
        "stt.frontend",
        **{name: features[name] for name in ("n_fft", "win_length", "hop_length")},
        type="mel",
        num_mels=features["feature_size"],
        sample_rate=features["sampling_rate"],
        window="hann",
        normalize="per_feature",
        dither=0.0,
        pre_emphasis=features["preemphasis"],
        f_min=0.0,
        f_max=features["sampling_rate"] / 2,
    )
    return SpeechLayout("parakeet", metadata, _RENAMES)
