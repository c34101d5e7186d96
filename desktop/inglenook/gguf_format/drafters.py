"""Drafters: files that go with one model, and guess its next tokens from its hidden states."""

from typing import Literal

from inglenook.base.i18n import tr
from inglenook.gguf_format.header import BadModelFile, Header

# An assistant is Gemma 4's kind of multi-token prediction (MTP). It has no cache, and attends to the model's.
DrafterKind = Literal["mtp", "assistant", "eagle3", "dflash"]

_KINDS: dict[str, DrafterKind] = {"gemma4-assistant": "assistant", "eagle3": "eagle3", "dflash": "dflash"}
# The key under which each kind states the width of its model.
_WIDTH_KEYS = {"assistant": "embedding_length_out", "eagle3": "target_hidden_size"}


def drafter_kind(header: Header) -> DrafterKind | None:
    """None if the file is no drafter that the engine can run."""
    if header.architecture in _KINDS:
        return _KINDS[header.architecture]
    # An MTP file has the model's own header, but only the layers that were added for it.
    has_first_layer = any(tensor.layer == 0 for tensor in header.tensors)
    is_mtp = header.number("nextn_predict_layers") and not has_first_layer and "split.count" not in header.metadata
    return "mtp" if is_mtp else None


def layers_read(drafter: Header) -> list[int]:
    """List the model's layers whose input a drafter reads. MTP lists none, and reads the model's last state."""
    layers = drafter.metadata.get(f"{drafter.architecture}.target_layers")
    return [layer for layer in layers if isinstance(layer, int)] if isinstance(layers, list) else []


def _trunk_layers(model: Header) -> int:
    return model.number("block_count") - model.number("nextn_predict_layers")


def _suits(drafter: Header, kind: DrafterKind, model: Header) -> bool:
    if drafter.number(_WIDTH_KEYS.get(kind, "embedding_length")) != model.number("embedding_length"):
        return False
    if drafter.vocabulary_size != model.vocabulary_size:
        return False
    if kind == "assistant":
        return model.architecture == "gemma4"
    if kind == "mtp":
        return drafter.architecture == model.architecture and _trunk_layers(drafter) == _trunk_layers(model)
    layers = layers_read(drafter)
    return bool(layers) and all(0 <= layer <= _trunk_layers(model) for layer in layers)


def _is_whole(drafter: Header, kind: DrafterKind) -> bool:
    """The engine loads a file without these, and aborts when it drafts."""
    embeddings = (tensor for tensor in drafter.tensors if tensor.name == "token_embd.weight")
    if any(tensor.shape[-1] < drafter.vocabulary_size for tensor in embeddings):
        return False
    mask = drafter.metadata.get("tokenizer.ggml.mask_token_id")
    return kind != "dflash" or (isinstance(mask, int) and 0 <= mask < drafter.vocabulary_size)


def check_drafter(drafter: Header, model: Header, name: str) -> DrafterKind:
    """Refuse a file whose header shows that it cannot draft for this model."""
    kind = drafter_kind(drafter)
    if not kind:
        raise BadModelFile(tr("{file} is not an MTP, EAGLE-3 or DFlash drafter. Choose another file.", file=name))
    if not _suits(drafter, kind, model):
        raise BadModelFile(tr("{file} was made for another model. Get the drafter that goes with this one.", file=name))
    if not _is_whole(drafter, kind):
        raise BadModelFile(tr("{file} is damaged: a token that it needs is missing. Download it again.", file=name))
    return kind
