"""tools.json: the servers that the user has added, and what they have agreed to. Secrets go to the keyring."""

import threading
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.json_files import JsonFile, fingerprint
from inglenook.config.credentials import NoKeyring, read_secret, store_secret
from inglenook.tools.definitions import ToolDefinition
from inglenook.tools.servers import ServerSpec, checked, tidy_name
from inglenook.tools.variables import secret_names, without_secrets

_VARIABLE = "${env:NAME}"
_TOKENS = "sign-in tokens"  # the name of that secret, which no placeholder can have


def _no_keyring(server: str) -> str:
    return tr(
        "The system's keyring is missing or locked, so the secrets of “{server}” are kept only until you quit. "
        "Unlock the keyring, or write {variable} in a secret's place to take it from the environment.",
        server=server,
        variable=_VARIABLE,
    )


def _moved(server: str) -> str:
    return tr(
        "A key or password of “{server}” was in tools.json, and has been moved to the system's keyring. "
        "Tools that you always allow on that server will ask once more.",
        server=server,
    )


def _left_in_clear(server: str) -> str:
    return tr(
        "The system's keyring is missing or locked, so a key or password of “{server}” is still in tools.json. "
        "Unlock the keyring and start Inglenook again, or write {variable} in its place to take it from the "
        "environment.",
        server=server,
        variable=_VARIABLE,
    )


@dataclass(frozen=True)
class ServerRecord:
    """Consent is stored as a fingerprint of what it was given to, so it lapses when that changes."""

    spec: ServerSpec = ServerSpec()
    id: str = ""  # what its secrets are filed under
    switched_on_for: str = ""
    allowed: dict[str, str] = field(default_factory=dict)  # the tools that may always run, by name

    @property
    def is_on(self) -> bool:
        return self.switched_on_for == fingerprint(self.spec)

    def switched(self, *, on: bool) -> "ServerRecord":
        return replace(self, switched_on_for=fingerprint(self.spec) if on else "")

    def consent_to(self, tool: ToolDefinition) -> str:
        return fingerprint(self.spec, tool.name, tool.description, tool.parameters)

    def allows(self, tool: ToolDefinition) -> bool:
        return self.allowed.get(tool.name) == self.consent_to(tool)


@dataclass(frozen=True)
class _Stored:
    servers: dict[str, ServerRecord] = field(default_factory=dict)


class ServerRecords:
    """`current` is what the file last held. Reading it never waits for the disk."""

    def __init__(self, folder: Path, notify: Callable[[str], None]) -> None:
        self._file = JsonFile(folder / "tools.json", _Stored, notify)
        self._notify = notify
        self._secrets: dict[str, str] = {}  # by their address in the keyring, for this run
        self._lock = threading.Lock()  # so that an older reading never takes the place of a newer one
        self._searched: set[str] = set()  # fingerprints of descriptions, so that a locked keyring asks only once
        self._searching = threading.Lock()
        self.current: dict[str, ServerRecord] = {}

    def read(self) -> None:
        """Secrets that are in the file, from an earlier release or an editor, go to the keyring."""
        with self._searching:
            with self._lock:
                self.current = self._file.read().servers
            for name, record in self.current.items():
                if (seen := fingerprint(record.id, record.spec)) not in self._searched:
                    self._searched.add(seen)
                    self._move_secrets(name, record)

    def _move_secrets(self, name: str, old: ServerRecord) -> None:
        """The file has the only copy, so it changes only once the keyring gives each secret back.

        The server stays on. Consent to single tools lapses, as it must: a short password could be guessed from it.
        """
        spec, secrets = without_secrets(old.spec)
        if not secrets:
            return
        new = ServerRecord(spec, old.id or uuid.uuid4().hex, allowed=dict.fromkeys(old.allowed, ""))
        by_address = {_address(new, key): secret for key, secret in secrets.items()}
        with suppress(NoKeyring):
            for address, secret in by_address.items():
                store_secret(address, secret)
        if any(read_secret(address) != secret for address, secret in by_address.items()):
            self._notify(_left_in_clear(name))
            return
        with suppress(OSError):  # a read-only home still opens
            self.update(name, lambda now: new.switched(on=now.is_on) if now.spec == old.spec else now)
            if old.allowed:
                self._notify(_moved(name))

    def _change(self, edit: Callable[[dict[str, ServerRecord]], dict[str, ServerRecord]]) -> None:
        with self._lock:
            self.current = self._file.change(lambda stored: _Stored(edit(stored.servers))).servers

    def update(self, name: str, edit: Callable[[ServerRecord], ServerRecord]) -> None:
        """A server that has been removed meanwhile stays removed."""
        self._change(lambda servers: {key: edit(one) if key == name else one for key, one in servers.items()})

    def put(self, name: str, record: ServerRecord) -> None:
        self._change(lambda servers: {name: record, **servers} if name not in servers else servers)

    def save(self, typed_name: str, spec: ServerSpec, replacing: str = "") -> str:
        """Add a server or change one, and return its name. Either way it is off, unless only its name has changed."""
        name = tidy_name(typed_name)
        spec, secrets = without_secrets(checked(spec))
        self.read()
        if name != replacing and name in self.current:
            raise UserError(tr("There is already a server named “{name}”. Choose another name.", name=name))
        old = self.current.get(replacing, ServerRecord())
        record = replace(old, spec=spec, id=old.id or uuid.uuid4().hex)
        if secrets:  # a new secret may be another account's, which the fingerprint of the description does not show
            record = replace(record, switched_on_for="", allowed=dict.fromkeys(record.allowed, ""))
        self.store_secrets(name, record, secrets)

        def edit(servers: dict[str, ServerRecord]) -> dict[str, ServerRecord]:
            if replacing not in servers:
                return {name: record, **servers}
            return dict((name, record) if key == replacing else (key, one) for key, one in servers.items())

        self._change(edit)
        self._erase_secrets(old, secret_names(old.spec) - secret_names(spec))
        if old.spec.url != spec.url:
            self.sign_out(old)
        return name

    def remove(self, name: str) -> None:
        record = self.current.get(name, ServerRecord())
        self._change(lambda servers: {key: one for key, one in servers.items() if key != name})
        self._erase_secrets(record, secret_names(record.spec))
        self.sign_out(record)

    def tokens_of(self, record: ServerRecord) -> str:
        """The keyring comes first, since another process may have renewed them."""
        address = _address(record, _TOKENS)
        return read_secret(address) or self._secrets.get(address, "")

    def store_tokens(self, name: str, record: ServerRecord, tokens: str) -> None:
        address = _address(record, _TOKENS)
        try:
            store_secret(address, tokens)
        except NoKeyring:
            if address not in self._secrets:
                self._notify(
                    tr(
                        "The system's keyring is missing or locked, "
                        "so you are signed in to “{server}” only until you quit.",
                        server=name,
                    )
                )
            self._secrets[address] = tokens

    def sign_out(self, record: ServerRecord) -> None:
        if record.spec.url:
            self._erase_secrets(record, {_TOKENS})

    def secrets_of(self, record: ServerRecord) -> dict[str, str]:
        addresses = {name: _address(record, name) for name in secret_names(record.spec)}
        found = {name: self._secrets.get(address) or read_secret(address) for name, address in addresses.items()}
        return {name: secret for name, secret in found.items() if secret}

    def store_secrets(self, name: str, record: ServerRecord, secrets: Mapping[str, str]) -> None:
        by_address = {_address(record, key): secret for key, secret in secrets.items()}
        self._secrets |= by_address
        try:
            for address, secret in by_address.items():
                store_secret(address, secret)
        except NoKeyring:
            self._notify(_no_keyring(name))

    def _erase_secrets(self, record: ServerRecord, names: set[str]) -> None:
        for name in names:
            self._secrets.pop(_address(record, name), None)
            with suppress(NoKeyring):
                store_secret(_address(record, name), "")


def _address(record: ServerRecord, secret_name: str) -> str:
    return f"mcp:{record.id}/{secret_name}"
