"""The servers that the user has connected to, and their models."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from inglenook.app.load_options import LoadOptions
from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.base.topics import Topic
from inglenook.config.credentials import clean_secret, read_secret, store_secret
from inglenook.config.network import Network, is_loopback
from inglenook.config.settings import RemoteFacts, Settings, SettingsFile
from inglenook.inference.backend import Backend
from inglenook.remote.dialects import DIALECTS, Dialect
from inglenook.remote.facts import cloud_of

if TYPE_CHECKING:
    from inglenook.remote.client import RemoteServer

USUAL_SERVERS = tuple(DIALECTS.values())
ASSUMED_CONTEXT = 32_768  # of a model whose server does not say
LEAST_CONTEXT = 1024
_FACTS_HOLD_S = 20  # so that the rounds of one reply ask once


@dataclass(frozen=True)
class RemoteModel:
    address: str
    id: str
    facts: RemoteFacts = RemoteFacts()
    chosen_context: int | None = None  # by the user
    accepted_context: int | None = None  # what is left to try, after the server has refused a prompt as too long

    @property
    def host(self) -> str:
        return urlsplit(self.address).netloc

    @property
    def name(self) -> str:
        return f"{self.id} @ {self.address.partition('://')[2].removesuffix('/v1')}"

    @property
    def context(self) -> int:
        context = self.chosen_context or self.facts.context or ASSUMED_CONTEXT
        return min(context, self.accepted_context or context)

    @property
    def destination(self) -> str:
        """The host that gets a chat's text in the end. Empty if that is a program on this computer."""
        if forwarded_to := self.facts.forwarded_to or cloud_of(self.id):
            return forwarded_to
        return "" if is_loopback(urlsplit(self.address).hostname or "") else self.host

    @property
    def warning(self) -> str:
        if not self.destination:
            return tr("This chat is sent to another program, at {host}.", host=self.host)
        if self.destination != self.host:
            return tr(
                "This chat leaves your computer: {host} passes it on to {destination}.",
                host=self.host,
                destination=self.destination,
            )
        if self.address.startswith("http:"):
            return tr("This chat leaves your computer: it is sent to {host}, unencrypted.", host=self.host)
        return tr("This chat leaves your computer: it is sent to {host}.", host=self.host)


class Remotes:
    def __init__(self, settings: SettingsFile, network: Network, notices: Topic[str], options: LoadOptions) -> None:
        self._settings = settings
        self._network = network
        self._notices = notices
        self._options = options
        self.changed = Topic[None]()
        self._keys: dict[str, str] = {}  # for this run, where there is no keyring
        self._dialects: dict[str, dict[str, Dialect]] = {}  # by address and model, as their refusals have shown
        # By the model's name, and for this run only.
        self._asked: dict[str, tuple[float, RemoteFacts]] = {}
        self._accepted_contexts: dict[str, int] = {}

    def _described(self, address: str, model_id: str) -> RemoteModel:
        name = RemoteModel(address, model_id).name
        _, facts = self._asked.get(name) or (0, self._settings.current.remote_facts.get(name, RemoteFacts()))
        chosen = self._options.context or self._settings.of_model(name).context
        return RemoteModel(address, model_id, facts, chosen, self._accepted_contexts.get(name))

    @property
    def models(self) -> list[RemoteModel]:
        return [self._described(address, one) for address, ids in self._settings.current.servers.items() for one in ids]

    def find(self, name: str) -> RemoteModel | None:
        """This asks no server, so the model's facts are those last heard."""
        model_id = name.rpartition(" @ ")[0]
        offered = (
            self._described(at, model_id) for at, ids in self._settings.current.servers.items() if model_id in ids
        )
        return next((model for model in offered if model.name == name), None)

    def _key(self, address: str) -> str:
        return self._keys.get(address) or read_secret(address) or ""

    def _server(self, address: str, key: str = "") -> "RemoteServer":
        from inglenook.remote.client import RemoteServer  # slow to import

        return RemoteServer(address, key or self._key(address), self._network)

    def _store(self, address: str, models: dict[str, RemoteFacts]) -> None:
        """Replace all that is known of a server. With no models, it is forgotten."""

        def edited(old: Settings) -> Settings:
            gone = {RemoteModel(address, one).name for one in old.servers.get(address, ())}
            for name in gone:
                self._asked.pop(name, None)
                self._accepted_contexts.pop(name, None)
            facts = {name: one for name, one in old.remote_facts.items() if name not in gone}
            facts |= {RemoteModel(address, model).name: one for model, one in models.items() if one != RemoteFacts()}
            servers = {at: ids for at, ids in {**old.servers, address: tuple(models)}.items() if ids}
            return replace(old, servers=servers, remote_facts=facts)

        self._settings.change(edited)
        self.changed.publish(None)

    def connect(self, typed: str, typed_key: str, task: Task) -> list[RemoteModel]:
        """Add a server, or list its models afresh."""
        from inglenook.remote.client import tidy_address

        address = tidy_address(typed)
        key = clean_secret(typed_key)
        models = self._server(address, key).models(task)
        if not models:
            raise UserError(
                tr("{address} offers no models. Load or pull one there, then connect again.", address=address)
            )
        self._store(address, models)
        if key:
            self._keys[address] = key
            try:
                store_secret(address, key)
            except UserError as error:
                self._notices.publish(str(error))
        return [self._described(address, one) for one in models]

    def disconnect(self, address: str) -> None:
        self._store(address, {})
        self._keys.pop(address, None)
        if read_secret(address):
            store_secret(address, "")

    def refreshed(self, model: RemoteModel, task: Task) -> RemoteModel:
        """Ask the server about a model that is about to be used, and refuse it if Offline forbids where it runs."""
        name = model.name
        if name not in self._asked or time.monotonic() - self._asked[name][0] > _FACTS_HOLD_S:
            with suppress(UserError):  # a gateway may have no list, and the chat's own request will name any fault
                facts = self._server(model.address).facts_of(model.id, task)
                self._asked[name] = time.monotonic(), facts
                if facts != model.facts:
                    self.changed.publish(None)
                    with suppress(OSError):
                        self._settings.change(lambda old: replace(old, remote_facts={**old.remote_facts, name: facts}))
        model = self._described(model.address, model.id)
        if model.destination:
            self._network.permit(model.destination)
        return model

    def choose_context(self, name: str, context: int | None) -> None:
        """None goes back to what the server says."""
        self._accepted_contexts.pop(name, None)
        self._settings.set_model(name, replace(self._settings.of_model(name), context=context))
        self.changed.publish(None)

    def note_refusal(self, model: RemoteModel, prompt_tokens: int) -> bool:
        """Take a model's context to be less than a prompt that its server refused. False if that is implausible."""
        context = min(prompt_tokens, model.context) * 3 // 4
        if context >= LEAST_CONTEXT:
            self._accepted_contexts[model.name] = context
            self.changed.publish(None)
        return context >= LEAST_CONTEXT

    def backend(self, model: RemoteModel) -> Backend:
        learnt = self._dialects.setdefault(model.address, {})
        return self._server(model.address).backend(model.id, model.facts, model.chosen_context, learnt)
