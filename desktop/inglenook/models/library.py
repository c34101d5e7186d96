"""Every model on this computer, ours and other programs'."""

import functools
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.json_files import JsonFile
from inglenook.gguf_format.header import BadModelFile, check_model, model_stem, read_header, read_part, shard_names
from inglenook.gguf_format.quants import SIXTEEN_BIT
from inglenook.models import drafters, projectors
from inglenook.models.model_store import read_receipt
from inglenook.models.names import LISTED_ROLES, Role, is_reranker, quant_in_name, role_of
from inglenook.models.sources import OLLAMA, Source, ollama_projectors
from inglenook.models.titles import title_of

OWN = "Inglenook"
ADDED = "Folder"


@dataclass(frozen=True)
class LocalModel:
    name: str
    path: str
    source: str
    size_bytes: int = 0
    quant: str = ""
    architecture: str = ""  # empty if the file was never readable
    parameters: int = 0
    trained_context: int = 0
    role: Role = "chat"
    problem: str = ""
    missing: bool = False
    needs_ollama: bool = False  # the problem is that only Ollama can run it
    root: str = ""
    stamp: tuple[int, ...] = ()  # each file's size and time, to tell when to read it again
    width: int = 0  # of its embeddings
    projector: str = ""  # the path of the file that it sees with
    drafter: str = ""  # the path of the file that guesses ahead for it
    reranks: bool = False  # its role is "embedding", but it scores texts against a query
    languages: tuple[str, ...] = ()  # that a speech model knows

    @property
    def title(self) -> str:
        return title_of(self.name)

    @property
    def short_name(self) -> str:
        """The name without its owner."""
        return self.name.partition("/")[2] or self.name

    @property
    def hub_query(self) -> str:
        """What to search a hub for, to find the same model from another publisher."""
        family, _, tag = self.short_name.partition(":")
        size = re.match(r"(?i)e?[\d.]+[bm]\b", tag)
        return " ".join(
            [re.sub(r"^(gemma|llama|phi|granite|olmo)(?=\d)", r"\1-", family), *([size[0]] if size else [])]
        )

    @property
    def is_own(self) -> bool:
        return self.source == OWN

    @property
    def can_chat(self) -> bool:
        return self.role == "chat" and not self.problem

    @property
    def can_shrink(self) -> bool:
        return self.role in ("chat", "embedding") and self.quant in (*SIXTEEN_BIT, "F32") and not self.problem


@dataclass(frozen=True)
class _Index:
    models: list[LocalModel] = field(default_factory=list)
    last_used: dict[str, float] = field(default_factory=dict)  # by name


def _stamp(path: Path) -> tuple[int, ...]:
    stamp: list[int] = []
    for name in shard_names(path.name):
        with suppress(OSError):
            stat = path.with_name(name).stat()
            stamp += stat.st_size, stat.st_mtime_ns
    return tuple(stamp)


def describe(path: Path, name: str = "", source: str = ADDED) -> LocalModel:
    stamp = _stamp(path)
    model = LocalModel(name or model_stem(path.name), str(path), source, sum(stamp[::2]), stamp=stamp)
    try:
        shards = [part for part in map(path.with_name, shard_names(path.name)) if part.is_file()]
        is_whole = len(shards) == len(shard_names(path.name))
        header = read_header(path) if is_whole or not shards else read_part(shards[0])
        model = replace(
            model,
            quant=quant_in_name(path.name) or header.quant,
            architecture=header.architecture or "unknown",
            parameters=header.parameters,
            trained_context=header.number("context_length"),
            width=header.number("embedding_length"),
            role=role_of(header) if is_whole else "chat",
            reranks=is_reranker(header),
            languages=header.texts("general.languages") if role_of(header) == "speech" else (),
        )
        if not is_whole:
            read_header(path)  # it names the missing shards
        if model.role in ("chat", "embedding"):
            check_model(header, path.name)
    except BadModelFile as error:
        return replace(model, problem=str(error))
    except OSError as error:
        # No stamp, so that it is tried again once it may be read.
        return replace(
            model,
            problem=tr("Cannot read {path}: {reason}. Check its permissions.", path=path, reason=str(error.strerror)),
            stamp=(),
        )
    return model


def with_companions(models: Sequence[LocalModel]) -> list[LocalModel]:
    """Find each chat model's projector and drafter."""
    in_store = functools.cache(ollama_projectors)

    def projector_of(model: LocalModel) -> Path | None:
        path = Path(model.path)
        if model.source != OLLAMA:
            return projectors.projector_beside(path, model.width)
        named = in_store(path.parent.parent).get(path)
        return named if named and projectors.fits(named, model.width) else None

    def paired(model: LocalModel) -> LocalModel:
        drafter = None if model.source == OLLAMA else drafters.drafter_beside(Path(model.path))
        return replace(model, projector=str(projector_of(model) or ""), drafter=str(drafter or ""))

    return [paired(one) if one.role == "chat" else one for one in models]


def refreshed(model: LocalModel) -> LocalModel:
    """Read a model's file again if it has been replaced. One that is away, as on an unplugged disk, stays as it was."""
    path = Path(model.path)
    if _stamp(path) in (model.stamp, ()):
        return model
    return with_companions([replace(describe(path, model.name, model.source), root=model.root)])[0]


def _is_unplugged(root: Path) -> bool:
    """A disk that is not there leaves no folder, or an empty one."""
    try:
        with os.scandir(root) as entries:
            return not any(entries)
    except OSError:
        return True


class LibraryIndex:
    def __init__(
        self,
        folder: Path,
        sources: Callable[[], Sequence[Source]],
        vet: Callable[[Sequence[LocalModel]], list[LocalModel]],
        notify: Callable[[str], None],
    ) -> None:
        """`vet` adds the problems that a header does not show."""
        self._vet = vet
        self._record = JsonFile(folder / "library.json", _Index, notify)
        self._sources = sources
        # The index keeps only a problem's English, so a faulty file is read once in each run, for the message.
        self._problems: dict[str, str] = {}  # by path
        self.last_used: dict[str, float] = {}

    def scan(self) -> list[LocalModel]:
        """Look at every folder again, reading only the files that have changed."""
        index = self._record.read()
        known = {model.path: model for model in index.models}
        sources = self._sources()
        found = {model.path: model for model in self._find(sources, known)}
        roots = {str(source.root) for source in sources}
        for model in known.values():
            if (
                model.path not in found
                and model.architecture
                and model.root in roots
                and _is_unplugged(Path(model.root))
            ):
                problem = tr(
                    "{path} is missing. Plug its disk in, or remove the model from the library.", path=model.path
                )
                found[model.path] = replace(model, missing=True, problem=problem)
        # Those already known keep their names, since chats refer to them by name.
        taken: set[str] = set()
        for model in sorted(found.values(), key=lambda model: model.path not in known):
            names = (f"{model.name} ({model.source}{f' {n}' if n > 1 else ''})" for n in range(1, len(found) + 1))
            name = model.name if model.name.lower() not in taken else next(n for n in names if n.lower() not in taken)
            taken.add(name.lower())
            found[model.path] = replace(model, name=name)
        models = with_companions(list(found.values()))
        if models != index.models:
            with suppress(OSError):  # a full disk must not hide the models that are there
                self._record.change(lambda old: replace(old, models=models))
        self.last_used = index.last_used
        return self._vet([model for model in models if model.role in LISTED_ROLES])

    def _find(self, sources: Sequence[Source], known: dict[str, LocalModel]) -> Iterator[LocalModel]:
        seen: set[str] = set()
        for source in sources:
            with suppress(OSError):
                for path, name in source.find(source.root):
                    real = os.path.realpath(path)
                    if real in seen or not (stamp := _stamp(path)):
                        continue
                    seen.add(real)
                    model = known.get(str(path))
                    if not model or self._is_stale(model, stamp):
                        label = ADDED if source.label == OWN and not read_receipt(path) else source.label
                        model = describe(path, model.name if model else name, label)
                        self._problems[model.path] = model.problem
                    yield replace(model, root=str(source.root), problem=self._problems.get(model.path, ""))

    def _is_stale(self, model: LocalModel, stamp: tuple[int, ...]) -> bool:
        lacks_width = model.can_chat and not model.width  # as in the index of version 0.1.0
        has_other_problem = model.problem != self._problems.get(model.path, "")
        return model.missing or model.stamp != stamp or lacks_width or has_other_problem

    def named(self, name: str) -> LocalModel | None:
        """Find a model by its name, or by as much of it as is unique: without the owner, or the quantization."""
        key = name.lower()
        models = self.scan()
        if exact := [model for model in models if model.name.lower() == key]:
            return exact[0]
        near = [
            model
            for model in models
            if key in (model.title.lower(), model.short_name.lower())
            or key in (text.lower().partition(":")[0] for text in (model.name, model.short_name))
            or key == f"{model.name.partition(':')[0]}:{Path(model.path).name}".lower()
        ]
        if len({model.name.partition(":")[0].lower() for model in near}) > 1:
            raise UserError(
                tr(
                    "“{name}” could be any of: {models}. Give the whole name.",
                    name=name,
                    models=", ".join(model.name for model in near),
                )
            )
        return max(near, key=lambda model: (not model.problem, self.last_used.get(model.name, 0)), default=None)

    def note_use(self, model: LocalModel) -> None:
        with suppress(OSError):
            index = self._record.change(lambda old: replace(old, last_used={**old.last_used, model.name: time.time()}))
            self.last_used = index.last_used

    def forget(self, model: LocalModel) -> None:
        self._record.change(lambda old: replace(old, models=[one for one in old.models if one.path != model.path]))
