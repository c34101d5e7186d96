"""Where Inglenook keeps things."""

import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from platformdirs import PlatformDirs

RECORD_FILES = ("settings.json", "library.json", "downloads.json", "tools.json")
PRIVATE_FILE = 0o600
PRIVATE_FOLDER = 0o700
_OTHERS_ANYTHING = 0o077
_OTHERS_READ_WRITE = 0o066
_OTHERS_WRITE = 0o022


def is_network_path(path: str) -> bool:
    """An imported chat can name any path, and Windows would sign in to a stranger's server just to look at one."""
    return path.startswith(("\\\\", "//"))


def _withdraw(path: Path, permissions: int) -> None:
    """Take permissions away from a file or folder. What a symbolic link points to is not ours to change."""
    with suppress(OSError):
        mode = path.lstat().st_mode
        if mode & permissions and not stat.S_ISLNK(mode):
            path.chmod(stat.S_IMODE(mode) & ~permissions)


def _close_folder(folder: Path, files: str) -> None:
    _withdraw(folder, _OTHERS_ANYTHING)
    if not folder.is_symlink():
        for file in folder.glob(files):
            _withdraw(file, _OTHERS_ANYTHING)


def _close_home(home: Path) -> None:
    for name in ("chats.db", *RECORD_FILES):
        for file in home.glob(f"{name}*"):
            _withdraw(file, _OTHERS_ANYTHING)
    is_shared_on_purpose = home.stat().st_mode & _OTHERS_WRITE
    if not is_shared_on_purpose:
        # Other users' programs may load the models, so the way to that folder stays open.
        _withdraw(home, _OTHERS_READ_WRITE if (home / "models").is_dir() else _OTHERS_ANYTHING)


@dataclass(frozen=True)
class Paths:
    data: Path
    config: Path
    cache: Path  # can always be deleted
    logs: Path

    @classmethod
    def under(cls, home: Path) -> "Paths":
        return cls(home, home, home / "cache", home / "logs")

    @classmethod
    def for_user(cls) -> "Paths":
        if home := os.environ.get("INGLENOOK_HOME"):
            return cls.under(Path(home).expanduser().absolute())
        dirs = PlatformDirs("inglenook", appauthor=False)
        return cls(dirs.user_data_path, dirs.user_config_path, dirs.user_cache_path, dirs.user_log_path)

    @property
    def log_file(self) -> Path:
        return self.logs / "inglenook.log"

    @property
    def measurements(self) -> Path:
        """What the engine has said of this computer and of models' sizes. Several homes may share it."""
        return Path(os.environ.get("INGLENOOK_MEASUREMENTS") or self.cache / "probe")

    def make_private(self) -> None:
        """Create the folders, and close what is in them to other users. A read-only home stays as it is."""
        for folder in (self.data, self.config, self.cache, self.logs):
            with suppress(OSError):
                folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        if os.name == "nt":  # the user's profile has an access list, which everything in it inherits
            return
        for home in {self.data, self.config}:
            with suppress(OSError):
                _close_home(home)
        with suppress(OSError):
            _withdraw(self.cache, _OTHERS_ANYTHING)
            _close_folder(self.data / "backups", "*")
            _close_folder(self.logs, f"{self.log_file.name}*")
