"""Pulling a model: find it, or plan, download, convert, quantize, check, and only then list it."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from inglenook.app.estimate.computer import Computer
from inglenook.app.estimate.estimator import Estimate, Estimator
from inglenook.app.library.service import LibraryService, existing_path
from inglenook.app.library.speech_pull import pull_speech
from inglenook.base.errors import UserError
from inglenook.base.i18n import joined, tr
from inglenook.base.tasks import Stage, Task
from inglenook.base.units import list_text
from inglenook.config.network import OfflineError
from inglenook.engine.probe.probe import quantize_in_child
from inglenook.gguf_format.header import BadModelFile, ForAnotherEngine, check_model, read_header
from inglenook.gguf_format.quants import MAKEABLE, SIXTEEN_BIT
from inglenook.models import model_store, projectors
from inglenook.models.download import Download, check_room, staging
from inglenook.models.hub_errors import HubError, Unreachable, retrying
from inglenook.models.library import LocalModel, describe
from inglenook.models.names import Reference, not_a_model, parse_reference
from inglenook.models.repo import HubFile, Repo, Variant
from inglenook.models.repo_contents import (
    CheckpointContents,
    GgufContents,
    RepoContents,
    contents_of_folder,
    contents_of_repo,
)
from inglenook.models.speech_repos import speech_files
from inglenook.planner.machines import OtherMachine
from inglenook.planner.model.quality import bits_per_weight
from inglenook.planner.params import LoadParams
from inglenook.planner.plans import LoadConstraints

if TYPE_CHECKING:
    from inglenook.models.hub import Hub

# Families whose models come with a projector. Pulling any other model again asks the hub nothing.
_MAY_SEE = ("gemma3", "gemma3n", "gemma4", "mistral3", "qwen2vl", "qwen3vl", "qwen3vlmoe", "qwen35", "qwen35moe")
# The same for drafters.
_MAY_DRAFT = ("gemma4", "gpt-oss", "qwen3", "qwen3moe", "qwen35", "qwen35moe")
# How far the whole of a conversion has come after its download, and once only the last check remains.
_FETCHED = 0.7
_MADE = 0.99
Origin = Reference | tuple[Path, str]  # on a hub, or a folder of safetensors with the quantization to make


class NeedsFork(ForAnotherEngine):
    """A repository's files are for another engine. `query` finds the same model from other publishers."""

    def __init__(self, message: str, query: str) -> None:
        super().__init__(message)
        self.query = query


def _quant_of(origin: Origin) -> str:
    return origin.quant if isinstance(origin, Reference) else origin[1]


def lacks_projector(model: LocalModel) -> bool:
    """Say whether a model is ours, and its repository may have a projector that is not here."""
    return model.is_own and model.can_chat and not model.projector and model.architecture in _MAY_SEE


def _is_whole(drafter: Path) -> bool:
    return drafter.is_file() and not describe(drafter).problem


def _lacks_drafter(model: LocalModel) -> bool:
    if not (model.is_own and model.can_chat):
        return False
    return not _is_whole(Path(model.drafter)) if model.drafter else model.architecture in _MAY_DRAFT


def weights_to_fetch_bytes(contents: CheckpointContents) -> int:
    """A model that is converted here is downloaded in its original size, whichever quantization is made."""
    if not isinstance(contents.origin, Repo):
        return 0
    return sum(contents.origin.files[file].size_bytes for file in contents.checkpoint.weight_files)


class Puller:
    def __init__(
        self, library: LibraryService, computer: Computer, estimator: Estimator, hub: Callable[[], "Hub"]
    ) -> None:
        self._library = library
        self._computer = computer
        self._estimator = estimator
        self._hub = hub

    def origin(self, text: str) -> Origin:
        folder, _, quant = text.rpartition(":")
        for path, wanted in ((existing_path(text), ""), (existing_path(folder), quant)):
            if path and path.is_dir():
                return path.resolve(), wanted
        reference = parse_reference(text)
        if not reference or reference.repo.lower().endswith(".gguf"):
            raise UserError(
                tr(
                    "“{text}” is not a file, a model in the library, or a repository. "
                    "`inglenook list` shows your models; one on Hugging Face is written owner/repo.",
                    text=text,
                )
            )
        return reference

    def contents(self, origin: Origin, task: Task) -> RepoContents:
        if not isinstance(origin, Reference):
            return contents_of_folder(origin[0])
        return contents_of_repo(self._hub(), self._repo(origin, task), origin.quant, task)

    def _repo(self, origin: Reference, task: Task) -> Repo:
        hub = self._hub()
        task.report(Stage.ASKING_HUB)

        def listing() -> Repo | Unreachable:
            try:
                return hub.repo(origin.repo, task)
            except Unreachable as error:
                return error  # with no network, say so at once

        if isinstance(repo := retrying(listing, task), Unreachable):
            raise repo
        return repo

    @contextmanager
    def _naming_other_publishers(self, contents: RepoContents, task: Task) -> Iterator[None]:
        try:
            yield
        except ForAnotherEngine as error:
            if not isinstance(contents, GgufContents):
                raise
            query = re.sub(r"(?i)[-_.]gguf$", "", contents.name.partition("/")[2])
            others = []
            with suppress(HubError):
                found = contents.hub.search(query, "downloads", task).listings
                others = [one.id for one in found if one.id != contents.name and parse_reference(one.id)]
            named = tr("The hub also has {repositories}.", repositories=list_text(others[:3])) if others else ""
            raise NeedsFork(joined(" ", (str(error), named)), query) from None

    def offered(
        self, contents: RepoContents, task: Task, quant: str = "", other: OtherMachine | None = None
    ) -> tuple[Estimate, str]:
        """Estimate all that is on offer. Return the label of `quant` too, or else the recommended one's."""
        with self._naming_other_publishers(contents, task):
            return self._estimator.offered(contents, task, quant, other)

    def estimate(self, text: str, task: Task) -> tuple[Estimate, LoadConstraints, str]:
        """Return the estimate, the constraints and the quantization meant. A bare repository means all of it."""
        here = self._library.find(text)
        reference = None if existing_path(text) else parse_reference(text)
        if not here or (reference and not reference.quant):
            origin = self.origin(text)
            try:
                contents = self.contents(origin, task)
                estimate, quant = self.offered(contents, task, _quant_of(origin))
                return estimate, self._estimator.constraints(), quant
            except (HubError, OfflineError):
                if not here:
                    raise
        return self._estimator.local(here, task), self._estimator.constraints(here.name), here.quant

    def resolve(self, text: str, task: Task) -> LocalModel:
        """Return the model, fetching it if it is not here."""
        return self._library.find(text) or self.pull(text, task)

    def pull(self, text: str, task: Task) -> LocalModel:
        if (path := existing_path(text)) and path.is_file():
            return self._library.add_file(path)
        here = self._library.find(text)
        reference = parse_reference(text)
        if here and not here.problem and not (reference and not reference.quant):
            return self._with_companions(here, task)
        origin = self.origin(text)
        quant = _quant_of(origin)
        if isinstance(origin, Reference) and quant.upper() in MAKEABLE and (source := self._sixteen_bit(origin.repo)):
            return self.shrink(source, quant.upper(), task)
        if not isinstance(origin, Reference):
            return self._pull_contents(contents_of_folder(origin[0]), origin, task)
        repo = self._repo(origin, task)
        if found := speech_files(self._hub(), repo, quant, task):
            return pull_speech(self._library, self._hub(), repo, found, task)
        return self._pull_contents(contents_of_repo(self._hub(), repo, quant, task), origin, task)

    def _pull_contents(self, contents: RepoContents, origin: Origin, task: Task) -> LocalModel:
        if not (quant := _quant_of(origin)):
            estimate, quant = self.offered(contents, task)
            constraints = self._estimator.constraints()
            if not (plan := estimate.plan(constraints)).fits:
                advice = tr("To get it anyway, ask for {name}.", name=f"{contents.name}:{quant}")
                raise UserError(joined(" ", (estimate.reason(plan, constraints), advice)))
            task.remark(estimate.reason(plan, constraints))
        label = (
            contents.repo.variant(quant).label if isinstance(contents, GgufContents) else contents.check_quant(quant)
        )
        name = f"{contents.name}:{label}"
        # A folder is converted afresh, since its weights may have been trained further.
        if isinstance(origin, Reference) and (here := self._library.find(name, may_be_path=False)) and not here.problem:
            return self._with_companions(here, task)
        with staging(self._library.folder_for_writing(), name) as folder:
            try:
                if isinstance(contents, GgufContents):
                    path = self._download(contents, label, folder, task)
                else:
                    path = self._convert(contents, label, folder, task)
            except BadModelFile:
                shutil.rmtree(folder)  # more of the same bytes would not help
                raise
            shutil.rmtree(folder)
        return self._library.listed(path)

    def _with_companions(self, model: LocalModel, task: Task) -> LocalModel:
        """Fetch the projector or drafter of a model that came without it. With no hub, the model stays as it is."""
        reference = parse_reference(model.name)
        lacks_some = lacks_projector(model) or (self._estimator.speculates and _lacks_drafter(model))
        if not (reference and lacks_some) or model_store.is_converted(Path(model.path)):
            return model
        try:
            contents = self.contents(reference, task)
        except (HubError, OfflineError):
            return model
        if not isinstance(contents, GgufContents):
            return model
        with staging(self._library.folder_for_writing(), model.name) as folder:
            if files := self._companion_files(contents, contents.repo.variant(reference.quant), task):
                download = Download(contents.hub, contents.repo, files, folder, task)
                check_room(
                    folder,
                    download.missing_bytes,
                    tr("There is no room for the files that go with {model}.", model=model.name),
                )
                download.run()
                for file in files:
                    self._install_companion(contents.name, file.path, download.parts[file.path], contents.repo.commit)
        return self._library.listed(Path(model.path))

    def _projector_files(self, contents: GgufContents, variant: Variant, task: Task) -> list[HubFile]:
        """List a variant's projector, unless it has none or another quantization has brought it."""
        found = contents.projector(variant, task)
        is_here = found and projectors.fits(
            self._library.folder / contents.name / found[0].path, projectors.model_width(found[1])
        )
        return [found[0]] if found and not is_here else []

    def _drafter_files(self, contents: GgufContents, variant: Variant, task: Task) -> list[HubFile]:
        """List a variant's drafter, if this computer would use it and no other quantization has brought it."""
        found = self._estimator.speculates and contents.drafter(variant, task)
        if not found or _is_whole(self._library.folder / contents.name / found[0].path):
            return []
        estimate, label = self.offered(contents, task, variant.label)
        return [found[0]] if estimate.plan(self._estimator.constraints(), label).drafter else []

    def _companion_files(self, contents: GgufContents, variant: Variant, task: Task) -> list[HubFile]:
        return [*self._projector_files(contents, variant, task), *self._drafter_files(contents, variant, task)]

    def _install_companion(self, repo: str, file: str, staged: Path, origin: str) -> None:
        model_store.install(
            self._library.folder, model_store.Receipt(f"{repo}:{file}", origin), {f"{repo}/{file}": staged}
        )

    def _sixteen_bit(self, repo: str) -> LocalModel | None:
        """Find our own conversion. A publisher's smaller files may be better than what we would make."""
        found = (self._library.find(f"{repo}:{quant}", may_be_path=False) for quant in SIXTEEN_BIT)
        return next(
            (one for one in found if one and one.can_shrink and model_store.is_converted(Path(one.path))),
            None,
        )

    def _download(self, contents: GgufContents, label: str, folder: Path, task: Task) -> Path:
        variant = contents.repo.variant(label)
        name = f"{contents.name}:{label}"
        companions = self._companion_files(contents, variant, task)
        wanted = [*variant.files, *companions]
        download = Download(contents.hub, contents.repo, wanted, folder, task)
        check_room(folder, download.missing_bytes, tr("There is no room to download {model}.", model=name))
        if download.missing_bytes == sum(file.size_bytes for file in wanted):
            with self._computer.probing(task) as probe, self._naming_other_publishers(contents, task):
                self._estimator.profile(contents.header(variant, task), variant.files[0].path, probe)
        download.run()
        for file in companions:  # first, so that the model is never listed without them
            self._install_companion(contents.name, file.path, download.parts[file.path], contents.repo.commit)
        files = {f"{contents.name}/{file.path}": download.parts[file.path] for file in variant.files}
        return model_store.install(self._library.folder, model_store.Receipt(name, contents.repo.commit), files)

    def _convert(self, contents: CheckpointContents, quant: str, folder: Path, task: Task) -> Path:
        from inglenook.models.convert.write import write_gguf

        checkpoint = contents.checkpoint
        name = f"{contents.name}:{quant}"
        wide = quant if quant in SIXTEEN_BIT else checkpoint.native_quant
        with self._computer.probing(task) as probe:
            self._estimator.profile(checkpoint.header("F16"), contents.name, probe)
            scratch = sum(self._estimator.quantized_header(contents, one, probe).file_bytes for one in {wide, quant})
        if checkpoint.projector:
            scratch += checkpoint.projector.header("F16").file_bytes
        if isinstance(contents.origin, Repo):
            wanted = [contents.origin.files[file] for file in checkpoint.weight_files]
            download = Download(self._hub(), contents.origin, wanted, folder, task)
            check_room(
                folder,
                download.missing_bytes + scratch,
                tr("There is no room to download and convert {model}.", model=name),
            )
            with task.phase(0, _FETCHED):
                download.run()
            fetched = _FETCHED
            files = download.parts
            made_from = contents.origin.commit
        else:
            check_room(folder, scratch, tr("There is no room to convert {model}.", model=name))
            fetched = 0
            files = {file: contents.origin / file for file in checkpoint.weight_files}
            made_from = str(contents.origin)
        written = _MADE if quant in SIXTEEN_BIT else fetched + (_MADE - fetched) / 3
        with task.phase(fetched, written):
            write_gguf(checkpoint, files, folder / "wide.scratch", wide, task)
        if checkpoint.projector:
            with task.phase(written, written):
                write_gguf(checkpoint.projector, files, folder / "projector.scratch", "F16", task)
            self._install_companion(contents.name, contents.projector_file, folder / "projector.scratch", made_from)
        receipt = model_store.Receipt(name, made_from, converted=True)
        with task.phase(written, _MADE):
            return self._finish(folder / "wide.scratch", receipt, folder, task)

    def shrink(self, model: LocalModel, quant: str, task: Task) -> LocalModel:
        """Quantize a 16-bit model that is here. The original stays."""
        if model.role in ("speech", "voice"):
            raise UserError(not_a_model(model.name, model.role))
        if not model.can_shrink:
            raise UserError(
                model.problem
                or tr("{model} is already compressed (quantized). Start from a 16-bit file.", model=model.name)
            )
        base = model.name.partition(":")[0] if parse_reference(model.name) else f"local/{Path(model.path).stem}"
        name = f"{base}:{CheckpointContents.check_quant(quant)}"
        with staging(self._library.folder_for_writing(), name) as folder:
            check_room(
                folder,
                round(model.parameters * 1.3 * (bits_per_weight(quant) or 9) / 8),
                tr("There is no room to make {model}.", model=name),
            )
            receipt = model_store.Receipt(name, model.path, converted=True)
            with task.phase(0, _MADE):
                path = self._finish(Path(model.path), receipt, folder, task)
        return self._library.listed(path)

    def _finish(self, wide: Path, receipt: model_store.Receipt, folder: Path, task: Task) -> Path:
        repo, _, quant = receipt.name.rpartition(":")
        file = f"{repo.partition('/')[2]}-{quant}.gguf"
        made = wide
        if quant not in SIXTEEN_BIT:
            made = folder / "quantized.scratch"
            quantize_in_child(wide, made, quant, self._computer.threads, task)
        check_model(read_header(made), file)
        with self._computer.probing(task) as probe:
            probe.check_load(made, LoadParams(context=256))
        return model_store.install(self._library.folder, receipt, {f"{repo}/{file}": made})
