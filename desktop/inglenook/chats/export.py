"""The file that an export goes to: its name, and writing it safely."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.json_files import replacing

TextFormat = Literal["markdown", "html", "json"]
PrintFormat = Literal["docx", "pdf"]
Format = TextFormat | PrintFormat
_NAME_CHARACTERS = 60


def file_name(title: str, form: Format) -> str:
    """Name an export after its chat, in a way that every system accepts."""
    stem = " ".join(re.sub(r'[\\/:*?"<>|\x00-\x1f]', " ", title).split())[:_NAME_CHARACTERS].strip(". …")
    is_reserved = re.match(r"(?i)(con|prn|aux|nul|com\d|lpt\d)($|\.)", stem)
    return (f"Chat {stem}".strip() if is_reserved or not stem else stem) + f".{'md' if form == 'markdown' else form}"


def _is_or_holds(protected: Path, target: Path) -> bool:
    if target.is_relative_to(protected.resolve()):
        return True
    # A hard link, or another spelling on a disk that ignores case.
    return protected.exists() and any(path.exists() and path.samefile(protected) for path in (target, target.parent))


def write_to(path: Path, pieces: Iterable[bytes], protected: Iterable[Path]) -> None:
    """Write an export whole or not at all, through a symbolic link, and never onto or into a protected path."""
    target = Path(os.path.realpath(path))
    if any(_is_or_holds(one, target) for one in protected):
        raise UserError(
            tr("{path} is where Inglenook keeps its own data, so nothing was written. Choose another file.", path=path)
        )
    if path.is_dir():
        raise UserError(tr("{path} is a folder. Add a file's name to it.", path=path))
    is_pipe_or_device = path.exists() and not path.is_file()
    with path.open("wb") if is_pipe_or_device else replacing(target) as file:
        file.writelines(pieces)
