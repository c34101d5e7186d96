"""The library: finding a model by its name, the folders that are covered, and adding, removing and moving."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from inglenook.app.library.inspection import ModelInspector
from inglenook.base.errors import UserError
from inglenook.base.i18n import joined, tr
from inglenook.base.tasks import Task
from inglenook.base.topics import Topic
from inglenook.config.settings import SettingsFile
from inglenook.gguf_format.header import shard_names
from inglenook.inference.capabilities import Capabilities
from inglenook.models import model_store
from inglenook.models.download import discard, staging_folder
from inglenook.models.library import ADDED, OWN, LibraryIndex, LocalModel, describe, with_companions
from inglenook.models.names import LISTED_ROLES, not_a_model, parse_reference
from inglenook.models.sources import Source, added_sources, peer_sources


def existing_path(text: str) -> Path | None:
    try:
        path = Path(text).expanduser()
        return path.absolute() if text and path.exists() else None
    except (OSError, ValueError, RuntimeError):
        return None


class LibraryService:
    def __init__(
        self, data_folder: Path, settings: SettingsFile, inspector: ModelInspector, notify: Callable[[str], None]
    ) -> None:
        self._data_folder = data_folder
        self._settings = settings
        self._index = LibraryIndex(data_folder, self._sources, inspector.vetted, notify)
        self._inspector = inspector
        self.models: list[LocalModel] | None = None  # as last scanned; None before the first scan
        self.changed = Topic[None]()
        self.removing = Topic[LocalModel]()  # its file is about to be deleted or moved, so it must be unloaded

    @property
    def folder(self) -> Path:
        return Path(self._settings.current.models_folder or self._data_folder / "models")

    def folder_for_writing(self) -> Path:
        # Making the folder again would fill the disk that the unplugged one was mounted on.
        if self._settings.current.models_folder and not self.folder.is_dir():
            raise UserError(
                tr(
                    "The download folder {folder} is not there. Plug its disk in, or choose another.",
                    folder=self.folder,
                )
            )
        return self.folder

    def _sources(self) -> list[Source]:
        added = [one for folder in self._settings.current.folders for one in added_sources(ADDED, Path(folder))]
        return [Source(OWN, self.folder, model_store.find_own), *peer_sources(), *added]

    def scan(self) -> list[LocalModel]:
        """Look at every folder again."""
        models = self._index.scan()
        if models != self.models:
            self.models = models
            self.changed.publish(None)
        return models

    @property
    def chat_models(self) -> list[LocalModel]:
        """The usable chat models of the last scan, the most recently used first."""
        usable = (model for model in self.models or () if model.can_chat)
        return sorted(usable, key=lambda model: -self.last_used(model))

    def capabilities(self) -> dict[str, Capabilities]:
        """Say what each chat model of the last scan can do, by its path."""
        return self._inspector.capabilities(self.models or ())

    def capabilities_of(self, models: Sequence[LocalModel]) -> dict[str, Capabilities]:
        return self._inspector.capabilities(models)

    def last_used(self, model: LocalModel) -> float:
        """0 if it was never loaded."""
        return self._index.last_used.get(model.name, 0)

    def note_use(self, model: LocalModel) -> None:
        self._index.note_use(model)

    def find(self, text: str, *, may_be_path: bool = True) -> LocalModel | None:
        """`text` is a path, a library name or as much of one as is unique, or a hub's address for a model here."""
        if may_be_path and (path := existing_path(text)) and path.is_file():
            first = path.with_name(shard_names(path.name)[0])
            listed = (model for model in self.scan() if model.path == str(first))
            return next(listed, None) or with_companions([describe(first, str(first))])[0]
        return self._index.named(str(parse_reference(text) or text))

    def listed(self, path: Path) -> LocalModel:
        real = path.resolve()
        return next((model for model in self.scan() if Path(model.path).resolve() == real), None) or describe(path)

    def add_folder(self, folder: Path) -> None:
        self._settings.change(lambda old: replace(old, folders=tuple(dict.fromkeys((*old.folders, str(folder))))))
        self.scan()

    def remove_folder(self, folder: str) -> None:
        self._settings.change(lambda old: replace(old, folders=tuple(one for one in old.folders if one != folder)))
        self.scan()

    def add_file(self, path: Path) -> LocalModel:
        """List a file where it lies."""
        model = describe(path.with_name(shard_names(path.name)[0]))
        if model.problem:
            raise UserError(model.problem)
        if model.role not in LISTED_ROLES:
            raise UserError(joined(" ", (not_a_model(path.name, model.role), tr("Choose the model's own file."))))
        if not self.listed(Path(model.path)).root:
            self.add_folder(Path(model.path))
        return self.listed(Path(model.path))

    def can_remove(self, model: LocalModel) -> bool:
        return model.is_own or model.missing or model.path in self._settings.current.folders

    def remove(self, model: LocalModel) -> None:
        """Delete a model of our own. One that the user added, or that is missing, only leaves the list."""
        if not self.can_remove(model):
            raise UserError(
                tr(
                    "{model} was not downloaded by Inglenook, which never deletes other programs' files. "
                    "Remove it where it came from ({source}); the file is {path}.",
                    model=model.name,
                    source=model.source,
                    path=model.path,
                )
            )
        self.removing.publish(model)
        if model.is_own and not model.missing:
            self._delete_companions(model)
            model_store.delete(self.folder, Path(model.path))
        self._index.forget(model)
        self.remove_folder(model.path)

    def _delete_companions(self, model: LocalModel) -> None:
        """Delete the projector and the drafter that came with a model, unless another quantization needs them."""
        needed = {file for one in self.scan() if one.path != model.path for file in (one.projector, one.drafter)}
        for file in (model.projector, model.drafter):
            if file and file not in needed and model_store.read_receipt(Path(file)):
                model_store.delete(self.folder, Path(file))

    def remove_named(self, text: str) -> LocalModel | None:
        """Remove a model and return it, or else an unfinished download. A name that could mean two is refused."""
        if not (model := self.find(text)):
            if not staging_folder(self.folder, text).exists():
                raise UserError(tr("“{text}” is not in the library. `inglenook list` shows what is.", text=text))
            discard(self.folder, text)
            return None
        repo = model.name.partition(":")[0]
        siblings = [one.name for one in self.scan() if one.name.startswith(f"{repo}:")]
        if len(siblings) > 1 and ":" not in text and not existing_path(text):
            raise UserError(
                tr("“{name}” could be any of: {models}. Give the whole name.", name=text, models=", ".join(siblings))
            )
        self.remove(model)
        return model

    def move(self, new: Path, task: Task) -> None:
        old = self.folder
        models = [model for model in self.scan() if model.root == str(old)]
        for model in models:
            self.removing.publish(model)
        # What stays behind, on an unplugged disk or because it is not ours, stays in the library.
        leaves_some = any(model.missing or not model.is_own for model in models)

        def switch() -> None:
            kept = (str(old),) if leaves_some else ()
            self._settings.change(lambda was: replace(was, models_folder=str(new), folders=was.folders + kept))

        model_store.move(old, new, switch, task)
        self.scan()
