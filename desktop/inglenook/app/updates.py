"""Learning of a release or a newer catalogue, and fetching an installer that is known to be ours."""

import hashlib
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from inglenook import __version__
from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.json_files import replacing
from inglenook.base.tasks import Stage, Task
from inglenook.base.units import MIB
from inglenook.config.network import Network, OfflineError, http_client
from inglenook.config.settings import SettingsFile
from inglenook.updates.manifest import Channel, Installer, Manifest, release_number, verified

_CHECK_EVERY_S = 24 * 3600
_MAX_MANIFEST_BYTES = 2 * MIB
_TIMEOUT_S = 30


@dataclass(frozen=True)
class Update:
    version: str
    installer: Installer
    file: Path  # where it is downloaded to


def _changed_file() -> UserError:
    return UserError(tr("The update's file is not the one that was signed, so it was refused. Try again later."))


class Updates:
    """Without a `channel`, as in a build from source, it never uses the network."""

    def __init__(self, channel: Channel | None, folder: Path, settings: SettingsFile, network: Network) -> None:
        self._channel = channel
        self._kept = folder / "manifest"
        self._installers = folder / "installers"
        self._settings = settings
        self._network = network

    @property
    def are_offered(self) -> bool:
        return self._channel is not None

    def _fetch(self, address: str, limit_bytes: int, task: Task) -> Iterator[bytes]:
        """The request is the same from every computer: it names no version, system or language."""
        import httpx2

        def permit(request: httpx2.Request) -> None:
            self._network.permit(request.url.host)
            if self._settings.current.offline:  # even for a mirror on this computer
                raise OfflineError(tr("Inglenook is offline, so it does not look for updates."))

        headers = {"User-Agent": "Inglenook", "Accept-Encoding": "identity"}
        hooks = {"request": [permit]}
        try:
            with (
                http_client(headers=headers, event_hooks=hooks, follow_redirects=True, timeout=_TIMEOUT_S) as client,
                client.stream("GET", address) as response,
            ):
                for chunk in response.raise_for_status().iter_raw():
                    task.check()
                    permit(response.request)
                    yield chunk
                    if response.num_bytes_downloaded > limit_bytes:  # what has come cannot pass its check
                        return
        except httpx2.HTTPError as error:
            reason = str(error.response.status_code) if isinstance(error, httpx2.HTTPStatusError) else str(error)
            raise UserError(
                tr("The server for updates did not answer ({reason}). Try again later.", reason=reason)
            ) from None

    def _known(self) -> Manifest | None:
        with suppress(OSError, UserError):
            return verified(self._kept.read_bytes(), self._channel.public_key) if self._channel else None
        return None

    def _update_in(self, manifest: Manifest | None) -> Update | None:
        from inglenook.updates.installing import installer_ending

        ending = installer_ending()
        is_newer = manifest and release_number(manifest.version) > release_number(__version__)
        if not (manifest and is_newer and (installer := manifest.installers.get(ending))):
            shutil.rmtree(self._installers, ignore_errors=True)  # the one that this version came from
            return None
        return Update(manifest.version, installer, self._installers / f"inglenook-{manifest.version}{ending}")

    def check(self, task: Task) -> Update | None:
        if not self._channel:
            raise UserError(tr("This copy was built from source, so it does not look for updates."))
        file = b"".join(self._fetch(self._channel.address, _MAX_MANIFEST_BYTES, task))
        manifest = verified(file, self._channel.public_key)
        known = self._known()
        if release_number(manifest.version) < release_number(__version__) or (known and manifest.issued < known.issued):
            raise UserError(
                tr(
                    "The server's news of version {version} is older than what this computer has, so it was refused. "
                    "Try again later.",
                    version=manifest.version,
                )
            )
        with replacing(self._kept) as kept:
            kept.write(file)
        return self._update_in(manifest)

    def check_if_due(self, task: Task) -> Update | None:
        """Ask the server at most once a day, and only if the user has agreed. Otherwise go by its last answer."""
        settings = self._settings.current
        is_fresh = self._kept.exists() and 0 <= time.time() - self._kept.stat().st_mtime < _CHECK_EVERY_S
        if self._channel and settings.checks_updates and not (settings.offline or is_fresh):
            return self.check(task)
        return self._update_in(self._known())

    def catalogue(self) -> str:
        """Return the renewed catalogue, if any. A later version's is left alone: it may need a newer engine."""
        known = self._known()
        return known.catalogue if known and known.version == __version__ else ""

    def download(self, update: Update, task: Task) -> None:
        with suppress(OSError, UserError):
            return self.verify(update)
        size = update.installer.size_bytes
        with replacing(update.file) as file:
            for chunk in self._fetch(update.installer.address, size, task):
                file.write(chunk)
                task.report(Stage.DOWNLOADING, file.tell(), size, in_bytes=True)
        return self.verify(update)

    def verify(self, update: Update) -> None:
        with update.file.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if digest != update.installer.sha256:
            update.file.unlink()
            raise _changed_file()

    def install(self, update: Update) -> None:
        """Call this last, when everything is closed. The file is checked again, since it has lain on the disk."""
        from inglenook.updates.installing import install_and_restart

        self.verify(update)
        install_and_restart(update.file)
