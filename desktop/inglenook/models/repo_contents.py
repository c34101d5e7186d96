"""What a repository or a folder has to offer, found out without fetching any weights."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from inglenook.base.errors import UserError
from inglenook.base.i18n import joined, tr
from inglenook.base.tasks import Stage, Task
from inglenook.gguf_format.drafters import check_drafter
from inglenook.gguf_format.header import BadModelFile, Header, ReadAt, check_model
from inglenook.gguf_format.quants import MAKEABLE, SIXTEEN_BIT
from inglenook.models import drafters, projectors
from inglenook.models.hub_errors import retrying
from inglenook.models.names import not_a_model, role_of
from inglenook.models.repo import HubFile, Repo, Variant

if TYPE_CHECKING:
    from inglenook.models.convert.checkpoint import Checkpoint
    from inglenook.models.hub import Hub

# What the estimator chooses among when it converts; any of MAKEABLE can be asked for by name.
USUAL_QUANTS = ("F16", "Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "Q4_0", "Q3_K_M")
_MAX_DOUBTS = 6


class NotAModel(UserError):
    pass


@dataclass
class GgufContents:
    hub: "Hub"
    repo: Repo
    variants: list[Variant]
    headers: dict[str, Header] = field(default_factory=dict)  # those read so far, by label
    _companion_headers: dict[str, Header] = field(default_factory=dict, init=False)

    @property
    def name(self) -> str:
        return self.repo.id

    def header(self, variant: Variant, task: Task) -> Header:
        """Read a variant's own header. If it shows that this is no model, the variant is withdrawn."""
        if variant.label not in self.headers:
            header = retrying(lambda: self.hub.header(self.repo, variant, task), task)
            if (role := role_of(header)) not in ("chat", "embedding"):
                self.variants = [other for other in self.variants if other != variant]
                raise NotAModel(joined(" ", (not_a_model(variant.files[0].path, role), tr("Choose another file."))))
            self.headers[variant.label] = check_model(header, variant.files[0].path)
        return self.headers[variant.label]

    def projector(self, variant: Variant, task: Task) -> tuple[HubFile, Header] | None:
        """Find the file that a variant sees with. One header stands for every variant's width."""
        named = projectors.candidates(PurePosixPath(variant.files[0].path), map(PurePosixPath, self.repo.files))
        for file in (self.repo.files[str(path)] for path in named[:_MAX_DOUBTS]):
            model = next(iter(self.headers.values()), None) or self.header(variant, task)
            with suppress(BadModelFile):
                header = self._companion_header(file, task)
                if projectors.model_width(header) == model.number("embedding_length"):
                    return file, header
        return None

    def drafter(self, variant: Variant, task: Task) -> tuple[HubFile, Header] | None:
        """Find the file that guesses ahead for a variant. A model with an MTP layer of its own needs no second one."""
        named = drafters.candidates(PurePosixPath(variant.files[0].path), map(PurePosixPath, self.repo.files))
        for file in (self.repo.files[str(path)] for path in named[:_MAX_DOUBTS]):
            model = self.headers.get(variant.label) or next(iter(self.headers.values()), None)
            model = model or self.header(variant, task)
            has_own_layer = any(".nextn." in tensor.name for tensor in model.tensors)
            with suppress(BadModelFile):
                header = self._companion_header(file, task)
                if check_drafter(header, model, file.path) != "mtp" or not has_own_layer:
                    return file, header
        return None

    def _companion_header(self, file: HubFile, task: Task) -> Header:
        if file.path not in self._companion_headers:
            header = retrying(lambda: self.hub.header(self.repo, Variant(file.path, (file,)), task), task)
            self._companion_headers[file.path] = header
        return self._companion_headers[file.path]

    def settle_doubts(self, task: Task) -> None:
        """Let the header decide wherever a file's name and its size tell different stories."""
        plain = sorted(one.size_bytes for one in self.variants if not one.looks_like_sidecar)
        usual = plain[len(plain) // 2] if plain else 0
        doubtful = [one for one in self.variants if one.looks_like_sidecar == (one.size_bytes > usual / 4)]
        if len(plain) <= 2:  # too few sizes to tell what is usual
            doubtful += [one for one in self.variants if not one.looks_like_sidecar and one not in doubtful]
        self.variants = [one for one in self.variants if not one.looks_like_sidecar or one in doubtful[:_MAX_DOUBTS]]
        for variant in doubtful[:_MAX_DOUBTS]:
            try:
                self.header(variant, task)
            except NotAModel:
                continue


@dataclass(frozen=True)
class CheckpointContents:
    name: str
    checkpoint: "Checkpoint"
    origin: Repo | Path

    @property
    def projector_file(self) -> str:
        return f"mmproj-{self.name.partition('/')[2]}-F16.gguf"

    @staticmethod
    def check_quant(quant: str) -> str:
        quant = {"FP16": "F16"}.get(quant.upper(), quant.upper())
        if quant not in (*SIXTEEN_BIT, *MAKEABLE):
            raise UserError(
                tr(
                    "Inglenook cannot make {quant}. Choose one of: {offered}.",
                    quant=quant,
                    offered=", ".join((*SIXTEEN_BIT, *MAKEABLE)),
                )
            )
        return quant


RepoContents = GgufContents | CheckpointContents


def contents_of_repo(hub: "Hub", repo: Repo, quant: str, task: Task) -> RepoContents:
    from inglenook.models.convert.checkpoint import is_checkpoint, read_checkpoint

    models = [variant.label.upper() for variant in repo.variants if not variant.looks_like_sidecar]
    must_make = not models or (quant.upper() in (*SIXTEEN_BIT, *MAKEABLE) and quant.upper() not in models)
    if is_checkpoint(repo.files) and must_make:
        task.report(Stage.READING_DESCRIPTION)
        sizes = {path: file.size_bytes for path, file in repo.files.items()}
        name = repo.id.partition("/")[2]
        checkpoint = retrying(
            lambda: read_checkpoint(name, sizes, lambda path: hub.reading(repo, repo.files[path], task)), task
        )
        return CheckpointContents(repo.id, checkpoint, repo)
    if not repo.variants:
        repo.refuse_pieces()
        raise UserError(
            tr("{repo} has neither GGUF files nor safetensors weights. Look for a GGUF version of it.", repo=repo.id)
        )
    return GgufContents(hub, repo, repo.variants)


def contents_of_folder(folder: Path) -> CheckpointContents:
    from inglenook.models.convert.checkpoint import is_checkpoint, read_checkpoint

    @contextmanager
    def reading(name: str) -> Iterator[ReadAt]:
        with (folder / name).open("rb") as file:
            yield lambda _, length: file.read(length)

    files = (file for file in (*folder.iterdir(), *folder.glob("*_Pooling/*")) if file.is_file())
    sizes = {file.relative_to(folder).as_posix(): file.stat().st_size for file in files}
    if not is_checkpoint(sizes):
        raise UserError(
            tr(
                "{folder} has no config.json with model.safetensors beside it. "
                "Give the folder that holds them, or a .gguf file.",
                folder=folder,
            )
        )
    # In Hugging Face's cache, the folder itself is named after a commit.
    name = folder.parent.parent.name.rpartition("--")[2] if folder.parent.name == "snapshots" else folder.name
    return CheckpointContents(f"local/{name}", read_checkpoint(name, sizes, reading), folder)
