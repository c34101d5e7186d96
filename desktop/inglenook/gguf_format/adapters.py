"""LoRA adapters: small files that change what a model's weights do."""

import re
from dataclasses import dataclass
from pathlib import Path

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.units import number_text
from inglenook.gguf_format.header import BadModelFile, Header, read_header

MAX_SCALE = 10


@dataclass(frozen=True)
class Adapter:
    path: Path
    scale: float = 1.0


def parse_adapter(text: str) -> Adapter:
    """Read FILE or FILE:SCALE."""
    given = re.fullmatch(r"(.+):(-?\d*\.?\d+)", text)
    file, scale = (given[1], float(given[2])) if given else (text, 1.0)
    if abs(scale) > MAX_SCALE:
        raise UserError(
            tr(
                "The adapter's scale is {scale}. Choose one from -{limit} to {limit}.",
                scale=number_text(scale, None, grouped=False),
                limit=MAX_SCALE,
            )
        )
    return Adapter(Path(file).absolute(), scale)


def read_adapter(path: Path, model: Header) -> Header:
    """Return an adapter's header, or say why it does not suit the model."""
    if not path.is_file():
        raise BadModelFile(
            tr("The adapter {path} is not there. Plug its disk in, or remove it from the model.", path=path)
        )
    header = read_header(path)
    if header.text("general.type") != "adapter" or header.text("adapter.type") != "lora":
        raise BadModelFile(
            tr("{file} is not a LoRA adapter. Choose a GGUF file that was converted from one.", file=path.name)
        )
    shapes = {tensor.name: tensor.shape for tensor in model.tensors}
    # Of a weight's two factors, the first has its input width and the second its output width.
    suits = header.architecture == model.architecture
    for tensor in header.tensors:
        weight, _, factor = tensor.name.rpartition(".lora_")
        if weight and not weight.startswith("token_embd."):
            side = 0 if factor == "a" else 1
            suits = suits and shapes.get(weight, ())[side : side + 1] == tensor.shape[side : side + 1]
    if not suits:
        raise BadModelFile(
            tr("The adapter {file} was made for another model. Use it with that one, or remove it.", file=path.name)
        )
    return header
