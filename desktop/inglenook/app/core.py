"""Inglenook without a front end: the parts, wired together."""

import logging
import threading
from typing import TYPE_CHECKING, Self

from inglenook.app.browsing import Browser
from inglenook.app.computer import Computer
from inglenook.app.downloads import Downloads
from inglenook.app.estimating import Estimator
from inglenook.app.getting import Getter
from inglenook.app.loading import Loader
from inglenook.app.options import LoadOptions
from inglenook.app.shelves import Shelves
from inglenook.app.talking import Conversations
from inglenook.engine.thread import Engine
from inglenook.network import Network
from inglenook.paths import Paths
from inglenook.settings import SettingsFile
from inglenook.topics import Topic

if TYPE_CHECKING:
    from inglenook.models.hub import Hub

log = logging.getLogger(__name__)


class Inglenook:
    def __init__(self, paths: Paths, options: LoadOptions, notices: Topic[str]) -> None:
        """`notices` gets what the user should know but did not ask, such as a recovered file."""
        self.paths, self.options, self.notices = paths, options, notices
        notices.subscribe(lambda notice: log.warning("%s", notice))
        self.settings = SettingsFile(paths.config, notices.publish)
        self.network = Network(lambda: self.settings.current.offline)
        self.engine = Engine()
        self.computer = Computer(
            paths.cache / "probe", self.settings, options, self.network, lambda: self.engine.busy, notices.publish
        )
        self.estimator = Estimator(self.computer, self.settings, options)
        self.shelves = Shelves(paths.data, self.settings, notices)
        self.getter = Getter(self.shelves, self.computer, self.estimator, self.hub)
        self.loader = Loader(
            self.engine, self.computer, self.estimator, self.shelves.library, self.settings, options, paths.data
        )
        self.chats = Conversations(paths.data, self.engine, self.loader, self.getter, notices)
        self.downloads = Downloads(paths.data, self.getter, self.shelves, notices.publish)
        self.browser = Browser(self.computer, self.settings, self.hub)
        self._hub: Hub | None = None
        self._hub_lock = threading.Lock()

    def hub(self) -> "Hub":
        """Made at the first use, since its libraries take a third of a second to import."""
        with self._hub_lock:
            if not self._hub:
                from inglenook.models.hub import Hub

                self._hub = Hub(self.network)
            return self._hub

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.downloads.close()
        self.chats.close()
        self.engine.close()
        if self._hub:
            self._hub.close()
