"""A tiny model for each kind of drafter, and a scripted drafter that is often right about it.

The models' layers change little, so the next token depends mostly on the last one. A drafter that passes that token's
embedding, or the model's hidden state, to the model's own output weights guesses what the model would.
"""

from dataclasses import replace

import numpy as np

from inglenook.gguf_format.header import Header, Tensor
from inglenook.planner.params import DrafterParams
from support.shapes import QWEN35, QWEN35_MTP, TINY, header_of, write_model

KINDS = ("mtp", "assistant", "eagle3", "dflash")
WIDTH, VOCABULARY, HEAD = 64, 320, 32
_NARROW = 96  # an assistant's width has to differ from its model's
_FIRST_WORD = 264
_random = np.random.default_rng(7)
_EMBEDDINGS = _random.standard_normal((VOCABULARY, WIDTH), np.float32)
_OUTPUT = 0.2 * _random.standard_normal((VOCABULARY, WIDTH), np.float32)
_OUTPUT[:_FIRST_WORD] = 0  # a reply neither ends early nor breaks a character
OVERCONFIDENT = {"output.weight": 3 * _OUTPUT}
_MASK = 0
_EMBEDDINGS[_MASK] = 0

_GEMMA = {"attention.sliding_window": 32, "attention.sliding_window_pattern": [True, False]}
_GEMMA |= {"attention.key_length_swa": HEAD, "attention.value_length_swa": HEAD, "embedding_length_per_layer_input": 0}
_FEED_FORWARD = ("ffn_gate", "ffn_up", "ffn_down")


def _header(architecture, sizes, **changes):
    """Take the plain tiny model's numbers, under another architecture and with other tensors."""
    numbers = header_of(replace(TINY["plain"], architecture=architecture, **changes)).metadata
    tensors = (
        Tensor("d2t", size, "i64") if name == "d2t" else Tensor(f"{name}.weight", size, "f32")
        for name, size in sizes.items()
    )
    return Header(numbers, tuple(tensors))


def _block(layer, width, norms, **sizes):
    sizes |= dict(zip(_FEED_FORWARD, [(width, 128), (width, 128), (128, width)], strict=True))
    sizes |= dict.fromkeys(("attn_norm", "ffn_norm", *norms), (width,)) | {"attn_output": (2 * HEAD, width)}
    return {f"blk.{layer}.{name}": size for name, size in sizes.items()}


def _attention(width):
    return {"attn_q": (width, 2 * HEAD), "attn_k": (width, HEAD), "attn_v": (width, HEAD)}


_HEAD_NORMS = {"attn_q_norm": (HEAD,), "attn_k_norm": (HEAD,)}
_GEMMA_NORMS = ("post_attention_norm", "post_ffw_norm")


def _gemma4():
    sizes = {"token_embd": (WIDTH, VOCABULARY), "output": (WIDTH, VOCABULARY), "output_norm": (WIDTH,)}
    sizes["rope_freqs"] = (HEAD // 2,)
    for layer in range(2):
        sizes |= _block(layer, WIDTH, _GEMMA_NORMS, **_attention(WIDTH), **_HEAD_NORMS)
    return _header("gemma4", sizes, more=_GEMMA)


def _assistant():
    sizes = {"token_embd": (_NARROW, VOCABULARY), "output_norm": (_NARROW,), "rope_freqs": (HEAD // 2,)}
    sizes |= {"nextn.pre_projection": (2 * WIDTH, _NARROW), "nextn.post_projection": (_NARROW, WIDTH)}
    for layer in range(2):
        own = {"attn_q": (_NARROW, 2 * HEAD), "attn_q_norm": (HEAD,), "layer_output_scale": (1,)}
        sizes |= _block(layer, _NARROW, _GEMMA_NORMS, **own)
    more = _GEMMA | {"embedding_length_out": WIDTH, "nextn_predict_layers": 2}
    return _header("gemma4-assistant", sizes, width=_NARROW, more=more)


def _eagle3():
    words = VOCABULARY - _FIRST_WORD
    sizes = {"d2t": (words,), "fc": (3 * WIDTH, WIDTH), "output_norm": (WIDTH,), "output": (WIDTH, words)}
    sizes |= _block(0, WIDTH, ["attn_norm_2"], **_attention(2 * WIDTH))
    return _header("eagle3", sizes, layers=1, more={"target_layers": [0, 1, 1], "target_hidden_size": WIDTH})


def _dflash():
    sizes = {"fc": (2 * WIDTH, WIDTH), "enc.output_norm": (WIDTH,), "output_norm": (WIDTH,)}
    sizes |= _block(0, WIDTH, [], **_attention(WIDTH), **_HEAD_NORMS)
    header = _header("dflash", sizes, layers=1, more={"target_layers": [0, 1], "block_size": 8})
    return replace(header, metadata=header.metadata | {"tokenizer.ggml.mask_token_id": _MASK})


def _mtp():
    header = header_of(QWEN35_MTP, "f32")
    return replace(header, tensors=tuple(one for one in header.tensors if one.layer in (None, QWEN35.layers)))


def _common_weights(name, values):
    if name == "token_embd.weight":
        return _EMBEDDINGS
    if name == "output.weight":
        return _OUTPUT
    if name.endswith(("rope_freqs.weight", "layer_output_scale.weight")):
        return np.ones_like(values)
    if name.endswith(("attn_output.weight", "ssm_out.weight", "ffn_down.weight")):
        return 0.1 * values
    return values


def usual_successor(token):
    return int((_OUTPUT @ _EMBEDDINGS[token]).argmax())


def _two_steps_ahead():
    """Solve for the output weights that take a word's embedding to the word that usually comes two after it."""
    words = range(_FIRST_WORD, VOCABULARY)
    wanted = np.eye(VOCABULARY)[[usual_successor(usual_successor(word)) for word in words], _FIRST_WORD:]
    return np.linalg.lstsq(_EMBEDDINGS[_FIRST_WORD:], 10 * wanted, rcond=None)[0].T.astype(np.float32).copy()


def write_target(path, kind, weights=None):
    """Write the model that a drafter of this kind goes with."""
    header = _gemma4() if kind == "assistant" else header_of(QWEN35 if kind == "mtp" else TINY["plain"], "f32")
    return write_model(
        path, header, seed=1, adjust=lambda name, values: (weights or {}).get(name, _common_weights(name, values))
    )


def write_drafter(path, kind, *, reads="token", metadata=None, weights=None):
    """With `reads="state"`, it passes on only the model's hidden state. `weights` replace tensors."""
    start = 0 if reads == "token" else WIDTH
    scripted = {
        "blk.4.nextn.eh_proj.weight": np.eye(WIDTH, 2 * WIDTH, start, np.float32),
        "nextn.pre_projection.weight": np.eye(_NARROW, 2 * WIDTH, start, np.float32)
        * (np.arange(_NARROW) < WIDTH)[:, None],
    }
    if kind == "assistant":
        scripted["token_embd.weight"] = np.pad(_OUTPUT, ((0, 0), (0, _NARROW - WIDTH)))
        scripted |= {
            f"blk.{n}.{norm}.weight": np.full(_NARROW, 0.01, np.float32) for n in range(2) for norm in _GEMMA_NORMS
        }
    if kind == "eagle3":  # it passes on the first layer's input, which is the embedding of the token before the last
        scripted |= {"d2t": np.arange(_FIRST_WORD, VOCABULARY), "output.weight": _two_steps_ahead()}
        scripted["fc.weight"] = np.eye(WIDTH, 3 * WIDTH, dtype=np.float32)
    scripted |= weights or {}
    header = {"mtp": _mtp, "assistant": _assistant, "eagle3": _eagle3, "dflash": _dflash}[kind]()

    def adjust(name, values):
        if reads == "state" and name.endswith(("attn_output.weight", "ffn_down.weight")):
            return 0 * values
        return scripted[name] if name in scripted else _common_weights(name, values)

    return write_model(path, header, seed=2, adjust=adjust, metadata=metadata)


def write_pair(folder, kind, **options):
    """Return a model and, beside it, its drafter, named as publishers do."""
    name = f"{'mtp' if kind == 'assistant' else kind}-tiny-F32.gguf"
    model = write_target(folder / "tiny-F32.gguf", kind)
    return model, DrafterParams(str(write_drafter(folder / name, kind, **options)), kind)
