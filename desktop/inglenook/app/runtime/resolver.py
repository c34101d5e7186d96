"""What a model's name means, to the window, the commands and the API alike."""

from collections.abc import Sequence
from pathlib import Path

from inglenook.app.library.service import LibraryService
from inglenook.app.runtime.remotes import RemoteModel, Remotes
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.base.errors import UserError
from inglenook.base.i18n import joined, tr
from inglenook.config.settings import SettingsFile
from inglenook.gguf_format.header import model_stem
from inglenook.models.library import LocalModel


def public_name(model: LocalModel) -> str:
    """Name a model for other programs. A file that was opened by its path goes by its name, without its folder."""
    return model_stem(Path(model.path).name) if model.name == model.path else model.name


class Resolver:
    def __init__(self, library: LibraryService, remotes: Remotes, scheduler: Scheduler, settings: SettingsFile) -> None:
        self._library = library
        self._remotes = remotes
        self._scheduler = scheduler
        self._settings = settings
        self._served: list[LocalModel] = []

    def serve(self, models: Sequence[LocalModel]) -> None:
        """Make these the default models. They keep their names even if they lie outside the library."""
        self._served = list(models)

    def at_hand(self) -> list[LocalModel]:
        """The models that are served, and then those that are loaded, the most recently used first."""
        loaded = (instance.model for instance in self._scheduler.instances)
        return [*self._served, *(model for model in loaded if model.role != "ocr")]  # nobody asks for that by name

    def local(self, name: str, *, may_be_path: bool = True) -> LocalModel | None:
        """Find a model on this computer. A name from another program must not be a path, or it could probe the disk."""
        for model in self.at_hand():
            if name == (model.name if may_be_path else public_name(model)):
                return model
        return self._library.find(name, may_be_path=may_be_path) if name else None

    def resolve(self, name: str) -> LocalModel | RemoteModel:
        if model := self._remotes.find(name) or self.local(name):
            return model
        missing = tr("{model} is not on this computer.", model=name) if name else tr("No model is chosen.")
        raise UserError(joined(" ", (missing, tr("Choose a model at the top, or get one under Models."))))

    def destination_of(self, name: str) -> str:
        """Name the host that gets what is sent to a model. Empty if it stays on this computer."""
        return remote.destination if (remote := self._remotes.find(name)) else ""

    def usable_models(self) -> list[LocalModel]:
        by_path = {model.path: model for model in (*self.at_hand(), *self._library.scan()) if not model.problem}
        return list(by_path.values())

    def model_for_chat(self, wanted: str) -> str:
        """A chat whose model has gone takes another on this computer, never a remote one. This reads no disk."""
        if self._library.models is None or self._remotes.find(wanted):
            return wanted
        names = [model.name for model in self._library.chat_models]
        return next((name for name in (wanted, self._settings.current.last_model, *names) if name in names), "")
