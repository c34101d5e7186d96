"""A report on this installation. It holds no chat text and no key."""

import platform
from dataclasses import dataclass

from inglenook import __version__
from inglenook.app.chat.service import ChatService
from inglenook.app.estimate.computer import Computer
from inglenook.app.library.service import LibraryService
from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.paths import Paths
from inglenook.base.tasks import Task
from inglenook.base.topics import Topic
from inglenook.base.units import size_text
from inglenook.config.settings import SettingsFile
from inglenook.engine.llama import native
from inglenook.hardware.machine import read_ram, system_name


@dataclass(frozen=True)
class DeviceReport:
    name: str
    label: str
    backend: str
    total: int
    free: int


@dataclass(frozen=True)
class Report:
    version: str
    engine: str
    python: str
    system: str
    threads: int
    devices: list[DeviceReport]
    models: int
    offline: bool
    paths: dict[str, str]
    problems: list[str]
    backends: tuple[str, ...]
    unused_cards: list[str]

    def text(self) -> str:
        """In English, since it is meant for a bug report."""
        rows = [
            ("Inglenook", self.version),
            ("Engine", f"{self.engine}, with {', '.join(self.backends)}"),
            ("System", f"{self.system}, Python {self.python}"),
            ("Threads", str(self.threads)),
            *((one.name, f"{one.label}: {size_text(one.free)} free of {size_text(one.total)}") for one in self.devices),
            ("Library", f"{self.models} models"),
            ("Offline", "yes" if self.offline else "no"),
            *((name.capitalize(), path) for name, path in self.paths.items()),
            *(("Problem", problem) for problem in self.problems or ["none found"]),
        ]
        return "\n".join(f"{name:<10} {value}" for name, value in rows)


class Doctor:
    def __init__(
        self,
        paths: Paths,
        computer: Computer,
        library: LibraryService,
        chats: ChatService,
        settings: SettingsFile,
        notices: Topic[str],
    ) -> None:
        self._paths = paths
        self._computer = computer
        self._library = library
        self._chats = chats
        self._settings = settings
        self._notices = notices

    def examine(self, task: Task) -> Report:
        problems: list[str] = []
        self._notices.subscribe(problems.append)
        try:
            with self._computer.probing(task) as probe:
                self._computer.read_devices(probe)
            self._chats.summaries()
        except UserError as error:
            problems.append(str(error))
        finally:
            self._notices.unsubscribe(problems.append)
        models = self._library.scan()
        unused = self._computer.unused_cards()
        problems += [*unused, *(model.problem for model in models if model.problem)]
        if not read_ram().is_known:
            problems.append(tr("The system does not say how much RAM is free, so half is assumed. Set a RAM limit."))
        devices = []
        for number, device in enumerate(self._computer.devices):
            memory = device.memory if number else read_ram()  # the engine calls all RAM free
            devices.append(
                DeviceReport(device.name, device.label, device.backend, memory.total_bytes, memory.free_bytes)
            )
        paths = {
            "data": self._paths.data,
            "models": self._library.folder,
            "cache": self._paths.cache,
            "log": self._paths.log_file,
        }
        return Report(
            __version__,
            native.version(),
            platform.python_version(),
            system_name(),
            self._computer.threads,
            devices,
            len(models),
            self._settings.current.offline,
            {name: str(path) for name, path in paths.items()},
            problems,
            native.built_backends(),
            unused,
        )
