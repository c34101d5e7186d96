"""Putting a release in the place of the running program, which has closed everything by then."""

import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterable
from pathlib import Path

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.launching import start_detached, window_command

_DEBIAN_FOLDER = Path("/opt/inglenook")
_DEBIAN_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def installer_ending() -> str:
    """Return how the name of an installer ends, if it is for this system and for the way this copy was installed."""
    machine = platform.machine()
    if sys.platform == "win32":
        return "-setup.exe"
    if sys.platform == "darwin":
        return f"-{machine}.dmg"
    if Path(sys.executable).parent == _DEBIAN_FOLDER:
        return f"_{_DEBIAN_ARCHITECTURES.get(machine, machine)}.deb"
    return f"-linux-{machine}.tar.xz"


def _run(*command: str | Path) -> None:
    ended = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if ended.returncode:
        raise OSError(ended.stderr.strip().rpartition("\n")[2] or f"{command[0]}: {ended.returncode}")


def _swap_in(new: Iterable[Path], folder: Path, aside: Path) -> None:
    """Move each of `new` into `folder`, and what it replaces into `aside`. A failure moves everything back."""
    moves = [move for one in new for move in ((folder / one.name, aside / one.name), (one, folder / one.name))]
    done = []
    aside.mkdir()
    try:
        for source, target in moves:
            if source.exists():
                source.rename(target)
                done.append((source, target))
    except OSError:
        for source, target in reversed(done):
            target.rename(source)
        raise


def _from_archive(archive: Path, folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder, prefix=".update-") as staging, tarfile.open(archive) as content:
        content.extractall(staging, filter="data")
        _swap_in(list(Path(staging, "inglenook").iterdir()), folder, Path(staging, "old"))


def _from_disk_image(image: Path, bundle: Path) -> None:
    with tempfile.TemporaryDirectory(dir=bundle.parent, prefix=".update-") as staging:
        volume = Path(staging, "volume")
        _run("hdiutil", "attach", image, "-nobrowse", "-readonly", "-mountpoint", volume)
        try:
            _run("ditto", volume / "Inglenook.app", new := Path(staging, bundle.name))
        finally:
            _run("hdiutil", "detach", volume)
        _swap_in([new], bundle.parent, Path(staging, "old"))


def install_and_restart(installer: Path) -> None:
    program = Path(sys.executable)
    try:
        if installer.suffix == ".exe":  # it waits until this program has ended, and starts the new one
            start_detached([str(installer), "/UPDATE"])
            return
        if installer.suffix == ".dmg":
            _from_disk_image(installer, program.parents[2])
        elif installer.suffix == ".deb":
            _run("pkexec", shutil.which("apt-get") or "apt-get", "install", "--yes", installer)
        else:
            _from_archive(installer, program.parent)
    except (OSError, tarfile.TarError) as error:
        raise UserError(
            tr("The update was not installed: {reason}. You can install {file} yourself.", reason=error, file=installer)
        ) from None
    start_detached(window_command())
