"""The tool servers: adding them, switching them on, and keeping those that are needed running.

A server that is on starts when it is first needed, and never with the window.
"""

import itertools
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from inglenook.app.documents import reading
from inglenook.app.tools.records import ServerRecord, ServerRecords
from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.base.text import well_formed
from inglenook.base.topics import Topic
from inglenook.config.network import Network
from inglenook.config.settings import Settings, SettingsFile
from inglenook.conversation.parts import Attachment
from inglenook.inference.schemas import fits
from inglenook.tools.approval import Question
from inglenook.tools.connection import ServerConnection, ServerFailed
from inglenook.tools.definitions import BUILT_IN, BuiltInTool, CallContext, ToolDefinition, ToolOutput, is_built_in
from inglenook.tools.forms import Form, Values
from inglenook.tools.offers import Offer
from inglenook.tools.server_log import ServerLog
from inglenook.tools.servers import ServerSpec, checked
from inglenook.tools.sign_in import SignIn
from inglenook.tools.variables import filled_in, without_secrets

if TYPE_CHECKING:
    from inglenook.app.tools.peers import PeerServer

ServerState = Literal["off", "waiting", "starting", "running", "failed", "offline", "signed_out", "signing_in"]
_OFFLINE = tr("Inglenook is offline, and this server is on another computer. Switch Offline off to use it.")
OFFLINE_CAVEAT = tr(
    "Offline is on, so tool servers on other computers are stopped. "
    "One on this computer is a program of its own: Inglenook cannot keep it off the network."
)


@dataclass(frozen=True)
class ServerStatus:
    name: str
    spec: ServerSpec | None  # without its secrets; None for the built-in tools
    state: ServerState  # one that is "waiting" is on, and starts when it is needed
    problem: str = ""
    tools: tuple[ToolDefinition, ...] = ()
    allowed: frozenset[str] = frozenset()  # the tools that run without asking
    never_asking: frozenset[str] = frozenset()  # the built-in ones among those that the user has no say over
    has_offers: bool = False  # prompts or resources


class ToolService:
    """Any thread may use it. Only `statuses` and `log` are sure not to wait for the disk or a server."""

    def __init__(self, folder: Path, settings: SettingsFile, network: Network, notify: Callable[[str], None]) -> None:
        self._records = ServerRecords(folder, notify)
        self._settings = settings
        self._network = network
        self._built_in: dict[str, BuiltInTool] = {}  # by path
        self._obstacles: dict[str, Callable[[], str]] = {}  # by provider
        self._guests: dict[str, ServerRecord] = {}  # for this run only
        self._lock = threading.RLock()  # guards the three below
        self._connections: dict[str, tuple[ServerRecord, ServerConnection]] = {}  # each with what it was started from
        self._ending: list[ServerConnection] = []
        self._is_closed = False
        self._was_offline = settings.current.offline
        self.changed = Topic[None]()
        self.asked = Topic[tuple[int, Question | Form]]()  # a reply in this chat waits for the user
        settings.changed.subscribe(self._follow_offline)

    def add_built_in(self, *tools: BuiltInTool, obstacle: Callable[[], str] = str) -> None:
        """`obstacle` says why these tools cannot be offered now, if they cannot."""
        self._built_in |= {tool.definition.path: tool for tool in tools}
        self._obstacles |= {tool.server: obstacle for tool in tools}

    def built_in_tools(self, provider: str) -> tuple[ToolDefinition, ...]:
        return tuple(tool.definition for tool in self._built_in.values() if tool.server == provider)

    def add_guests(self, servers: Mapping[str, ServerSpec]) -> None:
        """Switch servers on for this run alone, in place of any stored ones of the same names."""
        self._guests |= {name: ServerRecord(spec).switched(on=True) for name, spec in servers.items()}

    @property
    def max_rounds(self) -> int:
        return self._settings.current.tool_rounds

    @property
    def is_offline(self) -> bool:
        return self._settings.current.offline

    @property
    def _servers(self) -> dict[str, ServerRecord]:
        return self._records.current | self._guests

    def read(self) -> None:
        """Take in tools.json, which another process may have changed."""
        self._records.read()
        self._settle()

    def _settle(self) -> None:
        """End each server that no longer has the user's consent."""
        with self._lock:
            servers = self._servers
            for name, (started_from, _) in list(self._connections.items()):
                record = servers.get(name)
                if not (record and record.is_on and record.spec == started_from.spec):
                    self._drop(name)
        self.changed.publish(None)

    def _drop(self, name: str) -> None:
        _, connection = self._connections.pop(name)
        connection.close()
        self._ending = [*(one for one in self._ending if one.is_alive), connection]

    def _follow_offline(self, settings: Settings) -> None:
        if settings.offline != self._was_offline:
            self._was_offline = settings.offline
            for _, connection in list(self._connections.values()):
                if settings.offline and connection.spec and connection.spec.is_remote:
                    connection.close(_OFFLINE)
            self.changed.publish(None)

    def _status(self, name: str, record: ServerRecord) -> ServerStatus:
        _, connection = self._connections.get(name, (None, None))
        status = ServerStatus(name, record.spec, "waiting" if record.is_on else "off")
        if record.is_on and record.spec.is_remote and self.is_offline:
            return replace(status, state="offline", problem=_OFFLINE)
        if not (record.is_on and connection):
            return status
        if connection.state == "ended":
            was_offline = connection.problem == _OFFLINE
            state: ServerState = "signed_out" if connection.wants_sign_in else "failed"
            return status if was_offline else replace(status, state=state, problem=connection.problem)
        if connection.state == "starting" and connection.is_signing_in:
            return replace(status, state="signing_in")
        allowed = frozenset(tool.name for tool in connection.tools if record.allows(tool))
        return replace(
            status, state=connection.state, tools=connection.tools, allowed=allowed, has_offers=connection.has_offers
        )

    def statuses(self) -> list[ServerStatus]:
        found = [self._status(name, record) for name, record in self._servers.items() if not is_built_in(name)]
        if tools := self.built_in_tools(BUILT_IN):
            allowed = frozenset(tool.name for tool in tools if self.is_allowed(tool))
            never_asking = frozenset(tool.name for tool in tools if self.is_harmless(tool))
            found.append(ServerStatus(BUILT_IN, None, "running", "", tools, allowed, never_asking))
        return found

    def log(self, name: str) -> str:
        _, connection = self._connections.get(name, (None, None))
        return connection.log.text if connection else ""

    def save(self, name: str, spec: ServerSpec, replacing: str = "") -> str:
        name = self._records.save(name, spec, replacing)
        self._settle()
        return name

    def add_all(self, servers: Mapping[str, ServerSpec]) -> list[str]:
        """Add servers, switched off, and return their names. One whose name is taken gets a number."""
        self._records.read()
        added = []
        for name, spec in reversed(list(servers.items())):
            names = itertools.chain([name], (f"{name[:90]} {number}" for number in itertools.count(2)))
            added.append(self.save(next(one for one in names if one not in self._servers), spec))
        return added[::-1]

    def offers(self) -> list["PeerServer"]:
        """List the servers of other programs that the user has not added."""
        from inglenook.app.tools.peers import peer_servers

        self._records.read()
        known = [record.spec for record in self._servers.values()]
        return [one for one in peer_servers() if one.shown not in known]

    def remove(self, name: str) -> Callable[[], None]:
        """Return what undoes it."""
        self._records.read()
        record = self._records.current.get(name)
        secrets = self._records.secrets_of(record) if record else {}
        self._records.remove(name)
        self._settle()

        def undo() -> None:
            if record:
                self._records.store_secrets(name, record, secrets)
                self._records.put(name, record)
                self._settle()

        return undo

    def switch(self, name: str, seen: ServerSpec, *, on: bool) -> None:
        """`seen` is the description that the user was shown. One that has changed since stays off."""
        self._records.update(name, lambda record: record.switched(on=on and record.spec == seen))
        self._settle()
        self.start([name])

    def restart(self, name: str) -> None:
        with self._lock:
            if name in self._connections:
                self._drop(name)
        self.start([name])

    def sign_in(self, name: str, open_browser: Callable[[str], object]) -> None:
        with self._lock:
            if (record := self._servers.get(name)) and record.is_on and not self._is_closed:
                self._connect(name, record, open_browser)
        self.changed.publish(None)

    def sign_out(self, name: str) -> None:
        self._records.sign_out(self._record_of(name))
        self.restart(name)

    def _connect(self, name: str, record: ServerRecord, open_browser: Callable[[str], object] | None = None) -> None:
        if name in self._connections:
            self._drop(name)
        records = self._records
        sign_in = SignIn(partial(records.tokens_of, record), partial(records.store_tokens, name, record), open_browser)
        timeout_s = self._settings.current.tool_timeout_s
        changed = partial(self.changed.publish, None)
        prepare = partial(self._prepare, record)
        # A guest has no place in the keyring.
        connection = ServerConnection(name, prepare, self._network, timeout_s, changed, sign_in if record.id else None)
        self._connections[name] = record, connection

    def start(self, names: Iterable[str], *, retry: bool = False) -> None:
        """Start those that are on, without waiting. `retry` is for those that failed, unless they never answered."""
        with self._lock:
            servers = self._servers
            for name in names:
                record = servers.get(name)
                if not record or self._is_closed:
                    continue
                state = self._status(name, record).state
                if state == "waiting" or (
                    state in ("failed", "signed_out") and retry and not self._connections[name][1].never_answered
                ):
                    self._connect(name, record)
        self.changed.publish(None)

    def _prepare(self, record: ServerRecord, log: ServerLog) -> ServerSpec:
        secrets = self._records.secrets_of(record)
        spec = checked(filled_in(record.spec, secrets))
        log.hide([*secrets.values(), *without_secrets(spec)[1].values()])
        return spec

    def _connection(self, name: str) -> ServerConnection:
        record = self._servers.get(name)
        if not record:
            raise UserError(tr("There is no tool server named “{name}”. Add it on the Tools page.", name=name))
        _, connection = self._connections.get(name, (None, None))
        status = self._status(name, record)
        if status.state == "offline":
            raise ServerFailed(name, status.problem)
        if status.state == "off" or not connection:
            raise UserError(tr("The tool server “{name}” is switched off. Switch it on under Tools.", name=name))
        return connection

    def tools_of(self, name: str, task: Task, *, afresh: bool) -> tuple[ToolDefinition, ...]:
        """Wait for a server that has been started. `afresh` asks it again, and restarts it if it has hung or gone."""
        if is_built_in(name):
            if obstacle := self._obstacles.get(name, str)():
                raise UserError(obstacle)
            return self.built_in_tools(name)
        connection = self._connection(name)
        if afresh and connection.state == "running":
            try:
                connection.refresh(task)
            except ServerFailed:
                self.start([name], retry=True)
                connection = self._connection(name)
        connection.wait_until_running(task)
        return connection.tools

    def offers_of(self, name: str, task: Task) -> list[Offer]:
        self.start([name], retry=True)
        return self._connection(name).offers(self._settings.current.tool_timeout_s, task)

    def take(self, name: str, offer: Offer, values: Values, task: Task) -> tuple[str, list[Attachment]]:
        """Fetch a prompt or a resource. Return text for the message box, and attachments."""
        self.start([name], retry=True)
        taken = self._connection(name).take(offer, values, self._settings.current.tool_timeout_s, task)
        attached = (reading.attach_data(file.name or offer.title, file.content, task) for file in taken.files)
        return well_formed(taken.text), [one for file in attached for one in file]

    def reached_by(self, tool: ToolDefinition, context: CallContext) -> tuple[str, ...]:
        return self._built_in[tool.path].reaches(context) if is_built_in(tool.server) else ()

    def call(self, tool: ToolDefinition, arguments: dict[str, Any], context: CallContext) -> ToolOutput:
        """Whoever calls this has the user's approval, for the tool as it is defined in `tool`."""
        if is_built_in(tool.server):
            if not fits(arguments, tool.parameters):
                raise UserError(tr("The arguments do not fit the parameters of {tool}.", tool=tool.name))
            output = self._built_in[tool.path].run(arguments, context)
            return ToolOutput(output) if isinstance(output, str) else output
        connection = self._connection(tool.server)
        return connection.call(tool.name, arguments, self._settings.current.tool_timeout_s, context)

    def _record_of(self, server: str) -> ServerRecord:
        return self._servers.get(server, ServerRecord())

    def consent_to(self, tool: ToolDefinition) -> str:
        """A fingerprint of the tool and of its server's command."""
        return self._record_of(tool.server).consent_to(tool)

    def is_harmless(self, tool: ToolDefinition) -> bool:
        """It runs unasked. Whatever in it could harm, it puts to the user itself."""
        return is_built_in(tool.server) and not self._built_in[tool.path].needs_approval

    def is_allowed(self, tool: ToolDefinition) -> bool:
        return self.is_harmless(tool) or self._record_of(tool.server).allows(tool)

    def was_allowed(self, tool: ToolDefinition) -> bool:
        """Whether the user has allowed a tool of this name always, though perhaps as another definition."""
        return tool.name in self._record_of(tool.server).allowed

    def allow(self, tool: ToolDefinition, *, always: bool) -> None:
        consent = {tool.name: self.consent_to(tool)} if always else {}

        def edit(record: ServerRecord) -> ServerRecord:
            others = {name: given for name, given in record.allowed.items() if name != tool.name}
            return replace(record, allowed=others | consent)

        if tool.server == BUILT_IN:
            self._records.put(BUILT_IN, ServerRecord())
        self._records.update(tool.server, edit)
        self._settle()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for name in list(self._connections):
                self._drop(name)
        for connection in self._ending:
            connection.join()
