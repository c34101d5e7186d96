"""Inglenook without a front end: the parts, wired together."""

import logging
import threading
from typing import TYPE_CHECKING, Self

from inglenook.app.bench import Bench
from inglenook.app.browsing import Browser
from inglenook.app.computer import Computer
from inglenook.app.downloads import Downloads
from inglenook.app.embedding import Embeddings
from inglenook.app.estimating import Estimator
from inglenook.app.gauges import Gauges
from inglenook.app.getting import Getter
from inglenook.app.loading import Loader
from inglenook.app.options import LoadOptions
from inglenook.app.remotes import Remotes
from inglenook.app.shelves import Shelves
from inglenook.app.switchboard import Switchboard
from inglenook.app.talking import Conversations
from inglenook.engine.saved_states import StateFolder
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
        states = StateFolder(paths.cache / "chats", lambda: self.settings.current.chat_cache_bytes)
        self.engine = Engine(states)
        self.computer = Computer(
            paths.cache / "probe", self.settings, options, self.network, lambda: self.engine.busy, notices.publish
        )
        self.estimator: Estimator = Estimator(
            self.computer, self.settings, options, lambda name: self.getter.find(name)
        )
        self.shelves = Shelves(paths.data, self.settings, notices)
        self.getter: Getter = Getter(self.shelves, self.computer, self.estimator, self.hub)
        self.loader = Loader(
            self.engine, self.computer, self.estimator, self.shelves.library, self.settings, options, paths.data
        )
        self.remotes = Remotes(self.settings, self.network, notices)
        self.switchboard = Switchboard(self.engine, self.loader, self.getter, self.remotes, self.settings, options)
        self.chats = Conversations(paths.data, self.switchboard, states, notices)
        self.embeddings = Embeddings(self.engine, self.computer)
        self.bench = Bench(self.engine, self.loader, self.computer, options)
        self.gauges = Gauges(self.computer, self.switchboard)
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
