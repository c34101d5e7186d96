"""BERT encoders, as sentence-transformers publishes them: embedding models and rerankers."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gguf
from gguf import TokenType

from inglenook.base.i18n import tr
from inglenook.models.convert.config import CannotConvert, Config, read_json
from inglenook.models.convert.pooling import pooling_of


@dataclass(frozen=True)
class _WordPiece:
    type: str = "WordPiece"
    vocab: Any = None


@dataclass(frozen=True)
class _Added:
    id: int
    special: bool = False


@dataclass(frozen=True)
class _TokenizerFile:
    model: _WordPiece
    normalizer: dict[str, Any] | None = None
    added_tokens: list[_Added] = field(default_factory=list)


def tensor_name(name: str, config: Config) -> str:
    """Return a tensor's usual name, or nothing for one that an embedding does not use."""
    name = name.removeprefix("bert.").replace(".gamma", ".weight").replace(".beta", ".bias")
    if config.reranks and name.startswith(("pooler.", "classifier.")):
        return name.replace("classifier.", "classifier.out_proj.").replace("pooler.dense.", "classifier.dense.")
    return "" if name.startswith(("pooler.", "cls.")) or name == "embeddings.position_ids" else name


def add_bert(writer: gguf.GGUFWriter, folder: Path, config: Config) -> None:
    if not (folder / "tokenizer.json").exists():
        raise CannotConvert(tr("It has no tokenizer.json."))
    file = read_json(folder / "tokenizer.json", _TokenizerFile)
    vocabulary = file.model.vocab
    normalizer = file.normalizer or {}
    if file.model.type != "WordPiece" or not isinstance(vocabulary, dict) or normalizer.get("type") != "BertNormalizer":
        raise CannotConvert(tr("Its tokenizer is not BERT's own WordPiece."))
    special = {added.id for added in file.added_tokens if added.special}
    texts = [f"[PAD{token}]" for token in range(config.vocab_size)]
    types = [TokenType.UNUSED] * config.vocab_size
    for text, token in vocabulary.items():
        if not (isinstance(token, int) and 0 <= token < config.vocab_size):
            raise CannotConvert(tr("Its tokenizer has more tokens than its weights."))
        # WordPiece marks the middle of a word; the engine marks its start.
        marked = text[2:] if text.startswith("##") else f"▁{text}"
        texts[token] = text if token in special else marked
        types[token] = TokenType.CONTROL if token in special else TokenType.NORMAL
    writer.add_layer_norm_eps(config.layer_norm_eps)
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.RANK if config.reranks else pooling_of(folder) or gguf.PoolingType.MEAN)
    writer.add_token_type_count(config.type_vocab_size)
    writer.add_tokenizer_model("bert")
    writer.add_token_list(texts)
    writer.add_token_types(types)
    lowercase = bool(normalizer.get("lowercase", True))
    strips = normalizer.get("strip_accents")
    writer.add_bool("tokenizer.ggml.normalizer.lowercase", lowercase)
    writer.add_bool("tokenizer.ggml.normalizer.strip_accents", lowercase if strips is None else bool(strips))
    for text, add in (
        ("[CLS]", writer.add_bos_token_id),
        ("[SEP]", writer.add_sep_token_id),
        ("[SEP]", writer.add_eos_token_id),
        ("[UNK]", writer.add_unk_token_id),
    ):
        if text not in vocabulary:
            raise CannotConvert(tr("Its tokenizer has no {token}.", token=text))
        add(vocabulary[text])
