"""What Inglenook does by itself, behind any front end: backups, erasing, idle unload and tuning."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from inglenook.app.chat.service import ChatService
from inglenook.app.library.downloads import Downloads
from inglenook.app.runtime.benchmark import Benchmark, can_tune
from inglenook.app.runtime.giving_way import CardWatcher
from inglenook.app.runtime.instance import ChatInstance
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.base.errors import Cancelled, UserError, explain
from inglenook.base.tasks import Task
from inglenook.config.settings import SettingsFile
from inglenook.engine.kv.snapshots import SnapshotStore
from inglenook.hardware.load import OtherPrograms, on_battery

TUNE_WHEN_IDLE_S = 120
EVERY_S = 2.0
_BACKUP_CHECKED_EVERY_S = 600


class Maintenance:
    def __init__(
        self,
        chats: ChatService,
        scheduler: Scheduler,
        benchmark: Benchmark,
        cards: CardWatcher,
        downloads: Downloads,
        snapshots: SnapshotStore,
        settings: SettingsFile,
        notify: Callable[[str], None],
    ) -> None:
        self._chats = chats
        self._scheduler = scheduler
        self._benchmark = benchmark
        self._cards = cards
        self._downloads = downloads
        self._snapshots = snapshots
        self._settings = settings
        self._notify = notify
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="maintenance", daemon=True)
        self._reported: set[str] = set()  # failures, each of which is told once
        self._untunable: set[str] = set()  # paths of models whose tuning failed
        self._next_backup_at = self._next_tuning_at = 0.0
        self._other_programs = OtherPrograms()
        self._tuning: Task | None = None

    @property
    def is_tuning(self) -> bool:
        return self._tuning is not None

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """A run too short for a round of maintenance, such as one `ask`, still gets its backup."""
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join()
            self._attempt(self._back_up)
        if task := self._tuning:
            task.cancel()
        self._attempt(self._chats.erase_deleted_here)

    def _attempt(self, chore: Callable[[], object]) -> None:
        try:
            chore()
        except Exception as error:
            if str(error) not in self._reported:
                self._reported.add(str(error))
                self._notify(explain(error))

    def _work(self) -> None:
        while not self._closing.wait(EVERY_S):
            self.run_once()

    def run_once(self) -> None:
        for chore in (
            self._settings.refresh,
            self._chats.save_again,
            self._chats.erase_deleted,
            self._back_up,
            self._unload_idle,
            self._cards.look,
            self._snapshots.tidy,
            self._tune_if_idle,
        ):
            self._attempt(chore)

    def _back_up(self) -> None:
        if time.monotonic() >= self._next_backup_at:
            self._next_backup_at = time.monotonic() + _BACKUP_CHECKED_EVERY_S
            self._chats.drop_stray_states()
            self._chats.back_up_if_due()
            self._chats.erase_overwritten()

    def _unload_idle(self) -> None:
        if (minutes := self._settings.current.idle_minutes) and not self._tuning:
            self._scheduler.unload_idle(minutes * 60)

    def _tune_if_idle(self) -> None:
        is_due = self._scheduler.idle_s > TUNE_WHEN_IDLE_S and time.monotonic() > self._next_tuning_at
        if not (self._settings.current.tune and is_due) or self._tuning or self._scheduler.busy:
            return
        self._next_tuning_at = time.monotonic() + TUNE_WHEN_IDLE_S
        instance = next(filter(self._needs_tuning, self._scheduler.chat_instances), None)
        if instance and not self._would_disturb_timing():
            self._tuning = Task()
            threading.Thread(target=self._tune, args=(instance, self._tuning), name="tuning", daemon=True).start()

    def _needs_tuning(self, instance: ChatInstance) -> bool:
        is_due = self._benchmark.races.are_due(instance) or (
            can_tune(instance) and not self._benchmark.is_tuned(instance)
        )
        return is_due and instance.is_usable and instance.model.path not in self._untunable

    def _would_disturb_timing(self) -> bool:
        since_last_look = self._other_programs
        self._other_programs = OtherPrograms()
        return on_battery() or self._downloads.is_running or since_last_look.were_busy()

    def _tune(self, instance: ChatInstance, task: Task) -> None:
        try:
            with suppress(Cancelled):
                if not self._benchmark.is_tuned(instance):
                    self._benchmark.tune(instance, task, only_if_quiet=True)
                if self._benchmark.races.are_due(instance):
                    race = partial(self._benchmark.races.run, only_if_quiet=True)
                    self._scheduler.try_in_background(instance, race, task)
        except UserError:
            self._untunable.add(instance.model.path)
        finally:
            self._tuning = None
