"""The models that the user can choose from, and what the window does to the library."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from inglenook.app.library.service import LibraryService
from inglenook.app.runtime.remotes import RemoteModel, Remotes
from inglenook.base.i18n import tr
from inglenook.inference.capabilities import Capabilities
from inglenook.models.library import LocalModel
from inglenook.models.titles import title_of
from inglenook.ui.jobs import Jobs
from inglenook.ui.navigation import Navigator
from inglenook.ui.state.notifier import Notifier


class LibraryState(QObject):
    """Its readers give the last scan, and its commands run as jobs, so none of them waits for the disk."""

    changed = Signal()
    capabilities_changed = Signal()

    def __init__(
        self, library: LibraryService, remotes: Remotes, jobs: Jobs, notifier: Notifier, navigator: Navigator
    ) -> None:
        super().__init__(jobs)
        self._library = library
        self._remotes = remotes
        self._jobs = jobs
        self._notifier = notifier
        self._navigator = navigator
        self._capabilities: dict[str, Capabilities] = {}
        for topic in (library.changed, remotes.changed):
            topic.subscribe(lambda _: jobs.post(self.changed.emit))

    @property
    def models(self) -> list[LocalModel] | None:
        """None until the first scan has ended."""
        return self._library.models

    @property
    def chat_models(self) -> list[LocalModel]:
        return self._library.chat_models

    @property
    def chat_titles(self) -> dict[str, str]:
        """The title of every model that can answer, local or remote, by its name."""
        local = {model.name: model.title for model in sorted(self.chat_models, key=lambda model: model.title.lower())}
        return local | {model.name: model.name for model in self._remotes.models}

    @property
    def destinations(self) -> list[str]:
        """The other computers that remote models run on."""
        return sorted({model.destination for model in self._remotes.models} - {""})

    def title_of(self, name: str) -> str:
        """Title a model as everywhere else, even one that has gone."""
        if model := self.named(name):
            return model.title
        return title_of(name)

    @property
    def folder(self) -> Path:
        return self._library.folder

    def named(self, name: str) -> LocalModel | None:
        """Look up a name that the library itself gave."""
        return next((model for model in self.models or () if model.name == name), None)

    def capabilities(self, model: LocalModel | None) -> Capabilities | None:
        """None until `find_capabilities` has had its answer."""
        return self._capabilities.get(model.path) if model else None

    def find_capabilities(self) -> None:
        def take(found: dict[str, Capabilities]) -> None:
            if found != self._capabilities:
                self._capabilities = found
                self.capabilities_changed.emit()

        self._jobs.run(self, lambda _: self._library.capabilities(), take, replaces="capabilities")

    def remote_named(self, name: str) -> RemoteModel | None:
        return self._remotes.find(name)

    def choose_remote_context(self, name: str, context: int | None) -> None:
        self._jobs.run(self, lambda _: self._remotes.choose_context(name, context))

    def last_used(self, model: LocalModel) -> float:
        return self._library.last_used(model)

    def can_remove(self, model: LocalModel) -> bool:
        return self._library.can_remove(model)

    def rescan(self) -> None:
        self._jobs.run(self, lambda _: self._library.scan())

    def remove(self, model: LocalModel) -> None:
        self._jobs.run(self, lambda _: self._library.remove(model))

    def add_folder(self, folder: Path) -> None:
        self._jobs.run(self, lambda _: self._library.add_folder(folder))

    def remove_folder(self, folder: str) -> None:
        self._jobs.run(self, lambda _: self._library.remove_folder(folder))

    def open_file(self, path: Path, *, to_chat: bool = True) -> None:
        def added(model: LocalModel) -> None:
            chat = partial(self._navigator.chat_wanted.emit, model.name)
            if model.can_chat and to_chat:
                chat()
            elif model.can_chat:
                self._notifier.tell(tr("{model} is in the library.", model=model.title), tr("Chat"), chat, 12)
            elif model.role != "embedding":
                self._notifier.tell(
                    tr("{model} is in the library. Choose it in Settings, under Voice.", model=model.title)
                )
            else:
                self._notifier.tell(
                    tr("{model} is in the library. It searches documents, and cannot chat.", model=model.title)
                )

        self._jobs.run(self, lambda _: self._library.add_file(path), added)
