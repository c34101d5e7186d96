"""The loaded models, and the load that the user has asked for."""

from PySide6.QtCore import QObject, Signal

from inglenook.app.runtime.instance import ChatInstance, Instance
from inglenook.app.runtime.loader import LoadRefused
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.base.errors import Cancelled, explain
from inglenook.base.i18n import tr
from inglenook.base.tasks import Progress, Stage, Task
from inglenook.config.settings import ModelSettings, SettingsFile
from inglenook.models.library import LocalModel
from inglenook.ui.jobs import Jobs
from inglenook.ui.state.notifier import Notifier


class RuntimeState(QObject):
    changed = Signal()  # a model was loaded or unloaded, or a load started, moved on or ended

    def __init__(self, scheduler: Scheduler, settings: SettingsFile, jobs: Jobs, notifier: Notifier) -> None:
        super().__init__(jobs)
        self._scheduler = scheduler
        self._settings = settings
        self._jobs = jobs
        self._notifier = notifier
        self._told: set[str] = set()
        self.chat_model = ""
        self.loading: tuple[LocalModel, Progress] | None = None
        scheduler.changed.subscribe(lambda _: jobs.post(self._instances_changed))

    @property
    def instances(self) -> list[Instance]:
        """In the order of their titles, so that lists of them stay still."""
        return sorted(self._scheduler.instances, key=lambda instance: instance.model.title.lower())

    @property
    def current(self) -> ChatInstance | None:
        """The open chat's model if it is loaded, or else the one that was used last."""
        return self.instance_named(self.chat_model) or self._scheduler.latest

    def instance_named(self, name: str) -> ChatInstance | None:
        return self._scheduler.instance_named(name)

    def follow_chat(self, model_name: str) -> None:
        if model_name != self.chat_model:
            self.chat_model = model_name
            self.changed.emit()

    def _instances_changed(self) -> None:
        for instance in self._scheduler.chat_instances:
            for text in [text for text in instance.notices if text not in self._told]:
                self._told.add(text)
                self._notifier.tell(text)
        self.changed.emit()

    def _show_loading(self, loading: tuple[LocalModel, Progress] | None) -> None:
        self.loading = loading
        self.changed.emit()

    def load(self, model: LocalModel, settings: ModelSettings | None = None, *, anyway: bool = False) -> None:
        """With new `settings`, they are stored and the model is loaded afresh."""

        def work(task: Task) -> None:
            if settings:
                self._settings.set_model(model.name, settings)
                self._scheduler.reload(model, task, anyway=anyway)
            else:
                self._scheduler.load(model, task, anyway=anyway)

        def failed(error: Exception) -> None:
            self._show_loading(None)
            if isinstance(error, LoadRefused):
                self._notifier.tell(explain(error), tr("Load anyway"), lambda: self.load(model, settings, anyway=True))
            elif not isinstance(error, Cancelled):
                self._notifier.fail(error)

        self._show_loading((model, Progress(Stage.LOADING)))
        self._jobs.run(
            self,
            work,
            lambda _: self._show_loading(None),
            failed=failed,
            progress=lambda progress: self._show_loading((model, progress)),
            replaces="load",
        )

    def stop_loading(self) -> None:
        self._jobs.cancel(self, "load")
        self._show_loading(None)

    def unload(self, model: LocalModel) -> None:
        self._jobs.run(self, lambda _: self._scheduler.unload(model))
