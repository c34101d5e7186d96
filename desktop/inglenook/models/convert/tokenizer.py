"""A checkpoint's tokenizer, as GGUF metadata. One that the engine would split differently is refused."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gguf
from gguf import TokenType

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.models.convert.config import CannotConvert, read_json

_CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
_REST = r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_TEKKEN = rf"[^\r\n\p{{L}}\p{{N}}]?{_UPPER}*{_LOWER}+|[^\r\n\p{{L}}\p{{N}}]?{_UPPER}+{_LOWER}*|\p{{N}}"
# How text is cut before merging, and whether a whole known word skips the merges, to the engine's name for it.
_SPLITTERS = {
    (("gpt-2",), False): "gpt-2",
    (("digits", "gpt-2"), False): "smollm",
    ((_CONTRACTIONS + r"\p{N}" + _REST,), False): "qwen2",
    ((_CONTRACTIONS + r"\p{N}{1,3}" + _REST,), True): "llama-bpe",
    ((_CONTRACTIONS + r"\p{N}{1,3}" + _REST,), False): "smaug-bpe",
    ((_TEKKEN + _REST.replace(r"+[\r\n]*", r"+[\r\n/]*"),), True): "tekken",
}
_LOOKS_LIKE_CONTROL = re.compile(r"<[|｜].*[|｜]>|<unused.*>|<pad>|<mask>", re.DOTALL).fullmatch


@dataclass(frozen=True)
class _Added:
    content: str
    id: int = -1
    special: bool = False


@dataclass(frozen=True)
class _Model:
    type: str = "BPE"
    vocab: dict[str, int] | list[Any] = field(default_factory=dict)
    merges: list[str | list[str]] = field(default_factory=list)
    byte_fallback: bool = False
    ignore_merges: bool = False
    unk_token: str | None = None


@dataclass(frozen=True)
class _TokenizerFile:
    model: _Model
    added_tokens: list[_Added] = field(default_factory=list)
    pre_tokenizer: dict[str, Any] | None = None
    normalizer: dict[str, Any] | None = None


@dataclass(frozen=True)
class _TokenizerConfig:
    added_tokens_decoder: dict[int, _Added] = field(default_factory=dict)
    add_prefix_space: bool | None = None
    clean_up_tokenization_spaces: bool | None = None


class _Table:
    """Ids that the tokenizer does not use pad the table out to the embedding's size."""

    def __init__(self, size: int) -> None:
        self.texts = [f"[PAD{token}]" for token in range(size)]
        self.types = [TokenType.UNUSED] * size
        self.scores = [-10000.0] * size

    def put(self, token: int, text: str, kind: TokenType, score: float = -1000.0) -> None:
        if not 0 <= token < len(self.texts):
            raise CannotConvert(
                tr(
                    "Its tokenizer has a token {token}, and its weights only {size}.",
                    token=str(token),
                    size=str(len(self.texts)),
                )
            )
        self.texts[token] = text
        self.types[token] = kind
        self.scores[token] = score

    def put_added(self, token: int, added: _Added) -> None:
        if token >= len(self.texts):  # a padding token that the model never learnt
            return
        if added.special or _LOOKS_LIKE_CONTROL(added.content):
            self.put(token, added.content, TokenType.CONTROL)
        else:
            self.put(token, added.content.replace("▁", " "), TokenType.USER_DEFINED)


def _cuts(step: Any) -> tuple[str, ...]:
    match step:
        case {"type": "Sequence", "pretokenizers": list(steps)}:
            return tuple(cut for one in steps for cut in _cuts(one))
        case {"type": "ByteLevel"} if not step.get("add_prefix_space"):
            return ("gpt-2",) if step.get("use_regex", True) else ()
        case {"type": "Digits", "individual_digits": True}:
            return ("digits",)
        case {"type": "Split", "pattern": {"Regex": str(pattern)}, "behavior": "Isolated"}:
            return (pattern,)
    return ("unknown",)


def _splitter_name(file: _TokenizerFile) -> str:
    name = _SPLITTERS.get((_cuts(file.pre_tokenizer), file.model.ignore_merges))
    if not name or file.normalizer not in (None, {"type": "NFC"}, {"type": "Sequence", "normalizers": []}):
        raise CannotConvert(
            tr("Its tokenizer splits text in a way that is not known here, and a guess would harm answers.")
        )
    return name


def _fill_from_sentencepiece(table: _Table, path: Path) -> None:
    import sentencepiece

    try:
        model = sentencepiece.SentencePieceProcessor(model_proto=path.read_bytes())
    except (RuntimeError, OSError):
        raise CannotConvert(tr("Its tokenizer.model is not a SentencePiece model.")) from None
    tests = (
        (model.IsUnknown, TokenType.UNKNOWN),
        (model.IsControl, TokenType.CONTROL),
        (model.IsUnused, TokenType.UNUSED),
        (model.IsByte, TokenType.BYTE),
    )
    for token in range(min(model.vocab_size(), len(table.texts))):
        kind = next((kind for test, kind in tests if test(token)), TokenType.NORMAL)
        table.put(token, model.IdToPiece(token), kind, model.GetScore(token))


def _fill_from_json(table: _Table, file: _TokenizerFile) -> None:
    if file.model.type != "BPE" or not isinstance(file.model.vocab, dict):
        raise CannotConvert(tr("Its tokenizer is of the kind {kind}.", kind=file.model.type[:40]))
    # SentencePiece joins the pair with the highest score first, so the order of the merges gives the scores.
    ranks: dict[str, int] = {}
    for rank, merge in enumerate(file.model.merges if file.model.byte_fallback else ()):
        ranks.setdefault("".join(merge.split(" ", 1) if isinstance(merge, str) else merge), rank)
    for text, token in file.model.vocab.items():
        is_byte = file.model.byte_fallback and re.fullmatch(r"<0x[0-9A-F]{2}>", text)
        table.put(token, text, TokenType.BYTE if is_byte else TokenType.NORMAL, -float(ranks.get(text, len(ranks))))
    for added in file.added_tokens:
        table.put_added(added.id, added)


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path, size: int) -> None:
    table = _Table(size)
    settings = _TokenizerConfig()
    if (path := folder / "tokenizer_config.json").exists():
        settings = read_json(path, _TokenizerConfig)
    file = read_json(path, _TokenizerFile) if (path := folder / "tokenizer.json").exists() else None
    # Some Llama 3 repositories carry a tokenizer.model of another format beside tokenizer.json.
    splitter = _splitter_name(file) if file and file.model.type == "BPE" and not file.model.byte_fallback else ""
    if not splitter and (path := folder / "tokenizer.model").exists():
        _fill_from_sentencepiece(table, path)
        if (path := folder / "added_tokens.json").exists():
            for text, token in read_json(path, dict[str, int]).items():
                table.put_added(token, _Added(text))
        for added in file.added_tokens if file else ():
            if 0 <= added.id < size and table.types[added.id] == TokenType.UNUSED:
                table.put_added(added.id, added)
    elif file:
        _fill_from_json(table, file)
    else:
        raise CannotConvert(tr("It has neither tokenizer.json nor tokenizer.model."))
    for token, added in settings.added_tokens_decoder.items():
        table.put_added(token, added)

    writer.add_tokenizer_model("gpt2" if splitter else "llama")
    writer.add_tokenizer_pre(splitter or "default")
    writer.add_token_list(table.texts)
    writer.add_token_types(table.types)
    if not splitter:
        writer.add_token_scores(table.scores)
    if settings.add_prefix_space is not None:
        writer.add_add_space_prefix(settings.add_prefix_space)
    if splitter and file:
        writer.add_bool("tokenizer.ggml.normalizer.nfc", file.normalizer == {"type": "NFC"})
        writer.add_bool("tokenizer.ggml.clean_spaces", settings.clean_up_tokenization_spaces is True)
    add_special_tokens(writer, folder, size, merges=bool(splitter))
    # The engine would add one for Llama 3's splitter, even where this tokenizer does not.
    if splitter and gguf.Keys.Tokenizer.ADD_BOS not in writer.kv_data[0]:
        writer.add_add_bos_token(False)


def add_special_tokens(writer: gguf.GGUFWriter, folder: Path, size: int, *, merges: bool) -> None:
    try:
        special = gguf.SpecialVocab(folder, load_merges=merges, n_vocab=size)
        # The file outranks tokenizer_config.json in transformers and in llama.cpp, but not yet in gguf 0.19.
        if (path := folder / "chat_template.jinja").exists():
            special.chat_template = path.read_text("utf-8")
        special.add_to_gguf(writer, quiet=True)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(
            tr("The tokenizer's files are not as expected ({error}). Download them again.", error=error)
        ) from None
