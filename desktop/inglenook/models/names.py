"""What the names of repositories and files say. A name is a hint; the header decides."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal
from urllib.parse import unquote, urlsplit

from inglenook.base.i18n import tr
from inglenook.gguf_format import voices
from inglenook.gguf_format.drafters import drafter_kind
from inglenook.gguf_format.header import Header, model_stem

Role = Literal[
    "chat",
    "embedding",
    "projector",
    "importance matrix",
    "draft head",
    "adapter",
    "vocabulary",
    "ocr",
    "speech",
    "voice",
]
LISTED_ROLES = ("chat", "embedding", "speech", "voice")

_REPO = re.compile(r"(\w[\w.-]{0,95}/\w[\w.-]{0,95})(?::([^:]{1,255}))?", re.ASCII)
QUANT = re.compile(
    r"(?<![a-z0-9])(UD-)?(I?Q[1-8](?:_(?:[01K]|XXS|XS|NL|S|M)(?:_(?:XXL|XL|[SML]))?)|TQ[12]_0|I2_S"
    r"|MXFP4(?:_MOE)?|NVFP4|BF16|FP?16|FP?32)(?![a-z0-9])",
    re.IGNORECASE,
)
# A name that starts with "mtp" is a draft head's. Further on, it marks a whole model that keeps those layers.
_SIDECAR = re.compile(
    r"mmproj|^mtp[-_.]|(^|[-_.])(dflash2?|dspark|eagle3?|lora)[-_.]|^gemma-?4-.*-it-assistant[-_.]", re.IGNORECASE
)


@dataclass(frozen=True)
class Reference:
    repo: str
    quant: str = ""  # or a file's name

    def __str__(self) -> str:
        return f"{self.repo}:{self.quant}" if self.quant else self.repo


def parse_reference(text: str) -> Reference | None:
    """Read `owner/repo[:QUANT]`, or the address of a repository or of one of its files."""
    text = text.strip()
    if re.match(r"(?i)https?://[\w.:-]+/|(www\.)?(hf\.co|huggingface\.co)/", text):
        parts = unquote(urlsplit(text if "://" in text else f"//{text}").path).strip("/").split("/")
        is_file = len(parts) > 4 and parts[2] in ("blob", "resolve") and parts[-1].lower().endswith(".gguf")
        text = "/".join(parts[:2]) + (f":{parts[-1]}" if is_file else "")
    match = _REPO.fullmatch(text)
    if not match or ".." in match[1] or not is_safe_path(match[1]):
        return None
    return Reference(match[1], match[2] or "")


def is_safe_path(path: str) -> bool:
    """Say whether a path from a server stays inside the folder that it is joined to, on every system."""
    reserved = r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?"
    return all(
        part
        and part[-1] not in ". "
        and not re.search(r'[\\:*?"<>|\x00-\x1f]', part)
        and not re.fullmatch(reserved, part)
        for part in path.split("/")
    )


def quant_in_name(path: str) -> str:
    name = PurePosixPath(path)
    for text in (model_stem(name.name), name.parent.name):
        if found := QUANT.search(text):
            return found[0].upper().replace("FP16", "F16").replace("FP32", "F32")
    return ""


def looks_like_sidecar(path: str) -> bool:
    name = PurePosixPath(path).name
    is_matrix = "imatrix" in name.lower() and not quant_in_name(name) and "bpw" not in name.lower()
    return is_matrix or bool(_SIDECAR.search(name))


def not_a_model(file: str, role: Role) -> str:
    """Say what a file is that only goes with a model."""
    return {
        "embedding": tr("{file} is an embedding model, and cannot chat.", file=file),
        "speech": tr("{file} is a speech model, and cannot chat.", file=file),
        "voice": tr("{file} is a voice, and cannot chat.", file=file),
        "projector": tr("{file} is not a model but a model's projector.", file=file),
        "importance matrix": tr("{file} is not a model but a model's importance matrix.", file=file),
        "draft head": tr("{file} is not a model but a model's draft head.", file=file),
        "adapter": tr("{file} is not a model but a model's adapter.", file=file),
        "vocabulary": tr("{file} is not a model but a model's vocabulary.", file=file),
    }[role]


def role_of(header: Header) -> Role:
    kind = header.text("general.type")
    architecture = header.architecture
    if kind == "imatrix" or "imatrix.chunk_count" in header.metadata:
        return "importance matrix"
    if kind == "mmproj" or architecture == "clip":
        return "projector"
    if kind == "adapter":
        return "adapter"
    if not header.tensors:
        return "vocabulary"
    if any(key.startswith("stt.") for key in header.metadata):
        return "speech"
    if architecture == voices.ARCHITECTURE:
        return "voice"
    if drafter_kind(header) or re.search(r"eagle|dflash|dspark|assistant|mtp", architecture):
        return "draft head"
    return "embedding" if header.number("pooling_type") or "bert" in architecture else "chat"


def is_reranker(header: Header) -> bool:
    """It is an embedding model with a classifier on top."""
    return any(tensor.name in ("cls.weight", "cls.output.weight") for tensor in header.tensors)
