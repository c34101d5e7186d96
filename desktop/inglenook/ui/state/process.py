"""What the process owns, with or without a window: the services, the API, maintenance, and their state for widgets.

Only the program, its windows and `ui/pages.py` see this object. A widget is handed the few parts of it that it uses.
"""

from PySide6.QtCore import QObject

from inglenook.app.application import Inglenook
from inglenook.base.errors import explain
from inglenook.base.i18n import tr
from inglenook.base.tasks import Progress, Task
from inglenook.models.library import LocalModel
from inglenook.server.hosting import Hosting
from inglenook.ui.jobs import Jobs
from inglenook.ui.keys.global_key import GlobalKey
from inglenook.ui.navigation import Navigator
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.state.downloads import DownloadsState
from inglenook.ui.state.library import LibraryState
from inglenook.ui.state.memories import MemoriesState
from inglenook.ui.state.metrics import MetricsState
from inglenook.ui.state.notifier import Notice, Notifier
from inglenook.ui.state.runtime import RuntimeState
from inglenook.ui.state.settings import SettingsState
from inglenook.ui.state.speeds import SpeedsState
from inglenook.ui.state.updates import UpdatesState
from inglenook.ui.text.pictures import Pictures
from inglenook.ui.widgets.controls import progress_text


class Process(QObject):
    """The main window answers its `navigator`, and shows what its `notifier` is told."""

    def __init__(self, app: Inglenook) -> None:
        super().__init__()
        self.app = app
        self.navigator = Navigator(self)
        self.notifier = notifier = Notifier(self)
        self.jobs = jobs = Jobs(self, notifier.fail)
        self.pictures = Pictures(self, jobs)
        self.settings = SettingsState(app.settings, jobs)
        self.library = LibraryState(app.library, app.remotes, jobs, notifier, self.navigator)
        self.downloads = DownloadsState(app.downloads, jobs, notifier)
        self.runtime = RuntimeState(app.scheduler, app.settings, jobs, notifier)
        self.metrics = MetricsState(app.metrics, jobs)
        self.speeds = SpeedsState(app.computer, jobs)
        self.memories = MemoriesState(app.chats, jobs, notifier)
        self.updates = UpdatesState(app.updates, self.settings, jobs, notifier)
        self.global_key = GlobalKey(self)
        self.sessions: list[ChatSession] = []  # one for each window
        self._has_loaded_last_model = False
        self.hosting = Hosting(
            app.resolver,
            app.router,
            app.scheduler,
            app.library,
            app.voice,
            app.network,
            app.settings,
            app.notices.publish,
        )
        app.notices.subscribe(lambda text: jobs.post(lambda: notifier.tell(text)))
        app.scheduler.changed.subscribe(lambda _: jobs.post(self.metrics.read))
        self.metrics.ticked.connect(self.downloads.poll)
        self.downloads.finished.connect(self._downloaded)
        self._open_chats()

    def new_session(self, notifier: Notifier) -> ChatSession:
        app = self.app
        session = ChatSession(app.chats, app.responder, app.comparer, app.resolver, self.settings, self.jobs, notifier)
        app.idle_work.changed.subscribe(lambda chat_id: self.jobs.post(lambda: session.take_change_of(chat_id)))
        self.metrics.ticked.connect(session.save_again)
        self.sessions.append(session)
        return session

    def _open_chats(self) -> None:
        """This is the first job of the store's lane, so that an upgrade of the chats shows its progress."""
        is_upgrading = False

        def show(progress: Progress) -> None:
            nonlocal is_upgrading
            is_upgrading = True
            self.notifier.noticed.emit(Notice(progress_text(progress), task=task, is_progress=True))

        def done(_: None) -> None:
            if is_upgrading:
                self.notifier.noticed.emit(Notice(tr("Your chats are upgraded for this version."), task=task))

        def failed(error: Exception) -> None:
            self.notifier.noticed.emit(Notice(explain(error), task=task))

        task = self.jobs.run(self, self.app.chats.open, done, failed=failed, progress=show, lane="store")

    def start(self) -> None:
        app = self.app

        def read_devices(task: Task) -> None:
            with app.computer.probing(task) as probe:
                app.computer.read_devices(probe)

        app.maintenance.start()
        app.indexer.start()
        app.idle_work.start()
        self.metrics.start()
        self.downloads.start()
        self.speeds.start()
        self.updates.start()
        self.jobs.run(self, read_devices, lambda _: self.metrics.read())
        if self.settings.current.server_on:
            self.jobs.run(self, self.hosting.start)

    def load_last_model(self) -> None:
        """This waits for the first window to be shown, so that a start at login takes no memory."""

        def find(_: Task) -> tuple[LocalModel | None, bool]:
            self.app.library.scan()
            name = self.app.settings.current.last_model
            return self.library.named(name), bool(self.app.crash_guard.crashes(name))

        if not self._has_loaded_last_model:
            self._has_loaded_last_model = True
            self.jobs.run(self, find, lambda found: self._resume(*found))

    def _resume(self, model: LocalModel | None, has_crashed: bool) -> None:
        if self.library.chat_titles:  # so not on the first screen
            self.updates.ask_once()
        if model and has_crashed:
            self.settings.set(last_model="")
            self.notifier.tell(
                tr(
                    "Last time, Inglenook ended while it was loading {model}, so it has not loaded it again. "
                    "Try a smaller model.",
                    model=model.title,
                )
            )
        elif model and model.can_chat and not self.runtime.loading:
            self.runtime.load(model)

    def _downloaded(self, model: LocalModel) -> None:
        action = tr("Chat") if model.can_chat else ""
        self.notifier.tell(
            tr("{model} is ready.", model=model.title),
            action,
            lambda: self.navigator.chat_wanted.emit(model.name),
            12 if action else 0,
        )
        is_first_model = self.library.chat_models == [model]
        if is_first_model:
            self.runtime.load(model)

    def close(self) -> None:
        self.global_key.set("")
        self.metrics.stop()
        self.jobs.close()
        self.hosting.stop()
        self.app.close()
