"""Our own models folder. A model is ours if its receipt lies beside it; nothing else is ever changed."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.json_files import replacing, write_json
from inglenook.base.tasks import Stage, Task
from inglenook.base.units import MIB
from inglenook.gguf_format.header import shard_names
from inglenook.models.download import STAGING, check_room
from inglenook.models.names import is_safe_path
from inglenook.models.sources import Found, by_repo_folder, gguf_files


@dataclass(frozen=True)
class Receipt:
    name: str
    origin: str = ""  # the commit on the hub, or the folder or file that it was made from
    converted: bool = False


def _receipt_path(model: Path) -> Path:
    return model.with_name(f"{model.name}.inglenook.json")


def read_receipt(model: Path) -> Receipt | None:
    try:
        return msgspec.json.decode(_receipt_path(model).read_bytes(), type=Receipt)
    except (OSError, msgspec.DecodeError):
        return None


def is_converted(model: Path) -> bool:
    receipt = read_receipt(model)
    return bool(receipt and receipt.converted)


def find_own(root: Path) -> Found:
    for path, name in by_repo_folder(root):
        receipt = read_receipt(path)
        yield path, receipt.name if receipt else name


def _files(model: Path) -> list[Path]:
    return [*map(model.with_name, shard_names(model.name)), _receipt_path(model)]


def install(root: Path, receipt: Receipt, files: Mapping[str, Path]) -> Path:
    """Move verified files into place. `files` maps each place, the first shard's first, to the staged file."""
    if unsafe := [place for place in files if not is_safe_path(place)]:
        raise UserError(tr("“{name}” cannot be a file's name. Rename it, or choose another file.", name=unsafe[0]))
    first = root / next(iter(files))
    if first.exists() and not read_receipt(first):
        raise UserError(
            tr("{path} is already there, and is not Inglenook's to replace. Move it away first.", path=first)
        )
    write_json(_receipt_path(first), receipt)
    for place, staged in reversed(list(files.items())):
        with staged.open("r+b") as file:
            os.fsync(file.fileno())  # a power cut must not leave a listed model with holes
        staged.replace(root / place)
    return first


def delete(root: Path, model: Path) -> None:
    for file in _files(model):
        file.unlink(missing_ok=True)
    _prune(root, model.parent)


def _prune(root: Path, folder: Path) -> None:
    with suppress(OSError):
        while root in folder.parents:
            folder.rmdir()
            folder = folder.parent


def _own_files(root: Path) -> Iterator[Path]:
    for model in gguf_files(root):
        if read_receipt(model):
            yield from (file for file in reversed(_files(model)) if file.exists())
    yield from root.glob(f"{STAGING}/*/*.part")


def move(old: Path, new: Path, switch: Callable[[], None], task: Task) -> None:
    """Copy everything, call `switch`, and only then remove the originals, so that a crash loses nothing."""
    if old.resolve() in new.resolve().parents:
        raise UserError(tr("{folder} lies inside the present download folder. Choose a folder outside it.", folder=new))
    new.mkdir(parents=True, exist_ok=True)
    moves = {file: new / file.relative_to(old) for file in _own_files(old)} if old.resolve() != new.resolve() else {}
    for source, target in moves.items():
        # What an interrupted move left has the original's size and time.
        if target.exists() and _stamp(target) != _stamp(source):
            raise UserError(tr("{path} already exists. Choose an empty folder.", path=target))
    total = sum(file.stat().st_size for file in moves)
    done = 0
    if moves and old.stat().st_dev != new.stat().st_dev:
        check_room(new, total, tr("There is no room to move the models."))
    made = []
    try:
        for source, target in moves.items():
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                _duplicate(source, target, task, done, total)
                made.append(target)
            done += source.stat().st_size
    except BaseException:
        for target in made:
            target.unlink()
            _prune(new, target.parent)
        raise
    switch()
    for source in moves:
        source.unlink()
        _prune(old, source.parent)


def _stamp(path: Path) -> tuple[int, int]:
    return path.stat().st_size, int(path.stat().st_mtime) // 2  # FAT keeps times to two seconds


def _duplicate(source: Path, target: Path, task: Task, done: int, total: int) -> None:
    with suppress(OSError):
        os.link(source, target)  # at once, on the same disk
        return
    with source.open("rb") as reader, replacing(target) as writer:
        while block := reader.read(8 * MIB):
            task.check()
            writer.write(block)
            task.report(Stage.MOVING_MODELS, done + reader.tell(), total, in_bytes=True)
    with suppress(OSError):
        shutil.copystat(source, target)
