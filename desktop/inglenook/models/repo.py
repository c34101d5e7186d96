"""A repository on the hub, and the models that its files make up."""

from collections import Counter
from dataclasses import dataclass
from pathlib import PurePosixPath

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.gguf_format.header import is_first_shard, model_stem, shard_names
from inglenook.gguf_format.pieces import whole_name
from inglenook.models.names import looks_like_sidecar, quant_in_name


@dataclass(frozen=True)
class HubFile:
    path: str
    size_bytes: int
    digest: str  # SHA-256 of a large file; a small one has only git's SHA-1


@dataclass(frozen=True)
class Variant:
    """One GGUF model, in one file or in shards."""

    label: str
    files: tuple[HubFile, ...]

    @property
    def size_bytes(self) -> int:
        return sum(file.size_bytes for file in self.files)

    @property
    def looks_like_sidecar(self) -> bool:
        return looks_like_sidecar(self.files[0].path)


@dataclass(frozen=True)
class Listing:
    id: str
    downloads: int = 0
    likes: int = 0
    gated: bool = False
    parameters: int = 0
    trained_context: int = 0
    licence: str = ""
    updated: str = ""


@dataclass(frozen=True)
class Repo:
    listing: Listing
    commit: str
    files: dict[str, HubFile]

    @property
    def id(self) -> str:
        return self.listing.id

    @property
    def variants(self) -> list[Variant]:
        """List every whole GGUF, the largest first. A label is the quantization where that is unique."""
        groups = []
        for path in self.files:
            if path.lower().endswith(".gguf") and is_first_shard(path):
                parts = shard_names(path)
                # Publishers often offer one model both whole and in shards.
                is_twin = len(parts) > 1 and f"{model_stem(path)}.gguf" in self.files
                if not is_twin and all(part in self.files for part in parts):
                    groups.append(tuple(self.files[part] for part in parts))
        groups.sort(key=lambda files: (len(files), files[0].path))

        def labels(path: str) -> tuple[str, ...]:
            quant = "" if looks_like_sidecar(path) else quant_in_name(path)
            return (
                quant,
                model_stem(PurePosixPath(path).name),
                model_stem(path).replace("/", "_"),
                path.replace("/", "_"),
            )

        uses = Counter(label for files in groups for label in set(labels(files[0].path)))
        variants = [
            Variant(next((one for one in labels(files[0].path) if one and uses[one] == 1), files[0].path), files)
            for files in groups
        ]
        return sorted(variants, key=lambda variant: -variant.size_bytes)

    def refuse_pieces(self, wanted: str = "") -> None:
        """Raise if the repository has the `wanted` quantization, or any, as pieces of one file."""
        for path in self.files:
            whole = whole_name(PurePosixPath(path).name)
            if whole and wanted.lower() in ("", whole.lower(), quant_in_name(whole).lower()):
                raise UserError(
                    tr(
                        "{repo} has {file} only in pieces, which Inglenook does not download. "
                        "Download them with a browser, and open the first to see how to join them.",
                        repo=self.id,
                        file=whole,
                    )
                )

    def variant(self, wanted: str) -> Variant:
        """Find a variant by its label, its quantization or a file's name."""
        variants = self.variants
        key = wanted.lower()
        for variant in variants:
            if key in (
                variant.label.lower(),
                *(PurePosixPath(file.path).name.lower() for file in variant.files),
            ):
                return variant
        models = [variant for variant in variants if not variant.looks_like_sidecar]
        near = [one for one in models if quant_in_name(one.files[0].path).lower() in (key, f"ud-{key}")]
        if len(near) == 1:
            return near[0]
        offered = ", ".join(variant.label for variant in near or models)
        if near:
            raise UserError(
                tr(
                    "{repo} has several files for {quant}. Choose one of: {offered}.",
                    repo=self.id,
                    quant=wanted,
                    offered=offered,
                )
            )
        self.refuse_pieces(wanted)
        raise UserError(
            tr("{repo} has no {quant}. Choose one of: {offered}.", repo=self.id, quant=wanted, offered=offered)
        )
