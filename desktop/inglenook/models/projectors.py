"""Which projector is a model's. A projector is a second file, with which a model sees images."""

import functools
from collections.abc import Iterable
from pathlib import Path, PurePath

from inglenook.gguf_format.header import BadModelFile, Header, read_header
from inglenook.models.companions import files_near, paired_by_name
from inglenook.models.names import quant_in_name, role_of

# F16 is the quickest on a CPU. A projector is too small, and too easily harmed, to be worth fewer bits.
_BEST_TYPES = ("F16", "BF16", "Q8_0", "F32")
_EMPTY_WORDS = {"mmproj", "vision", "projector"}
# These kinds state the encoder's own width. The model's is that of their last layer.
_LAST_LAYERS = {"mlp": "mm.2.weight", "resampler": "resampler.proj.weight"}


def model_width(projector: Header) -> int:
    """Return the width of the models that a file can show images to; 0 if it is no such projector."""
    if role_of(projector) != "projector" or not projector.metadata.get("clip.has_vision_encoder"):
        return 0
    last_layer = _LAST_LAYERS.get(projector.text("clip.projector_type"))
    shape = next((tensor.shape for tensor in projector.tensors if tensor.name == last_layer), None)
    return shape[-1] if shape else projector.number("vision.projection_dim")


def _rank(projector: PurePath) -> tuple[int, ...]:
    kind = quant_in_name(projector.name)
    return (_BEST_TYPES.index(kind) if kind in _BEST_TYPES else len(_BEST_TYPES),)


def candidates(model: PurePath, files: Iterable[PurePath]) -> list[PurePath]:
    """List the files that may be a model's projector by their names, the likeliest first."""
    return paired_by_name(model, files, lambda name: "mmproj" in name.lower(), _EMPTY_WORDS, _rank)


@functools.lru_cache(maxsize=256)
def _width_of_file(path: Path, _size_bytes: int, _changed_ns: int) -> int:
    try:
        return model_width(read_header(path))
    except BadModelFile:
        return 0


def fits(projector: Path, width: int) -> bool:
    try:
        stat = projector.stat()
        return 0 < width == _width_of_file(projector, stat.st_size, stat.st_mtime_ns)
    except OSError:
        return False


def projector_beside(model: Path, width: int) -> Path | None:
    return next((Path(one) for one in candidates(model, files_near(model)) if fits(Path(one), width)), None)
